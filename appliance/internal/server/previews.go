package server

import (
	"net/http"

	"github.com/ingle-sh/ingle/appliance/api"
	"github.com/ingle-sh/ingle/appliance/internal/preview"
)

func (s *server) previewRoutes(sandbox string) []route {
	one, paged := sandbox+"/previews/:port", []string{"limit", "cursor"}
	return []route{
		{http.MethodGet, sandbox + "/previews", s.listPreviews, paged},
		{http.MethodPut, one, onPreview(s.putPreview), nil},
		{http.MethodGet, one, onPreview(func(c call, at preview.Place) error { return c.reply(s.Previews.Get(c.ctx, at)) }), nil},
		{http.MethodDelete, one, onPreview(func(c call, at preview.Place) error { return c.done(s.Previews.Delete(c.ctx, at)) }), nil},
		{http.MethodPost, one + "/tokens", onPreview(s.createPreviewToken), nil},
		{http.MethodGet, one + "/tokens", onPreview(s.listPreviewTokens), paged},
		{http.MethodDelete, one + "/tokens", onPreview(func(c call, at preview.Place) error { return c.done(s.Previews.RevokeTokens(c.ctx, at)) }), nil},
		{http.MethodDelete, one + "/tokens/:token", onPreview(func(c call, at preview.Place) error {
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
	return c.reply(s.Previews.Put(c.ctx, c.caller, at, spec))
}

func (s *server) createPreviewToken(c call, at preview.Place) error {
	var req api.TokenRequest
	if err := c.decode(&req); err != nil {
		return err
	}
	token, err := s.Previews.IssueToken(c.ctx, c.caller, at, req)
	if err != nil {
		return err
	}
	return c.JSON(http.StatusCreated, token)
}

func (s *server) listPreviewTokens(c call, at preview.Place) error {
	page, err := c.page()
	if err != nil {
		return err
	}
	return c.reply(s.Previews.ListTokens(c.ctx, at, page))
}
