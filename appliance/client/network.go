package client

import (
	"context"
	"net/http"
	"strconv"

	"github.com/ingle-sh/ingle/appliance/api"
)

// NetworkLog returns one page of a sandbox's network log, newest first.
func (c *Client) NetworkLog(ctx context.Context, ref string, q api.NetworkQuery) (*api.Page[api.NetworkEvent], error) {
	return c.networkLog(ctx, sandboxPath(ref), q)
}

// SecretNetworkLog returns one page of the requests that used or were refused
// a secret, newest first.
func (c *Client) SecretNetworkLog(ctx context.Context, ref string, q api.NetworkQuery) (*api.Page[api.NetworkEvent], error) {
	return c.networkLog(ctx, secretPath(ref), q)
}

func (c *Client) networkLog(ctx context.Context, object string, q api.NetworkQuery) (*api.Page[api.NetworkEvent], error) {
	query := params("cursor", q.Cursor, "kind", q.Kind, "verdict", q.Verdict)
	if q.Limit != 0 {
		query.Set("limit", strconv.Itoa(q.Limit))
	}
	return call[api.Page[api.NetworkEvent]](ctx, c, request{method: http.MethodGet, path: object + "/network", query: query})
}
