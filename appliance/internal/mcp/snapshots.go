package mcp

import (
	"context"
	"time"

	"github.com/ingle-sh/ingle/appliance/api"
)

func snapshotTools() []tool {
	return []tool{
		define(tool{
			name: "fork_sandbox", title: "Fork a sandbox", effect: adds, openWorld: true, onSandbox: true,
			description: "Create a copy of the sandbox as it is now, with its files, running processes, secrets and egress rules.",
		}, func(ctx context.Context, c *call, in nameInput) (sandboxView, error) {
			return c.create(ctx, api.SandboxSpec{Name: in.Name, FromSandbox: c.sandbox})
		}),
		define(tool{
			name: "create_snapshot", title: "Snapshot a sandbox", effect: adds, onSandbox: true,
			description: "Save the sandbox's files and memory as a snapshot, which outlives it. create_sandbox starts from one with from_snapshot.",
		}, createSnapshot),
		define(tool{
			name: "list_snapshots", title: "List snapshots", effect: reads,
			description: "List the team's snapshots, by name.",
		}, listSnapshots),
	}
}

type nameInput struct {
	Name string `json:"name,omitempty" jsonschema:"The new one's name; made up if absent"`
}

type snapshotView struct {
	ID        string    `json:"id"`
	Name      string    `json:"name"`
	SandboxID string    `json:"sandbox_id"`
	HasMemory bool      `json:"has_memory"`
	CreatedAt time.Time `json:"created_at"`
}

func describeSnapshot(s api.Snapshot) snapshotView {
	return snapshotView{ID: s.ID, Name: s.Name, SandboxID: s.SandboxID, HasMemory: s.HasMemory, CreatedAt: s.CreatedAt}
}

func createSnapshot(ctx context.Context, c *call, in nameInput) (snapshotView, error) {
	snapshot, err := c.CreateSnapshot(ctx, api.SnapshotSpec{Name: in.Name, Sandbox: c.sandbox})
	if err != nil {
		return snapshotView{}, err
	}
	return describeSnapshot(*snapshot), nil
}

type listSnapshotsInput struct {
	Sandbox string `json:"sandbox,omitempty" jsonschema:"Only this sandbox's. Give a deleted one by its ID"`
	paging
}

func listSnapshots(ctx context.Context, c *call, in listSnapshotsInput) (page[snapshotView], error) {
	all, err := c.ListSnapshots(ctx, in.Sandbox)
	if err != nil {
		return page[snapshotView]{}, err
	}
	return pageOf(all, in.paging, func(s api.Snapshot) string { return s.Name }, describeSnapshot)
}
