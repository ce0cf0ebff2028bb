package e2e

import (
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"runtime"
	"strings"
	"syscall"
	"testing"

	"golang.org/x/sys/unix"

	"github.com/ingle-sh/ingle/appliance/api"
	"github.com/ingle-sh/ingle/appliance/internal/machine"
	"github.com/ingle-sh/ingle/appliance/test/harness"
	"github.com/ingle-sh/ingle/guest/bundle"
)

// smallHost starts an appliance on a disk of its own, with room for two vCPUs,
// under a systemd whose state is the content of a file, with a guest bundle of its own.
func smallHost(t *testing.T) (a *harness.Appliance, disk, systemState string, guest bundle.Bundle) {
	harness.TinyRoot(t)
	disk, tools := t.TempDir(), t.TempDir()
	check(t, unix.Mount("tmpfs", disk, "tmpfs", 0, "size=1600m,huge=never"))
	t.Cleanup(func() { check(t, unix.Unmount(disk, unix.MNT_DETACH)) })
	systemState = filepath.Join(tools, "state")
	check(t, os.WriteFile(filepath.Join(tools, "systemctl"), fmt.Appendf(nil, "#!/bin/sh\ncat '%s'\n", systemState), 0o755))
	t.Setenv("PATH", tools+":"+os.Getenv("PATH"))
	t.Setenv("INGLE_TEST_DIR", disk)
	guest = must(machine.InstallGuest(filepath.Join(tools, "guest"), must(bundle.Open(harness.Bin("guest")))(t)))(t)
	return harness.Start(t, "--guest-dir", guest.Dir, "--cpu-overcommit", fmt.Sprint(2.01/float64(runtime.NumCPU())), "--cost-per-vcpu-hour", "3600"), disk, systemState, guest
}

// upgrade makes a bundle a different one: the kernel skips zeros after an initrd.
func upgrade(t *testing.T, guest bundle.Bundle) {
	initrd := guest.Path(bundle.InitrdFile)
	check(t, os.Truncate(initrd, must(os.Stat(initrd))(t).Size()+512))
	guest.SHA256[bundle.InitrdFile] = must(bundle.Digest(initrd))(t)
	check(t, os.WriteFile(guest.Path(bundle.ManifestFile), must(json.Marshal(guest.Manifest))(t), 0o444))
}

// leaveFree fills a disk until some MiB are left, and returns the way to undo that.
func leaveFree(t *testing.T, disk string, mib int64) (undo func()) {
	t.Helper()
	var stat unix.Statfs_t
	check(t, unix.Statfs(disk, &stat))
	// The size of a tmpfs can shrink to what it holds, which costs no memory.
	resize := func(bytes int64) { check(t, unix.Mount("", disk, "", unix.MS_REMOUNT, fmt.Sprint("size=", bytes))) }
	resize(int64(stat.Blocks-stat.Bfree)*stat.Bsize + mib<<20)
	return func() { resize(int64(stat.Blocks) * stat.Bsize) }
}

func TestAHostUnderPressure(t *testing.T) {
	a, disk, systemState, guest := smallHost(t)
	ctx := t.Context()
	first, second := a.Sandbox(t, api.SandboxSpec{}).ID, a.Sandbox(t, api.SandboxSpec{}).ID
	a.Sh(t, first, startMarker)

	t.Run("what does not fit is refused", func(t *testing.T) {
		contains(t, "a create", refused(t, errOf(a.Client.CreateSandbox(ctx, api.SandboxSpec{Template: a.Tiny(t)})), api.CodeNoCapacity, ""), "--cpu-overcommit")
		refused(t, errOf(a.Client.UpdateSandbox(ctx, first, api.SandboxUpdate{VCPU: new(2)})), api.CodeNoCapacity, "")
		equal(t, "sandboxes", len(must(a.Client.ListSandboxes(ctx, api.SandboxFilter{}))(t)), 2)
	})
	t.Run("a cost cap pauses", func(t *testing.T) {
		must(a.Client.UpdateSandbox(ctx, second, api.SandboxUpdate{MaxCost: new(2.5)}))(t)
		if used := awaitState(t, a, second, api.SandboxPaused).Usage; used.Cost < 2.5 || fmt.Sprintf("%.3f", used.Cost) != fmt.Sprintf("%.3f", used.VCPUSeconds) {
			t.Errorf("usage %+v", used)
		}
		refused(t, errOf(a.Client.ResumeSandbox(ctx, second)), api.CodeConflict, "max_cost")
		must(a.Client.UpdateSandbox(ctx, second, api.SandboxUpdate{MaxCost: new(0.0)}))(t)
	})
	t.Run("a shutdown pauses what runs, and it comes back", func(t *testing.T) {
		check(t, os.WriteFile(systemState, []byte("stopping\n"), 0o644))
		a.Stop(t, syscall.SIGTERM)
		equal(t, "VMM processes", len(harness.VMMProcesses(t, first)), 0)
		check(t, os.Remove(systemState))
		a.Launch(t)
		awaitState(t, a, first, api.SandboxRunning)
		equal(t, "the process", a.Sh(t, first, markerState), "alive")
		equal(t, "the one that was paused", stateOf(t, a, second), api.SandboxPaused)
	})
	t.Run("an upgrade leaves guests running and stale until they restart", func(t *testing.T) {
		equal(t, "stale before", must(a.Client.GetSandbox(ctx, second))(t).StaleGuest, false)
		a.Stop(t, syscall.SIGTERM)
		upgrade(t, guest)
		a.Launch(t)
		equal(t, "the process", a.Sh(t, first, markerState), "alive")
		equal(t, "stale after a resume", must(a.Client.ResumeSandbox(ctx, second))(t).StaleGuest, true)
		equal(t, "stale after a restart", must(a.Client.RestartSandbox(ctx, second))(t).StaleGuest, false)
		a.PutAway(t, second)
	})
	t.Run("a disk that fills up pauses what runs while it can", func(t *testing.T) {
		undo := leaveFree(t, disk, 400)
		contains(t, "the status", awaitState(t, a, first, api.SandboxPaused).StatusMessage, "--pause-reserve")
		a.PutAway(t, first)
		refused(t, errOf(a.Client.ResumeSandbox(ctx, first)), api.CodeNoCapacity, "")
		undo()
		equal(t, "the process", a.Sh(t, first, markerState), "alive")
	})
	t.Run("a full disk fails a pause, and the sandbox runs on", func(t *testing.T) {
		defer leaveFree(t, disk, 1)()
		contains(t, "a pause", refused(t, errOf(a.Client.PauseSandbox(ctx, first)), api.CodeDiskFull, ""), "disk is full", "is running")
		err := errOf(a.Client.CreateSnapshot(ctx, api.SnapshotSpec{Sandbox: first}))
		if refusal, ok := errors.AsType[*api.Error](err); !ok || !strings.Contains(refusal.Message, "disk") {
			t.Errorf("a snapshot gave %v", err)
		}
		equal(t, "the process", a.Sh(t, first, markerState), "alive")
		check(t, a.Client.DeleteSandbox(ctx, second))
	})
	must(a.Client.PauseSandbox(ctx, first))(t)
	equal(t, "the process after a pause that had room", a.Sh(t, first, markerState), "alive")
}
