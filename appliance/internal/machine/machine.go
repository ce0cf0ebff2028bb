package machine

import (
	"context"
	"errors"
	"fmt"
	"os"
	"sync"
	"time"

	"github.com/ingle-sh/ingle/appliance/internal/agent"
	"github.com/ingle-sh/ingle/appliance/internal/network"
	"github.com/ingle-sh/ingle/appliance/internal/snapshot"
	"github.com/ingle-sh/ingle/appliance/internal/vmm"
	"github.com/ingle-sh/ingle/guest/protocol"
)

const (
	// vmmTimeout bounds a call to the VMM that moves no memory.
	vmmTimeout = 2 * time.Minute
	// flushTimeout is how long a guest gets to flush its disk. One that has
	// wrecked its agent is paused or restarted all the same.
	flushTimeout = 30 * time.Second
	// BootTimeout is how long a guest gets from a cold boot to its first answer.
	BootTimeout = 5 * time.Minute

	maxKeys = 8
)

// Machine is a guest that has a VMM process. One owner at a time calls its
// methods; Agent and Process are for anyone.
type Machine struct {
	Net   *network.Namespace
	Agent *agent.Client

	host    *Host
	spec    Spec
	vm      *holdable
	keys    []string
	release sync.Once
}

func (h *Host) newMachine(spec Spec, vm vmm.VM, net *network.Namespace, keys []string) *Machine {
	if len(keys) > maxKeys {
		// The agent has long been silent, and most likely holds the oldest.
		keys = append(keys[:maxKeys-1], keys[len(keys)-1])
	}
	return &Machine{Net: net, Agent: agent.New(net.DialAgent, keys), host: h, spec: spec, vm: &holdable{VM: vm}, keys: keys}
}

// Keys returns what Host.Adopt will need. Record it before Run.
func (m *Machine) Keys() []string { return m.keys }

// Process returns the VMM's process.
func (m *Machine) Process() *vmm.Process { return m.vm.Process() }

// Run lets the guest run, unless it does already.
func (m *Machine) Run(ctx context.Context) error {
	ctx, cancel := context.WithTimeout(ctx, vmmTimeout)
	defer cancel()
	return m.Process().Explain(m.vm.Run(ctx))
}

// Freeze stops the guest until Run.
func (m *Machine) Freeze(ctx context.Context) error {
	ctx, cancel := context.WithTimeout(ctx, vmmTimeout)
	defer cancel()
	return m.vm.Freeze(ctx)
}

// MoveTo renames the guest's Home, not yet durably.
func (m *Machine) MoveTo(home snapshot.Home) error {
	if err := os.Rename(string(m.spec.Home), string(home)); err != nil {
		return err
	}
	m.spec.Home = home
	return nil
}

// Identify gives a running guest its identity, waiting for its agent for up to
// patience. It returns the agent's warning, if any.
func (m *Machine) Identify(ctx context.Context, id protocol.Identity, patience time.Duration) (string, error) {
	ctx, cancel := m.Process().Bound(ctx)
	defer cancel()
	ctx, cancel = context.WithTimeoutCause(ctx, patience, fmt.Errorf("%w after %s", agent.ErrUnreachable, patience))
	defer cancel()
	defer m.host.spares.standBack()()
	id.Trust = m.host.Trust
	warning, err := m.Agent.Identify(ctx, id)
	if err != nil {
		return "", m.Process().Explain(err)
	}
	m.keys = m.keys[:1]
	return warning, nil
}

// Halt ends the guest's processes and flushes its disk.
func (m *Machine) Halt(ctx context.Context) error {
	ctx, cancel := context.WithTimeoutCause(ctx, flushTimeout, agent.ErrUnreachable)
	defer cancel()
	return m.Agent.Halt(ctx)
}

// Flush flushes the guest's disk.
func (m *Machine) Flush(ctx context.Context) error {
	ctx, cancel := context.WithTimeoutCause(ctx, flushTimeout, agent.ErrUnreachable)
	defer cancel()
	return m.Agent.Sync(ctx)
}

// Stage freezes the guest and stages its state in its Home. Flush comes before
// it, and Stop and snapshot.Home.Publish after. After an error the guest runs on.
func (m *Machine) Stage(ctx context.Context) error {
	return m.save(ctx, func(ctx context.Context, pins snapshot.Pins) error {
		if err := m.vm.Freeze(ctx); err != nil {
			return err
		}
		return m.spec.Home.Stage(ctx, m.vm, pins)
	})
}

// Capture makes home a copy of the guest, which runs on. Flush comes before it.
func (m *Machine) Capture(ctx context.Context, home snapshot.Home) error {
	return m.save(ctx, func(ctx context.Context, pins snapshot.Pins) error { return home.Capture(ctx, m.spec.Home, m.vm, pins) })
}

func (m *Machine) save(ctx context.Context, write func(context.Context, snapshot.Pins) error) error {
	ctx, cancel := m.Process().Bound(ctx)
	defer cancel()
	guest, err := m.spec.Home.Guest()
	if err != nil {
		return err
	}
	// A slow disk is taken to write 10 MiB a second.
	mib := int64(m.spec.Size.MemoryMiB) + m.spec.Home.StoredBytes()>>20
	ctx, cancel = context.WithTimeout(ctx, vmmTimeout+time.Duration(mib)*100*time.Millisecond)
	defer cancel()
	err = write(ctx, snapshot.Pins{VMM: m.Process().Info, Guest: guest.Manifest, RootSHA256: m.spec.RootSHA256, Size: m.spec.Size, AgentKeys: m.keys})
	if err != nil {
		return errors.Join(err, m.Continue(context.WithoutCancel(ctx)))
	}
	return nil
}

// LimitDisk limits the guest's disk. Zero lifts the limit.
func (m *Machine) LimitDisk(ctx context.Context, mibPerSecond int) error {
	ctx, cancel := context.WithTimeout(ctx, vmmTimeout)
	defer cancel()
	return m.vm.LimitDisk(ctx, int64(mibPerSecond)<<20)
}

// Continue undoes Stage, however far it got, and lets the guest run.
func (m *Machine) Continue(ctx context.Context) error {
	// A staged state must never outlast a write to the disk.
	if err := m.spec.Home.Abandon(); err != nil {
		return err
	}
	return m.Run(ctx)
}

// Stop kills the VMM and removes all that it held. The Home stays. Only the
// first of the calls to Stop and Leave does anything.
func (m *Machine) Stop() error {
	m.Agent.Close()
	var err error
	m.release.Do(func() {
		if err = m.Process().Kill(); err == nil {
			m.host.returnUID(m.Process().UID)
		}
		m.close()
		err = errors.Join(err, m.host.Driver.Remove(m.spec.ID))
	})
	return err
}

// Leave lets go of the machine, which runs on.
func (m *Machine) Leave() {
	m.Agent.Close()
	m.release.Do(m.close)
}

func (m *Machine) close() {
	m.Process().Close()
	_ = m.Net.Close()
}
