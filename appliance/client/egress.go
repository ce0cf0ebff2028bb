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
