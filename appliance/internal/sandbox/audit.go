package sandbox

import (
	"cmp"
	"context"
	"crypto/sha256"
	"fmt"
	"os"
	"time"

	"github.com/ingle-sh/ingle/appliance/api"
	"github.com/ingle-sh/ingle/appliance/internal/agent"
	"github.com/ingle-sh/ingle/appliance/internal/audit"
	"github.com/ingle-sh/ingle/appliance/internal/store"
	"github.com/ingle-sh/ingle/guest/protocol"
)

func subjectOf(r *store.Sandbox) audit.Subject {
	return audit.Subject{TeamID: r.TeamID, SandboxID: r.ID, SandboxName: r.Name}
}

// passage is a sandbox's way from one settled state to the next.
type passage struct {
	action, target string
	// text is recorded if the sandbox has no message.
	text  string
	since time.Time
}

// passageOf returns the passage that a record is in the middle of, if any.
func passageOf(r *store.Sandbox) passage {
	c := passage{since: time.Now(), action: map[api.SandboxState]string{
		api.SandboxCreating: api.ActionCreate, api.SandboxPausing: api.ActionPause, api.SandboxResuming: api.ActionResume,
		api.SandboxRestarting: api.ActionRestart, api.SandboxRollingBack: api.ActionRollback,
	}[r.State]}
	if c.action == api.ActionCreate {
		if c.since, c.target = r.CreatedAt, r.SnapshotID; r.FromSnapshot != "" || r.FromSandbox != "" {
			c.action = api.ActionRestore
		}
	}
	return c
}

// auditState follows a write of the record, and records a change once it has
// left the sandbox in a settled state.
func (o *owner) auditState(ctx context.Context, before *store.Sandbox) {
	r := o.record
	if o.passage.action == "" {
		// An earlier owner may have begun it.
		o.passage = passageOf(before)
	}
	if !r.State.Settled() {
		if o.passage.action == "" {
			o.passage = passageOf(r)
		}
		return
	}
	c := o.passage
	o.passage = passage{}
	switch {
	case c.action != "":
	case r.State == before.State || r.State != api.SandboxStopped:
		return
	case before.State == api.SandboxRunning:
		// Whoever's call found it did not cause it.
		c.action, ctx = api.ActionCrash, audit.WithCaller(ctx, audit.Caller{})
	default:
		c.action = api.ActionStop
	}
	event := c.event(o.home.StoredBytes(), r.Message)
	event.State = r.State
	o.Audit.Record(ctx, subjectOf(r), event)
}

func (c passage) event(size int64, message string) api.AuditEvent {
	event := api.AuditEvent{Kind: api.AuditLifecycle, Action: c.action, Target: c.target, Size: size, Text: cmp.Or(message, c.text)}
	if !c.since.IsZero() {
		event.DurationMS = max(time.Since(c.since).Milliseconds(), 1)
	}
	return event
}

// CatchUp records what a running sandbox's guest has not yet reported, as far as
// it can in a short time. It wakes nothing.
func (s *Service) CatchUp(ctx context.Context, team, id string) {
	held, drop := s.hold(id)
	defer drop()
	if seen := s.peek(held); seen.answers() && seen.guest.about().TeamID == team {
		seen.guest.catchUp(ctx)
	}
}

func (g *guest) about() audit.Subject { return *g.subject.Load() }

// startCollecting is for a guest that has its identity. Before that it may
// report what happened in its template or its source.
func (g *guest) startCollecting(trail *audit.Trail) {
	if g.collector.Load() == nil {
		g.collector.Store(trail.Collect(g.about, g.journal.Fetch))
	}
}

// catchUp reports whether the guest is known to have nothing more.
func (g *guest) catchUp(ctx context.Context) bool {
	c := g.collector.Load()
	return c != nil && c.CatchUp(ctx)
}

// hearOut is catchUp for a guest, if there is one, whose memory is about to be lost.
func (o *owner) hearOut(ctx context.Context) {
	if o.alive() && !o.guest().catchUp(ctx) {
		o.Audit.Record(ctx, subjectOf(o.record), api.AuditEvent{
			Kind: api.AuditFile, Action: api.ActionDrop, Truncated: true, Text: "the guest was ended before it had reported all of its files and output",
		})
	}
}

func (g *guest) stopCollecting() {
	if c := g.collector.Load(); c != nil {
		c.Stop()
	}
}

// started returns the entry for a command that is being given to a guest. It
// leaves out the environment, which may hold secrets.
func started(id string, spec protocol.Command) api.AuditEvent {
	return api.AuditEvent{Kind: api.AuditCommand, Action: api.ActionStart, CommandID: id, Args: spec.Args, User: spec.User, WorkingDir: spec.WorkingDir}
}

func abandoned(id, why string) api.AuditEvent {
	return api.AuditEvent{Kind: api.AuditCommand, Action: api.ActionAbandon, CommandID: id, Text: why}
}

// launch starts a command. It is recorded first, since a guest could run it and deny that.
func (s *Service) launch(ctx context.Context, about audit.Subject, command agent.Command, spec protocol.Command) error {
	if spec.Detached {
		spec.Report = &protocol.Reporting{OutputBytes: s.Audit.OutputBytes()}
	}
	s.Audit.Record(ctx, about, started(command.ID, spec))
	err := command.Start(ctx, spec)
	if err != nil {
		s.Audit.Record(ctx, about, abandoned(command.ID, "its start failed: "+err.Error()))
	}
	return err
}

// placed returns the entry for one of a workspace's files.
func placed(path string, f api.File, upload string) api.AuditEvent {
	event := api.AuditEvent{Kind: api.AuditFile, Action: api.ActionWrite, Path: path, SHA256: f.SHA256}
	if f.Directory {
		event.Action = api.ActionUnpack
	}
	if f.SHA256 == "" {
		content := f.Inline()
		event.Size, event.SHA256 = int64(len(content)), fmt.Sprintf("%x", sha256.Sum256(content))
	} else if info, err := os.Stat(upload); err == nil {
		event.Size = info.Size()
	}
	return event
}
