// Package sandbox is the ingle_sandbox resource.
package sandbox

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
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
	spec := plan.toAPI()
	recorded, err := op.Client.CreateSandbox(ctx, spec)
	reshaped := differsFromSource(spec, err)
	if reshaped {
		bare := spec
		bare.Size, bare.TemplateVersion, bare.Workspace = api.Size{}, 0, api.Workspace{}
		recorded, err = op.Client.CreateSandbox(ctx, bare)
	}
	if err != nil {
		return err
	}
	settled, err := op.Client.WaitSandbox(ctx, recorded.ID, lifecycle.Progress(ctx))
	if err == nil && reshaped {
		if _, err = op.Client.UpdateSandbox(ctx, recorded.ID, reshape(spec)); err == nil {
			settled, err = op.Client.WaitSandbox(ctx, recorded.ID, lifecycle.Progress(ctx))
		}
	}
	sb := cmp.Or(settled, recorded)
	plan.fill(sb)
	next := "The sandbox is kept, but Terraform marks it as tainted, so the next apply would replace it. " +
		"To keep its disk and carry on in place, first run `terraform untaint` on it."
	if spec.DeletionProtection {
		next = "The sandbox is kept, but Terraform marks it as tainted, and its deletion_protection refuses the replacement. " +
			"Run `terraform untaint` on it, and the next apply carries on in place."
	}
	return advise(err, sb, next)
}

// differsFromSource reports whether a fork was refused for a size or a version
// that it can be given once it exists.
func differsFromSource(spec api.SandboxSpec, err error) bool {
	e, ok := errors.AsType[*api.Error](err)
	return ok && e.Code == api.CodeInvalid && spec.FromSnapshot+spec.FromSandbox != "" &&
		(e.Field == "template_version" || slices.Contains(sizeArguments, e.Field))
}

// reshape gives a bare fork the rest of its spec.
func reshape(spec api.SandboxSpec) api.SandboxUpdate {
	update := api.SandboxUpdate{
		VCPU: unless(spec.VCPU == 0, spec.VCPU), MemoryMiB: unless(spec.MemoryMiB == 0, spec.MemoryMiB),
		DiskMiB: unless(spec.DiskMiB == 0, spec.DiskMiB), TemplateVersion: unless(spec.TemplateVersion == 0, spec.TemplateVersion),
	}
	addWorkspaceChanges(&update, api.Workspace{}, spec.Workspace)
	return update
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
