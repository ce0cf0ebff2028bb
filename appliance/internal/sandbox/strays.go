package sandbox

import (
	"context"
	"errors"
	"fmt"

	"github.com/ingle-sh/ingle/appliance/api"
	"github.com/ingle-sh/ingle/appliance/internal/machine"
	"github.com/ingle-sh/ingle/appliance/internal/snapshot"
	"github.com/ingle-sh/ingle/appliance/internal/store"
	"github.com/ingle-sh/ingle/appliance/internal/vmm"
)

// The write that parts a sandbox from its files also lists those as strays of
// their host. A host removes only what is on that list, so no gap in the
// database can cost it a file.

const wentElsewhere = "went to another host, where it may still be running"

func (s *Service) clearStrays(ctx context.Context) error {
	strays, err := s.Store.Strays(ctx, s.HostID, "")
	for _, stray := range strays {
		o, release, lockErr := s.claim(ctx, stray.ObjectID)
		if lockErr != nil {
			return lockErr
		}
		o.record = &store.Sandbox{Object: store.Object{ID: stray.ObjectID, TeamID: stray.TeamID}}
		err = errors.Join(err, o.clearStray(context.WithoutCancel(ctx)))
		release()
	}
	return err
}

// clearStray deals with the files that the owner's sandbox, or a snapshot with that ID, has left on this host.
func (o *owner) clearStray(ctx context.Context) error {
	strays, err := o.Store.Strays(ctx, o.HostID, o.record.ID)
	if err != nil || len(strays) == 0 {
		return err
	}
	if stray := strays[0]; stray.Snapshot {
		home := o.snapshotHome(stray.ObjectID)
		err = errors.Join(home.Remove(), home.Next().Remove())
	} else {
		err = o.leaveFiles(ctx, stray)
	}
	if err != nil {
		return fmt.Errorf("clear away the files of %s: %w", o.record.ID, err)
	}
	return o.Store.DeleteStray(ctx, o.HostID, o.record.ID)
}

func (o *owner) leaveFiles(ctx context.Context, stray store.Stray) error {
	r, err := o.Store.Sandboxes.Get(ctx, stray.TeamID, stray.ObjectID)
	if err != nil && !api.HasCode(err, api.CodeNotFound) {
		return err
	}
	stays := r != nil && r.HostID == o.HostID
	if !stays || stray.Newer != nil {
		o.forgetProcesses(wentElsewhere)
		if abort := o.peek(o.slot).abortTask; abort != nil {
			abort()
		}
	}
	if r != nil && stray.Newer != nil {
		if err := o.keepNewer(ctx, r, stray.Newer); err != nil {
			return err
		}
	}
	if err := errors.Join(o.detach(), o.home.Next().Remove()); err != nil {
		return err
	}
	o.capacity.release(stray.ObjectID)
	if stays {
		err := o.home.Empty()
		o.record = r
		o.keepNote()
		return err
	}
	return errors.Join(o.home.Remove(), o.uploads(stray.ObjectID).prune(nil))
}

// keepNewer makes a snapshot of a sandbox's stray files, and of its VM if that is still there.
func (o *owner) keepNewer(ctx context.Context, r *store.Sandbox, newer *store.NewerState) error {
	// From its record on, an upload could promote it too, and remove what this had promoted.
	unlock, err := o.owners.Lock(ctx, newer.SnapshotID)
	if err != nil {
		return err
	}
	defer unlock()
	home := o.snapshotHome(newer.SnapshotID)
	kept, err := o.Store.Snapshots.Has(ctx, newer.SnapshotID)
	if err != nil {
		return err
	}
	if !kept {
		if err := o.saveStrayVM(ctx, newer); err != nil || !o.home.HasDisk() {
			return err
		}
		record := snapshotFor(r, "stranded", newer.Source)
		record.ID, record.HostID = newer.SnapshotID, o.HostID
		if record.HasMemory, err = o.copyStray(home.Next(), newer.Source); err == nil {
			record.VMM, record.StoredBytes = savedBy(home.Next()), home.Next().StoredBytes()
			record.Names, err = o.Gate.Names.ReadLeftBehind(ctx, r.ID)
		}
		if err == nil {
			err = o.Store.Snapshots.Insert(ctx, record, store.Claim{})
		}
		if err != nil {
			return errors.Join(err, home.Next().Remove())
		}
		o.Log.WarnContext(ctx, "kept the newer state of a sandbox that another host took over", "sandbox", r.Name, "snapshot", record.Name)
		o.Audit.Record(ctx, subjectOf(r), passage{action: api.ActionSnapshot, target: record.ID}.event(record.StoredBytes, record.Name))
		defer o.uploader.due.Ring()
	}
	_, err = o.Store.Sandboxes.Update(ctx, r.TeamID, r.ID, func(r *store.Sandbox) error {
		if last := r.LastRecovery; last != nil && last.FromHost == newer.FromHost {
			last.KeptSnapshotID = newer.SnapshotID
		}
		return nil
	})
	return errors.Join(unlessOvertaken(err), home.Promote())
}

// saveStrayVM ends a stray VM without letting it run, and leaves its home with the newest state that there is.
func (o *owner) saveStrayVM(ctx context.Context, newer *store.NewerState) (err error) {
	var m *machine.Machine
	if g := o.guest(); g != nil {
		m = g.machine
		g.link.Cut()
	} else if len(newer.AgentKeys) > 0 {
		spec := machine.Spec{ID: o.record.ID, Home: o.home, Size: newer.Source.Size, RootSHA256: newer.Source.Origin.RootSHA256}
		if m, err = o.Host.Adopt(spec, newer.AgentKeys); err != nil && !errors.Is(err, vmm.ErrGone) {
			return err
		}
	}
	if m != nil {
		failure := m.Hold(ctx)
		if failure == nil && newer.Source.HasMemory && !newer.Incoming && !o.home.Staged() {
			failure = m.Stage(ctx)
		}
		if failure != nil {
			o.Log.WarnContext(ctx, "a sandbox's newer state keeps only its disk", "id", o.record.ID, "cause", failure)
		}
		if err := m.Stop(); err != nil {
			return err
		}
	}
	if err := o.detach(); err != nil || !newer.Incoming {
		return err
	}
	return o.home.Promote()
}

func (o *owner) copyStray(to snapshot.Home, source store.Source) (hasMemory bool, err error) {
	if source.HasMemory {
		// A disk that has moved on since the last save is all that there is to keep.
		if hasMemory, err = to.Copy(o.home, o.Host.Driver.Info()); !errors.Is(err, snapshot.ErrBadDisk) {
			return hasMemory, err
		}
	}
	if err := o.home.TakeRoot(source.Origin.Moves); err != nil {
		return false, err
	}
	return false, to.CopyDisk(o.home)
}

// snapshotFor returns the record of a snapshot that the appliance makes to keep
// what a sandbox has gone on without. No quota refuses it.
func snapshotFor(r *store.Sandbox, kind string, source store.Source) *store.Snapshot {
	kept := &store.Snapshot{Object: store.NewObject(r.TeamID, ""), HostID: r.HostID, SandboxID: r.ID, Sandbox: r.Name, Replacing: true, Source: source}
	kept.Name, kept.OwnerID, kept.OwnerName = fmt.Sprintf("%s-%s-%s", kind, r.ID[:8], kept.ID[:8]), r.OwnerID, r.OwnerName
	return kept
}
