package secret

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/ingle-sh/ingle/appliance/api"
	"github.com/ingle-sh/ingle/appliance/internal/store"
)

// Inline returns the records of a new sandbox's inline secrets, which are to be
// stored with it, and binds them in its record. An inherited binding gives way.
// They are the caller's, whoever the sandbox is for.
func (s *Service) Inline(caller store.Caller, sandbox *store.Sandbox, spec api.SandboxSpec) (records []*store.Secret, err error) {
	const field = "inline_secrets"
	variables := map[string]string{}
	for variable := range spec.InlineSecrets {
		variables[variable] = ""
	}
	if err := api.CheckEnv(field, variables); err != nil || len(variables) == 0 {
		return nil, err
	}
	bindings := map[string]store.SecretBinding{}
	maps.Copy(bindings, sandbox.Secrets)
	for _, variable := range slices.Sorted(maps.Keys(variables)) {
		if _, clash := spec.Secrets[variable]; clash {
			return nil, api.Invalid(api.Key(field, variable), "is also in secrets; remove it from one of the two")
		}
		given := spec.InlineSecrets[variable]
		r := &store.Secret{
			Object: store.NewObject(sandbox.TeamID, ""), SandboxID: sandbox.ID,
			Owned:  store.Owned{OwnerID: caller.ID, OwnerName: caller.NameInTeam()},
			Preset: given.Preset, Hosts: given.Hosts, Auth: given.Auth, PerHost: given.PerHost, Scope: given.Scope,
		}
		r.Name = fmt.Sprintf("inline-%.40s-%s", variable, strings.ReplaceAll(r.ID, "-", "")[:12])
		if err := Check(specOf(r), given.Value); err != nil {
			if bad, ok := errors.AsType[*api.Error](err); ok {
				return nil, api.Invalid(strings.TrimSuffix(api.Key(field, variable)+"."+bad.Field, "."), "%s", bad.Message)
			}
			return nil, err
		}
		if err := s.setValue(r, given.Value); err != nil {
			return nil, err
		}
		records = append(records, r)
		bindings[variable] = store.SecretBinding{Ref: r.Name, ID: r.ID, StandIn: standInFor(r.Preset)}
	}
	if len(bindings) > api.MaxBoundSecrets {
		return nil, api.Invalid(field, "would make %d secrets in all; use at most %d", len(bindings), api.MaxBoundSecrets)
	}
	sandbox.Secrets = bindings
	return records, nil
}

// DeleteInline deletes a sandbox's inline secrets, also for the forks that have them.
func (s *Service) DeleteInline(ctx context.Context, sandboxID string) error {
	records, err := s.Store.InlineSecrets(ctx, sandboxID)
	for _, r := range records {
		err = errors.Join(err, s.Store.Secrets.Delete(ctx, r.ID))
		s.Changed(r.ID)
	}
	return err
}
