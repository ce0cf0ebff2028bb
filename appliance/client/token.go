package client

import (
	"context"
	"net/http"
	"net/url"

	"github.com/ingle-sh/ingle/appliance/api"
)

// CreateToken returns a new token for a sandbox. It goes in Config.APIKey.
func (c *Client) CreateToken(ctx context.Context, sandbox string, req api.TokenRequest) (*api.Token, error) {
	return call[api.Token](ctx, c, request{method: http.MethodPost, path: sandboxPath(sandbox) + "/tokens", json: req})
}

// RevokeToken ends a token. One that has ended already is no error.
func (c *Client) RevokeToken(ctx context.Context, sandbox, id string) error {
	return c.do(ctx, request{method: http.MethodDelete, path: sandboxPath(sandbox) + "/tokens/" + url.PathEscape(id)})
}

// Caller says whose the client's key or token is.
func (c *Client) Caller(ctx context.Context) (*api.Caller, error) {
	return call[api.Caller](ctx, c, request{method: http.MethodGet, path: "/v1/caller"})
}
