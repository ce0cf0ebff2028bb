package sandbox

import (
	"context"
	"fmt"
	"maps"
	"slices"

	"github.com/hashicorp/terraform-plugin-framework/attr"
	"github.com/hashicorp/terraform-plugin-framework/diag"
	"github.com/hashicorp/terraform-plugin-framework/path"
	"github.com/hashicorp/terraform-plugin-framework/resource"
	"github.com/hashicorp/terraform-plugin-framework/types"

	"github.com/ingle-sh/ingle/appliance/api"
	"github.com/ingle-sh/ingle/provider/internal/convert"
	"github.com/ingle-sh/ingle/provider/internal/file"
	"github.com/ingle-sh/ingle/provider/internal/lifecycle"
)

var sizeArguments = []string{"vcpu", "memory_mib", "disk_mib"}

// change is a plan beside the state that it starts from. It holds the plan's
// attributes as values, since a model cannot hold an unknown map or list.
type change struct {
	state          model
	prior, planned map[string]attr.Value
}

// odds say whether an apply does something. They combine by min and max.
type odds int

const (
	never odds = iota
	may        // it depends on a value that is not known until apply
	will
)

func (o odds) String() string { return [...]string{"will not", "may", "will"}[o] }

func differ(ctx context.Context, prior, planned attr.Value) odds {
	switch {
	case planned.Equal(prior):
		return never
	case !convert.Known(ctx, planned):
		return may
	}
	return will
}

// changes says whether any of the named attributes gets another value.
func (c *change) changes(ctx context.Context, names ...string) (o odds) {
	for _, name := range names {
		o = max(o, differ(ctx, c.prior[name], c.planned[name]))
	}
	return o
}

func (c *change) text(name string) types.String {
	value, _ := c.planned[name].(types.String)
	return value
}

func (c *change) number(name string) types.Int64 {
	value, _ := c.planned[name].(types.Int64)
	return value
}

// ModifyPlan hashes the files' sources, decides whether an existing sandbox has
// to be replaced, and warns of whatever costs it files, processes or its rest.
func (r *sandboxResource) ModifyPlan(ctx context.Context, req resource.ModifyPlanRequest, resp *resource.ModifyPlanResponse) {
	lifecycle.PlanName(ctx, &r.Connection.Sandboxes, req, &resp.Diagnostics)
	var c change
	var prior, plan types.Object
	if !req.State.Raw.IsNull() {
		resp.Diagnostics.Append(req.State.Get(ctx, &c.state)...)
		resp.Diagnostics.Append(req.State.Get(ctx, &prior)...)
	}
	if req.Plan.Raw.IsNull() {
		planDestroy(c.state, resp)
		return
	}
	var template types.String
	resp.Diagnostics.Append(req.Config.GetAttribute(ctx, path.Root("template"), &template)...)
	if resp.Diagnostics.Append(req.Plan.Get(ctx, &plan)...); resp.Diagnostics.HasError() {
		return
	}

	c.prior, c.planned = prior.Attributes(), plan.Attributes()
	if template.IsNull() {
		c.planned["template"] = impliedTemplate(c.state, c.text("from_snapshot"), c.text("from_sandbox"))
	}
	c.hashFiles(ctx, &resp.Diagnostics)
	if !req.State.Raw.IsNull() && !resp.Diagnostics.HasError() {
		c.planStatus(ctx)
		r.planReplacement(ctx, &c, resp)
		if len(resp.RequiresReplace) == 0 && !resp.Diagnostics.HasError() && !c.refuseShrink(&resp.Diagnostics) {
			c.warn(ctx, &resp.Diagnostics)
		}
	}
	resp.Diagnostics.Append(resp.Plan.Set(ctx, types.ObjectValueMust(plan.AttributeTypes(ctx), c.planned))...)
}

func (c *change) hashFiles(ctx context.Context, diags *diag.Diagnostics) {
	files, _ := c.planned["files"].(types.Map)
	if files.IsNull() || files.IsUnknown() {
		return
	}
	entries := files.Elements()
	for _, key := range slices.Sorted(maps.Keys(entries)) {
		entry, _ := entries[key].(types.Object)
		entries[key] = file.Hash(ctx, path.Root("files").AtMapKey(key), entry, diags)
	}
	c.planned["files"] = types.MapValueMust(files.ElementType(ctx), entries)
}

// planStatus leaves unknown only the status that this update can change. The
// rest stays as planned through the apply, whatever happens meanwhile to the
// sandbox or its template, and the next refresh catches up.
func (c *change) planStatus(ctx context.Context) {
	for _, name := range []string{"state", "host_id", "host_name", "preparation", "latest_template_version", "persistent_paths", "agent_cmd"} {
		c.planned[name] = c.prior[name]
	}
	moves := c.changes(ctx, "template_version")
	if moves != never {
		c.planned["latest_template_version"] = types.Int64Unknown()
		c.planned["persistent_paths"] = types.SetUnknown(types.StringType)
		c.planned["agent_cmd"] = types.StringUnknown()
	}

	// A boot starts the template's and the sandbox's commands again, which is a preparation too.
	prepares := max(moves, c.changes(ctx, sizeArguments...), c.changes(ctx, slices.Collect(maps.Keys(workspaceAttributes()))...))
	if state := c.state.progress().State; prepares != never || state == api.PreparationRunning || state == api.PreparationFailed {
		c.planned["preparation"] = types.ObjectUnknown(preparationTypes)
	}
	if !maps.EqualFunc(c.prior, c.planned, attr.Value.Equal) {
		c.planned["state"] = types.StringUnknown()
	}
}

func (c *change) refuseShrink(diags *diag.Diagnostics) bool {
	disk := c.number("disk_mib")
	if disk.IsUnknown() || disk.ValueInt64() >= c.state.DiskMiB.ValueInt64() {
		return false
	}
	diags.AddAttributeError(path.Root("disk_mib"), "A disk cannot shrink", fmt.Sprintf(
		"Sandbox %s has a disk of %s MiB, and disk_mib is %s. Use at least %[2]s, or remove disk_mib to keep the present size. "+
			"To start again with a smaller, empty disk, run `terraform taint` on the sandbox first.", c.state.Name, c.state.DiskMiB, disk))
	return true
}
