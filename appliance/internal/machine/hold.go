package machine

import (
	"context"
	"io"
	"sync"

	"github.com/ingle-sh/ingle/appliance/internal/sparse"
	"github.com/ingle-sh/ingle/appliance/internal/vmm"
)

// Hold freezes the guest until Release, whatever its owner does meanwhile.
// Unlike the other methods, these two are for anyone.
func (m *Machine) Hold(ctx context.Context) error {
	ctx, cancel := context.WithTimeout(ctx, vmmTimeout)
	defer cancel()
	m.vm.mu.Lock()
	defer m.vm.mu.Unlock()
	if m.vm.held = true; !m.vm.mayHaveRun {
		return nil
	}
	return m.vm.VM.Freeze(ctx)
}

// Release lets the guest run, if its owner last asked for that.
func (m *Machine) Release(ctx context.Context) error {
	ctx, cancel := context.WithTimeout(ctx, vmmTimeout)
	defer cancel()
	m.vm.mu.Lock()
	defer m.vm.mu.Unlock()
	m.vm.held = false
	return m.vm.follow(ctx)
}

// holdable is a VM that puts off running while it is held.
type holdable struct {
	vmm.VM

	mu                       sync.Mutex
	held, wanted, mayHaveRun bool
}

func (h *holdable) follow(ctx context.Context) error {
	if h.held || !h.wanted {
		return nil
	}
	h.mayHaveRun = true
	return h.VM.Run(ctx)
}

func (h *holdable) Run(ctx context.Context) error {
	h.mu.Lock()
	defer h.mu.Unlock()
	h.wanted = true
	return h.follow(ctx)
}

func (h *holdable) Freeze(ctx context.Context) error {
	h.mu.Lock()
	defer h.mu.Unlock()
	h.wanted = false
	return h.VM.Freeze(ctx)
}

func (h *holdable) Save(ctx context.Context, state io.Writer, memory io.WriterAt) error {
	h.mu.Lock()
	defer h.mu.Unlock()
	return h.VM.Save(ctx, state, memory)
}

func (h *holdable) Dump(ctx context.Context, devices, changes string) (sparse.Pages, error) {
	h.mu.Lock()
	defer h.mu.Unlock()
	return h.VM.Dump(ctx, devices, changes)
}

func (h *holdable) LimitDisk(ctx context.Context, bytesPerSecond int64) error {
	h.mu.Lock()
	defer h.mu.Unlock()
	return h.VM.LimitDisk(ctx, bytesPerSecond)
}
