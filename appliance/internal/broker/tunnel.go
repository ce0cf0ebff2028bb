package broker

import (
	"context"
	"errors"
	"io"
	"sync"
	"time"

	"github.com/ingle-sh/ingle/appliance/api"
)

// checkTunnel returns nil if the grants let the connection's bytes pass unread.
func (c *connection) checkTunnel(g Grants) *refusal {
	switch v := c.session.broker.judgeConnection(g, c.dest); {
	case !v.Allowed():
		return refusalOf(v)
	case v.Inspect:
		return refusalOf(g.Access.Tunnel(c.dest))
	case c.protocol == protocolTLS && len(g.secretsFor(c.dest)) > 0:
		// Only HTTP carries stand-ins, so SSH to the same host needs no reading.
		return refuse(api.CauseProtocol, "a secret is now bound for %s, so the broker must read its requests; connect again", c.dest.Host)
	}
	return nil
}

// dial connects to the connection's destination, and notes that in its entry.
func (c *connection) dial(ctx context.Context) (*upstream, *refusal) {
	asked := time.Now()
	up, r := c.session.dial(ctx, c.dest)
	if r == nil {
		c.entry.reached(up)
		c.entry.answered(asked)
	}
	return up, r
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
		c.explain(ctx, r)
		return
	}
	defer release()

	if up == nil {
		if up, r = c.dial(live); r != nil {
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
	if r := cutOr(live, up.cut.Load()); r != nil {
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
