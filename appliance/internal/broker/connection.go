package broker

import (
	"cmp"
	"context"
	"errors"
	"io"
	"net"
	"net/netip"
	"os"
	"slices"
	"strings"
	"sync"

	"github.com/ingle-sh/ingle/appliance/api"
	"github.com/ingle-sh/ingle/appliance/internal/egress"
	"github.com/ingle-sh/ingle/appliance/internal/redact"
)

// connection is one TCP connection from a guest.
type connection struct {
	socket
	session *Session
	// dest has the name behind the address that the guest dialled, if there is one.
	dest     egress.Destination
	entry    *entry
	protocol protocol
	// redactors holds secrets, so it lasts no longer than the connection.
	redactors redact.Memo
}

func (s *Session) serveTCP() {
	for s.arrivals.Wait(s.ctx) == nil {
		conn, err := s.guest.TCP.Accept()
		if err == nil {
			s.accept(conn)
		} else if !s.outlasts(err) {
			return
		}
	}
}

func (s *Session) accept(conn net.Conn) {
	// An address that does not parse is the zero one, which no rule allows.
	to, _ := netip.ParseAddrPort(conn.LocalAddr().String())
	c := &connection{socket: socket{Conn: conn}, session: s}
	var r *refusal
	c.dest, r = s.destination(to)
	c.entry = s.begin(api.NetworkEvent{Kind: api.NetworkConnection, Host: c.dest.Host, Port: int(c.dest.Port)})

	if limit, ok := s.connections.enter(); !ok {
		c.drop(refuse(api.CauseLimit, "the sandbox has %d connections open, which is the limit; close some", limit))
		return
	}
	s.work.Go(func() {
		defer c.entry.end()
		defer s.connections.leave()
		defer c.Close()
		defer s.onDone(s.ctx, c.reset)()
		if r != nil {
			c.explain(s.ctx, r)
		} else {
			c.serve(s.ctx)
		}
	})
}

// destination returns what an address stands for, and a refusal if that can
// never be connected to through it.
func (s *Session) destination(to netip.AddrPort) (egress.Destination, *refusal) {
	d := egress.ByAddress(to)
	if name, ok := s.names.name(d.Addr); ok {
		return egress.Destination{Host: name, Port: d.Port}, nil
	}
	if name, ok := s.refusedNames.name(d.Addr); ok {
		// These addresses are not saved, so one could come to mean another name.
		d = egress.Destination{Host: name, Port: d.Port}
		return d, cmp.Or(refusalOf(s.currentGrants().Access.Connection(d)),
			refuse(api.CauseRule, "%s was looked up before a rule allowed it; try again", name))
	}
	if d.Addr == gateway && (d.Port == 80 || d.Port == 443) {
		return egress.Destination{Host: InternalHost, Port: d.Port}, nil
	}
	if reserved.Contains(d.Addr) {
		return d, refuse(api.CauseAddress, "%s belongs to the sandbox's own network, and its DNS has not given it out; connect by a name that an egress rule allows", d.Addr)
	}
	return d, nil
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
	v := c.session.broker.judgeConnection(c.session.currentGrants(), c.dest)
	if !v.Allowed() {
		c.explain(ctx, refusalOf(v))
		return
	}
	c.entry.set(func(e *api.NetworkEvent) { e.Decision = v.Decision })

	var early *upstream
	if v.Inspect {
		if !c.awaitRequest() {
			return
		}
	} else {
		var r *refusal
		if early, r = c.awaitOpening(ctx); r != nil {
			c.explain(ctx, r)
			return
		}
		if early == nil && len(c.ahead) == 0 {
			return
		}
	}

	r := c.identify()
	if r == nil && (c.protocol == protocolOther || c.protocol == protocolTLS && c.checkTunnel(c.session.currentGrants()) == nil) {
		c.tunnel(ctx, early)
		return
	}
	if early != nil {
		hangUp(early)
	}
	if r != nil {
		c.drop(r)
		return
	}
	c.serveHTTP(ctx, (*exchange).proxy)
}

// onWebPort reports whether the port is one on which many names share an
// address, so that the name inside the connection picks the server.
func (c *connection) onWebPort() bool { return c.dest.Port == 80 || c.dest.Port == 443 }

// awaitRequest waits for the first bytes of a connection that can only be HTTP.
func (c *connection) awaitRequest() bool {
	patience := c.session.broker.limits.handshake
	err := c.awaitFor(patience)
	if errors.Is(err, os.ErrDeadlineExceeded) {
		c.drop(refuse(api.CauseProtocol, "the rules for %s allow only HTTP, but nothing was sent for %v", c.dest.Host, patience))
	}
	return err == nil
}

// awaitOpening waits for the guest's first bytes, and leaves them in c.ahead if
// they come. A guest that stays silent may be waiting for the server, so the
// upstream is dialled, and returned once either side has been heard. Silence
// alone never opens a tunnel: a guest could then avoid the check of its Host or
// SNI by waiting.
func (c *connection) awaitOpening(ctx context.Context) (*upstream, *refusal) {
	limits := c.session.broker.limits
	silence := limits.glance
	if c.onWebPort() {
		silence = limits.silence
	}
	err := c.awaitFor(silence)
	finished := errors.Is(err, io.EOF)
	if !finished && !errors.Is(err, os.ErrDeadlineExceeded) {
		return nil, nil
	}
	release, r := c.session.hold(func(g Grants) *refusal { return refusalOf(g.Access.Connection(c.dest)) }, func(r *refusal) {
		c.entry.refused(r)
		c.reset()
	})
	if r != nil {
		return nil, r
	}
	defer release()
	up, r := c.dial(ctx)
	if r != nil || finished {
		return up, r
	}

	// Whichever side is heard from first ends the wait for the other.
	if c.onWebPort() {
		c.limitReads(limits.handshake)
	}
	var listening sync.WaitGroup
	listening.Go(func() {
		_ = up.await() // the outcome is in up.ahead
		c.limitReads(0)
	})
	err = c.await()
	up.limitReads(0)
	listening.Wait()
	c.unlimitReads()
	up.unlimitReads()
	if len(up.ahead)+len(c.ahead) == 0 && !errors.Is(err, io.EOF) {
		hangUp(up)
		return nil, nil
	}
	return up, nil
}

// identify sets the connection's protocol, and checks the server name of TLS.
func (c *connection) identify() *refusal {
	if c.protocol = sniff(c.ahead, c.dest.Port); c.protocol != protocolTLS {
		return nil
	}
	c.limitReads(c.session.broker.limits.handshake)
	defer c.unlimitReads()
	hello, err := clientHello(&c.socket)
	switch {
	case err != nil:
		return refuse(api.CauseProtocol, "no valid TLS ClientHello was sent: %v", err)
	case hello.ServerName == "" && c.onWebPort() && !c.dest.Addr.IsValid():
		return refuse(api.CauseHost, "the TLS handshake names no server; send %s as the server name (SNI)", c.dest.Host)
	case hello.ServerName != "" && !c.dest.Is(hello.ServerName):
		return refuse(api.CauseHost, "the connection is to %s, but its TLS server name (SNI) is %.100q; connect to the name that you ask for", c.dest.Host, hello.ServerName)
	}
	isHTTP := func(name string) bool { return name == "h2" || strings.HasPrefix(name, "http/") }
	if len(hello.SupportedProtos) > 0 && !slices.ContainsFunc(hello.SupportedProtos, isHTTP) {
		c.protocol = protocolOther
	}
	return nil
}
