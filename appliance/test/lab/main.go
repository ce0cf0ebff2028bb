// Command lab runs test programs on real Firecracker on a machine without KVM.
//
// QEMU emulates a CPU with AMD's virtualization extensions. The lab is an
// ordinary Ingle guest on that CPU, with no network, in which the guest kernel
// loads kvm-amd. Times measured in it say nothing of real hardware.
//
// An emulated machine uses one core, so the tests are shared out among labs.
//
// Usage: lab [-labs N] [-run PATTERN] PROGRAM...
package main

import (
	"bytes"
	"context"
	"errors"
	"flag"
	"fmt"
	"log"
	"os"
	"os/exec"
	"os/signal"
	"path/filepath"
	"runtime"
	"strings"
	"sync"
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
	labs := flag.Int("labs", min(runtime.NumCPU(), 2), "how many labs run at once")
	pattern := flag.String("run", ".", "run only the tests that match")
	flag.Parse()
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	err := run(ctx, *labs, *pattern, flag.Args())
	stop()
	if err != nil {
		log.Fatal(err)
	}
}

func run(ctx context.Context, labs int, pattern string, programs []string) (err error) {
	shares, err := share(ctx, labs, pattern, programs)
	if err != nil {
		return err
	}
	dir, err := os.MkdirTemp("/var/tmp", "ingle-lab-")
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, os.RemoveAll(dir)) }()
	host, err := newHost(ctx, dir)
	if err != nil {
		return err
	}
	root, err := buildRoot(ctx, dir, programs)
	if err != nil {
		return err
	}

	failures := make([]error, len(shares))
	var running sync.WaitGroup
	for i, commands := range shares {
		home := snapshot.Home(filepath.Join(dir, fmt.Sprint("lab-", i+1)))
		running.Go(func() { failures[i] = runLab(ctx, host, root, home, commands) })
	}
	running.Wait()
	return errors.Join(failures...)
}

// share deals the tests out, and returns the commands for each lab that got any.
func share(ctx context.Context, labs int, pattern string, programs []string) ([][][]string, error) {
	shares, dealt := make([][][]string, labs), 0
	for _, program := range programs {
		listed, err := exec.CommandContext(ctx, program, "-test.list", pattern).Output()
		if err != nil {
			return nil, fmt.Errorf("list the tests of %s: %w", program, err)
		}
		hands := make([][]string, labs)
		for test := range strings.FieldsSeq(string(listed)) {
			hands[dealt%labs] = append(hands[dealt%labs], test)
			dealt++
		}
		for i, hand := range hands {
			if len(hand) > 0 {
				shares[i] = append(shares[i], []string{filepath.Base(program), "-test.v", "-test.timeout=1h", "-test.run=^(" + strings.Join(hand, "|") + ")$"})
			}
		}
	}
	if dealt == 0 {
		return nil, fmt.Errorf("no test matches %q", pattern)
	}
	return shares[:min(labs, dealt)], nil
}

func newHost(ctx context.Context, dir string) (*machine.Host, error) {
	source, err := bundle.Open(harness.Bin("guest"))
	if err != nil {
		return nil, err
	}
	host := &machine.Host{}
	if host.Guest, err = machine.InstallGuest(filepath.Join(dir, "guest"), source); err != nil {
		return nil, err
	}
	host.Driver, err = qemu.New(ctx, filepath.Join(dir, "vms"))
	return host, err
}

func runLab(ctx context.Context, host *machine.Host, root string, home snapshot.Home, commands [][]string) (err error) {
	spec := machine.Spec{
		ID: filepath.Base(string(home)), Home: home,
		Size: api.Size{VCPU: 1, MemoryMiB: 4 << 10, DiskMiB: 32 << 10}, Boot: protocol.Boot{PersistentPaths: []string{workDir}},
	}
	if err := home.Create(ctx, root, host.Guest, spec.Size.DiskMiB); err != nil {
		return err
	}
	m, err := host.Boot(ctx, spec)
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

	output := &labelled{label: spec.ID + ": "}
	for _, args := range append([][]string{{"bash", "-c", prepare}}, commands...) {
		exit, runErr := m.Agent.Run(ctx, protocol.Command{Args: args}, output)
		if runErr != nil {
			return errors.Join(err, m.Process().Explain(runErr))
		}
		if exit.Code != 0 {
			err = errors.Join(err, fmt.Errorf("%s in %s exited with %d", args[0], spec.ID, exit.Code))
		}
	}
	return err
}

// labelled prints whole lines, so that those of two labs do not mix.
type labelled struct {
	label   string
	pending []byte
}

func (w *labelled) Write(p []byte) (int, error) {
	w.pending = append(w.pending, p...)
	for {
		line, rest, whole := bytes.Cut(w.pending, []byte("\n"))
		if !whole {
			return len(p), nil
		}
		if w.pending = rest; !bytes.HasPrefix(line, []byte("=== RUN")) {
			fmt.Printf("%s%s\n", w.label, line)
		}
	}
}
