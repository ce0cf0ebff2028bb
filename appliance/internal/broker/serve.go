package broker

import (
	"context"
	"crypto/tls"
	"log/slog"
	"net"
	"net/http"
	"sync"

	"github.com/ingle-sh/ingle/appliance/api"
)

// exchange is one HTTP request from a guest and the response to it.
type exchange struct {
	conn *connection
	w    http.ResponseWriter
	r    *http.Request
	// call is what would be forwarded.
	call  call
	entry *entry
	// body is the request's, once it is being forwarded.
	body *requestBody
	// started is true once a refusal can no longer be sent as the response.
	started bool
	// aborted is true if the response must not look complete.
	aborted  bool
	hijacked bool
}

// serveHTTP reads the connection as HTTP, inside TLS if it starts with that,
// and returns when it ends. handle answers a request or returns why it did not.
func (c *connection) serveHTTP(ctx context.Context, handle func(*exchange) *refusal) {
	conn := net.Conn(c)
	if c.protocol == protocolTLS {
		var r *refusal
		if conn, r = c.terminateTLS(ctx, "h2", "http/1.1"); r != nil {
			if ctx.Err() == nil {
				c.entry.refused(r)
			}
			return
		}
	}

	broker := c.session.broker
	done := make(chan struct{})
	finish := sync.OnceFunc(func() { close(done) })
	var protocols http.Protocols
	protocols.SetHTTP1(true)
	protocols.SetHTTP2(true)
	protocols.SetUnencryptedHTTP2(true)
	server := &http.Server{
		Protocols: &protocols,
		Handler: http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
			x := &exchange{conn: c, w: w, r: r}
			defer func() {
				if x.hijacked {
					finish()
				}
			}()
			x.run(handle)
		}),
		ConnState: func(_ net.Conn, state http.ConnState) {
			if state == http.StateClosed {
				finish()
			}
		},
		BaseContext:                  func(net.Listener) context.Context { return ctx },
		DisableGeneralOptionsHandler: true,
		ReadHeaderTimeout:            broker.limits.handshake,
		IdleTimeout:                  broker.limits.idle,
		MaxHeaderBytes:               maxHeaderBytes,
		// The guest is close by, so small windows cost no speed.
		HTTP2: &http.HTTP2Config{
			MaxConcurrentStreams:          100,
			MaxReadFrameSize:              64 << 10,
			MaxReceiveBufferPerConnection: 512 << 10,
			MaxReceiveBufferPerStream:     128 << 10,
		},
		// A guest can cause these at will.
		ErrorLog: slog.NewLogLogger(broker.cfg.Log.Handler(), slog.LevelDebug),
	}
	listener := &singleListener{conn: conn}
	// Serve returns as soon as it has handed the connection to a goroutine.
	if err := server.Serve(listener); !listener.accepted {
		broker.cfg.Log.Error("serve a guest's HTTP connection", "error", err)
		return
	}
	<-done
}

func (c *connection) terminateTLS(ctx context.Context, protocols ...string) (net.Conn, *refusal) {
	broker := c.session.broker
	conn := tls.Server(c, &tls.Config{
		GetCertificate:         func(*tls.ClientHelloInfo) (*tls.Certificate, error) { return broker.cfg.CA.leaf(c.dest.Host) },
		NextProtos:             protocols,
		MinVersion:             tls.VersionTLS12,
		SessionTicketsDisabled: true, // the keys would last for only this connection
	})
	ctx, cancel := context.WithTimeout(ctx, broker.limits.handshake)
	defer cancel()
	if err := conn.HandshakeContext(ctx); err != nil {
		return nil, refuse(api.CauseProtocol, "the TLS handshake with the broker failed (%v); the program must trust the sandbox's system CAs and pin no certificate", err)
	}
	return conn, nil
}

func (x *exchange) run(handle func(*exchange) *refusal) {
	s := x.conn.session
	if !s.enter() {
		panic(http.ErrAbortHandler)
	}
	defer s.work.Done()
	x.entry = s.begin(api.NetworkEvent{Kind: api.NetworkRequest, Method: x.r.Method})
	defer x.entry.end()
	x.setCall(x.received())

	r := s.admit()
	if r == nil {
		defer s.requests.leave()
		r = handle(x)
	}
	if r != nil {
		x.entry.refused(r)
		if x.started {
			x.aborted = true
		} else {
			x.start(r.status())
			r.write(x.w, x.r)
		}
	}
	if x.aborted && !x.hijacked {
		panic(http.ErrAbortHandler)
	}
}

func (x *exchange) setCall(c call) {
	x.call = c
	x.entry.set(func(e *api.NetworkEvent) { e.Host, e.Port, e.Path = c.Host, int(c.Port), c.Path })
}

// start is called just before the response's header is written.
func (x *exchange) start(status int) {
	x.started = true
	x.entry.set(func(e *api.NetworkEvent) { e.Status = status })
	// While the transport may still be reading this request's body, an HTTP/1
	// connection cannot be trusted to find the start of the next request.
	if x.r.ProtoMajor == 1 && x.body != nil && !x.body.finished.Load() {
		x.w.Header().Set("Connection", "close")
	}
}

// singleListener yields one connection.
type singleListener struct {
	conn     net.Conn
	accepted bool
}

func (l *singleListener) Accept() (net.Conn, error) {
	if l.accepted {
		return nil, net.ErrClosed
	}
	l.accepted = true
	return l.conn, nil
}

func (l *singleListener) Addr() net.Addr { return l.conn.LocalAddr() }
func (*singleListener) Close() error     { return nil }
