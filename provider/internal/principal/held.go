package principal

import (
	"context"
	"fmt"
	"maps"

	"github.com/hashicorp/terraform-plugin-framework/path"
	"github.com/hashicorp/terraform-plugin-framework/resource"
	"github.com/hashicorp/terraform-plugin-framework/resource/schema"
	"github.com/hashicorp/terraform-plugin-framework/types"

	"github.com/ingle-sh/ingle/appliance/api"
	"github.com/ingle-sh/ingle/appliance/client"
	"github.com/ingle-sh/ingle/provider/internal/check"
	"github.com/ingle-sh/ingle/provider/internal/lifecycle"
)

// Held is embedded by the model of an object that is one principal's for life.
type Held struct {
	lifecycle.InTeam
	Principal   types.String `tfsdk:"principal"`
	PrincipalID types.String `tfsdk:"principal_id"`
}

// With returns a resource's attributes and those of Held.
func With(noun string, attributes map[string]schema.Attribute) map[string]schema.Attribute {
	all := map[string]schema.Attribute{
		"principal": schema.StringAttribute{
			Required: true,
			MarkdownDescription: fmt.Sprintf("The name or ID of the principal that has the %s. "+
				"A different principal replaces the %[1]s; another way to refer to the same one does not.", noun),
			Validators: check.NotEmpty(),
		},
		"principal_id": lifecycle.Fixed("The ID of that principal."),
	}
	maps.Copy(all, attributes)
	return all
}

// Role is the attribute that says what a key or a trust can do.
func Role() schema.Attribute {
	return schema.StringAttribute{
		Required:            true,
		MarkdownDescription: "`operator`, `team_admin`, `sandbox_user` or `read_only`. Changes in place.",
		Validators:          check.Text("must be a role", func(role string) error { return api.Role(role).Check() }),
	}
}

// Bind takes in the ID of the principal, after a create or a read.
func (h *Held) Bind(op *lifecycle.Operation, principalID string) {
	h.Join(op)
	h.PrincipalID = types.StringValue(principalID)
	if importing := h.Principal.IsNull(); importing {
		h.Principal = h.PrincipalID
	}
}

// Plan replaces an existing resource whose team or principal is to be another.
func Plan[M lifecycle.Model](ctx context.Context, r *lifecycle.Resource[M], state M, req resource.ModifyPlanRequest, resp *resource.ModifyPlanResponse) {
	r.PlanTeam(ctx, state, req, resp)
	var team, teamID types.String
	resp.Diagnostics.Append(req.Config.GetAttribute(ctx, path.Root("team"), &team)...)
	resp.Diagnostics.Append(req.State.GetAttribute(ctx, path.Root("team_id"), &teamID)...)
	r.PlanReference(ctx, state, lifecycle.Reference{
		Argument: "principal", BoundID: "principal_id",
		Planned: &r.Connection.Principals, Prefixes: []string{prefix(team), prefix(teamID)},
		Find: lifecycle.FindBy((*client.Client).GetPrincipal, func(p *api.Principal) string { return p.ID }),
	}, req, resp)
}

// prefix goes before a planned name, since two teams may each have a principal of
// that name. A create is planned offline, so the team is as its configuration gives it.
func prefix(team types.String) string { return team.ValueString() + "/" }
