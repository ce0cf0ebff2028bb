package template

import (
	"context"
	"errors"
	"math/rand/v2"
	"net/http"
	"slices"
	"time"

	"github.com/google/uuid"

	"github.com/ingle-sh/ingle/appliance/api"
	"github.com/ingle-sh/ingle/appliance/internal/store"
)

// In a fleet the record of a build says which host runs it. Any host can change
// that record, and the one that runs the build follows it.

const (
	// watchInterval is how often a running build's record is read by the hosts that care.
	watchInterval = 500 * time.Millisecond
	// takeoverInterval is how often the steward looks for the builds of lost hosts.
	takeoverInterval = 2 * time.Second
	// queryTimeout bounds the work on the database that no request does.
	queryTimeout = 30 * time.Second
)

// errUnchanged ends a change that has nothing to write.
var errUnchanged = errors.New("the record is as it should be")

// builderFor returns the host that a new build is to run on, or "" outside a fleet.
func (s *Service) builderFor(ctx context.Context) (string, error) {
	switch {
	case !s.inFleet():
		return "", nil
	case !s.Fleet.Draining():
		return s.hostID, nil
	}
	return s.anyBuilder(ctx)
}

// anyBuilder returns one of the hosts that take work, or else this one.
func (s *Service) anyBuilder(ctx context.Context) (string, error) {
	hosts, err := s.Store.AllHosts(ctx)
	if hosts = slices.DeleteFunc(hosts, func(h *store.Host) bool { return h.Draining || !h.Serves() }); len(hosts) == 0 {
		return s.hostID, err
	}
	return hosts[rand.N(len(hosts))].ID, nil
}

func (s *Service) runsHere(b *store.Build) bool { return !s.inFleet() || b.HostID == s.hostID }

// start sets a template's latest build going on its host, if it is not yet. The caller holds s.mu.
func (s *Service) start(t *store.Template) {
	r := s.running[t.ID]
	if !t.Building() || r != nil && r.id == t.Latest.ID {
		return
	}
	if r != nil {
		r.cancel(errSuperseded)
	}
	if s.runsHere(t.Latest) {
		s.launch(t)
		return
	}
	host := t.Latest.HostID
	s.builds.Go(func() {
		if err := s.nudge(host); err != nil && s.life.Err() == nil {
			s.Log.Warn("a build's host has not been told of it, and will find it later", "template", t.Name, "error", err)
		}
	})
}

func (s *Service) nudge(hostID string) error {
	ctx, cancel := context.WithTimeout(s.life, queryTimeout)
	defer cancel()
	h, err := s.Fleet.Host(ctx, hostID)
	if err != nil || !h.Serves() {
		return err
	}
	body, err := s.ask(ctx, h, http.MethodPost, peerBuilds)
	if err != nil {
		return err
	}
	return body.Close()
}

// startAssigned starts the builds that other hosts have given to this one.
func (s *Service) startAssigned(ctx context.Context) {
	ctx, cancel := context.WithTimeout(ctx, queryTimeout)
	defer cancel()
	s.mu.Lock()
	defer s.mu.Unlock()
	if !s.recovered || s.life.Err() != nil {
		return
	}
	assigned, err := s.Store.TemplatesBuildingOn(ctx, s.hostID)
	if err != nil && s.life.Err() == nil {
		s.Log.Warn("look for this host's builds", "error", err)
	}
	for _, t := range assigned {
		s.start(t)
	}
}

// tendBuilds sees that every build has a host that runs it, until Close.
func (s *Service) tendBuilds() {
	for idle, takeover := time.Tick(idleInterval), time.Tick(takeoverInterval); ; {
		select {
		case <-s.life.Done():
			return
		case <-s.buildsDue:
			s.startAssigned(s.life)
		case <-idle:
			s.startAssigned(s.life)
		case <-takeover:
			if !s.Fleet.IsSteward() {
				continue
			}
			if err := s.takeOver(s.life); err != nil && s.life.Err() == nil {
				s.Log.Warn("take over the builds of lost hosts", "error", err)
			}
		}
	}
}

// takeOver gives the builds of lost hosts to others.
func (s *Service) takeOver(ctx context.Context) error {
	ctx, cancel := context.WithTimeout(ctx, queryTimeout)
	defer cancel()
	orphans, err := s.Store.TemplatesWithLostBuilder(ctx)
	for _, t := range orphans {
		host, failure := s.anyBuilder(ctx)
		if failure == nil {
			s.Log.Warn("a build's host is lost, so it starts again", "template", t.Name, "version", t.Latest.Version)
			s.mu.Lock()
			failure = s.restart(ctx, t, host)
			s.mu.Unlock()
		}
		err = errors.Join(err, failure)
	}
	return err
}

// restart starts a build again on a host, unless its record has moved on since
// it was read. It gets a new ID, so that the files of two attempts never mix and
// the first can no longer finish. The caller holds s.mu.
func (s *Service) restart(ctx context.Context, read *store.Template, host string) error {
	t, err := s.Store.AmendTemplate(ctx, read.ID, func(t *store.Template) error {
		if !isRunning(t, read.Latest.ID) {
			return errUnchanged
		}
		t.Latest.ID, t.Latest.HostID, t.Latest.Message, t.Latest.CachedSteps = uuid.NewString(), host, "", 0
		return nil
	})
	if err == nil {
		s.start(t)
	}
	return unlessMoot(err)
}

// unlessMoot drops the error of a change that had no record or no reason.
func unlessMoot(err error) error {
	if errors.Is(err, errUnchanged) || api.HasCode(err, api.CodeNotFound) {
		return nil
	}
	return err
}

func isRunning(t *store.Template, buildID string) bool { return t.Building() && t.Latest.ID == buildID }

// watch puts a run's progress on record, and stops the run if another host has
// ended its build. It rides out an outage of the database.
func (s *Service) watch(ctx context.Context, r *run) {
	for pause(ctx, watchInterval) == nil {
		bounded, cancel := context.WithTimeout(ctx, queryTimeout)
		switch t, err := s.Store.Templates.InAnyTeam(bounded, r.template.ID); {
		case api.HasCode(err, api.CodeNotFound):
			r.cancel(errDeleted)
		case err != nil:
			r.sawOutage.Store(true)
		case t.Latest.ID != r.id:
			r.cancel(errSuperseded)
		case t.Latest.State == api.BuildCancelled:
			r.cancel(errCancelled)
		case t.Latest.Message != r.progress() || t.Latest.CachedSteps != int(r.cached.Load()):
			_, _ = s.Store.AmendTemplate(bounded, t.ID, func(t *store.Template) error { // the next round tries again
				if !isRunning(t, r.id) {
					return errUnchanged
				}
				t.Latest.Message, t.Latest.CachedSteps = r.progress(), int(r.cached.Load())
				return nil
			})
		}
		cancel()
	}
}

// outlastOutage reports whether the fleet's database may be why a build has
// failed, and then returns once that answers again.
func (s *Service) outlastOutage(ctx context.Context, r *run, say func(string)) bool {
	answers := func() bool {
		ctx, cancel := context.WithTimeout(ctx, 5*time.Second)
		defer cancel()
		return s.Store.Ping(ctx) == nil
	}
	if !s.inFleet() || ctx.Err() != nil || !r.sawOutage.Swap(false) && answers() {
		return false
	}
	say("waiting for the database, to start again")
	for pause(ctx, time.Second) == nil {
		if answers() {
			return true
		}
	}
	return false
}

func pause(ctx context.Context, d time.Duration) error {
	select {
	case <-ctx.Done():
		return context.Cause(ctx)
	case <-time.After(d):
		return nil
	}
}
