package server

import (
	"bytes"
	"context"
	"encoding/json"
	"math"
	"net/http"
	"strings"
	"time"

	"github.com/ingle-sh/ingle/appliance/api"
	"github.com/ingle-sh/ingle/appliance/internal/audit"
)

// auditPath starts the routes whose ref is their parameter sandbox.
const auditPath = "/v1/audit"

func (s *server) auditRoutes() []route {
	filter := func(more ...string) []string { return append(more, "sandbox", "kind", "actor", "since", "until") }
	return []route{
		{http.MethodGet, auditPath, see, s.listAudit, filter("limit", "cursor")},
		{http.MethodGet, auditPath + "/stream", see, s.streamAudit, filter("after", "follow")},
	}
}

func (c call) instant(name string) (time.Time, error) {
	if !c.query.Has(name) {
		return time.Time{}, nil
	}
	at, err := time.Parse(time.RFC3339, c.query.Get(name))
	if err != nil {
		return at, api.Invalid(name, "%q is not a time; write it as 2030-01-31T09:00:00Z, and a + as %%2B", clip(c.query.Get(name)))
	}
	return at, nil
}

// auditQuery reads a call's filter, and brings its sandbox's trail up to date.
func (s *server) auditQuery(c call) (q audit.Query, err error) {
	filter := api.AuditFilter{Sandbox: c.ref, Actor: c.query.Get("actor")}
	if kinds := c.query.Get("kind"); kinds != "" {
		filter.Kinds = strings.Split(kinds, ",")
	}
	if filter.Since, err = c.instant("since"); err != nil {
		return q, err
	}
	if filter.Until, err = c.instant("until"); err != nil {
		return q, err
	}
	q, err = s.Audit.Select(c.ctx, c.team, filter)
	if err == nil && q.SandboxID() != "" && c.query.Get("cursor") == "" {
		s.Sandboxes.CatchUp(c.ctx, c.team, q.SandboxID())
	}
	return q, err
}

func (s *server) listAudit(c call) error {
	page, err := c.page()
	if err != nil {
		return err
	}
	q, err := s.auditQuery(c)
	if err != nil {
		return err
	}
	return c.reply(s.Audit.Page(c.ctx, q, page))
}

func (s *server) streamAudit(c call) error {
	after, err := c.number("after", 0, math.MaxInt64, 0)
	if err != nil {
		return err
	}
	follow, err := c.flag("follow")
	if err != nil {
		return err
	}
	q, err := s.auditQuery(c)
	if err != nil {
		return err
	}
	lines := openLines(c)
	if err := lines.write(nil); err != nil {
		return err
	}
	defer lines.keepAlive([]byte("\n"))()
	send := func(events []api.AuditEvent) error {
		var text bytes.Buffer
		for _, event := range events {
			if err := json.NewEncoder(&text).Encode(event); err != nil {
				return err
			}
		}
		return lines.write(text.Bytes())
	}
	if !follow {
		return s.Audit.Export(c.ctx, q, after, send)
	}

	ctx, cancel := s.Audit.WhileFollowing(c.ctx)
	defer cancel()
	// A follower that has stopped reading must not hold up a shutdown.
	writer, limited := http.NewResponseController(c.Response().Writer), make(chan struct{})
	stop := context.AfterFunc(ctx, func() {
		defer close(limited)
		_ = writer.SetWriteDeadline(time.Now().Add(time.Second)) // it fails if the connection has gone
	})
	err = s.Audit.Follow(ctx, q, after, send)
	if stop() {
		return err
	}
	<-limited
	return nil
}
