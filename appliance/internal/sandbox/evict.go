package sandbox

import (
	"context"
	"errors"
	"time"

	"github.com/ingle-sh/ingle/appliance/internal/parcel"
	"github.com/ingle-sh/ingle/appliance/internal/store"
)

// A host gives up its files only once it has read their upload back.
// One that is damaged is made again from them.

// evict leaves to the bucket the files that it has had, unchanged, since a time.
func (s *Service) evict(ctx context.Context, since time.Time) error {
	snapshots, sandboxes, err := s.Store.Rested(ctx, s.HostID, since)
	for _, seen := range sandboxes {
		if !seen.WakeAt.IsZero() {
			continue
		}
		if failure := s.readBack(ctx, seen); failure != nil {
			return errors.Join(err, failure)
		}
		_, failure := s.own(ctx, seen.TeamID, seen.ID, func(ctx context.Context, o *owner) error {
			if r := o.record; !r.Uploaded || r.Away || r.RestedAt.After(since) || !r.WakeAt.IsZero() {
				return nil
			}
			return o.transfer(ctx, s.HostID)
		})
		err = errors.Join(err, unlessOvertaken(failure))
	}
	for _, r := range snapshots {
		check := s.Parcels.Check
		if r.Checkpoint {
			check = s.Parcels.Vouch // there are many, and each is soon outdated
		}
		failure := check(ctx, r.TeamID, r.Upload.Parcel.ID)
		switch {
		case failure == nil || !s.snapshotHome(r.ID).HasDisk():
			failure = s.Store.DropSnapshotFiles(ctx, r, false)
			s.straysDue.Ring()
		case !errors.Is(failure, parcel.ErrDamaged):
			return errors.Join(err, failure)
		default:
			s.Log.WarnContext(ctx, "a damaged upload is made again", "snapshot", r.Name, "cause", failure)
			failure = s.outdateSnapshot(ctx, r)
			s.uploader.due.Ring()
		}
		err = errors.Join(err, unlessOvertaken(failure))
	}
	return err
}

// readBack leaves a sandbox that has files here uploaded only if all of its upload
// is good. It owns nothing while it asks, so an outage holds up no call.
func (s *Service) readBack(ctx context.Context, seen *store.Sandbox) error {
	if !seen.Uploaded || seen.Away {
		return nil
	}
	damage := s.Parcels.Check(ctx, seen.TeamID, seen.Upload.Parcel.ID)
	if !errors.Is(damage, parcel.ErrDamaged) {
		return damage
	}
	_, err := s.own(ctx, seen.TeamID, seen.ID, func(ctx context.Context, o *owner) error {
		if !o.record.Uploaded || o.needsFetching() || o.record.Upload.Parcel.ID != seen.Upload.Parcel.ID {
			return nil
		}
		s.Log.WarnContext(ctx, "a damaged upload is made again", "sandbox", seen.Name, "cause", damage)
		return o.save(ctx, func(r *store.Sandbox) { r.Uploaded = false })
	})
	return unlessOvertaken(err)
}
