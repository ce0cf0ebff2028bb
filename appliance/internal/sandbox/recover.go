package sandbox

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/ingle-sh/ingle/appliance/api"
	"github.com/ingle-sh/ingle/appliance/internal/snapshot"
	"github.com/ingle-sh/ingle/appliance/internal/store"
	"github.com/ingle-sh/ingle/appliance/internal/vmm"
)

const interruptedDelete = "an interrupted delete was finished"

// settleTimeout is how long a recovery waits for a guest's answer.
const settleTimeout = 10 * time.Second

// Adopt takes over the VMs that an earlier process left running, and removes
// those that belong to no sandbox. It must come before anything starts a VM.
func (s *Service) Adopt(ctx context.Context) error {
	// A stray's VM and files are as its host left them only until the sweeps below.
	term := s.Fleet.Term()
	if err := s.clearStrays(ctx); store.IsUnavailable(err) {
		return err
	} else if err != nil {
		s.Log.Error("clear away files", "error", err)
	}
	active, err := s.Store.ActiveSandboxes(ctx, s.HostID)
	if err != nil {
		return err
	}
	if err := errors.Join(s.sweep(ctx, active), s.sweepUploads(ctx)); err != nil {
		return err
	}
	ids, err := s.Host.Driver.List()
	if err != nil {
		return err
	}
	for _, id := range ids {
		i := slices.IndexFunc(active, func(r *store.Sandbox) bool { return r.ID == id })
		if i >= 0 && worthAdopting(active[i]) {
			err = s.adopt(ctx, active[i], term)
		} else {
			err = s.Host.Driver.Remove(id)
		}
		if err != nil {
			return fmt.Errorf("take over VM %s: %w", id, err)
		}
	}
	return nil
}

// sweep deals with the copies that were being made or removed.
func (s *Service) sweep(ctx context.Context, active []*store.Sandbox) error {
	sandboxes, err := snapshot.WithNext(s.Dir)
	for _, id := range sandboxes {
		if !slices.ContainsFunc(active, func(r *store.Sandbox) bool { return r.ID == id && r.Incoming }) {
			err = errors.Join(err, s.home(id).Next().Remove())
		}
	}
	snapshots, listErr := snapshot.WithNext(s.SnapshotDir)
	for _, id := range snapshots {
		recorded, err := s.Store.Snapshots.Has(ctx, id)
		if err == nil && recorded {
			err = s.snapshotHome(id).Promote()
		} else if err == nil {
			err = s.snapshotHome(id).Next().Remove()
		}
		listErr = errors.Join(listErr, err)
	}
	return errors.Join(err, listErr)
}

// worthAdopting reports whether a sandbox's VM may hold work. While the memory
// counts as saved, no vCPU has run since the save.
func worthAdopting(r *store.Sandbox) bool {
	return r.State != api.SandboxCreating && r.State != api.SandboxDeleting && !r.Incoming && !r.MemorySaved && len(r.AgentKeys) > 0
}

func (s *Service) adopt(ctx context.Context, r *store.Sandbox, term int64) error {
	o, release, err := s.claim(ctx, r.ID)
	if err != nil {
		return err
	}
	defer release()
	o.record = r
	m, err := s.Host.Adopt(o.machineSpec(), r.AgentKeys)
	if errors.Is(err, vmm.ErrGone) {
		return s.Host.Driver.Remove(r.ID)
	}
	if err != nil {
		return err
	}
	if err := o.attach(ctx, m, term); err != nil {
		m.Leave()
		return err
	}
	return nil
}

// Recover finishes or undoes, in the background, what an earlier process left
// half done, and starts the timers. Calls on those sandboxes wait for it.
func (s *Service) Recover(ctx context.Context) error {
	active, err := s.Store.ActiveSandboxes(ctx, s.HostID)
	if err != nil {
		return err
	}
	for _, r := range active {
		s.capacity.follow(r)
		if err := s.inBackground(ctx, r, func(ctx context.Context, o *owner) error { return o.recover(ctx) }); err != nil {
			return err
		}
	}
	if err := s.enter(); err != nil {
		return err
	}
	s.work.Add(1)
	go s.keepTime()
	go s.putAllAway()
	s.startChores()
	return nil
}

func (o *owner) recover(ctx context.Context) error {
	// An adopted VM that has ended since may have had its sandbox settled already,
	// so this also brings the record up to date.
	lasting, down := context.WithoutCancel(ctx), o.guest() == nil
	if err := o.save(lasting, func(r *store.Sandbox) { r.MeteredAt = when(!down, r.MeteredAt) }); err != nil {
		return err
	}
	switch state := o.record.State; {
	case state == api.SandboxCreating:
		return o.create(ctx, nil)
	case state == api.SandboxDeleting:
		return o.delete(lasting, interruptedDelete)
	case state == api.SandboxRunning || !state.Settled():
		return errors.Join(o.settle(lasting), o.putAway(lasting))
	}
	return nil
}

// settle takes a sandbox from wherever a change left it to a settled state that
// is true of the host.
func (o *owner) settle(ctx context.Context) error {
	switch r := o.record; {
	case r.Incoming:
		return o.unlessSettled(o.receive(ctx))
	case r.State == api.SandboxCreating:
		return o.fail(ctx, errors.New("its create was interrupted"))
	case r.State == api.SandboxRestarting:
		return o.unlessSettled(o.finishRestart(ctx))
	case r.MemorySaved:
		if err := o.detach(); err != nil {
			return err
		}
		if r.State == api.SandboxResuming {
			return o.unlessSettled(o.recovering(ctx, o.restore(ctx)))
		}
		return o.setState(ctx, api.SandboxPaused, r.Message)
	case o.alive():
		// A VMM that will not run on is of no more use than one that has ended.
		err := o.guest().machine.Continue(ctx)
		for tries := 1; err != nil && tries < 3 && o.alive(); tries++ {
			time.Sleep(time.Second)
			err = o.guest().machine.Continue(ctx)
		}
		if err != nil {
			return o.stop(ctx, err.Error())
		}
		if r.State != api.SandboxRunning {
			if err := o.setState(ctx, api.SandboxRunning, ""); err != nil {
				return err
			}
		}
		// It may have been frozen, or have missed an update. The next command
		// tries again if it does not answer now.
		_ = o.identify(ctx, settleTimeout)
		return nil
	case r.State == api.SandboxPausing && o.home.Staged():
		return o.notePause(ctx, r.Message)
	case o.guest() != nil:
		return o.stop(ctx, o.guest().machine.Process().Explain(errors.New("its VM ended")).Error())
	}
	return o.stop(ctx, "its VM ended while the appliance was down, or its host lost power")
}

// unlessSettled drops the failure of a start that is on record, and is not the caller's.
func (o *owner) unlessSettled(err error) error {
	if o.record.State.Settled() {
		return nil
	}
	return err
}
