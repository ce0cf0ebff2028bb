package template

import (
	"context"
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/ingle-sh/ingle/appliance/api"
	"github.com/ingle-sh/ingle/appliance/internal/store"
)

const (
	// archiveGrace is how long an upload that nothing names is kept, and a fetched copy that nothing uses.
	archiveGrace = 24 * time.Hour
	// shapeGrace is how long a shape of a superseded version is kept after its last use.
	shapeGrace = time.Hour
	// keptEarlier is how many versions before the current one are kept even if unused.
	keptEarlier = 4

	sweepInterval = 10 * time.Minute
)

// A sweep has two halves. Pruning drops records, which in a fleet the steward
// does for all templates and any host for one that it has changed. Each host
// then removes those of its own files that no record names.

// unpin lets a build's files go. The caller holds s.mu.
func (s *Service) unpin(buildID string) {
	if s.pins[buildID]--; s.pins[buildID] == 0 {
		delete(s.pins, buildID)
	}
}

// release is unpin for a caller that does not hold s.mu, and has no sweep to follow.
func (s *Service) release(buildID string) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.unpin(buildID); s.pins[buildID] == 0 && !s.kept[buildID] && !s.inFleet() {
		s.sweep()
	}
}

// sweepRegularly catches what time, other hosts and changes to sandboxes set free.
func (s *Service) sweepRegularly() {
	for pause(s.life, sweepInterval) == nil {
		if s.inFleet() && s.Fleet.IsSteward() {
			s.reportSweep(s.pruneFleet(s.life, time.Now()))
		}
		s.mu.Lock()
		s.sweep()
		s.mu.Unlock()
	}
}

func (s *Service) reportSweep(err error) {
	if err != nil && s.life.Err() == nil {
		s.Log.Error("remove unused template files", "error", err)
	}
}

// sweep removes the versions and files that nothing needs. The caller holds s.mu.
func (s *Service) sweep() {
	cache := s.dirs.cache()
	s.reportSweep(errors.Join(s.sweepBuilds(s.life), cache.trim(cache.room())))
	s.Parcels.Sweep()
}

// sweepAfter is sweep once a template has changed or gone.
func (s *Service) sweepAfter(templateID string) {
	s.tellPools()
	if s.inFleet() {
		s.reportSweep(s.pruneOne(s.life, templateID))
	}
	s.sweep()
}

func (s *Service) sweepBuilds(ctx context.Context) error {
	if s.inFleet() {
		held, err := s.Store.TemplatesHeldBy(ctx, s.hostID)
		if err != nil {
			return err
		}
		return s.sweepFiles(ctx, held)
	}
	files, all, err := s.readAll(ctx)
	if err != nil {
		return err
	}
	all = slices.DeleteFunc(all, func(t *store.Template) bool {
		expired, failure := s.prune(ctx, t, time.Now())
		err = errors.Join(err, failure)
		return expired
	})
	if s.Parcels != nil {
		err = errors.Join(err, s.forgetBuilds(ctx, files, all...), s.forgetArchives(ctx, all, time.Now()))
	}
	return errors.Join(err, s.sweepFiles(ctx, all))
}

// sweepFiles takes at least the templates of which this host has files.
func (s *Service) sweepFiles(ctx context.Context, templates []*store.Template) (err error) {
	s.kept = map[string]bool{}
	logs := map[string]bool{}
	for _, t := range templates {
		err = errors.Join(err, s.strip(t))
		for _, b := range append(versions(t), t.Latest) {
			if b != nil {
				s.kept[b.ID], logs[b.ID] = !unsuccessful(b), true
			}
		}
	}
	return errors.Join(err, removeFrom(s.dirs.builds(), func(entry fs.FileInfo) bool {
		id, isLog := strings.CutSuffix(entry.Name(), ".log")
		unwanted := !s.kept[id] && s.pins[id] == 0 && (!isLog || !logs[id])
		if unwanted {
			s.roots.forget(id)
		}
		return unwanted
	}), s.sweepArchives(ctx, templates))
}

// strip leaves the earlier versions only their root image and the shapes that they have needed since.
func (s *Service) strip(t *store.Template) (err error) {
	for _, b := range t.Earlier {
		if s.pins[b.ID] == 0 {
			err = errors.Join(err, removeFrom(s.dirs.build(b.ID), func(entry fs.FileInfo) bool {
				stale := entry.ModTime().Before(*t.Current.FinishedAt) || time.Since(entry.ModTime()) > shapeGrace
				return stale && entry.Name() != rootName
			}))
		}
	}
	return err
}

func (s *Service) sweepArchives(ctx context.Context, templates []*store.Template) error {
	named := archivesOf(templates)
	if s.Parcels != nil {
		held, err := s.Store.FilesHeldBy(ctx, s.hostID)
		if err == nil {
			err = s.evict(ctx, held)
		}
		if err != nil {
			return err
		}
		for _, f := range held {
			named[f.Name] = true
		}
	}
	return removeFrom(s.dirs.archives(), func(entry fs.FileInfo) bool {
		team, sum := parseArchive(entry.Name())
		if named[relative.archive(team, sum)] || time.Since(entry.ModTime()) < archiveGrace {
			return false
		}
		used, err := s.Store.ArchiveHasSandbox(ctx, team, sum)
		if used {
			_ = os.Chtimes(s.dirs.archive(team, sum), time.Time{}, time.Now()) // it only puts off the next look
		}
		return err == nil && !used
	})
}

// archivesOf returns the names of the archives that templates' specs have.
func archivesOf(templates []*store.Template) map[string]bool {
	named := map[string]bool{}
	for _, t := range templates {
		for _, b := range []*store.Build{t.Current, t.Latest} {
			if b != nil {
				for _, sum := range uploadsOf(b.Spec) {
					named[relative.archive(t.TeamID, sum)] = true
				}
			}
		}
	}
	return named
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
