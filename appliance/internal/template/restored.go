package template

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/google/uuid"

	"github.com/ingle-sh/ingle/appliance/api"
	"github.com/ingle-sh/ingle/appliance/internal/aside"
	"github.com/ingle-sh/ingle/appliance/internal/store"
)

// AfterRestore makes a restored database true of the host. It plans a build of
// each template whose files are neither here nor uploaded, and keeps from the sweep those that the
// database does not know. It comes before Recover, and can be repeated.
func (s *Service) AfterRestore(ctx context.Context, shelf aside.Shelf) error {
	if err := s.keepUploads(shelf); err != nil {
		return err
	}
	all, err := s.Store.Templates.All(ctx)
	if err != nil {
		return err
	}
	known := map[string]bool{}
	for _, t := range all {
		if t.Latest == nil {
			continue
		}
		if t, err = s.Store.Templates.Update(ctx, t.TeamID, t.ID, func(t *store.Template) error { return s.rejoin(ctx, t, shelf) }); err != nil {
			return err
		}
		for _, b := range versions(t) {
			known[b.ID] = true
		}
		if unsuccessful(t.Latest) {
			known[t.Latest.ID] = true // for its log
		}
	}
	builds, err := entriesOf(s.dirs.builds())
	for _, name := range builds {
		if path := filepath.Join(s.dirs.builds(), name); !known[strings.TrimSuffix(name, ".log")] && err == nil {
			s.Log.Warn("setting aside what the restored database does not know", "path", path, "to", shelf.Dir())
			err = shelf.Put(path)
		}
	}
	return err
}

// keepUploads links every upload onto the shelf, since the sweep removes those that nothing names.
func (s *Service) keepUploads(shelf aside.Shelf) error {
	uploads, err := entriesOf(s.dirs.archives())
	for _, name := range uploads {
		path := filepath.Join(s.dirs.archives(), name)
		place, err := shelf.Place(path)
		if err == nil {
			err = os.Link(path, place)
		}
		if err != nil && !errors.Is(err, fs.ErrExist) {
			return err
		}
	}
	return err
}

func entriesOf(dir string) (names []string, err error) {
	entries, err := os.ReadDir(dir)
	if errors.Is(err, fs.ErrNotExist) {
		return nil, nil
	}
	for _, entry := range entries {
		names = append(names, entry.Name())
	}
	return names, err
}

func (s *Service) rejoin(ctx context.Context, t *store.Template, shelf aside.Shelf) (err error) {
	find := func(path string) bool {
		found, failure := shelf.Find(path)
		err = errors.Join(err, failure)
		return found
	}
	uploaded := func(name string) bool {
		if s.Parcels == nil {
			return false
		}
		f, failure := s.Store.TemplateFile(ctx, name)
		err = errors.Join(err, failure)
		return f != nil && f.Uploaded
	}
	missing := func(b *store.Build) bool {
		find(s.dirs.log(b.ID))
		return (!find(s.dirs.build(b.ID)) || !find(s.dirs.root(b.ID))) && !uploaded(relative.root(b.ID))
	}
	for _, sum := range uploadsOf(described(t).Spec) {
		find(s.dirs.archive(t.TeamID, sum))
	}
	if t.Earlier = slices.DeleteFunc(t.Earlier, missing); t.Current == nil {
		return err
	}
	// A version that has since been superseded has lost its layers, which children need.
	gone := missing(t.Current)
	if !gone && (t.Current.Layers == 0 || find(s.dirs.layer(t.Current.ID, 0)) || uploaded(relative.layer(t.Current.ID, 0))) || err != nil {
		return err
	}
	s.Log.Warn("a restored template lacks its files", "template", t.Name, "id", t.ID)
	if t.Latest.State != api.BuildBuilding && (gone || t.Latest.ID == t.Current.ID) {
		s.planAgain(ctx, t, gone)
	}
	if gone {
		t.Current, t.Earlier = nil, nil
	}
	return nil
}

// planAgain plans a build in place of a template's current version, or records why there is none.
func (s *Service) planAgain(ctx context.Context, t *store.Template, gone bool) {
	why := errors.New("it is built at its next use")
	if t.TeamID != store.BuiltinTeam || !gone {
		if why = s.plan(ctx, t, t.Current.Spec); why == nil {
			return
		}
	}
	failed := *t.Current
	failed.ID, failed.Version, failed.State = uuid.NewString(), nextVersion(t), api.BuildFailed
	failed.Message = fmt.Sprintf("its record was restored from a backup, which holds no images, and this host does not have its files: %v", why)
	t.Latest = &failed
}
