package store

import (
	"errors"
	"io/fs"
	"reflect"
	"strings"
	"testing"
	"testing/fstest"
	"time"

	"github.com/ingle-sh/ingle/appliance/api"
	"github.com/ingle-sh/ingle/appliance/internal/store/pgtest"
)

func withMigration(t *testing.T, script string) fs.FS {
	t.Helper()
	files, err := fs.Glob(migrations, "migrations/*")
	check(t, err)
	source := fstest.MapFS{"migrations/9999.sql": {Data: []byte(script)}}
	for _, file := range files {
		data, err := migrations.ReadFile(file)
		check(t, err)
		source[file] = &fstest.MapFile{Data: data}
	}
	return source
}

func failsWith(t *testing.T, err error, want string) {
	t.Helper()
	if err == nil || !strings.Contains(err.Error(), want) {
		t.Errorf("got %v, want an error with %q", err, want)
	}
}

func TestMigrationsAreWholeAndNeverGoBack(t *testing.T) {
	onBoth(t, func(t *testing.T, f *fleet) {
		ctx := t.Context()
		policy := &Policy{Object: NewObject(DefaultTeam, "kept"), EgressRules: api.EgressRules{Allow: []api.EgressRule{{Host: "example.com"}}}}
		check(t, f.a.Policies.Insert(ctx, policy, Claim{}))
		isKept := func() {
			if got, err := f.a.Policies.Get(ctx, DefaultTeam, "kept"); err != nil || !reflect.DeepEqual(got, policy) {
				t.Errorf("the policy is %+v, %v", got, err)
			}
		}
		failsWith(t, f.b.migrate(ctx, withMigration(t, "DELETE FROM egress_policies; NOT SQL")), "9999.sql")
		isKept()
		for range 2 {
			check(t, f.b.migrate(ctx, withMigration(t, "ALTER TABLE egress_policies ADD COLUMN later TEXT")))
		}
		isKept()
		reopen := Open
		if f.a.Shared() {
			reopen = OpenPostgres
		}
		_, err := reopen(ctx, f.source)
		failsWith(t, err, "run a newer release")
	})
}

func TestHostsCanStartTogetherOnAnEmptyDatabase(t *testing.T) {
	t.Parallel()
	url := pgtest.URL(t)
	(&fleet{t: t}).race(4, func(*Store, int) error {
		s, err := OpenPostgres(t.Context(), url)
		if err != nil {
			return err
		}
		return errors.Join(s.Ping(t.Context()), s.Close())
	})
}

func TestAMigrationThatWaitsDoesNotHoldOtherHostsUp(t *testing.T) {
	t.Parallel()
	f, ctx := onPostgres(t), t.Context()
	check(t, f.a.Policies.Insert(ctx, &Policy{Object: NewObject(DefaultTeam, "p")}, Claim{}))
	source, migrated := withMigration(t, "ALTER TABLE egress_policies ADD COLUMN later TEXT"), make(chan error, 1)
	_, err := f.a.Policies.Update(ctx, DefaultTeam, "p", func(*Policy) error {
		go func() { migrated <- f.b.migrate(ctx, source) }()
		err := f.awaitWaiter()
		// This read queues behind the migration, which waits for this update.
		_, readErr := f.a.Policies.Get(ctx, DefaultTeam, "p")
		return errors.Join(err, readErr)
	})
	check(t, errors.Join(err, <-migrated))
}

func TestAMigrationCanShutOlderHostsOut(t *testing.T) {
	t.Parallel()
	f, ctx := onPostgres(t), t.Context()
	source := withMigration(t, noOlderHosts+"\nDROP TABLE strays")
	live, err := f.a.TakeLease(ctx, "1", "serving", HostReport{}, time.Hour)
	cutOff, cutOffErr := f.a.TakeLease(ctx, "2", "cut-off", HostReport{}, 0)
	check(t, errors.Join(err, cutOffErr))
	failsWith(t, f.b.migrate(ctx, source), "these hosts run one: serving;")

	_, err = f.a.RenewLease(ctx, live, HostReport{Stopped: true}, time.Hour)
	check(t, errors.Join(err, f.b.migrate(ctx, source)))
	if _, err := f.a.RenewLease(ctx, cutOff, HostReport{}, time.Hour); !errors.Is(err, ErrSuperseded) {
		t.Errorf("an older host that came back got %v", err)
	}
}

func TestAnOlderReleaseKeepsWhatANewerOneWrote(t *testing.T) {
	t.Parallel()
	f, ctx := onPostgres(t), t.Context()
	box := f.sandbox(DefaultTeam, "box", hire(t, f.a, "ann", api.RoleOperator))
	f.exec(`UPDATE sandboxes SET body = '{"later":[1],"size":{"vcpu":1,"gpus":2},"message":"old","crashes":1}'`)
	f.exec(`UPDATE teams SET body = '{"later":[1]}'`)
	for range 2 {
		_, err := f.a.Sandboxes.Update(ctx, DefaultTeam, box.ID, func(r *Sandbox) error { r.Message = ""; r.Crashes++; return nil })
		_, teamErr := f.a.UpdateTeam(ctx, DefaultTeam, func(t *Team) error { t.Quota.VCPU++; return nil })
		check(t, errors.Join(err, teamErr))
	}
	equal(t, "the sandbox", f.number(`SELECT COUNT(*) FROM sandboxes WHERE body NOT LIKE '%old%' AND CAST(body AS JSONB) @> '{"later":[1],"size":{"gpus":2},"crashes":3}'`), 1)
	equal(t, "the team", f.number(`SELECT COUNT(*) FROM teams WHERE CAST(body AS JSONB) @> '{"later":[1],"quota":{"vcpu":2}}'`), 1)
}
