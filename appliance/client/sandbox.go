package client

import (
	"context"
	"fmt"
	"net/http"
	"net/url"

	"github.com/ingle-sh/ingle/appliance/api"
)

const sandboxesPath = "/v1/sandboxes"

func sandboxPath(ref string) string { return sandboxesPath + "/" + url.PathEscape(ref) }

// CreateSandbox records a sandbox and returns while it is still being
// created. Follow it with WaitSandbox.
func (c *Client) CreateSandbox(ctx context.Context, spec api.SandboxSpec) (*api.Sandbox, error) {
	return call[api.Sandbox](ctx, c, request{method: http.MethodPost, path: sandboxesPath, json: spec, create: true})
}

// WaitSandbox waits until a sandbox's state is settled and it is not being
// prepared or failed over. A sandbox that failed, or whose preparation did, is returned along
// with an error. progress, if not nil, gets each new status message.
func (c *Client) WaitSandbox(ctx context.Context, ref string, progress func(string)) (*api.Sandbox, error) {
	report := onChange(progress)
	sb, err := await(ctx, c, sandboxPath(ref), func(sb *api.Sandbox) bool {
		switch {
		case sb.HostLost && (sb.Failover || !sb.State.Settled() || sb.Preparing()):
			report(fmt.Sprintf("its host, %s, is lost", sb.HostName))
		case !sb.State.Settled():
			report(sb.StatusMessage)
		case sb.Preparing():
			report(sb.Preparation.Message)
		default:
			return true
		}
		return false
	})
	switch {
	case err != nil:
	case sb.State == api.SandboxFailed:
		err = fmt.Errorf("sandbox %s failed: %s", sb.Name, sb.StatusMessage)
	case sb.Preparation != nil && sb.Preparation.State == api.PreparationFailed:
		err = &api.Error{Code: api.CodeGuestFailed, Field: sb.Preparation.Step, Message: sb.Preparation.Message}
	}
	return sb, err
}

// PrepareSandbox takes up a preparation that failed, from the step that did.
// Otherwise it changes nothing. Follow it with WaitSandbox.
func (c *Client) PrepareSandbox(ctx context.Context, ref string) (*api.Sandbox, error) {
	return call[api.Sandbox](ctx, c, request{method: http.MethodPost, path: sandboxPath(ref) + "/prepare"})
}

func onChange(progress func(string)) func(string) {
	last := ""
	return func(message string) {
		if progress != nil && message != "" && message != last {
			last = message
			progress(message)
		}
	}
}

// GetSandbox returns a sandbox without waking it.
func (c *Client) GetSandbox(ctx context.Context, ref string) (*api.Sandbox, error) {
	return call[api.Sandbox](ctx, c, request{method: http.MethodGet, path: sandboxPath(ref)})
}

// ListSandboxes returns the sandboxes that match, by name.
func (c *Client) ListSandboxes(ctx context.Context, filter api.SandboxFilter) ([]api.Sandbox, error) {
	query := params("state", string(filter.State), "template", filter.Template, "name_prefix", filter.NamePrefix, "host", filter.Host)
	for key, value := range filter.Metadata {
		query.Set("metadata."+key, value)
	}
	return list[api.Sandbox](ctx, c, sandboxesPath, query)
}

// UpdateSandbox changes a sandbox and returns once the change is in force, but
// for any preparation that it starts. WaitSandbox waits for that.
func (c *Client) UpdateSandbox(ctx context.Context, ref string, update api.SandboxUpdate) (*api.Sandbox, error) {
	return call[api.Sandbox](ctx, c, request{method: http.MethodPatch, path: sandboxPath(ref), json: update})
}

// PauseSandbox saves a sandbox's memory and ends its VMM process. Pausing one
// that is not running changes nothing.
func (c *Client) PauseSandbox(ctx context.Context, ref string) (*api.Sandbox, error) {
	return call[api.Sandbox](ctx, c, request{method: http.MethodPost, path: sandboxPath(ref) + "/pause"})
}

// ResumeSandbox continues a paused sandbox or boots a stopped one. Resuming
// one that is running changes nothing.
func (c *Client) ResumeSandbox(ctx context.Context, ref string) (*api.Sandbox, error) {
	return call[api.Sandbox](ctx, c, request{method: http.MethodPost, path: sandboxPath(ref) + "/resume"})
}

// RestartSandbox ends a sandbox's processes and boots it from its disk.
func (c *Client) RestartSandbox(ctx context.Context, ref string) (*api.Sandbox, error) {
	return call[api.Sandbox](ctx, c, request{method: http.MethodPost, path: sandboxPath(ref) + "/restart", once: true})
}

// DeleteSandbox returns once a sandbox and its disk are gone.
func (c *Client) DeleteSandbox(ctx context.Context, ref string) error {
	return c.do(ctx, request{method: http.MethodDelete, path: sandboxPath(ref)})
}
