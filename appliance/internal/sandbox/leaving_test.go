package sandbox

import (
	"context"
	"errors"
	"net/http"
	"os"
	"strings"
	"testing"
	"time"

	"github.com/ingle-sh/ingle/appliance/api"
	"github.com/ingle-sh/ingle/appliance/internal/aside"
	"github.com/ingle-sh/ingle/appliance/internal/bucket/buckettest"
	"github.com/ingle-sh/ingle/appliance/internal/parcel"
	"github.com/ingle-sh/ingle/appliance/internal/store"
)

// spoil makes the host take objects of a kind for missing, until it is told otherwise.
func (s site) spoil(kind string) {
	s.proxy.Set(func(w http.ResponseWriter, r *http.Request) bool {
		return r.Method == http.MethodGet && strings.Contains(r.URL.Path, "/"+kind+"/") && buckettest.Refusal(http.StatusNotFound, "NoSuchKey")(w, r)
	})
}

func (s site) handTo(to site, id string) {
	ok(s.t, s.do(id, func(o *owner, ctx context.Context) error { return o.transfer(ctx, to.HostID) }))
}

func TestFilesStayUnlessTheBucketVouchesForThem(t *testing.T) {
	a, b := twoHosts(t)
	ctx, id := t.Context(), a.stopped("text", api.Controls{})
	checkpoint := a.checkpointNow(id)
	ok(t, a.uploadSnapshot(ctx, checkpoint))
	a.upload(id)
	stay := func(when string) {
		t.Helper()
		if ok(t, a.clearStrays(ctx)); !a.home(id).HasDisk() || !a.snapshotHome(checkpoint.ID).HasDisk() {
			t.Fatalf("files left the host %s", when)
		}
	}

	a.proxy.Set(buckettest.Refusal(http.StatusForbidden, "AccessDenied"))
	must(a.Fleet.Drain(ctx, "", "a"))(t)
	if a.evict(ctx, store.Now()) == nil || a.relocate(ctx, a.get(id)) == nil || !a.get(id).Uploaded {
		t.Error("an outage went unreported, or passed for damage")
	}
	ok(t, a.do(id, (*owner).makeRoom))
	stay("in an outage")

	a.spoil("chunks")
	b.spoil("chunks")
	if err := b.Parcels.Check(ctx, team, a.get(id).Upload.Parcel.ID); !errors.Is(err, parcel.ErrDamaged) {
		t.Fatal(err)
	}
	ok(t, a.evict(ctx, store.Now()))
	stay("though their upload was known to be damaged")

	a.proxy.Set(nil)
	a.upload(id)
	ok(t, a.uploadSnapshot(ctx, must(a.Store.Snapshots.Get(ctx, team, checkpoint.ID))(t)))
	ok(t, errors.Join(a.evict(ctx, store.Now()), a.clearStrays(ctx)))
	if a.home(id).HasDisk() || a.snapshotHome(checkpoint.ID).HasDisk() || a.disk(id) != "text" {
		t.Error("the new uploads did not take the files' place")
	}
}

func TestAnUploadIsReadBackBeforeItIsTheOnlyCopy(t *testing.T) {
	a, _ := twoHosts(t)
	ctx := t.Context()
	must(a.Fleet.Drain(ctx, "", "a"))(t)
	for way, leave := range map[string]func(id string) error{
		"an eviction": func(string) error { return a.evict(ctx, store.Now()) },
		"a drain":     func(id string) error { return a.relocate(ctx, a.get(id)) },
		"a wake":      func(id string) error { return a.do(id, (*owner).makeRoom) },
	} {
		a.proxy.Set(nil)
		id := a.stopped(way, api.Controls{})
		a.upload(id)
		a.spoil("chunks")
		if err := leave(id); err != nil || !a.home(id).HasDisk() || a.get(id).Uploaded {
			t.Errorf("after %s, with damage that nobody had found, it is %+v: %v", way, a.get(id).Storage(), err)
		}
	}
}

func TestAnEvictedSandboxThatMovesLeavesNothing(t *testing.T) {
	a, b := twoHosts(t)
	id := a.stopped("text", api.Controls{})
	held, drop := a.hold(id)
	defer drop()
	follow := a.source(team, held, a.peek(held).life)
	a.upload(id)
	ok(t, a.evict(t.Context(), store.Now()))
	a.handTo(b, id)
	ctx, cancel := context.WithTimeout(t.Context(), time.Second)
	defer cancel()
	if _, err := follow(ctx); !api.HasCode(err, api.CodeGuestFailed) {
		t.Errorf("one who follows a command gets: %v", err)
	}
	if left := must(os.ReadDir(a.Dir))(t); len(left) > 0 {
		t.Errorf("it left %v", left)
	}
}

func TestARestoreFindsAnEvictedSandboxWhoseNoteWasMissed(t *testing.T) {
	a, _ := twoHosts(t)
	ctx, id := t.Context(), a.stopped("text", api.Controls{})
	a.upload(id)
	// The appliance ends right after the eviction's write.
	must(a.Store.Transfer(ctx, a.HostID, a.get(id), a.HostID, func(r *store.Sandbox) (*store.NewerState, error) { r.Away = true; return nil, nil }))(t)
	if ok(t, a.clearStrays(ctx)); a.readNote(id).Away == nil {
		t.Error("its note does not name its upload")
	}
	ok(t, a.home(id).WriteNote(nil))
	must(a.rejoin(ctx, a.get(id), aside.Shelf{DataDir: a.Dir, Name: "now"}, false))(t)
	if got := a.disk(id); got != "text" {
		t.Errorf("it has %q", got)
	}
}

func TestARecoveryNamesOnlyWhatItGaveUp(t *testing.T) {
	a, b := twoHosts(t)
	ctx, id := t.Context(), a.stopped("old", failover)
	a.upload(id)
	a.work(id, "new")
	a.lose()
	b.takeAll()
	if n := must(a.snapshotsOnlyHere(ctx))(t); n != 1 {
		t.Errorf("a drain of the old host would wait for %d snapshots", n)
	}
	must(b.Store.Sandboxes.Update(ctx, team, id, func(r *store.Sandbox) error { r.LastRecovery.FromHost = "a later one"; return nil }))(t)

	unlock := must(a.owners.Lock(ctx, must(a.Store.Strays(ctx, a.HostID, id))(t)[0].Newer.SnapshotID))(t)
	cleared := make(chan error, 1)
	go func() { cleared <- a.clearStrays(ctx) }()
	select {
	case <-cleared:
		t.Fatal("a snapshot was made without its lock")
	case <-time.After(300 * time.Millisecond):
	}
	unlock()
	if ok(t, <-cleared); b.get(id).LastRecovery.KeptSnapshotID != "" {
		t.Error("a later failover names the snapshot of an earlier one")
	}
}

func TestTheRecoveryPointFollowsItsCheckpoints(t *testing.T) {
	a, b := twoHosts(t)
	ctx, id := t.Context(), a.stopped("text", failover)
	one := a.checkpointNow(id)
	ok(t, a.uploadSnapshot(ctx, one))
	first, two := a.get(id).RecoveryPointAt, a.checkpointNow(id)
	ok(t, a.uploadSnapshot(ctx, two))
	ok(t, b.DeleteSnapshot(ctx, team, two.ID))
	if r := a.get(id); !r.RecoveryPointAt.Equal(first) || !r.CheckpointDue {
		t.Errorf("after a delete it is %v, not %v", r.RecoveryPointAt, first)
	}
	must(b.UpdateSnapshot(ctx, team, one.ID, api.SnapshotUpdate{Name: new("kept")}))(t)
	if r := a.get(id); !r.RecoveryPointAt.IsZero() {
		t.Errorf("with no checkpoint it is %v", r.RecoveryPointAt)
	}

	ok(t, os.Remove(a.home(id).Disk()))
	if err := a.do(id, (*owner).checkpoint); err == nil || !a.get(id).CheckpointDue {
		t.Errorf("a first checkpoint that fails is not tried again: %v", err)
	}
}

func TestASandboxThatArrivesAndDoesNotStartStopsShowingAsResuming(t *testing.T) {
	a, b := twoHosts(t)
	id := a.stopped("text", api.Controls{})
	a.upload(id)
	ok(t, a.do(id, func(o *owner, ctx context.Context) error {
		return o.save(ctx, func(r *store.Sandbox) { r.WakeAt, r.Relocating = store.Now(), true })
	}))
	a.handTo(b, id)
	b.proxy.Set(buckettest.Refusal(http.StatusForbidden, "AccessDenied"))
	if ok(t, b.do(id, (*owner).tend)); shownState(b.get(id)) != api.SandboxResuming {
		t.Errorf("while it waits for the bucket it is %s", shownState(b.get(id)))
	}
	b.proxy.Set(func(http.ResponseWriter, *http.Request) bool { return false })
	// This host has no kernel to boot it with.
	if ok(t, b.do(id, (*owner).tend)); shownState(b.get(id)) != api.SandboxStopped {
		t.Errorf("after a boot that failed it is %s: %s", shownState(b.get(id)), b.get(id).Message)
	}
}
