package ssh

import (
	"context"
	"io"

	"github.com/ingle-sh/ingle/appliance/api"
	"github.com/ingle-sh/ingle/appliance/internal/agent"
	"github.com/ingle-sh/ingle/appliance/internal/sandbox"
)

// guest is all that a connection can reach: one sandbox.
type guest interface {
	start(ctx context.Context, req api.StreamRequest) (process, error)
	dial(ctx context.Context, port int) (stream, error)
}

// process is a sandbox.Process, with the calls that go by its ID.
type process interface {
	Wait(ctx context.Context, stdout, stderr io.Writer) (api.Exit, error)
	Close()
	write(ctx context.Context, input agent.Input) error
	signal(ctx context.Context, name string) error
	resize(ctx context.Context, size api.TerminalSize) error
}

type stream interface {
	io.ReadWriteCloser
	CloseWrite() error
}

type sandboxGuest struct {
	service  *sandbox.Service
	team, id string
}

func (g sandboxGuest) start(ctx context.Context, req api.StreamRequest) (process, error) {
	started, err := g.service.Start(ctx, g.team, g.id, req)
	return sandboxProcess{started, g}, err
}

func (g sandboxGuest) dial(ctx context.Context, port int) (stream, error) {
	return g.service.Dial(ctx, g.team, g.id, port)
}

type sandboxProcess struct {
	*sandbox.Process
	in sandboxGuest
}

func (p sandboxProcess) write(ctx context.Context, input agent.Input) error {
	return p.in.service.WriteStdin(ctx, p.in.team, p.in.id, p.ID, input)
}

func (p sandboxProcess) signal(ctx context.Context, name string) error {
	return p.in.service.Signal(ctx, p.in.team, p.in.id, p.ID, name)
}

func (p sandboxProcess) resize(ctx context.Context, size api.TerminalSize) error {
	return p.in.service.ResizeTerminal(ctx, p.in.team, p.in.id, p.ID, size)
}
