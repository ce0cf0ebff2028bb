package fleet

import (
	"fmt"
	"strconv"
	"syscall"
	"testing"
	"time"

	"github.com/ingle-sh/ingle/appliance/api"
	"github.com/ingle-sh/ingle/appliance/test/harness"
)

func TestAKilledHostsSandboxRunsOnElsewhere(t *testing.T) {
	f, upstream := open(t), listen(t)
	sb := f.declare(t, true)
	doomed := f.Host(t, sb.HostName)
	survivor := f.other(doomed)
	remember(t, doomed.Appliance, sb.ID, "before")
	upstream.count(t, doomed, sb.ID, "agent")
	awaitRecoveryPoint(t, survivor.Client, sb.ID)
	// There is then something to lose.
	upstream.awaitAfter(t, "agent", time.Now().Add(time.Second))

	killed := time.Now()
	doomed.Kill(t)
	equal(t, "its VMs after the kill", len(harness.VMMProcesses(t, sb.ID)), 0)
	took := upstream.awaitElsewhere(t, "agent", doomed).at.Sub(killed)
	if took > 30*time.Second {
		t.Errorf("the failover took %v, which is over 30 s", took)
	}
	moved := await(t, survivor.Client, sb.ID, "it runs", func(sb *api.Sandbox) bool { return sb.State == api.SandboxRunning && sb.LastRecovery != nil })
	recovery := moved.LastRecovery
	last, first := upstream.handover(t, doomed, "agent")
	equal(t, "the new copy's address", first.from, f.Host(t, moved.HostName).Addr)
	equal(t, "the recovery", fmt.Sprint(recovery.Cause, " ", recovery.FromHost, " ", recovery.CheckpointID != ""), "host_lost "+doomed.Name+" true")

	var saved beat
	for _, b := range upstream.beats("agent") {
		if b.at.Before(recovery.SavedAt) {
			saved = b
		}
	}
	// A request or two may be under way while a checkpoint is taken and restored.
	if saved.n < 3 || first.n < saved.n-1 || first.n > saved.n+3 {
		t.Errorf("the count went on at %d, and was at %d at the checkpoint", first.n, saved.n)
	}
	// A host is last known to run when it renews its lease, which it does six times in each.
	lost := killed.Sub(recovery.SavedAt).Seconds()
	if off := recovery.LostSeconds - lost; recovery.LostSeconds < 0 || max(off, -off) > harness.Lease.Seconds()/3 {
		t.Errorf("%.1f s are reported lost, and %.1f s were", recovery.LostSeconds, lost)
	}
	t.Logf("the upstream heard it from host %s %.1f s after host %s was killed. It was at %d then, at %d at the checkpoint, and went on at %d. %.1f s were lost, and %.1f s reported",
		moved.HostName, took.Seconds(), doomed.Name, last.n, saved.n, first.n, lost, recovery.LostSeconds)
	recall(t, survivor.Appliance, sb.ID, "before")
	awaitOnRecord(t, survivor.Client, sb.ID, api.ActionRecover)
	equal(t, "the killed host", must(survivor.Client.GetHost(t.Context(), doomed.Name))(t).State, api.HostLost)
	sb.assertEmptyPlan(t, doomed)

	doomed.Launch(t)
	upstream.awaitAfter(t, "agent", time.Now().Add(time.Second))
	upstream.handover(t, doomed, "agent")
	equal(t, "its host once the old one is back", must(doomed.Client.GetSandbox(t.Context(), sb.ID))(t).HostName, moved.HostName)
}

func TestAnUpstreamNeverHearsTwoCopies(t *testing.T) {
	f, upstream, ctx := open(t), listen(t), t.Context()
	sb, bystander := f.createFailover(t, f.A), f.create(t, f.A, api.SandboxSpec{Egress: toUpstream})
	upstream.count(t, f.A, bystander.ID, "bystander")
	upstream.count(t, f.A, sb.ID, "agent")
	upstream.stream(t, f.A, sb.ID, "stream")
	f.A.Sh(t, sb.ID, "setsid sh -c 'while sleep 0.5; do date +%s >>ticks; done' >/dev/null 2>&1 &")
	awaitRecoveryPoint(t, f.B.Client, sb.ID)
	oldVMM := harness.VMMProcesses(t, sb.ID)[0]

	f.A.Cut(t, f.A.Others()...)
	cut := time.Now()
	upstream.awaitElsewhere(t, "agent", f.A)
	used, since := harness.CPUTicks(t, oldVMM), time.Now()
	upstream.awaitElsewhere(t, "stream", f.A)
	equal(t, "who reaches the upstream while the new copy does", upstream.awaitAfter(t, "bystander", since.Add(2*time.Second)).from, f.A.Addr)
	used = harness.CPUTicks(t, oldVMM) - used
	equal(t, "the bystander's host is lost", must(f.B.Client.GetSandbox(ctx, bystander.ID))(t).HostLost, true)

	healed := time.Now()
	f.A.Launch(t)
	kept := await(t, f.B.Client, sb.ID, "the old copy is kept", func(sb *api.Sandbox) bool { return sb.LastRecovery != nil && sb.LastRecovery.KeptSnapshotID != "" })
	eventually(t, "the old copy has ended", func() bool { return syscall.Kill(oldVMM, 0) != nil })
	fork := must(f.B.Client.CreateSandbox(ctx, api.SandboxSpec{FromSnapshot: kept.LastRecovery.KeptSnapshotID, Egress: &api.EgressRules{Deny: toUpstream.Allow}}))(t)
	must(f.B.Client.WaitSandbox(ctx, fork.ID, nil))(t)
	// No upload has the answers that the old copy got after the cut.
	answer := strconv.FormatInt(upstream.awaitAfter(t, "agent", cut).at.UnixNano(), 10)
	equal(t, "an answer from after the cut, in the fork", f.B.Sh(t, fork.ID, "grep -c "+answer+" answers || true"), "1")
	equal(t, "that answer in the new copy", f.B.Sh(t, sb.ID, "grep -c "+answer+" answers || true"), "0")
	// Its own clock shows when it ran.
	ranUntil := must(strconv.ParseInt(f.B.Sh(t, fork.ID, fmt.Sprintf("awk '$1 < %d' ticks | tail -n 1", healed.Unix())), 10, 64))(t)
	frozen := time.Unix(ranUntil, 0).Sub(cut)
	if frozen < 0 || frozen >= harness.Lease {
		t.Errorf("the old copy last ran %v after the cut, which was healed after %v", frozen, healed.Sub(cut))
	}

	last, first := upstream.handover(t, f.A, "agent", "stream")
	after := await(t, f.B.Client, bystander.ID, "the bystander's host is back", func(sb *api.Sandbox) bool { return !sb.HostLost })
	equal(t, "the bystander", fmt.Sprint(after.HostName, " ", after.State, " ", after.LastRecovery), "a running <nil>")
	silence := upstream.assertNeverWentBack(t, "bystander")
	if silence > harness.Lease/2 {
		t.Errorf("the bystander was silent for %v", silence)
	}
	t.Logf("of %d requests and lines, the old copy's last came %.1f s after the cut, and the new copy's first %.1f s after that. The old copy froze %.0f s after the cut, and its VMM used %d ms of CPU beside the new one. The bystander's longest silence was %.1f s",
		len(upstream.beats("agent", "stream")), last.at.Sub(cut).Seconds(), first.at.Sub(last.at).Seconds(), frozen.Seconds(), used*10, silence.Seconds())
}
