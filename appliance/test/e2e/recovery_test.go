package e2e

import (
	"bytes"
	"context"
	"errors"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/ingle-sh/ingle/appliance/api"
	"github.com/ingle-sh/ingle/appliance/internal/vmm"
	"github.com/ingle-sh/ingle/appliance/test/harness"
)

func TestVMsOutliveTheAppliance(t *testing.T) {
	a, ctx := harness.Shared(t), t.Context()
	seen := harness.Serve(t, harness.Service, answer("hello"))
	policy := createPolicy(t, a, api.EgressRule{Host: harness.Service})
	running := a.Sandbox(t, api.SandboxSpec{EgressPolicies: []string{policy.ID}}).ID
	paused := a.Sandbox(t, api.SandboxSpec{}).ID
	a.Sh(t, paused, startMarker)
	must(a.Client.PauseSandbox(ctx, paused))(t)
	address := a.Sh(t, running, startMarker+"; nslookup -type=a "+harness.Service+" | awk '/^Address: / {print $2}'")
	pid := harness.VMMProcesses(t, running)[0]

	var spares []string
	harness.Eventually(t, "Firecracker has a spare", func() bool {
		_, spares = harness.VMs(t, a.DataDir)
		return len(spares) > 0 || harness.VMM() == "qemu"
	})
	for _, signal := range []syscall.Signal{syscall.SIGKILL, syscall.SIGTERM} {
		a.Stop(t, signal)
		a.Launch(t)
		for _, spare := range spares {
			equal(t, "what is left of a spare", strings.Join(harness.Footprint{ID: strings.TrimPrefix(spare, vmm.SparePrefix)}.Traces(t, a.DataDir), " "), "")
		}
		equal(t, "the process after "+signal.String(), a.Sh(t, running, markerState), "alive")
		equal(t, "the VMM", harness.VMMProcesses(t, running)[0], pid)
	}
	refuseTheOtherVMM(t, a, running)
	// The guest may have kept an address from before.
	equal(t, "egress", a.Sh(t, running, "wget -qO- --header 'Host: "+harness.Service+"' http://"+address), "hello")
	equal(t, "requests", len(seen.Requests()), 1)
	must(a.Client.PauseSandbox(ctx, running))(t)
	equal(t, "an adopted VM after a pause", a.Sh(t, running, markerState), "alive")
	equal(t, "the paused sandbox", a.Sh(t, paused, markerState), "alive")
}

// refuseTheOtherVMM makes it look as if a running VM were the other driver's.
func refuseTheOtherVMM(t *testing.T, a *harness.Appliance, id string) {
	t.Helper()
	a.Stop(t, syscall.SIGTERM)
	defer a.Launch(t)
	choice, record := filepath.Join(a.DataDir, "vmm"), filepath.Join(a.DataDir, "vms", id, "process.json")
	genuine := must(os.ReadFile(record))(t)
	defer func() { check(t, os.WriteFile(record, genuine, 0o600)) }()
	check(t, os.WriteFile(record, bytes.ReplaceAll(genuine, []byte(harness.VMM()), []byte("other")), 0o600))
	check(t, os.WriteFile(choice, []byte("other"), 0o600))

	out, _ := a.CLI(t, "serve", "--data-dir", a.DataDir, "--listen", "127.0.0.1:0", "--vmm", harness.VMM()).CombinedOutput()
	contains(t, "the refusal", string(out), "start with --vmm other")
	equal(t, "the remembered VMM", string(must(os.ReadFile(choice))(t)), "other")
}

func TestAKillInTheMiddleOfAChangeLosesNothing(t *testing.T) {
	a, ctx := harness.Shared(t), t.Context()
	id := a.Sandbox(t, api.SandboxSpec{}).ID
	a.Sh(t, id, startMarker+"; echo kept >/workspace/file")
	stopOnceThereIs := func(signal syscall.Signal, path, method, route string) {
		t.Helper()
		req := must(http.NewRequestWithContext(ctx, method, a.Endpoint+route, nil))(t)
		req.Header.Set("Authorization", "Bearer "+a.APIKey)
		answered := make(chan struct{})
		go func() {
			defer close(answered)
			if resp, err := http.DefaultClient.Do(req); err == nil {
				_ = resp.Body.Close()
			}
		}()
		// The moment is short, so this spins; if it is missed, the kill comes after the change.
		for waiting := true; waiting; {
			_, err := os.Stat(path)
			select {
			case <-answered:
				waiting = false
			default:
				waiting = err != nil
			}
		}
		a.Stop(t, signal)
		<-answered
	}
	killOnceThereIs := func(path, method, route string) {
		t.Helper()
		stopOnceThereIs(syscall.SIGKILL, path, method, route)
		a.Launch(t)
		must(a.Client.WaitSandbox(ctx, id, nil))(t)
	}

	route, staging := "/v1/sandboxes/"+id, filepath.Join(homeOf(a, id), "saved.new")
	for _, moment := range []string{staging, filepath.Join(staging, "draft.json")} {
		killOnceThereIs(moment, "POST", route+"/pause")
		equal(t, "the process after a kill at "+moment, a.Sh(t, id, markerState), "alive")
	}
	stopOnceThereIs(syscall.SIGTERM, staging, "POST", route+"/pause")
	left := errOf(os.Stat(staging))
	a.Launch(t)
	if !errors.Is(left, os.ErrNotExist) {
		t.Errorf("an orderly stop left a pause unmerged: %v", left)
	}
	equal(t, "the process after a stop in a pause", a.Sh(t, id, markerState), "alive")
	must(a.Client.PauseSandbox(ctx, id))(t)
	a.Stop(t, syscall.SIGKILL)
	a.Launch(t)
	harness.Eventually(t, "the pause's files are merged with no call", func() bool { return errors.Is(errOf(os.Stat(staging)), os.ErrNotExist) })
	killOnceThereIs(filepath.Join(a.DataDir, "vms", id, "console"), "POST", route+"/resume")
	equal(t, "the process after a kill in a resume", a.Sh(t, id, markerState), "alive")
	equal(t, "VMM processes", len(harness.VMMProcesses(t, id)), 1)

	creating := must(a.Client.CreateSandbox(ctx, api.SandboxSpec{Template: a.Tiny(t)}))(t).ID
	a.Stop(t, syscall.SIGKILL)
	a.Launch(t)
	equal(t, "an interrupted create", must(a.Client.WaitSandbox(ctx, creating, nil))(t).State, api.SandboxRunning)
	check(t, a.Client.DeleteSandbox(ctx, creating))
}

func TestACreateOutlastsItsFirstVM(t *testing.T) {
	a, ctx := harness.Shared(t), t.Context()
	id := must(a.Client.CreateSandbox(ctx, api.SandboxSpec{Template: a.Tiny(t)}))(t).ID
	removeAtEnd(t, a.Client.DeleteSandbox, id)
	harness.Eventually(t, "its VMM is killed", func() bool {
		pids := harness.VMMProcesses(t, id)
		return len(pids) > 0 && syscall.Kill(pids[0], syscall.SIGKILL) == nil
	})
	must(a.Client.WaitSandbox(ctx, id, nil))(t)
	equal(t, "a command", a.Sh(t, id, "echo here"), "here")

	// A size that is new to the template takes a boot, which is killed once it has used some CPU.
	id = must(a.Client.CreateSandbox(ctx, api.SandboxSpec{Template: a.Tiny(t), Size: api.Size{MemoryMiB: 260}}))(t).ID
	removeAtEnd(t, a.Client.DeleteSandbox, id)
	harness.Eventually(t, "the template's VMM is killed", func() bool {
		for _, dir := range must(filepath.Glob(filepath.Join(a.DataDir, "vms", "template-*")))(t) {
			for _, pid := range harness.VMMProcesses(t, filepath.Base(dir)) {
				return harness.CPUTicks(t, pid) > 20 && syscall.Kill(pid, syscall.SIGKILL) == nil
			}
		}
		return false
	})
	must(a.Client.WaitSandbox(ctx, id, nil))(t)
}

func TestALostVMBootsFromItsDisk(t *testing.T) {
	a, ctx := harness.Shared(t), t.Context()
	id := a.Sandbox(t, api.SandboxSpec{}).ID
	must(a.Client.PauseSandbox(ctx, id))(t)
	// The saved memory is now older than the disk, and must never come back.
	writeFile(t, a, id, "/workspace/acknowledged", "kept")
	process := must(a.Client.Start(ctx, id, api.StreamRequest{Command: api.Command{Command: "sleep 9999"}}))(t)

	check(t, syscall.Kill(harness.VMMProcesses(t, id)[0], syscall.SIGKILL))
	refused(t, errOf(process.Wait(os.Stdout, os.Stderr)), api.CodeGuestFailed, "")
	awaitBoot := func(cause string) {
		t.Helper()
		harness.Eventually(t, "the sandbox has booted by itself after "+cause, func() bool {
			sb := must(a.Client.GetSandbox(ctx, id))(t)
			time.Sleep(200 * time.Millisecond)
			return sb.State == api.SandboxRunning && strings.Contains(sb.StatusMessage, "booted from its disk") && strings.Contains(sb.StatusMessage, cause)
		})
	}
	awaitBoot("its VM ended")
	a.Sh(t, id, "(sleep 1; echo c >/proc/sysrq-trigger) &")
	awaitBoot("Kernel panic")
	equal(t, "the file", readFile(t, a, id, "/workspace/acknowledged"), "kept")
}

func flipByte(t *testing.T, path string) {
	t.Helper()
	f := must(os.OpenFile(path, os.O_RDWR, 0))(t)
	defer f.Close()
	const offset = 100 << 20
	b := make([]byte, 1)
	must(f.ReadAt(b, offset))(t)
	must(f.WriteAt([]byte{^b[0]}, offset))(t)
}

func TestDamagedStateIsNoticed(t *testing.T) {
	a, ctx := harness.Shared(t), t.Context()
	id := a.Sandbox(t, api.SandboxSpec{}).ID
	a.Sh(t, id, startMarker+"; echo kept >/workspace/file")
	a.PutAway(t, id)

	disk := filepath.Join(homeOf(a, id), "disk.img")
	flipByte(t, disk)
	contains(t, "the refusal", refused(t, errOf(a.Client.ResumeSandbox(ctx, id)), api.CodeConflict, ""), "disk", "restart")
	equal(t, "state", stateOf(t, a, id), api.SandboxPaused)
	flipByte(t, disk)

	flipByte(t, filepath.Join(homeOf(a, id), "saved", "memory"))
	contains(t, "the status", must(a.Client.ResumeSandbox(ctx, id))(t).StatusMessage, "booted from its disk", "memory has changed")
	equal(t, "the guest", a.Sh(t, id, "cat /workspace/file; "+markerState), "kept\ngone")
}

func TestAGuestCannotKeepItselfFromBeingManaged(t *testing.T) {
	a, ctx := harness.Shared(t), t.Context()
	id := a.Sandbox(t, api.SandboxSpec{}).ID
	a.Sh(t, id, "for signal in TERM INT QUIT HUP ABRT SEGV KILL; do kill -$signal 1; done; kill -9 -1; true")
	equal(t, "a caller inside the guest", a.Sh(t, id, `printf 'POST /sync HTTP/1.0\r\n\r\n' | nc -w 5 198.18.0.2 49983 2>/dev/null; true`), "")

	// An agent that refuses its identity keeps its processes, and a command that waits on it is told.
	process := must(a.Client.Start(ctx, id, api.StreamRequest{Command: api.Command{Command: "sleep 9999"}}))(t)
	a.Sh(t, id, "mv /dev/urandom /dev/gone; (sleep 15; mv /dev/gone /dev/urandom) & "+startMarker)
	must(a.Client.PauseSandbox(ctx, id))(t)
	refused(t, errOf(a.Client.ResumeSandbox(ctx, id)), api.CodeGuestFailed, "")
	refused(t, errOf(process.Wait(os.Stdout, os.Stderr)), api.CodeGuestFailed, "")
	harness.Eventually(t, "the guest has mended itself", func() bool { return errOf(a.Client.StatFile(ctx, id, "/")) == nil })
	equal(t, "the process", a.Sh(t, id, markerState), "alive")

	a.Sh(t, id, "echo kept >/workspace/file; sync; (sleep 3; ip link set eth0 down) &")
	harness.Eventually(t, "the guest is silent", func() bool {
		probe, cancel := context.WithTimeout(ctx, 5*time.Second)
		defer cancel()
		return errOf(a.Client.StatFile(probe, id, "/")) != nil
	})
	paused := must(a.Client.PauseSandbox(ctx, id))(t)
	equal(t, "state", paused.State, api.SandboxPaused)
	contains(t, "the status", paused.StatusMessage, "did not flush")
	equal(t, "state", must(a.Client.RestartSandbox(ctx, id))(t).State, api.SandboxRunning)
	equal(t, "the file", a.Sh(t, id, "cat /workspace/file"), "kept")
}
