// Package server serves the HTTP API. All knowledge of HTTP stays here.
package server

import (
	"context"
	"crypto/rand"
	"log/slog"
	"net/http"
	"slices"
	"strings"
	"time"

	"github.com/labstack/echo/v4"

	"github.com/ingle-sh/ingle/appliance/api"
	"github.com/ingle-sh/ingle/appliance/internal/audit"
	"github.com/ingle-sh/ingle/appliance/internal/egress"
	"github.com/ingle-sh/ingle/appliance/internal/fleet"
	"github.com/ingle-sh/ingle/appliance/internal/keylock"
	"github.com/ingle-sh/ingle/appliance/internal/keyring"
	"github.com/ingle-sh/ingle/appliance/internal/netlog"
	"github.com/ingle-sh/ingle/appliance/internal/oidc"
	"github.com/ingle-sh/ingle/appliance/internal/peer"
	"github.com/ingle-sh/ingle/appliance/internal/preview"
	"github.com/ingle-sh/ingle/appliance/internal/sandbox"
	"github.com/ingle-sh/ingle/appliance/internal/secret"
	"github.com/ingle-sh/ingle/appliance/internal/ssh"
	"github.com/ingle-sh/ingle/appliance/internal/store"
	"github.com/ingle-sh/ingle/appliance/internal/team"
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
	Teams     *team.Service
	OIDC      *oidc.Verifier
	SSH       *ssh.Server
	NetLog    *netlog.Log
	Audit     *audit.Trail
	Fleet     *fleet.Member
	// Router is nil outside a fleet.
	Router *peer.Router
	// Bucket describes the object storage, and Collect removes from it what nothing refers to.
	Bucket  func(context.Context) (api.Bucket, error)
	Collect func(context.Context) (api.Collection, error)
	Log     *slog.Logger
	// Observe, if set, is told of each request. route is its pattern, or empty.
	Observe func(method, route string, status int, took time.Duration)
}

type server struct {
	Config
	claims keylock.Set
	// place returns the hosts on which to try a create, best first.
	place func(ctx context.Context, team string, spec api.SandboxSpec) ([]*store.Host, error)
}

// route is one operation of the OpenAPI document.
type route struct {
	method, path string
	access       access
	handle       func(call) error
	// params are the query parameters that it takes. One that ends in a dot
	// stands for all that start with it.
	params []string
}

const (
	sandboxesPath = "/v1/sandboxes"
	sandboxPath   = sandboxesPath + "/:ref"
	snapshotsPath = "/v1/snapshots"
	templatesPath = "/v1/templates"
)

func (s *server) routes() []route {
	const sandboxes, sandbox, snapshots, templates, template = sandboxesPath, sandboxPath, snapshotsPath, templatesPath, templatesPath + "/:ref"
	with := func(names ...string) []string { return names }
	paged, wait, path := with("limit", "cursor"), with("wait"), with("path")
	return slices.Concat(s.commandRoutes(sandbox), s.egressRoutes(sandbox), s.tokenRoutes(sandbox), s.previewRoutes(sandbox), s.tunnelRoutes(sandbox), s.auditRoutes(), s.teamRoutes(), s.hostRoutes(), []route{
		{http.MethodGet, sandboxes, members, s.listSandboxes, append(with("state", "template", "host", "name_prefix", metadataParam), paged...)},
		{http.MethodPost, sandboxes, users, create(s, s.Sandboxes.Create, s.showNewSandbox), wait},
		{http.MethodGet, sandbox, see, get(s.showSandbox), wait},
		{http.MethodPatch, sandbox, owners, update(s.Sandboxes.Update), nil},
		{http.MethodDelete, sandbox, owners, remove(s.Sandboxes.Delete), nil},
		{http.MethodPost, sandbox + "/pause", use, act(s.Sandboxes.Pause), nil},
		{http.MethodPost, sandbox + "/resume", use, act(s.Sandboxes.Resume), nil},
		{http.MethodPost, sandbox + "/restart", use, act(s.Sandboxes.Restart), nil},
		{http.MethodPost, sandbox + "/prepare", owners, act(s.Sandboxes.Prepare), nil},
		{http.MethodPost, sandbox + "/rollback", owners, update(s.Sandboxes.RollBack), nil},

		{http.MethodGet, sandbox + "/files", use, s.readFile, with("path", "offset")},
		{http.MethodPut, sandbox + "/files", use, s.writeFile, with("path", "mode")},
		{http.MethodDelete, sandbox + "/files", use, s.deleteFile, with("path", "recursive")},
		{http.MethodGet, sandbox + "/files/stat", use, s.statFile, path},
		{http.MethodGet, sandbox + "/directories", use, s.listDirectory, append(with("path"), paged...)},
		{http.MethodPut, sandbox + "/directories", use, s.makeDirectory, with("path", "mode")},
		{http.MethodGet, sandbox + "/directories/zip", use, s.zipDirectory, path},
		{http.MethodPut, sandbox + "/symlinks", use, s.makeSymlink, with("path", "target")},

		{http.MethodGet, snapshots, members, s.listSnapshots, append(with("sandbox"), paged...)},
		{http.MethodPost, snapshots, users, create(s, s.Sandboxes.CreateSnapshot, shown(s.Sandboxes.GetSnapshot)), nil},
		{http.MethodGet, snapshots + "/:ref", members, act(s.Sandboxes.GetSnapshot), nil},
		{http.MethodPatch, snapshots + "/:ref", owners, update(s.Sandboxes.UpdateSnapshot), nil},
		{http.MethodDelete, snapshots + "/:ref", owners, remove(s.Sandboxes.DeleteSnapshot), nil},

		{http.MethodGet, templates, members, list(s.Templates.List), paged},
		{http.MethodPost, templates, admins, create(s, s.Templates.Create, s.showTemplate), wait},
		{http.MethodGet, template, members, get(s.showTemplate), wait},
		{http.MethodPut, template, admins, s.updateTemplate, wait},
		{http.MethodDelete, template, admins, remove(s.Templates.Delete), nil},
		{http.MethodPost, template + "/rebuild", admins, s.rebuildTemplate, wait},
		{http.MethodPost, template + "/cancel", admins, s.cancelBuild, nil},
		{http.MethodGet, template + "/builds/:version/log", members, s.buildLog, []string{"follow"}},
		{http.MethodGet, "/v1/archives/:sha256", members, s.getArchive, nil},
		{http.MethodPut, "/v1/archives/:sha256", users, s.putArchive, nil},
	})
}

// New returns the API's handler.
func New(config Config) *echo.Echo {
	s := &server{Config: config, place: config.Sandboxes.Place}
	return s.handler(s.routes())
}

func (s *server) handler(routes []route) *echo.Echo {
	e := echo.New()
	e.HTTPErrorHandler = s.sendError
	e.Use(s.observe)
	e.GET("/health", func(c echo.Context) error { return c.JSON(http.StatusOK, s.Health) })
	e.GET("/v1/openapi.yaml", func(c echo.Context) error { return c.Blob(http.StatusOK, "application/yaml", api.OpenAPI) })
	e.POST(oidcSignInPath, s.recording(route{method: http.MethodPost, path: oidcSignInPath}, s.signInByOIDC))
	for _, r := range routes {
		e.Add(r.method, r.path, s.recording(r, func(c echo.Context, entry *callEntry) error { return s.guard(r, c, entry) }))
	}
	return e
}

// recording puts a route's calls in the audit trail.
func (s *server) recording(r route, serve func(echo.Context, *callEntry) error) echo.HandlerFunc {
	return func(c echo.Context) error {
		entry := s.record(r, c)
		err := serve(c, entry)
		if err != nil {
			entry.ErrorCode = classify(err, c.Request()).Code
		}
		return err
	}
}

// guard lets a route see only the callers that may use it, and known parameters.
func (s *server) guard(r route, c echo.Context, entry *callEntry) error {
	caller, err := s.identify(c.Request().Context(), r, c.Request())
	if entry.by(caller, err); err != nil {
		return err
	}
	if err := s.attribute(r, c, entry, caller); err != nil {
		return err
	}
	call, err := newCall(c, caller, entry)
	if err != nil {
		return err
	}
	if r.readsTrail() {
		call.ref = call.query.Get("sandbox")
	}
	if call.ref, err = s.authorize(call.ctx, r, caller, call.ref); err != nil {
		return err
	}
	if err := call.checkQuery(r.params); err != nil {
		return err
	}
	if s.Router != nil {
		return s.dispatch(r, call)
	}
	return s.whileAuthorized(r, call)
}

// observe marks and logs each response. Queries are left out: they name guests' files.
func (s *server) observe(next echo.HandlerFunc) echo.HandlerFunc {
	return func(c echo.Context) error {
		start, id := time.Now(), strings.ToLower(rand.Text()[:12])
		if origin, forwarded := peer.Forwarded(c.Request().Context()); forwarded {
			id = origin.RequestID
		}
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
			ctx, took := c.Request().Context(), time.Since(start)
			caller := store.CallerOf(ctx)
			s.Log.Log(ctx, level, "request", "request_id", id, "method", clip(c.Request().Method), "path", clip(c.Request().URL.Path),
				"status", c.Response().Status, "took", took.Round(time.Millisecond), "team_id", caller.TeamID, "actor", caller.NameInTeam())
			if s.Observe != nil {
				s.Observe(c.Request().Method, c.Path(), c.Response().Status, took)
			}
		}()
		if err := next(c); err != nil {
			c.Error(err)
		}
		return nil
	}
}
