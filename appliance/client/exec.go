package client

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"

	"github.com/ingle-sh/ingle/appliance/api"
)

// Exec runs a command to its end, waking the sandbox if it must. A command
// that exits with a code other than zero is not an error.
func (c *Client) Exec(ctx context.Context, ref string, req api.ExecRequest) (*api.ExecResult, error) {
	return call[api.ExecResult](ctx, c, request{method: http.MethodPost, path: sandboxPath(ref) + "/exec", json: req, once: true})
}

// Process is a command whose output is streamed.
type Process struct {
	// ID is the command's ID in its sandbox.
	ID string

	client *Client
	ref    string
	body   io.Closer
	events *json.Decoder
}

// Start starts a command, waking the sandbox if it must. The caller must call
// Wait. Ending ctx before the command ends kills it.
func (c *Client) Start(ctx context.Context, ref string, req api.StreamRequest) (*Process, error) {
	body, err := c.open(ctx, request{method: http.MethodPost, path: sandboxPath(ref) + "/exec/stream", json: req, once: true})
	if err != nil {
		return nil, err
	}
	events := json.NewDecoder(body)
	var first api.StreamEvent
	if err := events.Decode(&first); err != nil {
		return nil, errors.Join(fmt.Errorf("start command: %w", err), body.Close())
	}
	return &Process{ID: first.CommandID, client: c, ref: ref, body: body, events: events}, nil
}

// Wait copies the command's output until it ends.
func (p *Process) Wait(stdout, stderr io.Writer) (api.Exit, error) {
	defer p.body.Close()
	for {
		var event api.StreamEvent
		err := p.events.Decode(&event)
		switch {
		case err != nil:
			return api.Exit{}, fmt.Errorf("the connection ended before the command did: %w", err)
		case event.Exit != nil:
			return *event.Exit, nil
		case event.Error != nil:
			return api.Exit{}, event.Error
		case event.Type == api.EventStdout:
			_, err = stdout.Write(event.Data)
		case event.Type == api.EventStderr:
			_, err = stderr.Write(event.Data)
		}
		if err != nil {
			return api.Exit{}, err
		}
	}
}

// CopyStdin sends all of r to the input of a command that was started with
// OpenStdin or a Terminal, and closes it. Call it once, alongside Wait. It stops
// without an error when the command ends or closes its input.
func (p *Process) CopyStdin(ctx context.Context, r io.Reader) error {
	buf := make([]byte, 256<<10)
	for offset := int64(0); ; {
		n, readErr := r.Read(buf)
		if readErr != nil && !errors.Is(readErr, io.EOF) {
			return fmt.Errorf("read input: %w", readErr)
		}
		err := p.client.WriteCommand(ctx, p.ref, p.ID, Input{Offset: offset, Data: buf[:n], Close: readErr != nil})
		if api.HasCode(err, api.CodeCommandNotFound) || api.HasCode(err, api.CodeConflict) {
			return nil
		}
		if err != nil || readErr != nil {
			return err
		}
		offset += int64(n)
	}
}

// Signal sends a signal, such as "SIGINT", to the command's process group.
func (p *Process) Signal(ctx context.Context, signal string) error {
	return p.client.SignalCommand(ctx, p.ref, p.ID, signal)
}
