package sandbox

import (
	"context"
	"maps"

	"github.com/ingle-sh/ingle/appliance/api"
	"github.com/ingle-sh/ingle/appliance/internal/broker"
	"github.com/ingle-sh/ingle/appliance/internal/egress"
	"github.com/ingle-sh/ingle/appliance/internal/grant"
	"github.com/ingle-sh/ingle/appliance/internal/store"
)

func bindingsOf(r *store.Sandbox) grant.Bindings {
	return grant.Bindings{
		TeamID: r.TeamID, Policies: r.Policies, Egress: r.Egress, Secrets: r.Secrets, MiBPerSecond: r.Controls.NetworkMiBPerSecond,
		Quota: broker.Quota{Connections: r.Controls.MaxConnections, RequestsPerSecond: r.Controls.MaxRequestsPerSecond},
	}
}

// ownRules returns a request's egress as a record holds it.
func ownRules(rules *api.EgressRules) *api.EgressRules {
	if rules.IsEmpty() {
		return nil
	}
	return rules
}

// AttachSecret binds a secret to one variable. The other variables stay as they are.
func (s *Service) AttachSecret(ctx context.Context, team, ref, variable, secret string) (api.Sandbox, error) {
	return s.update(ctx, team, ref, func(ctx context.Context, r *store.Sandbox) error {
		old := map[string]store.SecretBinding{}
		// A name is bound anew, in case it has come to mean another secret.
		if binding, ok := r.Secrets[variable]; ok {
			binding.Ref = binding.ID
			old[variable] = binding
		}
		bound, err := s.Secrets.Bind(ctx, team, map[string]string{variable: secret}, old)
		if err != nil {
			return err
		}
		r.Secrets = without(r.Secrets, variable)
		if r.Secrets[variable] = bound[variable]; len(r.Secrets) > api.MaxBoundSecrets {
			return api.Invalid("secret", "would be one too many; a sandbox has at most %d, so detach another first", api.MaxBoundSecrets)
		}
		return nil
	})
}

// DetachSecret unbinds one variable, if it is bound.
func (s *Service) DetachSecret(ctx context.Context, team, ref, variable string) (api.Sandbox, error) {
	return s.update(ctx, team, ref, func(_ context.Context, r *store.Sandbox) error {
		r.Secrets = without(r.Secrets, variable)
		return nil
	})
}

func without(bindings map[string]store.SecretBinding, variable string) map[string]store.SecretBinding {
	rest := map[string]store.SecretBinding{}
	maps.Copy(rest, bindings)
	delete(rest, variable)
	return rest
}

// CheckEgress explains what the broker would do. It wakes nothing and sends nothing.
func (s *Service) CheckEgress(ctx context.Context, team string, check api.EgressCheck) (api.EgressVerdict, error) {
	r := &store.Sandbox{Object: store.Object{TeamID: team}, Egress: check.Egress}
	var err error
	switch {
	case check.Sandbox == "":
		if err = egress.CheckRules("egress.", check.Egress); err == nil {
			r.Policies, err = s.Policies.Bind(ctx, team, check.EgressPolicies, nil)
		}
	case len(check.EgressPolicies) > 0 || check.Egress != nil:
		err = api.Invalid("sandbox", "has its own rules; give either a sandbox, or egress_policies and egress")
	default:
		r, err = s.Store.Sandboxes.Resolve(ctx, team, check.Sandbox, "sandbox")
	}
	if err != nil {
		return api.EgressVerdict{}, err
	}
	grants, err := s.Gate.Read(ctx, bindingsOf(r))
	if err != nil {
		return api.EgressVerdict{}, err
	}
	return s.Gate.Broker.Check(grants, check.Target, check.Method)
}

// SuggestEgress returns the rules that would allow what a sandbox was refused.
func (s *Service) SuggestEgress(ctx context.Context, team, ref string) (none api.EgressSuggestions, _ error) {
	r, err := s.Store.Sandboxes.Get(ctx, team, ref)
	if err != nil {
		return none, err
	}
	access, err := s.Policies.Access(ctx, team, r.Policies, r.Egress)
	if err != nil {
		return none, err
	}
	events, err := s.NetLog.All(ctx, store.SandboxLog(r.ID))
	return access.Suggest(events), err
}
