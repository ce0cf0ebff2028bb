package cli

import (
	"context"
	"slices"
	"time"

	"github.com/spf13/cobra"

	"github.com/ingle-sh/ingle/appliance/api"
	"github.com/ingle-sh/ingle/appliance/client"
)

func (a *app) snapshotCommand() *cobra.Command {
	return group("snapshot", "snapshots", "Take and manage snapshots of sandboxes",
		a.snapshotCreateCommand(),
		a.snapshotListCommand(),
		objectCommand(a, "get", "Describe a snapshot", (*client.Client).GetSnapshot, snapshotDetails),
		a.snapshotUpdateCommand(),
		a.snapshotRenameCommand(),
		a.deleteCommand("snapshot", "Delete snapshots; their forks carry on", (*client.Client).DeleteSnapshot),
	)
}

func (a *app) snapshotCreateCommand() *cobra.Command {
	cmd := a.withJSON(&cobra.Command{
		Use:   "create SANDBOX [NAME]",
		Short: "Snapshot a sandbox's memory and disk",
		Long:  "Snapshot a sandbox's memory and disk, without waking or pausing it. Without NAME,\none is made up. A snapshot outlives its sandbox.",
		Args:  argCount(1, 2),
	})
	var spec api.SnapshotSpec
	addOwnerFlag(cmd, &spec.Owner)
	return a.withClient(cmd, func(ctx context.Context, c *client.Client, args []string) error {
		spec.Sandbox = args[0]
		if len(args) == 2 {
			spec.Name = args[1]
		}
		s, err := c.CreateSnapshot(ctx, spec)
		if err != nil {
			return err
		}
		return a.print(s, snapshotTable(*s))
	})
}

func (a *app) snapshotListCommand() *cobra.Command {
	cmd := a.withJSON(&cobra.Command{Use: "list", Short: "List snapshots", Args: argCount(0, 0)})
	sandbox := cmd.Flags().String("sandbox", "", "only those of the sandbox `NAME`; give a deleted one by its ID")
	return a.withClient(cmd, func(ctx context.Context, c *client.Client, _ []string) error {
		snapshots, err := c.ListSnapshots(ctx, *sandbox)
		if err != nil {
			return err
		}
		hint := "No snapshots yet. Take one with: ingle snapshot create SANDBOX"
		if *sandbox != "" {
			hint = "That sandbox has no snapshots. See them all with: ingle snapshot list"
		}
		return a.printList(snapshots, snapshotTable(snapshots...), hint)
	})
}

func (a *app) snapshotUpdateCommand() *cobra.Command {
	cmd := a.withJSON(&cobra.Command{Use: "update NAME", Short: "Hand a snapshot to another owner", Args: argCount(1, 1)})
	var owner string
	addOwnerFlag(cmd, &owner)
	require(cmd, "owner")
	return a.withClient(cmd, func(ctx context.Context, c *client.Client, args []string) error {
		s, err := c.UpdateSnapshot(ctx, args[0], api.SnapshotUpdate{Owner: &owner})
		if err != nil {
			return err
		}
		return a.print(s, snapshotDetails(*s))
	})
}

func (a *app) snapshotRenameCommand() *cobra.Command {
	cmd := a.withJSON(&cobra.Command{
		Use:   "rename NAME NEW_NAME",
		Short: "Rename a snapshot",
		Long:  "Rename a snapshot. A renamed checkpoint is kept until it is deleted.",
		Args:  argCount(2, 2),
	})
	return a.withClient(cmd, func(ctx context.Context, c *client.Client, args []string) error {
		s, err := c.UpdateSnapshot(ctx, args[0], api.SnapshotUpdate{Name: &args[1]})
		if err != nil {
			return err
		}
		return a.print(s, snapshotTable(*s))
	})
}

func (a *app) rollbackCommand() *cobra.Command {
	cmd := a.withJSON(&cobra.Command{
		Use:   "rollback SANDBOX SNAPSHOT",
		Short: "Take a sandbox back to a snapshot",
		Long: "Take a sandbox back to a snapshot of it, or to the one that it was forked from.\n" +
			"All that it has done since is discarded. A running sandbox runs on from there.",
		Args: argCount(2, 2),
	})
	return a.withClient(cmd, func(ctx context.Context, c *client.Client, args []string) error {
		sb, err := c.RollBackSandbox(ctx, args[0], args[1])
		if err != nil {
			return err
		}
		return a.print(sb, sandboxRow(*sb))
	})
}

func snapshotTable(snapshots ...api.Snapshot) table {
	t := table{{"NAME", "SANDBOX", "KIND", "HOLDS", "STORED", "OWNER", "AGE"}}
	for _, s := range snapshots {
		t.row(s.Name, s.Sandbox, snapshotKind(s), snapshotContent(s), formatBytes(s.StoredBytes), s.OwnerName, formatAge(time.Since(s.CreatedAt)))
	}
	if slices.ContainsFunc(snapshots, func(s api.Snapshot) bool { return s.Storage.Uploaded }) {
		t[0] = append(t[0], "STORAGE")
		for i, s := range snapshots {
			t[i+1] = append(t[i+1], formatStorage(s.Storage))
		}
	}
	return t
}

func snapshotDetails(s api.Snapshot) table {
	var t table
	t.field("Name", s.Name)
	t.field("ID", s.ID)
	t.field("Owner", s.OwnerName)
	t.field("Sandbox", s.Sandbox)
	t.field("Sandbox ID", s.SandboxID)
	t.field("Kind", snapshotKind(s))
	t.field("Holds", snapshotContent(s))
	t.field("Template ID", s.TemplateID)
	t.field("Template version", formatCount(s.TemplateVersion))
	t.size(s.Size)
	t.field("Stored", formatBytes(s.StoredBytes))
	t.storage(s.Storage)
	t.field("Created", formatTime(s.CreatedAt))
	return t
}

func snapshotKind(s api.Snapshot) string {
	if s.Checkpoint {
		return "checkpoint"
	}
	return "snapshot"
}

func snapshotContent(s api.Snapshot) string {
	if s.HasMemory {
		return "memory, disk"
	}
	return "disk"
}
