package egress

import (
	"context"

	"github.com/ingle-sh/ingle/appliance/api"
	"github.com/ingle-sh/ingle/appliance/internal/store"
)

// Service keeps the teams' egress policies.
type Service struct {
	Store *store.Store
	// Changed is told of each policy that has been changed or deleted, before
	// the call that did it returns.
	Changed func(id string)
}

func checkPolicy(name string, allow []api.EgressRule) error {
	if err := api.CheckName(name); err != nil {
		return err
	}
	_, err := Compile("allow", allow, "")
	return err
}

func view(p *store.Policy) api.EgressPolicy {
	return api.EgressPolicy{
		ID: p.ID, EgressPolicySpec: api.EgressPolicySpec{Name: p.Name, Allow: p.Allow}, CreatedAt: p.CreatedAt, UpdatedAt: p.UpdatedAt,
	}
}

// Create creates a policy and returns its ID.
func (s *Service) Create(ctx context.Context, caller store.Principal, spec api.EgressPolicySpec, claim store.Claim) (string, error) {
	if err := checkPolicy(spec.Name, spec.Allow); err != nil {
		return "", err
	}
	p := &store.Policy{Object: store.NewObject(caller.TeamID, spec.Name), Allow: spec.Allow}
	return p.ID, s.Store.Policies.Insert(ctx, p, claim)
}

// Get returns a policy.
func (s *Service) Get(ctx context.Context, team, ref string) (api.EgressPolicy, error) {
	p, err := s.Store.Policies.Get(ctx, team, ref)
	if err != nil {
		return api.EgressPolicy{}, err
	}
	return view(p), nil
}

// List returns a page of policies.
func (s *Service) List(ctx context.Context, team string, page store.Page) (api.Page[api.EgressPolicy], error) {
	found, next, err := s.Store.Policies.List(ctx, team, page)
	return store.View(found, next, view), err
}

// Update changes a policy.
func (s *Service) Update(ctx context.Context, team, ref string, update api.EgressPolicyUpdate) (api.EgressPolicy, error) {
	p, err := s.Store.Policies.Update(context.WithoutCancel(ctx), team, ref, func(p *store.Policy) error {
		store.Set(&p.Name, update.Name)
		store.Set(&p.Allow, update.Allow)
		return checkPolicy(p.Name, p.Allow)
	})
	if err != nil {
		return api.EgressPolicy{}, err
	}
	s.Changed(p.ID)
	return view(p), nil
}

// Delete deletes a policy, even one in use: what it allowed is then denied.
func (s *Service) Delete(ctx context.Context, team, ref string) error {
	p, err := s.Store.Policies.Get(ctx, team, ref)
	if err != nil {
		return err
	}
	defer s.Changed(p.ID)
	return s.Store.Policies.Delete(context.WithoutCancel(ctx), p.ID)
}

// Rules returns the rules of a policy. A deleted one has none.
func (s *Service) Rules(ctx context.Context, team, id string) (Rules, error) {
	p, err := s.Store.Policies.Get(ctx, team, id)
	if api.HasCode(err, api.CodeNotFound) {
		return nil, nil
	}
	if err != nil {
		return nil, err
	}
	return Compile("allow", p.Allow, p.ID)
}

// Bind binds the references in a request's egress_policies. One that is among
// bound keeps its policy for as long as that exists.
func (s *Service) Bind(ctx context.Context, team string, refs []string, bound []store.PolicyBinding) ([]store.PolicyBinding, error) {
	const field = "egress_policies"
	if len(refs) > api.MaxBoundPolicies {
		return nil, api.Invalid(field, "has %d policies; use at most %d", len(refs), api.MaxBoundPolicies)
	}
	ids := map[string]string{}
	for _, binding := range bound {
		ids[binding.Ref] = binding.ID
	}
	var bindings []store.PolicyBinding
	for i, ref := range refs {
		p, err := s.Store.Policies.Rebind(ctx, team, ref, ids[ref], api.Index(field, i))
		if err != nil {
			return nil, err
		}
		bindings = append(bindings, store.PolicyBinding{Ref: ref, ID: p.ID})
	}
	return bindings, nil
}
