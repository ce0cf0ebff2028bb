// Package sandbox is the ingle_sandbox resource.
package sandbox

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"strings"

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
	if err := plan.upload(ctx, op.Client, nil); err != nil {
		return err
	}
	recorded, err := op.Client.CreateSandbox(ctx, plan.toAPI())
	if err != nil {
		return err
	}
	settled, err := op.Client.WaitSandbox(ctx, recorded.ID, lifecycle.Progress(ctx))
	sb := cmp.Or(settled, recorded)
	plan.fill(sb)
	return advise(err, sb, "The sandbox is kept, but Terraform marks it as tainted, so the next apply would replace it. "+
		"To keep its disk and carry on in place, first run `terraform untaint` on it.")
}

func (remote) Read(ctx context.Context, op *lifecycle.Operation, state *model) error {
	sb, err := op.Client.GetSandbox(ctx, state.ID.ValueString())
	if err == nil {
		state.fromAPI(sb)
	}
	return err
}

// Update waits for the preparation exactly when the plan left it unknown.
func (remote) Update(ctx context.Context, op *lifecycle.Operation, state, plan *model) (err error) {
	if err := plan.upload(ctx, op.Client, state.Files); err != nil {
		return err
	}
	var sb *api.Sandbox
	if changes := plan.changesFrom(state); changes == (api.SandboxUpdate{}) {
		sb, err = op.Client.GetSandbox(ctx, state.ID.ValueString())
	} else {
		sb, err = op.Client.UpdateSandbox(ctx, state.ID.ValueString(), changes)
	}
	if err == nil && plan.Preparation.IsUnknown() {
		sb, err = prepare(ctx, op, sb, state.progress().State == api.PreparationFailed)
	}
	if err == nil {
		plan.fill(sb)
	}
	return err
}

// prepare waits for a sandbox's preparation. It takes up a failed one only if
// the plan showed that as a retry.
func prepare(ctx context.Context, op *lifecycle.Operation, sb *api.Sandbox, retry bool) (*api.Sandbox, error) {
	if retry && preparationFailed(sb) {
		if _, err := op.Client.PrepareSandbox(ctx, sb.ID); err != nil {
			return nil, err
		}
	}
	settled, err := op.Client.WaitSandbox(ctx, sb.ID, lifecycle.Progress(ctx))
	return settled, advise(err, cmp.Or(settled, sb), "The sandbox and its disk are kept, and the next apply carries on in place.")
}

func preparationFailed(sb *api.Sandbox) bool {
	return sb.Preparation != nil && sb.Preparation.State == api.PreparationFailed
}

// advise adds to the error of a wait where the rest of the output is, and what
// comes next for a sandbox that can still be used.
func advise(err error, sb *api.Sandbox, next string) error {
	e, isRefusal := errors.AsType[*api.Error](err)
	switch {
	case err == nil, sb.State == api.SandboxFailed, api.HasCode(err, api.CodeNotFound):
		return err
	case !isRefusal || e.Code != api.CodeGuestFailed || !preparationFailed(sb):
		return fmt.Errorf("%w\n\n%s", err, next)
	}
	advised := *e
	advised.Message = strings.TrimRight(e.Message, "\n")
	// The appliance's message about the setup script says itself how to read its output.
	if step := sb.Preparation.Step; sb.StartCmd != "" && (step == api.StepStartCmd || step == api.StepReadyCmd) {
		advised.Message += fmt.Sprintf("\n\nFor the output of start_cmd: ingle command logs %s %s", sb.Name, api.CommandStart)
	}
	advised.Message += "\n\n" + next
	return &advised
}

func (remote) Delete(ctx context.Context, op *lifecycle.Operation, id string) error {
	return op.Client.DeleteSandbox(ctx, id)
}
