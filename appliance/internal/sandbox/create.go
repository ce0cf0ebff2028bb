package sandbox

import (
	"cmp"
	"context"
	"errors"

	"github.com/ingle-sh/ingle/appliance/api"
	"github.com/ingle-sh/ingle/appliance/internal/audit"
	"github.com/ingle-sh/ingle/appliance/internal/store"
	"github.com/ingle-sh/ingle/appliance/internal/template"
	"github.com/ingle-sh/ingle/appliance/internal/warm"
)

const (
	defaultTemplate = "base"
	oneSource       = "set at most one of template, from_image, from_snapshot and from_sandbox"
)

// Create records a sandbox and returns its ID. It is made in the background.
func (s *Service) Create(ctx context.Context, caller store.Caller, spec api.SandboxSpec, claim store.Claim) (id string, err error) {
	owned, err := s.Store.NewOwned(ctx, caller, spec.Owner)
	if err != nil {
		return "", err
	}
	r := &store.Sandbox{
		Object: store.NewObject(caller.TeamID, spec.Name), Owned: owned, HostID: s.HostID, State: api.SandboxCreating,
		Template: spec.Template, FromSnapshot: spec.FromSnapshot, FromSandbox: spec.FromSandbox, FromImage: spec.FromImage,
		Egress: ownRules(spec.Egress), Env: spec.Env, Metadata: spec.Metadata, LogFiles: spec.LogFiles, Controls: spec.Controls,
		Origin: store.Origin{Version: spec.TemplateVersion}, HostLabels: spec.HostLabels, CheckpointDue: spec.Failover,
	}
	declare(r, spec.Workspace)
	name := func() { r.Name = cmp.Or(spec.Name, "sandbox-"+r.ID[:8]) }
	name()
	var ready *warm.Guest
	defer func() {
		if err != nil {
			err = errors.Join(err, s.undoCreate(context.WithoutCancel(ctx), r, ready))
		}
	}()
	if err := s.plan(ctx, r, spec); err != nil {
		return "", err
	}
	if ready, err = s.takeWarm(ctx, r); err != nil {
		return "", err
	} else if ready != nil {
		r.ID = ready.ID
		name()
	}
	inline, err := s.Secrets.Inline(caller, r, spec)
	if err == nil {
		err = s.check(r)
	}
	if err != nil {
		return "", err
	}
	if err := s.keepUploads(ctx, r); err != nil {
		return "", err
	}
	if err := s.admitNew(ctx, r, r.Size); err != nil {
		return "", err
	}

	// After the checks, so that a bad spec starts no build.
	if spec.FromImage != "" {
		t, err := s.Templates.FromImage(ctx, r, spec)
		if err != nil {
			return "", err
		}
		r.Template, r.TemplateID = t.Name, t.ID
	}

	s.Rates.stamp(r, r, store.Now())
	inserted := make(chan error, 1)
	err = s.inBackground(ctx, r, func(ctx context.Context, o *owner) error {
		err := s.Store.InsertSandbox(context.WithoutCancel(ctx), r, inline, claim)
		if inserted <- err; err != nil {
			return nil //nolint:nilerr // the caller has it
		}
		return o.create(ctx, ready)
	})
	if err != nil {
		return "", err
	}
	return r.ID, <-inserted
}

// undoCreate gives back what a sandbox that was never recorded has taken.
func (s *Service) undoCreate(ctx context.Context, r *store.Sandbox, ready *warm.Guest) error {
	s.capacity.release(r.ID)
	err := errors.Join(s.uploads(r.ID).prune(nil), s.Templates.DeleteOwn(ctx, r))
	switch {
	case ready == nil:
		return errors.Join(err, s.home(r.ID).Next().Remove())
	case s.life.Err() != nil:
		return errors.Join(err, s.pools.Discard(ready))
	}
	s.pools.Put(ready)
	return err
}

// plan completes r from its spec, and from its template or source.
func (s *Service) plan(ctx context.Context, r *store.Sandbox, spec api.SandboxSpec) (err error) {
	switch {
	case s.stopping.Load():
		return errClosing
	case spec.FromSnapshot != "" && spec.FromSandbox != "":
		return api.Invalid("from_sandbox", oneSource)
	case spec.FromImage != "" && spec.Template+spec.FromSnapshot+spec.FromSandbox != "":
		return api.Invalid("from_image", oneSource)
	case spec.FromImage != "" && spec.TemplateVersion != 0:
		return api.Invalid("template_version", "goes with template, not from_image; leave it out")
	case spec.FromImage != "":
		r.Size = spec.Or(template.DefaultSize())
	case spec.RegistryAuth != nil:
		return api.Invalid("registry_auth", "goes with from_image; remove it")
	case spec.FromSnapshot == "" && spec.FromSandbox == "":
		r.Template = cmp.Or(r.Template, defaultTemplate)
		r.TemplateID, r.Size, err = s.Templates.Resolve(ctx, r.TeamID, r.Template)
		if r.Size = spec.Or(r.Size); err == nil {
			err = s.Templates.CheckVersion(ctx, r.TeamID, r.TemplateID, spec.TemplateVersion)
		}
	case spec.Template != "":
		return api.Invalid("template", "a fork has its source's template; leave it out")
	default:
		// What can be refused without a copy is refused before one is made.
		if err = s.checkDeclared(r); err == nil {
			err = s.planFork(ctx, r, spec)
		}
	}
	if err == nil && spec.EgressPolicies != nil {
		r.Policies, err = s.Policies.Bind(ctx, r.TeamID, spec.EgressPolicies, nil)
	}
	if err == nil && spec.Secrets != nil {
		// The source's processes hold its stand-ins, which stay if their secrets do.
		inherited := map[string]store.SecretBinding{}
		for variable, binding := range r.Secrets {
			binding.Ref = binding.ID
			inherited[variable] = binding
		}
		r.Secrets, err = s.Secrets.Bind(ctx, r.TeamID, spec.Secrets, inherited)
	}
	if err == nil && r.Incoming {
		for variable := range spec.InlineSecrets {
			r.Secrets = without(r.Secrets, variable)
		}
		r.Secrets, err = s.Secrets.Inherit(ctx, r.TeamID, r.Secrets)
	}
	return err
}

// admitNew refuses a new sandbox that its team or the host has no room for.
func (s *Service) admitNew(ctx context.Context, r *store.Sandbox, size api.Size) error {
	if err := s.checkPlace(ctx, r); err != nil {
		return err
	}
	if err := s.Store.CheckQuota(ctx, r.TeamID, api.Quota{Sandboxes: 1, DiskMiB: size.DiskMiB}); err != nil {
		return err
	}
	return s.admit(ctx, r, size)
}

// inBackground becomes a sandbox's owner at once, and then runs work with a
// context that ends when the sandbox is deleted or the service closes.
func (s *Service) inBackground(ctx context.Context, r *store.Sandbox, work func(context.Context, *owner) error) error {
	if err := s.enter(); err != nil {
		return err
	}
	o, release, err := s.claim(ctx, r.ID)
	if err != nil {
		s.work.Done()
		return err
	}
	o.record = r
	ctx, abort := context.WithCancel(audit.WithCaller(s.life, audit.CallerOf(ctx)))
	s.edit(o.slot, func(s *slot) { s.abortCreate = abort })
	go func() {
		defer s.work.Done()
		defer release()
		defer abort()
		if err := work(ctx, o); err != nil {
			s.Log.ErrorContext(ctx, "change a sandbox", "sandbox", r.Name, "id", r.ID, "state", o.record.State, "error", err)
		}
		s.edit(o.slot, func(s *slot) { s.abortCreate, s.progress = nil, "" })
	}()
	return nil
}
