package sandbox

import (
	"context"
	"errors"
	"fmt"
	"os"
	"strings"
	"sync"
	"time"

	"github.com/ingle-sh/ingle/appliance/api"
	"github.com/ingle-sh/ingle/appliance/internal/store"
)

// A sandbox is paused once its changes are durable. What is left, clearing up
// after its VMM and merging and hashing its files, falls to its next owner. The
// end of the VMM brings one on at once.

// purpose records why a sandbox is paused, and when it is to wake by itself.
type purpose func(*store.Sandbox)

func staysPaused(reason string) purpose {
	return func(r *store.Sandbox) { r.Message, r.WakeAt = reason, time.Time{} }
}

func (o *owner) pause(ctx context.Context, reason string) error {
	return o.pauseFor(ctx, staysPaused(reason))
}

// pauseFor is a pause that leaves nothing to be done.
func (o *owner) pauseFor(ctx context.Context, why purpose) error {
	if err := o.freeze(ctx, why); err != nil {
		return err
	}
	return o.putAway(ctx)
}

// freeze saves the guest, and ends its VMM only once the save is durable.
func (o *owner) freeze(ctx context.Context, why purpose) error {
	if o.record.State != api.SandboxRunning {
		return nil
	}
	if err := o.save(ctx, func(r *store.Sandbox) { r.State = api.SandboxPausing; why(r) }); err != nil {
		return err
	}
	o.setReady(false)
	var caveat string
	err := o.turns.run(ctx, func() error {
		caveat = o.flush(ctx)
		return o.guest().machine.Stage(ctx)
	})
	if err != nil {
		settleErr := o.settle(ctx)
		return errors.Join(fmt.Errorf("sandbox %s could not be paused, and is %s: %w", o.record.Name, o.record.State, err), settleErr)
	}
	if err := o.notePause(ctx, strings.Trim(o.record.Message+"; "+caveat, "; ")); err != nil {
		// With no VMM to run on, whoever settles it finishes the pause.
		return errors.Join(err, o.detach())
	}
	o.guest().pausedAs = o.record
	o.guest().machine.Agent.Close()
	o.guest().machine.Process().Doom()
	return nil
}

const notFlushed = "the guest did not flush its disk, so its latest writes may be only in the saved memory"

// flush has the guest hand over its journal and flush its disk, and returns what
// to tell its user if it did not flush.
func (o *owner) flush(ctx context.Context) string {
	g := o.guest()
	var beside sync.WaitGroup
	defer beside.Wait()
	beside.Go(func() { g.catchUp(ctx) })
	if err := g.machine.Flush(ctx); err != nil {
		return notFlushed + ": " + err.Error()
	}
	return ""
}

// notePause records that a staged save is the sandbox's state.
func (o *owner) notePause(ctx context.Context, caveat string) error {
	return o.save(ctx, func(r *store.Sandbox) {
		r.State, r.Message, r.MemorySaved, r.AgentKeys, r.Unflushed = api.SandboxPaused, caveat, true, nil, strings.Contains(caveat, notFlushed)
	})
}

// putAway does what a pause has left, if anything.
func (o *owner) putAway(ctx context.Context) error {
	if o.record.State != api.SandboxPaused || o.guest() == nil && !o.home.Staged() {
		return nil
	}
	if err := o.detach(); err != nil {
		return err
	}
	o.keepNote()
	// Whatever needs the saved state tries again, and what does not, such as a restart, goes ahead.
	if err := o.home.Publish(); err != nil {
		o.Log.WarnContext(ctx, "a paused sandbox's memory is saved, but could not be merged", "sandbox", o.record.Name, "cause", err)
	}
	return nil
}

// putAwayAtClose needs no database. Until its merge a pause depends on its files'
// times, which a copy of the data directory may not keep.
func (s *Service) putAwayAtClose(r *store.Sandbox) {
	ctx := context.Background()
	o, release, err := s.claim(ctx, r.ID)
	if err == nil {
		defer release()
		o.record = r
		err = o.putAway(ctx)
	}
	if err != nil {
		s.Log.Error("finish a pause", "sandbox", r.Name, "error", err)
	}
}

// putAllAway finishes the pauses that an earlier process left.
func (s *Service) putAllAway() {
	defer s.work.Done()
	entries, err := os.ReadDir(s.Dir)
	for _, entry := range entries {
		if s.life.Err() != nil {
			return
		}
		if !api.IsID(entry.Name()) || !s.home(entry.Name()).Staged() {
			continue
		}
		r, failure := s.Store.Sandboxes.InAnyTeam(s.life, entry.Name())
		if failure == nil {
			_, failure = s.own(s.life, r.TeamID, r.ID, func(context.Context, *owner) error { return nil })
		}
		err = errors.Join(err, unlessOvertaken(failure))
	}
	if err != nil && s.life.Err() == nil {
		s.Log.Error("finish the pauses of an earlier process", "error", err)
	}
}
