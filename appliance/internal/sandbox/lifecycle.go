package sandbox

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/ingle-sh/ingle/appliance/api"
	"github.com/ingle-sh/ingle/appliance/internal/atomicfile"
	"github.com/ingle-sh/ingle/appliance/internal/machine"
	"github.com/ingle-sh/ingle/appliance/internal/snapshot"
	"github.com/ingle-sh/ingle/appliance/internal/store"
)

// wake makes the sandbox run, with a guest that is ready for commands.
func (o *owner) wake(ctx context.Context) error {
	if o.record.State == api.SandboxRunning {
		if o.peek(o.slot).ready {
			return nil
		}
		return o.silent(o.identify(ctx, answerTimeout))
	}
	if err := o.begin(ctx, api.SandboxResuming); err != nil {
		return err
	}
	if !o.record.MemorySaved {
		return o.recovering(ctx, o.boot(ctx, "booted from its disk after it stopped: "+o.record.Message))
	}
	return o.recovering(ctx, o.restore(ctx))
}

// begin records the start of a change that leaves the sandbox running, if it may run.
func (o *owner) begin(ctx context.Context, state api.SandboxState) error {
	if o.stopping.Load() {
		return errClosing
	}
	if over := o.Rates.overBudget(o.record, store.Now()); over != nil {
		return over
	}
	if err := o.makeRoom(ctx); err != nil {
		return err
	}
	message := o.record.Message
	if state == api.SandboxRestarting {
		message = ""
	}
	err := o.setState(ctx, state, message)
	o.capacity.follow(o.record)
	return err
}

// recovering settles a sandbox whose start has failed, and explains the failure.
func (o *owner) recovering(ctx context.Context, failure error) error {
	switch {
	case failure == nil:
		return nil
	case o.record.MemorySaved:
		if errors.Is(failure, snapshot.ErrBadDisk) {
			failure = o.badDisk(ctx, failure)
		}
		return errors.Join(failure, o.detach(), o.setState(ctx, api.SandboxPaused, o.record.Message))
	case o.alive() && o.guest().machine.Run(ctx) == nil:
		// Its processes may be alive, and only their owner may give them up.
		return errors.Join(o.silent(failure), o.setState(ctx, api.SandboxRunning, ""))
	}
	return errors.Join(
		api.Errorf(api.CodeGuestFailed, "sandbox %s did not start, and its disk is kept: %v", o.record.Name, failure),
		o.stop(ctx, failure.Error()))
}

// silent explains a running guest that does not answer.
func (o *owner) silent(err error) error {
	if err == nil {
		return nil
	}
	return api.Errorf(api.CodeGuestFailed, "sandbox %s is running, but %v\nA restart keeps its disk", o.record.Name, err)
}

// restore continues the saved guest or, if its memory is of no use, boots its disk.
func (o *owner) restore(ctx context.Context) error {
	failure := o.turns.run(ctx, func() error {
		m, err := o.Host.Restore(ctx, o.machineSpec())
		if err != nil {
			return err
		}
		return o.run(ctx, m, answerTimeout, "")
	})
	if !errors.Is(failure, snapshot.ErrBadMemory) {
		return failure
	}
	o.Log.WarnContext(ctx, "booting a sandbox without its saved memory", "sandbox", o.record.Name, "cause", failure)
	err := o.save(ctx, func(r *store.Sandbox) {
		r.MemorySaved = false
		loseProcesses(r, "could not be restored")
	})
	if err != nil {
		return err
	}
	return o.boot(ctx, "booted from its disk, without its processes: "+failure.Error())
}

// boot starts the sandbox from its disk. The record must claim no saved memory.
func (o *owner) boot(ctx context.Context, message string) error {
	o.forgetProcesses("booted again")
	if err := o.home.TakeRoot(o.record.Origin.Moves); err != nil {
		return err
	}
	return o.turns.run(ctx, func() error {
		m, err := o.Host.Boot(ctx, o.machineSpec())
		if err != nil {
			return err
		}
		return o.run(ctx, m, machine.BootTimeout, message)
	})
}

// run takes a machine whose vCPUs have not run to a running sandbox.
func (o *owner) run(ctx context.Context, m *machine.Machine, patience time.Duration, message string) error {
	guest, err := o.home.Guest()
	if err == nil {
		err = o.attach(ctx, m, o.Fleet.Term())
	}
	if err != nil {
		return errors.Join(err, m.Stop())
	}
	// Once a vCPU has run, the saved memory no longer matches the disk.
	err = o.save(ctx, func(r *store.Sandbox) {
		r.MemorySaved, r.AgentKeys, r.Epoch, r.GuestID = false, m.Keys(), r.Epoch+1, guest.ID()
	})
	if err != nil {
		// The sandbox may be another host's by now, so this guest must never run.
		return errors.Join(err, o.detach())
	}
	if err := m.Run(ctx); err != nil {
		return err
	}
	if err := o.identify(ctx, patience); err != nil {
		return err
	}
	return o.setState(ctx, api.SandboxRunning, message)
}

func (o *owner) restart(ctx context.Context) error {
	if err := o.begin(ctx, api.SandboxRestarting); err != nil {
		return err
	}
	return o.finishRestart(ctx)
}

func (o *owner) finishRestart(ctx context.Context) error {
	o.forgetProcesses("was restarted")
	if o.alive() {
		if err := o.guest().machine.Halt(ctx); err != nil {
			o.Log.WarnContext(ctx, "restarting a guest that did not flush its disk", "sandbox", o.record.Name, "cause", err)
		}
	}
	o.hearOut(ctx)
	if err := o.detach(); err != nil {
		return err
	}
	return o.recovering(ctx, o.boot(ctx, ""))
}

func checkDeletable(r *store.Sandbox) error {
	// One whose create failed holds nothing, and takes no update that could lift the protection.
	if r.Controls.DeletionProtection && r.State != api.SandboxFailed && r.State != api.SandboxDeleting {
		return &api.Error{Code: api.CodeConflict, Field: "deletion_protection", Message: fmt.Sprintf("is on for sandbox %s; turn it off first", r.Name)}
	}
	return nil
}

// delete takes a reason if no call asked for it.
func (o *owner) delete(ctx context.Context, reason string) error {
	deletion, size := passage{action: api.ActionDelete, since: time.Now()}, o.home.StoredBytes()
	if err := checkDeletable(o.record); err != nil {
		return err
	}
	if err := o.setState(ctx, api.SandboxDeleting, ""); err != nil {
		return err
	}
	o.forgetProcesses("was deleted")
	o.hearOut(ctx)
	if err := o.detach(); err != nil {
		return err
	}
	if err := errors.Join(o.home.Remove(), o.home.Next().Remove(), o.uploads(o.record.ID).prune(nil), atomicfile.SyncDir(o.Dir), o.pruneCheckpoints(ctx, 0)); err != nil {
		return err
	}
	if err := errors.Join(o.Secrets.DeleteInline(ctx, o.record.ID), o.Templates.DeleteOwn(ctx, o.record)); err != nil {
		return err
	}
	if err := o.Store.Sandboxes.Delete(ctx, o.record.ID); err != nil {
		return err
	}
	o.Audit.Record(ctx, subjectOf(o.record), deletion.event(size, reason))
	o.edit(o.slot, func(*slot) {})
	o.Log.InfoContext(ctx, "sandbox deleted", "sandbox", o.record.Name, "id", o.record.ID)
	return nil
}
