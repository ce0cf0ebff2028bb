package sandbox

import (
	"context"
	"errors"
	"time"

	"github.com/ingle-sh/ingle/appliance/api"
	"github.com/ingle-sh/ingle/appliance/internal/parcel"
	"github.com/ingle-sh/ingle/appliance/internal/snapshot"
	"github.com/ingle-sh/ingle/appliance/internal/store"
	"github.com/ingle-sh/ingle/appliance/internal/vmm"
)

// An upload owns nothing while it sends, so a slow bucket holds up no call. The
// record says afterwards whether what was sent is still the sandbox's state.

// errOutdated means that a sandbox's files changed while they were uploaded.
var errOutdated = errors.New("the sandbox changed during its upload")

func vmmOf(info vmm.Info) store.VMM {
	return store.VMM{Name: info.Name, Version: info.Version, CPU: info.CPU}
}

// savedBy returns what saved a home's memory, or zero if it has none.
func savedBy(home snapshot.Home) store.VMM {
	saved, err := home.Manifest()
	if err != nil {
		return store.VMM{}
	}
	return vmmOf(saved.VMM)
}

// order lists a home's files for the bucket. base is an earlier upload of much the same, if there is one.
func order(team string, home snapshot.Home, root string, saved *snapshot.Manifest, base string) (parcel.Order, error) {
	files, err := home.Files(root, saved)
	o := parcel.Order{Team: team, Base: base}
	for _, f := range files {
		o.Files = append(o.Files, parcel.File(f))
	}
	return o, err
}

// baseFor returns the parcel that a sandbox's next upload is likely to share most with, if there is one.
func (s *Service) baseFor(ctx context.Context, team, sandboxID string) string {
	r, err := s.Store.Sandboxes.Get(ctx, team, sandboxID)
	if err != nil {
		return "" // it only saves work
	}
	if points, _ := s.savepoints(ctx, r); len(points) > 0 {
		return points[0].Parcel.ID
	}
	return ""
}

// pack describes a paused or stopped sandbox for the bucket.
func (o *owner) pack(base string) (_ parcel.Order, _ *store.Upload, err error) {
	r := o.record
	upload := &store.Upload{
		SavedAt: r.UpdatedAt, HasMemory: r.MemorySaved, Unflushed: r.Unflushed, Origin: r.Origin, Size: r.Size,
		Applied: r.Preparation.Applied, SetupVersion: r.Preparation.SetupVersion,
	}
	var saved *snapshot.Manifest
	if !r.MemorySaved {
		err = o.home.TakeRoot(r.Origin.Moves)
	} else if saved, err = o.home.Manifest(); err == nil {
		upload.VMM = vmmOf(saved.VMM)
	}
	if err != nil {
		return parcel.Order{}, nil, err
	}
	files, err := order(r.TeamID, o.home, r.Origin.RootSHA256, saved, base)
	return files, upload, err
}

func (o *owner) noteUpload(ctx context.Context, upload *store.Upload, p store.Parcel) error {
	upload.Parcel = p
	return o.save(ctx, func(r *store.Sandbox) {
		r.Upload, r.Uploaded, r.RestedAt, r.RecoveryPointAt = upload, true, store.Now(), upload.SavedAt
	})
}

// steerUpload follows a write of the record.
func (o *owner) steerUpload(before *store.Sandbox) {
	if abort := o.peek(o.slot).abortUpload; abort != nil && o.record.Revision != before.Revision {
		abort(errOutdated)
	}
	if down(o.record) && !o.record.Uploaded {
		o.uploader.due.Ring()
	}
}

// uploadNow uploads a paused or stopped sandbox without letting go of it.
func (o *owner) uploadNow(ctx context.Context, base string) error {
	if o.record.Uploaded {
		return nil
	}
	files, upload, err := o.pack(base)
	if err != nil {
		return err
	}
	return o.Parcels.Put(o.life, files, func(p store.Parcel) error { return o.noteUpload(ctx, upload, p) })
}

// uploadSandbox uploads a sandbox if it is still paused or stopped, and gives up if it changes.
func (s *Service) uploadSandbox(ctx context.Context, seen *store.Sandbox) error {
	ctx, abort := context.WithCancelCause(ctx)
	defer abort(nil)
	held, drop := s.hold(seen.ID)
	defer drop()
	defer s.edit(held, func(s *slot) { s.abortUpload = nil })
	var files parcel.Order
	var upload *store.Upload
	packed, err := s.own(ctx, seen.TeamID, seen.ID, func(ctx context.Context, o *owner) (err error) {
		if !down(o.record) || o.record.Uploaded {
			return errOutdated
		}
		s.edit(held, func(s *slot) { s.abortUpload = abort })
		files, upload, err = o.pack(s.baseFor(ctx, seen.TeamID, seen.ID))
		return err
	})
	if err == nil {
		err = s.Parcels.Put(ctx, files, func(p store.Parcel) error {
			_, err := s.own(ctx, seen.TeamID, seen.ID, func(ctx context.Context, o *owner) error {
				if o.record.Revision != packed.Revision || o.record.Tenure != packed.Tenure {
					return errOutdated
				}
				return o.noteUpload(ctx, upload, p)
			})
			return err
		})
	}
	if errors.Is(err, errOutdated) || errors.Is(context.Cause(ctx), errOutdated) {
		return nil
	}
	return err
}

func (s *Service) uploadSnapshot(ctx context.Context, r *store.Snapshot) error {
	home := s.snapshotHome(r.ID)
	upload := &store.Upload{HasMemory: r.HasMemory, VMM: r.VMM, Origin: r.Origin, Size: r.Size, Applied: r.Applied, SetupVersion: r.SetupVersion}
	if r.Upload != nil {
		// It is being replaced, perhaps because it is damaged.
		if err := s.Parcels.Check(ctx, r.TeamID, r.Upload.Parcel.ID); err != nil && !errors.Is(err, parcel.ErrDamaged) {
			return err
		}
	}
	var files parcel.Order
	err := s.withSnapshot(ctx, r.TeamID, r.ID, func(ctx context.Context, r *store.Snapshot) error {
		if r.Uploaded {
			return errOutdated
		}
		if err := home.Promote(); err != nil {
			return err
		}
		saved, err := home.Manifest()
		if err != nil {
			return err
		}
		if upload.SavedAt = saved.SavedAt.Truncate(time.Microsecond); r.HasMemory {
			upload.VMM = vmmOf(saved.VMM)
		}
		files, err = order(r.TeamID, home, r.Origin.RootSHA256, saved, s.baseFor(ctx, r.TeamID, r.SandboxID))
		return err
	})
	if errors.Is(err, errOutdated) {
		return nil
	}
	if err != nil {
		return err
	}
	err = s.Parcels.Put(ctx, files, func(p store.Parcel) (err error) {
		upload.Parcel = p
		r, err = s.Store.Snapshots.Update(ctx, r.TeamID, r.ID, func(r *store.Snapshot) error {
			r.Upload, r.Uploaded, r.RestedAt = upload, true, store.Now()
			return nil
		})
		return err
	})
	if err != nil || !r.Checkpoint {
		return err
	}
	_, err = s.own(ctx, r.TeamID, r.SandboxID, func(ctx context.Context, o *owner) error {
		if !upload.SavedAt.After(o.record.RecoveryPointAt) {
			return nil
		}
		return errors.Join(o.save(ctx, func(r *store.Sandbox) { r.RecoveryPointAt = upload.SavedAt }), o.trimCheckpoints(ctx))
	})
	return err
}

// Collect removes from the bucket what no record refers to.
func (s *Service) Collect(ctx context.Context) (api.Collection, error) {
	if s.Parcels == nil {
		return api.Collection{}, api.Errorf(api.CodeConflict, "the installation has no bucket; start the appliance with --bucket")
	}
	return s.Parcels.Collect(ctx, func(ctx context.Context) ([]string, error) {
		states, err := s.Store.StateParcels(ctx)
		if err != nil {
			return nil, err
		}
		templates, err := s.Templates.LiveParcels(ctx)
		return append(states, templates...), err
	})
}

// Bucket describes the installation's object storage.
func (s *Service) Bucket(ctx context.Context) (api.Bucket, error) {
	if s.Parcels == nil {
		return api.Bucket{}, nil
	}
	return s.Parcels.Status(ctx)
}
