package lifecycle

import (
	"cmp"
	"context"
	"fmt"
	"strings"

	"github.com/hashicorp/terraform-plugin-framework/diag"
	"github.com/hashicorp/terraform-plugin-framework/path"
	"github.com/hashicorp/terraform-plugin-framework/resource"
	"github.com/hashicorp/terraform-plugin-framework/resource/identityschema"
	"github.com/hashicorp/terraform-plugin-framework/tfsdk"
	"github.com/hashicorp/terraform-plugin-framework/types"

	"github.com/ingle-sh/ingle/provider/internal/convert"
)

// identity tells an object from every other, on any installation.
type identity struct {
	id, installation, team types.String
}

// parts maps the attributes of a Kind's identity to their fields.
func (i *identity) parts(k Kind) map[string]*types.String {
	parts := map[string]*types.String{"id": &i.id, "installation_id": &i.installation}
	if k.Scope != Global {
		parts["team_id"] = &i.team
	}
	return parts
}

func (i *identity) store(ctx context.Context, k Kind, in *tfsdk.ResourceIdentity, diags *diag.Diagnostics) {
	for name, part := range i.parts(k) {
		diags.Append(in.SetAttribute(ctx, path.Root(name), *part)...)
	}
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
	if r.Kind.Scope != Global {
		resp.IdentitySchema.Attributes["team_id"] = identityschema.StringAttribute{
			OptionalForImport: true,
			Description:       "The ID of the team that has it. If this is set, an import from any other fails.",
		}
	}
}

// ImportState takes a name, an ID or an identity, and ties the resource to the
// installation and the team that answer. The Read that follows fills in the rest.
func (r *Resource[M]) ImportState(ctx context.Context, req resource.ImportStateRequest, resp *resource.ImportStateResponse) {
	op := r.operation(importing, Common{ID: types.StringValue(req.ID)}, resp.Private, &resp.Diagnostics)
	op.identity = resp.Identity
	if req.ID == "" {
		op.object.ID = op.recordedIdentity(ctx).id
	}
	if _, ok := teamOf(*new(M)); ok {
		op.member = &InTeam{}
		// A name has no slash, and a place has two.
		if team, ref, _ := strings.Cut(op.object.ID.ValueString(), "/"); strings.Count(op.object.ID.ValueString(), "/")%2 == 1 {
			op.member.Team, op.object.ID = types.StringValue(team), types.StringValue(ref)
		}
	}
	ref := op.object.ID.ValueString()
	if id := r.Kind.SingletonID; id != "" && ref != id {
		op.report(ctx, fmt.Errorf("there is only one, and its ID is %q, not %q", id, ref))
		return
	}
	op.report(ctx, op.run(ctx, func(ctx context.Context) error {
		resp.Diagnostics.Append(resp.State.SetAttribute(ctx, path.Root("id"), ref)...)
		if op.member != nil {
			resp.Diagnostics.Append(resp.State.SetAttribute(ctx, path.Root("team"), op.team)...)
			resp.Diagnostics.Append(resp.State.SetAttribute(ctx, path.Root("team_id"), op.team)...)
		}
		op.identify(ctx, op.object.ID)
		return nil
	}))
}

// recordedIdentity is all null if there is none, as under a CLI that keeps no identities.
func (op *Operation) recordedIdentity(ctx context.Context) identity {
	var recorded identity
	if op.identity != nil && !op.identity.Raw.IsNull() {
		for name, part := range recorded.parts(op.kind) {
			op.Diagnostics.Append(op.identity.GetAttribute(ctx, path.Root(name), part)...)
		}
	}
	if op.verb == importing { // a person typed it
		recorded.installation = convert.String(strings.ToLower(recorded.installation.ValueString()))
		recorded.team = convert.String(strings.ToLower(recorded.team.ValueString()))
	}
	return recorded
}

// identify gives the resource its identity. The framework wants one after every
// operation, even for an object that is gone, and lets only an import change it.
func (op *Operation) identify(ctx context.Context, id types.String) {
	fresh := op.verb == creating || op.verb == importing
	if op.identity != nil && (fresh || !op.recordedIdentity(ctx).id.Equal(id)) {
		(&identity{id, convert.String(op.home), convert.String(op.team)}).store(ctx, op.kind, op.identity, op.Diagnostics)
	}
}
