package sandbox

import (
	"context"
	"errors"
	"net/netip"

	"golang.org/x/sync/errgroup"

	"github.com/ingle-sh/ingle/appliance/api"
	"github.com/ingle-sh/ingle/appliance/internal/machine"
	"github.com/ingle-sh/ingle/appliance/internal/snapshot"
	"github.com/ingle-sh/ingle/appliance/internal/store"
	"github.com/ingle-sh/ingle/appliance/internal/template"
	"github.com/ingle-sh/ingle/appliance/internal/warm"
)

// A sandbox's first start follows its record, in the background.

// create makes a recorded sandbox run, from the beginning or from a warm guest.
func (o *owner) create(ctx context.Context, ready *warm.Guest) (err error) {
	if o.record.Incoming {
		return o.receive(context.WithoutCancel(ctx))
	}
	// It holds no work yet, so a VM that dies as it starts is worth a second try.
	again := true
	if ready != nil {
		err = o.claimWarm(ctx, ready)
	} else {
		again, err = o.startAfresh(ctx)
	}
	if err != nil && again && ctx.Err() == nil && !overtaken(err) {
		o.Log.WarnContext(ctx, "creating a sandbox again", "sandbox", o.record.Name, "cause", err)
		o.passage.text = ""
		if err = o.detach(); err == nil {
			_, err = o.startAfresh(ctx)
		}
	}
	switch {
	case err == nil:
		return nil
	case o.life.Err() != nil:
		return o.detach() // the next start creates it again
	}
	return o.fail(context.WithoutCancel(ctx), err)
}

// startAfresh gives a sandbox its template's files, in place of any that it has, and runs it.
func (o *owner) startAfresh(ctx context.Context) (vmEnded bool, _ error) {
	r := o.record
	files, err := o.Templates.Provision(ctx, template.Order{
		TeamID: r.TeamID, TemplateID: r.TemplateID, Version: r.Origin.Version, Size: r.Size,
		Progress: func(progress string) { o.edit(o.slot, func(s *slot) { s.progress = progress }) },
	}, o.home)
	if err != nil {
		return false, err
	}
	r.Origin = files.Origin
	err = o.turns.run(ctx, func() error {
		m, err := o.Host.Restore(ctx, o.machineSpec())
		if err != nil {
			return err
		}
		return o.runNew(ctx, m, files, o.home.Sync)
	})
	if errors.Is(err, snapshot.ErrBadMemory) {
		if err = errors.Join(o.saveNames(ctx, files.Names), o.home.Sync()); err == nil {
			err = o.save(ctx, func(r *store.Sandbox) { r.Origin = files.Origin })
		}
		if err == nil {
			err = o.restore(ctx) // which boots it, and says why
		}
	}
	return !o.alive(), err
}

// runNew is run for a copy of a template. A crash has that made again, so nothing
// need be durable until the one write that lets commands in.
func (o *owner) runNew(ctx context.Context, m *machine.Machine, files template.Copy, sync func() error) error {
	guest, err := o.home.Guest()
	if err == nil {
		err = o.saveNames(ctx, files.Names)
	}
	if err == nil {
		err = o.attach(ctx, m, o.Fleet.Term())
	}
	if err != nil {
		return errors.Join(err, m.Stop())
	}
	if err := o.checkTenure(ctx); err != nil {
		return errors.Join(err, o.detach())
	}
	running := func(r *store.Sandbox) {
		r.State, r.Origin, r.AgentKeys, r.Epoch, r.GuestID = api.SandboxRunning, files.Origin, m.Keys()[:1], r.Epoch+1, guest.ID()
	}
	var beside errgroup.Group
	ahead := *o.record
	running(&ahead)
	beside.Go(sync)
	beside.Go(func() error {
		_ = o.home.WriteNote(noteOf(&ahead)) // the save tries again, and reports a failure
		return nil
	})
	// A template has no limit to lift.
	if err = m.Run(ctx); err == nil && o.record.Controls.DiskMiBPerSecond > 0 {
		err = o.limitDisk(ctx)
	}
	if err == nil {
		err = o.introduce(ctx, answerTimeout)
	}
	if err := errors.Join(err, beside.Wait()); err != nil {
		return err
	}
	if err := o.save(ctx, running); err != nil {
		return err
	}
	o.setReady(true)
	return nil
}

// checkTenure is what a write of the record would check.
func (o *owner) checkTenure(ctx context.Context) error {
	if !o.Fleet.Shared() {
		return nil
	}
	r, err := o.Store.Sandboxes.Get(ctx, o.record.TeamID, o.record.ID)
	if err == nil && !o.holds(r) {
		return ErrMoved
	}
	return err
}

func (o *owner) saveNames(ctx context.Context, names map[string]netip.Addr) error {
	for name, address := range names {
		if err := o.Store.SaveDNSName(ctx, o.record.ID, name, address); err != nil {
			return err
		}
	}
	return nil
}

// fail gives up on a create. The sandbox never held work, so nothing is kept.
func (o *owner) fail(ctx context.Context, cause error) error {
	return errors.Join(o.detach(), o.home.Remove(), o.uploads(o.record.ID).prune(nil), o.setState(ctx, api.SandboxFailed, cause.Error()))
}
