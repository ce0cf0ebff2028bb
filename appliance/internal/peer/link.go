package peer

import (
	"context"
	"crypto/tls"
	"maps"
	"net"
	"net/http"
	"slices"
	"time"
)

// A link is the open connections to one host. TCP takes minutes to notice a host
// that is cut off, and never notices one that hangs, while a deadline would end
// a stream that is only quiet or slowly read. So a link's host is pinged, and
// the link is cut when it misses this many in a row.
const missesAllowed = 2

type linkConn struct {
	net.Conn
	network *Network
	to      target
	// open ends at Close.
	open context.Context
	end  context.CancelFunc
}

func (c *linkConn) Close() error {
	c.network.mu.Lock()
	delete(c.network.links[c.to], c)
	c.network.mu.Unlock()
	c.end()
	return c.Conn.Close()
}

// afterClose calls f once a request's connection is closed, unless stop has returned.
func afterClose(conn net.Conn, f func()) (stop func()) {
	done := make(chan struct{})
	prevent := context.AfterFunc(conn.(*tls.Conn).NetConn().(*linkConn).open, func() {
		defer close(done)
		f()
	})
	return func() {
		if !prevent() {
			<-done
		}
	}
}

// track adds a connection to its link.
func (n *Network) track(to target, conn net.Conn) net.Conn {
	n.mu.Lock()
	defer n.mu.Unlock()
	if n.life.Err() != nil {
		_ = conn.Close() // its handshake then fails
		return conn
	}
	if n.links[to] == nil {
		n.links[to] = map[*linkConn]struct{}{}
		n.watching.Go(func() { n.watch(to) })
	}
	tracked := &linkConn{Conn: conn, network: n, to: to}
	tracked.open, tracked.end = context.WithCancel(context.Background())
	n.links[to][tracked] = struct{}{}
	return tracked
}

// watch runs until a link has no connection, or has been cut.
func (n *Network) watch(to target) {
	for tick, misses := time.Tick(n.pingEvery), 0; ; {
		select {
		case <-tick:
		case <-n.life.Done():
		}
		if misses++; n.answers(to) {
			misses = 0
		}
		n.mu.Lock()
		conns := slices.Collect(maps.Keys(n.links[to]))
		over := len(conns) == 0 || misses == missesAllowed || n.life.Err() != nil
		if over {
			delete(n.links, to)
		}
		n.mu.Unlock()
		if over {
			for _, conn := range conns {
				_ = conn.Close() // its request reports the failure
			}
			return
		}
	}
}

func (n *Network) answers(to target) bool {
	ctx, cancel := context.WithTimeout(n.life, n.pingTimeout)
	defer cancel()
	req, err := http.NewRequestWithContext(ctx, http.MethodGet, pingPath, nil)
	if err != nil {
		return false
	}
	resp, err := n.pings.RoundTrip(to.aim(req))
	return err == nil && resp.Body.Close() == nil
}
