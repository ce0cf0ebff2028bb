package client

import (
	"context"
	"net/http"
	"net/url"

	"github.com/ingle-sh/ingle/appliance/api"
)

const policiesPath = "/v1/egress-policies"

func policyPath(ref string) string { return policiesPath + "/" + url.PathEscape(ref) }

// CreateEgressPolicy creates an egress policy.
func (c *Client) CreateEgressPolicy(ctx context.Context, spec api.EgressPolicySpec) (*api.EgressPolicy, error) {
	return call[api.EgressPolicy](ctx, c, request{method: http.MethodPost, path: policiesPath, json: spec, create: true})
}

// GetEgressPolicy returns an egress policy.
func (c *Client) GetEgressPolicy(ctx context.Context, ref string) (*api.EgressPolicy, error) {
	return call[api.EgressPolicy](ctx, c, request{method: http.MethodGet, path: policyPath(ref)})
}

// ListEgressPolicies returns the team's egress policies, by name.
func (c *Client) ListEgressPolicies(ctx context.Context) ([]api.EgressPolicy, error) {
	return list[api.EgressPolicy](ctx, c, policiesPath, nil)
}

// UpdateEgressPolicy changes an egress policy.
func (c *Client) UpdateEgressPolicy(ctx context.Context, ref string, update api.EgressPolicyUpdate) (*api.EgressPolicy, error) {
	return call[api.EgressPolicy](ctx, c, request{method: http.MethodPatch, path: policyPath(ref), json: update})
}

// DeleteEgressPolicy deletes an egress policy. Sandboxes bound to it lose what it granted.
func (c *Client) DeleteEgressPolicy(ctx context.Context, ref string) error {
	return c.do(ctx, request{method: http.MethodDelete, path: policyPath(ref)})
}

const (
	defaultEgressPath = "/v1/egress/default"
	ceilingPath       = "/v1/egress/ceiling"
)

// GetDefaultEgress returns the team's default policy.
func (c *Client) GetDefaultEgress(ctx context.Context) (*api.EgressRules, error) {
	return call[api.EgressRules](ctx, c, request{method: http.MethodGet, path: defaultEgressPath})
}

// SetDefaultEgress replaces the team's default policy.
func (c *Client) SetDefaultEgress(ctx context.Context, rules api.EgressRules) (*api.EgressRules, error) {
	return call[api.EgressRules](ctx, c, request{method: http.MethodPut, path: defaultEgressPath, json: rules})
}

// GetEgressCeiling returns the operator's ceiling.
func (c *Client) GetEgressCeiling(ctx context.Context) (*api.EgressCeiling, error) {
	return call[api.EgressCeiling](ctx, c, request{method: http.MethodGet, path: ceilingPath})
}

// SetEgressCeiling replaces the operator's ceiling, or removes it if there are
// no rules. One that is pinned gives api.CodeConflict.
func (c *Client) SetEgressCeiling(ctx context.Context, rules api.EgressRules) (*api.EgressCeiling, error) {
	return call[api.EgressCeiling](ctx, c, request{method: http.MethodPut, path: ceilingPath, json: rules})
}

// CheckEgress explains what the broker would do with a request or connection.
func (c *Client) CheckEgress(ctx context.Context, check api.EgressCheck) (*api.EgressVerdict, error) {
	return call[api.EgressVerdict](ctx, c, request{method: http.MethodPost, path: "/v1/egress/check", json: check})
}

// SuggestEgress returns the rules that would allow what a sandbox was refused.
func (c *Client) SuggestEgress(ctx context.Context, sandbox string) (*api.EgressSuggestions, error) {
	return call[api.EgressSuggestions](ctx, c, request{method: http.MethodGet, path: sandboxPath(sandbox) + "/egress-suggestions"})
}
