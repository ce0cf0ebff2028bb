// Package sandbox takes sandboxes through their lives.
//
// One owner at a time changes a sandbox. It records its intent as the
// sandbox's state before it touches the host, so that whatever a crash
// interrupts can be finished or undone at the next start.
package sandbox

import (
	"context"
	"log/slog"
	"path/filepath"
	"sync"
	"sync/atomic"
	"time"

	"github.com/ingle-sh/ingle/appliance/api"
	"github.com/ingle-sh/ingle/appliance/internal/audit"
	"github.com/ingle-sh/ingle/appliance/internal/bell"
	"github.com/ingle-sh/ingle/appliance/internal/egress"
	"github.com/ingle-sh/ingle/appliance/internal/fleet"
	"github.com/ingle-sh/ingle/appliance/internal/grant"
	"github.com/ingle-sh/ingle/appliance/internal/keylock"
	"github.com/ingle-sh/ingle/appliance/internal/machine"
	"github.com/ingle-sh/ingle/appliance/internal/netlog"
	"github.com/ingle-sh/ingle/appliance/internal/parcel"
	"github.com/ingle-sh/ingle/appliance/internal/secret"
	"github.com/ingle-sh/ingle/appliance/internal/snapshot"
	"github.com/ingle-sh/ingle/appliance/internal/sparse"
	"github.com/ingle-sh/ingle/appliance/internal/store"
	"github.com/ingle-sh/ingle/appliance/internal/template"
	"github.com/ingle-sh/ingle/appliance/internal/warm"
)

// Config is what a Service needs.
type Config struct {
	// Dir holds each sandbox's home.
	Dir string
	// SnapshotDir holds each snapshot's, on the same file system.
	SnapshotDir string
	Admission   Admission
	Rates       Rates
	HostID      string
	Store       *store.Store
	Fleet       *fleet.Member
	// Parcels is nil without a bucket. EvictAfter is how long files stay on the
	// host once that has them, or zero for good.
	Parcels    *parcel.Service
	EvictAfter time.Duration
	Host       *machine.Host
	Gate       *grant.Gate
	Policies   *egress.Service
	Secrets    *secret.Service
	Templates  *template.Service
	NetLog     *netlog.Log
	Audit      *audit.Trail
	Log        *slog.Logger
}

// Service keeps the sandboxes of one host.
type Service struct {
	Config
	// owners has a lock for each sandbox and snapshot. A sandbox's comes first.
	owners   keylock.Set
	capacity *capacity
	turns    turns
	// stopping says that the host is shutting down.
	stopping  atomic.Bool
	uploader  *uploader
	checking  sync.Map // of the parcels that are being checked
	straysDue bell.Bell
	pools     *warm.Pools
	poolsDue  bell.Bell
	drain     atomic.Pointer[drainReport]

	life context.Context
	stop context.CancelFunc

	mu     sync.Mutex
	slots  map[string]*slot
	closed bool
	work   sync.WaitGroup // added to only while closed is false
}

var errClosing = api.Errorf(api.CodeUnavailable, "the appliance is shutting down; try again")

// New returns a Service. Call Adopt, then Recover, before anything else.
func New(config Config) *Service {
	s := &Service{Config: config, slots: map[string]*slot{}, turns: newTurns(), uploader: newUploader(), straysDue: bell.New()}
	s.capacity = &capacity{Admission: config.Admission, dir: config.Dir, reflinks: sparse.HasReflinks(config.Dir), claims: map[string]claim{}}
	s.pools, s.poolsDue = s.newPools(), bell.New()
	s.life, s.stop = context.WithCancel(context.Background())
	return s
}

// Close finishes the changes in progress, interrupts the creates, and lets go
// of the running guests, which run on.
func (s *Service) Close() {
	s.mu.Lock()
	s.closed = true
	s.mu.Unlock()
	s.stop()
	s.work.Wait()

	if err := s.pools.Empty(); err != nil {
		s.Log.Error("empty the warm pools", "error", err)
	}
	for _, g := range s.guests() {
		if g.pausedAs != nil {
			s.putAwayAtClose(g.pausedAs)
			continue
		}
		g.stopCollecting()
		g.link.Close()
		g.machine.Leave()
	}
}

// enter counts a piece of work that Close must wait for.
func (s *Service) enter() error {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.closed {
		return errClosing
	}
	s.work.Add(1)
	return nil
}

func (s *Service) home(id string) snapshot.Home { return snapshot.Home(filepath.Join(s.Dir, id)) }

// own runs change as a sandbox's owner. ctx bounds only the wait for that: a
// change that has begun is finished even if its caller leaves.
func (s *Service) own(ctx context.Context, team, ref string, change func(context.Context, *owner) error) (*store.Sandbox, error) {
	return s.seize(ctx, team, ref, func(ctx context.Context, o *owner) error {
		// An earlier owner may have been unable to record how its change ended.
		if state := o.record.State; !state.Settled() && state != api.SandboxDeleting || state == api.SandboxRunning && !o.alive() {
			if err := o.settle(ctx); err != nil {
				return err
			}
		}
		if err := o.putAway(ctx); err != nil {
			return err
		}
		return change(ctx, o)
	})
}

// seize is own for a change that works on a sandbox in any state.
func (s *Service) seize(ctx context.Context, team, ref string, change func(context.Context, *owner) error) (*store.Sandbox, error) {
	found, err := s.Store.Sandboxes.Get(ctx, team, ref)
	if err != nil {
		return nil, err
	}
	if err := s.enter(); err != nil {
		return nil, err
	}
	defer s.work.Done()
	o, release, err := s.claim(ctx, found.ID)
	if err != nil {
		return nil, err
	}
	defer release()
	if s.life.Err() != nil {
		return nil, errClosing
	}
	ctx = context.WithoutCancel(ctx)
	if o.record, err = s.Store.Sandboxes.Get(ctx, team, found.ID); err != nil {
		return nil, err
	}
	if o.record.HostID != s.HostID {
		return nil, ErrMoved
	}
	if o.record.Away {
		if err := o.clearStray(ctx); err != nil {
			return nil, err
		}
	}
	if err := change(ctx, o); err != nil {
		return nil, err
	}
	return o.record, nil
}

// claim waits to become a sandbox's owner. The owner has no record yet.
func (s *Service) claim(ctx context.Context, id string) (*owner, func(), error) {
	unlock, err := s.owners.Lock(ctx, id)
	if err != nil {
		return nil, nil, err
	}
	slot, drop := s.hold(id)
	return &owner{Service: s, slot: slot, home: s.home(id)}, func() { drop(); unlock() }, nil
}

// transition runs a change for the API, and describes the result.
func (s *Service) transition(ctx context.Context, team, ref string, change func(context.Context, *owner) error) (api.Sandbox, error) {
	record, err := s.own(ctx, team, ref, func(ctx context.Context, o *owner) error {
		if err := o.usable(); err != nil {
			return err
		}
		return change(ctx, o)
	})
	if err != nil {
		return api.Sandbox{}, err
	}
	return s.view(ctx, record)
}

// Pause saves a running sandbox's memory and ends its VMM. One that has
// crashed stays down.
func (s *Service) Pause(ctx context.Context, team, ref string) (api.Sandbox, error) {
	return s.transition(ctx, team, ref, func(ctx context.Context, o *owner) error {
		if err := o.desire(ctx, api.SandboxPaused); err != nil {
			return err
		}
		if err := o.freeze(ctx, staysPaused("")); err != nil || o.record.WakeAt.IsZero() {
			return err
		}
		return o.save(ctx, func(r *store.Sandbox) { r.WakeAt = time.Time{} })
	})
}

// Resume makes a sandbox run.
func (s *Service) Resume(ctx context.Context, team, ref string) (api.Sandbox, error) {
	return s.transition(ctx, team, ref, func(ctx context.Context, o *owner) error {
		if err := o.wake(ctx); err != nil {
			return err
		}
		return o.desire(ctx, api.SandboxRunning)
	})
}

// Restart ends a sandbox's processes and boots it from its disk.
func (s *Service) Restart(ctx context.Context, team, ref string) (api.Sandbox, error) {
	return s.transition(ctx, team, ref, func(ctx context.Context, o *owner) error { return o.restart(ctx) })
}

// Delete removes a sandbox and all that it holds, ending its create if need be.
func (s *Service) Delete(ctx context.Context, team, ref string) error {
	found, err := s.Store.Sandboxes.Get(ctx, team, ref)
	if err != nil {
		return err
	}
	if err := checkDeletable(found); err != nil {
		return err
	}
	slot, drop := s.hold(found.ID)
	defer drop()
	if abort := s.peek(slot).abortCreate; abort != nil {
		abort()
	}
	_, err = s.seize(ctx, team, found.ID, func(ctx context.Context, o *owner) error { return o.delete(ctx, "") })
	return err
}
