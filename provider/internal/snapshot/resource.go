// Package snapshot is the ingle_snapshot resource.
package snapshot

import (
	"context"

	"github.com/hashicorp/terraform-plugin-framework/resource"

	"github.com/ingle-sh/ingle/appliance/api"
	"github.com/ingle-sh/ingle/provider/internal/lifecycle"
)

var _ resource.ResourceWithModifyPlan = (*snapshotResource)(nil)

type snapshotResource struct {
	lifecycle.Resource[model]
}

// New returns the resource.
func New() resource.Resource {
	return &snapshotResource{lifecycle.Resource[model]{Kind: kind(), Remote: remote{}}}
}

type remote struct{}

func (remote) Create(ctx context.Context, op *lifecycle.Operation, plan *model) error {
	s, err := op.Client.CreateSnapshot(ctx, api.SnapshotSpec{Name: plan.Name.ValueString(), Sandbox: plan.Sandbox.ValueString(), Owner: plan.Owner.ValueString()})
	if err == nil {
		plan.fromAPI(s)
	}
	return err
}

func (remote) Read(ctx context.Context, op *lifecycle.Operation, state *model) error {
	s, err := op.Client.GetSnapshot(ctx, state.ID.ValueString())
	if err == nil {
		state.fromAPI(s)
	}
	return err
}

// Update has only a name and an owner to send: a new value of sandbox is for the state alone.
func (remote) Update(ctx context.Context, op *lifecycle.Operation, state, plan *model) error {
	if plan.Name.Equal(state.Name) && plan.Owned == state.Owned {
		return nil
	}
	s, err := op.Client.UpdateSnapshot(ctx, state.ID.ValueString(), api.SnapshotUpdate{Name: plan.Name.ValueStringPointer(), Owner: plan.HandOver(state.Owned)})
	if err == nil {
		plan.FillOwner(s.Ownership)
	}
	return err
}

func (remote) Delete(ctx context.Context, op *lifecycle.Operation, id string) error {
	return op.Client.DeleteSnapshot(ctx, id)
}
