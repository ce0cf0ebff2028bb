package cli

import (
	"cmp"
	"context"
	"fmt"
	"strconv"

	"github.com/spf13/cobra"

	"github.com/ingle-sh/ingle/appliance/client"
)

func (a *app) bucketCommand() *cobra.Command {
	return group("bucket", "buckets", "Look after the installation's object storage", a.bucketStatusCommand(), a.bucketCollectCommand())
}

func (a *app) bucketStatusCommand() *cobra.Command {
	cmd := a.withJSON(&cobra.Command{Use: "status", Short: "Show what the bucket holds, and why it last failed", Args: argCount(0, 0)})
	return a.withClient(cmd, func(ctx context.Context, c *client.Client, _ []string) error {
		bucket, err := c.GetBucket(ctx)
		if err != nil {
			return err
		}
		var t table
		t.field("Bucket", cmp.Or(bucket.URL, "none; the appliance's --bucket sets one"))
		if bucket.URL != "" {
			t.field("Chunks", strconv.FormatInt(bucket.Chunks, 10))
			t.field("Stored", formatBytes(bucket.StoredBytes))
			t.field("Status", splitLines(bucket.StatusMessage)...)
		}
		return a.print(bucket, t)
	})
}

func (a *app) bucketCollectCommand() *cobra.Command {
	cmd := a.withJSON(&cobra.Command{Use: "collect", Short: "Remove from the bucket what nothing refers to, and wait until that is done", Args: argCount(0, 0)})
	return a.withClient(cmd, func(ctx context.Context, c *client.Client, _ []string) error {
		removed, err := c.CollectBucket(ctx)
		if err != nil {
			return err
		}
		return a.print(removed, table{{fmt.Sprintf("Objects removed: %d (%s)", removed.RemovedObjects, formatBytes(removed.RemovedBytes))}})
	})
}
