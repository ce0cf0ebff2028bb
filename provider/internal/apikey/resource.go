// Package apikey is the ingle_api_key resource and the ephemeral ingle_random_key.
package apikey

import (
	"context"
	"errors"
	"fmt"

	"github.com/hashicorp/terraform-plugin-framework/resource"
	"github.com/hashicorp/terraform-plugin-framework/types"

	"github.com/ingle-sh/ingle/appliance/api"
	"github.com/ingle-sh/ingle/provider/internal/connection"
	"github.com/ingle-sh/ingle/provider/internal/lifecycle"
)

const bringANewKey = "A revoked key is never accepted again, so bring a new one: " +
	"run `ingle key generate`, and set sha256 to its digest, or key_wo to the key and key_wo_version to another number."

var _ resource.ResourceWithModifyPlan = (*keyResource)(nil)

type keyResource struct {
	lifecycle.Resource[model]
}

// New returns the resource.
func New() resource.Resource {
	r := &keyResource{lifecycle.Resource[model]{Kind: kind()}}
	r.Remote = remote{r}
	return r
}

// Read notes a key that has been revoked, for the plan that is about to create it again.
func (r *keyResource) Read(ctx context.Context, req resource.ReadRequest, resp *resource.ReadResponse) {
	if r.Resource.Read(ctx, req, resp); resp.State.Raw.IsNull() {
		var state model
		resp.Diagnostics.Append(req.State.Get(ctx, &state)...)
		r.Connection.Keys.Add(connection.KnownKey{ID: state.ID.ValueString(), Name: state.Name.ValueString(), Digest: state.digest(), Revoked: true})
	}
}

type remote struct{ resource *keyResource }

func (remote) Create(ctx context.Context, op *lifecycle.Operation, plan *model) error {
	// The framework's diagnostics may quote the key, and without a digest the appliance would make one.
	var config model
	if op.Config.Get(ctx, &config).HasError() || config.digest() == "" {
		return errors.New("key_wo has no value; an ephemeral variable has to be given to apply as well as to plan")
	}
	key, err := op.Client.CreateAPIKey(ctx, api.APIKeySpec{
		Name: plan.Name.ValueString(), Principal: plan.Principal.ValueString(), Role: api.Role(plan.Role.ValueString()),
		ExpiresAt: plan.ExpiresAt.ValueString(), SHA256: config.digest(),
	})
	if e, ok := errors.AsType[*api.Error](err); ok && e.Code == api.CodeConflict && e.Field == "sha256" {
		return explainSpent(ctx, op, config)
	} else if err != nil {
		return err
	}
	plan.ID = types.StringValue(key.ID)
	plan.Bind(op, key.PrincipalID)
	return nil
}

// explainSpent tells a key that an interrupted apply has registered from one that is of no more use.
func explainSpent(ctx context.Context, op *lifecycle.Operation, config model) error {
	keys, err := op.Client.ListAPIKeys(ctx)
	if err != nil {
		return fmt.Errorf("the key is in use or has been revoked, and the team's keys cannot be listed to tell which: %w", err)
	}
	for _, key := range keys {
		switch {
		case key.SHA256 != config.digest():
		case key.Name == config.Name.ValueString():
			return lifecycle.ExistsError("The appliance has this key already.")
		default:
			return api.Invalid(config.keyArgument(), "this key is in use as API key %q of %s; import that one, or bring a new key", key.Name, key.PrincipalName)
		}
	}
	return api.Invalid(config.keyArgument(), "this key has been revoked, or is in use in another team. %s", bringANewKey)
}

func (r remote) Read(ctx context.Context, op *lifecycle.Operation, state *model) error {
	key, err := op.Client.GetAPIKey(ctx, state.ID.ValueString())
	if err == nil {
		state.fromAPI(op, key)
		r.resource.Connection.Keys.Add(connection.KnownKey{ID: key.ID, Name: key.Name, Digest: key.SHA256})
	}
	return err
}

func (remote) Update(ctx context.Context, op *lifecycle.Operation, state, plan *model) error {
	_, err := op.Client.UpdateAPIKey(ctx, state.ID.ValueString(), api.APIKeyUpdate{
		Name: plan.Name.ValueStringPointer(), Role: new(api.Role(plan.Role.ValueString())), ExpiresAt: new(plan.ExpiresAt.ValueString()),
	})
	return err
}

func (remote) Delete(ctx context.Context, op *lifecycle.Operation, id string) error {
	return op.Client.DeleteAPIKey(ctx, id)
}
