package sandbox

import (
	"cmp"
	"context"
	"time"

	"github.com/ingle-sh/ingle/appliance/api"
	"github.com/ingle-sh/ingle/appliance/internal/store"
	"github.com/ingle-sh/ingle/appliance/internal/warm"
)

// refillAfter keeps the making of a warm guest from competing with the first command of the one that it replaces.
const refillAfter = time.Second

// A warm guest has no claim on the host, so it never keeps a sandbox out. It is
// kept only while it would fit as a running sandbox.

func (s *Service) newPools() *warm.Pools {
	fits := func(ctx context.Context, places []warm.Place) (bool, error) {
		team, err := s.Store.Team(ctx, places[len(places)-1].TeamID)
		if err != nil {
			return false, err
		}
		return s.capacity.hasSpareRoom(team, places)
	}
	return &warm.Pools{Dir: s.Dir, Store: s.Store, Host: s.Host, Templates: s.Templates, Fits: fits, Log: s.Log}
}

// WarmReady returns how many guests of a template wait on this host.
func (s *Service) WarmReady(templateID string) int { return s.pools.Ready(templateID) }

// Waiting counts what this host has made ahead.
func (s *Service) Waiting() (warmGuests, spares int) { return s.pools.Size(), s.Host.Spares() }

// TemplatesChanged has the pools looked at soon.
func (s *Service) TemplatesChanged() { s.poolsDue.Ring() }

func (s *Service) keepPools() {
	s.poolsDue.Ring()
	s.repeat("fill the warm pools", lookEvery, s.poolsDue, func(ctx context.Context) error {
		return s.pools.Tend(ctx, func() bool { return !s.stopping.Load() && !s.Fleet.Draining() })
	})
}

// hasSpareRoom is warm.Pools.Fits, given the team of the last place.
func (c *capacity) hasSpareRoom(team *store.Team, places []warm.Place) (bool, error) {
	c.mu.Lock()
	defer c.mu.Unlock()
	all, ours := c.sum("", everyClaim), c.sum("", func(other claim) bool { return other.team == team.ID })
	for _, place := range places {
		if all = all.plus(place.Size); place.TeamID == team.ID {
			ours = ours.plus(place.Size)
		}
	}
	err := cmp.Or(withinQuota(team, ours, places[len(places)-1].Size, claim{}), c.fits(all, c.copying))
	if api.HasCode(err, api.CodeQuotaExceeded) || api.HasCode(err, api.CodeNoCapacity) {
		return false, nil
	}
	return err == nil, err
}

// takeWarm returns a guest that a new sandbox can be, if there is one. The sandbox must take its ID.
func (s *Service) takeWarm(ctx context.Context, r *store.Sandbox) (*warm.Guest, error) {
	if r.Incoming || s.pools.Ready(r.TemplateID) == 0 {
		return nil, nil
	}
	version := r.Origin.Version
	if version == 0 {
		// The pool may not have heard of a new version yet.
		t, err := s.Store.Templates.Get(ctx, r.TeamID, r.TemplateID)
		if err != nil || t.Current == nil {
			return nil, err
		}
		version = t.Current.Version
	}
	return s.pools.Take(warm.Place{TeamID: r.TeamID, TemplateID: r.TemplateID, Size: r.Size}, version), nil
}

// claimWarm makes a warm guest the sandbox's. Whatever happens, no other sandbox gets it.
func (o *owner) claimWarm(ctx context.Context, g *warm.Guest) error {
	defer time.AfterFunc(refillAfter, o.poolsDue.Ring)
	if err := g.Machine.MoveTo(o.home); err != nil {
		_ = o.pools.Discard(g) // what it leaves, the next try or the next start removes
		return err
	}
	o.record.Origin, o.passage = g.Origin, passageOf(o.record)
	o.passage.text = "from the warm pool"
	return o.runNew(ctx, g.Machine, g.Copy, o.home.SyncName)
}
