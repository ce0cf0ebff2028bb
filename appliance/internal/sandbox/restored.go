package sandbox

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"time"

	"github.com/ingle-sh/ingle/appliance/api"
	"github.com/ingle-sh/ingle/appliance/internal/aside"
	"github.com/ingle-sh/ingle/appliance/internal/machine"
	"github.com/ingle-sh/ingle/appliance/internal/store"
	"github.com/ingle-sh/ingle/appliance/internal/vmm"
)

// AfterRestore makes a restored database true of the host, whose files may be
// older, newer or missing. It removes no file, comes before Adopt, and can be repeated.
func (s *Service) AfterRestore(ctx context.Context, shelf aside.Shelf) error {
	all, err := s.Store.Sandboxes.All(ctx)
	if err != nil {
		return err
	}
	vms, err := s.Host.Driver.List()
	if err != nil {
		return err
	}
	// A stray of the backup's time may have been fetched again since.
	strays, err := s.Store.Strays(ctx, s.HostID, "")
	for _, stray := range strays {
		err = errors.Join(err, s.Store.DeleteStray(ctx, s.HostID, stray.ObjectID))
	}
	if err != nil {
		return err
	}
	known := map[string]bool{}
	for _, r := range all {
		if known[r.ID], err = s.rejoin(ctx, r, shelf, slices.Contains(vms, r.ID)); err != nil {
			return fmt.Errorf("sandbox %s: %w", r.Name, err)
		}
		known[r.ID+uploadsSuffix] = known[r.ID]
	}
	for _, id := range vms {
		if !known[id] {
			if err := s.pauseStranger(ctx, id); err != nil {
				return fmt.Errorf("VM %s: %w", id, err)
			}
		}
	}
	if err := s.setAside(shelf, s.Dir, known); err != nil {
		return err
	}
	return s.rejoinSnapshots(ctx, shelf)
}

// rejoin rewrites a record from the sandbox's files, and reports whether those stay its own.
func (s *Service) rejoin(ctx context.Context, r *store.Sandbox, shelf aside.Shelf, hasVM bool) (bool, error) {
	if r.State == api.SandboxFailed || r.State == api.SandboxDeleting {
		return false, nil
	}
	home := s.home(r.ID)
	found, err := shelf.Find(string(home))
	if _, uploadsErr := shelf.Find(string(s.uploads(r.ID))); err != nil || uploadsErr != nil {
		return false, errors.Join(err, uploadsErr)
	}
	n := s.readNote(r.ID)
	// The record's own upload is all that there is without files, unless the note knows of a later one.
	upload := r.Upload
	if n != nil && n.Away != nil {
		upload = n.Away
	} else if home.HasDisk() {
		upload = nil
	}
	if upload != nil {
		return true, s.rewrite(ctx, r, func(r *store.Sandbox) {
			if n != nil {
				n.apply(r)
			}
			r.Whereabouts = store.Whereabouts{Upload: upload, Uploaded: true, Away: true, StoredBytes: r.StoredBytes}
			r.MemorySaved, r.Origin, r.Size, r.AgentKeys, r.RecoveryPointAt = upload.HasMemory, upload.Origin, upload.Size, nil, upload.SavedAt
			if r.State, r.Message = api.SandboxPaused, "restored from a backup, and found in the bucket"; !upload.HasMemory {
				r.State = api.SandboxStopped
			}
		})
	}
	if !found || n == nil && r.Origin.RootSHA256 == "" {
		s.Log.Warn("a restored sandbox has no files", "sandbox", r.Name, "id", r.ID)
		return false, s.rewrite(ctx, r, func(r *store.Sandbox) {
			r.State, r.MemorySaved, r.AgentKeys = api.SandboxFailed, false, nil
			r.Message = "its record was restored from a backup, which holds no disks, and this host does not have its files"
		})
	}
	if n != nil && hasVM && len(n.AgentKeys) > 0 && !home.Staged() {
		// Recover settles it, whether or not its VM is still alive.
		return true, s.rewrite(ctx, r, func(r *store.Sandbox) { n.apply(r); r.State, r.Message = api.SandboxRunning, "" })
	}
	if err := s.Host.Driver.Remove(r.ID); err != nil {
		return false, err
	}
	saved := home.Staged() || n != nil && n.MemorySaved
	if !saved && n == nil {
		saved, _ = home.Check(s.Host.Driver.Info()) // an error says that the disk has moved on
	}
	if n != nil && saved && !n.MemorySaved {
		if err := n.notePaused(home); err != nil {
			return false, err
		}
	}
	return true, s.rewrite(ctx, r, func(r *store.Sandbox) {
		if n != nil {
			n.apply(r)
		}
		r.State, r.MemorySaved, r.AgentKeys, r.Message = api.SandboxPaused, saved, nil, "restored from a backup, and found paused"
		if !saved {
			r.State, r.Message = api.SandboxStopped, "restored from a backup, and found with only its disk"
		}
	})
}

// rewrite changes a restored record, and starts its clocks afresh.
func (s *Service) rewrite(ctx context.Context, r *store.Sandbox, change func(*store.Sandbox)) error {
	edit := func(r *store.Sandbox) {
		before := *r
		// It may have been done since, and the user may have built on it.
		if tasks := left(r); slices.ContainsFunc(tasks, task.changesDisk) && r.Preparation.Failure == nil {
			r.Preparation.Failure = &store.Note{
				Step: nextStep(r).Step, Message: "the record was restored from a backup made before the workspace was ready; prepare it again only if it needs that",
			}
			endRound(&r.Preparation)
		}
		r.Incoming, r.Names, r.Whereabouts, r.RecoveryPointAt = false, nil, store.Whereabouts{}, time.Time{}
		r.MeteredAt, r.ActiveSince, r.PausedAt, r.WakeAt, r.RetryAt = time.Time{}, time.Time{}, time.Time{}, time.Time{}, time.Time{}
		change(r)
		followState(before.State, r)
		s.Rates.stamp(&before, r, store.Now())
	}
	_, err := s.Store.Sandboxes.Update(ctx, r.TeamID, r.ID, func(next *store.Sandbox) error { edit(next); return nil })
	if api.HasCode(err, api.CodeQuotaExceeded) {
		// Its disk has grown under a quota that was raised since. A boot shrinks no disk.
		_, err = s.Store.Sandboxes.Update(ctx, r.TeamID, r.ID, func(next *store.Sandbox) error {
			edit(next)
			next.Size.DiskMiB = r.Size.DiskMiB
			return nil
		})
	}
	return err
}

// pauseStranger saves, if it can, a VM that the database does not know, and ends it.
func (s *Service) pauseStranger(ctx context.Context, id string) error {
	n := s.readNote(id)
	if n == nil || len(n.AgentKeys) == 0 {
		return s.Host.Driver.Remove(id)
	}
	home := s.home(id)
	m, err := s.Host.Adopt(machine.Spec{ID: id, Home: home, Size: n.Size, RootSHA256: n.Origin.RootSHA256}, n.AgentKeys)
	if errors.Is(err, vmm.ErrGone) {
		return s.Host.Driver.Remove(id)
	}
	if err != nil {
		return err
	}
	ctx = context.WithoutCancel(ctx)
	if err = m.Continue(ctx); err == nil {
		// Its user did not pause it, so it runs on if a later restore takes it back.
		n.Unflushed, n.Wakes = m.Flush(ctx) != nil, true
		err = m.Stage(ctx)
	}
	if stopErr := m.Stop(); err != nil || stopErr != nil {
		s.Log.Warn("a sandbox that the backup does not know keeps only its disk", "id", id, "cause", errors.Join(err, stopErr))
		return stopErr
	}
	return n.notePaused(home)
}

func (s *Service) rejoinSnapshots(ctx context.Context, shelf aside.Shelf) error {
	all, err := s.Store.Snapshots.All(ctx)
	if err != nil {
		return err
	}
	known := map[string]bool{}
	for _, r := range all {
		home := s.snapshotHome(r.ID)
		if err := home.Promote(); err != nil {
			return err
		}
		if known[r.ID], err = shelf.Find(string(home)); err == nil && (known[r.ID] || r.Upload != nil) {
			// What the bucket had at the time of the backup may have been collected since.
			_, err = s.Store.Snapshots.Update(ctx, r.TeamID, r.ID, func(r *store.Snapshot) error {
				r.Uploaded, r.Away = !known[r.ID], !known[r.ID]
				return nil
			})
		} else if err == nil {
			s.Log.Warn("forgetting a restored snapshot that has no files", "snapshot", r.Name, "id", r.ID)
			err = s.Store.Snapshots.Delete(ctx, r.ID)
		}
		if err != nil {
			return err
		}
	}
	return s.setAside(shelf, s.SnapshotDir, known)
}

func (s *Service) setAside(shelf aside.Shelf, dir string, known map[string]bool) error {
	entries, err := os.ReadDir(dir)
	for _, entry := range entries {
		if path := filepath.Join(dir, entry.Name()); !known[entry.Name()] && err == nil {
			s.Log.Warn("setting aside what the restored database does not know", "path", path, "to", shelf.Dir())
			err = shelf.Put(path)
		}
	}
	return err
}
