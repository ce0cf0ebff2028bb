package team

import (
	"cmp"
	"context"

	"github.com/ingle-sh/ingle/appliance/api"
	"github.com/ingle-sh/ingle/appliance/internal/store"
)

func viewPrincipal(p *store.Principal) api.Principal {
	return api.Principal{
		ID: p.ID, TeamID: p.TeamID, PrincipalSpec: api.PrincipalSpec{Name: p.Name, Kind: p.Kind, Disabled: p.Disabled},
		CreatedAt: p.CreatedAt, UpdatedAt: p.UpdatedAt,
	}
}

func checkKind(kind string) error {
	if kind != api.KindPerson && kind != api.KindService {
		return api.Invalid("kind", "%.40q is not a kind; use person or service", kind)
	}
	return nil
}

// CreatePrincipal creates a principal and returns its ID.
func (s *Service) CreatePrincipal(ctx context.Context, caller store.Caller, spec api.PrincipalSpec, claim store.Claim) (string, error) {
	p := &store.Principal{Object: store.NewObject(caller.TeamID, spec.Name), Kind: cmp.Or(spec.Kind, api.KindPerson), Disabled: spec.Disabled}
	if err := cmp.Or(api.CheckPrincipalName(p.Name), checkKind(p.Kind)); err != nil {
		return "", err
	}
	return p.ID, s.Store.Principals.Insert(ctx, p, claim)
}

// GetPrincipal returns a principal.
func (s *Service) GetPrincipal(ctx context.Context, team, ref string) (api.Principal, error) {
	return viewed(viewPrincipal)(s.Store.Principals.Get(ctx, team, ref))
}

// viewed applies a view to a record, unless there was an error.
func viewed[R, V any](view func(R) V) func(R, error) (V, error) {
	return func(r R, err error) (v V, _ error) {
		if err == nil {
			v = view(r)
		}
		return v, err
	}
}

// ListPrincipals returns a page of principals.
func (s *Service) ListPrincipals(ctx context.Context, team string, page store.Page) (api.Page[api.Principal], error) {
	found, next, err := s.Store.Principals.List(ctx, team, page)
	return store.View(found, next, viewPrincipal), err
}

// UpdatePrincipal changes a principal.
func (s *Service) UpdatePrincipal(ctx context.Context, team, ref string, update api.PrincipalUpdate) (api.Principal, error) {
	return viewed(viewPrincipal)(s.Store.Principals.Update(ctx, team, ref, func(p *store.Principal) error {
		store.Set(&p.Kind, update.Kind)
		store.Set(&p.Disabled, update.Disabled)
		if p.Kind = cmp.Or(p.Kind, api.KindPerson); p.Disabled && p.ID == store.CallerOf(ctx).ID {
			return errSelf
		}
		return cmp.Or(s.checkRank(ctx, p.ID, p.Name), checkKind(p.Kind))
	}))
}

var errSelf = api.Errorf(api.CodeConflict, "you cannot disable or delete yourself; have another admin do it")

// DeletePrincipal deletes a principal. What it owns stays.
func (s *Service) DeletePrincipal(ctx context.Context, team, ref string) error {
	p, err := s.Store.Principals.Get(ctx, team, ref)
	if err != nil {
		return err
	}
	if p.ID == store.CallerOf(ctx).ID {
		return errSelf
	}
	if err := s.checkRank(ctx, p.ID, p.Name); err != nil {
		return err
	}
	defer s.Changed(team)
	return s.Store.DeletePrincipal(context.WithoutCancel(ctx), p.ID)
}

// checkRank keeps a team's admin from locking an operator out, or passing for one.
func (s *Service) checkRank(ctx context.Context, id, name string) error {
	if store.CallerOf(ctx).IsOperator() {
		return nil
	}
	is, err := s.Store.IsOperator(ctx, id)
	if is {
		return api.Errorf(api.CodeForbidden, "%s is an operator; only an operator can change them, their keys or their trusts", name)
	}
	return err
}

// checkAuthority checks that the caller may give a role to a holder in a team.
func (s *Service) checkAuthority(ctx context.Context, team string, holder store.Holder, role api.Role) error {
	switch {
	case role != api.RoleOperator:
	case !store.CallerOf(ctx).IsOperator():
		return &api.Error{Code: api.CodeForbidden, Field: "role", Message: "only an operator can make an operator; use team_admin or less"}
	case team != store.DefaultTeam:
		return api.Invalid("role", "operators belong to the team default; use team_admin here")
	}
	return cmp.Or(s.checkRank(ctx, holder.PrincipalID, holder.PrincipalName), role.Check())
}
