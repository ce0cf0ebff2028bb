// Package secret keeps credentials out of sandboxes: it stores them sealed and
// says where a guest's stand-in may be swapped for the real value.
package secret

import (
	"context"
	"crypto/subtle"
	"errors"
	"fmt"
	"slices"

	"github.com/ingle-sh/ingle/appliance/api"
	"github.com/ingle-sh/ingle/appliance/internal/keyring"
	"github.com/ingle-sh/ingle/appliance/internal/store"
)

// Service keeps the teams' secrets.
type Service struct {
	Store   *store.Store
	Keyring *keyring.Keyring
	// Changed is told of each secret that has been changed or deleted, before
	// the call that did it returns.
	Changed func(id string)
}

func specOf(r *store.Secret) api.SecretSpec {
	return api.SecretSpec{Name: r.Name, Owner: r.Owner, Preset: r.Preset, Hosts: r.Hosts, Auth: r.Auth, PerHost: r.PerHost, Scope: r.Scope, Source: r.Source}
}

func view(r *store.Secret) api.Secret {
	return api.Secret{ID: r.ID, SecretSpec: specOf(r), Ownership: r.Ownership(), SandboxID: r.SandboxID, Revision: r.Revision, CreatedAt: r.CreatedAt, UpdatedAt: r.UpdatedAt}
}

func sealedFor(r *store.Secret) string { return "secret/" + r.ID }

// valueOf obtains a secret's value from its source. Nothing else does.
func (s *Service) valueOf(r *store.Secret) (api.SecretValue, error) {
	value, err := s.Keyring.Open(r.Sealed, sealedFor(r))
	if err != nil {
		return "", fmt.Errorf("decrypt secret %s: %w", r.Name, err)
	}
	return api.SecretValue(value), nil
}

// setValue raises the revision, unless the value is the one that r has.
func (s *Service) setValue(r *store.Secret, value api.SecretValue) (err error) {
	if old, err := s.valueOf(r); err == nil && subtle.ConstantTimeCompare([]byte(old), []byte(value)) == 1 {
		return nil
	}
	r.Revision++
	r.Sealed, err = s.Keyring.Seal([]byte(value), sealedFor(r))
	return err
}

// Create creates a secret and returns its ID.
func (s *Service) Create(ctx context.Context, caller store.Caller, spec api.SecretCreate, claim store.Claim) (string, error) {
	if err := Check(spec.SecretSpec, spec.Value); err != nil {
		return "", err
	}
	owned, err := s.Store.NewOwned(ctx, caller, spec.Owner)
	if err != nil {
		return "", err
	}
	r := &store.Secret{
		Object: store.NewObject(caller.TeamID, spec.Name), Owned: owned,
		Preset: spec.Preset, Hosts: spec.Hosts, Auth: spec.Auth, PerHost: spec.PerHost, Scope: spec.Scope, Source: spec.Source,
	}
	if err := s.setValue(r, spec.Value); err != nil {
		return "", err
	}
	return r.ID, s.Store.Secrets.Insert(ctx, r, claim)
}

// Get returns a secret.
func (s *Service) Get(ctx context.Context, team, ref string) (api.Secret, error) {
	r, err := s.Store.Secrets.Get(ctx, team, ref)
	if err != nil {
		return api.Secret{}, err
	}
	return view(r), nil
}

// List returns a page of secrets.
func (s *Service) List(ctx context.Context, team string, page store.Page) (api.Page[api.Secret], error) {
	found, next, err := s.Store.Secrets.List(ctx, team, page)
	return store.View(found, next, view), err
}

// Update changes a secret.
func (s *Service) Update(ctx context.Context, team, ref string, update api.SecretUpdate) (api.Secret, error) {
	r, err := s.Store.Secrets.Update(context.WithoutCancel(ctx), team, ref, func(r *store.Secret) error {
		if err := s.Store.SetOwner(ctx, team, &r.Owned, update.Owner); err != nil {
			return err
		}
		merge(r, update)
		if update.Value == nil {
			return s.checkStored(r)
		}
		if err := Check(specOf(r), *update.Value); err != nil {
			return err
		}
		return s.setValue(r, *update.Value)
	})
	if err != nil {
		return api.Secret{}, err
	}
	s.Changed(r.ID)
	return view(r), nil
}

func merge(r *store.Secret, update api.SecretUpdate) {
	store.Set(&r.Name, update.Name)
	store.Set(&r.Preset, update.Preset)
	store.Set(&r.Hosts, update.Hosts)
	store.Set(&r.PerHost, update.PerHost)
	if auth := update.Auth; auth != nil {
		r.Auth = unless(auth.Type == "", auth)
	}
	if source := update.Source; source != nil {
		r.Source = unless(source.Type == "", source)
	}
	if s := update.Scope; s != nil {
		r.Scope = unless(s.Access == "" && len(slices.Concat(s.Methods, s.PathPrefixes, s.Repositories, s.Regions, s.Services)) == 0, s)
	}
}

func unless[T any](empty bool, v *T) *T {
	if empty {
		return nil
	}
	return v
}

// checkStored checks a changed spec, and that the value it already has suits it.
func (s *Service) checkStored(r *store.Secret) error {
	if err := CheckSpec(specOf(r)); err != nil {
		return err
	}
	value, err := s.valueOf(r)
	if err != nil {
		return err
	}
	if e, ok := errors.AsType[*api.Error](Check(specOf(r), value)); ok {
		return api.Invalid("value", "must be given with this change, since the stored one does not suit it: it %s", e.Message)
	}
	return nil
}

// Delete deletes a secret, even one in use: its stand-ins then stand for nothing.
func (s *Service) Delete(ctx context.Context, team, ref string) error {
	r, err := s.Store.Secrets.Get(ctx, team, ref)
	if err != nil {
		return err
	}
	defer s.Changed(r.ID)
	return s.Store.Secrets.Delete(context.WithoutCancel(ctx), r.ID)
}
