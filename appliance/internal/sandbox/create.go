package sandbox

import (
	"cmp"
	"context"
	"errors"

	"github.com/ingle-sh/ingle/appliance/api"
	"github.com/ingle-sh/ingle/appliance/internal/store"
)

const defaultTemplate = "base"

// Create records a sandbox and returns its ID. It is made in the background.
func (s *Service) Create(ctx context.Context, caller store.Principal, spec api.SandboxSpec, claim store.Claim) (string, error) {
	r := &store.Sandbox{
		Object: store.NewObject(caller.TeamID, spec.Name), OwnerID: caller.ID, HostID: s.HostID, State: api.SandboxCreating,
		Template: cmp.Or(spec.Template, defaultTemplate), Env: spec.Env, Metadata: spec.Metadata,
	}
	r.Name = cmp.Or(r.Name, "sandbox-"+r.ID[:8])
	var err error
	if r.TemplateID, r.Size, err = s.Templates.Resolve(ctx, r.TeamID, r.Template); err != nil {
		return "", err
	}
	r.Size = spec.Or(r.Size)
	if r.Policies, err = s.Policies.Bind(ctx, r.TeamID, spec.EgressPolicies, nil); err != nil {
		return "", err
	}
	if r.Secrets, err = s.Secrets.Bind(ctx, r.TeamID, spec.Secrets, nil); err != nil {
		return "", err
	}
	if err := check(r); err != nil {
		return "", err
	}

	inserted := make(chan error, 1)
	err = s.inBackground(ctx, r, func(ctx context.Context, o *owner) error {
		err := s.Store.Sandboxes.Insert(context.WithoutCancel(ctx), r, claim)
		if inserted <- err; err != nil {
			return nil //nolint:nilerr // the caller has it
		}
		return o.create(ctx)
	})
	if err != nil {
		return "", err
	}
	return r.ID, <-inserted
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
	ctx, abort := context.WithCancel(s.life)
	s.edit(o.slot, func(s *slot) { s.abortCreate = abort })
	go func() {
		defer s.work.Done()
		defer release()
		defer abort()
		if err := work(ctx, o); err != nil {
			s.Log.Error("change a sandbox", "sandbox", r.Name, "id", r.ID, "state", o.record.State, "error", err)
		}
		s.edit(o.slot, func(s *slot) { s.abortCreate, s.progress = nil, "" })
	}()
	return nil
}

// create makes a recorded sandbox run, from the beginning.
func (o *owner) create(ctx context.Context) error {
	origin, err := o.Templates.Provision(ctx, o.record, o.home, func(progress string) {
		o.edit(o.slot, func(s *slot) { s.progress = progress })
	})
	if err == nil {
		err = o.save(ctx, func(r *store.Sandbox) { r.Origin = origin })
	}
	if err == nil {
		err = o.restore(ctx)
	}
	switch {
	case err == nil:
		return nil
	case o.life.Err() != nil:
		return o.detach() // the next start creates it again
	}
	return o.fail(context.WithoutCancel(ctx), err)
}

// fail gives up on a create. The sandbox never held work, so nothing is kept.
func (o *owner) fail(ctx context.Context, cause error) error {
	return errors.Join(o.detach(), o.home.Remove(), o.setState(ctx, api.SandboxFailed, cause.Error()))
}
