package sandbox

import (
	"context"
	"sync/atomic"
	"time"
)

// A sandbox that fails over may run only under its host's lease. The broker asks
// before each write to an upstream, so that depends on no timer. The freeze
// that follows only keeps the guest from doing work that may be given up.

const fenceEvery = 100 * time.Millisecond

// fence is a guest's right to run.
type fence struct {
	// leased says that the guest needs its host's lease.
	leased atomic.Bool
	// term is that of the lease in which its sandbox was last seen to be this host's.
	term   atomic.Int64
	tenure int64
	// closed says that it has been frozen, and busy that it is being frozen or thawed.
	closed, busy atomic.Bool
}

func (s *Service) permits(f *fence) bool {
	if !f.leased.Load() {
		return true
	}
	term := s.Fleet.Term()
	return term != 0 && term == f.term.Load()
}

// lease comes before the write that makes a running sandbox one that fails over.
func (o *owner) lease() {
	if g := o.guest(); g != nil && !g.fence.leased.Load() {
		g.fence.term.Store(o.Fleet.Term())
		g.fence.leased.Store(true)
	}
}

// followLease follows that write, whether or not it went through.
func (o *owner) followLease() {
	if g := o.guest(); g != nil {
		g.fence.leased.Store(o.record.Controls.Failover)
	}
}

func (s *Service) guests() (guests []*guest) {
	s.mu.Lock()
	defer s.mu.Unlock()
	for _, slot := range s.slots {
		if slot.guest != nil {
			guests = append(guests, slot.guest)
		}
	}
	return guests
}

// checkFences returns the chore that freezes and thaws guests.
func (s *Service) checkFences() func(context.Context) error {
	lastTerm := s.Fleet.Term()
	return func(ctx context.Context) error {
		if term := s.Fleet.Term(); term != 0 && term != lastTerm {
			lastTerm = term
			s.straysDue.Ring()
			s.uploader.due.Ring()
		}
		for _, g := range s.guests() {
			if s.permits(&g.fence) && !g.fence.closed.Load() || g.fence.busy.Load() || s.enter() != nil {
				continue
			}
			g.fence.busy.Store(true)
			go func() {
				defer s.work.Done()
				s.freeze(ctx, g)
				thawed := s.thaw(ctx, g)
				if g.fence.busy.Store(false); thawed {
					s.setClock(ctx, g)
				}
			}()
		}
		return nil
	}
}

func (s *Service) freeze(ctx context.Context, g *guest) {
	if g.fence.closed.Swap(true) {
		return
	}
	g.link.Cut()
	if err := g.machine.Hold(ctx); err != nil {
		s.Log.Error("freeze a sandbox whose egress has been cut", "sandbox", g.about().SandboxName, "error", err)
		return
	}
	s.Log.Warn("a sandbox that fails over is frozen, since its host may have lost its lease", "sandbox", g.about().SandboxName)
}

// thaw lets a guest run on if the host holds its lease, and the sandbox has not been taken meanwhile.
func (s *Service) thaw(ctx context.Context, g *guest) bool {
	// The term is read first: no sandbox is taken while it lasts.
	term, about := s.Fleet.Term(), g.about()
	if term == 0 && g.fence.leased.Load() {
		return false
	}
	r, err := s.Store.Sandboxes.Get(ctx, about.TeamID, about.SandboxID)
	if err == nil && r.HostID == s.HostID && r.Tenure == g.fence.tenure {
		g.fence.term.Store(term)
		if err = g.machine.Release(ctx); err == nil {
			g.fence.closed.Store(false)
			s.Log.Info("a frozen sandbox runs on", "sandbox", r.Name)
			return true
		}
	}
	s.straysDue.Ring()
	select {
	case <-time.After(askAgainAfter):
	case <-ctx.Done():
	}
	return false
}

// setClock gives a guest that has been frozen the time. If that fails, the next command does.
func (s *Service) setClock(ctx context.Context, g *guest) {
	_, _ = s.own(ctx, g.about().TeamID, g.about().SandboxID, func(ctx context.Context, o *owner) error {
		if o.guest() != g {
			return nil
		}
		return o.identify(ctx, settleTimeout)
	})
}
