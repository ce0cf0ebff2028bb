package cli

import (
	"bufio"
	"context"
	"errors"
	"io"
	"net"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/coder/websocket"

	"github.com/ingle-sh/ingle/appliance/api"
	"github.com/ingle-sh/ingle/appliance/internal/tunnel"
)

// tunnelTo returns a handler that gives the far end of a tunnel to use.
func tunnelTo(use func(*tunnel.Conn)) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		if socket, err := websocket.Accept(w, r, &websocket.AcceptOptions{Subprotocols: []string{api.TunnelProtocol}}); err == nil {
			conn := tunnel.New(socket)
			defer conn.Close()
			use(conn)
		}
	}
}

func shout(conn *tunnel.Conn) {
	heard, _ := io.ReadAll(conn)
	_, _ = io.WriteString(conn, strings.ToUpper(string(heard)))
}

func TestSSHCommands(t *testing.T) {
	taken, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	defer taken.Close()
	_, takenPort, _ := net.SplitHostPort(taken.Addr().String())
	t.Setenv("PATH", t.TempDir())
	serve(t, map[string]http.HandlerFunc{
		"GET /v1/sandboxes/Box":           answer(api.Sandbox{ID: someID}),
		"GET /v1/sandboxes/Box.ingle/ssh": tunnelTo(shout),
		"GET /v1/sandboxes/cut/ssh":       tunnelTo(func(conn *tunnel.Conn) { conn.Abort(errors.New("revoked")) }),
		"GET /v1/ssh/host-key":            answer(api.SSHHostKey{PublicKey: "ssh-ed25519 AAAA"}),
	})
	for line, want := range map[string]result{
		"ssh-proxy Box.ingle":                       {0, "HELLO", ""},
		"ssh-proxy --suffix .ingle Box.ingle.ingle": {0, "HELLO", ""},
		"ssh-proxy cut":                             {1, "", "revoked"},
		"ssh-host-key":                              {0, "*.ingle ssh-ed25519 AAAA\n", ""},
		"ssh-host-key [a.prod]:2":                   {0, "[a.prod]:2 ssh-ed25519 AAAA\n", ""},
		"ssh-config --suffix prod":                  {1, "", "use a dot"},
		"ssh":                                       {2, "", "name one sandbox"},
		"ssh Box ls":                                {2, "", "put --"},
		"ssh dev@a'b":                               {2, "", "not a valid name"},
		"ssh Box":                                   {1, "", "install OpenSSH"},
		"port-forward Box":                          {2, "", "missing argument"},
		"port-forward Box 0":                        {2, "", "LOCAL:REMOTE"},
		"port-forward Box 80:65536":                 {2, "", "LOCAL:REMOTE"},
		"port-forward Box 1:2:3":                    {2, "", "LOCAL:REMOTE"},
		"port-forward Box 80 --address here":        {2, "", "not an IP address"},
		"port-forward Box 0:1 " + takenPort + ":80": {1, "", "any with 0:80"},
	} {
		got := ingle(t.Context(), strings.NewReader("hello"), strings.Fields(line)...)
		if got.code != want.code || got.stdout != want.stdout || !strings.Contains(got.stderr, want.stderr) {
			t.Errorf("ingle %s: got %+v, want %+v", line, got, want)
		}
	}
}

func TestSSHConfigTiesAKeyFileToItsAppliance(t *testing.T) {
	endpoint := serve(t, nil)
	if got := ingle(t.Context(), nil, "ssh-config", "--suffix", ".prod"); !strings.HasPrefix(got.stdout, "Host *.prod\n") || strings.Contains(got.stdout, endpoint) {
		t.Errorf("with the key in the environment: %+v", got)
	}
	dir := t.TempDir()
	t.Chdir(dir)
	if err := os.WriteFile("key", []byte("hunter2"), 0o600); err != nil {
		t.Fatal(err)
	}
	got := ingle(t.Context(), nil, "ssh-config", "--api-key-file", "key")
	if strings.Count(got.stdout, "--endpoint "+endpoint+" --api-key-file "+filepath.Join(dir, "key")) != 2 || strings.Contains(got.stdout, "hunter2") {
		t.Errorf("with the key in a file: %+v", got)
	}
}

func TestPortForwardPassesOnEndsAndFailures(t *testing.T) {
	ports := "GET /v1/sandboxes/" + someID + "/ports/"
	serve(t, map[string]http.HandlerFunc{
		"GET /v1/sandboxes/box": answer(api.Sandbox{ID: someID}),
		ports + "1":             tunnelTo(func(conn *tunnel.Conn) { conn.Abort(errors.New("paused")) }),
		ports + "2":             tunnelTo(shout),
		ports + "3":             tunnelTo(func(conn *tunnel.Conn) { _ = conn.CloseWrite(); _, _ = io.Copy(io.Discard, conn) }),
	})
	ctx, interrupt := context.WithCancel(t.Context())
	defer interrupt()
	printed, stdout := io.Pipe()
	var stderr strings.Builder
	code := make(chan int)
	go func() {
		code <- (&app{stdout: stdout, stderr: &stderr}).run(ctx, []string{"port-forward", "box", "0:1", "0:2", "0:3"})
	}()
	var addresses []string
	for lines := bufio.NewScanner(printed); len(addresses) < 3 && lines.Scan(); {
		addresses = append(addresses, strings.Fields(lines.Text())[0])
	}
	dial := func(port int) *net.TCPConn {
		conn, err := net.Dial("tcp", addresses[port-1])
		if err != nil {
			t.Fatal(err)
		}
		t.Cleanup(func() { _ = conn.Close() })
		return conn.(*net.TCPConn)
	}

	if cut, err := net.Dial("tcp", addresses[0]); err == nil { // the reset can outrun the dial
		defer cut.Close()
		if _, err := io.ReadAll(cut); err == nil {
			t.Error("a cut passed for an end")
		}
	}
	conn := dial(2)
	_, err := io.WriteString(conn, "hello")
	err = errors.Join(err, conn.CloseWrite())
	if got, readErr := io.ReadAll(conn); string(got) != "HELLO" || errors.Join(err, readErr) != nil {
		t.Errorf("after a half-close: %q, %v, %v", got, err, readErr)
	}
	// This one stays half open, and must not hold up the exit.
	if _, err := io.ReadAll(dial(3)); err != nil {
		t.Error(err)
	}
	interrupt()
	if got := <-code; got != 0 || stderr.String() != "ingle: port 1: the tunnel was cut: paused\n" {
		t.Errorf("exit %d with %q", got, stderr.String())
	}
}
