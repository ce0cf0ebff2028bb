package metrics

import (
	"database/sql"
	"fmt"
	"log/slog"
	"net/http"
	"net/http/httptest"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/prometheus/client_golang/prometheus/testutil"

	"github.com/ingle-sh/ingle/appliance/api"
	"github.com/ingle-sh/ingle/appliance/internal/fleet"
	"github.com/ingle-sh/ingle/appliance/internal/store"
	"github.com/ingle-sh/ingle/appliance/test/harness"
)

// watching returns the metrics of a database with some paused sandboxes, and a quota.
func watching(t testing.TB, sandboxes int) *Metrics {
	path := filepath.Join(t.TempDir(), "db")
	db := harness.Must(store.Open(t.Context(), path))(t)
	t.Cleanup(func() { _ = db.Close() })
	harness.Must(db.UpdateTeam(t.Context(), "default", func(team *store.Team) error { team.Quota.VCPU = 8; return nil }))(t)
	raw := harness.Must(sql.Open("sqlite", path))(t)
	defer raw.Close()
	harness.Must(raw.ExecContext(t.Context(), `WITH RECURSIVE n(i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM n WHERE i < $1)
		INSERT INTO sandboxes (id, team_id, name, body, created_at, updated_at, owner_id, host_id, epoch, state, template_id)
		SELECT i, $2, i, $3, 0, 0, '', '', 0, 'paused', '' FROM n`, sandboxes, store.DefaultTeam, strings.Repeat("x", 1500)))(t)
	m := New("1.2.3")
	member := harness.Must(fleet.Join(t.Context(), fleet.Config{ID: "id", Name: "one", Store: db, Log: slog.Default()}))(t)
	harness.Check(t, member.ReportLoad(t.Context(), func() store.HostLoad { return store.HostLoad{DiskMiB: api.Capacity{Total: 1}} }))
	m.Watch(State{Store: db, Fleet: member, Waiting: func() (int, int) { return 2, 3 }})
	return m
}

func scrape(m *Metrics) string {
	answer := httptest.NewRecorder()
	m.Handler(slog.Default()).ServeHTTP(answer, httptest.NewRequest(http.MethodGet, "/metrics", nil))
	return answer.Body.String()
}

func TestAScrapeHasWhatHappenedAndWhatIs(t *testing.T) {
	m := watching(t, 3)
	for i := range 2 {
		m.Request(fmt.Sprint("MADE-UP-", i), "", http.StatusNotFound, time.Second)
	}
	m.AuditEvent(api.AuditEvent{Kind: api.AuditLifecycle, Action: api.ActionCrash})
	m.AuditEvent(api.AuditEvent{Kind: api.AuditLifecycle, Action: api.ActionPause, State: api.SandboxPaused, DurationMS: 1500})
	m.AuditEvent(api.AuditEvent{Kind: api.AuditFile, Action: api.ActionDrop})
	lookup := &api.NetworkEvent{Kind: api.NetworkDNS}
	lookup.Verdict = api.VerdictDenied
	m.AuditEvent(api.AuditEvent{Kind: api.AuditNetwork, Network: lookup})
	m.AuditLoss()
	m.Certificate("api", time.Unix(7, 0))
	harness.Contains(t, "the metrics", scrape(m),
		`ingle_http_requests_total{method="other",route="other",status="404"} 2`, "ingle_sandbox_crashes_total 1",
		`ingle_sandbox_operation_duration_seconds_sum{operation="pause",state="paused"} 1.5`,
		`ingle_audit_drops_total{cause="limit"} 1`, `ingle_audit_drops_total{cause="unwritten"} 1`,
		`ingle_sandboxes{state="paused",team="default"} 3`, `ingle_sandboxes{state="running",team="default"} 0`,
		`ingle_team_quota_limit{quota="vcpu",team="default"} 8`, `ingle_host_disk_bytes{kind="total"} 1.048576e+06`)
	if problems := harness.Must(testutil.GatherAndLint(m.registry))(t); len(problems) > 0 {
		t.Errorf("promlint: %v", problems)
	}
}

func BenchmarkScrapeOf10000Sandboxes(b *testing.B) {
	m := watching(b, 10_000)
	for b.Loop() {
		scrape(m)
	}
}
