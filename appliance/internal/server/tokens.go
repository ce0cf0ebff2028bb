package server

import (
	"cmp"
	"errors"
	"net/http"
	"time"

	"github.com/labstack/echo/v4"

	"github.com/ingle-sh/ingle/appliance/api"
	"github.com/ingle-sh/ingle/appliance/internal/auth"
)

const (
	oidcSignInPath   = "/v1/sessions/oidc"
	strangerPatience = 30 * time.Second
)

// tokenRoutes are those of sessions and of sandboxes' tokens.
func (s *server) tokenRoutes(sandbox string) []route {
	return []route{
		{http.MethodGet, "/v1/caller", see, func(c call) error { return c.reply(s.Teams.Describe(c.ctx, c.caller)) }, nil},
		{http.MethodPost, "/v1/sessions", members, issue(func(c call, req api.SessionRequest) (api.Session, string, error) {
			session, err := auth.StartSession(c.ctx, s.Store, c.caller, req)
			return session, session.ID, err
		}), nil},
		{http.MethodDelete, "/v1/sessions/current", members, func(c call) error { return c.done(auth.EndSession(c.ctx, s.Store, c.caller)) }, nil},
		{http.MethodPost, sandbox + "/tokens", users, issue(func(c call, req api.TokenRequest) (api.Token, string, error) {
			token, err := auth.IssueToken(c.ctx, s.Store, c.caller, c.ref, req)
			return token, token.ID, err
		}), nil},
		{http.MethodDelete, sandbox + "/tokens/:token", users, func(c call) error {
			return c.done(auth.RevokeToken(c.ctx, s.Store, c.team, c.ref, c.Param("token")))
		}, nil},
	}
}

// issue handles a request for a credential. mint returns that and its ID.
func issue[B, V any](mint func(call, B) (V, string, error)) func(call) error {
	return func(c call) error {
		var req B
		if err := c.decode(&req); err != nil {
			return err
		}
		credential, id, err := mint(c, req)
		if err != nil {
			return err
		}
		c.entry.Target = id
		return c.JSON(http.StatusCreated, credential)
	}
}

// signInByOIDC is the one call that is recorded and has no key.
func (s *server) signInByOIDC(c echo.Context, entry *callEntry) error {
	// A stranger does not get to hold a connection by sending its body slowly.
	connection := http.NewResponseController(c.Response().Writer)
	_ = connection.SetReadDeadline(time.Now().Add(strangerPatience)) // it fails if the connection has gone
	return issue(func(c call, req api.OIDCSignIn) (api.Session, string, error) {
		_ = connection.SetReadDeadline(time.Time{})
		in, err := auth.SignInByOIDC(c.ctx, s.Store, s.OIDC, req)
		if entry.by(in.Caller, err); in.Subject != "" {
			entry.Text = "OIDC subject " + in.Subject
		}
		if api.HasCode(err, api.CodeUnauthorized) || api.HasCode(err, api.CodeUnavailable) {
			s.Log.InfoContext(c.ctx, "refused an OIDC token", "request_id", entry.caller.RequestID, "trust", clip(req.Trust),
				"trust_exists", in.Caller.AuthorityID != "", "cause", cmp.Or(errors.Unwrap(err), err))
		}
		return in.Session, in.ID, err
	})(call{Context: c, ctx: c.Request().Context(), entry: entry})
}
