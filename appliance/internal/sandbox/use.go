package sandbox

import (
	"context"
	"errors"
	"io"
	"slices"
	"sync/atomic"
	"time"

	"github.com/google/uuid"

	"github.com/ingle-sh/ingle/appliance/api"
	"github.com/ingle-sh/ingle/appliance/internal/agent"
	"github.com/ingle-sh/ingle/appliance/internal/audit"
	"github.com/ingle-sh/ingle/appliance/internal/store"
	"github.com/ingle-sh/ingle/guest/protocol"
)

// Agent returns the agent of a sandbox, waking it if need be. A pause or a
// restart ends the calls in progress on it with agent.ErrInterrupted.
func (s *Service) Agent(ctx context.Context, team, ref string) (*agent.Client, error) {
	r, err := s.Store.Sandboxes.Get(ctx, team, ref)
	if err != nil {
		return nil, err
	}
	held, drop := s.hold(r.ID)
	defer drop()
	seen, err := s.awake(ctx, r, held)
	if err != nil {
		return nil, err
	}
	return seen.guest.machine.Agent, nil
}

// awake returns a slot as it was when its guest was ready.
func (s *Service) awake(ctx context.Context, r *store.Sandbox, held *slot) (slot, error) {
	seen := s.peek(held)
	if seen.answers() && !seen.leaving && seen.guest.fence.tenure == r.Tenure {
		return seen, nil
	}
	_, err := s.own(ctx, r.TeamID, held.id, func(ctx context.Context, o *owner) error {
		if err := o.usable(); err != nil {
			return err
		}
		err := o.wake(ctx)
		seen = s.peek(held)
		return err
	})
	return seen, err
}

// presence is one life of a sandbox. It holds until drop.
type presence struct {
	about  audit.Subject
	slot   *slot
	source agent.Source
	drop   func()
}

// reach wakes a sandbox and returns its present life.
func (s *Service) reach(ctx context.Context, team, ref string) (presence, error) {
	r, err := s.Store.Sandboxes.Get(ctx, team, ref)
	if err != nil {
		return presence{}, err
	}
	held, drop := s.hold(r.ID)
	seen, err := s.awake(ctx, r, held)
	if err != nil {
		drop()
		return presence{}, err
	}
	return presence{subjectOf(r), held, s.source(team, held, seen.life), drop}, nil
}

// source follows one life of a sandbox across pauses, without waking it.
func (s *Service) source(team string, held *slot, life int) agent.Source {
	return func(ctx context.Context) (*agent.Client, error) {
		for {
			seen := s.peek(held)
			if seen.life != life {
				return nil, api.Errorf(api.CodeGuestFailed, "the command was lost when its sandbox %s", seen.lostTo)
			}
			if seen.answers() {
				return seen.guest.machine.Agent, nil
			}
			var err error
			if seen.guest == nil {
				err = s.awaitChange(ctx, seen)
			} else {
				// Either a change is in progress, or the guest missed its identity.
				_, err = s.own(ctx, team, held.id, func(ctx context.Context, o *owner) error {
					if o.record.State != api.SandboxRunning {
						return nil
					}
					return o.wake(ctx)
				})
			}
			if errors.Is(err, ErrMoved) {
				return nil, api.Errorf(api.CodeGuestFailed, "the command was lost when its sandbox %s", wentElsewhere)
			} else if errors.Is(err, errClosing) {
				// Not errClosing, which invites the caller to run the command again.
				return nil, api.Errorf(api.CodeInternal, "the appliance shut down; the command may still be running")
			} else if err != nil && s.peek(held).life == life {
				return nil, err
			}
		}
	}
}

// Process is a command that its caller follows to its end.
type Process struct {
	ID string

	service *Service
	command agent.Command
	presence

	// lasting has the caller, for the audit trail.
	lasting context.Context
	began   time.Time
	// recordsOutput is false for output that is no text.
	recordsOutput bool
	// concluded is true once the trail has the last that the host will know of it.
	concluded atomic.Bool
}

// Start starts a command, waking the sandbox if need be. The caller must Close it.
func (s *Service) Start(ctx context.Context, team, ref string, req api.StreamRequest) (*Process, error) {
	spec, err := s.commandSpec(ctx, team, ref, req)
	if err != nil {
		return nil, err
	}
	in, err := s.reach(ctx, team, ref)
	if err != nil {
		return nil, err
	}
	id := uuid.NewString()
	p := &Process{
		ID: id, service: s, command: agent.Command{ID: id, Source: in.source}, presence: in, lasting: context.WithoutCancel(ctx), began: time.Now(),
		recordsOutput: !slices.Equal(spec.Args, []string{protocol.InitProgram, protocol.ProgramSFTP}),
	}
	var leaving bool
	s.edit(in.slot, func(s *slot) {
		if leaving = s.leaving; !leaving {
			s.commands[id] = p.command
		}
	})
	if leaving {
		in.drop()
		return s.Start(ctx, team, ref, req) // which waits for the move
	}
	if err := s.launch(ctx, in.about, p.command, spec); err != nil {
		p.concluded.Store(true)
		p.Close()
		return nil, err
	}
	return p, nil
}

// Feed gives a command that was started with OpenStdin all of its input.
func (p *Process) Feed(ctx context.Context, input []byte) error {
	err := p.command.Write(ctx, agent.Input{Data: input, Close: true})
	if api.HasCode(err, api.CodeConflict) {
		return nil // it need not read it
	}
	return err
}

// Wait copies the command's output until it ends. It waits out any pause.
func (p *Process) Wait(ctx context.Context, stdout, stderr io.Writer) (api.Exit, error) {
	if p.recordsOutput {
		output := p.service.Audit.Output(p.lasting, p.about, p.ID)
		stdout, stderr = output.Tee(api.EventStdout, stdout), output.Tee(api.EventStderr, stderr)
	}
	reported, err := p.command.Wait(ctx, stdout, stderr)
	exit := api.Exit{ExitCode: reported.Code, TimedOut: reported.TimedOut}
	if err == nil {
		p.conclude(api.AuditEvent{
			Kind: api.AuditCommand, Action: api.ActionEnd, Source: api.SourceGuest, CommandID: p.ID, Exit: &exit, DurationMS: time.Since(p.began).Milliseconds(),
		})
	} else if ctx.Err() == nil {
		p.conclude(abandoned(p.ID, err.Error()))
	}
	return exit, err
}

func (p *Process) conclude(event api.AuditEvent) {
	if !p.concluded.Swap(true) {
		p.service.Audit.Record(p.lasting, p.about, event)
	}
}

// Close kills the command if it still runs: at once, or when its sandbox is
// next resumed. If the appliance stops first, the command runs on.
func (p *Process) Close() {
	p.conclude(abandoned(p.ID, "its caller left"))
	p.service.edit(p.slot, func(s *slot) { delete(s.commands, p.ID) })
	if p.service.enter() != nil {
		p.drop()
		return
	}
	go func() {
		defer p.service.work.Done()
		defer p.drop()
		// A guest that is not told forgets the command by itself.
		_ = p.command.Remove(p.service.life)
	}()
}
