package template

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"time"
)

// archiveGrace is how long an archive that no template names is kept.
const archiveGrace = 24 * time.Hour

// layout names the files under the service's directory.
type layout string

func (l layout) builds() string         { return filepath.Join(string(l), "builds") }
func (l layout) build(id string) string { return filepath.Join(l.builds(), id) }
func (l layout) log(id string) string   { return l.build(id) + ".log" }
func (l layout) root(id string) string  { return filepath.Join(l.build(id), "root.img") }
func (l layout) archives() string       { return filepath.Join(string(l), "archives") }

func (l layout) layer(id string, i int) string {
	return filepath.Join(l.build(id), fmt.Sprintf("layer-%d.tar", i))
}

func (l layout) archive(team, sha256 string) string {
	return filepath.Join(l.archives(), team+"-"+sha256)
}

// unpin lets a build's files go. The caller holds s.mu.
func (s *Service) unpin(buildID string) {
	if s.pins[buildID]--; s.pins[buildID] == 0 {
		delete(s.pins, buildID)
		if !s.kept[buildID] {
			s.sweep()
		}
	}
}

// sweep removes the files that no template needs. The caller holds s.mu.
func (s *Service) sweep() {
	all, err := s.Store.Templates.All(context.Background())
	if err != nil {
		s.Log.Error("list templates", "error", err)
		return
	}
	s.kept = map[string]bool{}
	archives := map[string]bool{}
	for _, t := range all {
		for _, b := range append(versions(t), t.Latest) {
			if b != nil {
				s.kept[b.ID] = true
				archives[filepath.Base(s.dirs.archive(t.TeamID, b.Spec.ArchiveSHA256))] = true
			}
		}
	}
	s.removeFrom(s.dirs.builds(), func(entry os.DirEntry) bool {
		id := strings.TrimSuffix(entry.Name(), ".log")
		return !s.kept[id] && s.pins[id] == 0
	})
	s.removeFrom(s.dirs.archives(), func(entry os.DirEntry) bool {
		info, err := entry.Info()
		return err == nil && !archives[entry.Name()] && time.Since(info.ModTime()) > archiveGrace
	})
}

func (s *Service) removeFrom(dir string, unwanted func(os.DirEntry) bool) {
	entries, err := os.ReadDir(dir)
	for _, entry := range entries {
		if unwanted(entry) {
			err = errors.Join(err, os.RemoveAll(filepath.Join(dir, entry.Name())))
		}
	}
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		s.Log.Error("remove unused template files", "error", err)
	}
}
