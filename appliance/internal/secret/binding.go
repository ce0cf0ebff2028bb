package secret

import (
	"context"
	"maps"
	"slices"

	"github.com/ingle-sh/ingle/appliance/api"
	"github.com/ingle-sh/ingle/appliance/internal/store"
)

// Holds reports whether a binding's secret exists, and is still reached by the sandbox user who bound it.
func (s *Service) Holds(ctx context.Context, team string, binding store.SecretBinding) (bool, error) {
	return s.Store.Secrets.Reaches(ctx, team, binding.User, binding.ID)
}

// Grants returns what the broker needs for bindings. One that no longer holds grants nothing.
func (s *Service) Grants(ctx context.Context, team string, bindings map[string]store.SecretBinding) ([]Grant, error) {
	var grants []Grant
	for _, variable := range slices.Sorted(maps.Keys(bindings)) {
		binding := bindings[variable]
		r, err := s.Store.Secrets.GetFor(ctx, team, binding.User, binding.ID)
		if api.HasCode(err, api.CodeNotFound) {
			continue
		}
		if err != nil {
			return nil, err
		}
		value, err := s.valueOf(r)
		if err != nil {
			return nil, err
		}
		grant, err := NewGrant(Holder{ID: r.ID, Variable: variable, StandIn: binding.StandIn}, specOf(r), value)
		if err != nil {
			return nil, err
		}
		grants = append(grants, grant)
	}
	return grants, nil
}

// Bind binds the references in a request's secrets. One that is among bound
// keeps its secret for as long as the binding holds. A variable keeps its stand-in,
// which running processes hold, for as long as it is bound to the same secret.
func (s *Service) Bind(ctx context.Context, team string, refs map[string]string, bound map[string]store.SecretBinding) (map[string]store.SecretBinding, error) {
	const field = "secrets"
	if len(refs) > api.MaxBoundSecrets {
		return nil, api.Invalid(field, "has %d secrets; use at most %d", len(refs), api.MaxBoundSecrets)
	}
	if err := api.CheckEnv(field, refs); err != nil {
		return nil, err
	}
	bindings := map[string]store.SecretBinding{}
	for _, variable := range slices.Sorted(maps.Keys(refs)) {
		binding := bound[variable]
		if binding.Ref == refs[variable] {
			holds, err := s.Holds(ctx, team, binding)
			if err != nil {
				return nil, err
			}
			if holds {
				bindings[variable] = binding
				continue
			}
		}
		r, err := s.Store.Secrets.Resolve(ctx, team, refs[variable], api.Key(field, variable))
		if api.HasCode(err, api.CodeInvalid) {
			// Not repeated, in case it is the credential itself.
			return nil, api.Invalid(api.Key(field, variable), "names no secret; give the name or ID of a secret that exists, never its value")
		}
		if err != nil {
			return nil, err
		}
		if binding.ID != r.ID {
			binding.StandIn = standInFor(r.Preset)
		}
		binding.Ref, binding.ID, binding.User = refs[variable], r.ID, store.UserOf(ctx)
		bindings[variable] = binding
	}
	return bindings, nil
}

// Inherit makes the bindings of a fork that a sandbox user asks for their own.
// They must reach each secret, or a fork would keep what a grant only lent.
func (s *Service) Inherit(ctx context.Context, team string, bound map[string]store.SecretBinding) (map[string]store.SecretBinding, error) {
	user := store.UserOf(ctx)
	if user == "" {
		return bound, nil
	}
	bindings := map[string]store.SecretBinding{}
	for _, variable := range slices.Sorted(maps.Keys(bound)) {
		binding := bound[variable]
		held, err := s.Holds(ctx, team, binding)
		if err != nil {
			return nil, err
		}
		binding.User = user
		holds, err := s.Holds(ctx, team, binding)
		if err != nil {
			return nil, err
		}
		if held && !holds {
			return nil, &api.Error{Code: api.CodeForbidden, Field: api.Key("secrets", variable),
				Message: "the fork would inherit a secret that you neither own nor are granted; ask for a grant, or give the fork its own secrets, which may be none"}
		}
		bindings[variable] = binding
	}
	return bindings, nil
}
