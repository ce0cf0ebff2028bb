// Package connection holds what the resources of one provider configuration
// share for the length of a plan or an apply.
package connection

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"sync"
	"sync/atomic"

	"github.com/hashicorp/terraform-plugin-framework/diag"
	"github.com/hashicorp/terraform-plugin-log/tflog"

	"github.com/ingle-sh/ingle/appliance/api"
	"github.com/ingle-sh/ingle/appliance/client"
)

// ErrUnknown means that the appliance cannot be asked until apply.
var ErrUnknown = errors.New("the provider's configuration is not known until apply; apply what it depends on first, with -target")

// Connection leads to one appliance. It is safe for concurrent use.
type Connection struct {
	client   *client.Client
	unusable error // why client is nil

	health atomic.Pointer[api.Health]

	// Templates, Sandboxes and Snapshots are the names that this run gives.
	Templates, Sandboxes, Snapshots PlannedNames
}

// New checks cfg and returns a Connection without dialling. A CA file that
// does not exist is an error only in Open, as the same run may yet write it.
func New(cfg client.Config) (*Connection, error) {
	cfg.WrapTransport = logRequests
	c, err := client.New(cfg)
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return nil, err
	}
	return &Connection{client: c, unusable: err}, nil
}

// Unknown returns a Connection whose Open fails with ErrUnknown.
func Unknown() *Connection { return &Connection{unusable: ErrUnknown} }

// Open returns the client and the ID of the installation that answers it. The
// first call to reach an appliance that emulates its VMs adds a warning.
func (c *Connection) Open(ctx context.Context, diags *diag.Diagnostics) (*client.Client, string, error) {
	if c.unusable != nil {
		return nil, "", c.unusable
	}
	if health := c.health.Load(); health != nil {
		return c.client, health.InstallationID, nil
	}

	// Callers race rather than queue, so each is bound only by its own timeout.
	health, err := c.client.Health(ctx)
	if err != nil {
		return nil, "", fmt.Errorf("reach the appliance: %w", err)
	}
	if c.health.CompareAndSwap(nil, health) {
		for _, warning := range health.Warnings {
			tflog.Warn(ctx, "appliance: "+warning)
		}
		if health.VMM.Emulated {
			diags.AddWarning("Sandboxes are emulated", fmt.Sprintf(
				"This appliance runs its VMs on %s in software emulation, which is not a security boundary. "+
					"Run untrusted code only on Firecracker; `ingle doctor` says what the host lacks.", health.VMM.Name))
		}
	}
	return c.client, health.InstallationID, nil
}

// PlannedNames are the names that a run gives to objects of one kind. Terraform
// plans an object before the resources that refer to it, so they can tell a
// rename from a different object while the appliance knows the name as neither.
type PlannedNames struct {
	ids sync.Map
}

// Give records that a name goes to the object with the ID, or to a new object
// if the ID is empty.
func (p *PlannedNames) Give(name, id string) { p.ids.Store(name, id) }

// ID returns what Give recorded for a name.
func (p *PlannedNames) ID(name string) (id string, ok bool) {
	value, _ := p.ids.Load(name)
	id, ok = value.(string)
	return id, ok
}
