// Package trust is the ingle_oidc_trust resource.
package trust

import (
	"context"

	"github.com/hashicorp/terraform-plugin-framework/resource"
	"github.com/hashicorp/terraform-plugin-framework/types"

	"github.com/ingle-sh/ingle/appliance/api"
	"github.com/ingle-sh/ingle/provider/internal/lifecycle"
	"github.com/ingle-sh/ingle/provider/internal/principal"
)

var _ resource.ResourceWithModifyPlan = (*trustResource)(nil)

type trustResource struct {
	lifecycle.Resource[model]
}

// New returns the resource.
func New() resource.Resource {
	return &trustResource{lifecycle.Resource[model]{Kind: kind(), Remote: remote{}}}
}

// ModifyPlan replaces a trust that turns to another team or principal.
func (r *trustResource) ModifyPlan(ctx context.Context, req resource.ModifyPlanRequest, resp *resource.ModifyPlanResponse) {
	if req.Plan.Raw.IsNull() || req.State.Raw.IsNull() {
		return
	}
	var state model
	if resp.Diagnostics.Append(req.State.Get(ctx, &state)...); !resp.Diagnostics.HasError() {
		principal.Plan(ctx, &r.Resource, state, req, resp)
	}
}

type remote struct{}

func (remote) Create(ctx context.Context, op *lifecycle.Operation, plan *model) error {
	trust, err := op.Client.CreateOIDCTrust(ctx, plan.toAPI())
	if err == nil {
		plan.ID = types.StringValue(trust.ID)
		plan.Bind(op, trust.PrincipalID)
	}
	return err
}

func (remote) Read(ctx context.Context, op *lifecycle.Operation, state *model) error {
	trust, err := op.Client.GetOIDCTrust(ctx, state.ID.ValueString())
	if err == nil {
		state.fromAPI(trust)
		state.Bind(op, trust.PrincipalID)
	}
	return err
}

func (remote) Update(ctx context.Context, op *lifecycle.Operation, state, plan *model) error {
	spec := plan.toAPI()
	_, err := op.Client.UpdateOIDCTrust(ctx, state.ID.ValueString(), api.OIDCTrustUpdate{
		Name: &spec.Name, Role: &spec.Role, Issuer: &spec.Issuer, Audience: &spec.Audience, Subject: &spec.Subject,
		Claims: &spec.Claims, JWKS: &spec.JWKS, SessionSeconds: &spec.SessionSeconds,
	})
	return err
}

func (remote) Delete(ctx context.Context, op *lifecycle.Operation, id string) error {
	return op.Client.DeleteOIDCTrust(ctx, id)
}
