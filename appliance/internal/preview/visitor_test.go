package preview

import (
	"bufio"
	"context"
	"fmt"
	"io"
	"net"
	"net/http"
	"strings"
	"testing"
	"time"

	"github.com/ingle-sh/ingle/appliance/test/harness"
)

const patience = 30 * time.Second

// open sends the head of a request with the token, such as "GET /", and leaves the connection to the test.
func (r *rig) open(line string, headers ...string) net.Conn {
	conn := harness.Must(net.Dial("tcp", r.front.Listener.Addr().String()))(r.t)
	r.t.Cleanup(func() { _ = conn.Close() })
	harness.Check(r.t, conn.SetDeadline(time.Now().Add(patience)))
	head := append([]string{line + " HTTP/1.1", "Host: " + r.host(), "Ingle-Preview-Token: " + r.token}, headers...)
	harness.Must(io.WriteString(conn, strings.Join(head, "\r\n")+"\r\n\r\n"))(r.t)
	return conn
}

func await(t *testing.T, what string, done <-chan struct{}) {
	t.Helper()
	select {
	case <-done:
	case <-time.After(patience):
		t.Fatalf("timed out waiting until %s", what)
	}
}

func TestAGuestCanAnswerWhileItReads(t *testing.T) {
	r := newRig(t, "http://*.localhost", func(w http.ResponseWriter, req *http.Request) {
		control := http.NewResponseController(w)
		_, _ = control.EnableFullDuplex(), control.Flush()
		_, _ = io.Copy(w, req.Body)
	})
	sent := strings.Repeat("0123456789", 100_000)
	conn := r.open("POST /", fmt.Sprint("Content-Length: ", len(sent)))
	harness.Must(io.WriteString(conn, sent[:10_000]))(t)
	resp, err := http.ReadResponse(bufio.NewReader(conn), nil)
	harness.Check(t, err)
	defer resp.Body.Close()
	go func() { _, _ = io.WriteString(conn, sent[10_000:]) }()
	harness.Equal(t, "the echo is whole", string(harness.Must(io.ReadAll(resp.Body))(t)) == sent, true)
	harness.Equal(t, "the connection is not used again", resp.Close, true)
}

func TestARefusedUpgradeFreesItsConnection(t *testing.T) {
	freed := make(chan struct{})
	r := newRig(t, "http://*.localhost", func(w http.ResponseWriter, _ *http.Request) {
		conn, _, _ := http.NewResponseController(w).Hijack()
		defer conn.Close()
		fmt.Fprint(conn, "HTTP/1.1 101 Switching Protocols\r\nConnection: Upgrade\r\nUpgrade: websocket\r\n\r\n")
		_, _ = io.Copy(io.Discard, conn)
		close(freed)
	})
	harness.Equal(t, "the status", r.send("GET /", "Ingle-Preview-Token: "+r.token, "Connection: Upgrade", "Upgrade: websocket, other").status, 502)
	await(t, "the guest's connection is closed", freed)
}

func TestARevocationEndsAStalledUpload(t *testing.T) {
	arrived := make(chan struct{})
	r := newRig(t, "http://*.localhost", func(_ http.ResponseWriter, req *http.Request) {
		close(arrived)
		_, _ = io.Copy(io.Discard, req.Body)
	})
	conn := r.open("POST /", "Content-Length: 100000")
	harness.Must(conn.Write(make([]byte, 10_000)))(t)
	await(t, "the request arrives", arrived)
	harness.Check(t, r.RevokeTokens(t.Context(), r.at))
	harness.Contains(t, "the answer", string(harness.Must(io.ReadAll(conn))(t)), "401", "revoked")
}

func TestADialEndsWithItsVisitor(t *testing.T) {
	r, began, ended := newRig(t, "http://*.localhost", echo), make(chan struct{}), make(chan struct{})
	r.beforeDial = func(ctx context.Context) {
		close(began)
		<-ctx.Done()
		close(ended)
	}
	conn := r.open("GET /")
	await(t, "the dial begins", began)
	harness.Check(t, conn.Close())
	await(t, "the dial ends", ended)
}
