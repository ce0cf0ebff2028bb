package firecracker

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"golang.org/x/sys/unix"

	"github.com/ingle-sh/ingle/appliance/internal/vmm"
)

// parentCgroup holds every VM's cgroup. It is outside the appliance's own, so
// that a service manager that stops the appliance leaves the VMs alone.
const parentCgroup = "ingle"

var controllers = []string{"cpu", "memory", "pids"}

// cgroups says where the host keeps the controllers.
type cgroups struct {
	version int
	mounts  []string
}

func findCgroups() (cgroups, error) {
	mounts, err := os.ReadFile("/proc/mounts")
	if err != nil {
		return cgroups{}, err
	}
	v1 := cgroups{version: 1}
	var found []string
	for line := range strings.Lines(string(mounts)) {
		fields := strings.Fields(line)
		switch dir, options := fields[1], strings.Split(fields[3], ","); fields[2] {
		case "cgroup2":
			available, err := os.ReadFile(filepath.Join(dir, "cgroup.controllers"))
			if err == nil && hasControllers(strings.Fields(string(available))) {
				return cgroups{version: 2, mounts: []string{dir}}, nil
			}
		case "cgroup":
			v1.mounts, found = append(v1.mounts, dir), append(found, options...)
		}
	}
	if !hasControllers(found) {
		return cgroups{}, errors.New("no cgroup hierarchy has the cpu, memory and pids controllers; mount cgroup2 on /sys/fs/cgroup")
	}
	return v1, nil
}

func hasControllers(available []string) bool {
	return !slices.ContainsFunc(controllers, func(name string) bool { return !slices.Contains(available, name) })
}

// jailerArgs limits a VMM to its guest's size, with room for the VMM itself,
// for page tables and for the writing of a snapshot.
func (c cgroups) jailerArgs(spec vmm.Spec) []string {
	const period = 100_000 // microseconds
	memory := int64(spec.MemoryMiB+spec.MemoryMiB/16+128) << 20
	quota := (spec.VCPU + 1) * period
	limits := []string{fmt.Sprintf("memory.max=%d", memory), fmt.Sprintf("cpu.max=%d %d", quota, period)}
	if c.version == 1 {
		limits = []string{fmt.Sprintf("memory.limit_in_bytes=%d", memory), fmt.Sprintf("cpu.cfs_quota_us=%d", quota)}
	}
	args := []string{"--cgroup-version", fmt.Sprint(c.version), "--parent-cgroup", parentCgroup}
	for _, limit := range append(limits, fmt.Sprintf("pids.max=%d", spec.VCPU+64)) {
		args = append(args, "--cgroup", limit)
	}
	return args
}

// remove removes the cgroups of a VM whose process has ended.
func (c cgroups) remove(id string) error {
	for _, mount := range c.mounts {
		dir := filepath.Join(mount, parentCgroup, id)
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
