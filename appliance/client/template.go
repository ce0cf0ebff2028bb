package client

import (
	"context"
	"fmt"
	"net/http"
	"net/url"

	"github.com/ingle-sh/ingle/appliance/api"
)

const templatesPath = "/v1/templates"

func templatePath(ref string) string { return templatesPath + "/" + url.PathEscape(ref) }

// CreateTemplate records a template and starts its first build. Follow it
// with WaitTemplate.
func (c *Client) CreateTemplate(ctx context.Context, spec api.TemplateSpec) (*api.Template, error) {
	return call[api.Template](ctx, c, request{method: http.MethodPost, path: templatesPath, json: spec, create: true})
}

// UpdateTemplate replaces a template's spec. Unless only its name or its
// archive's label changed, that starts a build, which supersedes a running
// one. Follow it with WaitTemplate.
func (c *Client) UpdateTemplate(ctx context.Context, ref string, spec api.TemplateSpec) (*api.Template, error) {
	return call[api.Template](ctx, c, request{method: http.MethodPut, path: templatePath(ref), json: spec})
}

// RebuildTemplate starts a build from the template's current spec, unless one
// is running. Follow it with WaitTemplate.
func (c *Client) RebuildTemplate(ctx context.Context, ref string, req api.RebuildRequest) (*api.Template, error) {
	return call[api.Template](ctx, c, request{method: http.MethodPost, path: templatePath(ref) + "/rebuild", json: req, once: true})
}

// CancelBuild returns once a template has no running build. Its version stays as it was.
func (c *Client) CancelBuild(ctx context.Context, ref string) (*api.Template, error) {
	return call[api.Template](ctx, c, request{method: http.MethodPost, path: templatePath(ref) + "/cancel"})
}

// WaitTemplate waits until a template has no running build. If the latest one
// did not succeed, the template is returned along with an error. progress, if not nil,
// gets each new status message.
func (c *Client) WaitTemplate(ctx context.Context, ref string, progress func(string)) (*api.Template, error) {
	report := onChange(progress)
	t, err := await(ctx, c, templatePath(ref), func(t *api.Template) bool {
		building := t.LatestBuild != nil && t.LatestBuild.State == api.BuildBuilding
		if building {
			report(t.LatestBuild.StatusMessage)
		}
		return !building
	})
	if err == nil && t.LatestBuild != nil && t.LatestBuild.State == api.BuildFailed {
		err = fmt.Errorf("the build of template %s failed: %s", t.Name, t.LatestBuild.StatusMessage)
	} else if err == nil && t.LatestBuild != nil && t.LatestBuild.State == api.BuildCancelled {
		err = fmt.Errorf("the build of template %s was cancelled", t.Name)
	}
	return t, err
}

// GetTemplate returns a template.
func (c *Client) GetTemplate(ctx context.Context, ref string) (*api.Template, error) {
	return call[api.Template](ctx, c, request{method: http.MethodGet, path: templatePath(ref)})
}

// ListTemplates returns the team's templates and the built-in ones, by name.
func (c *Client) ListTemplates(ctx context.Context) ([]api.Template, error) {
	return list[api.Template](ctx, c, templatesPath, nil)
}

// DeleteTemplate deletes a template. Its sandboxes keep their version of it.
func (c *Client) DeleteTemplate(ctx context.Context, ref string) error {
	return c.do(ctx, request{method: http.MethodDelete, path: templatePath(ref)})
}
