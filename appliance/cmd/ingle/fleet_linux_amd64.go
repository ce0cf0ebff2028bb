package main

import (
	"fmt"

	"github.com/spf13/cobra"

	"github.com/ingle-sh/ingle/appliance/internal/daemon"
)

func initFleetCommand() *cobra.Command {
	var at daemon.Location
	var keyFile string
	cmd := &cobra.Command{
		Use:   "init",
		Short: "Move this host's records into an empty PostgreSQL database",
		Long: "Move this host's records from SQLite into the empty PostgreSQL database that --database-url names.\n" +
			"Stop the appliance first; its sandboxes run on. A move that is interrupted can be run again.\n\n" +
			"A new fleet needs no command: its first host sets the database up.",
		Args: cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			moved, err := daemon.InitFleet(cmd.Context(), at, keyFile)
			if err == nil {
				fmt.Fprintf(cmd.OutOrStdout(), "The records of installation %s are in PostgreSQL. Their SQLite file is kept as %s\n"+
					"Start this appliance with that database and a --bucket. Then start other hosts with the same two, and a copy of its master key.\n",
					moved.InstallationID, moved.KeptFile)
			}
			return err
		},
	}
	addLocationFlags(cmd, &at)
	addMasterKeyFlag(cmd, &keyFile)
	return cmd
}

func bucketMovedCommand() *cobra.Command {
	var at daemon.Location
	var bucket daemon.BucketOptions
	cmd := &cobra.Command{
		Use:   "moved",
		Short: "Record, on a host, that --bucket takes the place of the installation's bucket",
		Long: "Record that --bucket is the installation's bucket, so that hosts start with it. Stop every appliance first.\n" +
			"Hosts then upload again all that they have. The rest is lost unless you have copied the old bucket's objects.",
		Args: cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			moved, err := daemon.BucketMoved(cmd.Context(), at, bucket)
			if err == nil {
				fmt.Fprintf(cmd.OutOrStdout(), "The installation's bucket is now %s. Start every host with it, and each uploads again what it has.\n"+
					"On no host, and so lost unless their objects were copied: sandboxes %d, snapshots %d.\n", moved.Place, moved.Needs.Sandboxes, moved.Needs.Snapshots)
			}
			return err
		},
	}
	addLocationFlags(cmd, &at)
	addBucketFlags(cmd, &bucket)
	return cmd
}
