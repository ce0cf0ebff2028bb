// Package selection is the filters that data sources and list resources share.
package selection

import (
	"context"
	"strings"

	"github.com/hashicorp/terraform-plugin-framework-validators/stringvalidator"
	"github.com/hashicorp/terraform-plugin-framework/schema/validator"
	"github.com/hashicorp/terraform-plugin-framework/types"

	"github.com/ingle-sh/ingle/appliance/api"
	"github.com/ingle-sh/ingle/appliance/client"
	"github.com/ingle-sh/ingle/provider/internal/convert"
)

// The descriptions of the filters.
const (
	Template   = "Only those made from the template with this name or ID. A deleted template can be given by its ID."
	NamePrefix = "Only those whose names start with this."
	Host       = "Only those on the host with this name or ID."
	Metadata   = "Only those that have all of these labels."
	Sandbox    = "Only those of the sandbox with this name or ID. A deleted sandbox can be given by its ID."
)

// State describes the filter on a sandbox's state.
func State() string { return "Only those in this state: `" + strings.Join(states(), "`, `") + "`." }

// ValidState checks that filter.
func ValidState() []validator.String { return []validator.String{stringvalidator.OneOf(states()...)} }

func states() []string {
	return convert.Each(api.SandboxStates(), func(s api.SandboxState) string { return string(s) })
}

// Sandboxes is the model of the filters on sandboxes.
type Sandboxes struct {
	State      types.String      `tfsdk:"state"`
	Template   types.String      `tfsdk:"template"`
	NamePrefix types.String      `tfsdk:"name_prefix"`
	Host       types.String      `tfsdk:"host"`
	Metadata   map[string]string `tfsdk:"metadata"`
}

// List returns all that match, by name.
func (s Sandboxes) List(ctx context.Context, c *client.Client) ([]api.Sandbox, error) {
	return c.ListSandboxes(ctx, api.SandboxFilter{
		State: api.SandboxState(s.State.ValueString()), Template: s.Template.ValueString(),
		NamePrefix: s.NamePrefix.ValueString(), Host: s.Host.ValueString(), Metadata: s.Metadata,
	})
}

// Snapshots is the model of the filter on snapshots.
type Snapshots struct {
	Sandbox types.String `tfsdk:"sandbox"`
}

// List returns all that match, by name.
func (s Snapshots) List(ctx context.Context, c *client.Client) ([]api.Snapshot, error) {
	return c.ListSnapshots(ctx, s.Sandbox.ValueString())
}
