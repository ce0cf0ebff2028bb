package team

import (
	"cmp"
	"context"

	"github.com/ingle-sh/ingle/appliance/api"
	"github.com/ingle-sh/ingle/appliance/internal/store"
)

func viewKey(k *store.Key) api.APIKey {
	expiry, _ := k.Expiry() // checked when it was written
	return api.APIKey{
		ID: k.ID, TeamID: k.TeamID, PrincipalID: k.PrincipalID, PrincipalName: k.PrincipalName,
		APIKeySpec: api.APIKeySpec{Name: k.Name, Principal: k.Principal, Role: k.Role, ExpiresAt: k.ExpiresAt, SHA256: k.SHA256},
		Expired:    !expiry.IsZero() && !expiry.After(store.Now()), CreatedAt: k.CreatedAt, UpdatedAt: k.UpdatedAt,
	}
}

func (s *Service) checkKey(ctx context.Context, k *store.Key) error {
	_, err := k.Expiry()
	return cmp.Or(s.checkAuthority(ctx, k.TeamID, k.Holder, k.Role), api.CheckName(k.Name), err)
}

// CreateKey records the key with spec's SHA256, and returns its ID.
func (s *Service) CreateKey(ctx context.Context, caller store.Caller, spec api.APIKeySpec, claim store.Claim) (id string, err error) {
	k := &store.Key{Object: store.NewObject(caller.TeamID, spec.Name), Role: spec.Role, ExpiresAt: spec.ExpiresAt, SHA256: spec.SHA256}
	k.Name = cmp.Or(k.Name, "key-"+k.ID[:8])
	if k.Holder, err = s.Store.BindHolder(ctx, k.TeamID, spec.Principal); err != nil {
		return "", err
	}
	if err := s.checkKey(ctx, k); err != nil {
		return "", err
	}
	if api.CheckSHA256("sha256", k.SHA256) != nil {
		// Not repeated, in case it is the key itself.
		return "", api.Invalid("sha256", "is not 64 lower-case hexadecimal digits; give the digest that `ingle key generate` prints, never the key")
	}
	return k.ID, s.Store.Keys.Insert(ctx, k, claim)
}

// GetKey describes a key.
func (s *Service) GetKey(ctx context.Context, team, ref string) (api.APIKey, error) {
	return viewed(viewKey)(s.Store.Keys.Get(ctx, team, ref))
}

// ListKeys returns a page of keys.
func (s *Service) ListKeys(ctx context.Context, team string, page store.Page) (api.Page[api.APIKey], error) {
	found, next, err := s.Store.Keys.List(ctx, team, page)
	return store.View(found, next, viewKey), err
}

// UpdateKey changes a key.
func (s *Service) UpdateKey(ctx context.Context, team, ref string, update api.APIKeyUpdate) (api.APIKey, error) {
	return viewed(viewKey)(s.Store.Keys.Update(ctx, team, ref, func(k *store.Key) error {
		store.Set(&k.Name, update.Name)
		store.Set(&k.Role, update.Role)
		store.Set(&k.ExpiresAt, update.ExpiresAt)
		return s.checkKey(ctx, k)
	}))
}

// DeleteKey revokes a key.
func (s *Service) DeleteKey(ctx context.Context, team, ref string) error {
	k, err := s.Store.Keys.Get(ctx, team, ref)
	if err != nil {
		return err
	}
	// An operator's lesser key can give itself up.
	if k.ID != store.CallerOf(ctx).AuthorityID {
		if err := s.checkRank(ctx, k.PrincipalID, k.PrincipalName); err != nil {
			return err
		}
	}
	return s.Store.Keys.Delete(ctx, k.ID)
}
