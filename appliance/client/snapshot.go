package client

import (
	"context"
	"net/http"
	"net/url"

	"github.com/ingle-sh/ingle/appliance/api"
)

const snapshotsPath = "/v1/snapshots"

func snapshotPath(ref string) string { return snapshotsPath + "/" + url.PathEscape(ref) }

// CreateSnapshot returns once a snapshot is durable. It neither wakes nor
// pauses the sandbox.
func (c *Client) CreateSnapshot(ctx context.Context, spec api.SnapshotSpec) (*api.Snapshot, error) {
	return call[api.Snapshot](ctx, c, request{method: http.MethodPost, path: snapshotsPath, json: spec, create: true})
}

// GetSnapshot returns a snapshot.
func (c *Client) GetSnapshot(ctx context.Context, ref string) (*api.Snapshot, error) {
	return call[api.Snapshot](ctx, c, request{method: http.MethodGet, path: snapshotPath(ref)})
}

// ListSnapshots returns, by name, the snapshots of a sandbox or, if sandbox is
// empty, all of them. A deleted sandbox can be given by its ID.
func (c *Client) ListSnapshots(ctx context.Context, sandbox string) ([]api.Snapshot, error) {
	return list[api.Snapshot](ctx, c, snapshotsPath, params("sandbox", sandbox))
}

// UpdateSnapshot changes a snapshot.
func (c *Client) UpdateSnapshot(ctx context.Context, ref string, update api.SnapshotUpdate) (*api.Snapshot, error) {
	return call[api.Snapshot](ctx, c, request{method: http.MethodPatch, path: snapshotPath(ref), json: update})
}

// DeleteSnapshot deletes a snapshot. Its forks carry on.
func (c *Client) DeleteSnapshot(ctx context.Context, ref string) error {
	return c.do(ctx, request{method: http.MethodDelete, path: snapshotPath(ref)})
}

// RollBackSandbox takes a sandbox back to a snapshot, discarding all since.
func (c *Client) RollBackSandbox(ctx context.Context, ref, snapshot string) (*api.Sandbox, error) {
	return call[api.Sandbox](ctx, c, request{
		method: http.MethodPost, path: sandboxPath(ref) + "/rollback", json: api.RollbackRequest{Snapshot: snapshot}, once: true,
	})
}
