package template

import (
	"maps"
	"slices"
	"sync"
	"time"
)

// rootSet knows the root images that this host has. Its lock is never held across I/O.
type rootSet struct {
	mu      sync.Mutex
	byBuild map[string]heldRoot
}

type heldRoot struct {
	sha256 string
	usedAt time.Time
}

// note records a root's use, and reports whether the root is new to the set.
func (r *rootSet) note(buildID string, root heldRoot) bool {
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.byBuild == nil {
		r.byBuild = map[string]heldRoot{}
	}
	_, known := r.byBuild[buildID]
	r.byBuild[buildID] = root
	return !known
}

func (r *rootSet) forget(buildID string) {
	r.mu.Lock()
	defer r.mu.Unlock()
	delete(r.byBuild, buildID)
}

// Roots returns the digests of the root images that this host has, the most
// recently used first. It waits for nothing.
func (s *Service) Roots() (digests []string) {
	s.roots.mu.Lock()
	roots := slices.Collect(maps.Values(s.roots.byBuild))
	s.roots.mu.Unlock()
	slices.SortFunc(roots, func(a, b heldRoot) int { return b.usedAt.Compare(a.usedAt) })
	seen := map[string]bool{}
	for _, root := range roots {
		if !seen[root.sha256] {
			seen[root.sha256], digests = true, append(digests, root.sha256)
		}
	}
	return digests
}
