package sandbox

import (
	"cmp"
	"context"
	"errors"
	"maps"
	"time"

	"github.com/ingle-sh/ingle/appliance/api"
	"github.com/ingle-sh/ingle/appliance/internal/fleet"
	"github.com/ingle-sh/ingle/appliance/internal/parcel"
	"github.com/ingle-sh/ingle/appliance/internal/peer"
	"github.com/ingle-sh/ingle/appliance/internal/snapshot"
	"github.com/ingle-sh/ingle/appliance/internal/store"
)

const (
	// lastCallerGrace is how long new calls are held back for those under way to end.
	lastCallerGrace = 5 * time.Second
	// vouchPatience is how long a wake waits for the bucket before it stays on its host.
	vouchPatience = 3 * time.Second
)

// ErrMoved means that a sandbox is on another host, and that nothing was done.
var ErrMoved error = peer.ErrElsewhere

func relocated(r *store.Sandbox) api.AuditEvent {
	return api.AuditEvent{Kind: api.AuditLifecycle, Action: api.ActionRelocate, Target: r.HostID, State: r.State, Text: r.Message}
}

// transfer gives a sandbox that is uploaded or has failed to a host, which may be this one, and removes its files here.
func (o *owner) transfer(ctx context.Context, to string) error {
	if err := o.Gate.Names.Flush(ctx, o.record.ID); err != nil {
		return err
	}
	r, err := o.Store.Transfer(ctx, o.HostID, o.record, to, func(r *store.Sandbox) (*store.NewerState, error) {
		before := *r
		r.Away, r.RetryAt = true, time.Time{}
		o.Rates.stamp(&before, r, store.Now())
		return nil, nil
	})
	if err != nil {
		return err
	}
	o.record = r
	o.keepNote()
	if to != o.HostID {
		o.Log.InfoContext(ctx, "sandbox relocated", "sandbox", r.Name, "id", r.ID, "host_id", to)
		o.Audit.Record(ctx, subjectOf(r), relocated(r))
	}
	if err := o.clearStray(ctx); err != nil {
		o.Log.WarnContext(ctx, "a sandbox's files are cleared away later", "sandbox", r.Name, "cause", err)
	}
	o.edit(o.slot, func(*slot) {})
	return nil
}

// destination chooses another host, with room for the sandbox if that is to run.
func (o *owner) destination(ctx context.Context, run bool) (*store.Host, error) {
	r := o.record
	need := fleet.Need{Labels: r.HostLabels, Root: r.Origin.RootSHA256, Except: o.HostID}
	switch {
	case r.State == api.SandboxFailed:
		need.Labels = nil
	case o.alive():
		need.Memory = vmmOf(o.guest().machine.Process().Info)
	case r.Uploaded:
		need.Memory = r.Upload.VMM
	case r.MemorySaved:
		need.Memory = savedBy(o.home)
	}
	if run {
		need.Size = r.Size
	}
	hosts, err := o.Fleet.Place(ctx, need)
	if err != nil {
		return nil, err
	}
	if !need.Fits(hosts[0]) {
		return nil, api.Errorf(api.CodeNoCapacity, "no other host that could have the sandbox has room for it")
	}
	return hosts[0], nil
}

// makeRoom claims room on this host for a sandbox to run, and sees that its files
// are here. One that is down may go to a better host instead, with ErrMoved.
func (o *owner) makeRoom(ctx context.Context) error {
	r := o.record
	refusal := o.admit(ctx, r, r.Size)
	if !down(r) {
		return refusal
	}
	misplaced := !o.Fleet.Has(r.HostLabels)
	if misplaced || o.Fleet.Shared() && r.Uploaded && (o.Fleet.Draining() || api.HasCode(refusal, api.CodeNoCapacity)) {
		to, err := o.destination(ctx, true)
		if err == nil && !r.Away {
			err = o.secure(ctx)
		}
		if err == nil {
			err = cmp.Or(o.transfer(ctx, to.ID), ErrMoved)
		}
		if misplaced || errors.Is(err, ErrMoved) {
			o.capacity.release(r.ID)
			return err
		}
	}
	if refusal != nil || !o.needsFetching() {
		return refusal
	}
	err := o.bringBack(ctx)
	if o.capacity.release(r.ID); err != nil {
		return err
	}
	return o.admit(ctx, o.record, o.record.Size)
}

// secure sees that the bucket has a good copy of a sandbox that a caller is waiting for.
func (o *owner) secure(ctx context.Context) error {
	if r := o.record; r.Uploaded {
		brief, cancel := context.WithTimeout(ctx, vouchPatience)
		defer cancel()
		if err := o.Parcels.Vouch(brief, r.TeamID, r.Upload.Parcel.ID); err != nil && !errors.Is(err, parcel.ErrDamaged) {
			return err
		}
	}
	if err := o.uploadNow(ctx, o.baseFor(ctx, o.record.TeamID, o.record.ID)); err != nil {
		return err
	}
	err := o.Parcels.Check(o.life, o.record.TeamID, o.record.Upload.Parcel.ID)
	if errors.Is(err, parcel.ErrDamaged) {
		refusal := api.Errorf(api.CodeUnavailable, "sandbox %s needs another host, and its upload is being made again (%v); try again", o.record.Name, err)
		return errors.Join(refusal, o.save(ctx, func(r *store.Sandbox) { r.Uploaded = false }))
	}
	return err
}

func (o *owner) belongsElsewhere() bool {
	return !o.stopping.Load() && (o.Fleet.Draining() || !o.Fleet.Has(o.record.HostLabels))
}

// relocate moves one sandbox to another host, if it is ready to go.
func (s *Service) relocate(ctx context.Context, seen *store.Sandbox) error {
	if !seen.State.Settled() {
		return nil
	}
	early := s.home(seen.ID + ".early").Next()
	defer early.Remove() //nolint:errcheck // the next start does it
	var to *store.Host
	r, err := s.own(ctx, seen.TeamID, seen.ID, func(ctx context.Context, o *owner) (err error) {
		r := o.record
		if !o.belongsElsewhere() || r.State == api.SandboxDeleting || down(r) && !r.Uploaded {
			return nil
		}
		// Each try freezes it for a moment, so one that fails is not made at every pass.
		g := o.guest()
		if g != nil && time.Since(g.leftAt) < maxUploadBackoff {
			return g.leftErr
		}
		// One that is to wake need not wait for room, since it would not find any here either.
		if to, err = o.destination(ctx, r.State == api.SandboxRunning); err != nil || r.State != api.SandboxRunning {
			return err
		}
		if _, err = o.copyTo(ctx, early); err != nil && !temporary(err) {
			g.leftAt, g.leftErr = time.Now(), err
		}
		return err
	})
	switch {
	case err != nil || to == nil:
		return err
	case r.State != api.SandboxRunning:
		return s.leaveDown(ctx, r, to)
	}
	if err = s.sendAhead(ctx, r, early, func(base string) error { return s.leaveRunning(ctx, r, to, base) }); err != nil && !overtaken(err) {
		_, _ = s.own(ctx, r.TeamID, r.ID, func(_ context.Context, o *owner) error { // without the note it is only tried sooner
			if g := o.guest(); g != nil {
				g.leftAt, g.leftErr = time.Now(), err
			}
			return nil
		})
	}
	return err
}

// leaveDown hands over a sandbox that does not run, unless it has changed since it was seen.
func (s *Service) leaveDown(ctx context.Context, seen *store.Sandbox, to *store.Host) error {
	if err := s.readBack(ctx, seen); err != nil {
		return err
	}
	_, err := s.own(ctx, seen.TeamID, seen.ID, func(ctx context.Context, o *owner) error {
		if !o.belongsElsewhere() || !o.record.UpdatedAt.Equal(seen.UpdatedAt) {
			return nil
		}
		return o.transfer(ctx, to.ID)
	})
	return err
}

// sendAhead uploads a copy of a running sandbox and reads it back. So most of it
// is known to be safe before then pauses it, and uploads the rest on top of base.
func (s *Service) sendAhead(ctx context.Context, r *store.Sandbox, early snapshot.Home, then func(base string) error) error {
	saved, err := early.Manifest()
	if err != nil {
		return err
	}
	files, err := order(r.TeamID, early, r.Origin.RootSHA256, saved, s.baseFor(ctx, r.TeamID, r.ID))
	if err != nil {
		return err
	}
	return s.Parcels.Put(ctx, files, func(p store.Parcel) error {
		if err := s.Parcels.Check(ctx, r.TeamID, p.ID); err != nil {
			return err
		}
		return then(p.ID)
	})
}

// leaveRunning pauses a sandbox, uploads what has changed since base, and has
// another host wake it. If that fails, its timers wake it here.
func (s *Service) leaveRunning(ctx context.Context, seen *store.Sandbox, to *store.Host, base string) error {
	held, drop := s.hold(seen.ID)
	defer drop()
	s.awaitCallers(ctx, held, callerGrace)
	_, err := s.own(ctx, seen.TeamID, seen.ID, func(ctx context.Context, o *owner) error {
		if !o.belongsElsewhere() || o.record.State != api.SandboxRunning || o.record.Size != seen.Size || !maps.Equal(o.record.HostLabels, seen.HostLabels) {
			return nil
		}
		o.edit(held, func(s *slot) { s.leaving = true })
		defer o.edit(held, func(s *slot) { s.leaving = false })
		s.awaitCallers(o.life, held, lastCallerGrace)
		if err := o.pauseFor(ctx, func(r *store.Sandbox) {
			r.Message, r.WakeAt, r.Relocating = "moving to host "+to.Name, store.Now(), true
		}); err != nil {
			return err
		}
		if err := o.uploadNow(ctx, base); err != nil {
			return err
		}
		return o.transfer(ctx, to.ID)
	})
	return err
}
