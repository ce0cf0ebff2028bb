package sandbox

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"path/filepath"
	"strings"
	"time"

	"github.com/ingle-sh/ingle/appliance/api"
	"github.com/ingle-sh/ingle/appliance/internal/snapshot"
	"github.com/ingle-sh/ingle/appliance/internal/store"
)

// A snapshot's record and its files come and go in two steps. In between the
// files are in the home's Next, and the record decides what a start makes of them.

func (s *Service) snapshotHome(id string) snapshot.Home {
	return snapshot.Home(filepath.Join(s.SnapshotDir, id))
}

// CreateSnapshot snapshots a sandbox as it is, and returns the snapshot's ID.
func (s *Service) CreateSnapshot(ctx context.Context, caller store.Caller, spec api.SnapshotSpec, claim store.Claim) (string, error) {
	owned, err := s.Store.NewOwned(ctx, caller, spec.Owner)
	if err != nil {
		return "", err
	}
	r := &store.Snapshot{Object: store.NewObject(caller.TeamID, spec.Name), Owned: owned, Sandbox: spec.Sandbox}
	r.Name = cmp.Or(r.Name, "snapshot-"+r.ID[:8])
	if err := api.CheckName(r.Name); err != nil {
		return "", err
	}
	source, err := s.Store.Sandboxes.Resolve(ctx, caller.TeamID, spec.Sandbox, "sandbox")
	if err != nil {
		return "", err
	}
	_, err = s.own(ctx, caller.TeamID, source.ID, func(ctx context.Context, o *owner) error { return o.snapshot(ctx, r, claim) })
	return r.ID, err
}

// snapshot fills in and records r.
func (o *owner) snapshot(ctx context.Context, r *store.Snapshot, claim store.Claim) (err error) {
	if err := o.Store.CheckQuota(ctx, r.TeamID, r.Growth(nil)); err != nil {
		return err
	}
	unlock, err := o.owners.Lock(ctx, r.ID)
	if err != nil {
		return err
	}
	defer unlock()
	home, taking := o.snapshotHome(r.ID), passage{action: api.ActionSnapshot, target: r.ID, since: time.Now()}
	r.HostID, r.SandboxID = o.HostID, o.record.ID
	if r.Source, err = o.copyTo(ctx, home.Next()); err == nil {
		r.CreatedAt, r.UpdatedAt, r.StoredBytes, r.SetupVersion = store.Now(), store.Now(), home.Next().StoredBytes(), o.record.Preparation.SetupVersion
		err = o.Store.Snapshots.Insert(ctx, r, claim)
	}
	if err != nil {
		return errors.Join(err, home.Next().Remove())
	}
	err = home.Promote()
	o.uploader.due.Ring()
	o.Audit.Record(ctx, subjectOf(o.record), taking.event(home.StoredBytes(), r.Name))
	return err
}

func sourceOf(r *store.Sandbox) store.Source {
	return store.Source{
		TemplateID: r.TemplateID, Origin: r.Origin, Size: r.Size, Policies: r.Policies, Egress: r.Egress, Secrets: r.Secrets, Env: r.Env,
		Applied: r.Preparation.Applied,
	}
}

// copyTo makes home a copy of the sandbox at one instant, and leaves the sandbox as it is.
func (o *owner) copyTo(ctx context.Context, home snapshot.Home) (store.Source, error) {
	if err := o.usable(); err != nil {
		return store.Source{}, err
	}
	if err := o.bringBack(ctx); err != nil {
		return store.Source{}, err
	}
	r, source := o.record, sourceOf(o.record)
	copied, err := o.capacity.admitCopy(o.home)
	if err != nil {
		return source, err
	}
	defer copied()
	switch r.State {
	case api.SandboxRunning:
		source.HasMemory, err = true, o.turns.run(ctx, func() error {
			if caveat := o.flush(ctx); caveat != "" {
				o.Log.Warn(caveat, "sandbox", r.Name)
			}
			return o.guest().machine.Capture(ctx, home)
		})
		// It was frozen for a moment, and its clock with it.
		err = errors.Join(err, o.settle(ctx))
	case api.SandboxPaused:
		source.HasMemory, err = home.Copy(o.home, o.Host.Driver.Info())
	default:
		if err = o.home.TakeRoot(r.Origin.Moves); err == nil {
			err = home.CopyDisk(o.home)
		}
	}
	if errors.Is(err, snapshot.ErrBadDisk) {
		return source, o.badDisk(ctx, err)
	}
	if err != nil {
		return source, fmt.Errorf("sandbox %s could not be copied, and is %s: %w", r.Name, o.record.State, err)
	}
	source.Names, err = o.Gate.Names.Read(ctx, r.ID)
	return source, err
}

// badDisk refuses a damaged disk, and says what there is to go back to.
func (o *owner) badDisk(ctx context.Context, cause error) error {
	way := "It has no good snapshot; create another sandbox from template " + cmp.Or(o.record.Template, o.record.TemplateID)
	snapshots, err := o.Store.SnapshotsOf(ctx, o.record.ID)
	if origin, err := o.Store.Snapshots.Get(ctx, o.record.TeamID, o.record.SnapshotID); err == nil {
		snapshots = append(snapshots, origin)
	}
	for _, r := range snapshots {
		if _, err := o.snapshotHome(r.ID).Check(o.Host.Driver.Info()); err == nil || r.Uploaded && (r.Away || r.HostID != o.HostID) {
			way = "Roll it back to its newest good snapshot, " + r.Name
			break
		}
	}
	return errors.Join(api.Errorf(api.CodeConflict, "sandbox %s stays paused: %v. %s, or restart it to boot from the disk as it is", o.record.Name, cause, way), err)
}

// copySnapshot makes home a copy of a snapshot, which field of a request named.
func (s *Service) copySnapshot(ctx context.Context, r *store.Snapshot, field string, home snapshot.Home) (hasMemory bool, err error) {
	unlock, err := s.owners.Lock(ctx, r.ID)
	if err != nil {
		return false, err
	}
	defer unlock()
	if r, err = s.Store.Snapshots.Resolve(ctx, r.TeamID, r.ID, field); err != nil {
		return false, err
	}
	src, err := s.snapshotFiles(ctx, r, field)
	if err != nil {
		return false, err
	}
	copied, err := s.capacity.admitCopy(src)
	if err != nil {
		return false, err
	}
	defer copied()
	hasMemory, err = home.Copy(src, s.Host.Driver.Info())
	if errors.Is(err, snapshot.ErrBadDisk) {
		err = damagedSnapshot(r, field, err)
	}
	return hasMemory, err
}

func (s *Service) viewSnapshot(r *store.Snapshot) api.Snapshot {
	return api.Snapshot{
		ID: r.ID, SnapshotSpec: api.SnapshotSpec{Name: r.Name, Sandbox: r.Sandbox, Owner: r.Owner}, Ownership: r.Ownership(), SandboxID: r.SandboxID,
		Checkpoint: r.Checkpoint, HasMemory: r.HasMemory, TemplateID: r.TemplateID, TemplateVersion: r.Origin.Version,
		Size: r.Size, StoredBytes: cmp.Or(s.snapshotHome(r.ID).StoredBytes(), r.StoredBytes), Storage: r.Storage(),
		CreatedAt: r.CreatedAt, UpdatedAt: r.UpdatedAt,
	}
}

// GetSnapshot returns a snapshot.
func (s *Service) GetSnapshot(ctx context.Context, team, ref string) (api.Snapshot, error) {
	r, err := s.Store.Snapshots.Get(ctx, team, ref)
	if err != nil {
		return api.Snapshot{}, err
	}
	return s.viewSnapshot(r), nil
}

// ListSnapshots returns a page of the snapshots of a sandbox, or of all if that is empty.
func (s *Service) ListSnapshots(ctx context.Context, team, sandbox string, page store.Page) (api.Page[api.Snapshot], error) {
	// An ID needs no sandbox, so that the snapshots of a deleted one can be found.
	if sandbox != "" && !api.IsID(sandbox) {
		r, err := s.Store.Sandboxes.Resolve(ctx, team, sandbox, "sandbox")
		if err != nil {
			return api.Page[api.Snapshot]{}, err
		}
		sandbox = r.ID
	}
	found, next, err := s.Store.FilterSnapshots(ctx, team, strings.ToLower(sandbox), page)
	return store.View(found, next, s.viewSnapshot), err
}

// UpdateSnapshot renames a snapshot or hands it on. A renamed checkpoint is kept like any other.
func (s *Service) UpdateSnapshot(ctx context.Context, team, ref string, update api.SnapshotUpdate) (api.Snapshot, error) {
	var r *store.Snapshot
	err := s.withSnapshot(ctx, team, ref, func(ctx context.Context, found *store.Snapshot) (err error) {
		r, err = s.Store.Snapshots.Update(ctx, team, found.ID, func(r *store.Snapshot) error {
			store.Set(&r.Name, update.Name)
			r.Checkpoint = r.Checkpoint && r.Name == found.Name
			return cmp.Or(s.Store.SetOwner(ctx, team, &r.Owned, update.Owner), api.CheckName(r.Name))
		})
		if err != nil || r.Checkpoint {
			return err
		}
		return s.loseCheckpoint(ctx, found)
	})
	if err != nil {
		return api.Snapshot{}, err
	}
	return s.viewSnapshot(r), nil
}

// DeleteSnapshot deletes a snapshot. Its forks have their own links to what they need of it.
func (s *Service) DeleteSnapshot(ctx context.Context, team, ref string) error {
	return s.withSnapshot(ctx, team, ref, func(ctx context.Context, r *store.Snapshot) error {
		if err := s.deleteSnapshot(ctx, r); err != nil {
			return err
		}
		return s.loseCheckpoint(ctx, r)
	})
}

// withSnapshot runs change with a snapshot that nobody else is using.
func (s *Service) withSnapshot(ctx context.Context, team, ref string, change func(context.Context, *store.Snapshot) error) error {
	r, err := s.Store.Snapshots.Get(ctx, team, ref)
	if err != nil {
		return err
	}
	unlock, err := s.owners.Lock(ctx, r.ID)
	if err != nil {
		return err
	}
	defer unlock()
	if r, err = s.Store.Snapshots.Get(ctx, team, r.ID); err != nil {
		return err
	}
	return change(context.WithoutCancel(ctx), r)
}

func (s *Service) deleteSnapshot(ctx context.Context, r *store.Snapshot) error {
	if err := s.dropFetched(r.ID); err != nil {
		return err
	}
	if r.HostID != s.HostID {
		return s.Store.DropSnapshotFiles(ctx, r, true)
	}
	home := s.snapshotHome(r.ID)
	if err := home.Retire(); err != nil {
		return err
	}
	if err := s.Store.Snapshots.Delete(ctx, r.ID); err != nil {
		return errors.Join(err, home.Promote())
	}
	return home.Next().Remove()
}
