package agent

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"strconv"
	"strings"
	"time"

	"github.com/ingle-sh/ingle/appliance/api"
	"github.com/ingle-sh/ingle/appliance/internal/untrusted"
	"github.com/ingle-sh/ingle/guest/protocol"
)

const (
	// maxArgs bounds the arguments in a command's description.
	maxArgs = 256
	// maxOffset is beyond any real output, and far from overflowing.
	maxOffset = 1 << 53
)

// ListCommands describes up to limit commands whose IDs sort after an ID.
func (c *Client) ListCommands(ctx context.Context, after string, limit int) ([]api.CommandInfo, error) {
	listing := listing[protocol.CommandInfo, api.CommandInfo]{limit: limit, describe: describeCommand, entries: []api.CommandInfo{}}
	err := c.call(ctx, http.MethodGet, "/commands", url.Values{"after": {after}, "limit": {strconv.Itoa(limit)}}, nil, &listing)
	return listing.entries, err
}

func describeCommand(info protocol.CommandInfo) api.CommandInfo {
	args := strings.SplitN(strings.Clone(protocol.ShortenArgs(info.Args)), "\x00", maxArgs+1)
	if len(args) > maxArgs {
		args[maxArgs] = "..."
	}
	described := api.CommandInfo{
		ID: untrusted.Head(info.ID, api.MaxNameLength), Args: args, Detached: info.Detached, StartedAt: info.Started.Truncate(time.Microsecond),
	}
	if info.Exit != nil {
		described.Exit = describeExit(*info.Exit)
	}
	return described
}

func describeExit(exit protocol.Exit) *api.Exit {
	return &api.Exit{ExitCode: exit.Code & 0xff, TimedOut: exit.TimedOut}
}

func (c Command) info(ctx context.Context, query url.Values) (info protocol.CommandInfo, err error) {
	err = c.retry(ctx, func(client *Client) error { return client.call(ctx, http.MethodGet, c.path(), query, nil, &info) })
	return info, err
}

// Describe describes the command, after waiting up to wait for it to end.
func (c Command) Describe(ctx context.Context, wait time.Duration) (api.CommandInfo, error) {
	info, err := c.info(ctx, nil)
	waiting, cancel := context.WithTimeout(ctx, wait)
	defer cancel()
	for err == nil && info.Exit == nil && waiting.Err() == nil {
		later, err := c.info(waiting, url.Values{"wait": {"true"}})
		switch {
		case err == nil:
			if info = later; info.Exit == nil {
				time.Sleep(emptyBatchDelay)
			}
		case waiting.Err() == nil:
			return api.CommandInfo{}, err
		}
	}
	return describeCommand(info), err
}

// Resize changes the size of the command's terminal.
func (c Command) Resize(ctx context.Context, size protocol.TerminalSize) error {
	return c.retry(ctx, func(client *Client) error {
		return client.call(ctx, http.MethodPut, c.path()+"/terminal", nil, size, nil)
	})
}

// Output is one reader's place in the output of a detached command.
type Output struct {
	command Command
	offset  int64
	opened  protocol.CommandInfo
}

// OpenOutput returns a reader of a detached command's output from offset on.
func (c Command) OpenOutput(ctx context.Context, offset int64) (*Output, error) {
	info, err := c.info(ctx, nil)
	switch {
	case err != nil:
		return nil, err
	case !info.Detached:
		return nil, api.Errorf(api.CodeConflict, "the command is not detached; its output goes only to the caller that started it")
	case info.Written > maxOffset:
		return nil, nonsense(fmt.Errorf("a command has written %d bytes", info.Written))
	case offset > info.Written:
		return nil, api.Invalid("offset", "%d is past the end of the output, which has %d bytes", offset, info.Written)
	}
	return &Output{command: c, offset: offset, opened: info}, nil
}

// Follow sends the output as events until the command ends, and returns its exit.
func (o *Output) Follow(ctx context.Context, send func(api.StreamEvent) error) (*api.Exit, error) {
	for {
		if exit, err := o.next(ctx, send); exit != nil || err != nil {
			return exit, err
		}
	}
}

// CatchUp sends at least the output that there was when o was opened. It
// returns the exit if the command has ended with that.
func (o *Output) CatchUp(ctx context.Context, send func(api.StreamEvent) error) (*api.Exit, error) {
	for o.offset < o.opened.Written {
		if exit, err := o.next(ctx, send); exit != nil || err != nil {
			return exit, err
		}
	}
	return describeCommand(o.opened).Exit, nil
}

// next sends one batch, and returns the exit if it has that.
func (o *Output) next(ctx context.Context, send func(api.StreamEvent) error) (*api.Exit, error) {
	var batch []byte
	from := o.offset
	err := o.command.retry(ctx, func(client *Client) (err error) {
		batch, err = client.output(ctx, o.command.path(), from)
		return err
	})
	if err != nil {
		return nil, err
	}
	frames, err := protocol.ParseFrames(batch)
	if err != nil {
		return nil, nonsense(err)
	}
	for _, frame := range frames {
		event := api.StreamEvent{Type: api.EventStdout, Data: frame.Payload, Offset: o.offset + int64(len(frame.Payload))}
		switch frame.Kind {
		case protocol.FrameStdout:
		case protocol.FrameStderr:
			event.Type = api.EventStderr
		case protocol.FrameGap:
			event = api.StreamEvent{Type: api.EventGap, Offset: frame.GapEnd()}
		case protocol.FrameExit:
			exit, err := parseExit(frame.Payload)
			return describeExit(exit), err
		default:
			continue
		}
		if event.Offset <= o.offset || event.Offset > maxOffset {
			return nil, nonsense(errors.New("a frame does not move on in the output"))
		}
		if err := send(event); err != nil {
			return nil, err
		}
		o.offset = event.Offset
	}
	if o.offset == from {
		time.Sleep(emptyBatchDelay)
	}
	return nil, nil
}
