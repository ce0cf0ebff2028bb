// Command lab runs test programs on real Firecracker on a machine without KVM.
//
// QEMU emulates a CPU with AMD's virtualization extensions. The lab is an
// ordinary Ingle guest on that CPU, with no network, in which the guest kernel
// loads kvm-amd. Times measured in it say nothing of real hardware.
//
// An emulated machine uses one core, so the tests are shared out among labs.
//
// Usage:
//
//	lab [-labs N] [-run PATTERN] [-only PATTERN] [-args FLAGS] PROGRAM...
//	lab -power-loss PROGRAM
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
	"regexp"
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

var labSize = api.Size{VCPU: 1, MemoryMiB: 4 << 10, DiskMiB: 32 << 10}

// prepare has the kernel load its modules through the guest's init.
const prepare = `set -e
(exec -a modprobe /proc/1/exe kvm_amd)
(exec -a modprobe /proc/1/exe tun)
(exec -a modprobe /proc/1/exe loop)
[ ! -d /usr/lib/postgresql ] || ln -sf /usr/lib/postgresql/*/bin/{initdb,postgres} /usr/local/bin
firecracker --version | head -n 1`

func main() {
	log.SetFlags(0)
	log.SetPrefix("lab: ")
	labs := flag.Int("labs", min(runtime.NumCPU(), 2), "how many labs run at once")
	var pick selection
	flag.StringVar(&pick.run, "run", ".", "run only the tests that match")
	flag.Func("only", "leave out, and name, the tests that do not match", func(pattern string) (err error) {
		if pattern != "" {
			pick.only, err = regexp.Compile(pattern)
		}
		return err
	})
	flag.StringVar(&pick.args, "args", "", "more `flags` for each program, with spaces between")
	powerLoss := flag.String("power-loss", "", "run the two phases in this `program`, and kill the lab in the first")
	flag.Parse()
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	var err error
	if *powerLoss == "" {
		err = run(ctx, *labs, pick, flag.Args())
	} else {
		err = withHost(ctx, []string{*powerLoss}, func(host *machine.Host, root, dir string) error {
			return losePower(ctx, host, root, snapshot.Home(filepath.Join(dir, "lab-power-loss")), *powerLoss)
		})
	}
	stop()
	if err != nil {
		log.Fatal(err)
	}
}

// selection says which tests run, and how.
type selection struct {
	run, args string
	only      *regexp.Regexp
}

func run(ctx context.Context, labs int, pick selection, programs []string) error {
	shares, err := share(ctx, labs, pick, programs)
	if err != nil {
		return err
	}
	return withHost(ctx, programs, func(host *machine.Host, root, dir string) error {
		failures := make([]error, len(shares))
		var running sync.WaitGroup
		for i, commands := range shares {
			home := snapshot.Home(filepath.Join(dir, fmt.Sprint("lab-", i+1)))
			running.Go(func() { failures[i] = runLab(ctx, host, root, home, commands) })
		}
		running.Wait()
		return errors.Join(failures...)
	})
}

// withHost gives use a host, a root image that has the programs, and a
// directory for the labs, all of which it then removes.
func withHost(ctx context.Context, programs []string, use func(host *machine.Host, root, dir string) error) (err error) {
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
	return use(host, root, dir)
}

// share deals the tests out, and returns the commands for each lab that got any.
func share(ctx context.Context, labs int, pick selection, programs []string) ([][][]string, error) {
	shares, dealt := make([][][]string, labs), 0
	for _, program := range programs {
		listed, err := exec.CommandContext(ctx, program, "-test.list", pick.run).Output()
		if err != nil {
			return nil, fmt.Errorf("list the tests of %s: %w", program, err)
		}
		hands := make([][]string, labs)
		for test := range strings.FieldsSeq(string(listed)) {
			if pick.only != nil && !pick.only.MatchString(test) {
				fmt.Println("#### SKIPPED on Firecracker:", test)
				continue
			}
			hands[dealt%labs] = append(hands[dealt%labs], test)
			dealt++
		}
		for i, hand := range hands {
			if len(hand) > 0 {
				command := []string{filepath.Base(program), "-test.v", "-test.timeout=1h", "-test.run=^(" + strings.Join(hand, "|") + ")$"}
				shares[i] = append(shares[i], append(command, strings.Fields(pick.args)...))
			}
		}
	}
	if dealt == 0 {
		return nil, fmt.Errorf("no test matches %q", pick.run)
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

func runLab(ctx context.Context, host *machine.Host, root string, home snapshot.Home, commands [][]string) error {
	if err := home.Create(ctx, root, host.Guest, labSize.DiskMiB); err != nil {
		return err
	}
	m, err := boot(ctx, host, home)
	if err != nil {
		return err
	}
	name := filepath.Base(string(home))
	if err = execute(ctx, m, commands, func(line string) { fmt.Printf("%s: %s\n", name, line) }); err != nil {
		err = fmt.Errorf("%s: %w", name, err)
	}
	return errors.Join(err, m.Stop())
}

// boot starts a lab from its disk. The caller stops it.
func boot(ctx context.Context, host *machine.Host, home snapshot.Home) (*machine.Machine, error) {
	// Cgroups are named by the ID, and the host may have other labs.
	id := fmt.Sprint(filepath.Base(string(home)), "-", os.Getpid())
	m, err := host.Boot(ctx, machine.Spec{ID: id, Home: home, Size: labSize, Boot: protocol.Boot{PersistentPaths: []string{workDir}}})
	if err != nil {
		return nil, err
	}
	identity := protocol.Identity{Hostname: "lab", Defaults: protocol.Defaults{WorkingDir: workDir, Env: map[string]string{
		"INGLE_TEST_VMM": "firecracker", "INGLE_TEST_BIN": labBin, "INGLE_CACHE": labCache, "TMPDIR": workDir,
		// QEMU emulates vector instructions more slowly than the plain code that they replace.
		"GODEBUG": "cpu.avx2=off,cpu.avx=off",
	}}}
	if err = m.Run(ctx); err == nil {
		_, err = m.Identify(ctx, identity, machine.BootTimeout)
	}
	if err != nil {
		return nil, errors.Join(err, m.Stop())
	}
	return m, nil
}

// execute runs commands in a lab, and gives each line of their output to report.
func execute(ctx context.Context, m *machine.Machine, commands [][]string, report func(line string)) (err error) {
	ctx, cancel := m.Process().Bound(ctx)
	defer cancel()
	output := &lines{report: report}
	for _, args := range append([][]string{{"bash", "-c", prepare}}, commands...) {
		exit, runErr := m.Agent.Run(ctx, protocol.Command{Args: args}, output)
		if runErr != nil {
			return errors.Join(err, m.Process().Explain(runErr))
		}
		if exit.Code != 0 {
			err = errors.Join(err, fmt.Errorf("%s exited with %d", args[0], exit.Code))
		}
	}
	return err
}

// lines reports whole lines, so that those of two labs do not mix.
type lines struct {
	report  func(string)
	pending []byte
}

func (w *lines) Write(p []byte) (int, error) {
	w.pending = append(w.pending, p...)
	for {
		line, rest, whole := bytes.Cut(w.pending, []byte("\n"))
		if !whole {
			return len(p), nil
		}
		if w.pending = rest; !bytes.HasPrefix(line, []byte("=== RUN")) {
			w.report(string(line))
		}
	}
}
