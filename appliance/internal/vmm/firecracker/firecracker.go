// Package firecracker drives Firecracker under its jailer: each VM has its own
// user, cgroup, chroot, and network and PID namespaces.
package firecracker

import (
	"context"

	"github.com/ingle-sh/ingle/appliance/internal/vmm"
)

// Name is the driver's name.
const Name = "firecracker"

// ownMiB is the memory that Firecracker may use besides the guest's.
const ownMiB = 128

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
	v, err := d.obtain(ctx, spec)
	if err != nil {
		return nil, err
	}
	if err := v.configure(ctx, spec); err != nil {
		return nil, v.process.Abandon(err)
	}
	return v, nil
}

// Adopt implements vmm.Driver.
func (d *Driver) Adopt(id string) (vmm.VM, error) {
	v, err := d.adopt(id)
	if err != nil {
		return nil, err
	}
	return v, nil
}

func (d *Driver) adopt(id string) (*vm, error) {
	process, err := vmm.Find(d.Of(id), d.info)
	if err != nil {
		return nil, err
	}
	// It is under the name that the program had when it was made.
	j, err := d.Jail(id)
	if err != nil {
		process.Close()
		return nil, err
	}
	return newVM(jail(j), process), nil
}

// Remove implements vmm.Driver.
func (d *Driver) Remove(id string) error { return d.Clear(id, d.cgroups) }
