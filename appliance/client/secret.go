package client

import (
	"context"
	"net/http"
	"net/url"

	"github.com/ingle-sh/ingle/appliance/api"
)

const secretsPath = "/v1/secrets"

func secretPath(ref string) string { return secretsPath + "/" + url.PathEscape(ref) }

// CreateSecret creates a secret.
func (c *Client) CreateSecret(ctx context.Context, spec api.SecretCreate) (*api.Secret, error) {
	return call[api.Secret](ctx, c, request{method: http.MethodPost, path: secretsPath, json: spec, create: true})
}

// GetSecret returns a secret.
func (c *Client) GetSecret(ctx context.Context, ref string) (*api.Secret, error) {
	return call[api.Secret](ctx, c, request{method: http.MethodGet, path: secretPath(ref)})
}

// ListSecrets returns the team's secrets, by name.
func (c *Client) ListSecrets(ctx context.Context) ([]api.Secret, error) {
	return list[api.Secret](ctx, c, secretsPath, nil)
}

// UpdateSecret changes a secret.
func (c *Client) UpdateSecret(ctx context.Context, ref string, update api.SecretUpdate) (*api.Secret, error) {
	return call[api.Secret](ctx, c, request{method: http.MethodPatch, path: secretPath(ref), json: update})
}

// DeleteSecret deletes a secret. Sandboxes bound to it lose what it granted.
func (c *Client) DeleteSecret(ctx context.Context, ref string) error {
	return c.do(ctx, request{method: http.MethodDelete, path: secretPath(ref)})
}
