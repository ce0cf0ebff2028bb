package sandbox

import (
	"cmp"
	"context"
	"fmt"
	"strings"

	"github.com/hashicorp/terraform-plugin-framework/path"
	"github.com/hashicorp/terraform-plugin-framework/resource"
	"github.com/hashicorp/terraform-plugin-framework/types"

	"github.com/ingle-sh/ingle/appliance/api"
	"github.com/ingle-sh/ingle/provider/internal/lifecycle"
	"github.com/ingle-sh/ingle/provider/internal/size"
)

const defaultTemplate = "base"

// ModifyPlan decides whether an existing sandbox has to be replaced, and warns
// of whatever costs it its disk or its processes.
func (r *sandboxResource) ModifyPlan(ctx context.Context, req resource.ModifyPlanRequest, resp *resource.ModifyPlanResponse) {
	lifecycle.PlanName(ctx, &r.Connection.Sandboxes, req, &resp.Diagnostics)
	var state model
	if !req.State.Raw.IsNull() {
		resp.Diagnostics.Append(req.State.Get(ctx, &state)...)
	}
	if req.Plan.Raw.IsNull() {
		refuseIfProtected(state, "This plan destroys it.", resp)
		return
	}
	var template, snapshot types.String
	var planned size.Size
	resp.Diagnostics.Append(req.Config.GetAttribute(ctx, path.Root("template"), &template)...)
	for name, into := range map[string]any{
		"from_snapshot": &snapshot, "vcpu": &planned.VCPU, "memory_mib": &planned.MemoryMiB, "disk_mib": &planned.DiskMiB,
	} {
		resp.Diagnostics.Append(req.Plan.GetAttribute(ctx, path.Root(name), into)...)
	}
	if template.IsNull() {
		template = impliedTemplate(state, snapshot)
		resp.Diagnostics.Append(resp.Plan.SetAttribute(ctx, path.Root("template"), template)...)
	}
	if resp.Diagnostics.HasError() || req.State.Raw.IsNull() {
		return
	}

	const notKnown = "Its %s is not known until apply, so it counts as a different one. If it will be the same, apply what it depends on first, with -target."
	switch {
	case state.failed():
		// Terraform replaces only for an attribute that changes.
		resp.Diagnostics.Append(resp.Plan.SetAttribute(ctx, path.Root("state"), types.StringUnknown())...)
		replace(state, "state", "It failed while it was being created, and can only be deleted.", resp)
	case snapshot.IsUnknown():
		replace(state, "from_snapshot", fmt.Sprintf(notKnown, "snapshot"), resp)
	case template.IsUnknown():
		replace(state, "template", fmt.Sprintf(notKnown, "template"), resp)
	case !snapshot.IsNull() && !snapshot.Equal(state.FromSnapshot) && r.isOtherSnapshot(ctx, state, snapshot.ValueString(), resp):
		replace(state, "from_snapshot", fmt.Sprintf("It was not forked from snapshot %s.", snapshot), resp)
	case !template.Equal(state.Template) && r.isOtherTemplate(ctx, state, template.ValueString(), resp):
		was := cmp.Or(state.Template.ValueString(), state.TemplateID.ValueString())
		replace(state, "template", fmt.Sprintf("It was made from template %q, and %s is a different one.", was, template), resp)
	case !resp.Diagnostics.HasError():
		planResize(state, planned, resp)
	}
}

// impliedTemplate is the template of a sandbox whose configuration gives none.
// A fork stays a fork when from_snapshot is removed.
func impliedTemplate(state model, snapshot types.String) types.String {
	exists := !state.ID.IsNull()
	switch {
	case snapshot.IsUnknown():
		return types.StringUnknown() // the snapshot may turn out to be null
	case !snapshot.IsNull(), exists && state.Template.IsNull():
		return state.Template
	}
	return types.StringValue(defaultTemplate)
}

// isOtherSnapshot is isOtherTemplate for from_snapshot.
func (r *sandboxResource) isOtherSnapshot(ctx context.Context, state model, ref string, resp *resource.ModifyPlanResponse) bool {
	bound := state.SnapshotID.ValueString()
	if strings.EqualFold(ref, bound) {
		return false
	}
	if id, ok := r.Connection.Snapshots.ID(ref); ok {
		return id == "" || id != bound
	}
	other := false
	r.Ask(ctx, state, resp, func(ctx context.Context, op *lifecycle.Operation) error {
		s, err := op.Client.GetSnapshot(ctx, ref)
		if api.HasCode(err, api.CodeNotFound) {
			return api.Invalid("from_snapshot", noSuchSource, "snapshot", ref)
		}
		other = err == nil && s.ID != bound
		return err
	})
	return other
}

const noSuchSource = "there is no %s %q, so the sandbox is left as it is; " +
	"if this configuration creates or renames it, refer to that resource's id or name attribute"

// isOtherTemplate reports whether ref will mean a template other than the
// sandbox's once this run is applied. When it cannot tell, it adds an error
// rather than guess: a mistyped name must not cost a disk.
func (r *sandboxResource) isOtherTemplate(ctx context.Context, state model, ref string, resp *resource.ModifyPlanResponse) bool {
	bound := state.TemplateID.ValueString()
	if strings.EqualFold(ref, bound) {
		return false
	}
	if id, ok := r.Connection.Templates.ID(ref); ok {
		return id != bound
	}
	other := false
	r.Ask(ctx, state, resp, func(ctx context.Context, op *lifecycle.Operation) error {
		t, err := op.Client.GetTemplate(ctx, ref)
		if api.HasCode(err, api.CodeNotFound) {
			return api.Invalid("template", noSuchSource, "template", ref)
		}
		other = err == nil && t.ID != bound
		return err
	})
	return other
}

func replace(state model, attribute, reason string, resp *resource.ModifyPlanResponse) {
	if refuseIfProtected(state, "This plan replaces it. "+reason, resp) {
		return
	}
	resp.RequiresReplace.Append(path.Root(attribute))
	resp.Diagnostics.AddAttributeWarning(path.Root(attribute), fmt.Sprintf("Sandbox %s will lose its disk", state.Name),
		"This plan replaces the sandbox, which discards its disk and every file on it. "+reason)
}

// refuseIfProtected fails a plan whose delete the appliance would refuse, before
// the apply has destroyed whatever else it holds.
func refuseIfProtected(state model, what string, resp *resource.ModifyPlanResponse) bool {
	if !state.DeletionProtection.ValueBool() || state.failed() {
		return false
	}
	resp.Diagnostics.AddError(fmt.Sprintf("Sandbox %s is protected from deletion", state.Name),
		what+" To allow that, first apply deletion_protection = false by itself.")
	return true
}

func planResize(state model, planned size.Size, resp *resource.ModifyPlanResponse) {
	if disk := planned.DiskMiB; !disk.IsUnknown() && disk.ValueInt64() < state.DiskMiB.ValueInt64() {
		resp.Diagnostics.AddAttributeError(path.Root("disk_mib"), "A disk cannot shrink", fmt.Sprintf(
			"Sandbox %s has a disk of %s MiB, and disk_mib is %s. Use at least %[2]s, or remove disk_mib to keep the present size. "+
				"To start again with a smaller, empty disk, run `terraform taint` on the sandbox first.", state.Name, state.DiskMiB, disk))
		return
	}
	if planned == state.Size {
		return
	}
	outcome := "will"
	if planned.ToAPI().Or(state.ToAPI()) == state.ToAPI() { // only unknown parts differ
		outcome = "may"
	}
	resp.Diagnostics.AddWarning(fmt.Sprintf("Sandbox %s %s restart", state.Name, outcome),
		"A change of vcpu, memory_mib or disk_mib ends the guest's processes. A running sandbox boots again at once; "+
			"a paused one loses its saved memory and boots when it is next used. The disk and its files are kept.")
}
