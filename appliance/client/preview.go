package client

import (
	"context"
	"net/http"
	"net/url"
	"strconv"

	"github.com/ingle-sh/ingle/appliance/api"
)

func previewPath(sandbox string, port int) string {
	return sandboxPath(sandbox) + "/previews/" + strconv.Itoa(port)
}

// PutPreview gives a port of a sandbox a preview, or replaces the spec of the one that it has.
func (c *Client) PutPreview(ctx context.Context, sandbox string, port int, spec api.PreviewSpec) (*api.Preview, error) {
	return call[api.Preview](ctx, c, request{method: http.MethodPut, path: previewPath(sandbox, port), json: spec})
}

// GetPreview returns a port's preview.
func (c *Client) GetPreview(ctx context.Context, sandbox string, port int) (*api.Preview, error) {
	return call[api.Preview](ctx, c, request{method: http.MethodGet, path: previewPath(sandbox, port)})
}

// ListPreviews returns a sandbox's previews, by port.
func (c *Client) ListPreviews(ctx context.Context, sandbox string) ([]api.Preview, error) {
	return list[api.Preview](ctx, c, sandboxPath(sandbox)+"/previews", nil)
}

// DeletePreview ends a port's preview and its tokens, if it has one.
func (c *Client) DeletePreview(ctx context.Context, sandbox string, port int) error {
	return c.do(ctx, request{method: http.MethodDelete, path: previewPath(sandbox, port)})
}

// CreatePreviewToken returns a new token for a preview.
func (c *Client) CreatePreviewToken(ctx context.Context, sandbox string, port int, req api.TokenRequest) (*api.PreviewToken, error) {
	return call[api.PreviewToken](ctx, c, request{method: http.MethodPost, path: previewPath(sandbox, port) + "/tokens", json: req})
}

// ListPreviewTokens describes a preview's live tokens, without their values.
func (c *Client) ListPreviewTokens(ctx context.Context, sandbox string, port int) ([]api.PreviewToken, error) {
	return list[api.PreviewToken](ctx, c, previewPath(sandbox, port)+"/tokens", nil)
}

// RevokePreviewToken ends one token of a preview. One that has ended already is no error.
func (c *Client) RevokePreviewToken(ctx context.Context, sandbox string, port int, id string) error {
	return c.do(ctx, request{method: http.MethodDelete, path: previewPath(sandbox, port) + "/tokens/" + url.PathEscape(id)})
}

// RevokePreviewTokens ends all of a preview's tokens.
func (c *Client) RevokePreviewTokens(ctx context.Context, sandbox string, port int) error {
	return c.do(ctx, request{method: http.MethodDelete, path: previewPath(sandbox, port) + "/tokens"})
}
