package main

import (
	"encoding/json"
	"errors"
	"fmt"
	"slices"

	"github.com/spf13/cobra"

	"github.com/ingle-sh/ingle/appliance/internal/daemon"
	"github.com/ingle-sh/ingle/appliance/internal/doctor"
	"github.com/ingle-sh/ingle/appliance/internal/image"
	"github.com/ingle-sh/ingle/appliance/internal/vmm/firecracker/release"
	"github.com/ingle-sh/ingle/templates"
)

// hostCommands are those that work on the host itself, not through the API.
func hostCommands() []*cobra.Command {
	return []*cobra.Command{
		serveCommand(),
		group("config", "Work with this host's configuration", checkConfigCommand()),
		configured(doctorCommand()),
		group("firecracker", "Manage this host's Firecracker", installCommand()),
		group("builtin", "Prepare built-in templates for hosts with no network", exportCommand()),
		group("key", "Manage API keys", configured(resetKeyCommand())),
		group("fleet", "Turn this host into a fleet", configured(initFleetCommand())),
		group("bucket", "Look after the bucket", configured(bucketMovedCommand())),
		masterKeyCommand(),
		backupCommand(),
		restoreCommand(),
	}
}

func group(name, summary string, commands ...*cobra.Command) *cobra.Command {
	cmd := &cobra.Command{Use: name, Short: summary}
	cmd.AddCommand(commands...)
	return cmd
}

func doctorCommand() *cobra.Command {
	var setup doctor.Setup
	var database daemon.DatabaseOptions
	var bucket daemon.BucketOptions
	var asJSON bool
	cmd := &cobra.Command{
		Use:   "doctor",
		Short: "Say what this host lacks and how to get it",
		Args:  cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			if err := daemon.CheckVMM(setup.VMM); err != nil {
				return err
			}
			var findings []doctor.Finding
			report := func(f doctor.Finding) {
				if findings = append(findings, f); !asJSON {
					fmt.Fprintf(cmd.OutOrStdout(), "%-8s %-17s %s\n", f.Status, f.Check, f.Detail)
				}
			}
			doctor.Examine(cmd.Context(), setup, report)
			daemon.Examine(cmd.Context(), daemon.Location{DataDir: setup.DataDir, Database: database}, bucket, report)
			var err error
			if asJSON {
				err = json.NewEncoder(cmd.OutOrStdout()).Encode(findings)
			}
			if slices.ContainsFunc(findings, func(f doctor.Finding) bool { return f.Status == doctor.Missing }) {
				err = errors.New("this host cannot run the appliance until it has what is marked missing")
			}
			return err
		},
	}
	addSetupFlags(cmd, &setup)
	addDatabaseFlags(cmd, &database)
	addBucketFlags(cmd, &bucket)
	cmd.Flags().BoolVar(&asJSON, "json", false, "print JSON")
	return cmd
}

func installCommand() *cobra.Command {
	var from, binDir string
	cmd := &cobra.Command{
		Use:   "install",
		Short: "Install Firecracker " + release.Version + " and its jailer, checksum verified",
		Args:  cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			fmt.Fprintf(cmd.ErrOrStderr(), "Installing Firecracker %s...\n", release.Version)
			if err := release.Pinned().Install(cmd.Context(), from, binDir); err != nil {
				return err
			}
			fmt.Fprintf(cmd.OutOrStdout(), "Installed firecracker and jailer %s in %s\n", release.Version, binDir)
			return nil
		},
	}
	cmd.Flags().StringVar(&from, "from", "", "`URL or file` of the official release archive (default: the project's download page)")
	cmd.Flags().StringVar(&binDir, "bin-dir", "/usr/local/bin", "`directory` to install into")
	return cmd
}

func exportCommand() *cobra.Command {
	var builtins image.Builtins
	cmd := &cobra.Command{
		Use:   "export NAME FILE",
		Short: "Build a built-in template's root from package mirrors, for serve's --builtin-dir",
		Args:  cobra.ExactArgs(2),
		RunE: func(cmd *cobra.Command, args []string) error {
			builtin, ok := templates.Lookup(args[0])
			if !ok {
				var names []string
				for _, t := range templates.All() {
					names = append(names, t.Name)
				}
				return fmt.Errorf("%q is not a built-in template; use one of %v", args[0], names)
			}
			builtins.Pull.Progress = func(status string) { fmt.Fprintln(cmd.ErrOrStderr(), status) }
			return builtins.Export(cmd.Context(), builtin, args[1], cmd.ErrOrStderr())
		},
	}
	addMirrorFlags(cmd, &builtins.Mirrors)
	return cmd
}

func resetKeyCommand() *cobra.Command {
	var at daemon.Location
	cmd := &cobra.Command{
		Use:   "reset",
		Short: "Replace the first API key, on the host, when it is lost or has leaked",
		Args:  cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			file, err := daemon.ResetKey(cmd.Context(), at)
			if err == nil {
				fmt.Fprintf(cmd.OutOrStdout(), "The old key no longer works. The new one is in %s\n", file)
			}
			return err
		},
	}
	addLocationFlags(cmd, &at)
	return cmd
}
