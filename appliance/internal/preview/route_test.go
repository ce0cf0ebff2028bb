package preview

import (
	"context"
	"fmt"
	"io"
	"log/slog"
	"net"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/coder/websocket"

	"github.com/ingle-sh/ingle/appliance/internal/peer"
	"github.com/ingle-sh/ingle/appliance/internal/peer/peertest"
	"github.com/ingle-sh/ingle/appliance/internal/store"
	"github.com/ingle-sh/ingle/appliance/test/harness"
)

// fleetRig is a rig whose front is host a's.
type fleetRig struct {
	*rig
	fleet   peertest.Fleet
	guest   *httptest.Server
	a, b, c *peertest.Host
	// leaving, if set, is where the next dial finds that the sandbox has gone.
	leaving atomic.Pointer[peertest.Host]
	dialler atomic.Pointer[peertest.Host]
}

func newFleetRig(t *testing.T, guest http.HandlerFunc) *fleetRig {
	f := &fleetRig{rig: newRig(t, "https://*.example.com", nil), guest: httptest.NewServer(guest)}
	f.guest.Config.SetKeepAlivesEnabled(false) // as a move cuts connections
	t.Cleanup(f.guest.Close)
	f.a, f.b, f.c = f.add("a", f.Service), f.add("b", f.Service), f.add("c", f.Service)
	f.front = f.a.Public
	f.give(f.b)
	return f
}

func (f *fleetRig) add(name string, service *Service) *peertest.Host {
	return f.fleet.Add(f.t, f.Store, name, func(h *peertest.Host) http.Handler {
		proxy := NewProxy(service, func(context.Context, string, string, int) (net.Conn, error) {
			if to := f.leaving.Swap(nil); to != nil {
				f.give(to)
				return nil, peer.ErrElsewhere
			}
			f.dialler.Store(h)
			return net.Dial("tcp", f.guest.Listener.Addr().String())
		}, slog.New(slog.DiscardHandler))
		proxy.Router = h.Router
		return proxy.Mount(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) { fmt.Fprint(w, "the API") }))
	})
}

func (f *fleetRig) give(to *peertest.Host) {
	harness.Check(f.t, to.Take(f.t.Context(), f.Store, f.at.Sandbox))
}

func TestAVisitThroughAnotherHostLooksTheSameToTheGuest(t *testing.T) {
	f := newFleetRig(t, func(w http.ResponseWriter, r *http.Request) {
		w.Header().Set(headerDeclined, "true")
		echo(w, r)
	})
	visit := func() answer {
		got := f.send("GET /peer/v1/ping?a=;b&ingle_preview_token="+f.token, "Cookie: x=y", "X-Forwarded-For: 192.0.2.1")
		got.header.Del("Date")
		return got
	}
	forwarded := visit()
	harness.Equal(t, "the host that dialled", f.dialler.Load(), f.b)
	f.give(f.a)
	harness.Equal(t, "a forwarded visit", fmt.Sprint(forwarded), fmt.Sprint(visit()))
	harness.Equal(t, "status", forwarded.status, http.StatusOK)
}

func TestAVisitFollowsASandboxThatMoves(t *testing.T) {
	f := newFleetRig(t, func(w http.ResponseWriter, r *http.Request) { _, _ = w.Write(harness.Must(io.ReadAll(r.Body))(t)) })
	for _, to := range []*peertest.Host{f.c, f.a, f.b} {
		f.leaving.Store(to)
		req := harness.Must(http.NewRequest(http.MethodPost, f.front.URL+"?ingle_preview_token="+f.token, strings.NewReader("a form")))(t)
		req.Host = f.host()
		resp, err := f.front.Client().Do(req)
		harness.Check(t, err)
		harness.Equal(t, "answer", string(harness.Must(io.ReadAll(resp.Body))(t)), "a form")
		harness.Check(t, resp.Body.Close())
		harness.Equal(t, "the host that dialled", f.dialler.Load(), to)
	}
}

func TestAWebSocketGoesThroughAnotherHost(t *testing.T) {
	f := newFleetRig(t, func(w http.ResponseWriter, r *http.Request) {
		conn := websocket.NetConn(r.Context(), harness.Must(websocket.Accept(w, r, nil))(t), websocket.MessageText)
		defer conn.Close()
		_, _ = io.Copy(conn, conn)
	})
	f.leaving.Store(f.c)
	socket, _, err := websocket.Dial(t.Context(), f.front.URL+"?ingle_preview_token="+f.token, &websocket.DialOptions{Host: f.host()}) //nolint:bodyclose // the socket has it
	harness.Check(t, err)
	harness.Check(t, socket.Write(t.Context(), websocket.MessageText, []byte("hello")))
	_, got, err := socket.Read(t.Context())
	harness.Check(t, err)
	harness.Equal(t, "echo", string(got), "hello")
	harness.Check(t, socket.Close(websocket.StatusNormalClosure, ""))
}

func TestAVisitorLearnsNothingOfHosts(t *testing.T) {
	f := newFleetRig(t, echo)
	token := "Ingle-Preview-Token: " + f.token
	f.b.Report(func(h *store.Host) { h.Live, h.Name = false, "its-name" })
	harness.Equal(t, "without a token", f.send("GET /").status, http.StatusUnauthorized)
	if got := f.send("GET /", token); got.status != http.StatusServiceUnavailable || strings.Contains(got.body, "its-name") {
		t.Errorf("with its host lost: %v", got)
	}

	f.give(f.add("d", &Service{Store: f.Store, Site: harness.Must(ParseSite("https://*.other.example"))(t)}))
	if got := f.send("GET /v1/sandboxes", token); got.status != http.StatusInternalServerError {
		t.Errorf("through a host with another --preview-url: %v", got)
	}
}
