// Package contract holds each VMM driver to what package vmm promises, with real VMs.
package contract

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"syscall"
	"testing"
	"time"

	"github.com/google/uuid"

	"github.com/ingle-sh/ingle/appliance/internal/doctor"
	"github.com/ingle-sh/ingle/appliance/internal/machine"
	"github.com/ingle-sh/ingle/appliance/internal/rootfs"
	"github.com/ingle-sh/ingle/appliance/internal/snapshot"
	"github.com/ingle-sh/ingle/appliance/internal/sparse"
	"github.com/ingle-sh/ingle/appliance/internal/vmm"
	"github.com/ingle-sh/ingle/appliance/test/harness"
	"github.com/ingle-sh/ingle/guest/bundle"
	"github.com/ingle-sh/ingle/guest/protocol"
)

func TestMain(m *testing.M) { harness.Main(m) }

func check(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// rig is a host, and a guest that was booted once and saved with a process running.
type rig struct {
	dir   string
	host  *machine.Host
	saved snapshot.Home
}

var shared struct {
	sync.Once
	rig *rig
}

func setUp(t *testing.T) *rig {
	t.Helper()
	shared.Do(func() {
		// The path has what breaks a careless driver: length, a comma and a space.
		dir, err := os.MkdirTemp("", "a,b "+strings.Repeat("long", 25))
		check(t, err)
		r := &rig{dir: dir, saved: snapshot.Home(filepath.Join(dir, "saved"))}
		r.host = r.newHost(t)
		root := filepath.Join(dir, "root.img")
		check(t, rootfs.Build(t.Context(), root, []string{harness.TinyRoot(t)}))
		check(t, r.saved.Create(t.Context(), root, r.host.Guest, harness.TinySize.DiskMiB))

		m, err := r.host.Boot(t.Context(), specOf(r.saved))
		check(t, err)
		run(t, m)
		sh(t, m, "echo booted >/run/memory; echo booted >/disk; sleep 9999 & echo $! >/run/pid")
		save(t, m, r.saved)
		shared.rig = r
	})
	if shared.rig == nil {
		t.Fatal("the first guest did not boot")
	}
	return shared.rig
}

func (r *rig) newHost(t *testing.T) *machine.Host {
	t.Helper()
	source, err := bundle.Open(harness.Bin("guest"))
	check(t, err)
	host := &machine.Host{}
	host.Guest, err = machine.InstallGuest(filepath.Join(r.dir, "guest"), source)
	check(t, err)
	check(t, os.MkdirAll(r.vms(), 0o700))
	host.Driver, _, err = doctor.OpenDriver(t.Context(), harness.VMM(), r.vms())
	check(t, err)
	return host
}

func (r *rig) vms() string { return filepath.Join(r.dir, "vms") }

func specOf(home snapshot.Home) machine.Spec {
	return machine.Spec{ID: filepath.Base(string(home)), Home: home, Size: harness.TinySize}
}

// clone returns a home with the saved guest.
func (r *rig) clone(t *testing.T) snapshot.Home {
	t.Helper()
	home := snapshot.Home(filepath.Join(r.dir, uuid.NewString()))
	check(t, home.Clone(r.saved))
	t.Cleanup(func() { check(t, errors.Join(r.host.Driver.Remove(specOf(home).ID), home.Remove())) })
	return home
}

func (r *rig) restore(t *testing.T, home snapshot.Home) *machine.Machine {
	t.Helper()
	m, err := r.host.Restore(t.Context(), specOf(home))
	check(t, err)
	run(t, m)
	return m
}

func run(t *testing.T, m *machine.Machine) {
	t.Helper()
	t.Cleanup(func() { check(t, m.Stop()) })
	check(t, m.Run(t.Context()))
	_, err := m.Identify(t.Context(), protocol.Identity{Hostname: "contract"}, harness.Patience)
	check(t, err)
}

func save(t *testing.T, m *machine.Machine, home snapshot.Home) {
	t.Helper()
	check(t, m.Flush(t.Context()))
	check(t, m.Stage(t.Context()))
	check(t, m.Stop())
	check(t, home.Publish())
}

func sh(t *testing.T, m *machine.Machine, script string) string {
	t.Helper()
	var out bytes.Buffer
	exit, err := m.Agent.Run(t.Context(), protocol.Command{Args: []string{"/bin/sh", "-ec", script}}, &out)
	if err != nil || exit.Code != 0 {
		t.Fatalf("%s: exit code %d, error %v:\n%s", script, exit.Code, err, &out)
	}
	return strings.Join(strings.Fields(out.String()), " ")
}

func expect(t *testing.T, m *machine.Machine, script, want string) {
	t.Helper()
	if got := sh(t, m, script); got != want {
		t.Errorf("%s: got %q, want %q", script, got, want)
	}
}

func TestClonesContinueApartAndLeaveTheSharedStateAlone(t *testing.T) {
	r := setUp(t)
	a, b := r.restore(t, r.clone(t)), r.restore(t, r.clone(t))
	sh(t, a, "echo a >>/run/memory; echo a >>/disk; sync")
	expect(t, a, "kill -0 $(cat /run/pid); cat /run/memory /disk", "booted a booted a")
	expect(t, b, "kill -0 $(cat /run/pid); cat /run/memory /disk", "booted booted")
	const random = "head -c 16 /dev/urandom | md5sum"
	if got := sh(t, a, random); got == sh(t, b, random) {
		t.Errorf("both clones drew %s", got)
	}

	check(t, errors.Join(a.Stop(), b.Stop(), os.Remove(filepath.Join(string(r.saved), "saved", "verified.json"))))
	if _, err := r.saved.Load(r.host.Driver.Info()); err != nil {
		t.Errorf("the shared state changed: %v", err)
	}
	for _, path := range []string{r.saved.Root(), r.saved.Saved().Memory, r.saved.Saved().State, r.host.Guest.Path(bundle.KernelFile)} {
		info, err := os.Stat(path)
		check(t, err)
		if owner := info.Sys().(*syscall.Stat_t).Uid; owner != 0 || info.Mode() != 0o444 {
			t.Errorf("%s has owner %d and mode %v", path, owner, info.Mode())
		}
	}
}

func TestASaveHasEveryChangeSinceTheStart(t *testing.T) {
	r := setUp(t)
	home := r.clone(t)
	m := r.restore(t, home)
	const digest = "cat /run/first /run/second | md5sum"
	sh(t, m, "head -c 2000000 /dev/urandom >/run/first")
	check(t, m.Stage(t.Context()))
	check(t, m.Continue(t.Context()))
	want := sh(t, m, "head -c 2000000 /dev/urandom >/run/second; "+digest)
	save(t, m, home)

	// Pages that go back to zero must not keep their old content.
	m = r.restore(t, home)
	expect(t, m, digest, want)
	want = sh(t, m, "dd if=/dev/zero of=/run/first bs=4096 count=400 conv=notrunc 2>/dev/null; "+digest)
	save(t, m, home)
	expect(t, r.restore(t, home), digest, want)
}

// failingDisk stands for a host disk that fills up in the middle of a save.
type failingDisk struct{}

func (failingDisk) WriteAt([]byte, int64) (int, error) { return 0, syscall.ENOSPC }

// countingDisk counts the bytes of a save.
type countingDisk struct{ bytes int }

func (d *countingDisk) WriteAt(p []byte, _ int64) (int, error) {
	d.bytes += len(p)
	return len(p), nil
}

func TestASaveWritesOnlyWhatChangedAndMayFail(t *testing.T) {
	r := setUp(t)
	home := r.clone(t)
	m := r.restore(t, home)
	sh(t, m, "echo kept >>/run/memory")
	vm, err := r.host.Driver.Adopt(specOf(home).ID)
	check(t, err)
	check(t, errors.Join(vm.Freeze(t.Context()), vm.Freeze(t.Context())))
	if err := vm.Save(t.Context(), io.Discard, failingDisk{}); !errors.Is(err, syscall.ENOSPC) {
		t.Errorf("a save to a full disk gave %v", err)
	}
	var disk countingDisk
	check(t, vm.Save(t.Context(), io.Discard, &disk))
	if disk.bytes == 0 || disk.bytes > 32<<20 {
		t.Errorf("the save of a nearly idle guest wrote %d bytes", disk.bytes)
	}
	check(t, errors.Join(vm.Run(t.Context()), vm.Run(t.Context())))
	vm.Process().Close()

	save(t, m, home)
	expect(t, r.restore(t, home), "cat /run/memory", "booted kept")
}

func TestAVMThatIsHeldRunsOnlyOnceReleasedAndCanBeSaved(t *testing.T) {
	r, ctx := setUp(t), t.Context()
	home := r.clone(t)
	m := r.restore(t, home)
	sh(t, m, "echo held >>/run/memory")
	check(t, errors.Join(m.Hold(ctx), m.Run(ctx)))
	brief, cancel := context.WithTimeout(ctx, time.Second)
	defer cancel()
	if m.Agent.Sync(brief) == nil {
		t.Error("a guest that is held answers")
	}
	check(t, m.Release(ctx))
	sh(t, m, "echo released >>/run/memory")

	// As a host does with a copy that has been replaced: no flush, and no run after the save.
	check(t, errors.Join(m.Hold(ctx), m.Stage(ctx), m.Stop(), home.Publish()))
	expect(t, r.restore(t, home), "cat /run/memory", "booted held released")
}

func TestAnotherProcessCanAdoptAVM(t *testing.T) {
	r := setUp(t)
	home := r.clone(t)
	first := r.restore(t, home)
	sh(t, first, "echo before >>/run/memory")
	first.Leave()

	next := r.newHost(t)
	ids, err := next.Driver.List()
	if err != nil || !slices.Contains(ids, specOf(home).ID) {
		t.Fatalf("List gave %v, %v", ids, err)
	}
	m, err := next.Adopt(specOf(home), first.Keys())
	check(t, err)
	run(t, m)
	expect(t, m, "cat /run/memory", "booted before")
	save(t, m, home)
	if _, err := next.Adopt(specOf(home), nil); !errors.Is(err, vmm.ErrGone) {
		t.Errorf("adopting a stopped VM gave %v", err)
	}
}

func TestAVMIsConfinedAndLeavesNothing(t *testing.T) {
	r := setUp(t)
	home := r.clone(t)
	id, m, neighbour := specOf(home).ID, r.restore(t, home), r.restore(t, r.clone(t))
	pid := m.Process().PID
	read := func(name string) string {
		content, err := os.ReadFile(fmt.Sprintf("/proc/%d/%s", pid, name))
		check(t, err)
		return string(content)
	}
	uid := m.Process().UID
	if status := read("status"); uid == 0 || uid == neighbour.Process().UID ||
		!strings.Contains(status, fmt.Sprintf("Uid:\t%[1]d\t%[1]d\t%[1]d\t%[1]d\n", uid)) || !strings.Contains(status, "CapEff:\t0000000000000000") {
		t.Errorf("the VMM is not an unprivileged user of its own:\n%s", status)
	}
	for _, kind := range []string{"net", "pid"} {
		own := harness.Namespace(t, pid, kind)
		if own == harness.Namespace(t, os.Getpid(), kind) || own == harness.Namespace(t, neighbour.Process().PID, kind) {
			t.Errorf("the VMM shares its %s namespace", kind)
		}
	}
	if links := strings.Count(read("net/dev"), ":"); links != 2 {
		t.Errorf("the namespace has more than lo and the tap:\n%s", read("net/dev"))
	}
	cgroup := harness.Cgroup(t, pid)
	if cgroup == harness.Cgroup(t, neighbour.Process().PID) {
		t.Errorf("the VMM shares its cgroup, %s", cgroup)
	}
	limits, err := filepath.Glob("/sys/fs/cgroup/pids/ingle/" + cgroup + "/pids.max")
	check(t, err)
	limit, err := os.ReadFile(append(limits, "/sys/fs/cgroup/ingle/"+cgroup+"/pids.max")[0])
	check(t, err)
	harness.Equal(t, "its limit of threads", string(limit), fmt.Sprintln(harness.TinySize.VCPU+128))
	if harness.VMM() == "firecracker" {
		if _, err := os.Stat(fmt.Sprintf("/proc/%d/root/etc", pid)); !errors.Is(err, os.ErrNotExist) {
			t.Errorf("the VMM sees the host's /etc: %v", err)
		}
	}

	footprint := harness.FootprintOf(t, id)
	if len(footprint.Traces(t, r.vms())) == 0 {
		t.Fatal("a running VM has no traces, so their absence would show nothing")
	}
	check(t, m.Stop())
	if traces := footprint.Traces(t, r.vms()); len(traces) > 0 {
		t.Errorf("left behind: %q", traces)
	}
}

func TestAVMWhoseStartWasNeverRecordedIsRemoved(t *testing.T) {
	r := setUp(t)
	home := r.clone(t)
	id := specOf(home).ID
	m, err := r.host.Restore(t.Context(), specOf(home))
	check(t, err)
	footprint := harness.FootprintOf(t, id)
	m.Leave()
	check(t, os.Remove(filepath.Join(r.vms(), id, "process.json")))
	check(t, r.host.Driver.Remove(id))
	if traces := footprint.Traces(t, r.vms()); len(traces) > 0 {
		t.Errorf("left behind: %q", traces)
	}
}

func TestAGuestThatRebootsEndsItsVMM(t *testing.T) {
	r := setUp(t)
	m := r.restore(t, r.clone(t))
	sh(t, m, "(sleep 1; reboot -f) &")
	ctx, cancel := context.WithTimeout(t.Context(), harness.Patience)
	defer cancel()
	select {
	case <-m.Process().Exited():
	case <-ctx.Done():
		t.Error("the VMM is still running")
	}
}

// In the lab, the host is itself emulated.
func TestAKernelUsesCX16OnlyOnRealHardware(t *testing.T) {
	r := setUp(t)
	want := bytes.Contains(harness.Must(os.ReadFile("/proc/cpuinfo"))(t), []byte(" cx16 ")) && !r.host.Driver.Info().Emulated
	got := strings.Contains(sh(t, r.restore(t, r.clone(t)), "cat /proc/cpuinfo"), " cx16 ")
	harness.Equal(t, "whether the guest's kernel has cx16", got, want)
}

// garbled saves a state that matches its manifest and that no VMM can load.
type garbled struct{}

func (garbled) Dump(_ context.Context, devices, changes string) (sparse.Pages, error) {
	return nil, errors.Join(os.WriteFile(devices, bytes.Repeat([]byte("not a state"), 100), 0o600), os.WriteFile(changes, nil, 0o600))
}

func TestARejectedStateIsToldApart(t *testing.T) {
	r := setUp(t)
	home := r.clone(t)
	manifest, err := home.Load(r.host.Driver.Info())
	check(t, err)
	check(t, errors.Join(home.Stage(t.Context(), garbled{}, manifest.Pins), home.Publish()))
	if _, err := r.host.Restore(t.Context(), specOf(home)); !errors.Is(err, vmm.ErrRejected) || !errors.Is(err, snapshot.ErrBadMemory) {
		t.Errorf("got %v", err)
	}
	if traces := (harness.Footprint{ID: specOf(home).ID}).Traces(t, r.vms()); len(traces) > 0 {
		t.Errorf("left behind: %q", traces)
	}
}
