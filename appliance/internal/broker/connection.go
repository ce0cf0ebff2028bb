package broker

import (
	"context"
	"errors"
	"net"
	"net/netip"
	"os"
	"sync"

	"github.com/ingle-sh/ingle/appliance/api"
	"github.com/ingle-sh/ingle/appliance/internal/egress"
)

// connection is one TCP connection from a guest.
type connection struct {
	socket
	session  *Session
	host     string // the name behind the address that the guest dialled
	port     uint16
	entry    *entry
	protocol protocol
}

func (s *Session) serveTCP() {
	for {
		conn, err := s.guest.TCP.Accept()
		if err == nil {
			s.accept(conn)
		} else if !s.outlasts(err) {
			return
		}
	}
}

func (s *Session) accept(conn net.Conn) {
	// An address that does not parse is the zero one, which has no name.
	dest, _ := netip.ParseAddrPort(conn.LocalAddr().String())
	addr := dest.Addr().Unmap()
	host, named := s.names.name(addr)
	if !named {
		host = addr.String()
	}
	c := &connection{socket: socket{Conn: conn}, session: s, host: host, port: dest.Port()}
	c.entry = s.begin(api.NetworkEvent{Kind: api.NetworkConnection, Host: host, Port: int(c.port)})

	switch {
	case !named:
		c.drop(refuse(causeRule, "%s is not an address that the sandbox's DNS gave out; connect by a name that an egress rule allows", addr))
	case !s.connections.TryAcquire(1):
		c.drop(refuse(causeLimit, "the sandbox has %d connections open, which is the limit; close some", s.broker.limits.connections))
	default:
		s.work.Go(func() {
			defer c.entry.end()
			defer s.connections.Release(1)
			defer c.Close()
			defer s.onDone(s.ctx, c.reset)()
			c.serve(s.ctx)
		})
	}
}

func (c *connection) Read(p []byte) (int, error) {
	n, err := c.socket.Read(p)
	c.entry.sent.Add(int64(n))
	return n, err
}

func (c *connection) Write(p []byte) (int, error) {
	n, err := c.socket.Write(p)
	c.entry.received.Add(int64(n))
	return n, err
}

// serve decides whether to refuse the connection, pass its bytes through, or
// read it as HTTP requests.
func (c *connection) serve(ctx context.Context) {
	grants := c.session.currentGrants()
	rule, err := grants.Rules.MatchConnection(c.host, c.port)
	if err != nil {
		c.explain(ctx, refuse(causeRule, "%v", err))
		return
	}
	c.entry.set(func(e *api.NetworkEvent) { e.PolicyID = rule.PolicyID })
	if !c.onWebPort() && c.checkTunnel(grants) == nil {
		c.tunnel(ctx, nil)
		return
	}

	greeter, r := c.awaitOpening(ctx, rule)
	switch {
	case r != nil:
		c.explain(ctx, r)
		return
	case greeter != nil:
		c.protocol = protocolOther
		c.tunnel(ctx, greeter)
		return
	case len(c.ahead) == 0:
		return
	}

	c.protocol = sniff(c.ahead, c.port)
	if c.protocol == protocolTLS {
		if r := c.checkServerName(); r != nil {
			c.drop(r)
			return
		}
	}
	switch {
	case c.protocol == protocolOther,
		c.protocol == protocolTLS && c.checkTunnel(c.session.currentGrants()) == nil:
		c.tunnel(ctx, nil)
	default:
		c.serveHTTP(ctx, c.proxy)
	}
}

// onWebPort reports whether the port is one on which many names share an
// address, so that the name inside the connection picks the server.
func (c *connection) onWebPort() bool { return c.port == 80 || c.port == 443 }

// awaitOpening waits for the guest's first bytes, and leaves them in c.ahead if
// they come. A guest that stays silent may be waiting for the server, so the
// upstream is dialled if the rule allows any protocol, and returned if it
// speaks first. Silence alone never opens a tunnel: a guest could then avoid
// the check of its Host or SNI by waiting.
func (c *connection) awaitOpening(ctx context.Context, rule egress.Rule) (greeter *upstream, _ *refusal) {
	limits := c.session.broker.limits
	if rule.Inspects() {
		if err := c.awaitFor(limits.handshake); errors.Is(err, os.ErrDeadlineExceeded) {
			c.drop(refuse(causeProtocol, "the rules for %s have methods or path_prefixes and so allow only HTTP, but nothing was sent for %v", c.host, limits.handshake))
		}
		return nil, nil
	}
	if err := c.awaitFor(limits.silence); !errors.Is(err, os.ErrDeadlineExceeded) {
		return nil, nil
	}
	up, r := c.session.dial(ctx, c.host, c.port)
	if r != nil {
		return nil, r
	}

	// Whichever side is heard from first ends the wait for the other.
	c.limitReads(limits.handshake)
	var listening sync.WaitGroup
	listening.Go(func() {
		if up.await() == nil {
			c.limitReads(0)
		}
	})
	_ = c.await() // the outcome is in c.ahead
	up.limitReads(0)
	listening.Wait()
	c.unlimitReads()
	up.unlimitReads()
	if len(up.ahead) == 0 {
		hangUp(up)
		return nil, nil
	}
	return up, nil
}

func (c *connection) checkServerName() *refusal {
	c.limitReads(c.session.broker.limits.handshake)
	defer c.unlimitReads()
	sent, err := serverName(&c.socket)
	if err != nil {
		return refuse(causeProtocol, "no valid TLS ClientHello was sent: %v", err)
	}
	if sent == "" {
		return refuse(causeHost, "the TLS handshake names no server; send %s as the server name (SNI)", c.host)
	}
	if name, err := egress.NormalHost(sent); err != nil || name != c.host {
		return refuse(causeHost, "the connection is to %s, but its TLS server name (SNI) is %.100q; connect to the name that you ask for", c.host, sent)
	}
	return nil
}

// drop logs a refusal and resets the connection.
func (c *connection) drop(r *refusal) {
	c.entry.refused(r)
	c.entry.end()
	c.reset()
}

// explain logs a refusal and, if the guest speaks HTTP, tells it the reason.
func (c *connection) explain(ctx context.Context, r *refusal) {
	c.entry.refused(r)
	c.entry.end()
	if c.protocol == protocolUnknown {
		patience := c.session.broker.limits.silence
		if c.onWebPort() {
			patience = c.session.broker.limits.handshake
		}
		if c.awaitFor(patience) == nil {
			c.protocol = sniff(c.ahead, c.port)
		}
	}
	if c.protocol != protocolTLS && c.protocol != protocolHTTP {
		c.reset()
		return
	}
	c.serveHTTP(ctx, func(x *exchange) *refusal {
		// The next request gets a new connection, and with it a new verdict.
		x.w.Header().Set("Connection", "close")
		return r
	})
}
