package lifecycle

import (
	"cmp"
	"context"
	"fmt"

	"github.com/hashicorp/terraform-plugin-framework/resource/schema"
	"github.com/hashicorp/terraform-plugin-framework/types"

	"github.com/ingle-sh/ingle/appliance/api"
	"github.com/ingle-sh/ingle/appliance/client"
	"github.com/ingle-sh/ingle/provider/internal/check"
)

// Private state keeps the ID of a resource's team, and that of the sandbox user
// who last found the object, if it was last found by one.
const (
	teamKey   = "team_id"
	viewerKey = "seen_by"
)

// Scope says who can see the objects of a Kind, and so whose not-found counts.
type Scope int

// The scopes.
const (
	// TeamWide objects are seen by everyone in their team.
	TeamWide Scope = iota
	// Owned objects are in a team too, but hidden from some of its sandbox users.
	Owned
	// Global objects are in no team, and only an operator sees them all.
	Global
)

// InTeam is embedded by a model whose configuration can name its team. Any other
// is in the provider's team.
type InTeam struct {
	Team   types.String `tfsdk:"team"`
	TeamID types.String `tfsdk:"team_id"`
}

func (t InTeam) inTeam() InTeam { return t }

// Join completes the plan of a create.
func (t *InTeam) Join(op *Operation) {
	if t.TeamID = types.StringValue(op.caller.TeamID); t.Team.IsUnknown() {
		t.Team = t.TeamID
	}
}

// teamOf reports whether a model embeds InTeam.
func teamOf(m Model) (InTeam, bool) {
	if member, ok := m.(interface{ inTeam() InTeam }); ok {
		return member.inTeam(), true
	}
	return InTeam{}, false
}

func (k Kind) teamAttributes() map[string]schema.Attribute {
	return map[string]schema.Attribute{
		"team": schema.StringAttribute{
			Optional: true, Computed: true,
			MarkdownDescription: fmt.Sprintf("The name or ID of the %s's team, by default the provider's. Only an operator can name a team that is not their own. "+
				"A different team replaces the %[1]s; another way to refer to the same one does not.", k.Noun),
			Validators: check.NotEmpty(),
		},
		"team_id": Fixed("The ID of its team."),
	}
}

// enter finds out who the provider is in the resource's team. It fails if the
// provider acts in another, whose not-found would say nothing of the object.
func (op *Operation) enter(ctx context.Context) (err error) {
	ref := op.connection.Team()
	if op.kind.Scope == Global {
		ref = ""
	} else if op.member != nil {
		ref = cmp.Or(op.team, op.member.Team.ValueString(), ref)
	}
	op.caller, err = op.connection.Caller(ctx, ref)
	switch {
	case err == nil && (op.team == "" || op.team == op.caller.TeamID):
		return nil
	case err != nil && !outOfReach(err):
		return err
	case op.team == "":
		return op.refuseTeam(ref, err)
	}

	// A team is deleted only with or after all that it has.
	if _, err := op.connection.Caller(ctx, op.team); api.HasCode(err, api.CodeNotFound) && op.verb != importing {
		op.teamDeleted = true
		return err
	}
	acting := fmt.Sprintf("is set to team %q, which it cannot reach", ref)
	if op.caller == nil && op.member != nil {
		op.caller, _ = op.connection.Caller(ctx, "") // only for the message
	}
	if op.caller != nil {
		acting = fmt.Sprintf("acts as %s in team %s (%s)", op.caller.Name, op.caller.TeamName, op.caller.TeamID)
	}
	return fmt.Errorf("the %[1]s belongs to team %[2]s, and the provider %[3]s. That says nothing about whether the %[1]s still exists, "+
		"so the state is kept.\n\nCheck the provider's api_key and team, or %[4]s and %[5]s", op.kind.Noun, op.team, acting, client.EnvAPIKey, client.EnvTeam)
}

func outOfReach(err error) bool {
	return api.HasCode(err, api.CodeNotFound) || api.HasCode(err, api.CodeForbidden)
}

// refuseTeam drops the code of a refusal that is about the team, so that it
// cannot pass for one about the object.
func (op *Operation) refuseTeam(ref string, refusal error) error {
	if op.member != nil && op.member.Team.ValueString() == ref {
		return api.Invalid("team", "cannot act in team %q: %s", ref, refusal)
	}
	return fmt.Errorf("cannot act in team %q: %s\n\nCheck the provider's team, or %s", ref, refusal.Error(), client.EnvTeam)
}

// recallTeam returns the ID of the resource's team, or "" if that is not recorded.
func (op *Operation) recallTeam(ctx context.Context) string {
	switch {
	case op.verb == creating || op.kind.Scope == Global:
		return ""
	case op.member != nil && op.member.TeamID.ValueString() != "":
		return op.member.TeamID.ValueString()
	}
	return cmp.Or(Recall[string](ctx, op.Private, teamKey, op.Diagnostics), op.recordedIdentity(ctx).team.ValueString())
}

// settleTeam ties the resource to the team that the call is made in.
func (op *Operation) settleTeam(ctx context.Context) {
	if op.kind.Scope == Global {
		return
	}
	op.team, op.viewer = op.caller.TeamID, ""
	if op.caller.Role == api.RoleSandboxUser {
		op.viewer = op.caller.PrincipalID
	}
	Remember(ctx, op.Private, teamKey, op.team, op.Diagnostics)
	Remember(ctx, op.Private, viewerKey, op.viewer, op.Diagnostics)
}

// blindSpot says why the object could exist though the caller is told that it
// does not. It is empty if the caller would see it.
func (op *Operation) blindSpot() string {
	switch {
	case op.teamDeleted:
		return ""
	case op.caller == nil:
		return "the appliance did not say who the provider is"
	case op.kind.Scope == Global:
		if op.caller.Role != api.RoleOperator {
			return fmt.Sprintf("only an operator sees every %s, and %s has the role %s", op.kind.Noun, op.caller.Name, op.caller.Role)
		}
	case op.team == "":
		return "the state does not say which team it belongs to"
	case op.kind.Scope == Owned && op.caller.Role == api.RoleSandboxUser && op.viewer != op.caller.PrincipalID:
		return fmt.Sprintf("%s is a sandbox user, who sees only what they own or are granted, and it was last found with another key", op.caller.Name)
	}
	return ""
}
