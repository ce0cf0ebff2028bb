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
	"github.com/ingle-sh/ingle/provider/internal/zero"
)

// controls are a sandbox's timers, budgets and limits.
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
	Failover                 types.Bool    `tfsdk:"failover"`
	DeletionProtection       types.Bool    `tfsdk:"deletion_protection"`
}

// controlAttributes refuse 0 where it would read as "none allowed" and mean
// something else: a budget that works out as 0 must not lift the cap.
func controlAttributes() map[string]schema.Attribute {
	positive := func(description string, hi int64) schema.Attribute {
		return schema.Int64Attribute{
			Optional:            true,
			MarkdownDescription: fmt.Sprintf("%s. From 1 to %d.", description, hi),
			Validators:          check.Between(1, hi),
		}
	}
	orOff := func(description string, lo, hi int64) schema.Attribute {
		return zero.Int64(schema.Int64Attribute{
			MarkdownDescription: fmt.Sprintf("%s. From %d to %d, or 0, the default, which turns this off.", description, lo, hi),
			Validators:          check.ZeroOrBetween(lo, hi),
		})
	}
	return map[string]schema.Attribute{
		"pause_after_seconds": orOff("Pauses the sandbox this many seconds after it was last woken",
			1, api.MaxTimeoutSeconds),
		"pause_when_idle_seconds": orOff("Pauses the sandbox after this many seconds with no command running, no traffic and next to no CPU",
			1, api.MaxTimeoutSeconds),
		"delete_after_paused_seconds": orOff("Deletes the sandbox after a pause of this many seconds; the next apply then creates another",
			1, api.MaxTimeoutSeconds),
		"max_run_seconds": positive("Caps the sandbox's total running time. At the cap it stays paused until the cap is raised",
			api.MaxTimeoutSeconds),
		"checkpoint_every_seconds": orOff("Snapshots the sandbox this often while it runs",
			api.MinCheckpointSeconds, api.MaxTimeoutSeconds),
		"checkpoint_keep": positive(fmt.Sprintf("How many checkpoints stay, or %d when unset", api.DefaultCheckpointKeep),
			api.MaxCheckpointKeep),
		"disk_mib_per_second": orOff("Limits the sandbox's own disk, reads and writes together",
			1, api.MaxMiBPerSecond),
		"network_mib_per_second": orOff("Limits the sandbox's egress connections, in each direction",
			1, api.MaxMiBPerSecond),
		"max_connections": orOff("Lowers the operator's limit on the sandbox's open egress connections",
			1, api.MaxConnections),
		"max_requests_per_second": orOff("Lowers the operator's limit on the sandbox's rate of egress requests",
			1, api.MaxRequestsPerSecond),
		"max_cost": schema.Float64Attribute{
			Optional:            true,
			MarkdownDescription: "Caps the sandbox's total cost at the operator's rates, which the appliance must have. At the cap it stays paused until the cap is raised.",
			Validators:          []validator.Float64{float64validator.AtLeast(0), float64validator.NoneOf(0)},
		},
		"failover": zero.Bool(schema.BoolAttribute{
			MarkdownDescription: "When the sandbox's host is lost, has another restore its last uploaded checkpoint, which loses what it did since. " +
				"It needs `checkpoint_every_seconds` and a fleet.",
			Validators: []validator.Bool{validFailover{"needs checkpoint_every_seconds"}},
		}),
		"deletion_protection": zero.Bool(schema.BoolAttribute{
			MarkdownDescription: "Makes the appliance refuse to delete the sandbox, by a call or a timer. A plan that would destroy or replace it fails.",
		}),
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
		Failover:                 c.Failover.ValueBool(),
		DeletionProtection:       c.DeletionProtection.ValueBool(),
	}
}

func (c *controls) fromAPI(got api.Controls) {
	c.PauseAfterSeconds = types.Int64Value(int64(got.PauseAfterSeconds))
	c.PauseWhenIdleSeconds = types.Int64Value(int64(got.PauseWhenIdleSeconds))
	c.DeleteAfterPausedSeconds = types.Int64Value(int64(got.DeleteAfterPausedSeconds))
	c.MaxRunSeconds = convert.Int(got.MaxRunSeconds)
	c.CheckpointEverySeconds = types.Int64Value(int64(got.CheckpointEverySeconds))
	c.CheckpointKeep = convert.Int(got.CheckpointKeep)
	c.DiskMiBPerSecond = types.Int64Value(int64(got.DiskMiBPerSecond))
	c.NetworkMiBPerSecond = types.Int64Value(int64(got.NetworkMiBPerSecond))
	c.MaxConnections = types.Int64Value(int64(got.MaxConnections))
	c.MaxRequestsPerSecond = types.Int64Value(int64(got.MaxRequestsPerSecond))
	c.MaxCost = types.Float64PointerValue(unless(got.MaxCost == 0, got.MaxCost))
	c.Failover = types.BoolValue(got.Failover)
	c.DeletionProtection = types.BoolValue(got.DeletionProtection)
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
	update.Failover = unless(from.Failover == to.Failover, to.Failover)
	update.DeletionProtection = unless(from.DeletionProtection == to.DeletionProtection, to.DeletionProtection)
}
