package template

import (
	"context"
	"errors"
	"fmt"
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
	build    store.Build
	cancel   context.CancelCauseFunc
	done     chan struct{}
	status   atomic.Value // a string
	cached   atomic.Int64 // steps so far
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

// launch starts a template's latest build in place of any other. The caller holds s.mu.
func (s *Service) launch(t *store.Template) {
	if superseded := s.running[t.ID]; superseded != nil {
		superseded.cancel(errSuperseded)
	}
	ctx, cancel := context.WithCancelCause(s.life)
	r := &run{template: t.Object, build: *t.Latest, cancel: cancel, done: make(chan struct{})}
	s.running[t.ID] = r
	s.pins[r.build.ID]++
	s.builds.Go(func() {
		defer close(r.done)
		defer cancel(nil)
		err := s.execute(ctx, r)
		if err != nil {
			// This can take long, so it is not left to the sweep, which holds s.mu.
			err = errors.Join(err, os.RemoveAll(s.dirs.build(r.build.ID)))
		}

		s.mu.Lock()
		defer s.mu.Unlock()
		// An interrupted build stays on record as running, for the next start.
		for ctx.Err() == nil && !s.finish(r, err) {
			s.mu.Unlock()
			time.Sleep(time.Second)
			s.mu.Lock()
		}
		if s.running[t.ID] == r {
			delete(s.running, t.ID)
		}
		s.unpin(r.build.ID)
		s.sweep()
	})
}

// finish records how a build ended, and reports whether it could.
func (s *Service) finish(r *run, failure error) bool {
	b, now := r.build, store.Now()
	b.State, b.FinishedAt, b.CachedSteps = api.BuildReady, &now, int(r.cached.Load())
	if failure != nil {
		b.State, b.Message = api.BuildFailed, untrusted.Head(failure.Error(), 4000)
	}
	_, err := s.Store.Templates.Update(context.Background(), r.template.TeamID, r.template.ID, func(t *store.Template) error {
		b.Spec = t.Latest.Spec // its label may have changed meanwhile
		if t.Latest = &b; failure == nil {
			promote(t, &b)
		}
		return nil
	})
	if err != nil {
		s.Log.Error("record a build's end", "template", r.template.Name, "error", err)
		return false
	}
	if s.Finished != nil {
		s.Finished(b.State, now.Sub(b.StartedAt))
	}
	s.Log.Info("build finished", "template", r.template.Name, "version", b.Version, "state", b.State, "took", now.Sub(b.StartedAt))
	return true
}

// Cancel ends a template's running build, if it has one, and returns the template's ID.
func (s *Service) Cancel(ctx context.Context, team, ref string) (string, error) {
	s.mu.Lock()
	t, err := s.Store.Templates.Get(ctx, team, ref)
	var r *run
	if err == nil {
		err = checkShared(ctx, t)
	}
	if err == nil {
		r = s.running[t.ID]
	}
	if r != nil && t.Latest.State == api.BuildBuilding {
		_, err = s.Store.Templates.Update(context.WithoutCancel(ctx), team, t.ID, func(t *store.Template) error {
			b := t.Latest
			b.State, b.Message, b.FinishedAt, b.CachedSteps = api.BuildCancelled, errCancelled.Error(), new(store.Now()), int(r.cached.Load())
			return nil
		})
		if err == nil {
			r.cancel(errCancelled)
		}
	}
	s.mu.Unlock()
	if err != nil {
		return "", err
	}
	if r != nil {
		err = r.follow(ctx, func(string) {})
	}
	return t.ID, err
}

// version is a good build, and the team of its template.
type version struct {
	*store.Build
	team string
}

// acquire returns a version of a template, or at zero the current one. It waits
// for the template's first build, and starts that of a built-in template. The
// version's files stay until release.
func (s *Service) acquire(ctx context.Context, team, id string, number int, progress func(string)) (_ version, release func(), _ error) {
	for started := false; ; {
		var b *store.Build
		s.mu.Lock()
		t, err := s.Store.Templates.Get(ctx, team, id)
		r := s.running[id]
		if err == nil && t.Current != nil {
			if b, err = findVersion(t, number); err == nil {
				s.pins[b.ID]++
			}
		}
		s.mu.Unlock()

		switch {
		case api.HasCode(err, api.CodeNotFound):
			return version{}, nil, errors.New("its template was deleted before it could be used")
		case err != nil:
			return version{}, nil, err
		case b != nil:
			return version{b, t.TeamID}, func() {
				s.mu.Lock()
				defer s.mu.Unlock()
				s.unpin(b.ID)
			}, nil
		case r != nil:
			started = true
			err = r.follow(ctx, progress)
		case t.TeamID == store.BuiltinTeam && !started:
			started = true
			_, err = s.rebuild(ctx, team, id, api.RebuildRequest{Cache: true})
		default:
			err = errors.New(whyNoVersion(t))
		}
		if err != nil {
			return version{}, nil, err
		}
	}
}

// follow reports a build's progress until it ends.
func (r *run) follow(ctx context.Context, progress func(string)) error {
	for tick := time.Tick(250 * time.Millisecond); ; {
		select {
		case <-r.done:
			return nil
		case <-ctx.Done():
			return context.Cause(ctx)
		case <-tick:
			progress(fmt.Sprintf("building template %s: %s", r.template.Name, r.progress()))
		}
	}
}
