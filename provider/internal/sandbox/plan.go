package sandbox

import (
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

// ModifyPlan decides whether an existing sandbox has to be replaced, and warns
// of whatever costs it its disk or its processes.
func (r *sandboxResource) ModifyPlan(ctx context.Context, req resource.ModifyPlanRequest, resp *resource.ModifyPlanResponse) {
	if req.State.Raw.IsNull() || req.Plan.Raw.IsNull() {
		return
	}
	var state model
	var template types.String
	var planned size.Size
	resp.Diagnostics.Append(req.State.Get(ctx, &state)...)
	for name, into := range map[string]any{
		"template": &template, "vcpu": &planned.VCPU, "memory_mib": &planned.MemoryMiB, "disk_mib": &planned.DiskMiB,
	} {
		resp.Diagnostics.Append(req.Plan.GetAttribute(ctx, path.Root(name), into)...)
	}
	if resp.Diagnostics.HasError() {
		return
	}

	switch {
	case state.State.ValueString() == string(api.SandboxFailed):
		// Terraform replaces only for an attribute that changes.
		resp.Diagnostics.Append(resp.Plan.SetAttribute(ctx, path.Root("state"), types.StringUnknown())...)
		replace(state, "state", "It failed while it was being created, and can only be deleted.", resp)
	case template.IsUnknown():
		replace(state, "template", "Its template is not known until apply, so it counts as a different one. "+
			"If it will be the same, apply what it depends on first, with -target.", resp)
	case !template.Equal(state.Template) && r.isOtherTemplate(ctx, state, template.ValueString(), resp):
		replace(state, "template", fmt.Sprintf("It was made from template %s, and %s is a different one.", state.Template, template), resp)
	case !resp.Diagnostics.HasError():
		planResize(state, planned, resp)
	}
}

// isOtherTemplate reports whether ref will mean a template other than the
// sandbox's once this run is applied. When it cannot tell, it adds an error
// rather than guess: a mistyped name must not cost a disk.
func (r *sandboxResource) isOtherTemplate(ctx context.Context, state model, ref string, resp *resource.ModifyPlanResponse) bool {
	bound := state.TemplateID.ValueString()
	if strings.EqualFold(ref, bound) {
		return false
	}
	if id, ok := r.Connection.PlannedTemplate(ref); ok {
		return id != bound
	}
	other := false
	r.Ask(ctx, state, resp, func(ctx context.Context, op *lifecycle.Operation) error {
		t, err := op.Client.GetTemplate(ctx, ref)
		if api.HasCode(err, api.CodeNotFound) {
			return api.Invalid("template", "there is no template %q, so the sandbox is left as it is; "+
				"if this configuration creates or renames it, refer to that resource's id or name attribute", ref)
		}
		other = err == nil && t.ID != bound
		return err
	})
	return other
}

func replace(state model, attribute, reason string, resp *resource.ModifyPlanResponse) {
	resp.RequiresReplace.Append(path.Root(attribute))
	resp.Diagnostics.AddAttributeWarning(path.Root(attribute), fmt.Sprintf("Sandbox %s will lose its disk", state.Name),
		"This plan replaces the sandbox, which discards its disk and every file on it. "+reason)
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
