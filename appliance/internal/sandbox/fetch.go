package sandbox

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"time"

	"github.com/ingle-sh/ingle/appliance/api"
	"github.com/ingle-sh/ingle/appliance/internal/parcel"
	"github.com/ingle-sh/ingle/appliance/internal/snapshot"
	"github.com/ingle-sh/ingle/appliance/internal/store"
)

const (
	// fetchedSuffix marks a host's copy of a snapshot from the bucket, which can go at any time.
	fetchedSuffix = ".fetched"
	// fetchedGrace is how long that is kept after its last use, for the next fork.
	fetchedGrace = time.Hour
)

// fetch replaces a home with an upload's files. It fails with parcel.ErrDamaged.
func (s *Service) fetch(ctx context.Context, team string, upload *store.Upload, home snapshot.Home) error {
	if s.Parcels == nil {
		return api.Errorf(api.CodeConflict, "its files are in the bucket, and this appliance has none; start it with --bucket")
	}
	if err := home.Next().Remove(); err != nil {
		return err
	}
	switch err := s.Parcels.Get(ctx, team, upload.Parcel.ID, string(home.Next())); {
	case err == nil:
		return home.Promote()
	case errors.Is(err, parcel.ErrDamaged):
		s.findAllDamage(team, upload.Parcel.ID)
		return err
	case errors.Is(err, syscall.ENOSPC):
		return err
	default:
		return api.Errorf(api.CodeUnavailable, "the files cannot be fetched from the bucket now: %v", err)
	}
}

// findAllDamage keeps later uploads from using any of a parcel's bad chunks, of which a fetch finds only the first.
func (s *Service) findAllDamage(team, id string) {
	if _, checking := s.checking.LoadOrStore(id, true); checking || s.enter() != nil {
		return
	}
	go func() {
		defer s.work.Done()
		defer s.checking.Delete(id)
		_ = s.Parcels.Check(s.life, team, id) // it logs what it finds
	}()
}

// snapshotFiles returns a snapshot's files on this host, fetching them if need
// be. The caller holds the snapshot's lock. field of a request named it.
func (s *Service) snapshotFiles(ctx context.Context, r *store.Snapshot, field string) (snapshot.Home, error) {
	if home := s.snapshotHome(r.ID); r.HostID == s.HostID && !r.Away {
		if err := home.Promote(); err != nil || home.HasDisk() || !r.Uploaded {
			return home, err
		}
	}
	if !s.fetchable(ctx, r) {
		holder, err := s.Fleet.Host(ctx, r.HostID)
		if err != nil {
			return "", err
		}
		if !holder.Live {
			return "", &api.Error{Code: api.CodeConflict, Field: field, Message: fmt.Sprintf(
				"snapshot %s is only on host %s, which is lost; bring that back, or use another", r.Name, holder.Name)}
		}
		return "", api.Errorf(api.CodeUnavailable, "snapshot %s is on host %s, which has not uploaded it yet; try again", r.Name, holder.Name)
	}
	home := s.snapshotHome(r.ID + fetchedSuffix)
	if home.HasDisk() {
		return home, os.Chtimes(string(home), time.Time{}, time.Now())
	}
	err := s.fetch(ctx, r.TeamID, r.Upload, home)
	if errors.Is(err, parcel.ErrDamaged) {
		return "", errors.Join(damagedSnapshot(r, field, err), s.uploadAgain(ctx, r))
	}
	return home, err
}

// fetchable reports whether other hosts are to take a snapshot from the bucket.
// An upload that was to be replaced is worth trying once its host is lost.
func (s *Service) fetchable(ctx context.Context, r *store.Snapshot) bool {
	if r.Uploaded || r.Upload == nil {
		return r.Uploaded
	}
	holder, err := s.Fleet.Host(ctx, r.HostID)
	return err == nil && !holder.Live
}

func damagedSnapshot(r *store.Snapshot, field string, cause error) error {
	return &api.Error{Code: api.CodeConflict, Field: field, Message: fmt.Sprintf("snapshot %s is damaged (%v); use another", r.Name, cause)}
}

// uploadAgain has a snapshot's host replace its damaged upload, if that still has its files.
func (s *Service) uploadAgain(ctx context.Context, damaged *store.Snapshot) error {
	if holder, err := s.Fleet.Host(ctx, damaged.HostID); err != nil || damaged.Away || !holder.Live || holder.ID == s.HostID {
		return err
	}
	return s.outdateSnapshot(ctx, damaged)
}

func (s *Service) outdateSnapshot(ctx context.Context, damaged *store.Snapshot) error {
	_, err := s.Store.Snapshots.Update(ctx, damaged.TeamID, damaged.ID, func(r *store.Snapshot) error {
		r.Uploaded = r.Uploaded && (r.Away || r.Upload.Parcel.ID != damaged.Upload.Parcel.ID)
		return nil
	})
	return err
}

// sweepFetched removes the copies of snapshots that are gone or have not been used lately.
func (s *Service) sweepFetched(ctx context.Context) error {
	paths, err := filepath.Glob(filepath.Join(s.SnapshotDir, "*"+fetchedSuffix))
	for _, path := range paths {
		id := strings.TrimSuffix(filepath.Base(path), fetchedSuffix)
		unlock, lockErr := s.owners.Lock(ctx, id)
		if lockErr != nil {
			return lockErr
		}
		recorded, failure := s.Store.Snapshots.Has(ctx, id)
		if info, gone := os.Stat(path); failure == nil && gone == nil && (!recorded || time.Since(info.ModTime()) > fetchedGrace) {
			failure = s.dropFetched(id)
		}
		unlock()
		err = errors.Join(err, failure)
	}
	return err
}

// dropFetched goes by way of Next, so that a crash leaves no part of a copy that passes for the whole.
func (s *Service) dropFetched(id string) error {
	home := s.snapshotHome(id + fetchedSuffix)
	return errors.Join(home.Next().Remove(), home.Retire(), home.Next().Remove())
}
