package template

import (
	"context"
	"time"

	"github.com/ingle-sh/ingle/appliance/api"
	"github.com/ingle-sh/ingle/appliance/internal/store"
)

// A sandbox that is made straight from an image gets an automatic template. One
// that needs a login is that sandbox's alone, and goes with it. The others are
// shared in a team.

const (
	// automaticGrace is how long a shared one is kept after it was last asked for.
	automaticGrace = 24 * time.Hour
	// orphanGrace is far longer than a create takes to record its sandbox.
	orphanGrace = 5 * time.Minute
)

// FromImage returns the automatic template for a new sandbox, and starts its
// build if it has no version.
func (s *Service) FromImage(ctx context.Context, sandbox *store.Sandbox, asked api.SandboxSpec) (*store.Template, error) {
	ctx = context.WithoutCancel(ctx)
	// It is booted at the size of its first sandbox, which then needs no second boot.
	spec := api.TemplateSpec{FromImage: asked.FromImage, RegistryAuth: asked.RegistryAuth, Size: asked.Size}
	t := &store.Template{Object: store.NewObject(sandbox.TeamID, ""), Automatic: true}
	if spec.RegistryAuth != nil {
		t.SandboxID = sandbox.ID
	}
	t.Name = "image-" + digest([]string{spec.FromImage, t.SandboxID})[:24]

	s.mu.Lock()
	defer s.mu.Unlock()
	known, err := s.reuse(ctx, t, spec)
	if !api.HasCode(err, api.CodeNotFound) {
		return known, err
	}
	if err = s.insert(ctx, t, spec, store.Claim{}); err == nil {
		return t, nil
	}
	// Another host may have just made it, with the last of the team's quota.
	if known, again := s.reuse(ctx, t, spec); !api.HasCode(again, api.CodeNotFound) {
		return known, again
	}
	return nil, err
}

// reuse returns the automatic template that has the name of wanted. The caller holds s.mu.
func (s *Service) reuse(ctx context.Context, wanted *store.Template, spec api.TemplateSpec) (*store.Template, error) {
	known, err := s.Store.Templates.Update(ctx, wanted.TeamID, wanted.Name, func(t *store.Template) error {
		if !t.Automatic {
			return api.Errorf(api.CodeConflict, "template %s has the name that this image's needs; rename it", t.Name)
		}
		if unsuccessful(described(t)) {
			return s.plan(ctx, t, spec)
		}
		return nil
	})
	if err == nil {
		s.start(known)
	}
	return known, err
}

// DefaultSize is that of a sandbox whose template gives none.
func DefaultSize() api.Size { return builtinBuild().Size }

// DeleteOwn deletes a sandbox's template, if that is the sandbox's alone.
func (s *Service) DeleteOwn(ctx context.Context, sandbox *store.Sandbox) error {
	t, err := s.Store.Templates.Get(ctx, sandbox.TeamID, sandbox.TemplateID)
	if err == nil && t.SandboxID == sandbox.ID {
		err = s.Delete(ctx, t.TeamID, t.ID)
	}
	if api.HasCode(err, api.CodeNotFound) {
		return nil
	}
	return err
}

// expire deletes an automatic template that nothing needs, and says whether it did.
func (s *Service) expire(ctx context.Context, t *store.Template, now time.Time) (bool, error) {
	grace := automaticGrace
	if t.SandboxID != "" {
		grace = orphanGrace
	}
	if !t.Automatic || now.Sub(t.UpdatedAt) < grace || t.Building() {
		return false, nil
	}
	return s.Store.DeleteIdleTemplate(ctx, t)
}
