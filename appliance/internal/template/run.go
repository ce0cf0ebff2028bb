package template

import (
	"context"
	"errors"
	"os"
	"sync/atomic"
	"time"

	"github.com/ingle-sh/ingle/appliance/api"
	"github.com/ingle-sh/ingle/appliance/internal/store"
	"github.com/ingle-sh/ingle/appliance/internal/untrusted"
)

// buildTimeout keeps a stuck build from holding one of the slots for good.
const buildTimeout = 4 * time.Hour

// The reasons why a build is stopped.
var (
	errCancelled  = errors.New("the build was cancelled")
	errSuperseded = errors.New("a newer build took the place of this one")
	errDeleted    = errors.New("the template was deleted")
)

// run is a build in progress.
type run struct {
	template store.Object
	id       string      // of the build
	build    store.Build // only the run's own goroutine may use it
	cancel   context.CancelCauseFunc
	done     chan struct{}
	status   atomic.Value // a string
	cached   atomic.Int64 // steps so far
	// sawOutage says that a fleet's database has failed to answer during this attempt.
	sawOutage atomic.Bool
}

func (r *run) progress() string {
	status, _ := r.status.Load().(string)
	return status
}

func (s *Service) runOf(templateID string) *run {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.running[templateID]
}

// launch runs a template's latest build. The caller holds s.mu.
func (s *Service) launch(t *store.Template) {
	ctx, cancel := context.WithCancelCause(s.life)
	r := &run{template: t.Object, id: t.Latest.ID, build: *t.Latest, cancel: cancel, done: make(chan struct{})}
	s.running[t.ID] = r
	s.pins[r.id]++
	if s.inFleet() {
		s.builds.Go(func() { s.watch(ctx, r) })
	}
	s.builds.Go(func() {
		defer close(r.done)
		defer cancel(nil)
		b, files := s.conclude(r, s.execute(ctx, r))
		// An interrupted build stays on record as running, for the next start.
		for ctx.Err() == nil {
			err := s.finish(b, r.template, files)
			if err == nil {
				break
			}
			s.Log.Error("record a build's end", "template", r.template.Name, "error", err)
			_ = pause(ctx, time.Second) // the loop looks at ctx
		}
		if errors.Is(context.Cause(ctx), errCancelled) {
			if err := s.hold(s.life, files...); err != nil {
				s.Log.Warn("record a cancelled build's log", "template", r.template.Name, "error", err)
			}
		}

		s.mu.Lock()
		defer s.mu.Unlock()
		if s.running[t.ID] == r {
			delete(s.running, t.ID)
		}
		s.unpin(r.id)
		s.sweepAfter(t.ID)
	})
}

// conclude returns the record of a run that has ended, and those of its files.
func (s *Service) conclude(r *run, failure error) (*store.Build, []*store.TemplateFile) {
	b := r.build
	b.State, b.Message, b.CachedSteps = api.BuildReady, "", int(r.cached.Load())
	var files []*store.TemplateFile
	if failure == nil {
		files, failure = s.describeNew(r.template, &b)
	}
	if failure != nil {
		// This can take long, so it is not left to the sweep, which holds s.mu.
		failure = errors.Join(failure, os.RemoveAll(s.dirs.build(b.ID)))
		b.State, b.Message = api.BuildFailed, untrusted.Head(failure.Error(), 4000)
		files, _ = s.describeNew(r.template, &b) // a log that cannot be read is not kept
	}
	b.FinishedAt = new(store.Now())
	return &b, files
}

// finish records how a build ended, unless it has been cancelled, superseded or deleted.
func (s *Service) finish(b *store.Build, template store.Object, files []*store.TemplateFile) error {
	ctx, cancel := context.WithTimeout(context.Background(), queryTimeout)
	defer cancel()
	if err := s.hold(ctx, files...); err != nil {
		return err
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	_, err := s.Store.Templates.Update(ctx, template.TeamID, template.ID, func(t *store.Template) error {
		if !isRunning(t, b.ID) {
			return errUnchanged
		}
		b.Spec = t.Latest.Spec // its label may have changed meanwhile
		if t.Latest = b; b.State == api.BuildReady {
			promote(t, b)
		}
		return nil
	})
	if err != nil {
		return unlessMoot(err)
	}
	if b.State == api.BuildReady {
		s.offerRoot(version{b, template.TeamID}, time.Now())
	}
	took := b.FinishedAt.Sub(b.StartedAt)
	if s.Finished != nil {
		s.Finished(b.State, took)
	}
	s.Log.Info("build finished", "template", template.Name, "version", b.Version, "state", b.State, "took", took)
	return nil
}

// Cancel ends a template's running build, if it has one, and returns the
// template's ID. A build on another host stops a moment later.
func (s *Service) Cancel(ctx context.Context, team, ref string) (string, error) {
	t, err := s.Store.Templates.Get(ctx, team, ref)
	if err == nil {
		err = checkShared(ctx, t)
	}
	if err != nil {
		return "", err
	}
	s.mu.Lock()
	r := s.running[t.ID]
	_, err = s.Store.Templates.Update(context.WithoutCancel(ctx), team, t.ID, func(t *store.Template) error {
		if !t.Building() {
			return errUnchanged
		}
		b := t.Latest
		b.State, b.Message, b.FinishedAt = api.BuildCancelled, errCancelled.Error(), new(store.Now())
		if r != nil && r.id == b.ID {
			b.CachedSteps = int(r.cached.Load())
		}
		return nil
	})
	if err == nil && r != nil {
		r.cancel(errCancelled)
	}
	s.mu.Unlock()
	if err = unlessMoot(err); err == nil && r != nil {
		err = r.follow(ctx, func(string) {})
	}
	return t.ID, err
}
