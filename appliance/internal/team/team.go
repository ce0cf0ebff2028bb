// Package team keeps teams and who is in them: principals, their keys and OIDC
// trusts, and what they are granted. The server has checked a caller's role;
// the rules that depend on the object are here.
package team

import (
	"cmp"
	"context"

	"github.com/ingle-sh/ingle/appliance/api"
	"github.com/ingle-sh/ingle/appliance/internal/store"
)

// Service keeps the teams. Its methods find their caller in their context.
type Service struct {
	Store *store.Store
	// Changed is told of a secret, or of a team for all of its secrets, that
	// somebody has come to reach or no longer reaches.
	Changed func(id string)
}

func (s *Service) view(ctx context.Context, t *store.Team) (api.Team, error) {
	used, err := s.Store.Used(ctx, t.ID)
	return api.Team{ID: t.ID, TeamSpec: api.TeamSpec{Name: t.Name, Quota: t.Quota}, Used: used, CreatedAt: t.CreatedAt, UpdatedAt: t.UpdatedAt}, err
}

func check(t *store.Team) error {
	if t.Name == "builtin" {
		return api.Invalid("name", "is kept for the built-in templates; choose a different name")
	}
	if t.ID == store.DefaultTeam && t.Name != api.DefaultTeam {
		return &api.Error{Code: api.CodeConflict, Field: "name", Message: "the operators' team keeps the name default; create another team"}
	}
	return cmp.Or(api.CheckName(t.Name), t.Quota.Check())
}

// Create creates a team and returns its ID.
func (s *Service) Create(ctx context.Context, caller store.Caller, spec api.TeamSpec, claim store.Claim) (string, error) {
	t := &store.Team{Object: store.NewObject("", spec.Name), Quota: spec.Quota}
	if err := check(t); err != nil {
		return "", err
	}
	return t.ID, s.Store.InsertTeam(ctx, t, caller.TeamID, claim)
}

// Get returns any team to an operator, and their own to others.
func (s *Service) Get(ctx context.Context, own, ref string) (api.Team, error) {
	t, err := s.Store.Team(ctx, ref)
	if err == nil && t.ID != own && !store.CallerOf(ctx).IsOperator() {
		err = store.Missing("team", ref)
	}
	if err != nil {
		return api.Team{}, err
	}
	return s.view(ctx, t)
}

// List returns a page of the teams that Get would.
func (s *Service) List(ctx context.Context, own string, page store.Page) (api.Page[api.Team], error) {
	if store.CallerOf(ctx).IsOperator() {
		own = ""
	}
	found, next, err := s.Store.Teams(ctx, own, page)
	if err != nil {
		return api.Page[api.Team]{}, err
	}
	return viewAll(ctx, found, next, s.view)
}

// viewAll is store.View for a view that reads further records.
func viewAll[R, V any](ctx context.Context, records []R, next string, view func(context.Context, R) (V, error)) (page api.Page[V], err error) {
	page = store.View(records, next, func(r R) (v V) {
		if err == nil {
			v, err = view(ctx, r)
		}
		return v
	})
	return page, err
}

// Update changes a team.
func (s *Service) Update(ctx context.Context, _, ref string, update api.TeamUpdate) (api.Team, error) {
	t, err := s.Store.UpdateTeam(ctx, ref, func(t *store.Team) error {
		store.Set(&t.Name, update.Name)
		store.Set(&t.Quota, update.Quota)
		return check(t)
	})
	if err != nil {
		return api.Team{}, err
	}
	return s.view(ctx, t)
}

// Delete deletes a team that has nothing left but its principals.
func (s *Service) Delete(ctx context.Context, _, ref string) error {
	t, err := s.Store.Team(ctx, ref)
	if err != nil {
		return err
	}
	if t.ID == store.DefaultTeam {
		return api.Errorf(api.CodeConflict, "the team default has the operators, and cannot be deleted")
	}
	return s.Store.DeleteTeam(ctx, t.ID)
}

// Describe says who a caller is.
func (s *Service) Describe(ctx context.Context, caller store.Caller) (api.Caller, error) {
	t, err := s.Store.Team(ctx, caller.TeamID)
	if err != nil {
		return api.Caller{}, err
	}
	v := api.Caller{Name: caller.NameInTeam(), PrincipalID: caller.ID, Role: caller.Role, TeamID: t.ID, TeamName: t.Name, SandboxID: caller.OnlySandbox}
	if caller.OnlySandbox != "" {
		v.Role = api.RoleSandboxUser
	}
	if !caller.ExpiresAt.IsZero() {
		v.ExpiresAt = &caller.ExpiresAt
	}
	return v, nil
}
