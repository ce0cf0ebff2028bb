package cli

import (
	"context"

	"github.com/spf13/cobra"

	"github.com/ingle-sh/ingle/appliance/api"
	"github.com/ingle-sh/ingle/appliance/client"
)

func (a *app) whoamiCommand() *cobra.Command {
	cmd := a.withJSON(&cobra.Command{Use: "whoami", Short: "Show whose key this is, with its role and team", Args: argCount(0, 0)})
	return a.withClient(cmd, func(ctx context.Context, c *client.Client, _ []string) error {
		who, err := c.Caller(ctx)
		if err != nil {
			return err
		}
		var t table
		t.field("Name", who.Name)
		t.field("Role", string(who.Role))
		t.field("Team", who.TeamName)
		t.field("Limited to sandbox", who.SandboxID)
		if who.ExpiresAt != nil {
			t.field("Expires", formatTime(*who.ExpiresAt))
		}
		return a.print(who, t)
	})
}

func (a *app) sessionCommand() *cobra.Command {
	end := &cobra.Command{Use: "end", Short: "End the session whose token stands in for the API key", Args: argCount(0, 0)}
	return group("session", "sessions", "Trade a key or an OIDC token for a credential that expires soon",
		a.sessionCreateCommand(),
		a.withClient(end, func(ctx context.Context, c *client.Client, _ []string) error {
			if err := c.EndSession(ctx); err != nil {
				return err
			}
			return a.print(nil, table{{"Ended the session"}})
		}),
	)
}

func (a *app) sessionCreateCommand() *cobra.Command {
	cmd := a.withJSON(&cobra.Command{
		Use:   "create",
		Short: "Print a new session's token",
		Long: "Print a token that stands in for an API key for a short time, alone on standard output.\n" +
			"It comes from the API key, or from a sign-in by $" + client.EnvOIDCTrust + ", whose trust sets its length.",
		Example: "  INGLE_API_KEY=$(ingle session create) INGLE_OIDC_TRUST= python3 agent.py",
		Args:    argCount(0, 0),
	})
	request := addExpiryFlag(cmd, api.DefaultSessionSeconds, api.MaxSessionSeconds)
	return a.withClient(cmd, func(ctx context.Context, c *client.Client, _ []string) error {
		req, err := request()
		if err != nil {
			return err
		}
		session, err := c.CreateSession(ctx, api.SessionRequest(req))
		if err != nil {
			return err
		}
		if !a.json {
			a.notef("The session expires at %s.", formatTime(session.ExpiresAt))
		}
		return a.print(session, table{{string(session.Token)}})
	})
}
