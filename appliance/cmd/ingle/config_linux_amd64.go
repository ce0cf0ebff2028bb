package main

import (
	"encoding/json"
	"fmt"
	"os"
	"text/tabwriter"

	"github.com/spf13/cobra"

	"github.com/ingle-sh/ingle/appliance/internal/config"
	"github.com/ingle-sh/ingle/appliance/internal/daemon"
)

// configured has a command take the flags that it shares with serve from the
// environment and the configuration file too.
func configured(cmd *cobra.Command) *cobra.Command {
	run := cmd.RunE
	return withSources(cmd, func(args []string, _ config.Sources) error { return run(cmd, args) })
}

func withSources(cmd *cobra.Command, run func(args []string, sources config.Sources) error) *cobra.Command {
	cmd.Flags().String(config.FileFlag, config.DefaultFile, "YAML `file` of settings, also named by $"+config.Variable(config.FileFlag)+"; empty for none")
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		schema := &cobra.Command{}
		addSettings(schema, &daemon.Options{})
		sources, err := config.Apply(cmd.Flags(), schema.Flags(), os.Getenv)
		if err != nil {
			return err
		}
		return sources.Explain(run(args, sources))
	}
	return cmd
}

func checkConfigCommand() *cobra.Command {
	var opts daemon.Options
	var asJSON bool
	cmd := &cobra.Command{
		Use:   "check",
		Short: "Check the settings that serve would use, and list each with its source",
		Args:  cobra.NoArgs,
	}
	addSettings(cmd, &opts)
	cmd.Flags().BoolVar(&asJSON, "json", false, "print JSON")
	return withSources(cmd, func(_ []string, sources config.Sources) error {
		if err := daemon.Check(opts); err != nil {
			return err
		}
		settings := sources.List(cmd.Flags())
		if asJSON {
			return json.NewEncoder(cmd.OutOrStdout()).Encode(settings)
		}
		table := tabwriter.NewWriter(cmd.OutOrStdout(), 0, 0, 2, ' ', 0)
		fmt.Fprintln(table, "SETTING\tSOURCE\tVALUE")
		for _, s := range settings {
			fmt.Fprintf(table, "%s\t%s\t%s\n", s.Name, s.Source, s.Value)
		}
		return table.Flush()
	})
}
