package watch

import (
	"errors"
	"log/slog"
	"sync"
	"testing"
	"time"

	"github.com/ingle-sh/ingle/appliance/api"
	"github.com/ingle-sh/ingle/appliance/internal/store"
	"github.com/ingle-sh/ingle/appliance/internal/store/pgtest"
	"github.com/ingle-sh/ingle/appliance/internal/store/storetest"
)

type rig struct {
	*Watcher
	host    *storetest.Host
	applied sync.Map
}

func newRig(t *testing.T, database string, p pace) *rig {
	r := &rig{host: storetest.NewHost(t, database)}
	r.Watcher = start(Config{Store: r.host.Store, HostID: r.host.ID, Log: slog.New(slog.DiscardHandler), Apply: func(subject string) {
		time.Sleep(50 * time.Millisecond) // so that an announcement that does not wait is seen
		r.applied.Store(subject, true)
	}}, p)
	t.Cleanup(r.Close)
	return r
}

func (r *rig) hold(t *testing.T, subjects ...string) func() {
	release, err := r.Hold(t.Context(), subjects)
	check(t, err)
	return release
}

func (r *rig) took(subject string) bool {
	_, ok := r.applied.LoadAndDelete(subject)
	return ok
}

func check(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func TestAnAnnouncementWaitsForThoseWhoCanAnswer(t *testing.T) {
	database, p := pgtest.URL(t), pace{look: 20 * time.Millisecond, compare: time.Hour, patience: 2 * time.Second}
	changer, near, far, unconcerned := newRig(t, database, p), newRig(t, database, p), newRig(t, database, p), newRig(t, database, p)
	near.hold(t, "x")
	far.hold(t, "x", "y")
	unconcerned.hold(t, "y")
	announce := func(when string, waits, reachesFar bool) {
		t.Helper()
		start := time.Now()
		changer.Announce("x")
		if took := time.Since(start); took >= p.patience != waits || took > 2*p.patience || !near.took("x") || far.took("x") != reachesFar || unconcerned.took("x") {
			t.Errorf("%s: the wrong hosts had it after %v", when, took)
		}
	}
	unconcerned.host.Cut()
	announce("all well", false, true)
	far.host.Cut()
	announce("cut off", true, false)
	_, err := changer.host.TakeLease(t.Context(), far.HostID, "far", store.HostReport{Stopped: true}, time.Hour)
	check(t, err)
	announce("stopped", false, false)
	_, err = changer.host.TakeLease(t.Context(), far.HostID, "far", store.HostReport{}, 0)
	check(t, err)
	announce("lost", false, false)
	far.host.Heal()
	storetest.Await(t, "the host to catch up", func() bool { return far.took("x") })
}

func TestAChangeThatWasNeverAnnouncedIsFound(t *testing.T) {
	r := newRig(t, pgtest.URL(t), pace{look: 10 * time.Millisecond, compare: 10 * time.Millisecond, patience: time.Minute})
	ctx, db, team, owned := t.Context(), r.host, store.DefaultTeam, r.host.AddSandbox(t).Owned
	secret, policy := &store.Secret{Object: store.NewObject(team, "s"), Owned: owned}, &store.Policy{Object: store.NewObject(team, "p")}
	grant := &store.Grant{Object: store.NewObject(team, "g"), Holder: store.Holder{PrincipalID: owned.OwnerID}, ObjectID: secret.ID, Secret: "s"}
	check(t, errors.Join(db.CreateInstallation(ctx, store.Installation{ID: "i"}), db.Secrets.Insert(ctx, secret, store.Claim{}), db.Policies.Insert(ctx, policy, store.Claim{})))
	release, rules := r.hold(t, "*", team, secret.ID, policy.ID), api.EgressRules{Allow: []api.EgressRule{{Host: "a.test"}}}
	found := func(what, subject string, err error) {
		t.Helper()
		check(t, err)
		storetest.Await(t, what, func() bool { return r.took(subject) })
		r.applied.Range(func(other, _ any) bool { t.Errorf("%s also applied %s", what, other); return false })
	}
	found("the ceiling", "*", db.SetEgressCeiling(ctx, rules))
	found("a default", team, db.SetDefaultEgress(ctx, team, rules))
	_, err := db.Policies.Update(ctx, team, "p", func(p *store.Policy) error { p.EgressRules = rules; return nil })
	found("a policy", policy.ID, err)
	found("a deleted policy", policy.ID, db.DeletePolicy(ctx, policy))
	_, err = db.Secrets.Update(ctx, team, "s", func(s *store.Secret) error { s.Revision++; return nil })
	found("a secret", secret.ID, err)
	found("a grant", secret.ID, db.Grants.Insert(ctx, grant, store.Claim{}))
	found("a deleted grant", secret.ID, db.Grants.Delete(ctx, grant.ID))
	found("a deleted secret", secret.ID, db.Secrets.Delete(ctx, secret.ID))
	found("a lost row", team, db.RemoveWatches(ctx, r.HostID, []string{team}))

	release()
	storetest.Await(t, "an idle host to have no rows", func() bool {
		rows, err := db.Watches(ctx, r.HostID)
		return err == nil && len(rows) == 0
	})
}
