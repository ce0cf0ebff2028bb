package compat

import (
	"cmp"
	"crypto/rand"
	"net/http"
	"slices"

	"github.com/ingle-sh/ingle/appliance/api"
)

const snapshotKind = "mem+fs"

func showSnapshot(snap *api.Snapshot) object {
	shown := object{
		"id": snap.ID, "name": nil, "sandbox_id": snap.SandboxID, "template_id": snap.TemplateID, "kind": snapshotKind, "status": "ready",
		"size_bytes": snap.StoredBytes, "created_at": stamp(snap.CreatedAt), "ready_at": stamp(snap.CreatedAt),
		"resources": object{"vcpu_count": snap.VCPU, "memory_mib": snap.MemoryMiB, "disk_mib": snap.DiskMiB},
	}
	if _, name := splitSnapshotName(snap.Name); name != "" {
		shown["name"] = name
	}
	return shown
}

func (c *call) createSnapshot() error {
	var req struct {
		Kind           string `json:"kind"`
		Name           string `json:"name"`
		IdempotencyKey string `json:"idempotency_key"`
	}
	if err := c.decode(&req); err != nil {
		return err
	}
	if cmp.Or(req.Kind, snapshotKind) != snapshotKind {
		return api.Invalid("kind", "%.40q is not a kind that Ingle takes; use %s", req.Kind, snapshotKind)
	}
	sb, err := c.client.GetSandbox(c.ctx, c.ref)
	if err != nil {
		return err
	}
	tag := tagOf(sb.ID + cmp.Or(req.IdempotencyKey, rand.Text()))
	name, err := snapshotName(tag, req.Name)
	if err != nil {
		return err
	}
	unlock, err := c.edits.Lock(c.ctx, sb.ID+tag)
	if err != nil {
		return err
	}
	defer unlock()

	earlier, err := c.client.ListSnapshots(c.ctx, sb.ID)
	if err != nil {
		return err
	}
	for _, snap := range earlier {
		if its, _ := splitSnapshotName(snap.Name); its == tag {
			return c.reply(http.StatusOK, showSnapshot(&snap))
		}
	}
	snap, err := c.client.CreateSnapshot(c.ctx, api.SnapshotSpec{Name: name, Sandbox: sb.ID})
	if err != nil {
		return err
	}
	return c.reply(http.StatusCreated, showSnapshot(snap))
}

func (c *call) listSnapshots() error {
	snapshots, err := c.client.ListSnapshots(c.ctx, c.ref)
	if err != nil {
		return err
	}
	slices.SortStableFunc(snapshots, func(a, b api.Snapshot) int { return b.CreatedAt.Compare(a.CreatedAt) })
	shown := make([]object, len(snapshots))
	for i := range snapshots {
		shown[i] = showSnapshot(&snapshots[i])
	}
	return replyWindow(c, shown)
}

func (c *call) getSnapshot() error {
	snap, err := c.client.GetSnapshot(c.ctx, c.ref)
	if err != nil {
		return err
	}
	return c.reply(http.StatusOK, showSnapshot(snap))
}

func (c *call) renameSnapshot() error {
	var req struct {
		Name string `json:"name"`
	}
	if err := c.decode(&req); err != nil {
		return err
	}
	if req.Name == "" {
		return api.Invalid("name", "is required")
	}
	snap, err := c.client.GetSnapshot(c.ctx, c.ref)
	if err != nil {
		return err
	}
	tag, _ := splitSnapshotName(snap.Name)
	name, err := snapshotName(cmp.Or(tag, tagOf(snap.ID)), req.Name)
	if err != nil {
		return err
	}
	if snap, err = c.client.UpdateSnapshot(c.ctx, snap.ID, api.SnapshotUpdate{Name: &name}); err != nil {
		return err
	}
	return c.reply(http.StatusOK, showSnapshot(snap))
}

func (c *call) deleteSnapshot() error { return c.done(c.client.DeleteSnapshot(c.ctx, c.ref)) }
