package sandbox

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"slices"
	"time"

	"github.com/ingle-sh/ingle/appliance/api"
	"github.com/ingle-sh/ingle/appliance/internal/agent"
	"github.com/ingle-sh/ingle/appliance/internal/place"
	"github.com/ingle-sh/ingle/appliance/internal/startup"
	"github.com/ingle-sh/ingle/appliance/internal/store"
	"github.com/ingle-sh/ingle/appliance/internal/untrusted"
	"github.com/ingle-sh/ingle/guest/protocol"
)

// jobSlack is how long a guest gets for a task beyond the task's own limit.
// The guest keeps that one, and is not trusted to.
const jobSlack = 10 * time.Minute

// job is one attempt at a task, in one life of a sandbox.
type job struct {
	task
	service *Service
	record  *store.Sandbox
	source  agent.Source
	since   time.Time
	// ctx ends with the record's round, or with the service.
	ctx context.Context

	failure *store.Note
	// setupOver says that a failed run of the setup script is known to be over.
	setupOver bool
}

// run does the task, and returns its failure.
func (j *job) run() *store.Note {
	limited, cancel := context.WithTimeoutCause(j.ctx, j.limit()+jobSlack, errors.New("the guest did not finish in time"))
	defer cancel()
	err := j.do(limited)
	if err == nil {
		return nil
	}
	note := j.describe(j.record)
	refusal, ok := errors.AsType[*api.Error](err)
	switch {
	case !ok || !slices.Contains([]string{api.StepSetupScript, api.StepStartCmd, api.StepReadyCmd}, refusal.Field):
		note.Message += ": " + err.Error()
		return &note
	case j.kind == taskTemplateStart:
		return &store.Note{Step: refusal.Field, Message: "in the sandbox's template, " + refusal.Message + j.refusals()}
	}
	return &store.Note{Step: refusal.Field, Message: refusal.Message + j.refusals() + j.scriptHints(refusal.Message)}
}

// conclude records the job's outcome.
func (j *job) conclude(r *store.Sandbox) {
	p := &r.Preparation
	switch {
	case j.failure == nil:
		j.done(r)
	case j.kind == taskStopSetup || !j.changesDisk():
		p.Halt = j.failure
	default:
		// A script that may still run is taken up again, not started twice.
		if p.Failure = j.failure; j.setupOver {
			p.Run = nil
		}
	}
	p.Progress = nextStep(r)
}

// endsInPause reports whether the job's outcome is the last thing before a pause.
func (j *job) endsInPause() bool {
	after := *j.record
	j.conclude(&after)
	return after.PausesItself() && len(left(&after)) == 0
}

func (j *job) limit() time.Duration {
	w, seconds := j.record.Workspace, 0
	switch j.kind {
	case taskFile:
		// A slow disk is taken to write 1 MiB a second.
		if info, err := os.Stat(j.upload(w.Files[j.path])); err == nil {
			seconds = int(info.Size() >> 20)
		}
	case taskTemplateStart:
		seconds = cmp.Or(j.record.Origin.Startup.ReadyTimeoutSeconds, api.DefaultReadySeconds)
	case taskLaunchSetup, taskAwaitSetup:
		seconds = cmp.Or(w.SetupTimeoutSeconds, api.DefaultSetupSeconds)
	case taskStart:
		seconds = cmp.Or(w.ReadyTimeoutSeconds, api.DefaultReadySeconds)
	}
	return time.Duration(seconds) * time.Second
}

func (j *job) upload(f api.File) string { return j.service.uploads(j.record.ID).path(f) }

func (j *job) do(ctx context.Context) error {
	w, setup := j.record.Workspace, agent.Command{ID: api.CommandSetup, Source: j.source}
	switch j.kind {
	case taskFile:
		f := w.Files[j.path]
		err := j.source.Retry(ctx, func(client *agent.Client) error {
			if err := place.File(ctx, client, j.path, f, j.upload(f), j.spared(j.record)...); err != nil {
				return err
			}
			return client.Sync(ctx)
		})
		if err == nil {
			j.service.Audit.Record(ctx, subjectOf(j.record), placed(j.path, f, j.upload(f)))
		}
		return err
	case taskTemplateStart:
		return j.start(ctx, api.CommandTemplateStart, j.record.Origin.Startup)
	case taskStopSetup, taskBeginSetup:
		return startup.Stop(ctx, j.source, setup.ID)
	case taskLaunchSetup:
		// The guest ignores a second start of an ID.
		return j.service.launch(ctx, subjectOf(j.record), setup, protocol.Command{Args: startup.SetupScript(w.SetupScript), Timeout: j.limit(), Detached: true})
	case taskAwaitSetup:
		return j.awaitSetup(ctx, setup)
	case taskStopStart:
		return startup.Stop(ctx, j.source, api.CommandStart)
	}
	return j.start(ctx, api.CommandStart, w.Startup)
}

func (j *job) start(ctx context.Context, id string, s api.Startup) error {
	starting := func(spec protocol.Command) { j.service.Audit.Record(ctx, subjectOf(j.record), started(id, spec)) }
	if err := startup.Start(ctx, j.source, id, s.StartCmd, starting); err != nil {
		return err
	}
	return startup.AwaitReady(ctx, j.source, id, s)
}

func (j *job) awaitSetup(ctx context.Context, setup agent.Command) (err error) {
	j.since = j.record.Preparation.Run.Since
	var info api.CommandInfo
	for err == nil && info.Exit == nil {
		info, err = setup.Describe(ctx, time.Hour)
	}
	var outcome string
	switch {
	case api.HasCode(err, api.CodeCommandNotFound):
		j.setupOver = true
		return &api.Error{Code: api.CodeGuestFailed, Field: api.StepSetupScript, Message: "the setup script's command was deleted before its end was seen"}
	case err != nil:
		return err
	case info.Exit.ExitCode == 0:
		// It does not run again, so what it wrote must outlast a crash.
		return j.source.Retry(ctx, func(client *agent.Client) error { return client.Sync(ctx) })
	case info.Exit.TimedOut:
		outcome = "was killed when its setup_timeout_seconds were up"
	default:
		outcome = fmt.Sprintf("ended with exit code %d", info.Exit.ExitCode)
	}
	j.setupOver = true
	return &api.Error{Code: api.CodeGuestFailed, Field: api.StepSetupScript, Message: fmt.Sprintf(
		"the setup script %s%s\nFor all of its output: ingle command logs %s %s", outcome, startup.Output(ctx, setup), j.record.Name, setup.ID)}
}

// refusals returns lines about the egress that was refused during the job.
func (j *job) refusals() string {
	const shown = 5
	events, err := j.service.NetLog.All(j.ctx, store.SandboxLog(j.record.ID))
	if err != nil {
		return "\nThe network log cannot be read: " + err.Error()
	}
	text, hosts := "", map[string]bool{}
	for _, event := range events {
		if event.Verdict == api.VerdictAllowed || event.Time.Before(j.since) || hosts[event.Host] {
			continue
		}
		if hosts[event.Host] = true; len(hosts) > shown {
			return text + "\nThe sandbox's network log has more."
		}
		text += fmt.Sprintf("\nEgress %s meanwhile: %s", event.Verdict, untrusted.Head(event.Reason, 400))
	}
	return text
}
