// Package egress is the ingle_egress_policy resource.
package egress

import (
	"context"

	"github.com/hashicorp/terraform-plugin-framework/resource"
	"github.com/hashicorp/terraform-plugin-framework/types"

	"github.com/ingle-sh/ingle/appliance/api"
	"github.com/ingle-sh/ingle/provider/internal/lifecycle"
)

// New returns the resource.
func New() resource.Resource { return &lifecycle.Resource[model]{Kind: kind(), Remote: remote{}} }

type remote struct{}

func (remote) Create(ctx context.Context, op *lifecycle.Operation, plan *model) error {
	policy, err := op.Client.CreateEgressPolicy(ctx, plan.toAPI())
	if err != nil {
		return err
	}
	plan.ID = types.StringValue(policy.ID)
	return nil
}

func (remote) Read(ctx context.Context, op *lifecycle.Operation, state *model) error {
	policy, err := op.Client.GetEgressPolicy(ctx, state.ID.ValueString())
	if err != nil {
		return err
	}
	state.fromAPI(policy)
	return nil
}

func (remote) Update(ctx context.Context, op *lifecycle.Operation, state, plan *model) error {
	spec := plan.toAPI()
	_, err := op.Client.UpdateEgressPolicy(ctx, state.ID.ValueString(), api.EgressPolicyUpdate{Name: &spec.Name, Allow: &spec.Allow, Deny: &spec.Deny})
	return err
}

func (remote) Delete(ctx context.Context, op *lifecycle.Operation, id string) error {
	return op.Client.DeleteEgressPolicy(ctx, id)
}
