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
	dir, err := d.Create(spare)
	if err == nil {
		err = d.launch(ctx, dir, id, vmm.Spec{UID: uid, Net: net})
	}
	if err != nil {
		return "", errors.Join(err, d.Remove(spare))
	}
	return spare, nil
}

// launch leaves a Firecracker that waits for its first call.
func (d *Driver) launch(ctx context.Context, dir, id string, spec vmm.Spec) error {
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
		return err
	}
	defer process.Close()
	j := jail(filepath.Join(dir, filepath.Base(d.programs.Firecracker), id))
	return process.Explain(newVM(j, process).awaitAPI(ctx))
}

// claim makes a spare the VM of spec. It fails with vmm.ErrGone, and leaves nothing, if the spare is of no use.
func (d *Driver) claim(spare string, spec vmm.Spec) (*vm, error) {
	if spare == "" {
		return nil, vmm.ErrGone
	}
	if err := os.Rename(d.Of(spare), d.Of(spec.ID)); err != nil {
		return nil, errors.Join(err, d.Remove(spare))
	}
	v, err := d.adopt(spec.ID)
	if err != nil {
		return nil, errors.Join(err, d.Remove(spec.ID))
	}
	err = errors.Join(v.process.Resize(d.Of(spec.ID), spec.MemoryMiB), d.cgroups.Limit(v.jail.id(), d.cgroups.Limits(spec, ownMiB)), v.jail.furnish(spec))
	if err != nil {
		v.process.Close()
		return nil, fmt.Errorf("furnish the jail: %w", err)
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
