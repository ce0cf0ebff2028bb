// Package connection holds what everything under one provider configuration
// shares for the length of a plan or an apply.
package connection

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"net/http"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/hashicorp/terraform-plugin-framework/diag"
	"github.com/hashicorp/terraform-plugin-log/tflog"

	"github.com/ingle-sh/ingle/appliance/api"
	"github.com/ingle-sh/ingle/appliance/client"
)

// ErrUnknown means that the appliance cannot be asked until apply.
var ErrUnknown = errors.New("the provider's configuration is not known until apply; apply what it depends on first, with -target")

// Config is the provider's configuration.
type Config struct {
	client.Config
	// Installation, if set, is the only installation that may answer.
	Installation string
	// BootTimeout bounds AwaitBoot.
	BootTimeout time.Duration
	// ReadsWait makes a Call that changes nothing wait for the host too.
	ReadsWait bool
}

// Connection leads to one installation: the first to answer. It is safe for concurrent use.
type Connection struct {
	config  Config
	unknown bool

	reached atomic.Pointer[session]
	// down is why the host did not answer. It spares each of a plan's
	// resources the wait to find that out again.
	down atomic.Pointer[error]
	// bootDeadline is counted from the first wait, and ends them all.
	bootDeadline func() time.Time
	warned       atomic.Bool

	// callers maps a team, as it was given, to an *api.Caller.
	callers sync.Map

	// These are the names that this run gives.
	Templates, Sandboxes, Snapshots, Secrets, Teams, Principals PlannedNames
	Keys                                                        KnownKeys
	// NewPreviews has as its keys the IDs of the previews that are being created.
	NewPreviews sync.Map
}

type session struct {
	client *client.Client
	health *api.Health
}

// New checks cfg and returns a Connection without dialling. A CA file that
// does not exist is no error yet, as the same run may write it.
func New(cfg Config) (*Connection, error) {
	c := &Connection{config: cfg, bootDeadline: sync.OnceValue(func() time.Time { return time.Now().Add(cfg.BootTimeout) })}
	c.config.Patient = true // so that a failover fails no plan or apply
	c.config.WrapTransport = func(next http.RoundTripper) http.RoundTripper { return transport{next, c} }
	if _, err := client.New(c.config.Config); err != nil && !errors.Is(err, fs.ErrNotExist) {
		return nil, err
	}
	return c, nil
}

// Unknown returns a Connection whose every use fails with ErrUnknown.
func Unknown() *Connection { return &Connection{unknown: true} }

// Known reports whether the provider's configuration is known.
func (c *Connection) Known() bool { return !c.unknown }

// Open returns a client in the caller's own team, and the ID of the installation
// that answers it. It does not wait for a host that is down. The first call to
// reach an appliance that emulates its VMs adds a warning.
func (c *Connection) Open(ctx context.Context, diags *diag.Diagnostics) (*client.Client, string, error) {
	if down := c.down.Load(); down != nil && c.reached.Load() == nil {
		return nil, "", *down
	}
	s, err := c.reach(ctx)
	if err != nil {
		if mayBeBooting(err) && ctx.Err() == nil {
			c.down.Store(&err)
		}
		return nil, "", err
	}
	if !c.warned.Swap(true) {
		for _, warning := range s.health.Warnings {
			tflog.Warn(ctx, "appliance: "+warning)
		}
		if s.health.VMM.Emulated {
			diags.AddWarning("Sandboxes are emulated", fmt.Sprintf(
				"This appliance runs its VMs on %s in software emulation, which is not a security boundary. "+
					"Run untrusted code only on Firecracker; `ingle doctor` says what the host lacks.", s.health.VMM.Name))
		}
	}
	return s.client, s.health.InstallationID, nil
}

// reach asks the appliance who it is, unless it has said so already. Callers
// race rather than queue, so each is bound only by its own context.
func (c *Connection) reach(ctx context.Context) (*session, error) {
	if c.unknown {
		return nil, ErrUnknown
	}
	if s := c.reached.Load(); s != nil {
		return s, nil
	}
	s, err := probe(ctx, c.config.Config)
	if err != nil {
		return nil, fmt.Errorf("reach the appliance: %w", err)
	}
	if want, got := c.config.Installation, s.health.InstallationID; want != "" && !strings.EqualFold(want, got) {
		return nil, fmt.Errorf("a different Ingle installation answered: the provider's installation_id is %s, and the endpoint leads to %s", want, got)
	}
	c.reached.CompareAndSwap(nil, s)
	return c.reached.Load(), nil
}
