package grant

import (
	"context"

	"github.com/hashicorp/terraform-plugin-framework/path"
	"github.com/hashicorp/terraform-plugin-framework/resource"

	"github.com/ingle-sh/ingle/appliance/api"
	"github.com/ingle-sh/ingle/appliance/client"
	"github.com/ingle-sh/ingle/provider/internal/connection"
	"github.com/ingle-sh/ingle/provider/internal/lifecycle"
	"github.com/ingle-sh/ingle/provider/internal/principal"
)

// ModifyPlan replaces a grant that turns to another team, principal or object.
func (r *grantResource) ModifyPlan(ctx context.Context, req resource.ModifyPlanRequest, resp *resource.ModifyPlanResponse) {
	if req.Plan.Raw.IsNull() || req.State.Raw.IsNull() {
		return
	}
	var state, plan model
	resp.Diagnostics.Append(req.State.Get(ctx, &state)...)
	if resp.Diagnostics.Append(req.Plan.Get(ctx, &plan)...); resp.Diagnostics.HasError() {
		return
	}
	// The object may be another provider's, whose plans this one does not see.
	// So one that is unknown counts as new, which costs only the grant.
	kind, _ := state.object()
	if ref := plan.objects()[kind]; ref.IsNull() || ref.IsUnknown() {
		resp.RequiresReplace.Append(path.Root(kind))
		return
	}
	principal.Plan(ctx, &r.Resource, state, req, resp)
	r.PlanReference(ctx, state, lifecycle.Reference{
		Argument: kind, BoundID: "object_id",
		Planned: map[string]*connection.PlannedNames{
			"sandbox": &r.Connection.Sandboxes, "snapshot": &r.Connection.Snapshots, "secret": &r.Connection.Secrets,
		}[kind],
		Find: map[string]lifecycle.Finder{
			"sandbox":  lifecycle.FindBy((*client.Client).GetSandbox, func(sb *api.Sandbox) string { return sb.ID }),
			"snapshot": lifecycle.FindBy((*client.Client).GetSnapshot, func(s *api.Snapshot) string { return s.ID }),
			"secret":   lifecycle.FindBy((*client.Client).GetSecret, func(s *api.Secret) string { return s.ID }),
		}[kind],
	}, req, resp)
}
