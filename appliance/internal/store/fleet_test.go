package store

import (
	"errors"
	"slices"
	"sync"
	"testing"
	"time"

	"github.com/ingle-sh/ingle/appliance/api"
	"github.com/ingle-sh/ingle/appliance/internal/store/pgtest"
)

const testHost = "host"

// fleet is a database with a host. On PostgreSQL a and b are two hosts' stores, and on SQLite the same one.
type fleet struct {
	t      *testing.T
	a, b   *Store
	source string
}

func join(t *testing.T, url string) *Store {
	t.Helper()
	s, err := OpenPostgres(t.Context(), url)
	check(t, err)
	t.Cleanup(func() { check(t, s.Close()) })
	return s
}

func newFleet(t *testing.T, a, b *Store, source string) *fleet {
	_, err := a.TakeLease(t.Context(), testHost, testHost, HostReport{}, 0)
	check(t, err)
	return &fleet{t, a, b, source}
}

func onSQLite(t *testing.T) *fleet {
	s, path := open(t)
	return newFleet(t, s, s, path)
}

func onPostgres(t *testing.T) *fleet {
	url := pgtest.URL(t)
	return newFleet(t, join(t, url), join(t, url), url)
}

func onBoth(t *testing.T, test func(*testing.T, *fleet)) {
	t.Parallel()
	t.Run("SQLite", func(t *testing.T) { test(t, onSQLite(t)) })
	t.Run("PostgreSQL", func(t *testing.T) { test(t, onPostgres(t)) })
}

func (f *fleet) store(i int) *Store { return []*Store{f.a, f.b}[i%2] }

// race makes n calls at once, on either store, and returns how many succeeded. The others must fail with one of codes.
func (f *fleet) race(n int, call func(s *Store, i int) error, codes ...api.Code) (succeeded int) {
	f.t.Helper()
	results := make([]error, n)
	var calls sync.WaitGroup
	for i := range n {
		calls.Go(func() { results[i] = call(f.store(i), i) })
	}
	calls.Wait()
	for i, err := range results {
		if err == nil {
			succeeded++
		} else if !slices.ContainsFunc(codes, func(code api.Code) bool { return api.HasCode(err, code) }) {
			f.t.Errorf("call %d: %v", i, err)
		}
	}
	return succeeded
}

func newSandbox(team, name string, owner Caller) *Sandbox {
	return &Sandbox{
		Object: NewObject(team, name), Owned: Owned{OwnerID: owner.ID}, HostID: testHost,
		State: api.SandboxPaused, Size: api.Size{VCPU: 1, MemoryMiB: 100},
	}
}

func (f *fleet) sandbox(team, name string, owner Caller) *Sandbox {
	f.t.Helper()
	r := newSandbox(team, name, owner)
	check(f.t, f.a.Sandboxes.Insert(f.t.Context(), r, Claim{}))
	return r
}

func (f *fleet) team(name string, quota api.Quota) string {
	f.t.Helper()
	team := &Team{Object: NewObject("", name), Quota: quota}
	check(f.t, f.a.InsertTeam(f.t.Context(), team, DefaultTeam, Claim{}))
	return team.ID
}

func (f *fleet) number(query string, args ...any) (n int) {
	f.t.Helper()
	check(f.t, f.a.reader.QueryRowContext(f.t.Context(), query, args...).Scan(&n))
	return n
}

func (f *fleet) exec(statement string, args ...any) {
	f.t.Helper()
	_, err := f.a.writer.ExecContext(f.t.Context(), statement, args...)
	check(f.t, err)
}

// awaitWaiter returns once a transaction waits for a lock.
func (f *fleet) awaitWaiter() error {
	for deadline := time.Now().Add(time.Minute); time.Now().Before(deadline); time.Sleep(5 * time.Millisecond) {
		if f.number(`SELECT COUNT(*) FROM pg_stat_activity WHERE datname = current_database() AND wait_event_type = 'Lock'`) > 0 {
			return nil
		}
	}
	return errors.New("no transaction came to wait for a lock")
}

func newToken() Token {
	id := NewObject("", "").ID
	return Token{ID: id, Digest: id, ExpiresAt: Now().Add(time.Hour)}
}

func anyPreview(*Preview) error { return nil }

func auditEntry(team, sandbox string) *AuditEntry {
	return &AuditEntry{TeamID: team, Pool: "pool", Share: "share", AuditEvent: api.AuditEvent{Time: Now(), SandboxID: sandbox}}
}

func equal[V comparable](t *testing.T, what string, got, want V) {
	t.Helper()
	if got != want {
		t.Errorf("%s: got %#v, want %#v", what, got, want)
	}
}
