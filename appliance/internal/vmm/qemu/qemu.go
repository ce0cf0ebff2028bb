// Package qemu drives QEMU's microvm machine in software emulation. It needs no
// KVM, and is not a security boundary.
package qemu

import (
	"context"
	"errors"
	"fmt"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strconv"
	"strings"

	"golang.org/x/mod/semver"
	"golang.org/x/sync/errgroup"

	"github.com/ingle-sh/ingle/appliance/internal/network"
	"github.com/ingle-sh/ingle/appliance/internal/sparse"
	"github.com/ingle-sh/ingle/appliance/internal/vmm"
	"github.com/ingle-sh/ingle/guest/protocol"
)

// Name is the driver's name.
const Name = "qemu"

// AvoidCX16 keeps a kernel, and its own guests, from using CMPXCHG16B. QEMU 7.2 can
// leave garbage in the flags after it, which an interrupt then makes live, and the
// kernel panics. The CPU keeps the instruction, since programs for x86-64-v2 need it.
const AvoidCX16 = "clearcpuid=cx16"

const (
	program    = "qemu-system-x86_64"
	minVersion = "6.2"
	// A guest that is told of fast string moves uses those of single bytes, which
	// are the slowest to emulate. They still work, so earlier saved states do too.
	cpu = "max,erms=off,fsrm=off"
	// ownMiB is the memory that QEMU may use besides the guest's, half of it for translated code.
	ownMiB = 512

	// Files in a VM's directory.
	socketFile = "qmp.sock"
	memoryFile = "memory"
	stateFile  = "state"
)

var versionPattern = regexp.MustCompile(`version (\d+\.\d+\.\d+)`)

// Driver runs VMs on QEMU.
type Driver struct {
	vmm.Dirs
	path    string
	info    vmm.Info
	cgroups vmm.Cgroups
	// Unconfined says why VMs get no cgroup, as in many containers. It is nil if they do.
	Unconfined error
}

// New returns a driver that keeps its VMs under dir.
func New(ctx context.Context, dir string) (*Driver, error) {
	path, err := exec.LookPath(program)
	if err != nil {
		return nil, fmt.Errorf("%s is not on PATH; install the package qemu-system-x86", program)
	}
	out, err := exec.CommandContext(ctx, path, "--version").Output()
	match := versionPattern.FindSubmatch(out)
	if err != nil || match == nil {
		return nil, errors.Join(fmt.Errorf("%s --version gave no version", path), err)
	}
	d := &Driver{Dirs: vmm.Dirs(dir), path: path, info: vmm.Info{Name: Name, Version: string(match[1]), CPU: "emulated", Emulated: true}}
	if !d.atLeast(minVersion) {
		return nil, fmt.Errorf("%s is version %s; install %s or later", path, d.info.Version, minVersion)
	}
	if d.cgroups, d.Unconfined = vmm.FindCgroups(); d.Unconfined != nil {
		d.cgroups = vmm.Cgroups{}
	}
	return d, nil
}

func (d *Driver) atLeast(version string) bool {
	return semver.Compare("v"+d.info.Version, "v"+version) >= 0
}

// Info implements vmm.Driver.
func (d *Driver) Info() vmm.Info { return d.info }

// Start implements vmm.Driver.
func (d *Driver) Start(ctx context.Context, spec vmm.Spec) (vmm.VM, error) {
	dir, err := d.Create(spec.ID)
	if err != nil {
		return nil, err
	}
	if err := provideMemory(filepath.Join(dir, memoryFile), spec); err != nil {
		return nil, err
	}
	process, err := d.launch(dir, spec)
	if err != nil {
		return nil, err
	}

	v := &vm{dir: dir, process: process}
	// The kernel takes milliseconds over a move, in which QEMU can start.
	var confining errgroup.Group
	if d.Unconfined == nil {
		confining.Go(func() error { return d.cgroups.Confine(spec.ID, process.PID, d.cgroups.Limits(spec, ownMiB)) })
	}
	err = v.session(ctx, func(m *monitor) error {
		if spec.Restore == nil {
			return nil
		}
		return load(m, spec.Restore.State)
	})
	if err = errors.Join(err, confining.Wait()); err != nil {
		err = process.Abandon(err)
		// QEMU exits on a state that it cannot load. It may also have been killed.
		if strings.Contains(err.Error(), "load of migration failed") {
			err = fmt.Errorf("%w: %w", vmm.ErrRejected, err)
		}
		return nil, err
	}
	return v, nil
}

// provideMemory gives even a cold boot a file to map privately, so that the
// changed pages are always those that are no longer the file's.
func provideMemory(path string, spec vmm.Spec) error {
	if spec.Restore != nil {
		return os.Link(spec.Restore.Memory, path)
	}
	f, err := sparse.Create(path, int64(spec.MemoryMiB)<<20, 0o444)
	if err != nil {
		return err
	}
	return f.Close()
}

// launch opens the monitor's socket itself, so that it can be dialled at once.
func (d *Driver) launch(dir string, spec vmm.Spec) (*vmm.Process, error) {
	parent, err := os.Open(dir)
	if err != nil {
		return nil, err
	}
	defer parent.Close()
	listener, err := net.ListenUnix("unix", &net.UnixAddr{Net: "unix", Name: vmm.ShortPath(parent) + "/" + socketFile})
	if err != nil {
		return nil, err
	}
	defer listener.Close()
	listener.SetUnlinkOnClose(false)
	socket, err := listener.File()
	if err != nil {
		return nil, err
	}
	defer socket.Close()

	cmd := exec.Command(d.path, d.args(dir, spec)...)
	cmd.ExtraFiles = []*os.File{socket}
	return vmm.Launch(dir, d.info, spec, cmd)
}

func (d *Driver) args(dir string, spec vmm.Spec) []string {
	option := strings.NewReplacer(",", ",,").Replace
	kernelArgs := spec.KernelArgs + " reboot=t mitigations=off " + AvoidCX16
	if spec.Restore == nil {
		// Left to calibrate its clock, a guest on a busy host hangs.
		kernelArgs += fmt.Sprintf(" tsc_early_khz=%d tsc=reliable no_timer_check", hostKHz())
	}
	args := []string{
		"-name", spec.ID, "-S", "-nodefaults", "-no-user-config", "-no-reboot", "-display", "none",
		// With a thread for each vCPU, one can run stale code while the guest's
		// kernel patches itself, and the guest panics.
		"-accel", "tcg,thread=single,tb-size=256", "-cpu", cpu, "-smp", strconv.Itoa(spec.VCPU), "-m", strconv.Itoa(spec.MemoryMiB),
		"-machine", "microvm,acpi=on,rtc=on,suppress-vmdesc=on,memory-backend=ram",
		"-object", fmt.Sprintf("memory-backend-file,id=ram,size=%dM,share=off,mem-path=%s", spec.MemoryMiB, option(filepath.Join(dir, memoryFile))),
		"-global", "migration.send-configuration=off",
		// A restored guest has no switch to tell where it is, and doing so keeps it busy for its first second.
		"-global", "migration.announce-rounds=0",
		"-global", "virtio-mmio.force-legacy=false",
		"-kernel", spec.Kernel, "-initrd", spec.Initrd, "-append", kernelArgs,
		"-chardev", "file,id=console,path=/proc/self/fd/1", "-serial", "chardev:console",
		"-chardev", "socket,id=qmp,fd=3,server=on,wait=off", "-mon", "chardev=qmp,mode=control",
		"-netdev", "tap,id=net,script=no,downscript=no,ifname=" + network.TapName,
		"-device", "virtio-net-device,netdev=net,mac=" + protocol.GuestMAC,
	}
	for _, drive := range []struct{ id, path, options string }{
		{"root", spec.Root, "readonly=on"},
		{"modules", spec.Modules, "readonly=on"},
		{"disk", spec.Disk, "cache=writeback,discard=unmap,werror=report"},
	} {
		args = append(args,
			"-drive", fmt.Sprintf("id=%s,if=none,format=raw,auto-read-only=off,file.locking=off,%s,file.filename=%s", drive.id, drive.options, option(drive.path)),
			"-device", "virtio-blk-device,drive="+drive.id)
	}
	if user := fmt.Sprintf("%d:%d", spec.UID, spec.UID); d.atLeast("9.1") {
		args = append(args, "-run-with", "user="+user)
	} else {
		args = append(args, "-runas", user)
	}
	if spec.Restore != nil {
		args = append(args, "-incoming", "defer")
	}
	return args
}

// Adopt implements vmm.Driver.
func (d *Driver) Adopt(id string) (vmm.VM, error) {
	process, err := vmm.Find(d.Of(id), d.info)
	if err != nil {
		return nil, err
	}
	return &vm{dir: d.Of(id), process: process}, nil
}

// Remove implements vmm.Driver.
func (d *Driver) Remove(id string) error { return d.Clear(id, d.cgroups) }
