// Package server serves the HTTP API. All knowledge of HTTP stays here.
package server

import (
	"context"
	"crypto/rand"
	"errors"
	"log/slog"
	"net/http"
	"slices"
	"strings"
	"time"

	"github.com/labstack/echo/v4"

	"github.com/ingle-sh/ingle/appliance/api"
	"github.com/ingle-sh/ingle/appliance/internal/audit"
	"github.com/ingle-sh/ingle/appliance/internal/auth"
	"github.com/ingle-sh/ingle/appliance/internal/egress"
	"github.com/ingle-sh/ingle/appliance/internal/keylock"
	"github.com/ingle-sh/ingle/appliance/internal/keyring"
	"github.com/ingle-sh/ingle/appliance/internal/netlog"
	"github.com/ingle-sh/ingle/appliance/internal/preview"
	"github.com/ingle-sh/ingle/appliance/internal/sandbox"
	"github.com/ingle-sh/ingle/appliance/internal/secret"
	"github.com/ingle-sh/ingle/appliance/internal/ssh"
	"github.com/ingle-sh/ingle/appliance/internal/store"
	"github.com/ingle-sh/ingle/appliance/internal/template"
)

// Config is what the API is served from.
type Config struct {
	Health    api.Health
	Store     *store.Store
	Keyring   *keyring.Keyring
	Sandboxes *sandbox.Service
	Templates *template.Service
	Secrets   *secret.Service
	Policies  *egress.Service
	Previews  *preview.Service
	SSH       *ssh.Server
	NetLog    *netlog.Log
	Audit     *audit.Trail
	Log       *slog.Logger
}

type server struct {
	Config
	claims keylock.Set
}

// route is one operation of the OpenAPI document.
type route struct {
	method, path string
	handle       func(call) error
	// params are the query parameters that it takes. One that ends in a dot
	// stands for all that start with it.
	params []string
}

func (s *server) routes() []route {
	const (
		sandboxes = "/v1/sandboxes"
		sandbox   = sandboxPath
		snapshots = "/v1/snapshots"
		templates = "/v1/templates"
		template  = templates + "/:ref"
	)
	with := func(names ...string) []string { return names }
	paged, wait, path := with("limit", "cursor"), with("wait"), with("path")
	return slices.Concat(s.commandRoutes(sandbox), s.egressRoutes(sandbox), s.tokenRoutes(sandbox), s.previewRoutes(sandbox), s.tunnelRoutes(sandbox), s.auditRoutes(), []route{
		{http.MethodGet, sandboxes, s.listSandboxes, append(with("state", "template", "name_prefix", metadataParam), paged...)},
		{http.MethodPost, sandboxes, create(s, s.Sandboxes.Create, s.showSandbox), wait},
		{http.MethodGet, sandbox, get(s.showSandbox), wait},
		{http.MethodPatch, sandbox, update(s.Sandboxes.Update), nil},
		{http.MethodDelete, sandbox, remove(s.Sandboxes.Delete), nil},
		{http.MethodPost, sandbox + "/pause", act(s.Sandboxes.Pause), nil},
		{http.MethodPost, sandbox + "/resume", act(s.Sandboxes.Resume), nil},
		{http.MethodPost, sandbox + "/restart", act(s.Sandboxes.Restart), nil},
		{http.MethodPost, sandbox + "/prepare", act(s.Sandboxes.Prepare), nil},
		{http.MethodPost, sandbox + "/rollback", update(s.Sandboxes.RollBack), nil},

		{http.MethodGet, sandbox + "/files", s.readFile, with("path", "offset")},
		{http.MethodPut, sandbox + "/files", s.writeFile, with("path", "mode")},
		{http.MethodDelete, sandbox + "/files", s.deleteFile, with("path", "recursive")},
		{http.MethodGet, sandbox + "/files/stat", s.statFile, path},
		{http.MethodGet, sandbox + "/directories", s.listDirectory, append(with("path"), paged...)},
		{http.MethodPut, sandbox + "/directories", s.makeDirectory, with("path", "mode")},
		{http.MethodGet, sandbox + "/directories/zip", s.zipDirectory, path},
		{http.MethodPut, sandbox + "/symlinks", s.makeSymlink, with("path", "target")},

		{http.MethodGet, "/v1/hosts", list(s.Sandboxes.Hosts), paged},

		{http.MethodGet, snapshots, s.listSnapshots, append(with("sandbox"), paged...)},
		{http.MethodPost, snapshots, create(s, s.Sandboxes.CreateSnapshot, shown(s.Sandboxes.GetSnapshot)), nil},
		{http.MethodGet, snapshots + "/:ref", act(s.Sandboxes.GetSnapshot), nil},
		{http.MethodPatch, snapshots + "/:ref", update(s.Sandboxes.UpdateSnapshot), nil},
		{http.MethodDelete, snapshots + "/:ref", remove(s.Sandboxes.DeleteSnapshot), nil},

		{http.MethodGet, templates, list(s.Templates.List), paged},
		{http.MethodPost, templates, create(s, s.Templates.Create, s.showTemplate), wait},
		{http.MethodGet, template, get(s.showTemplate), wait},
		{http.MethodPut, template, s.updateTemplate, wait},
		{http.MethodDelete, template, remove(s.Templates.Delete), nil},
		{http.MethodPost, template + "/rebuild", s.rebuildTemplate, wait},
		{http.MethodPost, template + "/cancel", s.cancelBuild, nil},
		{http.MethodGet, template + "/builds/:version/log", s.buildLog, []string{"follow"}},
		{http.MethodGet, "/v1/archives/:sha256", s.getArchive, nil},
		{http.MethodPut, "/v1/archives/:sha256", s.putArchive, nil},
	})
}

// New returns the API's handler.
func New(config Config) *echo.Echo {
	s := &server{Config: config}
	e := echo.New()
	e.HTTPErrorHandler = s.sendError
	e.Use(s.observe)
	e.GET("/health", func(c echo.Context) error { return c.JSON(http.StatusOK, s.Health) })
	e.GET("/v1/openapi.yaml", func(c echo.Context) error { return c.Blob(http.StatusOK, "application/yaml", api.OpenAPI) })
	for _, r := range s.routes() {
		e.Add(r.method, r.path, s.recording(r))
	}
	return e
}

// bearer returns a request's key or token, if it has one.
func bearer(r *http.Request) string {
	scheme, key, _ := strings.Cut(r.Header.Get("Authorization"), " ")
	if !strings.EqualFold(scheme, "Bearer") {
		return ""
	}
	return strings.TrimSpace(key)
}

// recording puts a route's calls in the audit trail.
func (s *server) recording(r route) echo.HandlerFunc {
	return func(c echo.Context) error {
		entry := s.record(r, c)
		err := s.guard(r, c, entry)
		if err != nil {
			entry.ErrorCode = classify(err, c.Request()).Code
		}
		return err
	}
}

// guard lets a route see only known callers and known parameters.
func (s *server) guard(r route, c echo.Context, entry *callEntry) error {
	caller, err := auth.Authenticate(c.Request().Context(), s.Store, bearer(c.Request()))
	if err != nil {
		return err
	}
	if err := s.attribute(r, c, entry, caller); err != nil {
		return err
	}
	call, err := newCall(c, caller, entry)
	if err == nil {
		err = s.confine(r, &call)
	}
	if err != nil {
		return err
	}
	for name, values := range call.query {
		known := slices.ContainsFunc(r.params, func(param string) bool {
			return param == name || strings.HasSuffix(param, ".") && strings.HasPrefix(name, param)
		})
		if !known {
			return api.Invalid(clip(name), "is not a parameter of this route; remove it. It takes: %v", r.params)
		}
		if len(values) > 1 {
			return api.Invalid(clip(name), "is given more than once; give it once")
		}
	}
	if _, err := call.wait(); err != nil {
		return err
	}
	return s.whileAuthorized(call, r.handle)
}

// whileAuthorized handles a call with a context that ends with its key or token.
func (s *server) whileAuthorized(c call, handle func(call) error) error {
	key := bearer(c.Request())
	ctx, cancel := auth.While(c.ctx, func(ctx context.Context) error {
		_, err := auth.Authenticate(ctx, s.Store, key)
		return err
	})
	defer cancel()
	c.ctx = ctx
	err := handle(c)
	if ended := context.Cause(ctx); errors.Is(err, context.Canceled) && api.HasCode(ended, api.CodeUnauthorized) {
		return ended
	}
	return err
}

// observe marks and logs each response. Queries are left out: they name guests' files.
func (s *server) observe(next echo.HandlerFunc) echo.HandlerFunc {
	return func(c echo.Context) error {
		start, id := time.Now(), strings.ToLower(rand.Text()[:12])
		header := c.Response().Header()
		header.Set(api.HeaderInstallation, s.Health.InstallationID)
		header.Set(api.HeaderRequestID, id)
		header.Set("X-Content-Type-Options", "nosniff")
		header.Set("Cache-Control", "no-store")
		defer func() {
			level := slog.LevelInfo
			if c.Request().Method == http.MethodGet {
				level = slog.LevelDebug
			}
			s.Log.Log(c.Request().Context(), level, "request", "request_id", id, "method", clip(c.Request().Method),
				"path", clip(c.Request().URL.Path), "status", c.Response().Status, "took", time.Since(start).Round(time.Millisecond))
		}()
		if err := next(c); err != nil {
			c.Error(err)
		}
		return nil
	}
}
