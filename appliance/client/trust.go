package client

import (
	"context"
	"net/http"
	"net/url"

	"github.com/ingle-sh/ingle/appliance/api"
)

const trustsPath = "/v1/oidc-trusts"

func trustPath(ref string) string { return trustsPath + "/" + url.PathEscape(ref) }

// CreateOIDCTrust creates an OIDC trust.
func (c *Client) CreateOIDCTrust(ctx context.Context, spec api.OIDCTrustSpec) (*api.OIDCTrust, error) {
	return call[api.OIDCTrust](ctx, c, request{method: http.MethodPost, path: trustsPath, json: spec, create: true})
}

// GetOIDCTrust returns an OIDC trust.
func (c *Client) GetOIDCTrust(ctx context.Context, ref string) (*api.OIDCTrust, error) {
	return call[api.OIDCTrust](ctx, c, request{method: http.MethodGet, path: trustPath(ref)})
}

// ListOIDCTrusts returns the team's OIDC trusts, by name.
func (c *Client) ListOIDCTrusts(ctx context.Context) ([]api.OIDCTrust, error) {
	return list[api.OIDCTrust](ctx, c, trustsPath, nil)
}

// UpdateOIDCTrust changes an OIDC trust.
func (c *Client) UpdateOIDCTrust(ctx context.Context, ref string, update api.OIDCTrustUpdate) (*api.OIDCTrust, error) {
	return call[api.OIDCTrust](ctx, c, request{method: http.MethodPatch, path: trustPath(ref), json: update})
}

// DeleteOIDCTrust deletes an OIDC trust, and ends its sessions.
func (c *Client) DeleteOIDCTrust(ctx context.Context, ref string) error {
	return c.do(ctx, request{method: http.MethodDelete, path: trustPath(ref)})
}
