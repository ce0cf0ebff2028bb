package broker

import (
	"context"
	"crypto/tls"
	"errors"
	"net"
	"net/http"
	"net/netip"
	"strconv"
	"sync"
	"time"
)

const maxHeaderBytes = 256 << 10

// upstream is a connection that a session made. It counts against the
// session's limit until it is closed, and closes with the session.
type upstream struct {
	socket
	release func()
}

func (u *upstream) Close() error {
	defer u.release()
	return u.socket.Close()
}

// dial connects to a host. It is the only way out of the broker, so every
// address passes the guard.
func (s *Session) dial(ctx context.Context, host string, port uint16) (*upstream, *refusal) {
	if !s.enter() {
		return nil, refuse(causeUpstream, "the sandbox's network is closed")
	}
	defer s.work.Done()
	if !s.upstreams.TryAcquire(1) {
		return nil, refuse(causeLimit, "the sandbox has %d upstream connections open, which is the limit; close some", s.broker.limits.upstreams)
	}
	ctx, cancel := context.WithTimeout(ctx, s.broker.limits.dial)
	defer cancel()
	// An http.Transport lets a dial outlive the request that asked for it.
	defer context.AfterFunc(s.ctx, cancel)()

	conn, r := s.broker.connect(ctx, host, port)
	if r != nil {
		s.upstreams.Release(1)
		return nil, r
	}
	stop := s.onDone(s.ctx, func() { hangUp(conn) })
	return &upstream{socket: socket{Conn: conn}, release: sync.OnceFunc(func() {
		stop()
		s.upstreams.Release(1)
	})}, nil
}

// connect tries in turn each address of host that the guard lets through.
func (b *Broker) connect(ctx context.Context, host string, port uint16) (net.Conn, *refusal) {
	addrs, err := b.resolve(ctx, host)
	if err != nil {
		return nil, refuse(causeUpstream, "the appliance cannot resolve %s: %v", host, err)
	}
	var guarded, failed *refusal
	for i, addr := range addrs {
		dest := netip.AddrPortFrom(addr.Unmap(), port)
		if err := b.cfg.Guard.Check(host, dest); err != nil {
			if guarded == nil {
				guarded = refuse(causeAddress, "%v", err)
			}
			continue
		}
		patience := b.limits.attempt
		if i == len(addrs)-1 {
			patience = b.limits.dial
		}
		attempt, cancel := context.WithTimeout(ctx, patience)
		conn, err := b.cfg.Dial(attempt, dest)
		cancel()
		if err == nil {
			return conn, nil
		}
		if failed == nil {
			failed = refuse(causeUpstream, "the appliance cannot connect to port %d of %s: %v", port, host, err)
		}
		if ctx.Err() != nil {
			break
		}
	}
	if failed != nil {
		return nil, failed
	}
	return nil, guarded
}

// resolve returns at least one address, or an error.
func (b *Broker) resolve(ctx context.Context, host string) ([]netip.Addr, error) {
	const maxAddrs = 32
	if addr, ok := b.cfg.Hosts[host]; ok {
		return []netip.Addr{addr}, nil
	}
	addrs, err := b.cfg.Resolve(ctx, host)
	if lookup, ok := errors.AsType[*net.DNSError](err); ok {
		return nil, errors.New(lookup.Err) // the rest names the host's resolver
	}
	if err != nil {
		return nil, err
	}
	if len(addrs) == 0 {
		return nil, errors.New("it has no address")
	}
	return addrs[:min(len(addrs), maxAddrs)], nil
}

func (s *Session) newTransport() *http.Transport {
	return &http.Transport{
		DialContext: func(ctx context.Context, _, address string) (net.Conn, error) {
			host, portText, err := net.SplitHostPort(address)
			if err != nil {
				return nil, err
			}
			port, err := strconv.ParseUint(portText, 10, 16)
			if err != nil {
				return nil, err
			}
			conn, r := s.dial(ctx, host, uint16(port))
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
