package sandbox

import (
	"fmt"
	"math"
	"time"

	"github.com/ingle-sh/ingle/appliance/api"
	"github.com/ingle-sh/ingle/appliance/internal/store"
)

const (
	// meterEvery bounds the running time that a power loss leaves uncounted.
	meterEvery = 5 * time.Minute
	// A sandbox that runs for steadyAfter is no longer in a crash loop.
	steadyAfter = 10 * time.Minute
	maxBackoff  = 5 * time.Minute
)

// Rates are the operator's prices.
type Rates struct {
	VCPUHour, GiBHour float64
}

func (r Rates) perSecond(size api.Size) float64 {
	return (r.VCPUHour*float64(size.VCPU) + r.GiBHour*float64(size.MemoryMiB)/1024) / 3600
}

// usage returns what a sandbox has used up to now.
func (r Rates) usage(record *store.Sandbox, now time.Time) api.Usage {
	used := record.Usage
	if !record.MeteredAt.IsZero() {
		seconds := max(0, now.Sub(record.MeteredAt).Seconds())
		used.RunSeconds += seconds
		used.VCPUSeconds += seconds * float64(record.Size.VCPU)
		used.GiBSeconds += seconds * float64(record.Size.MemoryMiB) / 1024
		used.Cost += seconds * r.perSecond(record.Size)
	}
	return used
}

// overBudget returns the reason why a sandbox may not run, if there is one.
func (r Rates) overBudget(record *store.Sandbox, now time.Time) *api.Error {
	used, caps := r.usage(record, now), record.Controls
	switch {
	case caps.MaxRunSeconds > 0 && used.RunSeconds >= float64(caps.MaxRunSeconds):
		return &api.Error{Code: api.CodeConflict, Field: "max_run_seconds", Message: fmt.Sprintf(
			"sandbox %s has run for %.0f seconds, and its cap is %d; raise the cap to run it again", record.Name, used.RunSeconds, caps.MaxRunSeconds)}
	case caps.MaxCost > 0 && used.Cost >= caps.MaxCost:
		return &api.Error{Code: api.CodeConflict, Field: "max_cost", Message: fmt.Sprintf(
			"sandbox %s has cost %.4g, and its cap is %g; raise the cap to run it again", record.Name, used.Cost, caps.MaxCost)}
	}
	return nil
}

func when(holds bool, t time.Time) time.Time {
	if holds {
		return t
	}
	return time.Time{}
}

// since returns when a condition began to hold, given when it was known to.
func since(holds bool, known, now time.Time) time.Time {
	if known.IsZero() {
		known = now
	}
	return when(holds, known)
}

// after returns a time some seconds after another, or zero if either is.
func after(t time.Time, seconds float64) time.Time {
	seconds = min(seconds, api.MaxTimeoutSeconds)
	return when(!t.IsZero() && seconds != 0, t.Add(time.Duration(seconds*float64(time.Second))))
}

func reached(deadline, now time.Time) bool { return !deadline.IsZero() && !deadline.After(now) }

// stamp brings a record's clocks up to date after a change. Every write goes
// through it, so the record alone says what is due and when.
func (r Rates) stamp(before, record *store.Sandbox, now time.Time) {
	// A change clears MeteredAt when the time since is not known to have been spent running.
	if !record.MeteredAt.IsZero() {
		record.Usage = r.usage(before, now)
	}
	active := record.State == api.SandboxRunning || record.State == api.SandboxPausing || record.State == api.SandboxRestarting
	record.MeteredAt, record.ActiveSince = when(active, now), since(active, record.ActiveSince, now)
	record.WakeAt = when(!active || record.State == api.SandboxPausing, record.WakeAt)
	if record.Controls.DeleteAfterPausedSeconds != before.Controls.DeleteAfterPausedSeconds || before.Controls.DeletionProtection && !record.Controls.DeletionProtection {
		record.PausedAt = time.Time{}
	}
	record.PausedAt = since(record.State == api.SandboxPaused && record.WakeAt.IsZero(), record.PausedAt, now)

	record.DueAt = 0
	for _, deadline := range r.deadlines(record, now) {
		if !deadline.IsZero() && (record.DueAt == 0 || deadline.UnixMicro() < record.DueAt) {
			record.DueAt = deadline.UnixMicro()
		}
	}
	if record.DueAt != 0 && record.RetryAt.After(now) {
		record.DueAt = max(record.DueAt, record.RetryAt.UnixMicro())
	}
}

// deadlines lists the times at which a sandbox needs looking at. Zero ones do not count.
func (r Rates) deadlines(record *store.Sandbox, now time.Time) []time.Time {
	switch c := record.Controls; record.State {
	case api.SandboxPaused, api.SandboxStopped:
		return []time.Time{record.WakeAt, deleteAt(record)}
	case api.SandboxRunning:
		left := func(applies bool, seconds float64) time.Time { return when(applies, after(now, max(seconds, 1e-3))) }
		price := r.perSecond(record.Size)
		return []time.Time{
			now.Add(meterEvery), pauseAt(record), checkpointAt(record),
			left(c.PauseWhenIdleSeconds > 0, math.Ceil(float64(c.PauseWhenIdleSeconds)/4)),
			left(c.MaxRunSeconds > 0, float64(c.MaxRunSeconds)-record.Usage.RunSeconds),
			left(c.MaxCost > 0 && price > 0, (c.MaxCost-record.Usage.Cost)/max(price, math.SmallestNonzeroFloat64)),
		}
	case api.SandboxFailed:
		return nil
	}
	// A change that could not record its end is settled by the next owner.
	return []time.Time{now.Add(retryAfter)}
}

// pauseAt waits for a preparation, which has timeouts of its own.
func pauseAt(r *store.Sandbox) time.Time {
	return when(!r.Preparation.Running, after(r.ActiveSince, float64(r.Controls.PauseAfterSeconds)))
}

// checkpointAt counts running time, so that short runs add up to a checkpoint.
func checkpointAt(r *store.Sandbox) time.Time {
	left := float64(r.Controls.CheckpointEverySeconds) - (r.Usage.RunSeconds - r.CheckpointedAfter)
	if r.CheckpointDue && !r.Preparation.Running {
		return r.MeteredAt
	}
	return when(r.Controls.CheckpointEverySeconds > 0, after(r.MeteredAt, max(left, 1e-3)))
}

func deleteAt(r *store.Sandbox) time.Time {
	return when(!r.Controls.DeletionProtection, after(r.PausedAt, float64(r.Controls.DeleteAfterPausedSeconds)))
}

// crashed schedules a boot: at once the first time, then ever later.
func crashed(r *store.Sandbox, now time.Time) {
	if reached(after(r.ActiveSince, steadyAfter.Seconds()), now) {
		r.Crashes = 0
	}
	r.WakeAt, r.RetryAt = now, time.Time{}
	if r.Crashes > 0 {
		r.WakeAt = now.Add(min(time.Second<<min(r.Crashes, 10), maxBackoff))
	}
	r.Crashes++
}
