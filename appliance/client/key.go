package client

import (
	"context"
	"net/http"
	"net/url"

	"github.com/ingle-sh/ingle/appliance/api"
)

const keysPath = "/v1/api-keys"

func keyPath(ref string) string { return keysPath + "/" + url.PathEscape(ref) }

// GetAPIKey returns an API key.
func (c *Client) GetAPIKey(ctx context.Context, ref string) (*api.APIKey, error) {
	return call[api.APIKey](ctx, c, request{method: http.MethodGet, path: keyPath(ref)})
}

// ListAPIKeys returns the team's API keys by name, or a sandbox user's own.
func (c *Client) ListAPIKeys(ctx context.Context) ([]api.APIKey, error) {
	return list[api.APIKey](ctx, c, keysPath, nil)
}

// UpdateAPIKey changes an API key.
func (c *Client) UpdateAPIKey(ctx context.Context, ref string, update api.APIKeyUpdate) (*api.APIKey, error) {
	return call[api.APIKey](ctx, c, request{method: http.MethodPatch, path: keyPath(ref), json: update})
}

// DeleteAPIKey revokes an API key for good.
func (c *Client) DeleteAPIKey(ctx context.Context, ref string) error {
	return c.do(ctx, request{method: http.MethodDelete, path: keyPath(ref)})
}

// CreateAPIKey creates an API key. If spec has no SHA256 the key is made here, so
// that a lost answer loses no key, and is the result's Key.
func (c *Client) CreateAPIKey(ctx context.Context, spec api.APIKeySpec) (*api.APIKey, error) {
	var key api.SecretValue
	if spec.SHA256 == "" {
		key = api.NewKey()
		spec.SHA256 = api.KeyDigest(key)
	}
	made, err := call[api.APIKey](ctx, c, request{method: http.MethodPost, path: keysPath, json: spec, create: true})
	if err == nil {
		made.Key = key
	}
	return made, err
}
