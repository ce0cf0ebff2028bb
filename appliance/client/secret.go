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

// ListSecretPresets returns the well-known services, by name.
func (c *Client) ListSecretPresets(ctx context.Context) ([]api.SecretPreset, error) {
	return list[api.SecretPreset](ctx, c, "/v1/secret-presets", nil)
}

func bindingPath(sandbox, variable string) string {
	return sandboxPath(sandbox) + "/secrets/" + url.PathEscape(variable)
}

// AttachSecret binds a secret to one variable of a sandbox, and leaves the others.
func (c *Client) AttachSecret(ctx context.Context, sandbox, variable, secret string) (*api.Sandbox, error) {
	return call[api.Sandbox](ctx, c, request{method: http.MethodPut, path: bindingPath(sandbox, variable), json: api.SecretAttachment{Secret: secret}})
}

// DetachSecret unbinds one variable of a sandbox. One that is not bound is no error.
func (c *Client) DetachSecret(ctx context.Context, sandbox, variable string) (*api.Sandbox, error) {
	return call[api.Sandbox](ctx, c, request{method: http.MethodDelete, path: bindingPath(sandbox, variable)})
}
