package lookup

import (
	"cmp"
	"context"

	"github.com/hashicorp/terraform-plugin-framework/datasource"
	"github.com/hashicorp/terraform-plugin-framework/datasource/schema"
	"github.com/hashicorp/terraform-plugin-framework/types"

	"github.com/ingle-sh/ingle/appliance/api"
	"github.com/ingle-sh/ingle/appliance/client"
	"github.com/ingle-sh/ingle/provider/internal/check"
	"github.com/ingle-sh/ingle/provider/internal/team"
)

func caller() datasource.DataSource {
	return &source[struct{}]{
		typeName: "ingle_caller", noun: "the caller", description: "Who the provider has signed in as, and the team that it acts in.",
		results: callerResults(),
		fetch:   func(ctx context.Context, c *client.Client, _ string, _ struct{}) (any, error) { return c.Caller(ctx) },
	}
}

func callerResults() attributes {
	return attributes{
		"name":         text("The name of the person or service."),
		"principal_id": text("Its ID."),
		"role":         text("`operator`, `team_admin`, `sandbox_user` or `read_only`."),
		"team_id":      text("The ID of the team that the provider acts in."),
		"team_name":    text("That team's name."),
		"expires_at":   text("When the key or the session ends, in RFC 3339. Null if it never does."),
	}
}

func oneTeam() datasource.DataSource {
	return one("ingle_team", "team", "One team, with its quota and its use of that. Only an operator can read a team that is not their own.",
		teamResults(), getTeam)
}

func teamResults() attributes {
	amounts := attributes{}
	for name, description := range team.QuotaParts() {
		amounts[name] = whole(description)
	}
	return merged(named(), attributes{
		"quota": object("The most that it may have. A part that is 0 has no limit.", amounts),
		"used":  object("What it has now.", amounts),
	})
}

// teamAnswer shows a quota that has no limits, which the API omits.
type teamAnswer struct {
	*api.Team
	Quota api.Quota `json:"quota"`
}

func getTeam(c *client.Client, ctx context.Context, ref string) (*teamAnswer, error) { //nolint:revive // the shape of a method expression
	t, err := c.GetTeam(ctx, ref)
	if err != nil {
		return nil, err
	}
	return &teamAnswer{t, t.Quota}, nil
}

type principalReference struct {
	reference
	Team types.String `tfsdk:"team"`
}

func principal() datasource.DataSource {
	return &source[principalReference]{
		typeName: "ingle_principal", noun: "the principal", description: "One person or service.",
		arguments: merged(referenceArguments("principal", check.PrincipalName()), attributes{"team": schema.StringAttribute{
			Optional: true, MarkdownDescription: "The name or ID of its team, by default the provider's.", Validators: check.NotEmpty(),
		}}),
		results: principalResults(),
		fetch: func(ctx context.Context, c *client.Client, _ string, args principalReference) (any, error) {
			p, err := c.InTeam(args.Team.ValueString()).GetPrincipal(ctx, args.ref())
			if err == nil {
				p.Kind = cmp.Or(p.Kind, api.KindPerson)
			}
			return p, err
		},
	}
}

func principalResults() attributes {
	return merged(named(), attributes{
		"team_id":  text("The ID of its team."),
		"kind":     text("`person` or `service`."),
		"disabled": flag("Whether its keys and OIDC trusts are refused."),
	})
}
