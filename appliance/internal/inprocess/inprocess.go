// Package inprocess lets one part of the appliance call the API as any client
// does, over no socket. Such calls are authorised and audited like all others.
package inprocess

import (
	"context"
	"net"
	"net/http"
	"sync"

	"github.com/ingle-sh/ingle/appliance/api"
	"github.com/ingle-sh/ingle/appliance/client"
)

// headerRemote carries the address of the caller on whose behalf a call is made.
const headerRemote = "Ingle-Remote"

// Connect returns a client that calls the API with a key, on behalf of the caller of r.
type Connect func(r *http.Request, key string) (*client.Client, error)

// Serve serves the API until stop is called.
func Serve(handler http.Handler) (connect Connect, stop func()) {
	pipes := &listener{conns: make(chan net.Conn), closed: make(chan struct{})}
	server := &http.Server{Handler: http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		r.RemoteAddr = r.Header.Get(headerRemote)
		handler.ServeHTTP(w, r.WithContext(WithOrigin(r.Context(), r.Header.Get(headerOrigin))))
	})}
	var serving sync.WaitGroup
	serving.Go(func() { _ = server.Serve(pipes) }) // it ends only by Close
	shared := &http.Transport{DialContext: pipes.dial, DisableCompression: true, MaxIdleConnsPerHost: 16}

	connect = func(r *http.Request, key string) (*client.Client, error) {
		return client.New(client.Config{
			Endpoint: "http://localhost", APIKey: key, Team: r.Header.Get(api.HeaderTeam), UserAgent: r.UserAgent(),
			WrapTransport: func(http.RoundTripper) http.RoundTripper {
				return onBehalf{shared, r.RemoteAddr, OriginOf(r.Context())}
			},
		})
	}
	return connect, func() {
		_ = server.Close() // closing a pipe cannot fail
		serving.Wait()
		shared.CloseIdleConnections()
	}
}

type onBehalf struct {
	next           http.RoundTripper
	remote, origin string
}

func (t onBehalf) RoundTrip(req *http.Request) (*http.Response, error) {
	req = req.Clone(req.Context())
	req.Header.Set(headerRemote, t.remote)
	req.Header.Set(headerOrigin, t.origin)
	return t.next.RoundTrip(req)
}

// listener accepts the connections that its own dial makes.
type listener struct {
	conns  chan net.Conn
	closed chan struct{}
	once   sync.Once
}

func (l *listener) dial(ctx context.Context, _, _ string) (net.Conn, error) {
	ours, theirs := net.Pipe()
	select {
	case l.conns <- theirs:
		return ours, nil
	case <-l.closed:
		return nil, net.ErrClosed
	case <-ctx.Done():
		return nil, ctx.Err()
	}
}

func (l *listener) Accept() (net.Conn, error) {
	select {
	case conn := <-l.conns:
		return conn, nil
	case <-l.closed:
		return nil, net.ErrClosed
	}
}

func (l *listener) Close() error {
	l.once.Do(func() { close(l.closed) })
	return nil
}

func (l *listener) Addr() net.Addr { return &net.UnixAddr{Net: "pipe", Name: "in-process"} }
