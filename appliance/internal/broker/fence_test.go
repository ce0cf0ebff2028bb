package broker

import (
	"bytes"
	"crypto/tls"
	"fmt"
	"io"
	"net"
	"net/http"
	"sync/atomic"
	"testing"
	"time"

	"golang.org/x/net/websocket"

	"github.com/ingle-sh/ingle/appliance/api"
)

// switchable is a guest's permit, which holds until it is withdrawn.
type switchable struct{ withdrawn atomic.Bool }

func (s *switchable) option(_ *Broker, g *Guest) {
	g.Permit = func() bool { return !s.withdrawn.Load() }
}

func TestNoRequestLeavesWithoutAPermit(t *testing.T) {
	for _, route := range []string{"direct", "http", "https"} {
		t.Run(route, func(t *testing.T) {
			eachProtocol(t, func(t *testing.T, protocol string) {
				var permit switchable
				var r *rig
				if route == "direct" {
					r = newRig(t, withSecret(allow(anyUse), realValue), permit.option)
				} else {
					r, _ = viaProxy(t, route, "p%40ss", ProxyOptions{}, permit.option)
				}
				var heard atomic.Int64
				r.serveWeb(func(w http.ResponseWriter, req *http.Request) { heard.Add(1); sayOK(w, req) }, protocol)
				client := r.client(protocol)
				for _, url := range []string{"https://api.test", "http://api.test"} {
					get(t, client, url).check(t, "ok") // which leaves a connection in the pool
					permit.withdrawn.Store(true)
					before, dials := heard.Load(), r.dials()
					for range 2 {
						get(t, client, url).checkRefused(t, http.StatusBadGateway, api.CauseUpstream, "")
					}
					get(t, client, url).checkRefused(t, http.StatusBadGateway, api.CauseUpstream, "egress is stopped")
					if heard.Load() != before || r.dials() != dials {
						t.Errorf("%s: %d requests and %d dials left", url, heard.Load()-before, r.dials()-dials)
					}
					permit.withdrawn.Store(false)
					get(t, client, url).check(t, "ok")
				}
			})
		})
	}
}

func TestNoStreamGoesOnWithoutAPermit(t *testing.T) {
	var permit switchable
	r, heard := newRig(t, withSecret(allow(anyUse), realValue), permit.option), make(chan string, 1)
	listen := func(conn io.ReadWriter) {
		fmt.Fprint(conn, "ready")
		all, err := io.ReadAll(conn)
		heard <- fmt.Sprintf("%q, failed: %t", all, err != nil)
	}
	r.serveTCP(22, func(c *net.TCPConn) { listen(c) })
	r.serveWeb(websocket.Handler(func(ws *websocket.Conn) { listen(ws) }).ServeHTTP)
	r.broker.limits.glance = time.Millisecond
	tunnel := func() net.Conn { return r.connect("host.test", 22) }
	write := func(c net.Conn) { fmt.Fprint(c, "late") }
	for name, tc := range map[string]struct {
		open func() net.Conn
		send func(net.Conn)
	}{
		"a tunnel":         {tunnel, write},
		"a tunnel's end":   {tunnel, func(c net.Conn) { _ = c.(*net.TCPConn).CloseWrite() }},
		"a tunnel, by Cut": {tunnel, func(net.Conn) { r.session.Cut() }},
		"a WebSocket": {func() net.Conn {
			config := must(websocket.NewConfig("wss://api.test", "https://api.test"))
			return must(websocket.NewClient(config, tls.Client(r.connect("api.test", 443), r.guestTLS("api.test"))))
		}, write},
	} {
		permit.withdrawn.Store(false)
		conn := tc.open()
		expect(t, conn, "ready")
		permit.withdrawn.Store(true)
		tc.send(conn)
		if got := <-heard; got != `"", failed: true` {
			t.Errorf("%s: the upstream heard %s", name, got)
		}
	}
}

// The upstream reads nothing for longer than the leash, during a write and after a close.
func TestASlowUpstreamGetsAllOfAnUpload(t *testing.T) {
	t.Parallel()
	const stall = leash * 3 / 2
	l := must(net.Listen("tcp", "127.0.0.1:0"))
	defer l.Close()
	var upstreams gauge
	f := newFence(Guest{Permit: func() bool { return true }}, &upstreams)
	conn, up := must(dialFenced(f, l.Addr().String())), must(l.Accept())
	defer up.Close()

	data, closed := bytes.Repeat([]byte("upload"), 2<<20), make(chan error, 1)
	go func() {
		_, err := conn.Write(data)
		hangUp(conn)
		closed <- err
	}()
	time.Sleep(stall)
	// Reading stops as soon as the rest fits in the two kernels' buffers.
	var got bytes.Buffer
	for len(closed) == 0 {
		must(io.CopyN(&got, up, 1024))
	}
	if err := <-closed; err != nil {
		t.Fatal(err)
	}
	time.Sleep(stall)
	if _, err := io.Copy(&got, up); err != nil || !bytes.Equal(got.Bytes(), data) {
		t.Errorf("got %d of %d bytes, and %v", got.Len(), len(data), err)
	}
	for deadline := time.Now().Add(patience); upstreams.count.Load() != 0; time.Sleep(time.Millisecond) {
		if time.Now().After(deadline) {
			t.Fatal("the socket is kept after all was delivered")
		}
	}
}
