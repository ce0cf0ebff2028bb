// Package team is the ingle_team resource.
package team

import (
	"context"

	"github.com/hashicorp/terraform-plugin-framework/resource"
	"github.com/hashicorp/terraform-plugin-framework/types"

	"github.com/ingle-sh/ingle/appliance/api"
	"github.com/ingle-sh/ingle/provider/internal/lifecycle"
)

var _ resource.ResourceWithModifyPlan = (*teamResource)(nil)

type teamResource struct {
	lifecycle.Resource[model]
}

// New returns the resource.
func New() resource.Resource {
	return &teamResource{lifecycle.Resource[model]{Kind: kind(), Remote: remote{}}}
}

// ModifyPlan lets the team's members tell a rename from another team.
func (r *teamResource) ModifyPlan(ctx context.Context, req resource.ModifyPlanRequest, resp *resource.ModifyPlanResponse) {
	lifecycle.PlanName(ctx, &r.Connection.Teams, req, &resp.Diagnostics)
}

type remote struct{}

func (remote) Create(ctx context.Context, op *lifecycle.Operation, plan *model) error {
	team, err := op.Client.CreateTeam(ctx, plan.toAPI())
	if err == nil {
		plan.ID = types.StringValue(team.ID)
	}
	return err
}

func (remote) Read(ctx context.Context, op *lifecycle.Operation, state *model) error {
	team, err := op.Client.GetTeam(ctx, state.ID.ValueString())
	if err == nil {
		state.fromAPI(team)
	}
	return err
}

func (remote) Update(ctx context.Context, op *lifecycle.Operation, state, plan *model) error {
	spec := plan.toAPI()
	_, err := op.Client.UpdateTeam(ctx, state.ID.ValueString(), api.TeamUpdate{Name: &spec.Name, Quota: &spec.Quota})
	return err
}

func (remote) Delete(ctx context.Context, op *lifecycle.Operation, id string) error {
	return op.Client.DeleteTeam(ctx, id)
}
