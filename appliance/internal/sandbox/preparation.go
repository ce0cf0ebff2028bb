package sandbox

import (
	"cmp"
	"context"
	"slices"
	"time"

	"github.com/ingle-sh/ingle/appliance/api"
	"github.com/ingle-sh/ingle/appliance/internal/store"
)

// A preparation starts and ends in the same write as the change that causes it,
// so no reader sees a sandbox that is running and unprepared. It has a sandbox
// woken by setting its WakeAt.

// crashLimit is how many crashes in a row a preparation waits out.
const crashLimit = 3

func down(r *store.Sandbox) bool {
	return r.State == api.SandboxPaused || r.State == api.SandboxStopped
}

func failureOf(p store.Preparation) *store.Note { return cmp.Or(p.Failure, p.Halt, p.Interruption) }

func viewPreparation(r *store.Sandbox) *api.Preparation {
	p := r.Preparation
	if !p.Used {
		return nil
	}
	v := &api.Preparation{State: api.PreparationReady, SetupVersion: p.SetupVersion}
	if p.Running {
		v.State, v.Step, v.Message = api.PreparationRunning, p.Progress.Step, p.Progress.Message
	} else if failure := failureOf(p); failure != nil {
		v.State, v.Step, v.Message = api.PreparationFailed, failure.Step, failure.Message
	}
	return v
}

// nextStep says what a running preparation does next.
func nextStep(r *store.Sandbox) store.Note {
	if tasks := left(r); len(tasks) > 0 {
		return tasks[0].describe(r)
	}
	return store.Note{Step: api.StepDesiredState, Message: "bringing the sandbox to its desired state"}
}

func startRound(r *store.Sandbox) {
	p := &r.Preparation
	p.Used, p.Running, p.Interruption, p.Round, p.Progress = true, true, nil, p.Round+1, nextStep(r)
}

func endRound(p *store.Preparation) {
	p.Running, p.Asked, p.Woke, p.InUse, p.Round, p.Progress = false, false, false, false, p.Round+1, store.Note{}
}

// ask starts a preparation for a caller, and has the sandbox woken for it.
func ask(r *store.Sandbox) {
	startRound(r)
	r.Preparation.Asked = true
	if down(r) && r.WakeAt.IsZero() {
		r.Preparation.Woke, r.WakeAt = true, store.Now()
	}
}

// redeclare follows a change of the workspace from before to r, or a request to
// try again. Work that was merely waiting for the sandbox to run keeps waiting.
func redeclare(before, r *store.Sandbox) {
	p, w := &r.Preparation, r.Workspace
	waiting, interruption := left(before), p.Interruption
	p.Used, p.Failure, p.Halt, p.Interruption, p.Round = true, nil, nil, nil, p.Round+1
	p.Applied.Files = stillDeclared(p.Applied.Files, w)
	if w.SetupScript == "" {
		p.SetupVersion = nil
	}

	work := slices.ContainsFunc(left(r), func(t task) bool { return interruption != nil || !slices.Contains(waiting, t) })
	bring := w.DesiredState != "" && (w.DesiredState != before.Workspace.DesiredState || interruption != nil)
	switch {
	case work || bring && (p.Running || down(r) != (w.DesiredState == api.SandboxPaused)):
		p.InUse = !bring && !down(r) && (p.InUse || !p.Asked)
		ask(r)
	case bring && down(r):
		r.WakeAt = time.Time{}
	}
}

// declare gives a new sandbox its workspace.
func declare(r *store.Sandbox, w api.Workspace) {
	if r.Workspace = w; !sameWorkspace(w, api.Workspace{}) {
		ask(r)
	}
}

// inherit notes what the memory and the disk from a snapshot hold. A start
// command in them is left running unless the sandbox declares one of its own.
func inherit(r *store.Sandbox, applied store.Applied) {
	if r.Workspace.StartCmd == "" {
		applied.StartCmd = ""
	}
	applied.Files = stillDeclared(applied.Files, r.Workspace)
	r.Preparation.Applied = applied
}

// loseProcesses notes that a sandbox's processes are gone. A setup script that
// was among them has done an unknown part of its work, so it is not run again unasked.
func loseProcesses(r *store.Sandbox, cause string) {
	p := &r.Preparation
	if p.Run != nil && p.Run.Script == wantedSetup(r) {
		p.Failure = cmp.Or(p.Failure, &store.Note{Step: api.StepSetupScript, Message: "the setup script was lost before its end was seen, because the sandbox " + cause})
	}
	p.Run, p.Halt, p.Round = nil, nil, p.Round+1
	p.Applied = store.Applied{Files: p.Applied.Files, TemplateDown: true}
}

// interrupt ends a preparation that cannot go on now. What a boot alone made due
// is simply done when the sandbox next runs.
func interrupt(r *store.Sandbox, cause string) {
	p, tasks := &r.Preparation, left(r)
	unfinished := len(tasks) > 0 || r.Workspace.DesiredState == api.SandboxRunning
	if p.Asked && unfinished || slices.ContainsFunc(tasks, task.changesDisk) {
		p.Interruption = &store.Note{Step: nextStep(r).Step, Message: "the preparation goes on when the sandbox next runs; it stopped because " + cause}
	}
	if p.Woke {
		r.WakeAt = time.Time{}
	}
	endRound(p)
}

// followState brings a preparation in line with a change of its sandbox's state.
// Every write of a record goes through it.
func followState(before api.SandboxState, r *store.Sandbox) {
	p := &r.Preparation
	if r.State != before {
		switch r.State {
		case api.SandboxRestarting:
			loseProcesses(r, "was restarted")
		case api.SandboxStopped:
			loseProcesses(r, "stopped: "+r.Message)
		case api.SandboxRunning:
			if p.Interruption = nil; !p.Running && len(left(r)) > 0 {
				startRound(r)
			}
		case api.SandboxFailed, api.SandboxDeleting:
			p.Used = false
			endRound(p)
		}
	}
	switch {
	case !p.Running || !down(r):
	case r.WakeAt.IsZero() && r.Message == "":
		interrupt(r, "the sandbox was "+string(r.State))
	case r.WakeAt.IsZero():
		interrupt(r, "the sandbox is "+string(r.State)+": "+r.Message)
	case r.State == api.SandboxStopped && r.State != before && r.Crashes >= crashLimit:
		p.Halt = &store.Note{Step: nextStep(r).Step, Message: "the sandbox keeps crashing: " + r.Message}
		endRound(p)
	}
}

// desire makes a pause or a resume that was asked for outlast the preparation.
func (o *owner) desire(ctx context.Context, state api.SandboxState) error {
	if desired := o.record.Workspace.DesiredState; (desired == "" || desired == state) && !o.record.Preparation.Woke {
		return nil
	}
	return o.save(ctx, func(r *store.Sandbox) {
		if r.Preparation.Woke = false; r.Workspace.DesiredState != "" {
			r.Workspace.DesiredState = state
		}
	})
}

// Prepare takes up a preparation that has failed, from what is left of it.
func (s *Service) Prepare(ctx context.Context, team, ref string) (api.Sandbox, error) {
	return s.transition(ctx, team, ref, func(ctx context.Context, o *owner) error {
		if failureOf(o.record.Preparation) == nil {
			return nil
		}
		return o.save(ctx, func(r *store.Sandbox) {
			r.RetryAt = time.Time{}
			redeclare(o.record, r)
		})
	})
}
