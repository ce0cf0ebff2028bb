package broker

import (
	"cmp"
	"context"
	"errors"
	"net"
	"net/netip"
	"strings"
	"sync"
	"sync/atomic"

	"github.com/ingle-sh/ingle/appliance/api"
	"github.com/ingle-sh/ingle/appliance/internal/egress"
)

// upstream is a connection that a session made. It counts against the
// session's limit until it is closed, and closes with the session.
type upstream struct {
	socket
	// addr is not valid if a proxy chose it.
	addr    netip.Addr
	cut     atomic.Pointer[refusal]
	release func()
}

func (u *upstream) Read(p []byte) (int, error) {
	n, err := u.socket.Read(p)
	if r := u.cut.Load(); r != nil && err != nil {
		return n, r
	}
	return n, err
}

func (u *upstream) Close() error {
	defer u.release()
	return u.socket.Close()
}

// dial connects to a destination. It is the only way out of the broker but for
// a proxy that resolves names, so every address passes the guard.
func (s *Session) dial(ctx context.Context, d egress.Destination) (*upstream, *refusal) {
	return s.open(ctx, d, func(ctx context.Context) (net.Conn, netip.Addr, *refusal) {
		return s.connect(ctx, d)
	})
}

// open makes a connection the session's. It is cut if a rule comes to deny its address.
func (s *Session) open(ctx context.Context, d egress.Destination, connect func(context.Context) (net.Conn, netip.Addr, *refusal)) (*upstream, *refusal) {
	if !s.enter() {
		return nil, refuse(api.CauseUpstream, "the sandbox's network is closed")
	}
	defer s.work.Done()
	if limit, ok := s.upstreams.enter(); !ok {
		return nil, refuse(api.CauseLimit, "the sandbox has %d upstream connections open, which is the limit; close some", limit)
	}
	ctx, cancel := context.WithTimeout(ctx, s.broker.limits.dial)
	defer cancel()
	// An http.Transport lets a dial outlive the request that asked for it.
	defer context.AfterFunc(s.ctx, cancel)()

	conn, addr, r := connect(ctx)
	if r != nil {
		s.upstreams.leave()
		return nil, r
	}
	up := &upstream{socket: socket{Conn: conn}, addr: addr}
	release, r := s.hold(func(g Grants) *refusal {
		return refusalOf(g.Access.Address(d.Host, netip.AddrPortFrom(addr, d.Port)))
	}, func(r *refusal) {
		up.cut.Store(r)
		up.reset()
	})
	if r != nil {
		hangUp(conn)
		s.upstreams.leave()
		return nil, r
	}
	stop := s.onDone(s.ctx, func() { hangUp(conn) })
	up.release = sync.OnceFunc(func() {
		stop()
		release()
		s.upstreams.leave()
	})
	return up, nil
}

func (b *Broker) checkAddress(g Grants, host string, to netip.AddrPort) *refusal {
	if err := b.cfg.Guard.Check(host, to); err != nil {
		return refuse(api.CauseAddress, "%v", err)
	}
	return refusalOf(g.Access.Address(host, to))
}

// connect tries in turn each address of d that may be dialled.
func (s *Session) connect(ctx context.Context, d egress.Destination) (net.Conn, netip.Addr, *refusal) {
	b, g := s.broker, s.currentGrants()
	var none netip.Addr
	if !s.fence.permits() {
		return nil, none, errFenced // before its name is looked up
	}
	if byName, r := b.leaveToProxy(ctx, g, d); r != nil {
		return nil, none, r
	} else if byName {
		conn, err := s.throughProxy(ctx, d.Host, d.Port)
		return conn, none, cannotConnect(d, err)
	}
	addrs, err := b.resolve(ctx, d)
	if err != nil {
		return nil, none, refuse(api.CauseUpstream, "the appliance cannot resolve %s: %v%s", d.Host, err, b.cfg.Proxy.hint())
	}
	var guarded, failed *refusal
	for i, addr := range addrs {
		to := netip.AddrPortFrom(addr.Unmap(), d.Port)
		if r := b.checkAddress(g, d.Host, to); r != nil {
			guarded = cmp.Or(guarded, r)
			continue
		}
		patience := b.limits.attempt
		if i == len(addrs)-1 {
			patience = b.limits.dial
		}
		attempt, cancel := context.WithTimeout(ctx, patience)
		var conn net.Conn
		if b.cfg.Proxy.Carries(d.Host, to.Addr()) {
			conn, err = s.throughProxy(attempt, to.Addr().String(), d.Port)
		} else {
			conn, err = s.fence.dial(attempt, func(ctx context.Context) (net.Conn, error) { return b.cfg.Dial(ctx, to) })
		}
		cancel()
		if err == nil {
			return conn, to.Addr(), nil
		}
		if errors.Is(err, errFenced) {
			return nil, none, errFenced
		}
		if failed = cmp.Or(failed, cannotConnect(d, err)); ctx.Err() != nil {
			break
		}
	}
	return nil, none, cmp.Or(failed, guarded)
}

func cannotConnect(d egress.Destination, err error) *refusal {
	if err == nil {
		return nil
	}
	return refuse(api.CauseUpstream, "the appliance cannot connect to port %d of %s: %v", d.Port, d.Host, err)
}

// fixedAddress returns the address of a destination that needs no lookup.
func (b *Broker) fixedAddress(d egress.Destination) (netip.Addr, bool) {
	addr := cmp.Or(d.Addr, b.cfg.Hosts[d.Host])
	return addr, addr.IsValid()
}

// resolve returns at least one address, or an error.
func (b *Broker) resolve(ctx context.Context, d egress.Destination) ([]netip.Addr, error) {
	const maxAddrs = 32
	if addr, ok := b.fixedAddress(d); ok {
		return []netip.Addr{addr}, nil
	}
	addrs, err := b.cfg.Resolve(ctx, d.Host)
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

func resolveSystem(ctx context.Context, host string) ([]netip.Addr, error) {
	// The final dot keeps the host's search domains from turning an allowed
	// name into another. A name of one label has no meaning without them.
	if strings.Contains(host, ".") {
		host += "."
	}
	return net.DefaultResolver.LookupNetIP(ctx, "ip", host)
}

func dialSystem(ctx context.Context, dest netip.AddrPort) (net.Conn, error) {
	return new(net.Dialer).DialContext(ctx, "tcp", dest.String())
}
