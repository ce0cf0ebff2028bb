package firecracker

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"

	"github.com/google/uuid"

	"github.com/ingle-sh/ingle/appliance/internal/vmm"
)

// A jail is made before its guest is known, and a cgroup cannot be renamed. So a
// jail has an ID of its own, and becomes a VM's by the rename of the directory
// that the jailer made it in: VM/PROGRAM/JAIL/root.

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

// jail is the directory that the jailer made.
type jail string

func (j jail) id() string   { return filepath.Base(string(j)) }
func (j jail) root() string { return filepath.Join(string(j), "root") }

// Prepare implements vmm.Preparer.
func (d *Driver) Prepare(ctx context.Context, uid int, net vmm.Network) (string, error) {
	id := uuid.NewString()
	spare := vmm.SparePrefix + id
	v, err := d.launch(ctx, id, vmm.Spec{ID: spare, UID: uid, Net: net})
	if err != nil {
		return "", errors.Join(err, d.Remove(spare))
	}
	v.process.Close()
	return spare, nil
}

// obtain returns a Firecracker for spec that waits for its first call: its spare, if that still lives.
func (d *Driver) obtain(ctx context.Context, spec vmm.Spec) (*vm, error) {
	if spec.Spare != "" {
		if v, err := d.claim(spec); !errors.Is(err, vmm.ErrGone) {
			return v, err
		}
	}
	return d.launch(ctx, uuid.NewString(), spec)
}

// launch makes a jail with an ID. After an error, the VM must be removed.
func (d *Driver) launch(ctx context.Context, id string, spec vmm.Spec) (*vm, error) {
	dir, err := d.Create(spec.ID)
	if err != nil {
		return nil, err
	}
	// Launch provides the namespaces and the jailer does not fork, so the
	// process that Launch records becomes Firecracker.
	uid := strconv.Itoa(spec.UID)
	args := []string{
		"--id", id, "--exec-file", d.programs.Firecracker, "--uid", uid, "--gid", uid,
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
	v := newVM(jail(filepath.Join(dir, filepath.Base(d.programs.Firecracker), id)), process)
	if err := v.awaitAPI(ctx); err != nil {
		return nil, v.process.Abandon(err)
	}
	return v, nil
}

// claim makes its spare the VM of spec. If that has ended, it fails with vmm.ErrGone and leaves nothing.
func (d *Driver) claim(spec vmm.Spec) (*vm, error) {
	if err := os.Rename(d.Of(spec.Spare), d.Of(spec.ID)); err != nil {
		return nil, errors.Join(err, d.Remove(spec.Spare))
	}
	v, err := d.adopt(spec.ID)
	if err != nil {
		return nil, errors.Join(err, d.Remove(spec.ID))
	}
	if err := errors.Join(v.process.Resize(d.Of(spec.ID), spec.MemoryMiB), d.cgroups.Limit(v.jail.id(), d.cgroups.Limits(spec, ownMiB))); err != nil {
		return nil, v.process.Abandon(fmt.Errorf("fit a spare to its guest: %w", err))
	}
	return v, nil
}

// furnish links the VM's files into a jail in which no guest has run. Only the disk changes owner.
func (j jail) furnish(spec vmm.Spec) error {
	links := map[string]string{rootFile: spec.Root, modulesFile: spec.Modules, diskFile: spec.Disk}
	if spec.Restore != nil {
		links[loadStateFile], links[loadMemoryFile] = spec.Restore.State, spec.Restore.Memory
	} else {
		links[kernelFile], links[initrdFile] = spec.Kernel, spec.Initrd
	}
	for name, source := range links {
		if err := os.Link(source, filepath.Join(j.root(), name)); err != nil {
			return err
		}
	}
	return errors.Join(os.Chown(spec.Disk, spec.UID, spec.UID), os.Chmod(spec.Disk, 0o600))
}
