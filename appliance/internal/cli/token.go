package cli

import (
	"context"
	"math"

	"github.com/spf13/cobra"

	"github.com/ingle-sh/ingle/appliance/api"
	"github.com/ingle-sh/ingle/appliance/client"
)

func (a *app) tokenCommand() *cobra.Command {
	cmd := a.withJSON(&cobra.Command{
		Use:   "token NAME",
		Short: "Print a new token that is limited to one sandbox",
		Long: "Print a token that stands in for the API key on one sandbox. It can read, pause, resume\n" +
			"and restart the sandbox, and use its commands, files, ports, private previews and logs.\n" +
			"It is shown only this once, alone on standard output. Its ID and its expiry go to\nstandard error.",
		Example: "  INGLE_API_KEY=$(ingle sandbox token agent --expires-in 8h) ./harness",
		Args:    argCount(1, 1),
	})
	request := addExpiryFlag(cmd, api.DefaultTokenSeconds, api.MaxTokenSeconds)
	return a.withClient(cmd, func(ctx context.Context, c *client.Client, args []string) error {
		req, err := request()
		if err != nil {
			return err
		}
		token, err := c.CreateToken(ctx, args[0], req)
		if err != nil {
			return err
		}
		if !a.json {
			a.notef("The token expires at %s. End it sooner with: ingle sandbox revoke-token %s %s", formatTime(token.ExpiresAt), args[0], token.ID)
		}
		return a.print(token, table{{string(token.Token)}})
	})
}

func (a *app) revokeTokenCommand() *cobra.Command {
	cmd := a.withJSON(&cobra.Command{Use: "revoke-token SANDBOX ID...", Short: "End tokens of a sandbox, by their IDs", Args: argCount(2, math.MaxInt)})
	return a.withClient(cmd, func(ctx context.Context, c *client.Client, args []string) error {
		return a.revokeEach(args[1:], func(id string) error { return c.RevokeToken(ctx, args[0], id) })
	})
}

// addExpiryFlag adds --expires-in, and returns the way to get the request that it makes.
func addExpiryFlag(cmd *cobra.Command, defaultSeconds, maxSeconds int) func() (api.TokenRequest, error) {
	var req api.TokenRequest
	cmd.Flags().Var(secondsFlag(&req.ExpiresInSeconds), "expires-in", "end it after `DURATION` (default "+formatSetting(defaultSeconds)+")")
	return func() (api.TokenRequest, error) {
		// Zero means "never" in other flags, and no token lasts for ever.
		if cmd.Flags().Changed("expires-in") && (req.ExpiresInSeconds == 0 || req.ExpiresInSeconds > maxSeconds) {
			return req, usagef("--expires-in takes 1s to %s", formatSetting(maxSeconds))
		}
		return req, nil
	}
}

func (a *app) revokeEach(ids []string, revoke func(id string) error) error {
	// The appliance takes an unknown ID for a token that has ended. A token
	// given in place of its ID would so seem revoked, and would enter a URL.
	for _, id := range ids {
		if !api.IsID(id) {
			return usagef("give the token's ID, which was shown beside it, and not the token")
		}
	}
	return a.deleteEach("Revoked token", ids, revoke)
}
