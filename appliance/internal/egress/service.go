package egress

import (
	"cmp"
	"context"

	"github.com/ingle-sh/ingle/appliance/api"
	"github.com/ingle-sh/ingle/appliance/internal/store"
)

// Service keeps the teams' egress policies.
type Service struct {
	Store *store.Store
	// Pinned, if set, is the ceiling, which then cannot be changed.
	Pinned *api.EgressRules
	// Changed is told of each change before the call that made it returns: by a
	// policy's ID, by a team's for its default, and by Everyone for the ceiling.
	Changed func(id string)
}

// CheckRules checks rules, which may be nil, as Compile does.
func CheckRules(prefix string, rules *api.EgressRules) (err error) {
	if rules != nil {
		_, err = Compile(prefix, *rules, Origin{})
	}
	return err
}

func checkPolicy(p *store.Policy) error {
	return cmp.Or(api.CheckName(p.Name), CheckRules("", &p.EgressRules))
}

func view(p *store.Policy) api.EgressPolicy {
	return api.EgressPolicy{
		ID: p.ID, EgressPolicySpec: api.EgressPolicySpec{Name: p.Name, Allow: p.Allow, Deny: p.Deny}, CreatedAt: p.CreatedAt, UpdatedAt: p.UpdatedAt,
	}
}

// Create creates a policy and returns its ID.
func (s *Service) Create(ctx context.Context, caller store.Caller, spec api.EgressPolicySpec, claim store.Claim) (string, error) {
	p := &store.Policy{Object: store.NewObject(caller.TeamID, spec.Name), EgressRules: api.EgressRules{Allow: spec.Allow, Deny: spec.Deny}}
	if err := checkPolicy(p); err != nil {
		return "", err
	}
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
		store.Set(&p.Deny, update.Deny)
		return checkPolicy(p)
	})
	if err != nil {
		return api.EgressPolicy{}, err
	}
	s.Changed(p.ID)
	return view(p), nil
}

// Delete deletes a policy, even one in use: what it allowed is then denied,
// and what it denied stays so for as long as it is bound.
func (s *Service) Delete(ctx context.Context, team, ref string) error {
	p, err := s.Store.Policies.Get(ctx, team, ref)
	if err != nil {
		return err
	}
	defer s.Changed(p.ID)
	return s.Store.DeletePolicy(context.WithoutCancel(ctx), p)
}

// Access returns what a guest with these policies and rules of its own may
// reach. A deleted policy grants nothing, and does not bring the default back.
func (s *Service) Access(ctx context.Context, team string, policies []store.PolicyBinding, own *api.EgressRules) (a Access, err error) {
	add := func(spec api.EgressRules, origin Origin) error {
		rules, err := Compile("", spec, origin)
		a.Rules = a.Rules.With(rules)
		return err
	}
	if own != nil {
		if err := add(*own, Origin{From: api.RuleFromSandbox}); err != nil {
			return Access{}, err
		}
	}
	for _, binding := range policies {
		p, err := s.Store.Policies.Get(ctx, team, binding.ID)
		if api.HasCode(err, api.CodeNotFound) {
			p, err = s.Store.DeletedPolicy(ctx, binding.ID)
			p.Name += " (deleted, but still bound)"
		}
		if err == nil {
			err = add(p.EgressRules, Origin{From: api.RuleFromPolicy, PolicyID: p.ID, PolicyName: p.Name})
		}
		if err != nil {
			return Access{}, err
		}
	}
	if len(policies)+len(a.Rules.allow) == 0 {
		fallback, err := s.Default(ctx, team)
		if err = cmp.Or(err, add(fallback, Origin{From: api.RuleFromDefault})); err != nil {
			return Access{}, err
		}
	}
	ceiling, err := s.Ceiling(ctx)
	if err != nil {
		return Access{}, err
	}
	a.Ceiling, err = compileCeiling(ceiling.EgressRules)
	return a, err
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
