package sandbox

import (
	"context"
	"slices"
	"strings"

	"github.com/ingle-sh/ingle/appliance/api"
	"github.com/ingle-sh/ingle/appliance/internal/store"
)

// A move stages the new root image in the sandbox's home, and then records the
// new Origin with the restart that it needs. Each later use of the home first
// takes the root that the record names, and the guest discards its upper layer
// when it finds that the count of moves is not the one on its disk.

// move stages a version's root, and makes r a record of the sandbox on it.
func (s *Service) move(ctx context.Context, r *store.Sandbox, version int) error {
	if version < 1 {
		return api.Invalid("template_version", "%d is not a version; give one of the template's versions, or leave it out to stay on %d", version, r.Origin.Version)
	}
	origin, root, release, err := s.Templates.Root(ctx, r.TeamID, r.TemplateID, version)
	if err != nil {
		return err
	}
	defer release()
	paths := mergePaths(r.Origin.PersistentPaths, origin.PersistentPaths)
	if len(paths) > api.MaxPersistentPaths || len(strings.Join(paths, "")) > api.MaxPersistentBytes {
		return api.Invalid("template_version", "the sandbox would keep its own persistent paths and those of version %d, which is more than %d paths or %d bytes; create another sandbox",
			version, api.MaxPersistentPaths, api.MaxPersistentBytes)
	}
	origin.PersistentPaths, origin.Moves = paths, r.Origin.Moves+1
	r.Origin = origin
	r.Preparation.Applied.Files = afterMove(r.Preparation.Applied.Files, paths)
	return s.home(r.ID).StageRoot(root, origin.Moves)
}

// afterMove returns what is left of the placed files once only the persistent paths are.
func afterMove(placed map[string]string, persistent []string) map[string]string {
	kept := map[string]string{}
	for path, digest := range placed {
		if kept[path] = digest; !withinAny(path, persistent) {
			kept[path] = partlyLost + strings.TrimPrefix(digest, partlyLost)
		}
	}
	return kept
}

// mergePaths adds to the persistent paths that a disk has. None of those can be
// dropped, even inside a new one, since each is a directory of its own.
func mergePaths(kept, added []string) []string {
	merged := slices.Clone(kept)
	for _, path := range added {
		if !withinAny(path, kept) {
			merged = append(merged, path)
		}
	}
	return merged
}

func withinAny(path string, dirs []string) bool {
	return slices.ContainsFunc(dirs, func(dir string) bool { return within(path, dir) })
}
