package e2e

import (
	"fmt"
	"io"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/ingle-sh/ingle/appliance/api"
	"github.com/ingle-sh/ingle/appliance/test/harness"
)

// startMarker leaves a process whose only record is in the guest's memory.
const (
	startMarker = `sleep 9999 & echo $! >/run/marker`
	markerState = `[ -s /run/marker ] && grep -q 9999 /proc/$(cat /run/marker)/cmdline && echo alive || echo gone`
)

func readFile(t *testing.T, a *harness.Appliance, sandbox, path string) string {
	t.Helper()
	body := must(a.Client.ReadFile(t.Context(), sandbox, path))(t)
	defer body.Close()
	return string(must(io.ReadAll(body))(t))
}

func writeFile(t *testing.T, a *harness.Appliance, sandbox, path, content string) {
	t.Helper()
	must(a.Client.WriteFile(t.Context(), sandbox, path, "", strings.NewReader(content)))(t)
}

func stateOf(t *testing.T, a *harness.Appliance, sandbox string) api.SandboxState {
	t.Helper()
	return must(a.Client.GetSandbox(t.Context(), sandbox))(t).State
}

func homeOf(a *harness.Appliance, id string) string { return filepath.Join(a.DataDir, "sandboxes", id) }

func TestTwentyPausesLoseNothing(t *testing.T) {
	a := harness.Shared(t)
	id := a.Sandbox(t, api.SandboxSpec{}).ID
	a.Sh(t, id, startMarker)
	var want []string
	var stored []int64
	for round := range 20 {
		// One file is never flushed by its writer, and one is only in memory.
		a.Sh(t, id, fmt.Sprintf("echo %[1]d >/workspace/%02[1]d; echo %[1]d >>/run/rounds", round))
		want = append(want, strconv.Itoa(round))
		paused := a.PutAway(t, id)
		equal(t, "state", paused.State, api.SandboxPaused)
		stored = append(stored, paused.Usage.StoredBytes)
		if pids := harness.VMMProcesses(t, id); len(pids) > 0 {
			t.Fatalf("round %d: a paused sandbox has processes %v", round, pids)
		}
		if round == 0 {
			time.Sleep(3 * time.Second) // enough for a clock that was not set to show
		}
		equal(t, "state", must(a.Client.ResumeSandbox(t.Context(), id))(t).State, api.SandboxRunning)

		before := time.Now()
		guest := time.Unix(must(strconv.ParseInt(a.Sh(t, id, "date +%s"), 10, 64))(t), 0)
		if after := time.Now(); guest.Before(before.Add(-2*time.Second)) || guest.After(after.Add(time.Second)) {
			t.Errorf("round %d: the guest's clock said %v between %v and %v", round, guest, before, after)
		}
	}
	// The guest touches a little more of its memory as it runs, and that is all.
	if grown := stored[19] - stored[4]; grown > 16<<20 {
		t.Errorf("15 pauses added %d bytes: %v", grown, stored)
	}
	equal(t, "the process", a.Sh(t, id, markerState), "alive")
	equal(t, "memory", a.Sh(t, id, "cat /run/rounds"), strings.Join(want, "\n"))

	// A restart from a pause has only what the pauses put on the disk.
	must(a.Client.PauseSandbox(t.Context(), id))(t)
	must(a.Client.RestartSandbox(t.Context(), id))(t)
	equal(t, "the disk", a.Sh(t, id, "cat /workspace/*"), strings.Join(want, "\n"))
	equal(t, "the process after a restart", a.Sh(t, id, markerState), "gone")
}

func TestUseWakesAndReadsDoNot(t *testing.T) {
	a, ctx := harness.Shared(t), t.Context()
	id := a.Sandbox(t, api.SandboxSpec{Name: "sleeper", Env: map[string]string{"OLD": "1"}}).ID
	a.Sh(t, id, startMarker+"; echo '10.0.0.1 mine' >>/etc/hosts")
	must(a.Client.PauseSandbox(ctx, id))(t)
	must(a.Client.PauseSandbox(ctx, id))(t)

	must(a.Client.ListSandboxes(ctx, api.SandboxFilter{}))(t)
	must(a.Client.NetworkLog(ctx, id, api.NetworkQuery{}))(t)
	must(a.Client.UpdateSandbox(ctx, id, api.SandboxUpdate{Name: new("renamed"), Env: &map[string]string{"NEW": "a b'c"}}))(t)
	equal(t, "state after reads and an update", stateOf(t, a, id), api.SandboxPaused)

	var callers sync.WaitGroup
	for range 4 {
		callers.Go(func() {
			result, err := a.Client.Exec(ctx, "renamed", sh(`echo "$(hostname) $OLD/$NEW"; `+markerState))
			if err != nil || result.Stdout != "renamed /a b'c\nalive\n" {
				t.Errorf("got %+v, %v", result, err)
			}
		})
	}
	callers.Wait()
	equal(t, "VMM processes", len(harness.VMMProcesses(t, id)), 1)

	must(a.Client.UpdateSandbox(ctx, id, api.SandboxUpdate{Env: &map[string]string{"NEW": "live"}}))(t)
	equal(t, "a live update", a.Sh(t, id, "echo $NEW"), "live")
	must(a.Client.PauseSandbox(ctx, id))(t)
	contains(t, "/etc/hosts", readFile(t, a, id, "/etc/hosts"), "10.0.0.1 mine", "127.0.1.1\trenamed")
}

func TestListFiltersAndPages(t *testing.T) {
	a, ctx := harness.Shared(t), t.Context()
	hostile := `'; DROP TABLE sandboxes; -- %_ <b>`
	a.Sandbox(t, api.SandboxSpec{Name: "list_b", Metadata: map[string]string{"team": "x", hostile: hostile}})
	a.Sandbox(t, api.SandboxSpec{Name: "list_a", Metadata: map[string]string{"team": "x"}})
	a.Sandbox(t, api.SandboxSpec{Name: "list-c", Metadata: map[string]string{"team": "y"}})
	must(a.Client.PauseSandbox(ctx, "list_a"))(t)

	for want, filter := range map[string]api.SandboxFilter{
		"list-c list_a list_b": {NamePrefix: "list", Template: a.Tiny(t)},
		"list_a list_b":        {NamePrefix: "list_"},
		"list_a":               {State: api.SandboxPaused, Metadata: map[string]string{"team": "x"}},
		"list_b":               {Metadata: map[string]string{"team": "x", hostile: hostile}},
		"":                     {NamePrefix: "list", Template: "base"},
	} {
		var names []string
		for _, sb := range must(a.Client.ListSandboxes(ctx, filter))(t) {
			names = append(names, sb.Name)
		}
		equal(t, fmt.Sprintf("%+v", filter), strings.Join(names, " "), want)
	}

	first := decode[api.Page[api.Sandbox]](t, request(t, a, "GET", "/v1/sandboxes?name_prefix=list&limit=2", ""))
	rest := decode[api.Page[api.Sandbox]](t, request(t, a, "GET", "/v1/sandboxes?name_prefix=list&limit=2&cursor="+first.NextCursor, ""))
	if len(first.Items) != 2 || len(rest.Items) != 1 || rest.Items[0].Name != "list_b" || rest.NextCursor != "" {
		t.Errorf("pages: %+v, then %+v", first, rest)
	}
}

func TestResizeRestartsAndKeepsTheDisk(t *testing.T) {
	a, ctx := harness.Shared(t), t.Context()
	id := a.Sandbox(t, api.SandboxSpec{}).ID
	a.Sh(t, id, "echo root >/etc/mine; echo work >/workspace/mine; mv /root /moved; "+startMarker)
	refused(t, errOf(a.Client.UpdateSandbox(ctx, id, api.SandboxUpdate{DiskMiB: new(256), Name: new("unchanged")})), api.CodeInvalid, "disk_mib")
	refused(t, errOf(a.Client.GetSandbox(ctx, "unchanged")), api.CodeNotFound, "")

	sb := must(a.Client.UpdateSandbox(ctx, id, api.SandboxUpdate{VCPU: new(2), MemoryMiB: new(400), DiskMiB: new(2048)}))(t)
	equal(t, "state", sb.State, api.SandboxRunning)
	equal(t, "the guest", a.Sh(t, id, `cat /etc/mine /workspace/mine; ls -d /moved; nproc
		awk '/MemTotal/ {print ($2 > 300000)}' /proc/meminfo; df -m /workspace | awk 'END {print ($(NF-4) > 1900)}'; `+markerState),
		"root\nwork\n/moved\n2\n1\n1\ngone")

	// This makes the kernel patch its scheduler on one vCPU while the other runs it.
	a.Sh(t, id, `cat /dev/zero | cat >/dev/null &
		timeout 10 sh -c 'while :; do echo 1 >$0; echo 0 >$0; done' /proc/sys/kernel/sched_schedstats; kill $!`)

	a.Sh(t, id, startMarker)
	must(a.Client.PauseSandbox(ctx, id))(t)
	equal(t, "two vCPUs after a pause", a.Sh(t, id, "taskset 2 true && "+markerState), "alive")
	must(a.Client.PauseSandbox(ctx, id))(t)
	equal(t, "a resized paused sandbox", must(a.Client.UpdateSandbox(ctx, id, api.SandboxUpdate{VCPU: new(1)}))(t).State, api.SandboxStopped)
}

func TestDeleteLeavesNothing(t *testing.T) {
	a, ctx := harness.Shared(t), t.Context()
	for _, state := range []api.SandboxState{api.SandboxRunning, api.SandboxPaused} {
		id := a.Sandbox(t, api.SandboxSpec{}).ID
		a.Sh(t, id, "nslookup example.com; "+startMarker)
		footprint := harness.FootprintOf(t, id)
		if len(harness.SocketsIn(t, a.PID(), footprint.NetNamespace)) == 0 {
			t.Fatal("a running sandbox has no sockets, so their absence would show nothing")
		}
		if state == api.SandboxPaused {
			must(a.Client.PauseSandbox(ctx, id))(t)
			harness.Eventually(t, "a paused sandbox has only its files", func() bool {
				return slices.Equal(footprint.Traces(t, a.DataDir), []string{homeOf(a, id)})
			})
		}
		check(t, a.Client.DeleteSandbox(ctx, id))
		assertGone(t, a, footprint)
	}

	// A size that is new to the template takes a boot, which the delete interrupts.
	sb := must(a.Client.CreateSandbox(ctx, api.SandboxSpec{Template: a.Tiny(t), Size: api.Size{MemoryMiB: 333}}))(t)
	vms := func() int {
		ids, _ := harness.VMs(t, a.DataDir)
		return len(ids)
	}
	harness.Eventually(t, "the boot starts", func() bool { return vms() > 0 })
	check(t, a.Client.DeleteSandbox(ctx, sb.ID))
	assertGone(t, a, harness.Footprint{ID: sb.ID})
	equal(t, "VMs", vms(), 0)
}

func assertGone(t *testing.T, a *harness.Appliance, footprint harness.Footprint) {
	t.Helper()
	refused(t, errOf(a.Client.GetSandbox(t.Context(), footprint.ID)), api.CodeNotFound, "")
	if traces := append(footprint.Traces(t, a.DataDir), harness.SocketsIn(t, a.PID(), footprint.NetNamespace)...); len(traces) > 0 {
		t.Errorf("left behind: %q", traces)
	}
}
