package lifecycle

import (
	"cmp"
	"context"
	"fmt"
	"strings"

	"github.com/hashicorp/terraform-plugin-framework/path"
	"github.com/hashicorp/terraform-plugin-framework/resource"
	"github.com/hashicorp/terraform-plugin-framework/resource/identityschema"
	"github.com/hashicorp/terraform-plugin-framework/types"

	"github.com/ingle-sh/ingle/provider/internal/convert"
)

// identity tells an object from every other, on any installation.
type identity struct {
	ID           types.String `tfsdk:"id"`
	Installation types.String `tfsdk:"installation_id"`
}

// IdentitySchema implements resource.ResourceWithIdentity.
func (r *Resource[M]) IdentitySchema(_ context.Context, _ resource.IdentitySchemaRequest, resp *resource.IdentitySchemaResponse) {
	id := cmp.Or(r.Kind.unnamedID(), fmt.Sprintf("The %s's ID. An import also takes its name.", r.Kind.Noun))
	resp.IdentitySchema = identityschema.Schema{Attributes: map[string]identityschema.Attribute{
		"id": identityschema.StringAttribute{RequiredForImport: true, Description: id},
		"installation_id": identityschema.StringAttribute{
			OptionalForImport: true,
			Description:       "The installation that holds it. If this is set, an import from any other fails.",
		},
	}}
}

// ImportState takes a name, an ID or an identity, and ties the resource to the
// installation that answers. The Read that follows fills in the rest.
func (r *Resource[M]) ImportState(ctx context.Context, req resource.ImportStateRequest, resp *resource.ImportStateResponse) {
	op := r.operation(importing, Common{ID: types.StringValue(req.ID)}, resp.Private, &resp.Diagnostics)
	op.identity = resp.Identity
	if req.ID == "" {
		op.object.ID = op.recordedIdentity(ctx).ID
	}
	ref := op.object.ID.ValueString()
	if id := r.Kind.SingletonID; id != "" && ref != id {
		op.report(ctx, fmt.Errorf("there is only one, and its ID is %q, not %q", id, ref))
		return
	}
	op.report(ctx, op.run(ctx, func(ctx context.Context) error {
		resp.Diagnostics.Append(resp.State.SetAttribute(ctx, path.Root("id"), ref)...)
		op.identify(ctx, op.object.ID)
		return nil
	}))
}

// recordedIdentity is all null if there is none, as under a CLI that keeps no identities.
func (op *Operation) recordedIdentity(ctx context.Context) identity {
	var recorded identity
	if op.identity != nil && !op.identity.Raw.IsNull() {
		op.Diagnostics.Append(op.identity.Get(ctx, &recorded)...)
	}
	if op.verb == importing { // a person typed it
		recorded.Installation = convert.String(strings.ToLower(recorded.Installation.ValueString()))
	}
	return recorded
}

// identify gives the resource its identity. The framework wants one after every
// operation, even for an object that is gone, and lets only an import change it.
func (op *Operation) identify(ctx context.Context, id types.String) {
	fresh := op.verb == creating || op.verb == importing
	if op.identity != nil && (fresh || !op.recordedIdentity(ctx).ID.Equal(id)) {
		op.Diagnostics.Append(op.identity.Set(ctx, identity{id, convert.String(op.home)})...)
	}
}
