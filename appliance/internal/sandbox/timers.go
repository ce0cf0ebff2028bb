package sandbox

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"sync"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/ingle-sh/ingle/appliance/api"
	"github.com/ingle-sh/ingle/appliance/internal/store"
	"github.com/ingle-sh/ingle/appliance/internal/vmm"
)

const (
	tickEvery = 500 * time.Millisecond
	// retryAfter is how long a timer whose action failed waits.
	retryAfter = 30 * time.Second
	// askAgainAfter is how long a wake waits that has been refused for the moment.
	askAgainAfter      = time.Second
	relocateAgainAfter = 3 * time.Second
	// A guest under idleCPU of one core counts as idle.
	idleCPU = 0.1
	// idleBytes between two looks are the late acknowledgements of the last one.
	idleBytes = 256
)

// keepTime acts on what is due, and on a disk that is filling up, until the service closes.
func (s *Service) keepTime() {
	defer s.work.Done()
	var busy sync.Map // of the keys whose action is under way
	var actions sync.WaitGroup
	defer actions.Wait()
	launch := func(key string, action func() error) {
		if _, underWay := busy.LoadOrStore(key, true); underWay {
			return
		}
		actions.Go(func() {
			defer busy.Delete(key)
			err, wait := action(), askAgainAfter
			if err == nil || s.life.Err() != nil || overtaken(err) {
				return
			}
			if !store.IsUnavailable(err) {
				s.Log.Error("a timer's action failed", "id", key, "error", err)
				wait = retryAfter
			}
			select {
			case <-time.After(wait):
			case <-s.life.Done():
			}
		})
	}

	for tick := time.Tick(tickEvery); ; {
		select {
		case <-s.life.Done():
			return
		case <-tick:
		}
		if s.stopping.Load() {
			continue
		}
		launch("disk", s.relieveDisk)
		launch("timers", func() error {
			due, err := s.Store.DueSandboxes(s.life, s.HostID, store.Now())
			for _, r := range due {
				launch(r.ID, func() error {
					_, err := s.own(s.life, r.TeamID, r.ID, func(ctx context.Context, o *owner) error { return o.tend(ctx) })
					return err
				})
			}
			return err
		})
	}
}

// tend does what is due, and records when to come back.
func (o *owner) tend(ctx context.Context) error {
	if o.record.State == api.SandboxDeleting {
		return o.delete(ctx, interruptedDelete)
	}
	if reached(deleteAt(o.record), store.Now()) {
		return o.delete(ctx, fmt.Sprintf("deleted after a pause of %d seconds (delete_after_paused_seconds)", o.record.Controls.DeleteAfterPausedSeconds))
	}
	failure := o.act(ctx, store.Now())
	if errors.Is(failure, ErrMoved) || store.IsUnavailable(failure) {
		return failure
	}
	// One that is changing hosts waits for room or for the bucket, and keeps its preparation.
	if o.record.Relocating && refusedForNow(failure) {
		return o.save(ctx, func(r *store.Sandbox) { r.RetryAt, r.Message = store.Now().Add(relocateAgainAfter), failure.Error() })
	}
	if temporary(failure) {
		return o.save(ctx, func(r *store.Sandbox) {
			r.RetryAt, r.Preparation.Progress.Message = store.Now().Add(askAgainAfter), "waiting for room on the host"
		})
	}
	if failure != nil {
		o.Log.Warn("a timer will try again", "sandbox", o.record.Name, "cause", failure)
	}
	return o.save(ctx, func(r *store.Sandbox) {
		r.RetryAt, r.Relocating = when(failure != nil, store.Now().Add(retryAfter)), false
		// A boot that fails counts as a crash, of which a preparation waits out a few.
		if failure != nil && r.Preparation.Running && down(r) && !errors.Is(failure, errClosing) && !api.HasCode(failure, api.CodeGuestFailed) {
			interrupt(r, "the sandbox could not be woken: "+failure.Error())
		}
		// What does not fit now, or is over its budget, says so while it waits.
		if refusal, ok := errors.AsType[*api.Error](failure); ok && refusal.Code != api.CodeGuestFailed {
			r.Message = refusal.Error()
		}
	})
}

// refusedForNow tells a wake that has not begun, and costs little to ask for again, from one that has failed.
func refusedForNow(err error) bool {
	return api.HasCode(err, api.CodeNoCapacity) || api.HasCode(err, api.CodeQuotaExceeded) || api.HasCode(err, api.CodeUnavailable) ||
		errors.Is(err, store.ErrHostChanged)
}

func (o *owner) act(ctx context.Context, now time.Time) error {
	r := o.record
	over := o.Rates.overBudget(r, now)
	switch {
	case r.State != api.SandboxRunning:
		if !reached(r.WakeAt, now) {
			return nil
		}
		if over != nil {
			return o.save(ctx, func(r *store.Sandbox) { r.WakeAt, r.Message = time.Time{}, over.Error() })
		}
		return o.wake(ctx)
	case over != nil:
		return o.pause(ctx, over.Error())
	case reached(pauseAt(r), now):
		return o.pause(ctx, fmt.Sprintf("paused after running for %d seconds (pause_after_seconds)", r.Controls.PauseAfterSeconds))
	case r.Controls.PauseWhenIdleSeconds > 0 && !r.Preparation.Running && o.idleFor(ctx).Seconds() >= float64(r.Controls.PauseWhenIdleSeconds):
		return o.pause(ctx, fmt.Sprintf("paused after idling for %d seconds (pause_when_idle_seconds)", r.Controls.PauseWhenIdleSeconds))
	case reached(checkpointAt(r), now):
		defer o.guest().discountActivity()
		return o.checkpoint(ctx)
	}
	return nil
}

// idleness is the last look at a guest's activity. Only the owner uses it.
type idleness struct {
	seen       vmm.Activity
	at, active time.Time
}

// idleFor takes another look at the guest, and returns how long it has done
// nothing. What cannot be found out counts as activity.
func (o *owner) idleFor(ctx context.Context) time.Duration {
	g, now := o.guest(), time.Now()
	activity, err := g.activity()
	busy := err != nil || g.idle.active.IsZero() || activity.NetworkBytes > g.idle.seen.NetworkBytes+idleBytes ||
		(activity.CPU-g.idle.seen.CPU).Seconds() > idleCPU*now.Sub(g.idle.at).Seconds()
	if !busy {
		asking, cancel := context.WithTimeout(ctx, settleTimeout)
		running, err := g.machine.Agent.RunningCommands(asking)
		cancel()
		busy = err != nil || running > 0
	}
	if busy {
		g.idle.active = now
	}
	g.discountActivity()
	return now.Sub(g.idle.active)
}

// activity leaves out the traffic of the journal, which a start command's output
// would otherwise turn into a reason to stay awake.
func (g *guest) activity() (vmm.Activity, error) {
	for tries := 1; ; tries++ {
		journal := g.journal.Traffic()
		activity, err := g.machine.Process().Activity()
		if journal == g.journal.Traffic() || tries == 3 {
			activity.NetworkBytes -= journal
			return activity, err
		}
	}
}

// discountActivity keeps what the appliance has just made the guest do from counting.
func (g *guest) discountActivity() {
	g.idle.seen, _ = g.activity() // a failure shows at the next look
	g.idle.at = time.Now()
}

// relieveDisk pauses running sandboxes, largest first and while there is still
// room to, once guests or others have eaten into the room that pauses need.
func (s *Service) relieveDisk() error {
	if err := s.capacity.checkDisk(); !api.HasCode(err, api.CodeNoCapacity) {
		return err
	}
	active, err := s.Store.ActiveSandboxes(s.life, s.HostID)
	active = slices.DeleteFunc(active, func(r *store.Sandbox) bool { return r.State != api.SandboxRunning })
	stored := map[string]int64{}
	for _, r := range active {
		stored[r.ID] = s.home(r.ID).StoredBytes()
	}
	slices.SortFunc(active, func(a, b *store.Sandbox) int { return cmp.Compare(stored[b.ID], stored[a.ID]) })
	for _, r := range active {
		_, failure := s.own(s.life, r.TeamID, r.ID, func(ctx context.Context, o *owner) error {
			if shortage := s.capacity.checkDisk(); api.HasCode(shortage, api.CodeNoCapacity) {
				return o.pause(ctx, "paused because "+shortage.Error())
			}
			return nil
		})
		err = errors.Join(err, failure)
	}
	return err
}

// PauseAll pauses every running sandbox until the appliance next starts, and
// lets none wake. It is for a host that is shutting down.
func (s *Service) PauseAll(ctx context.Context) error {
	s.stopping.Store(true)
	active, err := s.Store.ActiveSandboxes(ctx, s.HostID)
	if err != nil {
		return err
	}
	var pauses errgroup.Group
	pauses.SetLimit(8)
	for _, r := range active {
		// A create from a template holds no work yet, and starts again.
		if r.State == api.SandboxCreating && !r.Incoming {
			continue
		}
		pauses.Go(func() error {
			_, err := s.own(ctx, r.TeamID, r.ID, func(ctx context.Context, o *owner) error {
				return o.pauseFor(ctx, func(r *store.Sandbox) { r.Message, r.WakeAt = "paused while its host shut down", store.Now() })
			})
			if err != nil && !overtaken(err) {
				s.Log.Error("pause a sandbox for the shutdown", "sandbox", r.Name, "error", err)
				return err
			}
			return nil
		})
	}
	return pauses.Wait()
}
