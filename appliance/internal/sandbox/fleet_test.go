package sandbox

import (
	"context"
	"crypto/sha256"
	"encoding/json"
	"errors"
	"fmt"
	"log/slog"
	"net/http"
	"os"
	"path/filepath"
	"sync"
	"testing"
	"time"

	"github.com/google/uuid"

	"github.com/ingle-sh/ingle/appliance/api"
	"github.com/ingle-sh/ingle/appliance/internal/aside"
	"github.com/ingle-sh/ingle/appliance/internal/audit"
	"github.com/ingle-sh/ingle/appliance/internal/bucket/buckettest"
	"github.com/ingle-sh/ingle/appliance/internal/fleet"
	"github.com/ingle-sh/ingle/appliance/internal/grant"
	"github.com/ingle-sh/ingle/appliance/internal/keyring"
	"github.com/ingle-sh/ingle/appliance/internal/machine"
	"github.com/ingle-sh/ingle/appliance/internal/parcel"
	"github.com/ingle-sh/ingle/appliance/internal/snapshot"
	"github.com/ingle-sh/ingle/appliance/internal/store"
	"github.com/ingle-sh/ingle/appliance/internal/store/storetest"
	"github.com/ingle-sh/ingle/appliance/internal/vmm"
	"github.com/ingle-sh/ingle/guest/bundle"
)

// These tests have real PostgreSQL and a real bucket, and step the chores by
// hand. Their sandboxes have disks and never run; test/fleet has the VMs.

const team = store.DefaultTeam

var s3 *buckettest.Server

func TestMain(m *testing.M) {
	buckettest.Setenv()
	var err error
	if s3, err = buckettest.Start("127.0.0.1"); err != nil {
		fmt.Fprintln(os.Stderr, err)
		os.Exit(1)
	}
	defer s3.Stop()
	m.Run()
}

func ok(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func must[T any](value T, err error) func(*testing.T) T {
	return func(t *testing.T) T {
		t.Helper()
		ok(t, err)
		return value
	}
}

func (noVMs) Info() vmm.Info { return vmm.Info{Name: "none"} }

type site struct {
	*Service
	t     *testing.T
	proxy *buckettest.Proxy
}

// twoHosts returns hosts that hold their leases until lose.
func twoHosts(t *testing.T) (a, b site) {
	t.Parallel()
	db, url, ring := storetest.Open(t), buckettest.NewURL(), keyring.New(keyring.Generate())
	ctx, log := t.Context(), slog.New(slog.DiscardHandler)
	ok(t, errors.Join(db.CreateInstallation(ctx, store.Installation{ID: "i"}), db.ReplaceFirstKey(ctx, "digest")))
	open := func(name string) site {
		id, proxy := uuid.NewString(), s3.Proxy(t)
		member := must(fleet.Join(ctx, fleet.Config{ID: id, Name: name, Lease: time.Hour, Store: db, Log: log}))(t)
		ok(t, member.ReportLoad(ctx, func() store.HostLoad { return store.HostLoad{} }))
		parcels := must(parcel.Open(ctx, parcel.Config{
			URL: url, Endpoint: proxy.Endpoint, Dir: t.TempDir(), InstallationID: "i", HostID: id, Store: db, Keyring: ring, Log: log,
		}))(t)
		trail := audit.Open(audit.Config{Limits: audit.DefaultLimits, Store: db, Dir: t.TempDir(), Log: log})
		names := must(grant.OpenNames(grant.NamesConfig{Dir: t.TempDir(), HostID: id, Store: db, Log: log}))(t)
		s := New(Config{
			Dir: t.TempDir(), SnapshotDir: t.TempDir(), HostID: id, Store: db, Fleet: member, Parcels: parcels,
			Host: &machine.Host{Driver: noVMs{}}, Gate: &grant.Gate{Names: names}, Audit: trail, Log: log,
		})
		t.Cleanup(func() { s.Close(); names.Close(); trail.Close(); parcels.Close(); member.Leave() })
		return site{s, t, proxy}
	}
	return open("a"), open("b")
}

// lose lets the host's lease lapse, as if it had not renewed it.
func (s site) lose() {
	must(s.Store.TakeLease(s.t.Context(), s.HostID, s.Fleet.Name(), store.HostReport{}, 0))(s.t)
}

// stopped makes a sandbox whose disk holds some text.
func (s site) stopped(text string, controls api.Controls) string {
	t, ctx := s.t, s.t.Context()
	r := &store.Sandbox{Object: store.NewObject(team, ""), HostID: s.HostID, State: api.SandboxStopped, Controls: controls}
	r.Name, r.OwnerID = "box-"+r.ID, must(s.Store.KeyHolder(ctx, "digest"))(t).ID
	home, guest := s.home(r.ID), bundle.Manifest{Format: bundle.Format, SHA256: map[string]string{}}
	share := func(name string) string {
		ok(t, os.WriteFile(filepath.Join(string(home), name), []byte(name), 0o444))
		return fmt.Sprintf("%x", sha256.Sum256([]byte(name)))
	}
	ok(t, os.MkdirAll(filepath.Join(string(home), "guest"), 0o700))
	for _, name := range bundle.Files() {
		guest.SHA256[name] = share("guest/" + name)
	}
	r.Origin.RootSHA256 = share("root.img")
	ok(t, os.WriteFile(filepath.Join(string(home), "guest", bundle.ManifestFile), must(json.Marshal(guest))(t), 0o444))
	ok(t, errors.Join(os.WriteFile(home.Disk(), []byte(text), 0o600), s.Store.Sandboxes.Insert(ctx, r, store.Claim{})))
	return r.ID
}

func (s site) get(id string) *store.Sandbox {
	return must(s.Store.Sandboxes.Get(s.t.Context(), team, id))(s.t)
}

func (s site) do(id string, change func(*owner, context.Context) error) error {
	_, err := s.own(s.t.Context(), team, id, func(ctx context.Context, o *owner) error { return change(o, ctx) })
	return err
}

// work changes a sandbox's disk as a run of it would.
func (s site) work(id, text string) {
	ok(s.t, s.do(id, func(o *owner, ctx context.Context) error {
		return errors.Join(o.bringBack(ctx), o.setState(ctx, api.SandboxResuming, ""), os.WriteFile(o.home.Disk(), []byte(text), 0o600), o.setState(ctx, api.SandboxStopped, ""))
	}))
}

func (s site) checkpointNow(id string) *store.Snapshot {
	r := &store.Snapshot{Object: store.NewObject(team, "c-"+uuid.NewString()), Checkpoint: true}
	r.OwnerID = s.get(id).OwnerID
	ok(s.t, s.do(id, func(o *owner, ctx context.Context) error { return o.snapshot(ctx, r, store.Claim{}) }))
	return r
}

func (s site) upload(id string) { ok(s.t, s.uploadSandbox(s.t.Context(), s.get(id))) }

func (s site) disk(id string) string {
	ok(s.t, s.do(id, (*owner).bringBack))
	return string(must(os.ReadFile(s.home(id).Disk()))(s.t))
}

func (s site) snapshotDisk(id string) string {
	home := snapshot.Home(filepath.Join(s.t.TempDir(), "copy"))
	must(s.copySnapshot(s.t.Context(), must(s.Store.Snapshots.Get(s.t.Context(), team, id))(s.t), "snapshot", home))(s.t)
	return string(must(os.ReadFile(home.Disk()))(s.t))
}

func (s site) takeAll() {
	for _, r := range must(s.Store.Stranded(s.t.Context()))(s.t) {
		ok(s.t, s.takeOver(s.t.Context(), r))
	}
}

var failover = api.Controls{Failover: true, CheckpointEverySeconds: 60}

func TestWhatBecomesOfALostHostsSandboxes(t *testing.T) {
	a, b := twoHosts(t)
	ctx := t.Context()
	uploaded, behind, bare, waiting := a.stopped("whole", api.Controls{}), a.stopped("old", failover), a.stopped("only here", failover), a.stopped("old", api.Controls{})
	a.upload(uploaded)
	a.upload(waiting)
	ok(t, a.uploadSnapshot(ctx, a.checkpointNow(behind)))
	a.work(behind, "new")
	a.work(waiting, "new")

	_, err := b.Store.Transfer(ctx, b.HostID, b.get(behind), b.HostID, func(*store.Sandbox) (*store.NewerState, error) { return nil, nil })
	if !errors.Is(err, store.ErrHostChanged) {
		t.Fatalf("taking a sandbox from a live host: %v", err)
	}
	a.lose()
	b.takeAll()
	if got, r := b.disk(uploaded), b.get(uploaded); got != "whole" || r.LastRecovery != nil {
		t.Errorf("an uploaded sandbox has %q, after %+v", got, r.LastRecovery)
	}
	if got, r := b.disk(behind), b.get(behind); got != "old" || r.LastRecovery.FromHost != "a" || !r.WakeAt.IsZero() {
		t.Errorf("one that fails over has %q after %+v, and wakes at %v", got, r.LastRecovery, r.WakeAt)
	}
	if b.get(bare).HostID != a.HostID || b.get(waiting).HostID != a.HostID {
		t.Error("a sandbox was taken with work that only its host has")
	}

	ok(t, b.Fleet.Remove(ctx, "", "a"))
	b.takeAll()
	if got, state := b.disk(waiting), b.get(bare).State; got != "old" || state != api.SandboxFailed {
		t.Errorf("after the host's removal one has %q, and the one with no upload is %s", got, state)
	}

	ok(t, a.clearStrays(ctx))
	for id, want := range map[string]string{behind: "new", waiting: "new", bare: "only here"} {
		if kept := must(a.Store.SnapshotsOf(ctx, id))(t)[0]; a.snapshotDisk(kept.ID) != want || kept.Checkpoint {
			t.Errorf("the host that came back kept %q, not %q", a.snapshotDisk(kept.ID), want)
		}
	}
	if left := must(os.ReadDir(a.Dir))(t); len(left) > 0 || a.snapshotDisk(a.get(behind).LastRecovery.KeptSnapshotID) != "new" {
		t.Errorf("it still has %v, or the sandbox names the wrong snapshot", left)
	}
}

func TestAnOwnerCannotWriteAfterItsSandboxHasBeenElsewhere(t *testing.T) {
	a, b := twoHosts(t)
	id := a.stopped("text", api.Controls{})
	a.upload(id)
	stale := &owner{Service: a.Service, slot: &slot{}, record: a.get(id), home: a.home(id)}
	for _, move := range [][2]site{{a, b}, {b, a}} {
		ok(t, move[0].do(id, func(o *owner, ctx context.Context) error { return o.transfer(ctx, move[1].HostID) }))
		if err := stale.setState(t.Context(), api.SandboxResuming, ""); !errors.Is(err, ErrMoved) {
			t.Errorf("a write from before the move: %v", err)
		}
		if err := stale.checkTenure(t.Context()); !errors.Is(err, ErrMoved) {
			t.Errorf("a first start from before the move: %v", err)
		}
	}
	if err := b.do(id, (*owner).bringBack); !errors.Is(err, ErrMoved) || a.disk(id) != "text" {
		t.Errorf("the host that it left: %v; its disk has %q", err, a.disk(id))
	}
}

func TestAPauseThatDidNotFlushIsNotedAtOnce(t *testing.T) {
	a, _ := twoHosts(t)
	id := a.stopped("text", api.Controls{})
	ok(t, a.do(id, func(o *owner, ctx context.Context) error {
		return errors.Join(o.setState(ctx, api.SandboxPausing, ""), o.notePause(ctx, notFlushed))
	}))
	if n := a.readNote(id); n == nil || !n.Unflushed {
		t.Errorf("the note is %+v", n)
	}
}

func TestAnUploadHoldsUpNothingAndCountsOnlyIfNothingChanged(t *testing.T) {
	a, _ := twoHosts(t)
	id := a.stopped("old", api.Controls{})
	var once sync.Once
	a.proxy.Set(func(http.ResponseWriter, *http.Request) bool {
		once.Do(func() { a.work(id, "new") })
		return false
	})
	a.upload(id)
	if a.get(id).Uploaded {
		t.Fatal("an upload of the old disk stands for the new")
	}
	a.upload(id)
	ok(t, a.evict(t.Context(), store.Now()))
	if r := a.get(id); a.home(id).HasDisk() || r.Storage().SavedHere || a.disk(id) != "new" {
		t.Errorf("after its eviction it was %+v, and came back with %q", r.Storage(), a.disk(id))
	}
}

func TestTheNewestUploadedCheckpointOutlastsABacklog(t *testing.T) {
	a, b := twoHosts(t)
	ctx, id := t.Context(), a.stopped("one", api.Controls{CheckpointEverySeconds: 60, CheckpointKeep: 1})
	kept := func() (ids []string) {
		ok(t, a.do(id, (*owner).trimCheckpoints))
		for _, r := range must(a.Store.SnapshotsOf(ctx, id))(t) {
			ids = append(ids, r.ID)
		}
		return ids
	}
	one := a.checkpointNow(id)
	ok(t, a.uploadSnapshot(ctx, one))
	a.checkpointNow(id)
	a.work(id, "three")
	three := a.checkpointNow(id)
	if got := kept(); fmt.Sprint(got) != fmt.Sprint([]string{three.ID, one.ID}) {
		t.Errorf("with two not uploaded it keeps %v", got)
	}
	if _, err := b.snapshotFiles(ctx, three, "snapshot"); !api.HasCode(err, api.CodeUnavailable) {
		t.Errorf("another host's use of one that is not uploaded: %v", err)
	}
	ok(t, a.uploadSnapshot(ctx, three))
	if got := kept(); len(got) != 1 || b.snapshotDisk(three.ID) != "three" {
		t.Errorf("with the newest uploaded it keeps %v", got)
	}

	ok(t, errors.Join(b.DeleteSnapshot(ctx, team, three.ID), a.clearStrays(ctx)))
	if left := append(must(os.ReadDir(a.SnapshotDir))(t), must(os.ReadDir(b.SnapshotDir))(t)...); len(left) > 0 {
		t.Errorf("a delete through another host left %v", left)
	}
}

func TestARestoreFindsASandboxThatWasEvictedSinceTheBackup(t *testing.T) {
	a, _ := twoHosts(t)
	ctx, id := t.Context(), a.stopped("old", api.Controls{})
	a.upload(id)
	backedUp := a.get(id)
	a.work(id, "new")
	a.upload(id)
	ok(t, a.evict(ctx, store.Now()))

	must(a.Store.Sandboxes.Update(ctx, team, id, func(r *store.Sandbox) error { *r = *backedUp; return nil }))(t)
	must(a.rejoin(ctx, backedUp, aside.Shelf{DataDir: a.Dir, Name: "now"}, false))(t)
	if got := a.disk(id); got != "new" {
		t.Errorf("it has %q", got)
	}
}

func TestAnUploadThatWasToBeReplacedOutlastsItsHost(t *testing.T) {
	a, b := twoHosts(t)
	ctx := t.Context()
	r := a.checkpointNow(a.stopped("work", api.Controls{}))
	ok(t, a.uploadSnapshot(ctx, r))
	must(a.Store.DistrustBucket(ctx))(t)
	a.lose()
	home := must(b.snapshotFiles(ctx, must(b.Store.Snapshots.Get(ctx, team, r.ID))(t), ""))(t)
	if disk := string(must(os.ReadFile(home.Disk()))(t)); disk != "work" {
		t.Errorf("the disk holds %q", disk)
	}
}
