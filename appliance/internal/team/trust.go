package team

import (
	"cmp"
	"context"

	"github.com/ingle-sh/ingle/appliance/api"
	"github.com/ingle-sh/ingle/appliance/internal/oidc"
	"github.com/ingle-sh/ingle/appliance/internal/store"
)

func viewTrust(t *store.Trust) api.OIDCTrust {
	return api.OIDCTrust{
		ID: t.ID, TeamID: t.TeamID, OIDCTrustSpec: t.Spec(), PrincipalID: t.PrincipalID, PrincipalName: t.PrincipalName,
		CreatedAt: t.CreatedAt, UpdatedAt: t.UpdatedAt,
	}
}

func (s *Service) checkTrust(ctx context.Context, t *store.Trust) error {
	return cmp.Or(s.checkAuthority(ctx, t.TeamID, t.Holder, t.Role), api.CheckName(t.Name), oidc.Check(t.Spec()))
}

// CreateTrust creates an OIDC trust and returns its ID.
func (s *Service) CreateTrust(ctx context.Context, caller store.Caller, spec api.OIDCTrustSpec, claim store.Claim) (id string, err error) {
	t := &store.Trust{
		Object: store.NewObject(caller.TeamID, spec.Name), Role: spec.Role, Issuer: spec.Issuer, Audience: spec.Audience,
		Subject: spec.Subject, Claims: spec.Claims, JWKS: spec.JWKS, SessionSeconds: spec.SessionSeconds,
	}
	if t.Holder, err = s.Store.BindHolder(ctx, t.TeamID, spec.Principal); err != nil {
		return "", err
	}
	if err := s.checkTrust(ctx, t); err != nil {
		return "", err
	}
	return t.ID, s.Store.Trusts.Insert(ctx, t, claim)
}

// GetTrust returns an OIDC trust.
func (s *Service) GetTrust(ctx context.Context, team, ref string) (api.OIDCTrust, error) {
	return viewed(viewTrust)(s.Store.Trusts.Get(ctx, team, ref))
}

// ListTrusts returns a page of OIDC trusts.
func (s *Service) ListTrusts(ctx context.Context, team string, page store.Page) (api.Page[api.OIDCTrust], error) {
	found, next, err := s.Store.Trusts.List(ctx, team, page)
	return store.View(found, next, viewTrust), err
}

// UpdateTrust changes an OIDC trust.
func (s *Service) UpdateTrust(ctx context.Context, team, ref string, update api.OIDCTrustUpdate) (api.OIDCTrust, error) {
	return viewed(viewTrust)(s.Store.Trusts.Update(ctx, team, ref, func(t *store.Trust) error {
		store.Set(&t.Name, update.Name)
		store.Set(&t.Role, update.Role)
		store.Set(&t.Issuer, update.Issuer)
		store.Set(&t.Audience, update.Audience)
		store.Set(&t.Subject, update.Subject)
		store.Set(&t.Claims, update.Claims)
		store.Set(&t.JWKS, update.JWKS)
		store.Set(&t.SessionSeconds, update.SessionSeconds)
		return s.checkTrust(ctx, t)
	}))
}

// DeleteTrust deletes an OIDC trust.
func (s *Service) DeleteTrust(ctx context.Context, team, ref string) error {
	t, err := s.Store.Trusts.Get(ctx, team, ref)
	if err == nil {
		err = s.checkRank(ctx, t.PrincipalID, t.PrincipalName)
	}
	if err != nil {
		return err
	}
	return s.Store.Trusts.Delete(ctx, t.ID)
}
