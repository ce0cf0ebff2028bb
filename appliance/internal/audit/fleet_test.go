package audit

import (
	"context"
	"fmt"
	"log/slog"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/ingle-sh/ingle/appliance/api"
	"github.com/ingle-sh/ingle/appliance/internal/spool"
	"github.com/ingle-sh/ingle/appliance/internal/store"
	"github.com/ingle-sh/ingle/appliance/internal/store/pgtest"
	"github.com/ingle-sh/ingle/appliance/internal/store/storetest"
	"github.com/ingle-sh/ingle/guest/protocol"
)

// fleetRig is a trail of a host, which is the steward if steward says so.
func fleetRig(t *testing.T, host *storetest.Host, dir string, limits Limits, steward func() bool) *rig {
	log := slog.New(slog.DiscardHandler)
	entries, err := spool.Open(spool.Config{Dir: dir, MaxBytes: 256 << 10, HostID: host.ID, Store: host.Store, Log: log})
	check(t, err)
	r := &rig{t: t, Trail: Open(Config{Limits: limits, Store: host.Store, Spool: entries, IsSteward: steward, Log: log})}
	t.Cleanup(r.shutDown)
	return r
}

func (r *rig) shutDown() { r.Close(); r.Spool.Close() }

func never() bool { return false }

func TestAnOutageLosesAndRepeatsNothing(t *testing.T) {
	t.Parallel()
	database, dir := pgtest.URL(t), t.TempDir()
	host, other := storetest.NewHost(t, database), storetest.NewHost(t, database)
	r, far := fleetRig(t, host, dir, DefaultLimits, never), fleetRig(t, other, t.TempDir(), DefaultLimits, never)
	sb := host.AddSandbox(t)
	about := func() Subject { return Subject{sb.TeamID, sb.ID, sb.Name} }

	var followed atomic.Value
	followed.Store("")
	q := far.query(api.AuditFilter{})
	go far.Follow(t.Context(), q, 0, func(events []api.AuditEvent) error { //nolint:errcheck,unparam // it ends with the test, and takes all that it is sent
		followed.Store(followed.Load().(string) + textOf(events))
		return nil
	})
	var reports, confirmed atomic.Int64
	fetch := func(_ context.Context, after int64, _ bool) (protocol.Journal, error) {
		if confirmed.Store(after); after >= reports.Load() {
			return protocol.Journal{}, nil
		}
		return protocol.Journal{Entries: []protocol.Entry{{Kind: protocol.EntryLog, Text: fmt.Sprint(after)}}}, nil
	}
	c := r.Collect(about, fetch)
	equal(t, "caught up", c.CatchUp(t.Context()), true)

	other.Cut()
	host.CutAtCommit()
	for _, text := range []string{"a", "b"} {
		r.say(about(), api.AuditCall, "", text)
		check(t, r.save())
	}
	reports.Store(1)
	storetest.Await(t, "the guest's report to be confirmed", func() bool { return confirmed.Load() == 1 })
	c.Stop()
	r.say(Subject{TeamID: "one that a restore has removed"}, api.AuditCall, "", "x")
	r.say(about(), api.AuditCall, "", "c")
	r.shutDown()

	r = fleetRig(t, host, dir, DefaultLimits, never)
	r.say(about(), api.AuditCall, "", "d")
	reports.Store(2)
	defer r.Collect(about, fetch).Stop()
	host.Heal()
	other.Heal()
	storetest.Await(t, "another host's follower", func() bool { return strings.HasSuffix(followed.Load().(string), "1") })
	equal(t, "what was followed", followed.Load().(string), "ab0cd1")
	equal(t, "the trail", textOf(r.all(api.AuditFilter{})), "ab0cd1")
}

func TestACrowdedSpoolDropsWhatGuestsSayOnRecord(t *testing.T) {
	t.Parallel()
	host := storetest.NewHost(t, pgtest.URL(t))
	r, about := fleetRig(t, host, t.TempDir(), DefaultLimits, never), sandboxNamed("box")
	host.Cut()
	for !r.Spool.Crowded() {
		r.say(about, api.AuditCall, "", strings.Repeat("x", maxTextBytes))
		check(t, r.save())
	}
	r.say(about, api.AuditLog, api.SourceGuest, "x")
	r.say(about, api.AuditLifecycle, "", "kept ")
	check(t, r.save())
	host.Heal()
	storetest.Await(t, "the spool", func() bool { return r.Flush() == nil })
	equal(t, "the trail", textOf(r.all(api.AuditFilter{Kinds: []string{api.AuditLog, api.AuditLifecycle}})), "kept 1 entries were dropped while the trail could not be written")
}

func TestOnlyTheStewardPrunes(t *testing.T) {
	t.Parallel()
	database, small := pgtest.URL(t), Limits{KeepDays: 1, MaxMiB: 1}
	r := fleetRig(t, storetest.NewHost(t, database), t.TempDir(), small, never)
	for i := range 60 {
		if r.say(Subject{TeamID: store.DefaultTeam}, api.AuditCall, "", strings.Repeat("x", maxTextBytes)); i%5 == 4 {
			storetest.Await(t, "the spool", func() bool { return r.Flush() == nil })
		}
	}
	time.Sleep(2 * flushDelay)
	equal(t, "entries without a steward", len(r.all(api.AuditFilter{})), 60)
	fleetRig(t, storetest.NewHost(t, database), t.TempDir(), small, func() bool { return true })
	storetest.Await(t, "the steward", func() bool { return len(r.all(api.AuditFilter{})) < 30 })
}
