// Package powerloss holds the two phases that `lab -power-loss` runs, one on
// each side of the cut.
package powerloss

import (
	"fmt"
	"os"
	"strings"
	"testing"

	"github.com/ingle-sh/ingle/appliance/api"
	"github.com/ingle-sh/ingle/appliance/test/chaos"
	"github.com/ingle-sh/ingle/appliance/test/harness"
)

// The names of the two sandboxes, which are their markers' tokens too, and of
// the snapshot of the writer.
const (
	writer   = "writer"
	sleeper  = "sleeper"
	snapshot = "snapshot"
)

func TestMain(m *testing.M) { harness.Main(m) }

func check(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func errOf[T any](_ T, err error) error { return err }

func start(t *testing.T) *harness.Appliance {
	t.Helper()
	dir := os.Getenv(harness.EnvLastingDir)
	if dir == "" {
		t.Fatal("this is one phase of a test; run `make chaos-power-loss`")
	}
	return harness.StartIn(t, dir)
}

// acknowledge tells the lab, which remembers across the cut, of a durable file.
func acknowledge(holder, file string) { fmt.Printf("%s%s/%s\n", harness.Acknowledged, holder, file) }

func TestBeforeTheCut(t *testing.T) {
	a, ctx := start(t), t.Context()
	create := func(name string) chaos.Guest {
		g := chaos.Guest{Client: a.Client, Name: a.Sandbox(t, api.SandboxSpec{Name: name}).Name}
		check(t, g.StartMarker(ctx, name))
		return g
	}

	check(t, create(sleeper).WriteCached(ctx, "before-pause"))
	g := create(writer)
	check(t, g.WriteCached(ctx, "before-snapshot"))
	check(t, errOf(a.Client.CreateSnapshot(ctx, api.SnapshotSpec{Name: snapshot, Sandbox: writer})))
	acknowledge(writer, "before-snapshot")
	acknowledge(snapshot, "before-snapshot")
	check(t, errOf(a.Client.PauseSandbox(ctx, sleeper)))
	acknowledge(sleeper, "before-pause")

	for i := 0; ; i++ { // until the power goes
		uploaded, synced := fmt.Sprint("upload-", i), fmt.Sprint("fsync-", i)
		check(t, g.Upload(ctx, uploaded, uploaded))
		acknowledge(writer, uploaded)
		check(t, g.WriteSynced(ctx, synced))
		acknowledge(writer, synced)
	}
}

func TestAfterTheCut(t *testing.T) {
	a, ctx := start(t), t.Context()
	get := func(name string) *api.Sandbox {
		sb, err := a.Client.GetSandbox(ctx, name)
		check(t, err)
		return sb
	}
	// The record says running from before the cut, so only a VMM shows that it is back.
	id := get(writer).ID
	harness.Eventually(t, "the writer has a VMM again", func() bool { return len(harness.VMMProcesses(t, id)) > 0 })
	back, err := a.Client.WaitSandbox(ctx, writer, nil)
	check(t, err)
	if back.State != api.SandboxRunning || !strings.Contains(back.StatusMessage, "lost power") {
		t.Errorf("the writer is %s (%q), want running with the cause", back.State, back.StatusMessage)
	}
	if state := get(sleeper).State; state != api.SandboxPaused {
		t.Errorf("the sleeper is %s, want paused", state)
	}
	check(t, errOf(a.Client.CreateSandbox(ctx, api.SandboxSpec{Name: snapshot, FromSnapshot: snapshot})))
	check(t, errOf(a.Client.WaitSandbox(ctx, snapshot, nil)))

	holds := map[string]map[string]string{}
	for name, marker := range map[string]string{writer: "", sleeper: sleeper, snapshot: writer} {
		holds[name], err = chaos.Guest{Client: a.Client, Name: name}.Look(ctx)
		check(t, err)
		if got := holds[name][chaos.Marker]; got != marker {
			t.Errorf("the marker process of %s is %q, want %q", name, got, marker)
		}
	}
	if len(holds[snapshot]) != 2 {
		t.Errorf("the snapshot holds %v, want one file and the marker", holds[snapshot])
	}
	acknowledged := strings.Fields(os.Getenv(harness.EnvAcknowledged))
	if len(acknowledged) < 5 {
		t.Fatalf("the cut came before a write of each kind: %v", acknowledged)
	}
	for _, write := range acknowledged {
		holder, file, _ := strings.Cut(write, "/")
		if got := holds[holder][file]; got != chaos.Digest(file) {
			t.Errorf("%s was acknowledged, and is %q, want %q", write, got, chaos.Digest(file))
		}
	}
	t.Logf("checked %d acknowledged writes; the writer's status is %q", len(acknowledged), back.StatusMessage)
}
