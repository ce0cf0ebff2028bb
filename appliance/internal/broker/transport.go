package broker

import (
	"context"
	"crypto/tls"
	"net"
	"net/http"
	"net/netip"
	"strconv"
	"time"

	"github.com/ingle-sh/ingle/appliance/api"
	"github.com/ingle-sh/ingle/appliance/internal/egress"
)

const maxHeaderBytes = 256 << 10

// transports are a session's own, so that no upstream connection serves two guests.
type transports struct {
	usual *http.Transport
	// h2c speaks HTTP/2 without TLS, as gRPC does inside a company.
	h2c *http.Transport
	// proxied hands plain HTTP to a proxy that resolves names, since most
	// proxies refuse CONNECT to port 80. It is nil without one.
	proxied *http.Transport
}

func (t transports) close() {
	for _, transport := range []*http.Transport{t.usual, t.h2c, t.proxied} {
		if transport != nil {
			transport.CloseIdleConnections()
		}
	}
}

func (s *Session) newTransports() transports {
	direct := func(ctx context.Context, address string) (*upstream, *refusal) {
		host, portText, _ := net.SplitHostPort(address) // both are from a Destination
		port, _ := strconv.ParseUint(portText, 10, 16)
		addr, _ := netip.ParseAddr(host)
		return s.dial(ctx, egress.Destination{Host: host, Addr: addr, Port: uint16(port)})
	}
	t := transports{usual: s.newTransport(direct), h2c: s.newTransport(direct)}
	t.h2c.Protocols = new(http.Protocols)
	t.h2c.Protocols.SetUnencryptedHTTP2(true)
	if proxy := s.broker.cfg.Proxy; proxy != nil && proxy.byName {
		t.proxied = s.newTransport(func(ctx context.Context, _ string) (*upstream, *refusal) {
			return s.open(ctx, egress.Destination{}, func(ctx context.Context) (net.Conn, netip.Addr, *refusal) {
				conn, err := s.dialProxy(ctx)
				if err != nil {
					return nil, netip.Addr{}, refuse(api.CauseUpstream, "the appliance cannot %v", err)
				}
				return conn, netip.Addr{}, nil
			})
		})
		t.proxied.Proxy, t.proxied.ForceAttemptHTTP2 = http.ProxyURL(proxy.url), false
	}
	return t
}

func (s *Session) newTransport(dial func(ctx context.Context, address string) (*upstream, *refusal)) *http.Transport {
	return &http.Transport{
		DialContext: func(ctx context.Context, _, address string) (net.Conn, error) {
			conn, r := dial(ctx, address)
			if r != nil {
				return nil, r
			}
			return conn, nil
		},
		TLSClientConfig:        &tls.Config{RootCAs: s.broker.cfg.Roots, MinVersion: tls.VersionTLS12},
		TLSHandshakeTimeout:    s.broker.limits.handshake,
		ForceAttemptHTTP2:      true,
		DisableCompression:     true,
		ExpectContinueTimeout:  time.Second,
		MaxResponseHeaderBytes: maxHeaderBytes,
		MaxIdleConns:           64,
		MaxIdleConnsPerHost:    16,
		IdleConnTimeout:        90 * time.Second,
		// This much is held for each response that a guest does not read.
		HTTP2: &http.HTTP2Config{MaxReceiveBufferPerStream: 1 << 20},
	}
}

// roundTrip sends out by the transport that suits the exchange.
func (x *exchange) roundTrip(out *http.Request) (*http.Response, error) {
	s := x.conn.session
	switch {
	case x.call.secure, isWebSocket(out.Header):
	case x.r.ProtoMajor == 2:
		return s.transports.h2c.RoundTrip(out)
	default:
		byName, r := s.broker.leaveToProxy(out.Context(), s.currentGrants(), x.call.Destination)
		if r != nil {
			return nil, r
		}
		if byName {
			res, err := s.transports.proxied.RoundTrip(out)
			if err == nil && res.StatusCode == http.StatusProxyAuthRequired {
				hangUp(res.Body)
				return nil, cannotConnect(x.call.Destination, errProxyLogin)
			}
			return res, err
		}
	}
	return s.transports.usual.RoundTrip(out)
}
