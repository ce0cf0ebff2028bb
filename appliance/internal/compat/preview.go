package compat

import (
	"cmp"
	"net/http"
	"slices"
	"strconv"

	"github.com/ingle-sh/ingle/appliance/api"
)

func showPort(p *api.Preview) object {
	return object{"port": p.Port, "access": cmp.Or(p.Access, api.PreviewPrivate), "token_version": p.TokenVersion}
}

func (c *call) port() (int, error) {
	port, err := strconv.Atoi(c.r.PathValue("port"))
	if err != nil {
		return 0, api.Invalid("port", "%.40q is not a port; give its number", c.r.PathValue("port"))
	}
	return port, nil
}

func (c *call) listPorts() error {
	sb, err := c.client.GetSandbox(c.ctx, c.ref)
	if err != nil {
		return err
	}
	previews, err := c.client.ListPreviews(c.ctx, sb.ID)
	if err != nil {
		return err
	}
	ports := make([]object, len(previews))
	for i := range previews {
		ports[i] = showPort(&previews[i])
	}
	return c.reply(http.StatusOK, object{"preview_access": previewAccess(sb), "ports": ports})
}

func (c *call) publishPort() error {
	var req struct {
		Port   int    `json:"port"`
		Access string `json:"access"`
	}
	if err := c.decode(&req); err != nil {
		return err
	}
	sb, err := c.client.GetSandbox(c.ctx, c.ref)
	if err != nil {
		return err
	}
	spec := api.PreviewSpec{Access: previewAccess(sb)}
	preview, err := c.client.GetPreview(c.ctx, sb.ID, req.Port)
	if err == nil {
		spec = preview.PreviewSpec
	} else if !api.HasCode(err, api.CodeNotFound) {
		return err
	}
	spec.Access = cmp.Or(req.Access, spec.Access)
	if preview == nil || spec != preview.PreviewSpec {
		if preview, err = c.client.PutPreview(c.ctx, sb.ID, req.Port, spec); err != nil {
			return err
		}
	}
	return c.reply(http.StatusOK, showPort(preview))
}

func (c *call) unpublishPort() error {
	port, err := c.port()
	if err != nil {
		return err
	}
	return c.done(c.client.DeletePreview(c.ctx, c.ref, port))
}

func (c *call) rotatePreviewToken() error {
	port, err := c.port()
	if err != nil {
		return err
	}
	if err := c.client.RevokePreviewTokens(c.ctx, c.ref, port); err != nil {
		return err
	}
	return c.previewToken()
}

func (c *call) previewToken() error {
	var req struct {
		ExpiresInSeconds *int `json:"expires_in_seconds"`
	}
	port, err := c.port()
	if err = cmp.Or(err, c.decode(&req)); err != nil {
		return err
	}
	sb, err := c.client.GetSandbox(c.ctx, c.ref)
	if err != nil {
		return err
	}
	preview, err := c.client.GetPreview(c.ctx, sb.ID, port)
	if err != nil {
		return err
	}
	if preview.Access == api.PreviewPublic {
		return api.Errorf(api.CodeConflict, "port %d is public, so a token would not guard it; publish it as private first", port)
	}
	t, err := c.previewTokenFor(preview, req.ExpiresInSeconds)
	if err != nil {
		return err
	}
	shown := showPort(preview)
	shown["token"], shown["expires_at"], shown["preview_access"] = t.value, stamp(t.expiresAt), previewAccess(sb)
	shown["header"], shown["query_param"] = api.HeaderPreviewToken, api.ParamPreviewToken
	return c.reply(http.StatusOK, shown)
}

// previewTokenFor returns a token that lasts some seconds or, where the vendor's
// would never expire, one that lasts as long as any can and is reused.
func (c *call) previewTokenFor(p *api.Preview, seconds *int) (token, error) {
	mint := func() (token, error) {
		made, err := c.client.CreatePreviewToken(c.ctx, p.SandboxID, p.Port, api.TokenRequest{ExpiresInSeconds: *cmp.Or(seconds, new(api.MaxTokenSeconds))})
		if err != nil {
			return token{}, err
		}
		return token{id: made.ID, value: made.Token, expiresAt: made.ExpiresAt}, nil
	}
	switch {
	case seconds != nil && *seconds < 1:
		return token{}, api.Invalid("expires_in_seconds", "%d is out of range; use 1 to %d", *seconds, api.MaxTokenSeconds)
	case seconds != nil:
		return mint()
	}
	return c.tokens.get(c.ctx, c.credential, p.ID, func(t token) (bool, error) {
		live, err := c.client.ListPreviewTokens(c.ctx, p.SandboxID, p.Port)
		if api.HasCode(err, api.CodeForbidden) {
			return false, nil // a sandbox's token can make them, but not list them
		}
		return slices.ContainsFunc(live, func(other api.PreviewToken) bool { return other.ID == t.id }), err
	}, mint)
}
