package secret

import (
	"cmp"
	"context"
	"fmt"

	"github.com/hashicorp/terraform-plugin-framework/path"
	"github.com/hashicorp/terraform-plugin-framework/resource"
	"github.com/hashicorp/terraform-plugin-framework/types"

	"github.com/ingle-sh/ingle/provider/internal/lifecycle"
)

// ModifyPlan leaves the revision unknown exactly when the value is to be sent:
// when value_wo_version changes, or someone else has changed a value that the
// configuration gives.
func (r *secretResource) ModifyPlan(ctx context.Context, req resource.ModifyPlanRequest, resp *resource.ModifyPlanResponse) {
	if req.Plan.Raw.IsNull() {
		return
	}
	lifecycle.PlanName(ctx, &r.Connection.Secrets, req, &resp.Diagnostics)
	var value types.String
	at := path.Root("value_wo")
	if resp.Diagnostics.Append(req.Config.GetAttribute(ctx, at, &value)...); req.State.Raw.IsNull() {
		if value.IsNull() {
			resp.Diagnostics.AddAttributeError(at, "A new secret needs a value", "Set value_wo. Only a secret that exists can do without it.")
		}
		return
	}
	var state model
	var version types.Int64
	resp.Diagnostics.Append(req.State.Get(ctx, &state)...)
	resp.Diagnostics.Append(req.Plan.GetAttribute(ctx, path.Root("value_wo_version"), &version)...)
	applied := cmp.Or(lifecycle.Recall[int64](ctx, req.Private, appliedKey, &resp.Diagnostics), state.Revision.ValueInt64())
	if resp.Diagnostics.HasError() {
		return
	}

	revision, rotating := state.Revision, !version.Equal(state.ValueVersion)
	switch {
	case value.IsNull():
		if rotating && !version.IsNull() {
			resp.Diagnostics.AddAttributeError(at, "A rotation needs a value", "value_wo_version changes, which sends value_wo, and that is not set.")
		}
	case applied != state.Revision.ValueInt64():
		revision = types.Int64Unknown()
		resp.Diagnostics.AddWarning("Secret changed outside Terraform", fmt.Sprintf(
			"Secret %s is at revision %s, and Terraform last applied revision %d. This plan sets it to value_wo again.",
			state.Name, state.Revision, applied))
	case rotating:
		revision = types.Int64Unknown()
	}
	resp.Diagnostics.Append(resp.Plan.SetAttribute(ctx, path.Root("revision"), revision)...)
}
