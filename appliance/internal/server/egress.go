package server

import (
	"context"
	"net/http"

	"github.com/ingle-sh/ingle/appliance/api"
	"github.com/ingle-sh/ingle/appliance/internal/secret"
	"github.com/ingle-sh/ingle/appliance/internal/store"
)

const secretsPath = "/v1/secrets"

// egressRoutes are those of policies, secrets and the network log.
func (s *server) egressRoutes(sandbox string) []route {
	const (
		secrets  = secretsPath
		policies = "/v1/egress-policies"
		fallback = "/v1/egress/default"
		ceiling  = "/v1/egress/ceiling"
	)
	paged, logged := []string{"limit", "cursor"}, []string{"limit", "cursor", "kind", "verdict"}
	return []route{
		{http.MethodGet, secrets, members, list(s.Secrets.List), paged},
		{http.MethodPost, secrets, users, create(s, s.Secrets.Create, shown(s.Secrets.Get)), nil},
		{http.MethodGet, secrets + "/:ref", members, act(s.Secrets.Get), nil},
		{http.MethodPatch, secrets + "/:ref", owners, update(s.Secrets.Update), nil},
		{http.MethodDelete, secrets + "/:ref", owners, remove(s.Secrets.Delete), nil},
		{http.MethodGet, secrets + "/:ref/network", inspect, s.secretLog, logged},
		{http.MethodGet, "/v1/secret-presets", members, list(listPresets), paged},

		{http.MethodGet, policies, members, list(s.Policies.List), paged},
		{http.MethodPost, policies, admins, create(s, s.Policies.Create, shown(s.Policies.Get)), nil},
		{http.MethodGet, policies + "/:ref", members, act(s.Policies.Get), nil},
		{http.MethodPatch, policies + "/:ref", admins, update(s.Policies.Update), nil},
		{http.MethodDelete, policies + "/:ref", admins, remove(s.Policies.Delete), nil},
		{http.MethodGet, fallback, members, func(c call) error { return c.reply(s.Policies.Default(c.ctx, c.team)) }, nil},
		{http.MethodPut, fallback, admins, withBody(func(c call, rules api.EgressRules) (api.EgressRules, error) {
			return s.Policies.SetDefault(c.ctx, c.team, rules)
		}), nil},
		{http.MethodGet, ceiling, members, func(c call) error { return c.reply(s.Policies.Ceiling(c.ctx)) }, nil},
		{http.MethodPut, ceiling, operators, withBody(func(c call, rules api.EgressRules) (api.EgressCeiling, error) {
			return s.Policies.SetCeiling(c.ctx, rules)
		}), nil},
		{http.MethodPost, "/v1/egress/check", members, withBody(func(c call, check api.EgressCheck) (api.EgressVerdict, error) {
			return s.Sandboxes.CheckEgress(c.ctx, c.team, check)
		}), nil},

		{http.MethodGet, sandbox + "/network", see, s.sandboxLog, logged},
		{http.MethodGet, sandbox + "/egress-suggestions", inspect, act(s.Sandboxes.SuggestEgress), nil},
		{http.MethodPut, sandbox + "/secrets/:variable", owners, withBody(func(c call, attach api.SecretAttachment) (api.Sandbox, error) {
			return s.Sandboxes.AttachSecret(c.ctx, c.team, c.ref, c.Param("variable"), attach.Secret)
		}), nil},
		{http.MethodDelete, sandbox + "/secrets/:variable", owners, func(c call) error {
			return c.reply(s.Sandboxes.DetachSecret(c.ctx, c.team, c.ref, c.Param("variable")))
		}, nil},
	}
}

func listPresets(_ context.Context, _ string, page store.Page) (api.Page[api.SecretPreset], error) {
	found := api.Page[api.SecretPreset]{Items: []api.SecretPreset{}}
	for _, preset := range secret.Presets() {
		if len(found.Items) == page.Limit {
			found.NextCursor = found.Items[page.Limit-1].Name
			break
		}
		if preset.Name > page.After {
			found.Items = append(found.Items, preset)
		}
	}
	return found, nil
}

func (s *server) sandboxLog(c call) error {
	r, err := s.Store.Sandboxes.Get(c.ctx, c.team, c.ref)
	if err != nil {
		return err
	}
	return s.networkLog(c, store.SandboxLog(r.ID))
}

func (s *server) secretLog(c call) error {
	r, err := s.Store.Secrets.Get(c.ctx, c.team, c.ref)
	if err != nil {
		return err
	}
	return s.networkLog(c, store.SecretLog(r.ID))
}

func (s *server) networkLog(c call, log store.EventLog) error {
	page, err := c.page()
	if err != nil {
		return err
	}
	return c.reply(s.NetLog.Read(c.ctx, log, api.NetworkQuery{Kind: c.query.Get("kind"), Verdict: c.query.Get("verdict"), Cursor: page.After, Limit: page.Limit}))
}
