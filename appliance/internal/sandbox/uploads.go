package sandbox

import (
	"context"
	"errors"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/ingle-sh/ingle/appliance/api"
	"github.com/ingle-sh/ingle/appliance/internal/atomicfile"
	"github.com/ingle-sh/ingle/appliance/internal/store"
)

const uploadsSuffix = ".files"

// uploads is a directory with a hard link to each upload that a sandbox's files
// name, since they may have to be placed again long after. It is beside the
// sandbox's home, which a create and a rollback replace.
type uploads string

func (s *Service) uploads(id string) uploads { return uploads(filepath.Join(s.Dir, id+uploadsSuffix)) }

// path returns where a file's upload is kept, if it has one.
func (u uploads) path(f api.File) string {
	if f.SHA256 == "" {
		return ""
	}
	return filepath.Join(string(u), f.SHA256)
}

// keepUploads durably links the uploads that a record, which has been checked, names.
func (s *Service) keepUploads(ctx context.Context, r *store.Sandbox) error {
	dir, linked := s.uploads(r.ID), false
	for _, name := range slices.Sorted(maps.Keys(r.Workspace.Files)) {
		f := r.Workspace.Files[name]
		if _, err := os.Stat(dir.path(f)); err == nil || f.SHA256 == "" {
			continue
		}
		upload, err := s.Templates.Upload(ctx, r.TeamID, f.SHA256, api.Key("files", name)+".sha256")
		if err != nil {
			return err
		}
		if err := errors.Join(os.MkdirAll(string(dir), 0o700), os.Link(upload, dir.path(f))); err != nil {
			return err
		}
		linked = true
	}
	if !linked {
		return nil
	}
	return errors.Join(atomicfile.SyncDir(string(dir)), atomicfile.SyncDir(s.Dir))
}

// prune removes the uploads that files do not name.
func (u uploads) prune(files map[string]api.File) error {
	named := map[string]bool{}
	for _, f := range files {
		if f.SHA256 != "" {
			named[f.SHA256] = true
		}
	}
	if len(named) == 0 {
		return os.RemoveAll(string(u))
	}
	entries, err := os.ReadDir(string(u))
	if errors.Is(err, fs.ErrNotExist) {
		return nil
	}
	for _, entry := range entries {
		if !named[entry.Name()] {
			err = errors.Join(err, os.Remove(filepath.Join(string(u), entry.Name())))
		}
	}
	return err
}

// sweepUploads removes those of the creates that were never recorded.
func (s *Service) sweepUploads(ctx context.Context) error {
	entries, err := os.ReadDir(s.Dir)
	for _, entry := range entries {
		if id, ok := strings.CutSuffix(entry.Name(), uploadsSuffix); ok {
			recorded, failure := s.Store.Sandboxes.Has(ctx, id)
			if failure == nil && !recorded {
				failure = s.uploads(id).prune(nil)
			}
			err = errors.Join(err, failure)
		}
	}
	return err
}
