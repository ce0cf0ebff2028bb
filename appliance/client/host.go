package client

import (
	"context"
	"fmt"
	"net/http"
	"net/url"
	"time"

	"github.com/ingle-sh/ingle/appliance/api"
)

const (
	hostsPath = "/v1/hosts"
	drainPoll = 500 * time.Millisecond
)

func hostPath(ref string) string { return hostsPath + "/" + url.PathEscape(ref) }

// ListHosts returns the installation's hosts, by name.
func (c *Client) ListHosts(ctx context.Context) ([]api.Host, error) {
	return list[api.Host](ctx, c, hostsPath, nil)
}

// GetHost returns a host.
func (c *Client) GetHost(ctx context.Context, ref string) (*api.Host, error) {
	return call[api.Host](ctx, c, request{method: http.MethodGet, path: hostPath(ref)})
}

// DrainHost has a host move its sandboxes to others, and returns at once.
// Follow it with WaitHostDrained.
func (c *Client) DrainHost(ctx context.Context, ref string) (*api.Host, error) {
	return call[api.Host](ctx, c, request{method: http.MethodPost, path: hostPath(ref) + "/drain"})
}

// UndrainHost lets a host take sandboxes again.
func (c *Client) UndrainHost(ctx context.Context, ref string) (*api.Host, error) {
	return call[api.Host](ctx, c, request{method: http.MethodPost, path: hostPath(ref) + "/undrain"})
}

// WaitHostDrained waits until a host is drained. One that is lost, or whose drain
// is called off, is returned along with an error. progress, if not nil, gets the
// draining host at first, and whenever its count of sandboxes or its status message changes.
func (c *Client) WaitHostDrained(ctx context.Context, ref string, progress func(*api.Host)) (*api.Host, error) {
	var last *api.Host
	for {
		host, err := call[api.Host](ctx, c, request{method: http.MethodGet, path: hostPath(ref), patient: true})
		switch {
		case err != nil || host.State == api.HostDrained:
			return host, err
		case host.State != api.HostDraining:
			return host, fmt.Errorf("host %s is %s, and is not being drained", host.Name, host.State)
		case progress != nil && (last == nil || last.Sandboxes != host.Sandboxes || last.StatusMessage != host.StatusMessage):
			progress(host)
		}
		last = host
		select {
		case <-time.After(drainPoll):
		case <-ctx.Done():
			return nil, ctx.Err()
		}
	}
}

// RemoveHost forgets a host that no longer runs. Each sandbox that was left on it
// goes back to its newest upload, or fails if it has none.
func (c *Client) RemoveHost(ctx context.Context, ref string) error {
	return c.do(ctx, request{method: http.MethodDelete, path: hostPath(ref)})
}

// GetBucket describes the installation's bucket. Its URL is empty if there is none.
func (c *Client) GetBucket(ctx context.Context) (*api.Bucket, error) {
	return call[api.Bucket](ctx, c, request{method: http.MethodGet, path: "/v1/bucket"})
}

// CollectBucket removes from the bucket what nothing refers to, and returns when that is done.
func (c *Client) CollectBucket(ctx context.Context) (*api.Collection, error) {
	return call[api.Collection](ctx, c, request{method: http.MethodPost, path: "/v1/bucket/collect"})
}
