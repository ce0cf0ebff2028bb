package sandbox

import (
	"fmt"

	"github.com/hashicorp/terraform-plugin-framework-validators/float64validator"
	"github.com/hashicorp/terraform-plugin-framework/resource/schema"
	"github.com/hashicorp/terraform-plugin-framework/schema/validator"
	"github.com/hashicorp/terraform-plugin-framework/types"

	"github.com/ingle-sh/ingle/appliance/api"
	"github.com/ingle-sh/ingle/provider/internal/check"
	"github.com/ingle-sh/ingle/provider/internal/convert"
)

// controls are a sandbox's timers, budgets and limits. Null is the API's zero.
type controls struct {
	PauseAfterSeconds        types.Int64   `tfsdk:"pause_after_seconds"`
	PauseWhenIdleSeconds     types.Int64   `tfsdk:"pause_when_idle_seconds"`
	DeleteAfterPausedSeconds types.Int64   `tfsdk:"delete_after_paused_seconds"`
	MaxRunSeconds            types.Int64   `tfsdk:"max_run_seconds"`
	CheckpointEverySeconds   types.Int64   `tfsdk:"checkpoint_every_seconds"`
	CheckpointKeep           types.Int64   `tfsdk:"checkpoint_keep"`
	DiskMiBPerSecond         types.Int64   `tfsdk:"disk_mib_per_second"`
	NetworkMiBPerSecond      types.Int64   `tfsdk:"network_mib_per_second"`
	MaxConnections           types.Int64   `tfsdk:"max_connections"`
	MaxRequestsPerSecond     types.Int64   `tfsdk:"max_requests_per_second"`
	MaxCost                  types.Float64 `tfsdk:"max_cost"`
	DeletionProtection       types.Bool    `tfsdk:"deletion_protection"`
}

func controlAttributes() map[string]schema.Attribute {
	number := func(description string, lo, hi int64) schema.Attribute {
		return schema.Int64Attribute{
			Optional:            true,
			MarkdownDescription: fmt.Sprintf("%s. From %d to %d.", description, lo, hi),
			Validators:          check.Between(lo, hi),
		}
	}
	return map[string]schema.Attribute{
		"pause_after_seconds": number("Pauses the sandbox this many seconds after it was last woken",
			1, api.MaxTimeoutSeconds),
		"pause_when_idle_seconds": number("Pauses the sandbox after this many seconds with no command running, no traffic and next to no CPU",
			1, api.MaxTimeoutSeconds),
		"delete_after_paused_seconds": number("Deletes the sandbox after a pause of this many seconds; the next apply then creates another",
			1, api.MaxTimeoutSeconds),
		"max_run_seconds": number("Caps the sandbox's total running time. At the cap it stays paused until the cap is raised",
			1, api.MaxTimeoutSeconds),
		"checkpoint_every_seconds": number("Snapshots the sandbox this often while it runs",
			api.MinCheckpointSeconds, api.MaxTimeoutSeconds),
		"checkpoint_keep": number(fmt.Sprintf("How many checkpoints stay, or %d when unset", api.DefaultCheckpointKeep),
			1, api.MaxCheckpointKeep),
		"disk_mib_per_second": number("Limits the sandbox's own disk, reads and writes together",
			1, api.MaxMiBPerSecond),
		"network_mib_per_second": number("Limits the sandbox's egress connections, in each direction",
			1, api.MaxMiBPerSecond),
		"max_connections": number("Lowers the operator's limit on the sandbox's open egress connections",
			1, api.MaxConnections),
		"max_requests_per_second": number("Lowers the operator's limit on the sandbox's rate of egress requests",
			1, api.MaxRequestsPerSecond),
		"max_cost": schema.Float64Attribute{
			Optional:            true,
			MarkdownDescription: "Caps the sandbox's total cost at the operator's rates, which the appliance must have. At the cap it stays paused until the cap is raised.",
			Validators:          []validator.Float64{float64validator.AtLeast(0), float64validator.NoneOf(0)},
		},
		"deletion_protection": schema.BoolAttribute{
			Optional:            true,
			MarkdownDescription: "Makes the appliance refuse to delete the sandbox, by a call or a timer. A plan that would destroy or replace it fails.",
		},
	}
}

func (c *controls) toAPI() api.Controls {
	return api.Controls{
		PauseAfterSeconds:        int(c.PauseAfterSeconds.ValueInt64()),
		PauseWhenIdleSeconds:     int(c.PauseWhenIdleSeconds.ValueInt64()),
		DeleteAfterPausedSeconds: int(c.DeleteAfterPausedSeconds.ValueInt64()),
		MaxRunSeconds:            int(c.MaxRunSeconds.ValueInt64()),
		CheckpointEverySeconds:   int(c.CheckpointEverySeconds.ValueInt64()),
		CheckpointKeep:           int(c.CheckpointKeep.ValueInt64()),
		DiskMiBPerSecond:         int(c.DiskMiBPerSecond.ValueInt64()),
		NetworkMiBPerSecond:      int(c.NetworkMiBPerSecond.ValueInt64()),
		MaxConnections:           int(c.MaxConnections.ValueInt64()),
		MaxRequestsPerSecond:     int(c.MaxRequestsPerSecond.ValueInt64()),
		MaxCost:                  c.MaxCost.ValueFloat64(),
		DeletionProtection:       c.DeletionProtection.ValueBool(),
	}
}

func (c *controls) fromAPI(got api.Controls) {
	c.PauseAfterSeconds = convert.Int(got.PauseAfterSeconds)
	c.PauseWhenIdleSeconds = convert.Int(got.PauseWhenIdleSeconds)
	c.DeleteAfterPausedSeconds = convert.Int(got.DeleteAfterPausedSeconds)
	c.MaxRunSeconds = convert.Int(got.MaxRunSeconds)
	c.CheckpointEverySeconds = convert.Int(got.CheckpointEverySeconds)
	c.CheckpointKeep = convert.Int(got.CheckpointKeep)
	c.DiskMiBPerSecond = convert.Int(got.DiskMiBPerSecond)
	c.NetworkMiBPerSecond = convert.Int(got.NetworkMiBPerSecond)
	c.MaxConnections = convert.Int(got.MaxConnections)
	c.MaxRequestsPerSecond = convert.Int(got.MaxRequestsPerSecond)
	c.MaxCost = types.Float64PointerValue(unless(got.MaxCost == 0, got.MaxCost))
	// Off is false where the configuration said false, and otherwise null.
	if got.DeletionProtection != c.DeletionProtection.ValueBool() {
		c.DeletionProtection = types.BoolPointerValue(unless(!got.DeletionProtection, true))
	}
}

// addControlChanges leaves out what is unchanged, since a value that is sent can restart its timer.
func addControlChanges(update *api.SandboxUpdate, from, to api.Controls) {
	update.PauseAfterSeconds = unless(from.PauseAfterSeconds == to.PauseAfterSeconds, to.PauseAfterSeconds)
	update.PauseWhenIdleSeconds = unless(from.PauseWhenIdleSeconds == to.PauseWhenIdleSeconds, to.PauseWhenIdleSeconds)
	update.DeleteAfterPausedSeconds = unless(from.DeleteAfterPausedSeconds == to.DeleteAfterPausedSeconds, to.DeleteAfterPausedSeconds)
	update.MaxRunSeconds = unless(from.MaxRunSeconds == to.MaxRunSeconds, to.MaxRunSeconds)
	update.CheckpointEverySeconds = unless(from.CheckpointEverySeconds == to.CheckpointEverySeconds, to.CheckpointEverySeconds)
	update.CheckpointKeep = unless(from.CheckpointKeep == to.CheckpointKeep, to.CheckpointKeep)
	update.DiskMiBPerSecond = unless(from.DiskMiBPerSecond == to.DiskMiBPerSecond, to.DiskMiBPerSecond)
	update.NetworkMiBPerSecond = unless(from.NetworkMiBPerSecond == to.NetworkMiBPerSecond, to.NetworkMiBPerSecond)
	update.MaxConnections = unless(from.MaxConnections == to.MaxConnections, to.MaxConnections)
	update.MaxRequestsPerSecond = unless(from.MaxRequestsPerSecond == to.MaxRequestsPerSecond, to.MaxRequestsPerSecond)
	update.MaxCost = unless(from.MaxCost == to.MaxCost, to.MaxCost)
	update.DeletionProtection = unless(from.DeletionProtection == to.DeletionProtection, to.DeletionProtection)
}
