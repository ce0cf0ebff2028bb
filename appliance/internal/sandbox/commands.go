package sandbox

import (
	"cmp"
	"context"
	"errors"
	"math"
	"time"

	"github.com/google/uuid"
	"golang.org/x/sys/unix"

	"github.com/ingle-sh/ingle/appliance/api"
	"github.com/ingle-sh/ingle/appliance/internal/agent"
	"github.com/ingle-sh/ingle/guest/protocol"
)

// The guest alone keeps a detached command, which is why it outlasts the
// appliance and goes along into a snapshot.

// commandSpec checks a request and puts it in the agent's terms.
func (s *Service) commandSpec(ctx context.Context, team, ref string, req api.StreamRequest) (protocol.Command, error) {
	spec := protocol.Command{
		Args: req.Args, Defaults: protocol.Defaults{Env: req.Env, User: req.User, WorkingDir: req.WorkingDir},
		Timeout: time.Duration(req.TimeoutSeconds) * time.Second, OpenStdin: req.OpenStdin,
	}
	if req.Command.Command != "" {
		spec.Args = []string{"/bin/sh", "-c", req.Command.Command}
	}
	if req.Terminal != nil {
		size, err := terminalSize("terminal.", *req.Terminal)
		if err != nil {
			return spec, err
		}
		spec.Terminal = &size
	}
	err := req.Check()
	if err == nil && req.Prompt != "" {
		spec.Args, err = s.agentArgs(ctx, team, ref, req.Prompt)
	}
	return spec, err
}

// agentArgs runs a sandbox's agent on a prompt, which no shell reads as code.
func (s *Service) agentArgs(ctx context.Context, team, ref, prompt string) ([]string, error) {
	r, err := s.Store.Sandboxes.Get(ctx, team, ref)
	if err == nil && r.State == api.SandboxCreating {
		// Its version is known once it has been made.
		if _, err = s.Agent(ctx, team, r.ID); err == nil {
			r, err = s.Store.Sandboxes.Get(ctx, team, r.ID)
		}
	}
	if err != nil {
		return nil, err
	}
	if r.Origin.AgentCmd == "" {
		return nil, api.Invalid("prompt", "the template of sandbox %s has no agent_cmd; use one that has, such as claude-code or codex", r.Name)
	}
	return []string{"/bin/sh", "-c", r.Origin.AgentCmd, "sh", prompt}, nil
}

func terminalSize(prefix string, size api.TerminalSize) (protocol.TerminalSize, error) {
	field, value := "columns", size.Columns
	if value >= 1 && value <= math.MaxUint16 {
		field, value = "rows", size.Rows
	}
	if value < 1 || value > math.MaxUint16 {
		return protocol.TerminalSize{}, api.Invalid(prefix+field, "%d is out of range; use 1 to %d", value, math.MaxUint16)
	}
	return protocol.TerminalSize{Columns: uint16(size.Columns), Rows: uint16(size.Rows)}, nil
}

// Detach starts a command that outlasts its caller, waking the sandbox if need
// be. If the sandbox has a command with the ID, it only describes that one.
func (s *Service) Detach(ctx context.Context, team, ref string, req api.DetachRequest) (api.CommandInfo, error) {
	if bad, ok := errors.AsType[*api.Error](api.CheckName(req.ID)); ok && req.ID != "" {
		return api.CommandInfo{}, api.Invalid("id", "%s", bad.Message)
	}
	spec, err := s.commandSpec(ctx, team, ref, req.StreamRequest)
	if err != nil {
		return api.CommandInfo{}, err
	}
	spec.Detached = true
	in, err := s.reach(ctx, team, ref)
	if err != nil {
		return api.CommandInfo{}, err
	}
	defer in.drop()
	command := agent.Command{ID: cmp.Or(req.ID, uuid.NewString()), Source: in.source}
	if req.ID != "" {
		if info, err := command.Describe(ctx, 0); !api.HasCode(err, api.CodeCommandNotFound) {
			return info, err
		}
	}
	if err := s.launch(ctx, in.about, command, spec); err != nil {
		return api.CommandInfo{}, err
	}
	return command.Describe(ctx, 0)
}

// WithCommand wakes a sandbox if need be, and calls use with one of its
// commands, which may turn out not to exist. use waits out any later pause.
func (s *Service) WithCommand(ctx context.Context, team, ref, id string, use func(agent.Command) error) error {
	if api.CheckName(id) != nil && !api.IsID(id) {
		return api.Errorf(api.CodeCommandNotFound, "%.80q is not the ID of a command", id)
	}
	in, err := s.reach(ctx, team, ref)
	if err != nil {
		return err
	}
	defer in.drop()
	return use(agent.Command{ID: id, Source: func(ctx context.Context) (*agent.Client, error) {
		client, err := in.source(ctx)
		if err != nil && s.life.Err() != nil {
			return nil, errClosing // unlike a start, these calls can be made again
		}
		return client, err
	}})
}

// WriteStdin writes to a command's input. Input that is on its way from a
// command's follower must not undo a pause, so it waits for the resume.
func (s *Service) WriteStdin(ctx context.Context, team, ref, id string, input agent.Input) error {
	r, err := s.Store.Sandboxes.Get(ctx, team, ref)
	if err != nil {
		return err
	}
	held, drop := s.hold(r.ID)
	defer drop()
	s.mu.Lock()
	command, followed := held.commands[id]
	s.mu.Unlock()
	if followed {
		return command.Write(ctx, input)
	}
	return s.WithCommand(ctx, team, r.ID, id, func(command agent.Command) error { return command.Write(ctx, input) })
}

// Signal signals a command, waking the sandbox if need be.
func (s *Service) Signal(ctx context.Context, team, ref, id, signal string) error {
	if unix.SignalNum(signal) == 0 {
		return api.Invalid("signal", "%.40q is not a signal; use a name such as SIGTERM", signal)
	}
	return s.WithCommand(ctx, team, ref, id, func(command agent.Command) error { return command.Signal(ctx, signal) })
}

// ResizeTerminal changes the size of a command's terminal, waking the sandbox if need be.
func (s *Service) ResizeTerminal(ctx context.Context, team, ref, id string, size api.TerminalSize) error {
	checked, err := terminalSize("", size)
	if err != nil {
		return err
	}
	return s.WithCommand(ctx, team, ref, id, func(command agent.Command) error { return command.Resize(ctx, checked) })
}

// DeleteCommand kills a command if it runs and forgets it, waking the sandbox if need be.
func (s *Service) DeleteCommand(ctx context.Context, team, ref, id string) error {
	return s.WithCommand(ctx, team, ref, id, func(command agent.Command) error {
		// Remove succeeds for any ID, so that it can be repeated.
		if _, err := command.Describe(ctx, 0); err != nil {
			return err
		}
		return command.Remove(ctx)
	})
}
