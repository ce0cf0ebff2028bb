package fleet

import (
	"fmt"
	"testing"
	"time"

	"github.com/jackc/pgx/v5"

	"github.com/ingle-sh/ingle/appliance/api"
	"github.com/ingle-sh/ingle/appliance/test/harness"
)

// load is work done by the database. Statements leave out BEGIN and COMMIT, and
// writes are the transactions that changed something.
type load struct{ seconds, statements, transactions, writes, walBytes float64 }

func (l load) minus(m load, times float64) load {
	return load{l.seconds - m.seconds*times, l.statements - m.statements*times, l.transactions - m.transactions*times, l.writes - m.writes*times, l.walBytes - m.walBytes*times}
}

func (l load) per(n float64) load { return load{}.minus(l, -1/n) }

// meter reads the server's counters from another database, so that it is not among them.
type meter struct {
	conn     *pgx.Conn
	database string
	// idle is one second of the fleet with no sandbox.
	idle load
}

func (m meter) read(t *testing.T) (l load) {
	t.Helper()
	check(t, m.conn.QueryRow(t.Context(), `SELECT extract(epoch FROM now())::float8,
		(SELECT coalesce(sum(calls), 0) FROM pg_stat_statements WHERE dbid = datid AND query !~* '^(begin|commit|rollback)')::float8,
		(xact_commit + xact_rollback)::float8, pg_snapshot_xmax(pg_current_snapshot())::text::float8, (pg_current_wal_insert_lsn() - '0/0')::float8
		FROM pg_stat_database WHERE datname = $1`, m.database).Scan(&l.seconds, &l.statements, &l.transactions, &l.writes, &l.walBytes))
	return l
}

// settle outlasts batched writes, and the 10 seconds for which an idle connection may keep its counts to itself.
func settle() { time.Sleep(12 * time.Second) }

// during returns what work adds to an idle fleet's load.
func (m meter) during(t *testing.T, work func()) load {
	t.Helper()
	before := m.read(t)
	work()
	settle()
	total := m.read(t).minus(before, 1)
	added := total.minus(m.idle, total.seconds)
	added.seconds = total.seconds
	return added
}

func (m meter) report(t *testing.T, what string, l load) {
	t.Helper()
	var most int
	check(t, m.conn.QueryRow(t.Context(), `SELECT max(n) FROM (SELECT count(*) n FROM pg_stat_activity WHERE datname = $1 GROUP BY client_addr) hosts`, m.database).Scan(&most))
	t.Logf("%-42s %10.2f %12.2f %7.2f %9.0f %11d", what, l.statements, l.transactions, l.writes, l.walBytes, most)
}

// TestDatabaseLoad gives the figures of docs/fleet.md. Calls go to the sandbox's own host.
func TestDatabaseLoad(t *testing.T) {
	f, ctx := open(t), t.Context()
	for _, setting := range []string{"shared_preload_libraries = pg_stat_statements", "autovacuum = off", "checkpoint_timeout = '1h'"} {
		check(t, f.Database.Exec("ALTER SYSTEM SET "+setting))
	}
	f.Database.Crash()
	f.Mend(t)
	m, c := meter{conn: connect(t, f.Database.SuperuserURL()), database: must(pgx.ParseConfig(f.DatabaseURL))(t).Database}, f.A.Client
	must(m.conn.Exec(ctx, "CREATE EXTENSION IF NOT EXISTS pg_stat_statements"))(t)
	settle()
	warm := f.create(t, f.A, api.SandboxSpec{})
	park(t, c, warm.ID)
	check(t, c.DeleteSandbox(ctx, warm.ID))
	settle()
	t.Logf("%-42s %10s %12s %7s %9s %11s", "", "statements", "transactions", "writes", "WAL bytes", "connections")

	aMinute := func() { time.Sleep(48 * time.Second) }
	idle := m.during(t, aMinute)
	m.idle = idle.per(idle.seconds)
	m.report(t, "an idle host, each second", m.idle.per(float64(len(f.Hosts))))
	if m.idle.writes == 0 || m.idle.statements == 0 {
		t.Fatal("the counters do not show even the renewals of leases")
	}

	const count = 8
	ids := make([]string, count)
	each := func(do func(i int)) func() {
		return func() {
			for i := range ids {
				do(i)
			}
		}
	}
	m.report(t, "a create", m.during(t, each(func(i int) {
		ids[i] = must(c.CreateSandbox(ctx, api.SandboxSpec{Template: f.A.Tiny(t), HostLabels: on(f.A)}))(t).ID
		must(c.WaitSandbox(ctx, ids[i], nil))(t)
	})).per(count))
	running := m.during(t, aMinute)
	m.report(t, "a running sandbox, each minute", running.per(count*running.seconds/60))
	for _, h := range []*harness.Host{f.A, f.B} {
		m.report(t, fmt.Sprintf("an exec on host a, through %s", h.Name), m.during(t, each(func(i int) {
			for range 5 {
				must(h.Client.Exec(ctx, ids[i], api.ExecRequest{Command: api.Command{Command: "echo hello"}}))(t)
				time.Sleep(time.Second / 4) // so that they share no batch
			}
		})).per(count*5))
	}
	m.report(t, "a pause and its upload", m.during(t, each(func(i int) { must(c.PauseSandbox(ctx, ids[i]))(t) })).per(count))
	for _, id := range ids {
		equal(t, "uploaded in that time", must(c.GetSandbox(ctx, id))(t).Storage.Uploaded, true)
	}
	settle()
	m.report(t, "a resume", m.during(t, each(func(i int) { must(c.ResumeSandbox(ctx, ids[i]))(t) })).per(count))

	must(c.UpdateSandbox(ctx, ids[0], api.SandboxUpdate{Failover: new(true), CheckpointEverySeconds: new(api.MinCheckpointSeconds)}))(t)
	settle()
	since := time.Now()
	checkpoints, taken := m.during(t, aMinute), 0.0
	for _, event := range trail(t, c, ids[0], api.AuditLifecycle) {
		if event.Action == api.ActionSnapshot && event.Time.After(since) {
			taken++
		}
	}
	m.report(t, fmt.Sprintf("a checkpoint and its upload, of %.0f", taken), checkpoints.minus(running, checkpoints.seconds/running.seconds).per(taken))
}
