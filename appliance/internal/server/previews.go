package server

import (
	"net/http"

	"github.com/ingle-sh/ingle/appliance/api"
	"github.com/ingle-sh/ingle/appliance/internal/preview"
)

func (s *server) previewRoutes(sandbox string) []route {
	one, paged := sandbox+"/previews/:port", []string{"limit", "cursor"}
	return []route{
		{http.MethodGet, sandbox + "/previews", see, s.listPreviews, paged},
		{http.MethodPut, one, use, onPreview(s.putPreview), nil},
		{http.MethodGet, one, see, onPreview(func(c call, at preview.Place) error { return c.reply(s.Previews.Get(c.ctx, at)) }), nil},
		{http.MethodDelete, one, owners, onPreview(func(c call, at preview.Place) error { return c.done(s.Previews.Delete(c.ctx, at)) }), nil},
		{http.MethodPost, one + "/tokens", use, onPreview(s.createPreviewToken), nil},
		{http.MethodGet, one + "/tokens", inspect, onPreview(s.listPreviewTokens), paged},
		{http.MethodDelete, one + "/tokens", owners, onPreview(func(c call, at preview.Place) error { return c.done(s.Previews.RevokeTokens(c.ctx, at)) }), nil},
		{http.MethodDelete, one + "/tokens/:token", users, onPreview(func(c call, at preview.Place) error {
			return c.done(s.Previews.RevokeToken(c.ctx, at, c.Param("token")))
		}), nil},
	}
}

func onPreview(handle func(call, preview.Place) error) func(call) error {
	return func(c call) error {
		port, err := c.port()
		if err != nil {
			return err
		}
		return handle(c, preview.Place{Team: c.team, Sandbox: c.ref, Port: port})
	}
}

func (s *server) listPreviews(c call) error {
	page, err := c.page()
	if err != nil {
		return err
	}
	return c.reply(s.Previews.List(c.ctx, c.team, c.ref, page))
}

func (s *server) putPreview(c call, at preview.Place) error {
	var spec api.PreviewSpec
	if err := c.decode(&spec); err != nil {
		return err
	}
	put, err := s.Previews.Put(c.ctx, c.caller, at, spec)
	c.entry.Target = put.ID
	return c.reply(put, err)
}

func (s *server) createPreviewToken(c call, at preview.Place) error {
	return issue(func(c call, req api.TokenRequest) (api.PreviewToken, string, error) {
		token, err := s.Previews.IssueToken(c.ctx, c.caller, at, req)
		return token, token.ID, err
	})(c)
}

func (s *server) listPreviewTokens(c call, at preview.Place) error {
	page, err := c.page()
	if err != nil {
		return err
	}
	return c.reply(s.Previews.ListTokens(c.ctx, at, page))
}
