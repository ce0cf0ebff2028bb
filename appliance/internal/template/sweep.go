package template

import (
	"context"
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/ingle-sh/ingle/appliance/api"
	"github.com/ingle-sh/ingle/appliance/internal/store"
)

const (
	// archiveGrace is how long an upload that nothing names is kept.
	archiveGrace = 24 * time.Hour
	// shapeGrace is how long a shape of a superseded version is kept after its last use.
	shapeGrace = time.Hour
	// keptEarlier is how many versions before the current one are kept even if unused.
	keptEarlier = 4

	sweepInterval = 10 * time.Minute
)

// unpin lets a build's files go. The caller holds s.mu.
func (s *Service) unpin(buildID string) {
	if s.pins[buildID]--; s.pins[buildID] == 0 {
		delete(s.pins, buildID)
		if !s.kept[buildID] {
			s.sweep()
		}
	}
}

// sweepRegularly catches what time and changes to sandboxes set free.
func (s *Service) sweepRegularly() {
	for tick := time.Tick(sweepInterval); ; {
		select {
		case <-s.life.Done():
			return
		case <-tick:
			s.mu.Lock()
			s.sweep()
			s.mu.Unlock()
		}
	}
}

// sweep removes the versions and files that nothing needs. The caller holds s.mu.
func (s *Service) sweep() {
	cache := s.dirs.cache()
	if err := errors.Join(s.sweepBuilds(context.Background()), cache.trim(cache.room())); err != nil {
		s.Log.Error("remove unused template files", "error", err)
	}
}

// inUse is what the sandboxes need.
type inUse struct {
	versions map[versionOf]bool
	uploads  map[string]bool // by path
}

type versionOf struct {
	templateID string
	version    int
}

func (s *Service) readUse(ctx context.Context) (inUse, error) {
	sandboxes, err := s.Store.Sandboxes.All(ctx)
	use := inUse{map[versionOf]bool{}, map[string]bool{}}
	for _, r := range sandboxes {
		use.versions[versionOf{r.TemplateID, r.Origin.Version}] = true
		for _, f := range r.Workspace.Files {
			use.uploads[s.dirs.archive(r.TeamID, f.SHA256)] = true
		}
	}
	return use, err
}

func (s *Service) sweepBuilds(ctx context.Context) error {
	all, err := s.Store.Templates.All(ctx)
	if err != nil {
		return err
	}
	// Most sweeps have no need to read the sandboxes.
	readUse := sync.OnceValues(func() (inUse, error) { return s.readUse(ctx) })
	s.kept = map[string]bool{}
	logs, uploads := map[string]bool{}, map[string]bool{}
	for _, t := range all {
		expired, failure := s.expire(ctx, t, time.Now())
		if expired {
			continue
		}
		err = errors.Join(err, failure, s.retire(ctx, t, readUse))
		for _, b := range append(versions(t), t.Latest) {
			if b != nil {
				s.kept[b.ID], logs[b.ID] = !unsuccessful(b), true
				for _, sum := range uploadsOf(b.Spec) {
					uploads[s.dirs.archive(t.TeamID, sum)] = true
				}
			}
		}
	}
	return errors.Join(err, removeFrom(s.dirs.builds(), func(entry fs.FileInfo) bool {
		id, isLog := strings.CutSuffix(entry.Name(), ".log")
		return !s.kept[id] && s.pins[id] == 0 && (!isLog || !logs[id])
	}), removeFrom(s.dirs.archives(), func(entry fs.FileInfo) bool {
		path := filepath.Join(s.dirs.archives(), entry.Name())
		if uploads[path] || time.Since(entry.ModTime()) < archiveGrace {
			return false
		}
		use, err := readUse()
		return err == nil && !use.uploads[path]
	}))
}

func uploadsOf(spec api.TemplateSpec) []string {
	sums := []string{spec.ArchiveSHA256}
	for _, step := range spec.Steps {
		if step.Copy != nil {
			sums = append(sums, step.Copy.SHA256)
		}
	}
	return sums
}

// retire forgets the earlier versions that are no longer kept, and leaves the
// others only their root image and the shapes that they have needed since.
func (s *Service) retire(ctx context.Context, t *store.Template, readUse func() (inUse, error)) (err error) {
	if old := len(t.Earlier) - keptEarlier; old > 0 {
		use, err := readUse()
		if err != nil {
			return err
		}
		kept := slices.DeleteFunc(slices.Clone(t.Earlier), func(b *store.Build) bool {
			return b.Version < t.Earlier[old].Version && !use.versions[versionOf{t.ID, b.Version}] && s.pins[b.ID] == 0
		})
		if len(kept) < len(t.Earlier) {
			if _, err := s.Store.Templates.Update(ctx, t.TeamID, t.ID, func(r *store.Template) error { r.Earlier = kept; return nil }); err != nil {
				return err
			}
			t.Earlier = kept
		}
	}
	for _, b := range t.Earlier {
		if s.pins[b.ID] == 0 {
			err = errors.Join(err, removeFrom(s.dirs.build(b.ID), func(entry fs.FileInfo) bool {
				stale := entry.ModTime().Before(*t.Current.FinishedAt) || time.Since(entry.ModTime()) > shapeGrace
				return stale && entry.Name() != filepath.Base(s.dirs.root(b.ID))
			}))
		}
	}
	return err
}

func removeFrom(dir string, unwanted func(fs.FileInfo) bool) error {
	entries, err := os.ReadDir(dir)
	if errors.Is(err, fs.ErrNotExist) {
		return nil
	}
	for _, entry := range entries {
		if info, gone := entry.Info(); gone == nil && unwanted(info) {
			err = errors.Join(err, os.RemoveAll(filepath.Join(dir, entry.Name())))
		}
	}
	return err
}
