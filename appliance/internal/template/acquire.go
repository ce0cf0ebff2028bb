package template

import (
	"context"
	"errors"
	"fmt"
	"os"
	"time"

	"github.com/ingle-sh/ingle/appliance/api"
	"github.com/ingle-sh/ingle/appliance/internal/store"
)

// acquiredGrace is how long a superseded version is kept after a host of a fleet took it up.
const acquiredGrace = time.Hour

// version is a good build, and the team of its template.
type version struct {
	*store.Build
	team string
}

// need asks for a version of a template, or at zero the current one.
type need struct {
	team, templateID string
	number           int
	// layers asks for those besides the root image.
	layers bool
	waiter
}

// acquire returns a version whose files are on this host, and stay until release.
// It waits for the template's first build, and starts that of a built-in template.
func (s *Service) acquire(ctx context.Context, n need) (_ version, release func(), _ error) {
	for rebuilt := false; ; {
		t, b, err := s.awaitVersion(ctx, n)
		if err != nil {
			return version{}, nil, err
		}
		v, release := version{b, t.TeamID}, func() { s.release(b.ID) }
		lost := s.bring(ctx, t, v, n)
		if lost == nil {
			return v, release, nil
		}
		release()
		if !errors.Is(lost, errLost) {
			return version{}, nil, lost
		}
		// A version that was superseded meanwhile has let its layers go.
		if now, err := s.Store.Templates.Get(ctx, n.team, t.ID); err == nil && n.number == 0 && now.Current.ID != b.ID {
			continue
		}
		if t.TeamID != store.BuiltinTeam || b.ID != t.Current.ID || rebuilt {
			return version{}, nil, api.Errorf(api.CodeConflict, "%v; start the host that built it, or rebuild the template and use the new version", lost)
		}
		rebuilt = true
		if err := s.replaceLost(ctx, t, n); err != nil {
			return version{}, nil, err
		}
	}
}

// replaceLost builds a built-in template again, unless another call has, and waits for that.
func (s *Service) replaceLost(ctx context.Context, read *store.Template, n need) error {
	_, err := s.change(ctx, n.team, read.ID, func(t *store.Template) error {
		if t.Building() || t.Current.ID != read.Current.ID {
			return errUnchanged
		}
		s.Log.Warn("a built-in template's files are lost, so it is built again", "template", t.Name)
		return s.plan(ctx, t, t.Current.Spec)
	})
	if err := unlessMoot(err); err != nil {
		return err
	}
	return s.await(ctx, read.ID, n.progress)
}

// awaitVersion returns a version, pinned.
func (s *Service) awaitVersion(ctx context.Context, n need) (*store.Template, *store.Build, error) {
	for started := false; ; started = true {
		var b *store.Build
		s.mu.Lock()
		t, err := s.Store.Templates.Get(ctx, n.team, n.templateID)
		running := s.running[n.templateID] != nil
		if err == nil && t.Current != nil {
			if b, err = s.claimVersion(ctx, t, n.number); err == nil {
				s.pins[b.ID]++
			}
		}
		s.mu.Unlock()

		switch {
		case api.HasCode(err, api.CodeNotFound):
			err = errors.New("its template was deleted before it could be used")
		case err != nil:
		case b != nil:
			return t, b, nil
		case running || t.Building() && s.inFleet():
			err = s.await(ctx, t.ID, n.progress)
		case t.TeamID == store.BuiltinTeam && !started:
			err = s.buildFirst(ctx, t)
		default:
			err = errors.New(whyNoVersion(t))
		}
		if err != nil {
			return nil, nil, err
		}
	}
}

// buildFirst starts a built-in template's build, unless another call has.
func (s *Service) buildFirst(ctx context.Context, read *store.Template) error {
	_, err := s.change(ctx, read.TeamID, read.ID, func(t *store.Template) error {
		if t.Building() || t.Current != nil {
			return errUnchanged
		}
		return s.plan(ctx, t, described(t).Spec)
	})
	return unlessMoot(err)
}

// claimVersion is findVersion that keeps other hosts, which see no pins, from retiring it.
func (s *Service) claimVersion(ctx context.Context, t *store.Template, number int) (*store.Build, error) {
	b, err := findVersion(t, number)
	if err != nil || !s.inFleet() || b == t.Current || time.Since(b.AcquiredAt) < acquiredGrace/4 {
		return b, err
	}
	_, err = s.Store.AmendTemplate(ctx, t.ID, func(t *store.Template) (err error) {
		if b, err = findVersion(t, number); err == nil {
			b.AcquiredAt = store.Now()
		}
		return err
	})
	return b, err
}

// bring fetches what this host lacks of a version, and notes its use.
func (s *Service) bring(ctx context.Context, t *store.Template, v version, n need) error {
	of := fmt.Sprintf("version %d of template %s", v.Version, t.Name)
	if err := s.obtain(ctx, relative.root(v.ID), of, n.waiter); err != nil {
		return err
	}
	s.offerRoot(v, time.Now())
	for i := 0; n.layers && i < v.Layers; i++ {
		if err := s.obtain(ctx, relative.layer(v.ID, i), fmt.Sprintf("layer %d of %s", i+1, of), n.waiter); err != nil {
			return err
		}
	}
	if s.Parcels == nil {
		return nil
	}
	return os.Chtimes(s.dirs.build(v.ID), time.Time{}, time.Now()) // evict goes by its last use
}

// Wait returns once a template has no running build, or ctx has ended.
func (s *Service) Wait(ctx context.Context, id string) {
	_ = s.await(ctx, id, func(string) {}) // the caller reads how things stand
}

// await reports the progress of a template's builds, on any host, until it has none.
func (s *Service) await(ctx context.Context, id string, progress func(string)) error {
	for {
		if r := s.runOf(id); r != nil {
			if err := r.follow(ctx, progress); err != nil {
				return err
			}
			continue
		}
		if !s.inFleet() {
			return nil
		}
		// An outage of the database is waited out.
		switch t, err := s.Store.Templates.InAnyTeam(ctx, id); {
		case api.HasCode(err, api.CodeNotFound), err == nil && !t.Building():
			return nil
		case err == nil:
			progress(buildProgress(t.Name, t.Latest.Message))
		}
		if err := errors.Join(pause(ctx, watchInterval), s.life.Err()); err != nil {
			return err
		}
	}
}

func buildProgress(template, status string) string {
	return fmt.Sprintf("building template %s: %s", template, status)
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
			progress(buildProgress(r.template.Name, r.progress()))
		}
	}
}
