package connection

import (
	"cmp"
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"io/fs"
	"net"
	"net/http"
	"net/url"
	"strings"
	"time"

	"github.com/hashicorp/terraform-plugin-log/tflog"

	"github.com/ingle-sh/ingle/appliance/client"
)

const (
	// probeTimeout is how long a silent host has before it counts as down.
	probeTimeout = 20 * time.Second
	probeEvery   = time.Second
)

// downError is a failure that a host would cause while it boots.
type downError struct{ error }

func (e downError) Unwrap() error { return e.error }

func mayBeBooting(err error) bool {
	_, ok := errors.AsType[downError](err)
	return ok
}

// AwaitBoot returns once the appliance has answered in this run, or it is
// clear that waiting will not help. Call it only during an apply.
func (c *Connection) AwaitBoot(ctx context.Context) error {
	if c.unknown {
		return ErrUnknown
	}
	deadline := c.bootDeadline()
	for {
		if down := c.down.Load(); down != nil && c.reached.Load() == nil && time.Now().After(deadline) {
			return fmt.Errorf("the host did not come up within the provider's boot_timeout of %s: %w", c.config.BootTimeout, *down)
		}
		_, err := c.reach(ctx)
		if !mayBeBooting(err) || ctx.Err() != nil {
			return err
		}
		c.down.Store(&err)
		left := max(0, time.Until(deadline))
		tflog.Info(ctx, "waiting for the host to boot", map[string]any{"cause": err.Error(), "time_left": left.Round(time.Second).String()})
		select {
		case <-ctx.Done():
			return fmt.Errorf("interrupted while waiting for the host to boot: %w", err)
		case <-time.After(min(probeEvery, left)):
		}
	}
}

// probe makes a new client each time, since the CA file may have appeared.
func probe(ctx context.Context, cfg client.Config) (*session, error) {
	cfg.Team = "" // each use names its team, and the run may be creating the provider's
	c, err := client.New(cfg)
	if errors.Is(err, fs.ErrNotExist) {
		return nil, downError{err}
	} else if err != nil {
		return nil, err
	}
	var status int
	ctx, cancel := context.WithTimeout(context.WithValue(ctx, statusKey{}, &status), probeTimeout)
	defer cancel()
	health, err := c.Health(ctx)
	switch {
	case err == nil:
		return &session{c, health}, nil
	case errors.Is(err, context.DeadlineExceeded):
		return nil, downError{fmt.Errorf("no answer from %s: %w", cmp.Or(cfg.Endpoint, strings.Join(cfg.Endpoints, ",")), err)}
	case unanswered(err), status == http.StatusBadGateway, status == http.StatusServiceUnavailable, status == http.StatusGatewayTimeout:
		return nil, downError{err}
	}
	return nil, err
}

// unanswered reports whether a request found nobody there, as opposed to
// somebody whose TLS does not suit.
func unanswered(err error) bool {
	_, failed := errors.AsType[*url.Error](err)
	_, untrusted := errors.AsType[*tls.CertificateVerificationError](err)
	_, notTLS := errors.AsType[tls.RecordHeaderError](err)
	op, _ := errors.AsType[*net.OpError](err)
	alert := op != nil && op.Op == "remote error"
	return failed && !untrusted && !notTLS && !alert && !errors.Is(err, http.ErrSchemeMismatch)
}
