package sandbox

import (
	"testing"
	"time"

	"github.com/ingle-sh/ingle/appliance/api"
	"github.com/ingle-sh/ingle/appliance/internal/store"
)

var start = time.Date(2030, 1, 1, 0, 0, 0, 0, time.UTC)

func change(r *store.Sandbox, at time.Duration, edit func(*store.Sandbox)) {
	before := *r
	edit(r)
	Rates{VCPUHour: 2, GiBHour: 1}.stamp(&before, r, start.Add(at))
}

func become(state api.SandboxState) func(*store.Sandbox) {
	return func(r *store.Sandbox) { r.State = state }
}

func TestOnlyRunningTimeIsMeteredAtTheSizeItHad(t *testing.T) {
	r := &store.Sandbox{Size: api.Size{VCPU: 1, MemoryMiB: 2048}}
	change(r, 0, become(api.SandboxRunning))
	change(r, time.Hour, func(r *store.Sandbox) { r.Size.VCPU = 3 })
	change(r, 2*time.Hour, become(api.SandboxPaused))
	change(r, 9*time.Hour, become(api.SandboxRunning))
	change(r, 20*time.Hour, func(r *store.Sandbox) { r.State, r.MeteredAt = api.SandboxStopped, time.Time{} })
	if want := (api.Usage{RunSeconds: 7200, VCPUSeconds: 4 * 3600, GiBSeconds: 4 * 3600, Cost: 12}); r.Usage != want || r.DueAt != 0 {
		t.Errorf("got %+v, due at %d", r.Usage, r.DueAt)
	}
}

func TestTheEarliestDeadlineIsDue(t *testing.T) {
	for want, controls := range map[time.Duration]api.Controls{
		meterEvery:       {MaxCost: 1e300},
		10 * time.Second: {PauseAfterSeconds: 10, MaxRunSeconds: 11, CheckpointEverySeconds: 12},
		15 * time.Second: {PauseWhenIdleSeconds: 60},
		36 * time.Second: {MaxCost: 0.03},
	} {
		r := &store.Sandbox{Size: api.Size{VCPU: 1, MemoryMiB: 1024}, Controls: controls}
		change(r, 0, become(api.SandboxRunning))
		if got := time.UnixMicro(r.DueAt).Sub(start).Round(time.Millisecond); got != want {
			t.Errorf("%+v is due after %s, not %s", controls, got, want)
		}
	}
}

func TestACrashLoopBacksOffUntilTheSandboxRunsSteadily(t *testing.T) {
	r := &store.Sandbox{}
	crashAfter := func(ran time.Duration) time.Duration {
		r.ActiveSince = start.Add(-ran)
		crashed(r, start)
		return r.WakeAt.Sub(start)
	}
	for i, want := range []time.Duration{0, 2 * time.Second, 4 * time.Second, 8 * time.Second} {
		if got := crashAfter(time.Second); got != want {
			t.Errorf("crash %d waits %s", i+1, got)
		}
	}
	r.Crashes = 1000
	if looping, steady := crashAfter(time.Second), crashAfter(steadyAfter); looping != maxBackoff || steady != 0 {
		t.Errorf("a long loop waits %s, and a crash after steady running %s", looping, steady)
	}
}

func TestShortRunsAddUpToACheckpoint(t *testing.T) {
	r := &store.Sandbox{Controls: api.Controls{CheckpointEverySeconds: 60}}
	change(r, 0, become(api.SandboxRunning))
	change(r, 40*time.Second, become(api.SandboxPaused))
	change(r, time.Hour, become(api.SandboxRunning))
	if got := checkpointAt(r).Sub(start); got != time.Hour+20*time.Second {
		t.Errorf("the checkpoint is due after %s", got)
	}
}

func TestAPauseForAShutdownIsNoCountdown(t *testing.T) {
	r := &store.Sandbox{State: api.SandboxRunning, Controls: api.Controls{DeleteAfterPausedSeconds: 60}}
	change(r, 0, func(r *store.Sandbox) { r.State, r.WakeAt = api.SandboxPausing, start })
	change(r, time.Second, become(api.SandboxPaused))
	if r.WakeAt.IsZero() || !deleteAt(r).IsZero() {
		t.Errorf("it wakes at %v, and is deleted at %v", r.WakeAt, deleteAt(r))
	}
	change(r, time.Hour, func(r *store.Sandbox) { r.WakeAt = time.Time{} })
	if got := deleteAt(r).Sub(start); got != time.Hour+time.Minute {
		t.Errorf("kept paused after an hour, it is deleted after %s", got)
	}
}
