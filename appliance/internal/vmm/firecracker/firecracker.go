// Package firecracker drives Firecracker under its jailer: each VM has its own
// user, cgroup, chroot, and network and PID namespaces.
package firecracker

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"

	"github.com/ingle-sh/ingle/appliance/internal/vmm"
)

// Name is the driver's name.
const Name = "firecracker"

// ownMiB is the memory that Firecracker may use besides the guest's.
const ownMiB = 128

// Files in a jail. A saved state records the drives' paths, so those cannot change.
const (
	socketFile     = "run/firecracker.socket"
	kernelFile     = "vmlinux"
	initrdFile     = "initrd"
	rootFile       = "root.img"
	modulesFile    = "modules.img"
	diskFile       = "disk.img"
	loadStateFile  = "load.state"
	loadMemoryFile = "load.memory"
	saveStateFile  = "save.state"
	saveMemoryFile = "save.memory"
)

// Driver runs VMs on Firecracker.
type Driver struct {
	vmm.Dirs
	programs Programs
	cgroups  vmm.Cgroups
	info     vmm.Info
}

// New returns a driver that keeps its jails under dir.
func New(dir string, programs Programs) (*Driver, error) {
	cgroups, err := vmm.FindCgroups()
	if err != nil {
		return nil, err
	}
	cpu, err := hostCPU()
	if err != nil {
		return nil, err
	}
	info := vmm.Info{Name: Name, Version: programs.Version, CPU: cpu.identity}
	return &Driver{Dirs: vmm.Dirs(dir), programs: programs, cgroups: cgroups, info: info}, nil
}

// Info implements vmm.Driver.
func (d *Driver) Info() vmm.Info { return d.info }

// Start implements vmm.Driver.
func (d *Driver) Start(ctx context.Context, spec vmm.Spec) (vmm.VM, error) {
	dir, err := d.Create(spec.ID)
	if err != nil {
		return nil, err
	}
	jail := filepath.Join(dir, filepath.Base(d.programs.Firecracker), spec.ID, "root")
	if err := furnish(jail, spec); err != nil {
		return nil, fmt.Errorf("furnish the jail: %w", err)
	}

	// Launch provides the namespaces and the jailer does not fork, so the
	// process that Launch records becomes Firecracker.
	uid := strconv.Itoa(spec.UID)
	args := []string{
		"--id", spec.ID, "--exec-file", d.programs.Firecracker, "--uid", uid, "--gid", uid,
		"--chroot-base-dir", dir, "--resource-limit", "no-file=4096",
		"--cgroup-version", strconv.Itoa(d.cgroups.Version), "--parent-cgroup", vmm.ParentCgroup,
	}
	for _, limit := range d.cgroups.Limits(spec, ownMiB) {
		args = append(args, "--cgroup", limit)
	}
	args = append(args, "--", "--level", "Warning")
	process, err := vmm.Launch(dir, d.info, spec, exec.Command(d.programs.Jailer, args...))
	if err != nil {
		return nil, err
	}

	v := newVM(jail, process)
	if err := v.prepare(ctx, spec); err != nil {
		err = errors.Join(process.Explain(err), process.Kill())
		process.Close()
		return nil, err
	}
	return v, nil
}

// furnish links the VM's files into its jail. Only the disk changes owner.
func furnish(jail string, spec vmm.Spec) error {
	if err := os.MkdirAll(jail, 0o700); err != nil {
		return err
	}
	links := map[string]string{rootFile: spec.Root, modulesFile: spec.Modules, diskFile: spec.Disk}
	if spec.Restore != nil {
		links[loadStateFile], links[loadMemoryFile] = spec.Restore.State, spec.Restore.Memory
	} else {
		links[kernelFile], links[initrdFile] = spec.Kernel, spec.Initrd
	}
	for name, source := range links {
		if err := os.Link(source, filepath.Join(jail, name)); err != nil {
			return err
		}
	}
	return errors.Join(os.Chown(spec.Disk, spec.UID, spec.UID), os.Chmod(spec.Disk, 0o600))
}

// Adopt implements vmm.Driver.
func (d *Driver) Adopt(id string) (vmm.VM, error) {
	process, err := vmm.Find(d.Of(id), d.info)
	if err != nil {
		return nil, err
	}
	// The jail is under the name that the program had when the VM started.
	entries, err := os.ReadDir(d.Of(id))
	for _, entry := range entries {
		if entry.IsDir() {
			return newVM(filepath.Join(d.Of(id), entry.Name(), id, "root"), process), nil
		}
	}
	process.Close()
	return nil, errors.Join(fmt.Errorf("%s holds no jail", d.Of(id)), err)
}

// Remove implements vmm.Driver.
func (d *Driver) Remove(id string) error {
	if err := d.Kill(id); err != nil {
		return err
	}
	if err := d.cgroups.Remove(id); err != nil {
		return err
	}
	return os.RemoveAll(d.Of(id))
}
