package server

import (
	"cmp"
	"context"
	"net"
	"net/http"
	"regexp"
	"slices"
	"strings"
	"time"

	"github.com/labstack/echo/v4"

	"github.com/ingle-sh/ingle/appliance/api"
	"github.com/ingle-sh/ingle/appliance/internal/audit"
	"github.com/ingle-sh/ingle/appliance/internal/peer"
	"github.com/ingle-sh/ingle/appliance/internal/store"
)

var (
	// recordedReads take content out of a sandbox, or open a way into it.
	recordedReads = []string{"/files", "/directories", "/directories/zip", "/commands/:command/output", "/ports/:port", "/ssh"}
	// unrecordedWrites are a terminal's keys and size.
	unrecordedWrites = []string{"/commands/:command/stdin", "/commands/:command/resize"}
)

// recorded reports whether the route's calls are in the audit trail even if their caller may make them.
func (r route) recorded() bool {
	below := strings.TrimPrefix(r.path, sandboxPath)
	if r.method == http.MethodGet {
		return slices.Contains(recordedReads, below)
	}
	return !slices.Contains(unrecordedWrites, below)
}

var parameter = regexp.MustCompile(`:(\w+)`)

// pattern returns the route's path as the OpenAPI document has it.
func (r route) pattern() string { return parameter.ReplaceAllString(r.path, "{$1}") }

// callEntry is what is known so far of a call's entry in the audit trail.
type callEntry struct {
	api.AuditEvent
	about  audit.Subject
	caller audit.Caller
}

// record returns a call's entry, which is recorded just before the response begins.
func (s *server) record(r route, c echo.Context) *callEntry {
	req, began := c.Request(), time.Now()
	e := &callEntry{caller: audit.Caller{RequestID: c.Response().Header().Get(api.HeaderRequestID)}}
	c.Response().Before(func() {
		status := c.Response().Status
		if !r.recorded() && status != http.StatusUnauthorized && status != http.StatusForbidden {
			return
		}
		if _, forwarded := peer.Forwarded(req.Context()); forwarded && declines(e.ErrorCode) {
			return // the host that forwarded it goes on, or records this
		}
		e.Kind, e.Method, e.Path, e.Status, e.DurationMS = api.AuditCall, r.method, clip(req.URL.Path), status, time.Since(began).Milliseconds()
		// A stranger concerns the operators' team, which is not told the names that it gave: they
		// may be another's. So may those of an operator whose credential was refused.
		refusedElsewhere := status == http.StatusUnauthorized && req.Header.Get(api.HeaderTeam) != ""
		if e.about.TeamID == "" || e.about.TeamID == store.DefaultTeam && refusedElsewhere {
			e.about.TeamID, e.Path = store.DefaultTeam, r.pattern()
		}
		if e.RemoteAddress, _, _ = net.SplitHostPort(req.RemoteAddr); e.ErrorCode != "" && req.Context().Err() != nil {
			e.Text = "the caller left first"
		}
		s.Audit.Record(audit.WithCaller(req.Context(), e.caller), e.about, e.AuditEvent)
	})
	return e
}

// by puts an entry down to a caller. One whose credential was refused is not
// named, but its team is told of the key.
func (e *callEntry) by(caller store.Caller, refusal error) {
	e.about.TeamID = caller.TeamID
	e.caller.KeyID, e.caller.TokenID = caller.AuthorityID, cmp.Or(caller.TokenID, caller.SessionID)
	if !api.HasCode(refusal, api.CodeUnauthorized) {
		e.caller.Actor = caller.NameInTeam()
	}
}

// attribute gives a call its caller, and puts its entry down to the sandbox that it names.
func (s *server) attribute(r route, c echo.Context, e *callEntry, caller store.Caller) error {
	ctx := store.WithCaller(audit.WithCaller(c.Request().Context(), e.caller), caller)
	c.SetRequest(c.Request().WithContext(ctx))
	if slices.Contains(r.params, "path") {
		e.Target = c.QueryParam("path")
	}
	switch {
	case caller.OnlySandbox != "":
		// What a token tries elsewhere belongs in its own sandbox's trail.
		return s.concern(ctx, e, caller.OnlySandbox)
	case r.recorded() && strings.HasPrefix(r.path, sandboxPath):
		return s.concern(ctx, e, refOf(c))
	case r.recorded() && r.path == teamPath && caller.IsOperator():
		return s.concernTeam(ctx, e, refOf(c))
	}
	return nil
}

// concern makes an entry one of a sandbox's, if ref names one.
func (s *server) concern(ctx context.Context, e *callEntry, ref string) (err error) {
	if api.IsID(ref) || api.CheckName(ref) == nil {
		e.about.SandboxID, e.about.SandboxName, err = s.Store.SandboxNamed(ctx, e.about.TeamID, ref)
	}
	return err
}

// concernTeam moves an operator's entry to the trail of the team that ref names,
// if it names one, so that no other team reads of it.
func (s *server) concernTeam(ctx context.Context, e *callEntry, ref string) error {
	team, err := s.Store.PastOrPresentTeam(ctx, ref)
	if err == nil {
		operator := store.CallerOf(ctx)
		operator.TeamID = team.ID
		e.by(operator, nil)
	}
	if api.HasCode(err, api.CodeNotFound) {
		return nil
	}
	return err
}

// changed records what a call did to a file, unless that failed, and returns err.
func (s *server) changed(c call, event api.AuditEvent, err error) error {
	if event.Kind = api.AuditFile; err == nil {
		s.Audit.Record(c.ctx, c.entry.about, event)
	}
	return err
}
