package fleet

import (
	"context"
	"log/slog"
	"strings"
	"testing"
	"time"

	"github.com/google/uuid"

	"github.com/ingle-sh/ingle/appliance/api"
	"github.com/ingle-sh/ingle/appliance/internal/store"
	"github.com/ingle-sh/ingle/appliance/internal/store/storetest"
)

const lease = 1200 * time.Millisecond

func join(t *testing.T, db *store.Store, id, name string) (*Member, error) {
	m, err := Join(t.Context(), Config{ID: id, Name: name, Lease: lease, Store: db, Log: slog.New(slog.DiscardHandler)})
	if err != nil {
		return nil, err
	}
	t.Cleanup(m.fallSilent)
	return m, m.ReportLoad(t.Context(), func() store.HostLoad { return store.HostLoad{} })
}

func joined(t *testing.T, db *store.Store, id, name string) *Member {
	t.Helper()
	m, err := join(t, db, id, name)
	if err != nil {
		t.Fatal(err)
	}
	return m
}

func (m *Member) fallSilent() {
	m.stop()
	m.renewing.Wait()
}

func (m *Member) speakAgain() {
	life, stop := context.WithCancel(context.Background())
	m.stop = stop
	m.renewing.Go(func() { m.keepLease(life) })
}

func eventually(t *testing.T, what string, holds func() bool) {
	t.Helper()
	for deadline := time.Now().Add(time.Minute); !holds(); time.Sleep(10 * time.Millisecond) {
		if time.Now().After(deadline) {
			t.Fatal("timed out waiting until " + what)
		}
	}
}

func state(t *testing.T, m *Member, name string) api.HostState {
	t.Helper()
	h, err := m.GetHost(t.Context(), "", name)
	if err != nil {
		t.Fatal(err)
	}
	return h.State
}

const first, second = "00000000-0000-4000-8000-00000000000a", "00000000-0000-4000-8000-00000000000b"

func TestAHostGivesUpItsLeaseBeforeOthersFindItLapsed(t *testing.T) {
	t.Parallel()
	db := storetest.Open(t)
	a, b := joined(t, db, first, "a"), joined(t, db, second, "b")
	eventually(t, "the first host is the steward", a.IsSteward)
	a.fallSilent()
	before := a.standing.Load().term
	eventually(t, "it is lost", func() bool { return state(t, b, "a") == api.HostLost })
	if a.Term() != 0 || a.IsSteward() {
		t.Errorf("a lost host has term %d, and is the steward: %v", a.Term(), a.IsSteward())
	}
	eventually(t, "the other is the steward", b.IsSteward)

	a.speakAgain()
	eventually(t, "it holds its lease again", func() bool { return a.Term() != 0 })
	if steady := a.standing.Load().steadySince; a.Term() <= before || a.IsSteward() && uptime()-steady < lease {
		t.Errorf("after a break the term went from %d to %d, and it is the steward at once: %v", before, a.Term(), a.IsSteward())
	}
}

func TestAStopKeepsTheLeaseUntilTheHostIsReplacedOrRemoved(t *testing.T) {
	t.Parallel()
	db, ctx := storetest.Open(t), t.Context()
	a, b := joined(t, db, first, "a"), joined(t, db, second, "b")
	if err := b.Remove(ctx, "", "a"); !api.HasCode(err, api.CodeConflict) {
		t.Errorf("removing a running host: %v", err)
	}
	if _, err := join(t, db, uuid.NewString(), "a"); err == nil || !strings.Contains(err.Error(), "--host-name") {
		t.Errorf("joining under a running host's name: %v", err)
	}
	a.Leave()
	eventually(t, "a lease's length has passed", func() bool { return a.Term() == 0 && b.IsSteward() })
	if hosts, err := b.Place(ctx, Need{}); err != nil || len(hosts) != 1 || state(t, b, "a") != api.HostReady {
		t.Errorf("with a stopped host, which is %s, sandboxes go to %d hosts: %v", state(t, b, "a"), len(hosts), err)
	}

	joined(t, db, uuid.NewString(), "a")
	if got := state(t, b, "a-00000000"); got != api.HostLost {
		t.Errorf("the host that was replaced is %s", got)
	}
	if err := b.Remove(ctx, "", first); err != nil {
		t.Fatal(err)
	}
	if page, err := b.Hosts(ctx, "", store.Page{Limit: 10}); err != nil || len(page.Items) != 2 {
		t.Errorf("the hosts are %+v: %v", page.Items, err)
	}
}

func TestACopyOfAHostSupersedesIt(t *testing.T) {
	t.Parallel()
	db := storetest.Open(t)
	original := joined(t, db, first, "a")
	joined(t, db, first, "a")
	select {
	case <-original.Superseded():
	case <-time.After(time.Minute):
		t.Fatal("the original goes on")
	}
	if original.Term() != 0 {
		t.Error("the original still holds the lease")
	}
}
