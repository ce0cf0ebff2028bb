package server

import (
	"context"
	"net/http"

	"github.com/ingle-sh/ingle/appliance/api"
	"github.com/ingle-sh/ingle/appliance/internal/store"
)

const (
	teamsPath  = "/v1/teams"
	teamPath   = teamsPath + "/:ref"
	keysPath   = "/v1/api-keys"
	grantsPath = "/v1/grants"
)

// teamRoutes are those of teams, who is in them, and what they use.
func (s *server) teamRoutes() []route {
	const (
		principals = "/v1/principals"
		trusts     = "/v1/oidc-trusts"
	)
	t, paged := s.Teams, []string{"limit", "cursor"}
	return []route{
		{http.MethodGet, teamsPath, members, list(t.List), paged},
		{http.MethodPost, teamsPath, operators, create(s, t.Create, s.showNewTeam), nil},
		{http.MethodGet, teamPath, members, act(t.Get), nil},
		{http.MethodPatch, teamPath, operators, update(t.Update), nil},
		{http.MethodDelete, teamPath, operators, remove(t.Delete), nil},

		{http.MethodGet, principals, members, list(t.ListPrincipals), paged},
		{http.MethodPost, principals, admins, create(s, t.CreatePrincipal, shown(t.GetPrincipal)), nil},
		{http.MethodGet, principals + "/:ref", members, act(t.GetPrincipal), nil},
		{http.MethodPatch, principals + "/:ref", admins, update(t.UpdatePrincipal), nil},
		{http.MethodDelete, principals + "/:ref", admins, remove(t.DeletePrincipal), nil},

		{http.MethodGet, keysPath, members, list(t.ListKeys), paged},
		{http.MethodPost, keysPath, admins, s.createKey, nil},
		{http.MethodGet, keysPath + "/:ref", members, act(t.GetKey), nil},
		{http.MethodPatch, keysPath + "/:ref", admins, update(t.UpdateKey), nil},
		{http.MethodDelete, keysPath + "/:ref", users, remove(t.DeleteKey), nil},

		{http.MethodGet, trusts, overseers, list(t.ListTrusts), paged},
		{http.MethodPost, trusts, admins, create(s, t.CreateTrust, shown(t.GetTrust)), nil},
		{http.MethodGet, trusts + "/:ref", overseers, act(t.GetTrust), nil},
		{http.MethodPatch, trusts + "/:ref", admins, update(t.UpdateTrust), nil},
		{http.MethodDelete, trusts + "/:ref", admins, remove(t.DeleteTrust), nil},

		{http.MethodGet, grantsPath, members, list(t.ListGrants), paged},
		{http.MethodPost, grantsPath, users, create(s, t.CreateGrant, shown(t.GetGrant)), nil},
		{http.MethodGet, grantsPath + "/:ref", members, act(t.GetGrant), nil},
		{http.MethodDelete, grantsPath + "/:ref", users, remove(t.DeleteGrant), nil},

		{http.MethodGet, "/v1/usage", overseers, s.usage, []string{"since", "until", "all_teams"}},
	}
}

// showNewTeam also puts the call that made it in its trail.
func (s *server) showNewTeam(c call, id string) (api.Team, error) {
	if err := s.concernTeam(context.WithoutCancel(c.ctx), c.entry, id); err != nil {
		return api.Team{}, err
	}
	return s.Teams.Get(c.ctx, c.team, id)
}

// createKey makes the key itself if the request brings no digest. A repeat of
// such a request describes the key, but cannot show it again.
func (s *server) createKey(c call) error {
	var key api.SecretValue
	insert := func(ctx context.Context, caller store.Caller, spec api.APIKeySpec, claim store.Claim) (string, error) {
		if spec.SHA256 == "" {
			key = api.NewKey()
			spec.SHA256 = api.KeyDigest(key)
		}
		return s.Teams.CreateKey(ctx, caller, spec, claim)
	}
	return create(s, insert, func(c call, id string) (api.APIKey, error) {
		made, err := s.Teams.GetKey(c.ctx, c.team, id)
		made.Key = key
		return made, err
	})(c)
}

func (s *server) usage(c call) error {
	all, err := c.flag("all_teams")
	if err != nil {
		return err
	}
	if all && !c.caller.IsOperator() {
		return &api.Error{Code: api.CodeForbidden, Field: "all_teams", Message: "is for operators; leave it out"}
	}
	return c.reply(s.Sandboxes.Usage(c.ctx, c.team, api.UsageFilter{Since: c.query.Get("since"), Until: c.query.Get("until"), AllTeams: all}))
}
