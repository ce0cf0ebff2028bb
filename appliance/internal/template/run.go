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

// run is a build in progress.
type run struct {
	template store.Object
	build    store.Build
	cancel   context.CancelFunc
	done     chan struct{}
	status   atomic.Value // a string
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
		superseded.cancel()
	}
	ctx, cancel := context.WithCancel(s.life)
	r := &run{template: t.Object, build: *t.Latest, cancel: cancel, done: make(chan struct{})}
	s.running[t.ID] = r
	s.pins[r.build.ID]++
	s.builds.Go(func() {
		defer close(r.done)
		defer cancel()
		err := s.execute(ctx, r)
		if err != nil {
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
	b.State, b.FinishedAt = api.BuildReady, &now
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
	s.Log.Info("build finished", "template", r.template.Name, "version", b.Version, "state", b.State, "took", now.Sub(b.StartedAt))
	return true
}

// acquire returns a version of a template, or at zero the current one. It waits
// for the template's first build, and starts that of a built-in template. The
// version's files stay until release.
func (s *Service) acquire(ctx context.Context, team, id string, version int, progress func(string)) (b *store.Build, release func(), err error) {
	for started := false; ; {
		s.mu.Lock()
		t, err := s.Store.Templates.Get(ctx, team, id)
		r := s.running[id]
		if err == nil && t.Current != nil {
			if b, err = findVersion(t, version); err == nil {
				s.pins[b.ID]++
			}
		}
		s.mu.Unlock()

		switch {
		case api.HasCode(err, api.CodeNotFound):
			return nil, nil, errors.New("its template was deleted before it could be used")
		case err != nil:
			return nil, nil, err
		case b != nil:
			return b, func() {
				s.mu.Lock()
				defer s.mu.Unlock()
				s.unpin(b.ID)
			}, nil
		case r != nil:
			started = true
			err = r.follow(ctx, progress)
		case t.TeamID == store.BuiltinTeam && !started:
			started = true
			_, err = s.Rebuild(ctx, team, id)
		default:
			err = fmt.Errorf("the build of template %s failed: %s", t.Name, t.Latest.Message)
		}
		if err != nil {
			return nil, nil, err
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
