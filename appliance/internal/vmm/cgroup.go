package vmm

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"time"

	"golang.org/x/sys/unix"
)

// ParentCgroup holds every VM's cgroup. It is outside the appliance's own, so
// that a service manager that stops the appliance leaves the VMs alone.
const ParentCgroup = "ingle"

var controllers = []string{"cpu", "memory", "pids"}

// Cgroups says where the host keeps the controllers.
type Cgroups struct {
	Version int
	mounts  map[string]string // by controller
}

// FindCgroups finds the controllers, and makes ParentCgroup ready for use.
func FindCgroups() (Cgroups, error) {
	mounts, err := os.ReadFile("/proc/mounts")
	if err != nil {
		return Cgroups{}, err
	}
	found := map[int]map[string]string{1: {}, 2: {}}
	for line := range strings.Lines(string(mounts)) {
		fields := strings.Fields(line)
		dir, version, available := fields[1], 1, strings.Split(fields[3], ",")
		if fields[2] == "cgroup2" {
			listed, _ := os.ReadFile(filepath.Join(dir, "cgroup.controllers")) // unreadable means none
			version, available = 2, strings.Fields(string(listed))
		} else if fields[2] != "cgroup" {
			continue
		}
		for _, name := range controllers {
			if slices.Contains(available, name) {
				found[version][name] = dir
			}
		}
	}
	for _, version := range []int{2, 1} {
		if c := (Cgroups{Version: version, mounts: found[version]}); len(c.mounts) == len(controllers) {
			return c, c.prepare()
		}
	}
	return Cgroups{}, errors.New("no cgroup hierarchy has the cpu, memory and pids controllers; mount cgroup2 on /sys/fs/cgroup")
}

func (c Cgroups) prepare() error {
	for controller, mount := range c.mounts {
		parent := filepath.Join(mount, ParentCgroup)
		err := os.MkdirAll(parent, 0o755)
		for _, dir := range []string{mount, parent} {
			if err == nil && c.Version == 2 {
				err = os.WriteFile(filepath.Join(dir, "cgroup.subtree_control"), []byte("+"+controller), 0)
			}
		}
		if err != nil {
			return fmt.Errorf("prepare cgroups: %w", err)
		}
	}
	return nil
}

// Limits returns, as FILE=VALUE, the limits that hold a VMM to its guest's size.
// They leave room for page tables, the writing of a snapshot, a thread for the
// devices, and ownMiB for the VMM itself.
func (c Cgroups) Limits(spec Spec, ownMiB int) []string {
	const period = 100_000 // microseconds, and the default
	memory := int64(spec.MemoryMiB+spec.MemoryMiB/16+ownMiB) << 20
	quota := (spec.VCPU + 1) * period
	pids := fmt.Sprintf("pids.max=%d", spec.VCPU+128)
	if c.Version == 1 {
		return []string{fmt.Sprintf("memory.limit_in_bytes=%d", memory), fmt.Sprintf("cpu.cfs_quota_us=%d", quota), pids}
	}
	return []string{fmt.Sprintf("memory.max=%d", memory), fmt.Sprintf("cpu.max=%d %d", quota, period), pids}
}

// Limit gives a VM's cgroups the limits from Limits.
func (c Cgroups) Limit(id string, limits []string) error {
	for _, limit := range limits {
		file, value, _ := strings.Cut(limit, "=")
		controller, _, _ := strings.Cut(file, ".")
		if err := os.WriteFile(filepath.Join(c.mounts[controller], ParentCgroup, id, file), []byte(value), 0); err != nil {
			return err
		}
	}
	return nil
}

// Confine makes a VM's cgroups, with limits, and puts a process in them.
func (c Cgroups) Confine(id string, pid int, limits []string) error {
	for _, mount := range c.mounts {
		if err := os.MkdirAll(filepath.Join(mount, ParentCgroup, id), 0o755); err != nil {
			return err
		}
	}
	if err := c.Limit(id, limits); err != nil {
		return err
	}
	for _, mount := range c.mounts {
		if err := os.WriteFile(filepath.Join(mount, ParentCgroup, id, "cgroup.procs"), []byte(strconv.Itoa(pid)), 0); err != nil {
			return err
		}
	}
	return nil
}

// remove removes the cgroups of a VM whose process has ended.
func (c Cgroups) remove(id string) error {
	for _, mount := range c.mounts {
		dir := filepath.Join(mount, ParentCgroup, id)
		err := unix.Rmdir(dir)
		// KVM's kernel threads leave a moment after their VM.
		for deadline := time.Now().Add(10 * time.Second); errors.Is(err, unix.EBUSY) && time.Now().Before(deadline); {
			time.Sleep(5 * time.Millisecond)
			err = unix.Rmdir(dir)
		}
		if err != nil && !errors.Is(err, fs.ErrNotExist) {
			return &fs.PathError{Op: "remove cgroup", Path: dir, Err: err}
		}
	}
	return nil
}
