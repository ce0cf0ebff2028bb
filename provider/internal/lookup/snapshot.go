package lookup

import (
	"context"

	"github.com/hashicorp/terraform-plugin-framework/datasource"

	"github.com/ingle-sh/ingle/appliance/client"
	"github.com/ingle-sh/ingle/provider/internal/selection"
)

func snapshot() datasource.DataSource {
	return one("ingle_snapshot", "snapshot", "One snapshot or checkpoint.", snapshotResults(), (*client.Client).GetSnapshot)
}

func snapshots() datasource.DataSource {
	return &source[selection.Snapshots]{
		typeName: "ingle_snapshots", noun: "the snapshots", description: "The snapshots and checkpoints of one sandbox, or of all.",
		arguments: attributes{"sandbox": filter(selection.Sandbox)},
		results:   attributes{"snapshots": objects("All that match, by name.", snapshotResults())},
		fetch: func(ctx context.Context, c *client.Client, _ string, args selection.Snapshots) (any, error) {
			found, err := args.List(ctx, c)
			return map[string]any{"snapshots": found}, err
		},
	}
}

func snapshotResults() attributes {
	return merged(named(), ownership(), size(), attributes{
		"sandbox_id":       text("The ID of the sandbox that it was taken of."),
		"checkpoint":       flag("Whether a timer took it, and will delete it."),
		"has_memory":       flag("False for a snapshot of a stopped sandbox, whose forks boot from the disk."),
		"template_id":      text("The ID of that sandbox's template."),
		"template_version": whole("The version of that template."),
		"storage":          storage("the snapshot"),
		"stored_bytes":     whole("What it takes on the host, shared data included."),
	})
}
