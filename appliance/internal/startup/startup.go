package startup

import (
	"cmp"
	"context"
	"fmt"
	"time"

	"github.com/ingle-sh/ingle/appliance/api"
	"github.com/ingle-sh/ingle/appliance/internal/agent"
	"github.com/ingle-sh/ingle/guest/protocol"
)

const (
	// tailBytes is how much of a command's output goes into an error.
	tailBytes = 2000
	// stopGrace is how long a start command gets to end after SIGTERM.
	stopGrace = 10 * time.Second
	// settleTime is how long a start command with no ready command is watched,
	// which catches one that cannot be run at all.
	settleTime = time.Second
	// The pause between two runs of a ready command grows from one to the other.
	firstInterval = 100 * time.Millisecond
	lastInterval  = 2 * time.Second
)

// Start runs cmd as a detached service with an ID. It does nothing if cmd is
// empty, or if a command with that ID runs or has succeeded, as one does that
// puts itself in the background. One that has failed is run again. starting, if
// it is not nil, is told of a start before that is made.
func Start(ctx context.Context, source agent.Source, id, cmd string, starting func(protocol.Command)) error {
	if cmd == "" {
		return nil
	}
	command := agent.Command{ID: id, Source: source}
	info, err := command.Describe(ctx, 0)
	switch {
	case api.HasCode(err, api.CodeCommandNotFound):
	case err != nil || info.Exit == nil || info.Exit.ExitCode == 0:
		return err
	default:
		if err := command.Remove(ctx); err != nil {
			return err
		}
	}
	spec := protocol.Command{Args: Script(cmd), Detached: true, Service: true, Report: &protocol.Reporting{Log: true}}
	if starting != nil {
		starting(spec)
	}
	return command.Start(ctx, spec)
}

// Stop ends the detached command with an ID, if there is one, and makes the
// guest forget it. The command gets some seconds to end by itself.
func Stop(ctx context.Context, source agent.Source, id string) error {
	command := agent.Command{ID: id, Source: source}
	err := command.Signal(ctx, "SIGTERM")
	if err == nil {
		_, err = command.Describe(ctx, stopGrace)
	}
	if api.HasCode(err, api.CodeCommandNotFound) {
		return nil
	}
	// Whatever became of the signal, this kills what is left.
	return command.Remove(ctx)
}

// AwaitReady waits until s.ReadyCmd succeeds. It gives up when the start
// command, which has the ID, fails, or when the time is up; time that the guest
// spends paused does not count. Either is an api.Error whose Field is the
// command at fault, and whose message has the end of the output.
func AwaitReady(ctx context.Context, source agent.Source, id string, s api.Startup) error {
	limit := time.Duration(cmp.Or(s.ReadyTimeoutSeconds, api.DefaultReadySeconds)) * time.Second
	deadline := time.Now().Add(limit)
	patient := func(ctx context.Context) (*agent.Client, error) {
		defer func(asked time.Time) { deadline = deadline.Add(time.Since(asked)) }(time.Now())
		return source(ctx)
	}
	w := watch{Startup: s, start: agent.Command{ID: id, Source: patient}, probe: agent.Command{ID: id + "-ready", Source: patient}}
	if s.ReadyCmd == "" {
		return w.checkStart(ctx, settleTime)
	}
	for interval := firstInterval; ; interval = min(interval*3/2, lastInterval) {
		exit, err := w.runProbe(ctx, max(time.Until(deadline), time.Second))
		switch {
		case err != nil:
			return err
		case exit.ExitCode == 0:
			return w.probe.Remove(ctx)
		case time.Now().After(deadline):
			return w.timedOut(ctx, limit, exit)
		}
		select {
		case <-time.After(interval):
		case <-ctx.Done():
			return context.Cause(ctx)
		}
	}
}

// watch is one wait for readiness.
type watch struct {
	api.Startup
	start, probe agent.Command
}

// runProbe runs the ready command once, and keeps an eye on the start command meanwhile.
func (w watch) runProbe(ctx context.Context, timeout time.Duration) (*api.Exit, error) {
	if err := w.probe.Remove(ctx); err != nil {
		return nil, err
	}
	spec := protocol.Command{Args: Script(w.ReadyCmd), Timeout: timeout, Detached: true, Service: true}
	if err := w.probe.Start(ctx, spec); err != nil {
		return nil, err
	}
	for {
		info, err := w.probe.Describe(ctx, lastInterval)
		if err == nil {
			err = w.checkStart(ctx, 0)
		}
		if err != nil || info.Exit != nil {
			return info.Exit, err
		}
	}
}

func (w watch) checkStart(ctx context.Context, wait time.Duration) error {
	if w.StartCmd == "" {
		return nil
	}
	exit, err := failure(ctx, w.start, wait)
	if err != nil || exit == nil {
		return err
	}
	message := fmt.Sprintf("the start command ended with exit code %d%s", exit.ExitCode, Output(ctx, w.start))
	return &api.Error{Code: api.CodeGuestFailed, Field: api.StepStartCmd, Message: message}
}

func (w watch) timedOut(ctx context.Context, limit time.Duration, last *api.Exit) error {
	outcome := fmt.Sprintf("ended with exit code %d", last.ExitCode)
	if last.TimedOut {
		outcome = "did not end"
	}
	message := fmt.Sprintf("the ready command did not succeed in %d seconds; fix it or raise ready_timeout_seconds. Its last run %s%s",
		int(limit.Seconds()), outcome, Output(ctx, w.probe))
	if w.StartCmd != "" {
		message += "\nThe start command was run" + Output(ctx, w.start)
	}
	return &api.Error{Code: api.CodeGuestFailed, Field: api.StepReadyCmd, Message: message}
}

// failure returns the exit of a command that has failed, after waiting up to
// wait for it to end. It returns nil for any other, and for one that is not there.
func failure(ctx context.Context, command agent.Command, wait time.Duration) (*api.Exit, error) {
	info, err := command.Describe(ctx, wait)
	if err != nil && !api.HasCode(err, api.CodeCommandNotFound) {
		return nil, err
	}
	if info.Exit == nil || info.Exit.ExitCode == 0 {
		return nil, nil
	}
	return info.Exit, nil
}

// Output returns the end of a sentence about a detached command, which gives
// the end of its output.
func Output(ctx context.Context, command agent.Command) string {
	tail, err := command.Tail(ctx, tailBytes)
	switch {
	case err != nil:
		return fmt.Sprintf(", and its output cannot be read: %v", err)
	case tail == "":
		return ", with no output"
	}
	return "; its output ends:\n" + tail
}
