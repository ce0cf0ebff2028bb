package template

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"slices"
	"time"

	"github.com/ingle-sh/ingle/appliance/internal/bucket"
	"github.com/ingle-sh/ingle/appliance/internal/parcel"
	"github.com/ingle-sh/ingle/appliance/internal/store"
	"github.com/ingle-sh/ingle/guest/bundle"
)

const (
	// idleInterval is how often a host looks for work that nothing has told it of.
	idleInterval = time.Minute
	minBackoff   = 250 * time.Millisecond
	maxBackoff   = 15 * time.Second
	// parcelFile names the one file in each of this package's parcels. It is a stored format.
	parcelFile = "content"
)

var errCorrupt = errors.New("its size or its SHA-256 is not the one on record")

// LiveParcels returns the IDs of the parcels that templates and archives refer to.
func (s *Service) LiveParcels(ctx context.Context) ([]string, error) {
	return s.Store.FileParcels(ctx)
}

// Backlog counts the builds that run here, and the builds and archives that this
// host has and the bucket lacks.
func (s *Service) Backlog(ctx context.Context) (int, error) {
	// A build's files are on record before it stops running, so none slips between the two.
	work := map[string]bool{}
	s.mu.Lock()
	for _, r := range s.running {
		work[r.id] = true
	}
	s.mu.Unlock()
	if s.Parcels == nil {
		return len(work), nil
	}
	files, err := s.Store.FilesToUpload(ctx, s.hostID)
	for _, f := range files {
		work[cmp.Or(f.BuildID, f.Name)] = true
	}
	return len(work), err
}

// keepUploading uploads what this host has and the bucket lacks, until Close.
func (s *Service) keepUploading() {
	verified := map[string]bool{}
	for backoff, failing := minBackoff, false; ; {
		wait, err := backoff, s.uploadAll(s.life, verified)
		if err != nil && !failing && s.life.Err() == nil {
			s.Log.Warn("uploads of templates and archives are delayed", "error", err)
		}
		if failing = err != nil; !failing {
			wait, backoff = idleInterval, minBackoff
			clear(verified)
		}
		select {
		case <-s.life.Done():
			return
		case <-s.uploadDue:
		case <-time.After(wait):
			backoff = min(2*backoff, maxBackoff)
		}
	}
}

// uploadAll makes one attempt at each file. verified saves later attempts from reading it again.
func (s *Service) uploadAll(ctx context.Context, verified map[string]bool) error {
	files, err := s.Store.FilesToUpload(ctx, s.hostID)
	// Sandboxes need the roots.
	slices.SortStableFunc(files, func(a, b *store.TemplateFile) int { return count(isRoot(b.Name)) - count(isRoot(a.Name)) })
	for _, f := range files {
		if failure := s.uploadFile(ctx, f.Name, verified); failure != nil {
			if err = fmt.Errorf("%s: %w", f.Name, failure); errors.Is(err, bucket.ErrUnreachable) || ctx.Err() != nil {
				break
			}
		}
	}
	return err
}

func (s *Service) uploadFile(ctx context.Context, name string, verified map[string]bool) error {
	// Another host may have done it meanwhile.
	f, err := s.Store.TemplateFile(ctx, name)
	if err != nil || f == nil || f.Uploaded {
		return err
	}
	file := parcel.File{Name: parcelFile, Path: s.dirs.of(name)}
	if isRoot(name) {
		file.SHA256 = f.SHA256
	}
	if !verified[name] {
		err = verify(f, file.Path)
	}
	if err == nil {
		verified[name] = true
		err = s.Parcels.Put(ctx, parcel.Order{Team: f.TeamID, Files: []parcel.File{file}}, func(p store.Parcel) error {
			// One that replaces a damaged upload shares the chunks that no fetch got as far as.
			if f.Parcel.ID != "" {
				if err := s.Parcels.Check(ctx, f.TeamID, p.ID); err != nil {
					return err
				}
			}
			return s.Store.SetFileParcel(ctx, name, p)
		})
	}
	switch {
	case errors.Is(err, errCorrupt):
		s.Log.Error("a template's file is corrupt on this host, and is not uploaded", "path", file.Path)
		return s.Store.DropCopy(ctx, s.hostID, name)
	case errors.Is(err, fs.ErrNotExist) && s.dirs.lacks(name):
		return s.Store.DropCopy(ctx, s.hostID, name)
	case errors.Is(err, parcel.ErrChanged):
		delete(verified, name)
	}
	return err
}

// verify fails with errCorrupt unless the file at path is f.
func verify(f *store.TemplateFile, path string) error {
	info, err := os.Stat(path)
	sum := f.SHA256
	if err == nil && sum != "" {
		sum, err = bundle.Digest(path)
	}
	if err == nil && (info.Size() != f.Size || sum != f.SHA256) {
		return errCorrupt
	}
	return err
}
