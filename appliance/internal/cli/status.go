package cli

import (
	"cmp"
	"runtime"

	"github.com/spf13/cobra"

	"github.com/ingle-sh/ingle/appliance/client"
)

func (a *app) statusCommand() *cobra.Command {
	cmd := a.withJSON(&cobra.Command{Use: "status", Short: "Show an appliance's health and warnings", Args: argCount(0, 0)})
	a.connection.addFlags(cmd)
	cmd.RunE = func(cmd *cobra.Command, _ []string) error {
		cfg, err := a.config()
		if err != nil {
			return err
		}
		// A client must have a key, though this route does not read it.
		cfg.APIKey, cfg.OIDCTrust = cmp.Or(cfg.APIKey, "none"), ""
		c, err := client.New(cfg)
		if err != nil {
			return err
		}
		health, err := c.Health(cmd.Context())
		if err != nil {
			return err
		}
		var t table
		t.field("Endpoint", c.Endpoint())
		t.field("Status", health.Status)
		t.field("Version", health.Version)
		t.field("Installation", health.InstallationID)
		t.field("VMM", formatVMM(health.VMM))
		t.field("Warnings", health.Warnings...)
		return a.print(health, t)
	}
	return cmd
}

func (a *app) versionCommand() *cobra.Command {
	return a.withJSON(&cobra.Command{
		Use:   "version",
		Short: "Show the version of this program",
		Args:  argCount(0, 0),
		RunE: func(*cobra.Command, []string) error {
			build := map[string]string{"version": a.version, "os": runtime.GOOS, "arch": runtime.GOARCH}
			return a.print(build, table{{"ingle " + a.version}})
		},
	})
}
