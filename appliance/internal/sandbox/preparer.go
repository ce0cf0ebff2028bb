package sandbox

import (
	"context"
	"errors"
	"time"

	"github.com/ingle-sh/ingle/appliance/api"
	"github.com/ingle-sh/ingle/appliance/internal/store"
)

// A running sandbox with a running preparation has one preparer. That owns the
// sandbox only between tasks, to record one's outcome and to take the next.

// callerGrace is how long the pause at the end of a preparation waits for callers.
const callerGrace = 30 * time.Second

func needsPreparer(r *store.Sandbox) bool {
	return r.Preparation.Running && r.State == api.SandboxRunning
}

// steerPreparer follows a write of the record.
func (o *owner) steerPreparer(before *store.Sandbox) {
	seen := o.peek(o.slot)
	if seen.abortTask != nil && o.record.Preparation.Round != before.Preparation.Round {
		seen.abortTask()
	}
	if seen.hasPreparer || !needsPreparer(o.record) || o.enter() != nil {
		return
	}
	held, drop := o.hold(o.record.ID)
	o.edit(held, func(s *slot) { s.hasPreparer = true })
	s, team := o.Service, o.record.TeamID
	go func() {
		defer s.work.Done()
		defer drop()
		s.runPreparer(team, held)
	}()
}

// runPreparer works until the sandbox has no more need of it, or the service closes.
func (s *Service) runPreparer(team string, held *slot) {
	var current *job
	for {
		_, err := s.own(s.life, team, held.id, func(ctx context.Context, o *owner) (err error) {
			current, err = o.nextJob(ctx, current)
			return err
		})
		switch {
		case s.life.Err() != nil || errors.Is(err, errClosing) || overtaken(err):
			s.edit(held, func(s *slot) { s.hasPreparer, s.abortTask = false, nil })
			return
		case err != nil:
			s.Log.Error("record a sandbox's preparation", "id", held.id, "error", err)
			select {
			case <-time.After(retryAfter):
			case <-s.life.Done():
			}
		case current == nil:
			return
		default:
			current.failure = current.run()
			if current.endsInPause() {
				s.awaitCallers(current.ctx, held, callerGrace)
			}
		}
	}
}

// awaitCallers gives the commands that callers are waiting on some time to end,
// since a pause would keep those callers waiting until the next resume.
func (s *Service) awaitCallers(ctx context.Context, held *slot, grace time.Duration) {
	ctx, cancel := context.WithTimeout(ctx, grace)
	defer cancel()
	for {
		s.mu.Lock()
		seen, followed := *held, len(held.commands)
		s.mu.Unlock()
		if followed == 0 || s.awaitChange(ctx, seen) != nil {
			return
		}
	}
}

// nextJob records the outcome of a job, unless that is nil or outdated, and
// returns the next. With neither that nor an error, the preparer must end.
func (o *owner) nextJob(ctx context.Context, last *job) (*job, error) {
	if abort := o.peek(o.slot).abortTask; abort != nil {
		abort()
	}
	if last != nil && last.record.Preparation.Round == o.record.Preparation.Round {
		if err := o.save(ctx, last.conclude); err != nil {
			return nil, err
		}
	}
	if needsPreparer(o.record) {
		if tasks := left(o.record); len(tasks) > 0 {
			return o.newJob(ctx, tasks[0])
		}
		if err := o.finishPreparation(ctx); err != nil {
			return nil, err
		}
	}
	o.edit(o.slot, func(s *slot) { s.hasPreparer, s.abortTask = false, nil })
	return nil, nil
}

func (o *owner) newJob(ctx context.Context, t task) (*job, error) {
	if note := t.describe(o.record); note != o.record.Preparation.Progress {
		if err := o.save(ctx, func(r *store.Sandbox) { r.Preparation.Progress = note }); err != nil {
			return nil, err
		}
	}
	jobCtx, abort := context.WithCancel(o.life)
	o.edit(o.slot, func(s *slot) { s.abortTask = abort })
	source := o.source(o.record.TeamID, o.slot, o.peek(o.slot).life)
	return &job{service: o.Service, task: t, record: o.record, source: source, ctx: jobCtx, since: store.Now()}, nil
}

// finishPreparation ends a preparation that has nothing left to do in the guest.
func (o *owner) finishPreparation(ctx context.Context) error {
	var failure error
	if o.record.PausesItself() {
		// The write that makes it paused ends the preparation too.
		if failure = o.pause(ctx, "paused after it was prepared"); !needsPreparer(o.record) {
			return nil
		}
	}
	return o.save(ctx, func(r *store.Sandbox) {
		if endRound(&r.Preparation); failure != nil {
			r.Preparation.Interruption = &store.Note{Step: api.StepDesiredState, Message: failure.Error()}
		}
	})
}
