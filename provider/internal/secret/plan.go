package secret

import (
	"context"
	"fmt"

	"github.com/hashicorp/terraform-plugin-framework/path"
	"github.com/hashicorp/terraform-plugin-framework/resource"
	"github.com/hashicorp/terraform-plugin-framework/types"

	"github.com/ingle-sh/ingle/appliance/api"
	"github.com/ingle-sh/ingle/provider/internal/lifecycle"
)

// ValidateConfig checks that the parts of auth suit its type.
func (*secretResource) ValidateConfig(ctx context.Context, req resource.ValidateConfigRequest, resp *resource.ValidateConfigResponse) {
	at := path.Root("auth")
	var object types.Object
	resp.Diagnostics.Append(req.Config.GetAttribute(ctx, at, &object)...)
	part := func(name string) types.String {
		value, _ := object.Attributes()[name].(types.String)
		return value
	}

	switch part("type").ValueString() {
	case api.AuthAPIKey:
		if header := part("header"); !header.IsUnknown() && header.ValueString() == "" {
			resp.Diagnostics.AddAttributeError(at, "Missing Attribute",
				`auth.header is required when auth.type is "api-key"; name the header that holds the value, such as "X-Api-Key".`)
		}
	case api.AuthBearer:
		for _, name := range []string{"header", "prefix"} {
			if part(name).ValueString() != "" {
				resp.Diagnostics.AddAttributeError(at.AtName(name), "Invalid Attribute Combination",
					fmt.Sprintf(`auth.%s does not apply when auth.type is "bearer"; remove it, or use "api-key".`, name))
			}
		}
	}
}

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
