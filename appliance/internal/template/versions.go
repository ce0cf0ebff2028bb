package template

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/ingle-sh/ingle/appliance/api"
	"github.com/ingle-sh/ingle/appliance/internal/store"
)

// versions returns a template's good builds that are kept, oldest first.
func versions(t *store.Template) []*store.Build {
	if t.Current == nil {
		return nil
	}
	return append(slices.Clone(t.Earlier), t.Current)
}

func numbers(t *store.Template) (kept []int) {
	for _, b := range versions(t) {
		kept = append(kept, b.Version)
	}
	return kept
}

// findVersion returns a version, or at zero the current one, of a template that has one.
func findVersion(t *store.Template, version int) (*store.Build, error) {
	for _, b := range slices.Backward(versions(t)) {
		if version == 0 || b.Version == version {
			return b, nil
		}
	}
	kept := strings.ReplaceAll(strings.Trim(fmt.Sprint(numbers(t)), "[]"), " ", ", ")
	return nil, api.Invalid("template_version", "template %s has no version %d; use one that it has: %s", t.Name, version, kept)
}

// promote makes a good build the template's current version.
func promote(t *store.Template, b *store.Build) {
	if t.Current != nil {
		earlier := *t.Current
		earlier.Spec, earlier.Secrets, earlier.Layers = api.TemplateSpec{}, nil, 0
		t.Earlier = append(t.Earlier, &earlier)
	}
	t.Current = b
}

// CheckVersion checks that a sandbox can be given a version of a template. Zero
// stands for the newest.
func (s *Service) CheckVersion(ctx context.Context, team, templateID string, version int) error {
	if version == 0 {
		return nil
	}
	t, err := s.Store.Templates.Get(ctx, team, templateID)
	switch {
	case api.HasCode(err, api.CodeNotFound):
		return api.Invalid("template_version", "the template has been deleted, so it has no other version; keep this one, or make a new sandbox")
	case err != nil:
		return err
	case t.Current != nil:
		_, err = findVersion(t, version)
		return err
	case version == firstVersion(t):
		return nil
	}
	return api.Invalid("template_version", "template %s has no version yet; leave this out to get its first", t.Name)
}

// firstVersion is the number that a template with no version is going to get.
func firstVersion(t *store.Template) int {
	if t.Building() {
		return t.Latest.Version
	}
	return nextVersion(t)
}

func nextVersion(t *store.Template) int {
	if t.Latest == nil {
		return 1
	}
	return t.Latest.Version + 1
}

// Root returns a version of a template, or at zero the newest, and the path of
// its root image, which stays until release.
func (s *Service) Root(ctx context.Context, team, templateID string, version int) (origin store.Origin, rootImage string, release func(), err error) {
	if err := s.CheckVersion(ctx, team, templateID, version); err != nil {
		return store.Origin{}, "", nil, err
	}
	b, release, err := s.acquire(ctx, need{team: team, templateID: templateID, number: version, waiter: request})
	if err != nil {
		return store.Origin{}, "", nil, err
	}
	return originOf(b.Build), s.dirs.root(b.ID), release, nil
}

func originOf(b *store.Build) store.Origin {
	return store.Origin{
		Version: b.Version, BuildID: b.ID, RootSHA256: b.RootSHA256, PersistentPaths: b.PersistentPaths,
		Defaults: b.Defaults, Startup: b.Startup, AgentCmd: b.AgentCmd,
	}
}
