// Package sandbox is the ingle_sandbox resource.
package sandbox

import (
	"cmp"
	"context"

	"github.com/hashicorp/terraform-plugin-framework/resource"

	"github.com/ingle-sh/ingle/appliance/api"
	"github.com/ingle-sh/ingle/provider/internal/lifecycle"
)

var _ resource.ResourceWithModifyPlan = (*sandboxResource)(nil)

type sandboxResource struct {
	lifecycle.Resource[model]
}

// New returns the resource.
func New() resource.Resource {
	return &sandboxResource{lifecycle.Resource[model]{Kind: kind(), Remote: remote{}}}
}

type remote struct{}

// Create completes the plan however the wait ends, so the ID is never lost.
func (remote) Create(ctx context.Context, op *lifecycle.Operation, plan *model) error {
	recorded, err := op.Client.CreateSandbox(ctx, plan.toAPI())
	if err != nil {
		return err
	}
	settled, err := op.Client.WaitSandbox(ctx, recorded.ID, lifecycle.Progress(ctx))
	plan.fill(cmp.Or(settled, recorded))
	return err
}

func (remote) Read(ctx context.Context, op *lifecycle.Operation, state *model) error {
	sb, err := op.Client.GetSandbox(ctx, state.ID.ValueString())
	if err == nil {
		state.fromAPI(sb)
	}
	return err
}

func (remote) Update(ctx context.Context, op *lifecycle.Operation, state, plan *model) (err error) {
	var sb *api.Sandbox
	if changes := plan.changesFrom(state); changes == (api.SandboxUpdate{}) {
		sb, err = op.Client.GetSandbox(ctx, state.ID.ValueString())
	} else {
		sb, err = op.Client.UpdateSandbox(ctx, state.ID.ValueString(), changes)
	}
	if err == nil {
		plan.fill(sb)
	}
	return err
}

func (remote) Delete(ctx context.Context, op *lifecycle.Operation, id string) error {
	return op.Client.DeleteSandbox(ctx, id)
}
