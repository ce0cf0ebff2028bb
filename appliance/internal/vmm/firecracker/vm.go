package firecracker

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"os"
	"time"

	"golang.org/x/sys/unix"

	"github.com/ingle-sh/ingle/appliance/internal/network"
	"github.com/ingle-sh/ingle/appliance/internal/sparse"
	"github.com/ingle-sh/ingle/appliance/internal/vmm"
	"github.com/ingle-sh/ingle/guest/protocol"
)

const kernelArgs = " reboot=k i8042.noaux i8042.nomux i8042.dumbkbd swiotlb=noforce"

type vm struct {
	jail    jail
	process *vmm.Process
	api     client
	// loaded says that it is known to need no boot.
	loaded bool
}

func newVM(j jail, process *vmm.Process) *vm {
	return &vm{jail: j, process: process, api: newClient(j.root())}
}

func (v *vm) Process() *vmm.Process { return v.process }

// configure takes a new process to the point where Run starts its vCPUs.
func (v *vm) configure(ctx context.Context, spec vmm.Spec) error {
	if err := v.jail.furnish(spec); err != nil {
		return fmt.Errorf("furnish the jail: %w", err)
	}
	if spec.Restore != nil {
		return v.load(ctx)
	}
	for _, step := range []struct {
		path string
		body any
	}{
		{"/machine-config", machineConfig{VCPUCount: spec.VCPU, MemSizeMiB: spec.MemoryMiB, TrackDirtyPages: true}},
		{"/boot-source", bootSource{KernelImagePath: kernelFile, InitrdPath: initrdFile, BootArgs: spec.KernelArgs + kernelArgs}},
		{"/drives/root", drive{ID: "root", Path: rootFile, ReadOnly: true}},
		{"/drives/modules", drive{ID: "modules", Path: modulesFile, ReadOnly: true}},
		// Without Writeback, a guest's fsync never reaches the host's disk.
		{"/drives/disk", drive{ID: "disk", Path: diskFile, CacheType: "Writeback"}},
		{"/network-interfaces/eth0", networkInterface{ID: "eth0", HostDevName: network.TapName, GuestMAC: protocol.GuestMAC}},
	} {
		if err := v.api.call(ctx, http.MethodPut, step.path, step.body, nil); err != nil {
			return err
		}
	}
	return nil
}

func (v *vm) awaitAPI(ctx context.Context) error {
	ctx, cancel := v.process.Bound(ctx)
	defer cancel()
	for wait := 500 * time.Microsecond; ; wait = min(wait+wait/16, 50*time.Millisecond) {
		if conn, err := vmm.DialIn(ctx, v.jail.root(), socketFile); err == nil {
			return conn.Close()
		}
		select {
		case <-ctx.Done():
			return fmt.Errorf("start Firecracker: %w", context.Cause(ctx))
		case <-time.After(wait):
		}
	}
}

func (v *vm) load(ctx context.Context) error {
	err := v.api.call(ctx, http.MethodPut, "/snapshot/load", snapshotLoad{
		SnapshotPath:    loadStateFile,
		MemBackend:      memoryBackend{Type: "File", Path: loadMemoryFile},
		TrackDirtyPages: true,
	}, nil)
	if fault, ok := errors.AsType[*fault](err); ok && !fault.lackedResources() {
		return fmt.Errorf("%w: %w", vmm.ErrRejected, err)
	}
	v.loaded = err == nil
	return err
}

func (v *vm) Run(ctx context.Context) error {
	var instance instanceInfo
	if !v.loaded {
		if err := v.api.call(ctx, http.MethodGet, "/", nil, &instance); err != nil {
			return err
		}
	}
	switch instance.State {
	case stateRunning:
		return nil
	case stateNotStarted:
		return v.api.call(ctx, http.MethodPut, "/actions", action{Type: "InstanceStart"}, nil)
	}
	return v.api.call(ctx, http.MethodPatch, "/vm", vmState{State: "Resumed"}, nil)
}

func (v *vm) Freeze(ctx context.Context) error {
	return v.api.call(ctx, http.MethodPatch, "/vm", vmState{State: "Paused"}, nil)
}

func (v *vm) LimitDisk(ctx context.Context, bytesPerSecond int64) error {
	// A bucket of no size lifts the limit.
	limit := driveLimit{ID: "disk"}
	limit.RateLimiter.Bandwidth = tokenBucket{Size: bytesPerSecond, RefillMS: 1000}
	return v.api.call(ctx, http.MethodPatch, "/drives/disk", limit, nil)
}

func (v *vm) Save(ctx context.Context, state io.Writer, memory io.WriterAt) error {
	return v.snapshot(ctx, func(saved, diff *os.File) error {
		if _, err := io.Copy(state, io.LimitReader(saved, vmm.MaxStateBytes)); err != nil {
			return err
		}
		return sparse.Overlay(memory, diff)
	})
}

// Dump links the very files that it has checked.
func (v *vm) Dump(ctx context.Context, devices, changes string) (pages sparse.Pages, err error) {
	err = v.snapshot(ctx, func(saved, diff *os.File) (err error) {
		link := func(f *os.File, path string) error {
			return os.NewSyscallError("link "+path, unix.Linkat(unix.AT_FDCWD, vmm.ShortPath(f), unix.AT_FDCWD, path, unix.AT_SYMLINK_FOLLOW))
		}
		pages, err = sparse.Allocated(diff, int64(v.process.MemoryMiB)<<20)
		return errors.Join(err, link(saved, devices), link(diff, changes))
	})
	return pages, err
}

// snapshot leaves the diff in the jail. Firecracker forgets which pages were dirty
// at each snapshot, but adds to an existing diff, which so covers every change
// since the start.
func (v *vm) snapshot(ctx context.Context, use func(state, diff *os.File) error) error {
	err := v.api.call(ctx, http.MethodPut, "/snapshot/create",
		snapshotCreate{Type: "Diff", SnapshotPath: saveStateFile, MemFilePath: saveMemoryFile}, nil)
	if err != nil {
		return err
	}
	state, err := v.openOutput(saveStateFile, vmm.MaxStateBytes)
	if err != nil {
		return err
	}
	defer state.Close()
	diff, err := v.openOutput(saveMemoryFile, int64(v.process.MemoryMiB)<<20)
	if err != nil {
		return err
	}
	defer diff.Close()
	return use(state, diff)
}

// openOutput opens a file that the jailed process claims to have written.
func (v *vm) openOutput(name string, limit int64) (*os.File, error) {
	f, err := vmm.OpenIn(v.jail.root(), name, os.O_RDONLY)
	if err != nil {
		return nil, err
	}
	if info, err := f.Stat(); err != nil || !info.Mode().IsRegular() || info.Size() > limit {
		return nil, errors.Join(fmt.Errorf("%s is not a regular file of at most %d bytes", f.Name(), limit), err, f.Close())
	}
	return f, nil
}
