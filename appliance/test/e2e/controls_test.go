package e2e

import (
	"math"
	"net/http"
	"strconv"
	"syscall"
	"testing"
	"time"

	"github.com/ingle-sh/ingle/appliance/api"
	"github.com/ingle-sh/ingle/appliance/test/harness"
)

func awaitState(t *testing.T, a *harness.Appliance, id string, want api.SandboxState) (sb *api.Sandbox) {
	t.Helper()
	harness.Eventually(t, "the sandbox is "+string(want), func() bool {
		sb = must(a.Client.GetSandbox(t.Context(), id))(t)
		if sb.State != want {
			time.Sleep(200 * time.Millisecond)
		}
		return sb.State == want
	})
	return sb
}

func TestTimersAndBudgets(t *testing.T) {
	a, ctx := harness.Shared(t), t.Context()
	id := a.Sandbox(t, api.SandboxSpec{}).ID
	update := func(change api.SandboxUpdate) *api.Sandbox { return must(a.Client.UpdateSandbox(ctx, id, change))(t) }
	a.Sh(t, id, startMarker)

	// Neither a quiet command nor a busy background process is idleness.
	update(api.SandboxUpdate{PauseWhenIdleSeconds: new(3)})
	pid := harness.VMMProcesses(t, id)
	a.Sh(t, id, "sleep 5; (timeout 6 sh -c 'while :; do :; done'; touch /run/done) &")
	equal(t, "the VMM after a quiet command", harness.VMMProcesses(t, id)[0], pid[0])
	contains(t, "the status", awaitState(t, a, id, api.SandboxPaused).StatusMessage, "pause_when_idle_seconds")
	update(api.SandboxUpdate{PauseWhenIdleSeconds: new(0)})
	must(a.Client.StatFile(ctx, id, "/run/done"))(t)

	// A timer set before the appliance is killed fires after it.
	update(api.SandboxUpdate{PauseAfterSeconds: new(3)})
	a.Stop(t, syscall.SIGKILL)
	a.Launch(t)
	paused := awaitState(t, a, id, api.SandboxPaused)
	contains(t, "the status", paused.StatusMessage, "pause_after_seconds")
	used := a.PutAway(t, id).Usage
	if used.RunSeconds < 14 || used.VCPUSeconds != used.RunSeconds || math.Abs(4*used.GiBSeconds-used.RunSeconds) > 1e-6 || used.StoredBytes == 0 {
		t.Errorf("usage %+v", used)
	}

	equal(t, "usage while paused", update(api.SandboxUpdate{PauseAfterSeconds: new(0), MaxRunSeconds: new(int(used.RunSeconds) + 2)}).Usage, used)
	must(a.Client.ResumeSandbox(ctx, id))(t)
	contains(t, "the status", awaitState(t, a, id, api.SandboxPaused).StatusMessage, "raise the cap")
	refused(t, errOf(a.Client.Exec(ctx, id, sh("true"))), api.CodeConflict, "max_run_seconds")
	refused(t, errOf(a.Client.RestartSandbox(ctx, id)), api.CodeConflict, "max_run_seconds")
	refused(t, errOf(a.Client.UpdateSandbox(ctx, id, api.SandboxUpdate{MaxCost: new(1.0)})), api.CodeInvalid, "max_cost")

	if sb := update(api.SandboxUpdate{MaxRunSeconds: new(0), DeleteAfterPausedSeconds: new(3600)}); sb.DeleteAt == nil || time.Until(*sb.DeleteAt) < 59*time.Minute {
		t.Errorf("the delete is at %v", sb.DeleteAt)
	}
	equal(t, "the process with the cap raised", a.Sh(t, id, markerState), "alive")
	equal(t, "a countdown after a resume", must(a.Client.GetSandbox(ctx, id))(t).DeleteAt, nil)

	update(api.SandboxUpdate{DeleteAfterPausedSeconds: new(1), DeletionProtection: new(true)})
	equal(t, "a countdown under protection", must(a.Client.PauseSandbox(ctx, id))(t).DeleteAt, nil)
	refused(t, a.Client.DeleteSandbox(ctx, id), api.CodeConflict, "deletion_protection")
	update(api.SandboxUpdate{DeletionProtection: new(false)})
	harness.Eventually(t, "it is deleted", func() bool { return api.HasCode(errOf(a.Client.GetSandbox(ctx, id)), api.CodeNotFound) })
	assertGone(t, a, harness.Footprint{ID: id})
}

func TestRateLimits(t *testing.T) {
	a := harness.Shared(t)
	const mib = 6
	harness.Serve(t, harness.Service, func(w http.ResponseWriter, _ *http.Request) { _, _ = w.Write(make([]byte, mib<<20)) })
	id := a.Sandbox(t, api.SandboxSpec{
		EgressPolicies: []string{createPolicy(t, a, api.EgressRule{Host: harness.Service}).ID},
		Controls:       api.Controls{DiskMiBPerSecond: 1, NetworkMiBPerSecond: 1},
	}).ID
	scripts := []string{"dd if=/dev/zero of=/workspace/file bs=256k count=" + strconv.Itoa(4*mib) + " oflag=direct", "wget -qO /dev/null http://" + harness.Service}
	timed := func(script string) time.Duration {
		start := time.Now()
		a.Sh(t, id, script)
		return time.Since(start)
	}
	var limited []time.Duration
	for _, script := range scripts {
		limited = append(limited, timed(script))
	}
	must(a.Client.UpdateSandbox(t.Context(), id, api.SandboxUpdate{DiskMiBPerSecond: new(0), NetworkMiBPerSecond: new(0)}))(t)
	for i, script := range scripts {
		// A second's worth may pass as a burst.
		if limited[i] < (mib-2)*time.Second {
			t.Errorf("%s took %s at 1 MiB a second", script, limited[i])
		}
		harness.Eventually(t, "the limit is lifted for "+script, func() bool { return timed(script) < limited[i] })
	}
}

func TestAGuestThatRunsWildHarmsNoNeighbour(t *testing.T) {
	a, ctx := harness.Shared(t), t.Context()
	wild, neighbour := a.Sandbox(t, api.SandboxSpec{}).ID, a.Sandbox(t, api.SandboxSpec{}).ID
	a.Sh(t, neighbour, startMarker)
	pid := harness.VMMProcesses(t, wild)[0]
	if harness.Cgroup(t, pid) == harness.Cgroup(t, harness.VMMProcesses(t, neighbour)[0]) {
		t.Error("the two share a cgroup")
	}

	equal(t, "a process that takes all memory", must(a.Client.Exec(ctx, wild, sh("fallocate -l 80M /dev/shm/held; exec dd if=/dev/zero of=/dev/null bs=180M count=1")))(t).ExitCode, 137)
	equal(t, "its VMM", harness.VMMProcesses(t, wild)[0], pid)
	a.Sh(t, wild, "(sleep 1; f() { f | f & }; f) >/dev/null 2>&1 &")
	for range 3 {
		equal(t, "the neighbour", a.Sh(t, neighbour, "sleep 1; "+markerState), "alive")
	}
	check(t, a.Client.DeleteSandbox(ctx, wild))
}
