package tunnel_test

import (
	"bytes"
	"crypto/rand"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"
	"time"

	"github.com/coder/websocket"

	"github.com/ingle-sh/ingle/appliance/internal/tunnel"
	"github.com/ingle-sh/ingle/appliance/test/harness"
)

// end is one end of a tunnel, and the socket under it.
type end struct {
	*tunnel.Conn
	socket *websocket.Conn
	tick   chan time.Time
}

func newEnd(socket *websocket.Conn) end {
	tick := make(chan time.Time)
	return end{tunnel.NewTicking(socket, tick), socket, tick}
}

func (e end) drop() { _ = e.socket.CloseNow() }

func pair(t *testing.T) (near, far end) {
	t.Helper()
	accepted := make(chan end, 1)
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if socket, err := websocket.Accept(w, r, nil); err == nil {
			accepted <- newEnd(socket)
		}
	}))
	t.Cleanup(server.Close)
	socket, _, err := websocket.Dial(t.Context(), server.URL, nil) //nolint:bodyclose // the socket owns it
	harness.Check(t, err)
	near, far = newEnd(socket), <-accepted
	t.Cleanup(func() { near.drop(); _ = far.Close(); _ = near.Close() })
	return near, far
}

func TestOneDirectionEndsAtATime(t *testing.T) {
	near, far := pair(t)
	sent := make([]byte, 3<<20)
	rand.Read(sent)
	go func() {
		_, _ = near.Write(nil)
		_, _ = near.Write(sent)
		_ = near.CloseWrite()
		_, _ = near.Write(nil)
	}()
	got := harness.Must(io.ReadAll(far))(t)
	go func() {
		_, _ = far.Write(got)
		_ = far.Close()
	}()
	if !bytes.Equal(harness.Must(io.ReadAll(near))(t), sent) {
		t.Error("the bytes came back changed")
	}
	harness.Equal(t, "both ends were orderly", near.ReceivedAll() && far.ReceivedAll(), true)
}

func TestACloseAfterTheEndOfTheStreamIsSeen(t *testing.T) {
	near, far := pair(t)
	harness.Check(t, near.CloseWrite())
	harness.Must(io.ReadAll(far))(t)
	near.drop()
	<-far.Done()
}

func TestACutDoesNotPassForAnEnd(t *testing.T) {
	for want, cut := range map[string]func(end){
		"cut: paused é":  func(c end) { c.Abort(errors.New("paused " + strings.Repeat("é", 99))) },
		"was cut":        func(c end) { c.drop() },
		"the tunnel was": func(c end) { _ = c.SetDeadline(time.Now()) },
		"only text message": func(c end) {
			_ = c.socket.Write(t.Context(), websocket.MessageText, []byte("hi"))
			_, _ = io.ReadAll(c)
		},
	} {
		near, far := pair(t)
		go cut(near)
		if _, err := io.ReadAll(far); err == nil || errors.Is(err, io.EOF) || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want %q", err, want)
		}
		harness.Equal(t, "an orderly end", far.ReceivedAll(), false)
	}
}

func TestAPeerThatLeftIsNoticedWithoutARead(t *testing.T) {
	near, far := pair(t)
	harness.Must(near.Write([]byte("last words")))(t)
	near.drop()
	for timeout := time.After(30 * time.Second); ; {
		select {
		case far.tick <- time.Now():
		case <-far.Done():
			got, err := io.ReadAll(far)
			harness.Contains(t, "what is left to read", fmt.Sprint(string(got), err), "last words", "was cut")
			return
		case <-timeout:
			t.Fatal("the tunnel stayed open")
		}
	}
}

func TestNoKeepaliveFollowsTheEndOfAStream(t *testing.T) {
	near, far := pair(t)
	harness.Check(t, near.CloseWrite())
	near.tick <- time.Now()
	select {
	case near.tick <- time.Now(): // the first has been dealt with
	case <-time.After(100 * time.Millisecond):
	}
	near.drop()
	_, _, err := far.socket.Read(t.Context())
	harness.Check(t, err)
	if _, _, err := far.socket.Read(t.Context()); err == nil {
		t.Error("a message came after the end")
	}
}
