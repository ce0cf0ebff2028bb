package broker

import (
	"context"
	"errors"
	"io"
	"sync"
)

// checkTunnel returns nil if the grants let the connection's bytes pass unread.
func (c *connection) checkTunnel(g Grants) *refusal {
	rule, err := g.Rules.MatchConnection(c.host, c.port)
	switch {
	case err != nil:
		return refuse(causeRule, "%v", err)
	case rule.Inspects():
		return refuse(causeProtocol, "the rules for port %d of %s have methods or path_prefixes and so allow only HTTP requests that the broker reads; for another protocol add { host = %q, ports = [%d] }", c.port, c.host, c.host, c.port)
	case c.protocol != protocolOther && len(g.secretsFor(c.host)) > 0:
		// Only HTTP carries stand-ins, so SSH to the same host needs no reading.
		return refuse(causeProtocol, "a secret is now bound for %s, so the broker must read its requests; connect again", c.host)
	}
	return nil
}

// tunnel passes bytes both ways until both sides have finished. It dials the
// upstream if up is nil.
func (c *connection) tunnel(ctx context.Context, up *upstream) {
	if up != nil {
		defer up.Close()
	}
	live, cancel := context.WithCancelCause(ctx)
	defer cancel(nil)
	release, r := c.session.hold(c.checkTunnel, func(r *refusal) {
		cancel(r)
		c.reset()
	})
	if r != nil {
		c.drop(r)
		return
	}
	defer release()

	if up == nil {
		if up, r = c.session.dial(live, c.host, c.port); r != nil {
			release()
			c.explain(ctx, cutOr(live, r))
			return
		}
		defer up.Close()
	}
	defer c.session.onDone(live, up.reset)()

	// An orderly end passes through as one, and a failure as a failure.
	pass := func(dst halfCloser, src io.Reader) {
		_, err := io.Copy(dst, src)
		if err != nil || dst.CloseWrite() != nil {
			c.reset()
			up.reset()
		}
	}
	var sending sync.WaitGroup
	sending.Go(func() { pass(up, c) })
	pass(c, up)
	sending.Wait()
	if r := cutOr(live, nil); r != nil {
		c.entry.refused(r)
	}
}

type halfCloser interface {
	io.Writer
	CloseWrite() error
}

// cutOr returns the refusal that ctx was cancelled with, or else otherwise.
func cutOr(ctx context.Context, otherwise *refusal) *refusal {
	if r, ok := errors.AsType[*refusal](context.Cause(ctx)); ok {
		return r
	}
	return otherwise
}
