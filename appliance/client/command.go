package client

import (
	"context"
	"crypto/rand"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"strconv"
	"strings"
	"time"

	"github.com/ingle-sh/ingle/appliance/api"
)

const (
	// reconnectFor is how long FollowCommand tries to reach the appliance again.
	reconnectFor   = 5 * time.Minute
	reconnectEvery = 500 * time.Millisecond
)

func commandPath(ref, id string) string { return sandboxPath(ref) + "/commands/" + url.PathEscape(id) }

// DetachCommand starts a command that outlasts its caller. Like every call
// about a command, it wakes the sandbox if it must. An empty ID is made up
// here, so that a request whose answer is lost can be sent again.
func (c *Client) DetachCommand(ctx context.Context, ref string, req api.DetachRequest) (*api.CommandInfo, error) {
	if req.ID == "" {
		req.ID = "cmd-" + strings.ToLower(rand.Text()[:12])
	}
	return call[api.CommandInfo](ctx, c, request{method: http.MethodPost, path: sandboxPath(ref) + "/commands", json: req})
}

// ListCommands returns a sandbox's commands, by ID.
func (c *Client) ListCommands(ctx context.Context, ref string) ([]api.CommandInfo, error) {
	return list[api.CommandInfo](ctx, c, sandboxPath(ref)+"/commands", nil)
}

// CommandPage returns one page of ListCommands, which a guest can make endless.
func (c *Client) CommandPage(ctx context.Context, ref, cursor string, limit int) (*api.Page[api.CommandInfo], error) {
	return page[api.CommandInfo](ctx, c, sandboxPath(ref)+"/commands", nil, cursor, limit)
}

// GetCommand describes a command, after waiting for it to end for up to wait,
// which counts in whole seconds and is at most api.MaxWaitSeconds.
func (c *Client) GetCommand(ctx context.Context, ref, id string, wait time.Duration) (*api.CommandInfo, error) {
	query := params("wait", strconv.Itoa(int(wait/time.Second)))
	return call[api.CommandInfo](ctx, c, request{method: http.MethodGet, path: commandPath(ref, id), query: query})
}

// DeleteCommand kills a command if it runs, and forgets it.
func (c *Client) DeleteCommand(ctx context.Context, ref, id string) error {
	return c.do(ctx, request{method: http.MethodDelete, path: commandPath(ref, id)})
}

// SignalCommand sends a signal, such as "SIGINT", to a command's process group.
func (c *Client) SignalCommand(ctx context.Context, ref, id, signal string) error {
	return c.do(ctx, request{method: http.MethodPost, path: commandPath(ref, id) + "/signal", json: api.SignalRequest{Signal: signal}, once: true})
}

// ResizeCommand changes the size of a command's terminal.
func (c *Client) ResizeCommand(ctx context.Context, ref, id string, size api.TerminalSize) error {
	return c.do(ctx, request{method: http.MethodPost, path: commandPath(ref, id) + "/resize", json: size})
}

// AppendInput is an Input.Offset. Such a write is not repeated after a lost connection.
const AppendInput = -1

// Input is a piece of a command's input.
type Input struct {
	// Offset is where Data belongs in the whole input. What the command has
	// been given before is skipped. With AppendInput, Data follows all of that.
	Offset int64
	Data   []byte
	// Close ends the input after Data.
	Close bool
}

// WriteCommand writes to a command's input, waiting for it to read.
func (c *Client) WriteCommand(ctx context.Context, ref, id string, in Input) error {
	query := params("offset", strconv.FormatInt(in.Offset, 10), "close", strconv.FormatBool(in.Close))
	if in.Offset == AppendInput {
		query.Del("offset")
	}
	return c.do(ctx, request{method: http.MethodPost, path: commandPath(ref, id) + "/stdin", query: query, bytes: in.Data, once: in.Offset == AppendInput})
}

// ReadCommand calls handle with each stdout, stderr and gap event that a
// detached command has buffered from offset on. The exit is nil while it runs.
func (c *Client) ReadCommand(ctx context.Context, ref, id string, offset int64, handle func(api.StreamEvent) error) (*api.Exit, error) {
	r := outputReader{client: c, ref: ref, id: id, offset: offset, handle: handle}
	return r.read(ctx)
}

// FollowCommand is ReadCommand until the command ends; ending ctx leaves it
// running. Once connected, it carries on from its offset across lost
// connections and restarts of the appliance, and never undoes a pause.
func (c *Client) FollowCommand(ctx context.Context, ref, id string, offset int64, handle func(api.StreamEvent) error) (api.Exit, error) {
	r := outputReader{client: c, ref: ref, id: id, offset: offset, handle: handle, follow: true}
	exit, err := r.read(ctx)
	for exit == nil {
		if err == nil {
			err = errors.New("the connection ended before the command did")
		}
		if r.refused || !transient(err) || time.Since(r.heard) > reconnectFor {
			return api.Exit{}, err
		}
		select {
		case <-ctx.Done():
			return api.Exit{}, ctx.Err()
		case <-time.After(reconnectEvery):
		}
		// Asking for the output would wake a paused sandbox.
		var sandbox *api.Sandbox
		if sandbox, err = c.GetSandbox(ctx, ref); err != nil {
			continue
		}
		switch sandbox.State {
		case api.SandboxPausing, api.SandboxPaused:
			r.heard = time.Now()
		case api.SandboxStopped:
			return api.Exit{}, api.Errorf(api.CodeGuestFailed, "the command was lost when its sandbox stopped")
		default:
			exit, err = r.read(ctx)
		}
	}
	return *exit, nil
}

// transient reports whether an error may come from an appliance's stopping or absence.
func transient(err error) bool {
	reported, ok := errors.AsType[*api.Error](err)
	return !ok || reported.Code == api.CodeUnavailable || reported.Code == api.CodeHostFailed || reported.Code == api.CodeInternal
}

// outputReader is a place in a detached command's output.
type outputReader struct {
	client  *Client
	ref, id string
	offset  int64
	follow  bool
	handle  func(api.StreamEvent) error

	// heard is when the appliance was last known to work, or zero if it never was.
	heard time.Time
	// refused is true once handle has failed.
	refused bool
}

// read reads one response to its end.
func (r *outputReader) read(ctx context.Context) (*api.Exit, error) {
	query := params("offset", strconv.FormatInt(r.offset, 10), "follow", strconv.FormatBool(r.follow))
	body, err := r.client.open(ctx, request{method: http.MethodGet, path: commandPath(r.ref, r.id) + "/output", query: query, patient: r.follow && r.heard.IsZero()})
	if err != nil {
		return nil, err
	}
	defer body.Close()
	for events := json.NewDecoder(body); ; {
		var event api.StreamEvent
		switch err := events.Decode(&event); {
		case errors.Is(err, io.EOF):
			return nil, nil
		case err != nil:
			return nil, fmt.Errorf("read the command's output: %w", err)
		case event.Exit != nil:
			return event.Exit, nil
		case event.Error != nil && r.follow && r.client.sessionEnded(event.Error):
			r.heard = time.Now()
			return nil, nil
		case event.Error != nil:
			return nil, event.Error
		case event.Type == api.EventStdout || event.Type == api.EventStderr || event.Type == api.EventGap:
			if err := r.handle(event); err != nil {
				r.refused = true
				return nil, err
			}
			r.offset = event.Offset
		}
		// A stream that fails right after each start is not working.
		if event.Type != api.EventStart || r.heard.IsZero() {
			r.heard = time.Now()
		}
	}
}
