package client

import (
	"context"
	"net/http"
	"net/url"

	"github.com/ingle-sh/ingle/appliance/api"
)

// InTeam returns a client that acts in a team, and shares this one's connections.
// An empty team gives this client.
func (c *Client) InTeam(team string) *Client {
	if team == "" {
		return c
	}
	other := *c
	other.team = team
	return &other
}

const teamsPath = "/v1/teams"

func teamPath(ref string) string { return teamsPath + "/" + url.PathEscape(ref) }

// CreateTeam creates a team.
func (c *Client) CreateTeam(ctx context.Context, spec api.TeamSpec) (*api.Team, error) {
	return call[api.Team](ctx, c, request{method: http.MethodPost, path: teamsPath, json: spec, create: true})
}

// GetTeam returns a team.
func (c *Client) GetTeam(ctx context.Context, ref string) (*api.Team, error) {
	return call[api.Team](ctx, c, request{method: http.MethodGet, path: teamPath(ref)})
}

// ListTeams returns every team to an operator, and their own to anyone else.
func (c *Client) ListTeams(ctx context.Context) ([]api.Team, error) {
	return list[api.Team](ctx, c, teamsPath, nil)
}

// UpdateTeam changes a team.
func (c *Client) UpdateTeam(ctx context.Context, ref string, update api.TeamUpdate) (*api.Team, error) {
	return call[api.Team](ctx, c, request{method: http.MethodPatch, path: teamPath(ref), json: update})
}

// DeleteTeam deletes a team with its principals and keys. One that still has
// sandboxes, snapshots, secrets, templates or policies gives api.CodeConflict.
func (c *Client) DeleteTeam(ctx context.Context, ref string) error {
	return c.do(ctx, request{method: http.MethodDelete, path: teamPath(ref)})
}

// Usage reports what sandboxes used over some days.
func (c *Client) Usage(ctx context.Context, filter api.UsageFilter) (*api.UsageReport, error) {
	query := params("since", filter.Since, "until", filter.Until)
	if filter.AllTeams {
		query.Set("all_teams", "true")
	}
	return call[api.UsageReport](ctx, c, request{method: http.MethodGet, path: "/v1/usage", query: query})
}
