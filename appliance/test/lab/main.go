// Command lab runs test programs on real Firecracker on a machine without KVM.
//
// QEMU emulates a CPU with AMD's virtualization extensions. The lab is an
// ordinary Ingle guest on that CPU, with no network, in which the guest kernel
// loads kvm-amd. Times measured in it say nothing of real hardware.
//
// Usage: lab [-cpus N] PROGRAM... [-- TEST FLAG...]
package main

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"log"
	"os"
	"os/signal"
	"path/filepath"
	"slices"
	"strings"
	"syscall"

	"github.com/ingle-sh/ingle/appliance/api"
	"github.com/ingle-sh/ingle/appliance/internal/machine"
	"github.com/ingle-sh/ingle/appliance/internal/snapshot"
	"github.com/ingle-sh/ingle/appliance/internal/vmm/qemu"
	"github.com/ingle-sh/ingle/appliance/test/harness"
	"github.com/ingle-sh/ingle/guest/bundle"
	"github.com/ingle-sh/ingle/guest/protocol"
)

// workDir is a plain directory of the lab's disk: jails cannot be on an overlay.
const workDir = "/work"

// prepare has the kernel load its modules through the guest's init.
const prepare = `set -e
(exec -a modprobe /proc/1/exe kvm_amd)
(exec -a modprobe /proc/1/exe tun)
firecracker --version | head -n 1`

func main() {
	log.SetFlags(0)
	log.SetPrefix("lab: ")
	cpus := flag.Int("cpus", 2, "the lab's number of CPUs")
	flag.Parse()
	programs, testFlags := flag.Args(), []string(nil)
	if i := slices.Index(programs, "--"); i >= 0 {
		programs, testFlags = programs[:i], programs[i+1:]
	}
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	err := run(ctx, *cpus, programs, testFlags)
	stop()
	if err != nil {
		log.Fatal(err)
	}
}

func run(ctx context.Context, cpus int, programs, testFlags []string) (err error) {
	dir, err := os.MkdirTemp("/var/tmp", "ingle-lab-")
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, os.RemoveAll(dir)) }()
	m, err := boot(ctx, dir, cpus, programs)
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, m.Stop()) }()
	ctx, cancel := m.Process().Bound(ctx)
	defer cancel()
	if err := m.Run(ctx); err != nil {
		return err
	}
	identity := protocol.Identity{Hostname: "lab", Defaults: protocol.Defaults{WorkingDir: workDir, Env: map[string]string{
		"INGLE_TEST_VMM": "firecracker", "INGLE_TEST_BIN": labBin, "INGLE_CACHE": labCache, "TMPDIR": workDir,
		// QEMU emulates vector instructions more slowly than the plain code that they replace.
		"GODEBUG": "cpu.avx2=off,cpu.avx=off",
	}}}
	if _, err := m.Identify(ctx, identity, machine.BootTimeout); err != nil {
		return err
	}

	execute := func(args ...string) error {
		exit, err := m.Agent.Run(ctx, protocol.Command{Args: args}, os.Stdout)
		if err == nil && exit.Code != 0 {
			return fmt.Errorf("%s exited with %d", args[0], exit.Code)
		}
		return m.Process().Explain(err)
	}
	if err := execute("bash", "-c", prepare); err != nil {
		return err
	}
	for _, program := range programs {
		log.Printf("running %s %s", filepath.Base(program), strings.Join(testFlags, " "))
		err = errors.Join(err, execute(append([]string{filepath.Base(program)}, testFlags...)...))
	}
	return err
}

func boot(ctx context.Context, dir string, cpus int, programs []string) (*machine.Machine, error) {
	source, err := bundle.Open(harness.Bin("guest"))
	if err != nil {
		return nil, err
	}
	host := &machine.Host{}
	if host.Guest, err = machine.InstallGuest(filepath.Join(dir, "guest"), source); err != nil {
		return nil, err
	}
	if host.Driver, err = qemu.New(ctx, filepath.Join(dir, "vms")); err != nil {
		return nil, err
	}
	root, err := buildRoot(ctx, dir, programs)
	if err != nil {
		return nil, err
	}
	spec := machine.Spec{
		ID: filepath.Base(dir), Home: snapshot.Home(filepath.Join(dir, "home")),
		Size: api.Size{VCPU: cpus, MemoryMiB: 6 << 10, DiskMiB: 32 << 10}, Boot: protocol.Boot{PersistentPaths: []string{workDir}},
	}
	if err := spec.Home.Create(ctx, root, host.Guest, spec.Size.DiskMiB); err != nil {
		return nil, err
	}
	log.Print("booting")
	return host.Boot(ctx, spec)
}
