package store

import (
	"context"
	"slices"
)

func (s *Snapshot) columns() []column {
	return slices.Concat(s.Object.columns(), s.ownerColumns(), s.storageColumns(), []column{{"host_id", &s.HostID}, {"sandbox_id", &s.SandboxID}})
}

// FilterSnapshots is Snapshots.List for one sandbox, or for all if that is empty.
func (s *Store) FilterSnapshots(ctx context.Context, team, sandbox string, page Page) ([]*Snapshot, string, error) {
	where := s.Snapshots.reachedBy(team, UserOf(ctx))
	if sandbox != "" {
		where.and("sandbox_id = ?", sandbox)
	}
	return s.Snapshots.list(ctx, where, page)
}

// SnapshotsOf returns a sandbox's snapshots, newest first.
func (s *Store) SnapshotsOf(ctx context.Context, sandbox string) ([]*Snapshot, error) {
	return s.Snapshots.query(ctx, s.reader, new(clause).and("sandbox_id = ?", sandbox), " ORDER BY created_at DESC")
}
