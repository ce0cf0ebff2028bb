package fleet

import (
	"fmt"
	"slices"
	"syscall"
	"testing"
	"time"

	"github.com/ingle-sh/ingle/appliance/api"
	"github.com/ingle-sh/ingle/appliance/test/harness"
)

// pastTheLease is long enough for a lease to lapse, and for a steward to act on that.
const pastTheLease = harness.Lease * 4 / 3

func assertStayed(t *testing.T, h *harness.Host, id string) {
	t.Helper()
	sb := must(h.Client.GetSandbox(t.Context(), id))(t)
	equal(t, "the sandbox's host, state and recovery", fmt.Sprint(sb.HostName, " ", sb.State, " ", sb.LastRecovery), h.Name+" running <nil>")
}

func TestABucketsOutageOnlyDelaysUploads(t *testing.T) {
	f, ctx := open(t), t.Context()
	c := f.B.Client
	old := f.create(t, f.A, api.SandboxSpec{})
	remember(t, f.A.Appliance, old.ID, "old")
	park(t, c, old.ID)

	check(t, f.Bucket.Signal(syscall.SIGSTOP))
	start := time.Now()
	recall(t, f.B.Appliance, old.ID, "old")
	sb := f.create(t, f.A, api.SandboxSpec{})
	remember(t, f.B.Appliance, sb.ID, "new")
	snapshot := must(c.CreateSnapshot(ctx, api.SnapshotSpec{Sandbox: sb.ID}))(t)
	must(c.PauseSandbox(ctx, sb.ID))(t)
	recall(t, f.B.Appliance, sb.ID, "new")
	must(c.PauseSandbox(ctx, sb.ID))(t)
	check(t, c.DeleteSandbox(ctx, old.ID))
	took := time.Since(start)
	equal(t, "the paused sandbox's files", must(c.GetSandbox(ctx, sb.ID))(t).Storage, api.Storage{SavedHere: true})
	if took > 30*time.Second {
		t.Errorf("the calls took %v, so one waited for the bucket", took)
	}

	check(t, f.Bucket.Signal(syscall.SIGCONT))
	start = time.Now()
	await(t, c, sb.ID, "the sandbox is uploaded", func(sb *api.Sandbox) bool { return sb.Storage.Uploaded })
	eventually(t, "the snapshot is uploaded", func() bool { return must(c.GetSnapshot(ctx, snapshot.ID))(t).Storage.Uploaded })
	t.Logf("while the bucket hung, a create, a snapshot, two pauses, two resumes and a delete took %.1f s. Uploads caught up in %.1f s", took.Seconds(), time.Since(start).Seconds())
}

func TestADatabasesOutageStopsNoOtherSandboxAndLosesNothing(t *testing.T) {
	f, upstream := open(t), listen(t)
	sb, bystander := f.createFailover(t, f.A), f.create(t, f.B, api.SandboxSpec{Egress: toUpstream})
	upstream.count(t, f.B, bystander.ID, "bystander")
	upstream.count(t, f.A, sb.ID, "agent")
	awaitRecoveryPoint(t, f.B.Client, sb.ID)

	f.Database.Crash()
	down := time.Now()
	upstream.awaitAfter(t, "bystander", down.Add(pastTheLease))
	if last := slices.MaxFunc(upstream.beats("agent"), func(a, b beat) int { return a.at.Compare(b.at) }); last.at.After(down.Add(harness.Lease)) {
		t.Errorf("the failover sandbox was heard %v into the outage", last.at.Sub(down))
	}
	check(t, f.Database.Start())
	up := time.Now()
	thawed := upstream.awaitAfter(t, "agent", up)

	sent := upstream.beats("bystander")
	eventually(t, "the audit trail has every request", func() bool {
		time.Sleep(time.Second / 4)
		recorded := map[string]bool{}
		for _, event := range trail(t, f.C.Client, bystander.ID, api.AuditNetwork) {
			recorded[event.Network.Path] = recorded[event.Network.Path] || event.Network.Path != ""
		}
		return !slices.ContainsFunc(sent, func(b beat) bool { return !recorded[b.path()] })
	})
	// A steward acts only once it has held its own lease for a whole length.
	upstream.awaitAfter(t, "agent", up.Add(pastTheLease))
	assertStayed(t, f.A, sb.ID)
	assertStayed(t, f.B, bystander.ID)
	upstream.assertNeverWentBack(t, "agent")
	silence := upstream.assertNeverWentBack(t, "bystander")
	if silence > harness.Lease/2 {
		t.Errorf("the bystander was silent for %v", silence)
	}
	t.Logf("in an outage of %.0f s the bystander's longest silence was %.1f s, and all its %d requests are on record. The failover sandbox thawed %.1f s after it",
		up.Sub(down).Seconds(), silence.Seconds(), len(sent), thawed.at.Sub(up).Seconds())
}

func TestARestartOfAnApplianceFailsNothingOver(t *testing.T) {
	f, upstream := open(t), listen(t)
	sb := f.createFailover(t, f.B)
	upstream.count(t, f.B, sb.ID, "agent")
	awaitRecoveryPoint(t, f.A.Client, sb.ID)

	f.B.Stop(t, syscall.SIGTERM)
	for stopped := time.Now(); time.Since(stopped) < pastTheLease; time.Sleep(time.Second) {
		if seen := must(f.A.Client.GetSandbox(t.Context(), sb.ID))(t); seen.HostLost || seen.HostName != f.B.Name {
			t.Fatalf("after %v its host is %s, and lost is %t", time.Since(stopped), seen.HostName, seen.HostLost)
		}
	}
	f.B.Launch(t)
	equal(t, "where it is heard from", upstream.awaitAfter(t, "agent", time.Now()).from, f.B.Addr)
	assertStayed(t, f.B, sb.ID)
	upstream.assertNeverWentBack(t, "agent")
}
