package sandbox

import (
	"context"
	"errors"
	"io"

	"github.com/google/uuid"

	"github.com/ingle-sh/ingle/appliance/api"
	"github.com/ingle-sh/ingle/appliance/internal/agent"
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
	seen, err := s.awake(ctx, team, held)
	if err != nil {
		return nil, err
	}
	return seen.guest.machine.Agent, nil
}

// awake returns a slot as it was when its guest was ready.
func (s *Service) awake(ctx context.Context, team string, held *slot) (slot, error) {
	seen := s.peek(held)
	if seen.answers() {
		return seen, nil
	}
	_, err := s.own(ctx, team, held.id, func(ctx context.Context, o *owner) error {
		if err := o.usable(); err != nil {
			return err
		}
		err := o.wake(ctx)
		seen = s.peek(held)
		return err
	})
	return seen, err
}

// reach wakes a sandbox and returns a source for its present life, which holds until drop.
func (s *Service) reach(ctx context.Context, team, ref string) (held *slot, source agent.Source, drop func(), err error) {
	r, err := s.Store.Sandboxes.Get(ctx, team, ref)
	if err != nil {
		return nil, nil, nil, err
	}
	held, drop = s.hold(r.ID)
	seen, err := s.awake(ctx, team, held)
	if err != nil {
		drop()
		return nil, nil, nil, err
	}
	return held, s.source(team, held, seen.life), drop, nil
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
			if errors.Is(err, errClosing) {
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
	slot    *slot
	drop    func()
}

// Start starts a command, waking the sandbox if need be. The caller must Close it.
func (s *Service) Start(ctx context.Context, team, ref string, req api.StreamRequest) (*Process, error) {
	spec, err := s.commandSpec(ctx, team, ref, req)
	if err != nil {
		return nil, err
	}
	held, source, drop, err := s.reach(ctx, team, ref)
	if err != nil {
		return nil, err
	}
	id := uuid.NewString()
	p := &Process{ID: id, service: s, command: agent.Command{ID: id, Source: source}, slot: held, drop: drop}
	s.edit(held, func(s *slot) { s.commands[id] = p.command })
	if err := p.command.Start(ctx, spec); err != nil {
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
	exit, err := p.command.Wait(ctx, stdout, stderr)
	return api.Exit{ExitCode: exit.Code, TimedOut: exit.TimedOut}, err
}

// Close kills the command if it still runs: at once, or when its sandbox is
// next resumed. If the appliance stops first, the command runs on.
func (p *Process) Close() {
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
