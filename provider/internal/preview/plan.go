package preview

import (
	"context"
	"fmt"
	"strings"

	"github.com/hashicorp/terraform-plugin-framework/diag"
	"github.com/hashicorp/terraform-plugin-framework/path"
	"github.com/hashicorp/terraform-plugin-framework/resource"
	"github.com/hashicorp/terraform-plugin-framework/types"

	"github.com/ingle-sh/ingle/appliance/api"
	"github.com/ingle-sh/ingle/provider/internal/lifecycle"
)

// ModifyPlan replaces a preview that turns to another port or sandbox, and
// warns of a port that becomes public.
func (r *previewResource) ModifyPlan(ctx context.Context, req resource.ModifyPlanRequest, resp *resource.ModifyPlanResponse) {
	if req.Plan.Raw.IsNull() {
		return
	}
	var state, plan model
	exists := !req.State.Raw.IsNull()
	if exists {
		resp.Diagnostics.Append(req.State.Get(ctx, &state)...)
	}
	if resp.Diagnostics.Append(req.Plan.Get(ctx, &plan)...); resp.Diagnostics.HasError() {
		return
	}
	if exists && !plan.Port.Equal(state.Port) {
		resp.RequiresReplace.Append(path.Root("port"))
	}
	if exists && r.isOtherSandbox(ctx, state, plan.Sandbox, resp) {
		// Terraform replaces only for an attribute that changes, and a sandbox's successor has its name.
		at := path.Root("sandbox_id")
		resp.Diagnostics.Append(resp.Plan.SetAttribute(ctx, at, types.StringUnknown())...)
		resp.RequiresReplace.Append(at)
	}
	if state.Access.ValueString() != api.PreviewPublic || len(resp.RequiresReplace) > 0 {
		warnIfPublic(plan, &resp.Diagnostics)
	}
}

// isOtherSandbox reports whether ref will mean a sandbox other than the preview's
// once this run is applied. A reference that is unchanged stays bound to its
// sandbox, unless the run gives that name to another.
func (r *previewResource) isOtherSandbox(ctx context.Context, state model, ref types.String, resp *resource.ModifyPlanResponse) bool {
	bound, planned := state.SandboxID.ValueString(), &r.Connection.Sandboxes
	if ref.IsUnknown() {
		if planned.AnyNew() {
			return true
		}
		resp.Diagnostics.AddAttributeWarning(path.Root("sandbox"), "A preview's sandbox is not known until apply", fmt.Sprintf(
			"Preview %s and its tokens are kept, as the sandbox is taken to be the same. If it turns out to be another, "+
				"the apply stops with an inconsistent plan, and the next plan shows the replacement.", state.Place()))
		return false
	}
	if id, ok := planned.ID(ref.ValueString()); ok {
		return id != bound
	}
	if ref.Equal(state.Sandbox) || strings.EqualFold(ref.ValueString(), bound) {
		return false
	}
	other := false
	r.Ask(ctx, state, resp, func(ctx context.Context, op *lifecycle.Operation) error {
		id, err := findSandbox(ctx, op, ref.ValueString())
		other = err == nil && id != bound
		return err
	})
	return other
}

// warnIfPublic names no preview in the summary, because Terraform folds warnings whose summaries are equal.
func warnIfPublic(plan model, diags *diag.Diagnostics) {
	odds := "will"
	if plan.Access.IsUnknown() {
		odds = "may"
	} else if plan.Access.ValueString() != api.PreviewPublic {
		return
	}
	diags.AddAttributeWarning(path.Root("access"), fmt.Sprintf("A preview %s be public", odds),
		"Anyone who has a public preview's URL and can reach the appliance can use the server on that port, and wake its sandbox, with no token.")
}
