package sandbox

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/ingle-sh/ingle/appliance/api"
	"github.com/ingle-sh/ingle/appliance/internal/store"
)

// checkpoint takes a checkpoint, and only then drops the oldest.
func (o *owner) checkpoint(ctx context.Context) error {
	now := store.Now()
	name := fmt.Sprintf("checkpoint-%s-%s", o.record.ID[:8], now.Format("20060102T150405Z"))
	if _, err := o.Store.Snapshots.Get(ctx, o.record.TeamID, name); err == nil {
		return nil // it is still due a moment later, under another name
	}
	r := &store.Snapshot{Object: store.NewObject(o.record.TeamID, name), Sandbox: o.record.Name, Checkpoint: true}
	r.OwnerID, r.OwnerName = o.record.OwnerID, o.record.OwnerName
	has, keep, failure := o.countCheckpoints(ctx)
	if failure == nil {
		r.Replacing = has >= keep
		failure = o.snapshot(ctx, r, store.Claim{})
	}
	if failure != nil && o.record.CheckpointDue {
		// Its timers try again, since a failover depends on this one. The text alone keeps it out of the status.
		return errors.New("a checkpoint failed: " + failure.Error())
	}
	// Any other that fails is not tried again before the next is due.
	err := o.save(ctx, func(r *store.Sandbox) {
		r.CheckpointedAfter, r.CheckpointDue = o.Rates.usage(r, store.Now()).RunSeconds, false
	})
	if failure != nil {
		o.Log.Warn("a checkpoint failed", "sandbox", o.record.Name, "cause", failure)
	}
	if failure != nil || err != nil {
		return err
	}
	return o.pruneCheckpoints(ctx, keep)
}

// countCheckpoints returns how many the sandbox has, and how many it is to keep.
// With its team's quota used up it keeps as many as it has, so that they stay fresh.
func (o *owner) countCheckpoints(ctx context.Context) (has, keep int, err error) {
	earlier, err := o.Store.SnapshotsOf(ctx, o.record.ID)
	has = len(slices.DeleteFunc(earlier, func(r *store.Snapshot) bool { return !r.Checkpoint }))
	keep = cmp.Or(o.record.Controls.CheckpointKeep, api.DefaultCheckpointKeep)
	if 0 < has && has < keep && api.HasCode(o.Store.CheckQuota(ctx, o.record.TeamID, api.Quota{Snapshots: 1}), api.CodeQuotaExceeded) {
		keep = has
	}
	return has, keep, err
}

// trimCheckpoints drops those that were kept only until a newer one was uploaded.
func (o *owner) trimCheckpoints(ctx context.Context) error {
	return o.pruneCheckpoints(ctx, cmp.Or(o.record.Controls.CheckpointKeep, api.DefaultCheckpointKeep))
}

// pruneCheckpoints keeps the newest checkpoints. Unless that is none, it also keeps
// the newest that is uploaded and one that is on its way, however far uploads lag.
func (o *owner) pruneCheckpoints(ctx context.Context, keep int) error {
	snapshots, err := o.Store.SnapshotsOf(ctx, o.record.ID)
	protects, uploaded := keep > 0, false
	for _, listed := range snapshots {
		failure := o.withSnapshot(ctx, listed.TeamID, listed.ID, func(ctx context.Context, r *store.Snapshot) error {
			if !r.Checkpoint {
				return nil
			}
			needed := protects && !uploaded && (r.Uploaded || o.uploader.isSending(r))
			uploaded = uploaded || r.Uploaded
			if keep--; keep >= 0 || needed {
				return nil
			}
			return o.deleteSnapshot(ctx, r)
		})
		if !api.HasCode(failure, api.CodeNotFound) {
			err = errors.Join(err, failure)
		}
	}
	return err
}

// loseCheckpoint follows a user's delete or rename of a snapshot, which may have been its
// sandbox's recovery point. Any host can do that, so this does not own the sandbox.
func (s *Service) loseCheckpoint(ctx context.Context, was *store.Snapshot) error {
	if !was.Checkpoint || !was.Uploaded {
		return nil
	}
	_, err := s.Store.Sandboxes.Update(ctx, was.TeamID, was.SandboxID, func(r *store.Sandbox) error {
		points, err := s.savepoints(ctx, r)
		if err != nil || !r.RecoveryPointAt.Equal(was.Upload.SavedAt) {
			return err
		}
		if r.RecoveryPointAt = (time.Time{}); len(points) > 0 {
			r.RecoveryPointAt = points[0].SavedAt
		}
		if r.CheckpointDue = r.Controls.Failover; r.CheckpointDue && r.State == api.SandboxRunning {
			r.DueAt = store.Now().UnixMicro()
		}
		return nil
	})
	return unlessOvertaken(err)
}
