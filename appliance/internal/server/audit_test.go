package server

import (
	"bufio"
	"fmt"
	"io"
	"log/slog"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/ingle-sh/ingle/appliance/api"
	"github.com/ingle-sh/ingle/appliance/client"
	"github.com/ingle-sh/ingle/appliance/internal/audit"
	"github.com/ingle-sh/ingle/appliance/internal/auth"
	"github.com/ingle-sh/ingle/appliance/internal/keyring"
	"github.com/ingle-sh/ingle/appliance/internal/secret"
	"github.com/ingle-sh/ingle/appliance/internal/store"
	"github.com/ingle-sh/ingle/appliance/internal/team"
)

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

// audited is an API that has a trail, a key, teams and secrets, and no other service.
type audited struct {
	*httptest.Server
	db    *store.Store
	trail *audit.Trail
	key   string
}

func newAudited(t *testing.T) audited {
	dir, log := t.TempDir(), slog.New(slog.DiscardHandler)
	db := must(store.Open(t.Context(), filepath.Join(dir, "db")))
	if err := auth.ResetKey(t.Context(), db, filepath.Join(dir, "key")); err != nil {
		t.Fatal(err)
	}
	a := audited{db: db, key: strings.TrimSpace(string(must(os.ReadFile(filepath.Join(dir, "key")))))}
	a.trail = audit.Open(audit.Config{Limits: audit.DefaultLimits, Store: db, Dir: dir, Log: log})
	ring, ignore := keyring.New(keyring.Generate()), func(string) {}
	a.Server = httptest.NewServer(New(Config{
		Health: api.Health{InstallationID: store.DefaultTeam}, Store: db, Keyring: ring, Audit: a.trail, Log: log,
		Teams: &team.Service{Store: db, Changed: ignore}, Secrets: &secret.Service{Store: db, Keyring: ring, Changed: ignore},
	}))
	t.Cleanup(func() { a.Close(); a.trail.Close(); _ = db.Close() })
	return a
}

func (a audited) send(method, target, key string) *http.Response {
	req := must(http.NewRequest(method, a.URL+target, nil))
	req.Header.Set("Authorization", "Bearer "+key)
	return must(a.Client().Do(req))
}

func (a audited) ask(method, target, key string) string {
	resp := a.send(method, target, key)
	defer resp.Body.Close()
	return string(must(io.ReadAll(resp.Body)))
}

func TestWhichCallsAreRecorded(t *testing.T) {
	a := newAudited(t)
	a.ask("GET", "/v1/caller", a.key)
	a.ask("GET", "/v1/audit", a.key)
	a.ask("GET", "/v1/audit/stream", a.key)
	a.ask("GET", "/v1/sandboxes/theirs/files?path=/theirs&token=hush", "wrong")
	a.ask("GET", "/v1/sandboxes/box/files?path=/etc/shadow&token=hush", a.key)
	a.ask("DELETE", "/v1/sandboxes/box/tokens/"+a.key, a.key)

	var got []string
	for e, err := range must(client.New(client.Config{Endpoint: a.URL, APIKey: a.key})).ExportAudit(t.Context(), api.AuditFilter{}, 0) {
		if err != nil || e.RequestID == "" || e.RemoteAddress != "127.0.0.1" {
			t.Fatalf("%+v, %v", e, err)
		}
		got = append(got, fmt.Sprintf("%s|%s %s|%s|%d %s", e.Actor, e.Method, e.Path, e.Target, e.Status, e.ErrorCode))
	}
	want := "|GET /v1/sandboxes/{ref}/files||401 unauthorized\n" +
		"operator|GET /v1/sandboxes/box/files|/etc/shadow|400 invalid\n" +
		"operator|DELETE /v1/sandboxes/box/tokens/ingle_key_...||400 invalid"
	if strings.Join(got, "\n") != want {
		t.Errorf("got\n%s\nwant\n%s", strings.Join(got, "\n"), want)
	}
}

func TestBadAuditQueriesAreNamed(t *testing.T) {
	a := newAudited(t)
	for _, query := range []string{"?kind=call,nope", "?since=yesterday", "?until=2030-01-01", "?cursor=x", "?sandbox=never", "/stream?after=-1", "/stream?follow=1"} {
		field := query[strings.Index(query, "?")+1 : strings.Index(query, "=")]
		if body := a.ask("GET", "/v1/audit"+query, a.key); !strings.Contains(body, `"field":"`+field+`"`) {
			t.Errorf("%s: %s", query, body)
		}
	}
}

func TestFollowersDoNotHoldUpAShutdown(t *testing.T) {
	a := newAudited(t)
	// More than the sockets hold for one who does not read.
	for range 200 {
		a.trail.Record(t.Context(), audit.Subject{TeamID: store.DefaultTeam}, api.AuditEvent{Kind: api.AuditLog, Text: strings.Repeat("\x00", 16<<10)})
	}
	stuck, reading := a.send("GET", "/v1/audit/stream?follow=true", a.key), a.send("GET", "/v1/audit/stream?follow=true&kind=call", a.key)
	defer stuck.Body.Close()
	defer reading.Body.Close()
	a.ask("GET", "/v1/caller", "wrong")
	lines := bufio.NewReader(reading.Body)
	for first := ""; !strings.Contains(first, `"status":401`); {
		first = must(lines.ReadString('\n'))
	}

	a.trail.StopFollowing()
	if rest, err := io.ReadAll(lines); err != nil || strings.TrimSpace(string(rest)) != "" {
		t.Errorf("the stream ended with %q, %v", rest, err)
	}
	if err := a.Config.Shutdown(t.Context()); err != nil {
		t.Error(err)
	}
}
