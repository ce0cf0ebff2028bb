package divert

import (
	"bufio"
	"context"
	"crypto/subtle"
	"crypto/tls"
	"errors"
	"io"
	"net"
	"net/http"
	"slices"

	"github.com/ingle-sh/ingle/guest/relay"
)

const proxyUser = "ingle"

func same(a, b string) bool { return subtle.ConstantTimeCompare([]byte(a), []byte(b)) == 1 }

// admitDirect admits Node, which comes without CONNECT and offers the password as a protocol.
func (p *Proxy) admitDirect(hello *tls.ClientHelloInfo) (*tls.Config, error) {
	if !slices.ContainsFunc(hello.SupportedProtos, func(offer string) bool { return same(offer, p.password) }) {
		return nil, errors.New("no password")
	}
	return p.tls, nil
}

// ServeHTTP serves a request to the proxy itself.
func (p *Proxy) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	login := http.Request{Header: http.Header{"Authorization": r.Header["Proxy-Authorization"]}}
	switch _, password, _ := login.BasicAuth(); {
	case !same(password, p.password):
		w.Header().Set("Proxy-Authenticate", `Basic realm="ingle compat run"`)
		http.Error(w, "this proxy serves only the program that `ingle compat run` started", http.StatusProxyAuthRequired)
	case r.Method == http.MethodConnect && isDiverted(r.Host):
		p.terminate(w)
	case r.Method == http.MethodConnect:
		p.tunnel(w, r)
	case isDiverted(r.Host):
		p.appliance.ServeHTTP(w, r)
	default:
		p.others.forward.ServeHTTP(w, r)
	}
}

// terminate serves the appliance, over TLS, on the connection of a CONNECT.
func (p *Proxy) terminate(w http.ResponseWriter) {
	conn, err := accept(w)
	if err != nil {
		return
	}
	ctx, closed := context.WithCancel(p.life)
	conn.onClose = closed
	defer conn.Close()
	_ = newServer(ctx, p.appliance).Serve(&oneConn{ctx: ctx, conn: tls.Server(conn, p.tls), addr: conn.LocalAddr()})
}

// tunnel carries a CONNECT to any other host, unread.
func (p *Proxy) tunnel(w http.ResponseWriter, r *http.Request) {
	far, err := p.others.dial(r.Context(), r.Host)
	if err != nil {
		http.Error(w, "ingle compat run: "+err.Error(), http.StatusBadGateway)
		return
	}
	defer far.Close()
	near, err := accept(w)
	if err != nil {
		return
	}
	defer near.Close()
	defer context.AfterFunc(p.life, func() { _, _ = far.Close(), near.Close() })()
	_ = relay.Join(near, far) // each end learns of a failure from the close
}

// accept grants a CONNECT, and returns its connection.
func accept(w http.ResponseWriter) (*bufferedConn, error) {
	conn, buffer, err := http.NewResponseController(w).Hijack()
	if err != nil {
		return nil, err
	}
	if _, err := io.WriteString(conn, "HTTP/1.1 200 OK\r\n\r\n"); err != nil {
		return nil, errors.Join(err, conn.Close())
	}
	return afterHeader(conn, buffer.Reader), nil
}

// bufferedConn is a connection that may have been read ahead.
type bufferedConn struct {
	net.Conn
	reader  io.Reader
	onClose func()
}

// afterHeader returns what is left of a connection from which a header has been read.
func afterHeader(conn net.Conn, buffer *bufio.Reader) *bufferedConn {
	return &bufferedConn{Conn: conn, reader: io.MultiReader(io.LimitReader(buffer, int64(buffer.Buffered())), conn)}
}

func (c *bufferedConn) Read(p []byte) (int, error) { return c.reader.Read(p) }

func (c *bufferedConn) Close() error {
	if c.onClose != nil {
		c.onClose()
	}
	return c.Conn.Close()
}

// CloseWrite closes the whole of a connection that has no halves, such as one through SOCKS.
func (c *bufferedConn) CloseWrite() error {
	if half, ok := c.Conn.(interface{ CloseWrite() error }); ok {
		return half.CloseWrite()
	}
	return c.Close()
}

// oneConn is a listener that accepts one connection, and lasts until ctx ends.
type oneConn struct {
	ctx  context.Context
	conn net.Conn
	addr net.Addr
}

func (l *oneConn) Accept() (net.Conn, error) {
	if conn := l.conn; conn != nil {
		l.conn = nil
		return conn, nil
	}
	<-l.ctx.Done()
	return nil, net.ErrClosed
}

func (l *oneConn) Close() error   { return nil }
func (l *oneConn) Addr() net.Addr { return l.addr }
