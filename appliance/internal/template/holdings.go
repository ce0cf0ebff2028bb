package template

import (
	"context"
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"time"

	"github.com/ingle-sh/ingle/appliance/api"
	"github.com/ingle-sh/ingle/appliance/internal/store"
	"github.com/ingle-sh/ingle/guest/bundle"
)

// With a bucket, each root image, layer, log and archive has a record, which says
// where it is. A build's files are recorded before its end is, and so are on
// record for as long as its template names it.

// filesOf returns the names of the files that a template keeps of one of its builds.
func filesOf(b *store.Build) []string {
	files := []string{relative.log(b.ID)}
	if b.State == api.BuildReady {
		files = append(files, relative.root(b.ID))
		for i := range b.Layers {
			files = append(files, relative.layer(b.ID, i))
		}
	}
	return files
}

// endedBuilds returns the builds that a template names, less one that runs.
func endedBuilds(t *store.Template) []*store.Build {
	if t.Latest != nil && unsuccessful(t.Latest) {
		return append(versions(t), t.Latest)
	}
	return versions(t)
}

// describe returns records for those of a build's files that are here. Only a root's has a digest.
func (s *Service) describe(template store.Object, b *store.Build) (files []*store.TemplateFile) {
	for _, name := range filesOf(b) {
		if info, err := os.Stat(s.dirs.of(name)); err == nil {
			f := &store.TemplateFile{Name: name, TeamID: template.TeamID, TemplateID: template.ID, BuildID: b.ID, Size: info.Size(), UsedAt: b.StartedAt}
			if isRoot(name) {
				f.SHA256 = b.RootSHA256
			}
			files = append(files, f)
		}
	}
	return files
}

// describeNew is describe with every digest.
func (s *Service) describeNew(template store.Object, b *store.Build) (files []*store.TemplateFile, err error) {
	if s.Parcels == nil {
		return nil, nil
	}
	files = s.describe(template, b)
	for _, f := range files {
		if f.SHA256 == "" {
			if f.SHA256, err = bundle.Digest(s.dirs.of(f.Name)); err != nil {
				return nil, err
			}
		}
	}
	return files, nil
}

func archiveRecord(team, sum string, size int64, usedAt time.Time) *store.TemplateFile {
	return &store.TemplateFile{Name: relative.archive(team, sum), TeamID: team, SHA256: sum, Size: size, UsedAt: usedAt}
}

// hold records that this host has files, and has them uploaded.
func (s *Service) hold(ctx context.Context, files ...*store.TemplateFile) error {
	if s.Parcels == nil || len(files) == 0 {
		return nil
	}
	defer s.uploadDue.Ring()
	return s.Store.HoldFiles(ctx, s.hostID, files...)
}

// takeStock makes the records say what this host has: it may have been wiped,
// or have files from before there was a bucket.
func (s *Service) takeStock(ctx context.Context, all []*store.Template) error {
	recorded, err := s.Store.FilesHeldBy(ctx, s.hostID)
	if err := errors.Join(err, os.RemoveAll(s.dirs.incoming())); err != nil {
		return err
	}
	known := map[string]bool{}
	for _, f := range recorded {
		if known[f.Name] = true; s.dirs.lacks(f.Name) {
			if err := s.Store.DropCopy(ctx, s.hostID, f.Name); err != nil {
				return err
			}
		}
	}
	var found []*store.TemplateFile
	for _, t := range all {
		for _, b := range endedBuilds(t) {
			found = append(found, s.describe(t.Object, b)...)
		}
	}
	archives, err := entriesOf(s.dirs.archives())
	if err != nil {
		return err
	}
	for _, base := range archives {
		team, sum := parseArchive(base)
		if info, err := os.Stat(s.dirs.archive(team, sum)); err == nil && api.IsID(team) && api.CheckSHA256("", sum) == nil {
			found = append(found, archiveRecord(team, sum, info.Size(), info.ModTime()))
		}
	}
	return s.hold(ctx, slices.DeleteFunc(found, func(f *store.TemplateFile) bool { return known[f.Name] })...)
}

// offerRoot notes a use of a root image that is here, and lets fetched sandboxes link to it.
func (s *Service) offerRoot(v version, usedAt time.Time) {
	if s.roots.note(v.ID, heldRoot{v.RootSHA256, usedAt}) {
		if err := s.Parcels.Share(v.team, v.RootSHA256, s.dirs.root(v.ID)); err != nil {
			s.Log.Warn("share a root image", "build", v.ID, "error", err)
		}
	}
}

// forgetBuilds deletes the records of the files that their templates no longer
// keep. The files must have been read before the templates.
func (s *Service) forgetBuilds(ctx context.Context, files []*store.TemplateFile, templates ...*store.Template) (err error) {
	kept, running := map[string]bool{}, map[string]bool{}
	for _, t := range templates {
		if t.Building() {
			running[t.Latest.ID] = true
		}
		for _, b := range endedBuilds(t) {
			for _, name := range filesOf(b) {
				kept[name] = true
			}
		}
	}
	for _, f := range files {
		if !kept[f.Name] && !running[f.BuildID] && err == nil {
			err = s.Store.ForgetFile(ctx, f)
		}
	}
	return err
}

// forgetArchives deletes the records of the archives that nothing has named for archiveGrace.
func (s *Service) forgetArchives(ctx context.Context, all []*store.Template, now time.Time) error {
	idle, err := s.Store.IdleArchives(ctx, now.Add(-archiveGrace))
	if err != nil {
		return err
	}
	named := archivesOf(all)
	for _, f := range idle {
		used := named[f.Name]
		if !used {
			if used, err = s.Store.ArchiveHasSandbox(ctx, f.TeamID, f.SHA256); err != nil {
				return err
			}
		}
		if used {
			err = s.Store.TouchFile(ctx, f.Name) // so that the next look is a day away
		} else {
			err = s.Store.ForgetFile(ctx, f)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

// evict removes what this host fetched and has not used for archiveGrace. What it
// made or was sent stays, so that an outage of the bucket stops no create. The
// caller holds s.mu.
func (s *Service) evict(ctx context.Context, held []*store.TemplateFile) error {
	spare, err := s.Store.SpareFiles(ctx, s.hostID)
	// A build's directory goes whole or not at all.
	unit := func(f *store.TemplateFile) string {
		if f.BuildID == "" || f.Name == relative.log(f.BuildID) {
			return f.Name
		}
		return filepath.Dir(f.Name)
	}
	needed, groups := map[string]int{}, map[string][]*store.TemplateFile{}
	for _, f := range held {
		needed[unit(f)]++
	}
	for _, f := range spare {
		groups[unit(f)] = append(groups[unit(f)], f)
	}
	for name, files := range groups {
		info, failure := os.Stat(s.dirs.of(name))
		idle := errors.Is(failure, fs.ErrNotExist) || failure == nil && time.Since(info.ModTime()) > archiveGrace
		if !idle || len(files) != needed[name] || s.pins[files[0].BuildID] > 0 {
			continue
		}
		for _, f := range files {
			if err := s.Store.DropCopy(ctx, s.hostID, f.Name); err != nil {
				return err
			}
		}
		if name == relative.build(files[0].BuildID) {
			s.roots.forget(files[0].BuildID)
		}
		err = errors.Join(err, os.RemoveAll(s.dirs.of(name)))
	}
	return err
}

// storageOf returns where the current versions of templates are, by template ID.
func (s *Service) storageOf(ctx context.Context, templates ...*store.Template) (map[string]api.Storage, error) {
	storage, ids := map[string]api.Storage{}, []string{}
	for _, t := range templates {
		if t.Current != nil {
			storage[t.ID], ids = api.Storage{SavedHere: true}, append(ids, t.ID)
		}
	}
	if s.Parcels == nil {
		return storage, nil
	}
	files, err := s.Store.FilesOfTemplates(ctx, ids...)
	byBuild := map[string][]*store.TemplateFile{}
	for _, f := range files {
		byBuild[f.BuildID] = append(byBuild[f.BuildID], f)
	}
	for _, t := range templates {
		if t.Current != nil {
			storage[t.ID] = summarize(byBuild[t.Current.ID])
		}
	}
	return storage, err
}

func summarize(files []*store.TemplateFile) api.Storage {
	root := slices.IndexFunc(files, func(f *store.TemplateFile) bool { return isRoot(f.Name) })
	if root < 0 {
		return api.Storage{}
	}
	var whole store.Parcel
	for _, f := range files {
		if !f.Uploaded {
			return api.Storage{SavedHere: files[root].Held}
		}
		if whole.SentBytes += f.Parcel.SentBytes; f.Parcel.At.After(whole.At) {
			whole.At = f.Parcel.At
		}
	}
	return whole.Storage(files[root].Held)
}
