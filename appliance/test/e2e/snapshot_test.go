package e2e

import (
	"crypto/rand"
	"fmt"
	"os"
	"path/filepath"
	"testing"
	"time"

	"github.com/ingle-sh/ingle/appliance/api"
	"github.com/ingle-sh/ingle/appliance/test/harness"
)

func takeSnapshot(t *testing.T, a *harness.Appliance, sandbox string) *api.Snapshot {
	t.Helper()
	snapshot := must(a.Client.CreateSnapshot(t.Context(), api.SnapshotSpec{Name: rand.Text(), Sandbox: sandbox}))(t)
	removeAtEnd(t, a.Client.DeleteSnapshot, snapshot.ID)
	return snapshot
}

func fork(t *testing.T, a *harness.Appliance, spec api.SandboxSpec) *api.Sandbox {
	t.Helper()
	sb := must(a.Client.CreateSandbox(t.Context(), spec))(t)
	removeAtEnd(t, a.Client.DeleteSandbox, sb.ID)
	sb = must(a.Client.WaitSandbox(t.Context(), sb.ID, nil))(t)
	equal(t, "a fork's state", sb.State, api.SandboxRunning)
	return sb
}

func snapshotFiles(t *testing.T, a *harness.Appliance) int {
	t.Helper()
	return len(must(os.ReadDir(filepath.Join(a.DataDir, "snapshots")))(t))
}

func TestTenForksContinueDivergeAndOutliveTheirSource(t *testing.T) {
	a, ctx := harness.Shared(t), t.Context()
	parent := a.Sandbox(t, api.SandboxSpec{}).ID
	// The process keeps its sum in a variable, and adds what it is sent.
	a.Sh(t, parent, `mkfifo /run/in /run/out; (sum=0; while read -r n </run/in; do echo $((sum += n)) >/run/out; done) & echo parent >/workspace/file`)
	add := func(sandbox string, n int) string {
		return a.Sh(t, sandbox, fmt.Sprintf("echo %d >/run/in; cat /run/out", n))
	}
	equal(t, "the parent", add(parent, 100), "100")
	snapshot := takeSnapshot(t, a, parent)
	equal(t, "the parent after its snapshot", add(parent, 1000), "1100")
	if !snapshot.HasMemory || snapshot.StoredBytes == 0 || snapshot.StoredBytes > 200<<20 {
		t.Errorf("got %+v", snapshot)
	}

	drawn := map[string]bool{}
	for i := range 10 {
		name := fmt.Sprint("fork-", i)
		equal(t, "the snapshot's ID", fork(t, a, api.SandboxSpec{Name: name, FromSnapshot: snapshot.Name}).SnapshotID, snapshot.ID)
		drawn[a.Sh(t, name, "hostname >>/workspace/file; head -c 16 /dev/urandom | md5sum")] = true
		equal(t, name, add(name, i), fmt.Sprint(100+i))
	}
	equal(t, "different random numbers", len(drawn), 10)

	check(t, a.Client.DeleteSandbox(ctx, parent))
	equal(t, "snapshots of the deleted parent", len(must(a.Client.ListSnapshots(ctx, parent))(t)), 1)
	check(t, a.Client.DeleteSnapshot(ctx, snapshot.ID))
	equal(t, "snapshots on the host", snapshotFiles(t, a), 0)
	must(a.Client.PauseSandbox(ctx, "fork-0"))(t)
	for i := range 10 {
		name := fmt.Sprint("fork-", i)
		equal(t, name+" with its source gone", add(name, i)+" "+a.Sh(t, name, "echo $(cat /workspace/file)"), fmt.Sprint(100+2*i, " parent ", name))
	}
}

func TestAForkInheritsWhatItDoesNotDeclare(t *testing.T) {
	a, ctx := harness.Shared(t), t.Context()
	harness.Serve(t, harness.Service, answer("hello"))
	secret := createSecret(t, a, "real", api.SecretAuth{Type: api.AuthBearer}, harness.GitHub)
	parent := a.Sandbox(t, api.SandboxSpec{
		EgressPolicies: []string{createPolicy(t, a, api.EgressRule{Host: harness.Service}).ID},
		Secrets:        map[string]string{"TOKEN": secret.ID}, Env: map[string]string{"A": "parent"},
	}).ID
	standIn := a.Sh(t, parent, startMarker+"; nslookup -type=a "+harness.Service+" | awk '/^Address: / {print $2}' >/run/address; echo $TOKEN")
	must(a.Client.PauseSandbox(ctx, parent))(t)
	const look = "echo $A $TOKEN $(wget -qO- --header 'Host: " + harness.Service + "' http://$(cat /run/address) 2>/dev/null) $(" + markerState + ")"

	equal(t, "a fork that declares nothing", a.Sh(t, fork(t, a, api.SandboxSpec{FromSandbox: parent}).ID, look), "parent "+standIn+" hello alive")
	declared := api.SandboxSpec{FromSandbox: parent, EgressPolicies: []string{}, Env: map[string]string{}, Secrets: map[string]string{"TOKEN": secret.Name}}
	equal(t, "a fork that declares it all", a.Sh(t, fork(t, a, declared).ID, look), standIn+" alive")
	equal(t, "the parent", stateOf(t, a, parent), api.SandboxPaused)

	for field, spec := range map[string]api.SandboxSpec{
		"memory_mib":         {FromSandbox: parent, Size: api.Size{MemoryMiB: 512}},
		"template":           {FromSandbox: parent, Template: "base"},
		"from_snapshot":      {FromSnapshot: "absent"},
		"egress_policies[0]": {FromSandbox: parent, EgressPolicies: []string{"absent"}},
	} {
		refused(t, errOf(a.Client.CreateSandbox(ctx, spec)), api.CodeInvalid, field)
	}
	equal(t, "homes on the host", len(must(os.ReadDir(filepath.Join(a.DataDir, "sandboxes")))(t)), 3)
}

func TestRollback(t *testing.T) {
	a, ctx := harness.Shared(t), t.Context()
	id := a.Sandbox(t, api.SandboxSpec{}).ID
	a.Sh(t, id, startMarker+"; echo first >/workspace/file")
	good := takeSnapshot(t, a, id)
	a.Sh(t, id, "kill $(cat /run/marker); rm /run/marker; echo second >/workspace/file")
	process := must(a.Client.Start(ctx, id, api.StreamRequest{Command: api.Command{Command: "sleep 9999"}}))(t)

	equal(t, "state", must(a.Client.RollBackSandbox(ctx, id, good.Name))(t).State, api.SandboxRunning)
	contains(t, "a command from since", refused(t, errOf(process.Wait(os.Stdout, os.Stderr)), api.CodeGuestFailed, ""), "rolled back")
	equal(t, "the guest", a.Sh(t, id, "cat /workspace/file; echo third >/workspace/file; "+markerState), "first\nalive")
	refused(t, errOf(a.Client.RollBackSandbox(ctx, a.Sandbox(t, api.SandboxSpec{}).ID, good.ID)), api.CodeInvalid, "snapshot")

	// A damaged disk names the newest snapshot that is not damaged too.
	must(a.Client.PauseSandbox(ctx, id))(t)
	damaged := takeSnapshot(t, a, id)
	flipByte(t, filepath.Join(a.DataDir, "snapshots", damaged.ID, "disk.img"))
	flipByte(t, filepath.Join(homeOf(a, id), "disk.img"))
	contains(t, "the refusal", refused(t, errOf(a.Client.ResumeSandbox(ctx, id)), api.CodeConflict, ""), "newest good snapshot, "+good.Name)
	refused(t, errOf(a.Client.RollBackSandbox(ctx, id, damaged.ID)), api.CodeConflict, "snapshot")
	equal(t, "state", must(a.Client.RollBackSandbox(ctx, id, good.ID))(t).State, api.SandboxPaused)

	// A stopped sandbox has only its disk to give.
	must(a.Client.UpdateSandbox(ctx, id, api.SandboxUpdate{DiskMiB: new(640)}))(t)
	diskOnly := takeSnapshot(t, a, id)
	equal(t, "has memory", diskOnly.HasMemory, false)
	booted := fork(t, a, api.SandboxSpec{FromSnapshot: diskOnly.ID})
	contains(t, "the status", booted.StatusMessage, "booted from its disk")
	equal(t, "a fork of a disk", a.Sh(t, booted.ID, "cat /workspace/file; "+markerState), "first\ngone")
	equal(t, "the size after a rollback", must(a.Client.RollBackSandbox(ctx, id, good.ID))(t).Size, harness.TinySize)
	equal(t, "the guest again", a.Sh(t, id, "cat /workspace/file; "+markerState), "first\nalive")
}

func TestCheckpointsKeepTheNewest(t *testing.T) {
	a, ctx := harness.Shared(t), t.Context()
	id := a.Sandbox(t, api.SandboxSpec{Controls: api.Controls{CheckpointEverySeconds: api.MinCheckpointSeconds, CheckpointKeep: 1}}).ID
	var listed []api.Snapshot
	await := func(what string, holds func() bool) {
		t.Helper()
		harness.Eventually(t, what, func() bool {
			time.Sleep(300 * time.Millisecond) // on one core, asking slows the checkpoints down
			listed = must(a.Client.ListSnapshots(ctx, id))(t)
			return holds()
		})
	}
	await("there is a checkpoint", func() bool { return len(listed) == 1 })
	first := listed[0]
	await("it has been replaced", func() bool { return len(listed) == 1 && listed[0].ID != first.ID })
	kept := must(a.Client.UpdateSnapshot(ctx, listed[0].ID, api.SnapshotUpdate{Name: new("a-keeper")}))(t)
	removeAtEnd(t, a.Client.DeleteSnapshot, kept.ID)
	await("there is another", func() bool { return len(listed) == 2 })

	check(t, a.Client.DeleteSandbox(ctx, id))
	if left := must(a.Client.ListSnapshots(ctx, id))(t); !first.Checkpoint || len(left) != 1 || left[0].ID != kept.ID || snapshotFiles(t, a) != 1 {
		t.Errorf("first %+v; left %+v", first, left)
	}
}
