// Package secret is the ingle_secret resource.
package secret

import (
	"context"
	"errors"

	"github.com/hashicorp/terraform-plugin-framework/path"
	"github.com/hashicorp/terraform-plugin-framework/resource"
	"github.com/hashicorp/terraform-plugin-framework/types"

	"github.com/ingle-sh/ingle/appliance/api"
	"github.com/ingle-sh/ingle/provider/internal/lifecycle"
)

// appliedKey is where private state keeps the revision that Terraform wrote
// or imported. Any other revision is someone else's value.
const appliedKey = "applied_revision"

var (
	_ resource.ResourceWithModifyPlan     = (*secretResource)(nil)
	_ resource.ResourceWithValidateConfig = (*secretResource)(nil)
)

type secretResource struct {
	lifecycle.Resource[model]
}

// New returns the resource.
func New() resource.Resource {
	return &secretResource{lifecycle.Resource[model]{Kind: kind(), Remote: remote{}}}
}

type remote struct{}

func (remote) Create(ctx context.Context, op *lifecycle.Operation, plan *model) error {
	value, err := configuredValue(ctx, op)
	if err != nil {
		return err
	}
	secret, err := op.Client.CreateSecret(ctx, api.SecretCreate{SecretSpec: plan.toAPI(), Value: value})
	if err != nil {
		return err
	}
	plan.ID = types.StringValue(secret.ID)
	plan.FillOwner(secret.Ownership)
	accept(ctx, op, plan, secret)
	return nil
}

func (remote) Read(ctx context.Context, op *lifecycle.Operation, state *model) error {
	secret, err := op.Client.GetSecret(ctx, state.ID.ValueString())
	if err != nil {
		return err
	}
	if importing := state.Revision.IsNull(); importing {
		accept(ctx, op, state, secret)
	} else if lifecycle.Recall[int64](ctx, op.Private, appliedKey, op.Diagnostics) == 0 {
		// The private state was lost. The last revision seen is the best record left.
		lifecycle.Remember(ctx, op.Private, appliedKey, state.Revision.ValueInt64(), op.Diagnostics)
	}
	state.fromAPI(secret)
	return nil
}

// Update sends the value only when the plan left the revision unknown.
func (remote) Update(ctx context.Context, op *lifecycle.Operation, state, plan *model) error {
	update := plan.toUpdate(state)
	if plan.Revision.IsUnknown() {
		value, err := configuredValue(ctx, op)
		if err != nil {
			return err
		}
		update.Value = &value
	}
	secret, err := op.Client.UpdateSecret(ctx, state.ID.ValueString(), update)
	if err != nil {
		return err
	}
	plan.FillOwner(secret.Ownership)
	if update.Value != nil {
		accept(ctx, op, plan, secret)
	}
	return nil
}

func (remote) Delete(ctx context.Context, op *lifecycle.Operation, id string) error {
	return op.Client.DeleteSecret(ctx, id)
}

// accept records the secret's present value as the one that is wanted.
func accept(ctx context.Context, op *lifecycle.Operation, m *model, secret *api.Secret) {
	m.Revision = types.Int64Value(int64(secret.Revision))
	lifecycle.Remember(ctx, op.Private, appliedKey, m.Revision.ValueInt64(), op.Diagnostics)
}

// configuredValue drops the framework's diagnostics, which may quote the value.
func configuredValue(ctx context.Context, op *lifecycle.Operation) (api.SecretValue, error) {
	var value string
	if op.Config.GetAttribute(ctx, path.Root("value_wo"), &value).HasError() {
		return "", errors.New("value_wo has no value; an ephemeral variable has to be given to apply as well as to plan")
	}
	return api.SecretValue(value), nil
}
