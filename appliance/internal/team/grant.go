package team

import (
	"context"

	"github.com/ingle-sh/ingle/appliance/api"
	"github.com/ingle-sh/ingle/appliance/internal/store"
)

// object is what a grant is of.
type object struct {
	field string
	store.Object
	store.Owned
}

// objectOf finds a grant's object: by its ID once it is bound, and else by its reference.
func (s *Service) objectOf(ctx context.Context, g *store.Grant) (object, error) {
	ref := g.ObjectID
	if ref == "" {
		ref = g.Sandbox + g.Snapshot + g.Secret
	}
	switch {
	case g.Sandbox != "" && g.Snapshot+g.Secret == "":
		r, err := s.Store.Sandboxes.Resolve(ctx, g.TeamID, ref, "sandbox")
		return viewed(func(r *store.Sandbox) object { return object{"sandbox", r.Object, r.Owned} })(r, err)
	case g.Snapshot != "" && g.Sandbox+g.Secret == "":
		r, err := s.Store.Snapshots.Resolve(ctx, g.TeamID, ref, "snapshot")
		return viewed(func(r *store.Snapshot) object { return object{"snapshot", r.Object, r.Owned} })(r, err)
	case g.Secret != "" && g.Sandbox+g.Snapshot == "":
		r, err := s.Store.Secrets.Resolve(ctx, g.TeamID, ref, "secret")
		return viewed(func(r *store.Secret) object { return object{"secret", r.Object, r.Owned} })(r, err)
	}
	return object{}, api.Invalid("sandbox", "set exactly one of sandbox, snapshot and secret")
}

func (s *Service) viewGrant(ctx context.Context, g *store.Grant) (api.Grant, error) {
	o, err := s.objectOf(ctx, g)
	if api.HasCode(err, api.CodeInvalid) {
		err = nil // it has just been deleted, and the grant with it
	}
	return api.Grant{
		ID: g.ID, TeamID: g.TeamID, GrantSpec: api.GrantSpec{Principal: g.Principal, Sandbox: g.Sandbox, Snapshot: g.Snapshot, Secret: g.Secret},
		PrincipalID: g.PrincipalID, PrincipalName: g.PrincipalName, ObjectID: g.ObjectID, ObjectName: o.Name, CreatedAt: g.CreatedAt,
	}, err
}

// CreateGrant creates a grant and returns its ID.
func (s *Service) CreateGrant(ctx context.Context, caller store.Caller, spec api.GrantSpec, claim store.Claim) (string, error) {
	g := &store.Grant{Object: store.NewObject(caller.TeamID, ""), Sandbox: spec.Sandbox, Snapshot: spec.Snapshot, Secret: spec.Secret}
	o, err := s.objectOf(ctx, g)
	if err != nil {
		return "", err
	}
	if !caller.IsAdmin() && o.OwnerID != caller.ID {
		return "", &api.Error{Code: api.CodeForbidden, Field: o.field, Message: "is only granted to you; its owner, " + o.OwnerName + ", or an admin can grant it to others"}
	}
	if g.Holder, err = s.Store.BindHolder(ctx, g.TeamID, spec.Principal); err != nil {
		return "", err
	}
	if !caller.IsAdmin() && g.PrincipalID == caller.ID {
		// The grant would keep the object in their reach once an admin had handed it on.
		return "", api.Invalid("principal", "is you, and you own %s %s already; name somebody else", o.field, o.Name)
	}
	g.ObjectID, g.Name = o.ID, g.PrincipalID+"."+o.ID
	err = s.Store.Grants.Insert(context.WithoutCancel(ctx), g, claim)
	if api.HasCode(err, api.CodeNameTaken) {
		return "", s.alreadyGranted(ctx, g, o)
	}
	s.Changed(o.ID)
	return g.ID, err
}

func (s *Service) alreadyGranted(ctx context.Context, g *store.Grant, o object) error {
	first, err := s.Store.Grants.Get(ctx, g.TeamID, g.Name)
	if err != nil {
		return api.Errorf(api.CodeUnavailable, "the same grant was being deleted; try again")
	}
	return &api.Error{Code: api.CodeNameTaken, Field: "principal", Message: g.PrincipalName + " has been granted " + o.field + " " + o.Name + " already, by the grant " + first.ID}
}

// GetGrant returns a grant.
func (s *Service) GetGrant(ctx context.Context, team, ref string) (api.Grant, error) {
	g, err := s.Store.Grants.Get(ctx, team, ref)
	if err != nil {
		return api.Grant{}, err
	}
	return s.viewGrant(ctx, g)
}

// ListGrants returns a page of grants, with each principal's together.
func (s *Service) ListGrants(ctx context.Context, team string, page store.Page) (api.Page[api.Grant], error) {
	found, next, err := s.Store.Grants.List(ctx, team, page)
	if err != nil {
		return api.Page[api.Grant]{}, err
	}
	return viewAll(ctx, found, next, s.viewGrant)
}

// DeleteGrant ends a grant.
func (s *Service) DeleteGrant(ctx context.Context, team, ref string) error {
	g, err := s.Store.Grants.Get(ctx, team, ref)
	if err != nil {
		return err
	}
	defer s.Changed(g.ObjectID)
	return s.Store.Grants.Delete(context.WithoutCancel(ctx), g.ID)
}
