package main

import (
	"fmt"

	"github.com/spf13/cobra"

	"github.com/ingle-sh/ingle/appliance/internal/daemon"
)

func bucketMovedCommand() *cobra.Command {
	var at daemon.Location
	var bucket daemon.BucketOptions
	cmd := &cobra.Command{
		Use:   "moved",
		Short: "Record, on a host, that the bucket's objects have been copied to --bucket",
		Long: "Record that all of the installation's objects are now in --bucket, so that hosts start with it.\n" +
			"Stop every appliance first, and copy the objects yourself: this command does not, and takes your word for it.",
		Args: cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			place, err := daemon.BucketMoved(cmd.Context(), at, bucket)
			if err == nil {
				fmt.Fprintf(cmd.OutOrStdout(), "The installation's bucket is now %s. Start every host with it.\n", place)
			}
			return err
		},
	}
	addLocationFlags(cmd, &at)
	addBucketFlags(cmd, &bucket)
	return cmd
}
