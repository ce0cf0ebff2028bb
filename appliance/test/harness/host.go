package harness

import (
	"bufio"
	"errors"
	"fmt"
	"io/fs"
	"net/netip"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"slices"
	"strconv"
	"strings"
	"syscall"
	"testing"

	"golang.org/x/sys/unix"

	"github.com/ingle-sh/ingle/appliance/internal/network"
)

// Host is a machine of a Fleet. It has its own network, processes and cgroups,
// so two hosts can each run a copy of one sandbox.
type Host struct {
	*Appliance
	Name string
	Addr netip.Addr

	fleet *Fleet
	net   *network.Namespace
	// init is the first of its processes, and nil while it has no power.
	init *exec.Cmd
	// cgroups stand for the roots of the machine's hierarchies.
	cgroups []string
}

// hostInit mounts each argument over its parent, and then reaps orphans.
const hostInit = `mount -t proc proc /proc; for dir; do mount --bind "$dir" "${dir%/*}"; done; echo; while :; do sleep 9999 & wait; done`

// newCgroups makes a cgroup in each hierarchy that VMs use. Where that cannot be done, VMs get none either.
func newCgroups(name string) (dirs []string) {
	mounts, _ := os.ReadFile("/proc/mounts")
	for line := range strings.Lines(string(mounts)) {
		fields := strings.Fields(line)
		used := fields[2] == "cgroup2"
		for _, controller := range []string{"cpu", "memory", "pids"} {
			if fields[2] == "cgroup2" {
				_ = os.WriteFile(filepath.Join(fields[1], "cgroup.subtree_control"), []byte("+"+controller), 0) // version 1 may have it
			}
			used = used || fields[2] == "cgroup" && slices.Contains(strings.Split(fields[3], ","), controller)
		}
		if dir := filepath.Join(fields[1], name); used && os.Mkdir(dir, 0o755) == nil {
			dirs = append(dirs, dir)
		}
	}
	return dirs
}

func removeCgroups(roots []string) (err error) {
	var dirs []string
	for _, root := range roots {
		err = errors.Join(err, filepath.WalkDir(root, func(path string, entry fs.DirEntry, err error) error {
			if err == nil && entry.IsDir() {
				dirs = append(dirs, path)
			}
			return err
		}))
	}
	for _, dir := range slices.Backward(dirs) {
		_ = unix.Rmdir(dir) // KVM's threads may hold one for a moment, and an empty one does no harm
	}
	return err
}

func (h *Host) powerOn() error {
	h.cgroups = newCgroups(fmt.Sprint(filepath.Base(os.Getenv(envDir)), "-", h.Name, "-", len(h.Log())))
	cmd := exec.Command("sh", append([]string{"-ec", hostInit, "init"}, h.cgroups...)...)
	cmd.Stderr, cmd.SysProcAttr = os.Stderr, &syscall.SysProcAttr{Cloneflags: unix.CLONE_NEWPID, Unshareflags: unix.CLONE_NEWNS}
	ready, err := cmd.StdoutPipe()
	if err == nil {
		err = h.net.Do(cmd.Start)
	}
	if err == nil {
		h.init = cmd
		_, err = bufio.NewReader(ready).ReadString('\n')
	}
	if err != nil {
		return fmt.Errorf("start host %s: %w", h.Name, err)
	}
	return nil
}

// among starts a command among the host's processes. nsenter would stay
// between the two if it did that, and take the signals.
func (h *Host) among(cmd *exec.Cmd) error {
	pids, err := os.Open(fmt.Sprintf("/proc/%d/ns/pid", h.init.Process.Pid))
	if err != nil {
		return err
	}
	defer pids.Close()
	done := make(chan error)
	go func() {
		runtime.LockOSThread() // for good, so that the thread ends with this goroutine
		err := unix.Setns(int(pids.Fd()), unix.CLONE_NEWPID)
		if err == nil {
			err = cmd.Start()
		}
		done <- err
	}()
	return <-done
}

// boot gives the host power, its network and an appliance, whichever it lacks.
func (h *Host) boot() error {
	err := drop(h.net, nil)
	if err == nil && h.init == nil {
		err = h.powerOn()
	}
	if err != nil || h.serving() {
		return err
	}
	enter := []string{"--target", strconv.Itoa(h.init.Process.Pid), "--mount", "--net", Bin("ingle")}
	return h.spawn(exec.Command("nsenter", append(enter, h.flags...)...), h.among)
}

func (h *Host) serving() bool {
	select {
	case <-h.exited:
		return false
	default:
		return h.cmd != nil
	}
}

func (h *Host) kill() error {
	if h.init == nil {
		return nil
	}
	// A machine without power closes no connection, and refuses none.
	err := errors.Join(drop(h.net, append(h.Others(), gateway)), h.init.Process.Kill())
	_ = h.init.Wait() // it was killed, and has outlasted all the others
	if h.init = nil; h.cmd != nil {
		<-h.exited
	}
	return errors.Join(err, removeCgroups(h.cgroups))
}

// Others returns the addresses of the database, the bucket and the other hosts.
func (h *Host) Others() []netip.Addr {
	others := []netip.Addr{DatabaseParty, BucketParty}
	for _, other := range h.fleet.Hosts {
		if other != h {
			others = append(others, other.Addr)
		}
	}
	return others
}

// Kill cuts the host's power: the appliance and its VMs end at once. Its disk stays.
func (h *Host) Kill(t testing.TB) {
	t.Helper()
	Check(t, h.kill())
}

// Wipe is Kill, and empties the disk too.
func (h *Host) Wipe(t testing.TB) {
	t.Helper()
	h.Kill(t)
	Check(t, os.RemoveAll(h.DataDir))
}

// Cut has the host lose all that it sends to some addresses, and all that they send.
func (h *Host) Cut(t testing.TB, parties ...netip.Addr) {
	t.Helper()
	Check(t, drop(h.net, parties))
}

// Launch undoes Stop, Kill and Cut.
func (h *Host) Launch(t testing.TB) {
	t.Helper()
	Check(t, h.boot())
}
