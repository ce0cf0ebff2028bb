// Package machine runs one guest: a VM, its network namespace and its agent.
package machine

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"math/rand/v2"
	"sync"
	"syscall"

	"github.com/ingle-sh/ingle/appliance/api"
	"github.com/ingle-sh/ingle/appliance/internal/agent"
	"github.com/ingle-sh/ingle/appliance/internal/network"
	"github.com/ingle-sh/ingle/appliance/internal/snapshot"
	"github.com/ingle-sh/ingle/appliance/internal/vmm"
	"github.com/ingle-sh/ingle/guest/bundle"
	"github.com/ingle-sh/ingle/guest/protocol"
)

// VMMs run as users from a range that neither distributions nor systemd give out.
const (
	firstUID = 1_900_000_000
	uidCount = 1 << 24
)

// A panic ends the VM at once, so that the appliance sees it.
const kernelArgs = "console=ttyS0 quiet panic=-1 "

// Host starts and adopts machines.
type Host struct {
	Driver vmm.Driver
	// Guest is what cold boots use. It is on the file system of every Home.
	Guest bundle.Bundle
	// Trust holds the PEM certificates that every guest trusts.
	Trust []string

	spares spares

	mu   sync.Mutex
	uids map[int]bool
}

// Spec describes a machine.
type Spec struct {
	ID         string
	Home       snapshot.Home
	Size       api.Size
	RootSHA256 string
	Boot       protocol.Boot
}

// Boot readies a cold boot from the Home's disk, and drops its saved memory.
// No vCPU runs before Machine.Run.
func (h *Host) Boot(ctx context.Context, spec Spec) (*Machine, error) {
	if err := spec.Home.DropMemory(); err != nil {
		return nil, err
	}
	if err := errors.Join(spec.Home.SetGuest(h.Guest), spec.Home.GrowDisk(spec.Size.DiskMiB)); err != nil {
		return nil, err
	}
	return h.start(ctx, spec, nil, nil)
}

// Restore loads the Home's saved state, and changes nothing in it. No vCPU runs
// before Machine.Run. If the disk is all that is left to boot from, the error
// is snapshot.ErrBadMemory.
func (h *Host) Restore(ctx context.Context, spec Spec) (*Machine, error) {
	manifest, err := spec.Home.Load(h.Driver.Info())
	if err != nil {
		return nil, err
	}
	m, err := h.start(ctx, spec, spec.Home.Saved(), manifest.AgentKeys)
	if errors.Is(err, vmm.ErrRejected) {
		err = fmt.Errorf("%w: %s %s saved it, and %w", snapshot.ErrBadMemory, manifest.VMM.Name, manifest.VMM.Version, err)
	}
	return m, err
}

func (h *Host) start(ctx context.Context, spec Spec, saved *vmm.Saved, oldKeys []string) (*Machine, error) {
	guest, err := spec.Home.Guest()
	if err != nil {
		return nil, err
	}
	// An earlier VM with this ID may have resisted its removal.
	if err := h.Driver.Remove(spec.ID); err != nil {
		return nil, err
	}
	defer h.spares.standBack()()
	b, err := h.takeBerth()
	if err != nil {
		return nil, err
	}
	ctx, cancel := context.WithTimeout(ctx, vmmTimeout)
	defer cancel()
	vm, err := h.Driver.Start(ctx, vmm.Spec{
		ID: spec.ID, UID: b.uid, VCPU: spec.Size.VCPU, MemoryMiB: spec.Size.MemoryMiB,
		Kernel: guest.Path(bundle.KernelFile), Initrd: guest.Path(bundle.InitrdFile), KernelArgs: kernelArgs + spec.Boot.KernelArg(),
		Root: spec.Home.Root(), Modules: guest.Path(bundle.ModulesFile), Disk: spec.Home.Disk(),
		Restore: saved, Net: b.net, Spare: b.spare,
	})
	if err != nil {
		b.spare = "" // Start has used it up
		return nil, errors.Join(err, h.Driver.Remove(spec.ID), h.vacate(b))
	}
	return h.newMachine(spec, vm, b.net, append([]string{agent.NewKey()}, oldKeys...)), nil
}

// Adopt returns a machine that an earlier process started, or vmm.ErrGone.
// keys are what its Keys returned.
func (h *Host) Adopt(spec Spec, keys []string) (*Machine, error) {
	vm, err := h.Driver.Adopt(spec.ID)
	if err != nil {
		return nil, err
	}
	net, err := network.OfProcess(vm.Process().PID)
	if err != nil {
		vm.Process().Close()
		if errors.Is(err, fs.ErrNotExist) || errors.Is(err, syscall.ESRCH) {
			err = vmm.ErrGone
		}
		return nil, err
	}
	h.takeUID(vm.Process().UID)
	m := h.newMachine(spec, vm, net, keys)
	m.vm.mayHaveRun = true
	return m, nil
}

// takeUID reserves uid or, if that is zero, a free one. Drawing it at random
// keeps appliances that share a host apart too.
func (h *Host) takeUID(uid int) int {
	h.mu.Lock()
	defer h.mu.Unlock()
	if h.uids == nil {
		h.uids = map[int]bool{}
	}
	for uid == 0 {
		if drawn := firstUID + rand.IntN(uidCount); !h.uids[drawn] {
			uid = drawn
		}
	}
	h.uids[uid] = true
	return uid
}

func (h *Host) returnUID(uid int) {
	h.mu.Lock()
	defer h.mu.Unlock()
	delete(h.uids, uid)
}
