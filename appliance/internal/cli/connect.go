package cli

import (
	"cmp"
	"context"
	"fmt"
	"os"
	"strings"

	"github.com/spf13/cobra"

	"github.com/ingle-sh/ingle/appliance/api"
	"github.com/ingle-sh/ingle/appliance/client"
)

// connection holds the flags that override the environment's way to an
// appliance. None takes the key itself, since other users can read a
// process's arguments.
type connection struct {
	endpoint, apiKeyFile, caFile, team string
}

func (c *connection) addFlags(cmd *cobra.Command) {
	flags := cmd.Flags()
	flags.StringVar(&c.endpoint, "endpoint", "", "`URL` of the appliance, or several with commas between them (default $"+client.EnvEndpoint+")")
	flags.StringVar(&c.apiKeyFile, "api-key-file", "", "`FILE` that holds the API key (default: the key in $"+client.EnvAPIKey+")")
	flags.StringVar(&c.caFile, "ca-file", "", "`FILE` of PEM certificates to trust (default $"+client.EnvCAFile+")")
	flags.Var(refFlag(&c.team), "team", "act in the team `NAME`; for operators (default $"+client.EnvTeam+", else the key's own)")
}

// team returns the team that was named, if one was.
func (a *app) team() string {
	return strings.TrimSpace(cmp.Or(a.connection.team, client.ConfigFromEnv().Team))
}

func (a *app) config() (client.Config, error) {
	cfg := client.ConfigFromEnv()
	cfg.UserAgent = "ingle-cli/" + a.version
	cfg.Endpoint = cmp.Or(a.connection.endpoint, cfg.Endpoint)
	cfg.CAFile = cmp.Or(a.connection.caFile, cfg.CAFile)
	cfg.Team = a.team()
	if file := a.connection.apiKeyFile; file != "" {
		cfg.OIDCTrust = "" // a flag wins over a variable
		key, err := os.ReadFile(file)
		if err != nil {
			return cfg, fmt.Errorf("read API key: %w", err)
		}
		if cfg.APIKey = strings.TrimSpace(string(key)); cfg.APIKey == "" {
			return cfg, fmt.Errorf("API key file %s is empty", file)
		}
	}
	return cfg, nil
}

// keyedConfig is config for work that needs a key in hand. In place of an OIDC
// trust it has one session, which is not renewed.
func (a *app) keyedConfig(ctx context.Context) (client.Config, error) {
	cfg, err := a.config()
	if err != nil || strings.TrimSpace(cfg.OIDCTrust) == "" {
		return cfg, err
	}
	c, err := client.New(cfg)
	if err != nil {
		return cfg, err
	}
	session, err := c.CreateSession(ctx, api.SessionRequest{})
	if err != nil {
		return cfg, err
	}
	cfg.APIKey, cfg.OIDCTrust = string(session.Token), ""
	return cfg, nil
}

func (a *app) connect() (*client.Client, error) {
	cfg, err := a.config()
	if err != nil {
		return nil, err
	}
	return client.New(cfg)
}

// clientFunc is the work of a command that talks to an appliance.
type clientFunc func(ctx context.Context, c *client.Client, args []string) error

// withClient gives cmd the connection flags and makes it run work.
func (a *app) withClient(cmd *cobra.Command, work clientFunc) *cobra.Command {
	a.connection.addFlags(cmd)
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		c, err := a.connect()
		if err != nil {
			return err
		}
		return work(cmd.Context(), c, args)
	}
	return cmd
}
