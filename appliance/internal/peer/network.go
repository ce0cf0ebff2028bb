// Package peer connects the hosts of a fleet, over mutual TLS. Each derives the
// same certificate authority from a shared secret and issues its own certificate,
// so none is ever distributed.
//
// Hosts speak HTTP/1.1, which has upgrades, and gives each stream a connection
// so that a slow one holds up no other.
package peer

import (
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"net"
	"net/http"
	"net/http/httptrace"
	"sync"
	"sync/atomic"
	"time"

	"github.com/ingle-sh/ingle/appliance/internal/store"
)

const (
	// dialTimeout covers the TLS handshake too.
	dialTimeout = 3 * time.Second
	// idleTimeout is far under a server's, so that no request meets a close.
	idleTimeout = 30 * time.Second
)

// ErrUnreached is in the error of a request of which nothing was sent. After
// any other failure, the host may have acted on it.
var ErrUnreached = errors.New("no connection")

// Network is one host's end of the connections between hosts.
type Network struct {
	id     string
	tls    *tls.Config
	routes *http.ServeMux
	// pings has connections of its own, which do not keep a link watched.
	requests, pings        *http.Transport
	pingEvery, pingTimeout time.Duration

	life     context.Context
	end      context.CancelFunc
	watching sync.WaitGroup

	mu    sync.Mutex
	links map[target]map[*linkConn]struct{}
}

// target is a host, and where it is expected.
type target struct{ id, address string }

type targetKey struct{}

// New returns a host's network. secret is the same on all hosts.
func New(secret []byte, hostID string) (*Network, error) {
	config, err := identity(secret, hostID)
	if err != nil {
		return nil, err
	}
	n := &Network{
		id: hostID, tls: config, routes: http.NewServeMux(), links: map[target]map[*linkConn]struct{}{},
		pingEvery: time.Second, pingTimeout: 2500 * time.Millisecond,
	}
	n.life, n.end = context.WithCancel(context.Background())
	n.requests = n.transport(n.track)
	n.pings = n.transport(func(_ target, conn net.Conn) net.Conn { return conn })
	return n, nil
}

// ID returns this host's ID.
func (n *Network) ID() string { return n.id }

// Close ends the connections that this host made.
func (n *Network) Close() {
	n.mu.Lock()
	n.end()
	n.mu.Unlock()
	n.watching.Wait()
	n.pings.CloseIdleConnections()
}

func (n *Network) transport(wrap func(target, net.Conn) net.Conn) *http.Transport {
	return &http.Transport{
		DisableCompression: true, MaxIdleConnsPerHost: 32, IdleConnTimeout: idleTimeout,
		ExpectContinueTimeout: time.Hour, // a host may wake a sandbox before it reads
		DialTLSContext: func(ctx context.Context, _, _ string) (net.Conn, error) {
			to := ctx.Value(targetKey{}).(target)
			ctx, cancel := context.WithTimeout(ctx, dialTimeout)
			defer cancel()
			plain, err := new(net.Dialer).DialContext(ctx, "tcp", to.address)
			if err != nil {
				return nil, err
			}
			config := n.tls.Clone()
			config.ServerName = to.id + nameSuffix
			conn := tls.Client(wrap(to, plain), config)
			if err := conn.HandshakeContext(ctx); err != nil {
				_ = conn.Close() // the handshake's error says more
				return nil, fmt.Errorf("TLS with %s: %w", to.address, err)
			}
			return conn, nil
		},
	}
}

// Do sends a request, which needs only a path, to a host. It follows no redirect.
// If the host stops answering, the request or its response's body fails within seconds.
func (n *Network) Do(to *store.Host, req *http.Request) (*http.Response, error) {
	var connected atomic.Bool
	ctx := httptrace.WithClientTrace(req.Context(), &httptrace.ClientTrace{GotConn: func(httptrace.GotConnInfo) { connected.Store(true) }})
	resp, err := n.requests.RoundTrip(target{to.ID, to.Address}.aim(req.WithContext(ctx)))
	switch {
	case err == nil:
		return resp, nil
	case connected.Load():
		return nil, fmt.Errorf("host %s: %w", to.Name, err)
	}
	return nil, fmt.Errorf("host %s: %w: %w", to.Name, ErrUnreached, err)
}

// aim returns a copy of a request for the target. Connections are pooled by its ID.
func (t target) aim(req *http.Request) *http.Request {
	req = req.Clone(context.WithValue(req.Context(), targetKey{}, t))
	req.URL.Scheme, req.URL.Host = "https", t.id+nameSuffix
	return req
}
