package apikey

import (
	"context"
	"fmt"

	"github.com/hashicorp/terraform-plugin-framework/diag"
	"github.com/hashicorp/terraform-plugin-framework/path"
	"github.com/hashicorp/terraform-plugin-framework/resource"

	"github.com/ingle-sh/ingle/provider/internal/connection"
	"github.com/ingle-sh/ingle/provider/internal/lifecycle"
	"github.com/ingle-sh/ingle/provider/internal/principal"
)

// ModifyPlan replaces the resource for another key, team or principal. A
// replacement revokes the old key, so it is refused unless it brings a new one.
func (r *keyResource) ModifyPlan(ctx context.Context, req resource.ModifyPlanRequest, resp *resource.ModifyPlanResponse) {
	var state, config model
	if !req.State.Raw.IsNull() {
		resp.Diagnostics.Append(req.State.Get(ctx, &state)...)
	}
	if req.Plan.Raw.IsNull() {
		// A destroy refreshes in another process. What only a warning needs must not fail it.
		quiet := resource.ModifyPlanResponse{Private: resp.Private, Identity: resp.Identity}
		r.heldDigest(ctx, state, &quiet)
		resp.Diagnostics.Append(quiet.Diagnostics.Warnings()...)
		r.warnIfOwn(state, "revokes it", &resp.Diagnostics)
		return
	}
	if resp.Diagnostics.Append(req.Config.Get(ctx, &config)...); resp.Diagnostics.HasError() {
		return
	}
	resp.Diagnostics.Append(resp.Plan.SetAttribute(ctx, path.Root("sha256"), config.SHA256)...)
	if req.State.Raw.IsNull() {
		r.refuseSpent(config, &resp.Diagnostics)
		return
	}

	principal.Plan(ctx, &r.Resource, state, req, resp)
	r.planKey(ctx, state, config, resp)
	switch {
	case len(resp.RequiresReplace) > 0:
		r.warnIfOwn(state, "revokes it", &resp.Diagnostics)
	case !config.ExpiresAt.IsNull() && !config.ExpiresAt.Equal(state.ExpiresAt):
		r.warnIfOwn(state, "gives it another expiry", &resp.Diagnostics)
	case !config.Role.Equal(state.Role):
		r.warnIfOwn(state, "gives it another role", &resp.Diagnostics)
	}
}

// planKey compares the configuration's key with the appliance's, when the
// configuration says that it may have changed.
func (r *keyResource) planKey(ctx context.Context, state, config model, resp *resource.ModifyPlanResponse) {
	versioned := !config.KeyVersion.IsNull() && !config.KeyVersion.Equal(state.KeyVersion)
	if len(resp.RequiresReplace) > 0 {
		r.heldDigest(ctx, state, resp) // for refuseSpent, in the replacement's second half
		if config.SHA256.IsNull() && !versioned {
			resp.Diagnostics.AddAttributeWarning(path.Root("key_wo_version"), "An API key is replaced at the same version", fmt.Sprintf(
				"API key %s gets the key that key_wo has in this run. Whatever else stores it keeps the revoked one until its own version changes.", state.Name))
		}
		return
	}
	wasImported := state.SHA256.ValueString() == imported
	if unchanged := config.SHA256.Equal(state.SHA256) || wasImported && config.SHA256.IsNull(); unchanged && !versioned {
		resp.Diagnostics.Append(resp.Plan.SetAttribute(ctx, path.Root("sha256"), state.SHA256)...)
		return
	}

	at := path.Root("sha256")
	if versioned {
		at = path.Root("key_wo_version")
	}
	rotating := versioned && !config.KeyVersion.IsUnknown() && !state.KeyVersion.IsNull()
	switch wanted := config.digest(); {
	case rotating:
		r.heldDigest(ctx, state, resp)
		resp.RequiresReplace.Append(at)
	case wanted == "" || config.KeyVersion.IsUnknown():
		resp.Diagnostics.AddAttributeWarning(at, "An API key is not known until apply", fmt.Sprintf(
			"API key %s is kept, as it is taken to be the same, and a replacement would revoke it for good. If it turns out to be another, "+
				"the apply stops with an inconsistent plan, and the next plan shows the replacement.", state.Name))
	case wanted != r.heldDigest(ctx, state, resp):
		resp.RequiresReplace.Append(at)
	case wasImported && !config.SHA256.IsNull():
		resp.Diagnostics.Append(resp.Plan.SetAttribute(ctx, at, state.SHA256)...)
	}
}

// heldDigest returns the digest of an existing key, and leaves it among the
// connection's. It asks the appliance only if neither the state nor a refresh has told.
func (r *keyResource) heldDigest(ctx context.Context, state model, resp *resource.ModifyPlanResponse) string {
	digest := r.knownDigest(state)
	if digest == "" {
		r.Ask(ctx, state, resp, func(ctx context.Context, op *lifecycle.Operation) error {
			key, err := op.Client.GetAPIKey(ctx, state.ID.ValueString())
			if err == nil {
				digest = key.SHA256
			}
			return err
		})
	}
	r.Connection.Keys.Add(connection.KnownKey{ID: state.ID.ValueString(), Name: state.Name.ValueString(), Digest: digest})
	return digest
}

func (r *keyResource) knownDigest(state model) string {
	if known, ok := r.Connection.Keys.Find(func(k connection.KnownKey) bool { return k.ID == state.ID.ValueString() }); ok {
		return known.Digest
	}
	return state.digest()
}

// refuseSpent fails the plan of a create that would cost a key which still works.
// One that is revoked already only warns: an error would also stop a destroy, and
// whatever else the apply does about a leak.
func (r *keyResource) refuseSpent(config model, diags *diag.Diagnostics) {
	at, digest := path.Root(config.keyArgument()), config.digest()
	known, spent := r.Connection.Keys.Find(func(k connection.KnownKey) bool { return digest != "" && k.Digest == digest })
	_, doubtful := r.Connection.Keys.Find(func(k connection.KnownKey) bool {
		return k.Revoked && k.Digest == "" && k.Name == config.Name.ValueString()
	})
	switch {
	case spent && known.Revoked:
		diags.AddAttributeWarning(at, "An API key was revoked outside Terraform", fmt.Sprintf(
			"API key %q is gone from the appliance, and creating it again will fail. %s Or remove the resource.", known.Name, bringANewKey))
	case spent:
		diags.AddAttributeError(at, "An API key cannot be used twice", fmt.Sprintf(
			"This plan would register the key that API key %q has now, and replacing or deleting that one revokes it. %s "+
				"To give the resource another address, use a moved block.", known.Name, bringANewKey))
	case doubtful:
		diags.AddAttributeWarning(at, "An API key was revoked outside Terraform", fmt.Sprintf(
			"API key %s is gone from the appliance, and creating it again will fail if this is the same key. %s", config.Name, bringANewKey))
	}
}

func (r *keyResource) warnIfOwn(state model, what string, diags *diag.Diagnostics) {
	if r.Connection.UsesKey(r.knownDigest(state)) {
		diags.AddWarning("This plan changes the provider's own API key", fmt.Sprintf(
			"The provider signs in with API key %s, and this plan %s. That may fail the rest of this apply, and later runs. "+
				"Make sure that another key can take over.", state.Name, what))
	}
}
