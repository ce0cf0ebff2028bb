package server

import (
	"net/http"
	"slices"
	"strings"

	"github.com/ingle-sh/ingle/appliance/api"
	"github.com/ingle-sh/ingle/appliance/internal/auth"
)

func (s *server) tokenRoutes(sandbox string) []route {
	return []route{
		{http.MethodGet, "/v1/caller", func(c call) error {
			return c.reply(api.Caller{Name: c.caller.Name, TeamID: c.team, SandboxID: c.caller.OnlySandbox}, nil)
		}, nil},
		{http.MethodPost, sandbox + "/tokens", s.createToken, nil},
		{http.MethodDelete, sandbox + "/tokens/:token", func(c call) error {
			return c.done(auth.RevokeToken(c.ctx, s.Store, c.team, c.ref, c.Param("token")))
		}, nil},
	}
}

func (s *server) createToken(c call) error {
	var req api.TokenRequest
	if err := c.decode(&req); err != nil {
		return err
	}
	token, err := auth.IssueToken(c.ctx, s.Store, c.caller, c.ref, req)
	if err != nil {
		return err
	}
	c.entry.Target = token.ID
	return c.JSON(http.StatusCreated, token)
}

// tokenParts are what a token may use of its sandbox. A new route is closed to
// tokens until it is listed.
var tokenParts = []string{"exec", "commands", "files", "directories", "symlinks", "network", "pause", "resume", "restart", "ports", "ssh"}

// tokenRoutes are the further routes that a token may use.
var tokenRoutes = []string{
	"GET /v1/caller", "GET /v1/ssh/host-key", "GET /v1/sandboxes/:ref",
	"GET /v1/audit", "GET /v1/audit/stream", // auditQuery confines these
	"GET /v1/sandboxes/:ref/previews", "GET /v1/sandboxes/:ref/previews/:port", "PUT /v1/sandboxes/:ref/previews/:port",
	"POST /v1/sandboxes/:ref/previews/:port/tokens",
}

func (r route) takesTokens() bool {
	below, ok := strings.CutPrefix(r.path, sandboxPath)
	part, _, _ := strings.Cut(strings.TrimPrefix(below, "/"), "/")
	return ok && slices.Contains(tokenParts, part) || slices.Contains(tokenRoutes, r.method+" "+r.path)
}

// confine holds a call that was made with a token to that token's sandbox.
func (s *server) confine(r route, c *call) (err error) {
	switch {
	case c.caller.OnlySandbox == "":
	case !r.takesTokens():
		err = api.Errorf(api.CodeForbidden, "a sandbox's token cannot do this; it can read, pause, resume and restart its sandbox, and use its commands, files, ports, private previews and logs")
	case strings.Contains(r.path, ":ref"):
		c.ref, err = auth.Confine(c.ctx, s.Store, c.caller, c.ref)
	}
	return err
}
