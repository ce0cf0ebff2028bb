package connection

import (
	"context"
	"strings"

	"github.com/ingle-sh/ingle/appliance/api"
)

// Team returns the provider's team argument. Empty means the caller's own.
func (c *Connection) Team() string { return strings.TrimSpace(c.config.Team) }

// Reached reports whether the appliance has answered in this run.
func (c *Connection) Reached() bool { return c.reached.Load() != nil }

// Caller says who the provider is in a team, or in its own if team is empty. A
// team that does not exist gives api.CodeNotFound to an operator, and anyone
// else gets api.CodeForbidden for every team but their own.
func (c *Connection) Caller(ctx context.Context, team string) (*api.Caller, error) {
	if known, ok := c.callers.Load(team); ok {
		return known.(*api.Caller), nil
	}
	s, err := c.reach(ctx)
	if err != nil {
		return nil, err
	}
	caller, err := s.client.InTeam(team).Caller(ctx)
	if err != nil {
		return nil, err
	}
	// Any other name may go to another team later in the run.
	if team == c.Team() || team == "" {
		c.callers.Store(team, caller)
	}
	if caller.TeamID != "" {
		c.callers.Store(caller.TeamID, caller)
	}
	return caller, nil
}
