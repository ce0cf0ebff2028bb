package secret

import (
	"context"
	"fmt"

	"github.com/hashicorp/terraform-plugin-framework/path"
	"github.com/hashicorp/terraform-plugin-framework/resource"
	"github.com/hashicorp/terraform-plugin-framework/types"

	"github.com/ingle-sh/ingle/provider/internal/lifecycle"
)

// ModifyPlan leaves the revision unknown exactly when the value is to be sent:
// when value_wo_version changes, or someone else has changed the value.
func (*secretResource) ModifyPlan(ctx context.Context, req resource.ModifyPlanRequest, resp *resource.ModifyPlanResponse) {
	if req.State.Raw.IsNull() || req.Plan.Raw.IsNull() {
		return
	}
	var state model
	var version types.Int64
	resp.Diagnostics.Append(req.State.Get(ctx, &state)...)
	resp.Diagnostics.Append(req.Plan.GetAttribute(ctx, path.Root("value_wo_version"), &version)...)
	applied := lifecycle.Recall[int64](ctx, req.Private, appliedKey, &resp.Diagnostics)
	if resp.Diagnostics.HasError() {
		return
	}

	revision := state.Revision
	if applied != state.Revision.ValueInt64() {
		revision = types.Int64Unknown()
		resp.Diagnostics.AddWarning("Secret changed outside Terraform", fmt.Sprintf(
			"Secret %s is at revision %s, and Terraform last applied revision %d. This plan sets it to value_wo again.",
			state.Name, state.Revision, applied))
	} else if !version.Equal(state.ValueVersion) {
		revision = types.Int64Unknown()
	}
	resp.Diagnostics.Append(resp.Plan.SetAttribute(ctx, path.Root("revision"), revision)...)
}
