package client

import (
	"context"

	"github.com/ingle-sh/ingle/appliance/api"
)

// ListHosts returns the installation's hosts, by name.
func (c *Client) ListHosts(ctx context.Context) ([]api.Host, error) {
	return list[api.Host](ctx, c, "/v1/hosts", nil)
}
