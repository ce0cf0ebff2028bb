package client

import (
	"context"
	"net/http"
	"net/url"

	"github.com/ingle-sh/ingle/appliance/api"
)

const principalsPath = "/v1/principals"

func principalPath(ref string) string { return principalsPath + "/" + url.PathEscape(ref) }

// CreatePrincipal creates a person or service.
func (c *Client) CreatePrincipal(ctx context.Context, spec api.PrincipalSpec) (*api.Principal, error) {
	return call[api.Principal](ctx, c, request{method: http.MethodPost, path: principalsPath, json: spec, create: true})
}

// GetPrincipal returns a person or service.
func (c *Client) GetPrincipal(ctx context.Context, ref string) (*api.Principal, error) {
	return call[api.Principal](ctx, c, request{method: http.MethodGet, path: principalPath(ref)})
}

// ListPrincipals returns the team's people and services, by name.
func (c *Client) ListPrincipals(ctx context.Context) ([]api.Principal, error) {
	return list[api.Principal](ctx, c, principalsPath, nil)
}

// UpdatePrincipal changes a person or service.
func (c *Client) UpdatePrincipal(ctx context.Context, ref string, update api.PrincipalUpdate) (*api.Principal, error) {
	return call[api.Principal](ctx, c, request{method: http.MethodPatch, path: principalPath(ref), json: update})
}

// DeletePrincipal ends a principal's keys, trusts and grants, and all that disabling
// ends. What it owned stays, for an admin to hand on or delete.
func (c *Client) DeletePrincipal(ctx context.Context, ref string) error {
	return c.do(ctx, request{method: http.MethodDelete, path: principalPath(ref)})
}

const grantsPath = "/v1/grants"

func grantPath(ref string) string { return grantsPath + "/" + url.PathEscape(ref) }

// CreateGrant creates a grant.
func (c *Client) CreateGrant(ctx context.Context, spec api.GrantSpec) (*api.Grant, error) {
	return call[api.Grant](ctx, c, request{method: http.MethodPost, path: grantsPath, json: spec, create: true})
}

// GetGrant returns a grant.
func (c *Client) GetGrant(ctx context.Context, ref string) (*api.Grant, error) {
	return call[api.Grant](ctx, c, request{method: http.MethodGet, path: grantPath(ref)})
}

// ListGrants returns the grants that the caller can see.
func (c *Client) ListGrants(ctx context.Context) ([]api.Grant, error) {
	return list[api.Grant](ctx, c, grantsPath, nil)
}

// DeleteGrant ends a grant.
func (c *Client) DeleteGrant(ctx context.Context, ref string) error {
	return c.do(ctx, request{method: http.MethodDelete, path: grantPath(ref)})
}
