package tunnel_test

import (
	"bytes"
	"crypto/rand"
	"errors"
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
}

func (e end) drop() { _ = e.socket.CloseNow() }

func pair(t *testing.T) (near, far end) {
	t.Helper()
	accepted := make(chan end, 1)
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if socket, err := websocket.Accept(w, r, nil); err == nil {
			accepted <- end{tunnel.New(socket), socket}
		}
	}))
	t.Cleanup(server.Close)
	socket, _, err := websocket.Dial(t.Context(), server.URL, nil) //nolint:bodyclose // the socket owns it
	harness.Check(t, err)
	near, far = end{tunnel.New(socket), socket}, <-accepted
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
	}
}
