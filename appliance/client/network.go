package client

import (
	"context"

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
	return page[api.NetworkEvent](ctx, c, object+"/network", params("kind", q.Kind, "verdict", q.Verdict), q.Cursor, q.Limit)
}
