package agent

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"io"
	"net/http"
	"net/url"
	"strconv"
	"time"

	"github.com/ingle-sh/ingle/guest/protocol"
)

const (
	// emptyBatchDelay keeps an agent that answers at once with nothing from spinning the appliance.
	emptyBatchDelay = 50 * time.Millisecond
	// holdEvery is well within the time after which an agent gives up on a command's reader.
	holdEvery = 2 * time.Minute
)

// Source returns the client of a guest. While the guest is paused it waits,
// and once the guest's processes are lost it fails.
type Source func(context.Context) (*Client, error)

// Source returns a Source for a guest that will not be paused.
func (c *Client) Source() Source {
	return func(context.Context) (*Client, error) {
		if c.Closed() {
			return nil, ErrInterrupted
		}
		return c, nil
	}
}

// Command is a command in a guest. Its methods carry on across lost
// connections and pauses, and nothing is done twice.
type Command struct {
	ID     string
	Source Source
}

func (c Command) path() string { return "/commands/" + url.PathEscape(c.ID) }

func (c Command) retry(ctx context.Context, call func(*Client) error) error {
	return c.Source.Retry(ctx, call)
}

// Retry makes a call that can be repeated, across lost connections and pauses.
func (s Source) Retry(ctx context.Context, call func(*Client) error) error {
	for failures := 0; ; {
		client, err := s(ctx)
		if err != nil {
			return err
		}
		err = call(client)
		if !errors.Is(err, ErrInterrupted) {
			failures++
		}
		if !errors.Is(err, ErrUnreachable) || failures == 3 || ctx.Err() != nil {
			return err
		}
	}
}

// Start starts the command.
func (c Command) Start(ctx context.Context, spec protocol.Command) error {
	return c.retry(ctx, func(client *Client) error { return client.call(ctx, http.MethodPut, c.path(), nil, spec, nil) })
}

// Wait copies the command's output until it ends.
func (c Command) Wait(ctx context.Context, stdout, stderr io.Writer) (protocol.Exit, error) {
	for offset := int64(0); ; {
		var batch []byte
		err := c.retry(ctx, func(client *Client) (err error) {
			batch, err = client.output(ctx, c.path(), offset)
			return err
		})
		if err != nil {
			return protocol.Exit{}, err
		}
		if len(batch) == 0 {
			time.Sleep(emptyBatchDelay)
			continue
		}
		release := c.holdOutput(ctx, offset)
		exit, err := deliver(batch, stdout, stderr)
		release()
		if err != nil || exit != nil {
			return *cmp.Or(exit, &protocol.Exit{}), err
		}
		offset += int64(len(batch))
	}
}

// holdOutput shows the agent that a command still has a reader, however long
// that takes over the batch at offset, by asking for the batch again.
func (c Command) holdOutput(ctx context.Context, offset int64) (release func()) {
	ctx, cancel := context.WithCancel(ctx)
	timer := time.AfterFunc(holdEvery, func() {
		for tick := time.Tick(holdEvery); ctx.Err() == nil; {
			_ = c.once(ctx, func(client *Client) error { // the next read reports a failure
				_, err := client.output(ctx, c.path(), offset)
				return err
			})
			select {
			case <-tick:
			case <-ctx.Done():
			}
		}
	})
	return func() { timer.Stop(); cancel() }
}

// deliver writes a batch's output, and returns the exit if it has that.
func deliver(batch []byte, stdout, stderr io.Writer) (*protocol.Exit, error) {
	frames, err := protocol.ParseFrames(batch)
	if err != nil {
		return nil, nonsense(err)
	}
	for _, frame := range frames {
		switch frame.Kind {
		case protocol.FrameStdout:
			_, err = stdout.Write(frame.Payload)
		case protocol.FrameStderr:
			_, err = stderr.Write(frame.Payload)
		case protocol.FrameExit:
			exit, err := parseExit(frame.Payload)
			return &exit, err
		}
		if err != nil {
			return nil, err
		}
	}
	return nil, nil
}

func parseExit(payload []byte) (exit protocol.Exit, err error) {
	if err := json.Unmarshal(payload, &exit); err != nil {
		return protocol.Exit{}, nonsense(err)
	}
	exit.Code &= 0xff
	return exit, nil
}

func (c *Client) output(ctx context.Context, path string, offset int64) ([]byte, error) {
	ctx, cancel := context.WithTimeoutCause(ctx, callTimeout, ErrUnreachable)
	defer cancel()
	body, err := c.stream(ctx, http.MethodGet, path+"/output", url.Values{"offset": {strconv.FormatInt(offset, 10)}}, nil)
	if err != nil {
		return nil, err
	}
	defer body.Close()
	return readAll(body, protocol.MaxBatchBytes)
}

// Input is a piece of a command's standard input.
type Input struct {
	// Offset is where Data belongs in the input. A negative one appends, and
	// the write then cannot be repeated after a lost connection.
	Offset int64
	Data   []byte
	Close  bool
}

// Write writes to the command's input, waiting for it to read.
func (c Command) Write(ctx context.Context, in Input) error {
	query := url.Values{"offset": {strconv.FormatInt(in.Offset, 10)}, "close": {strconv.FormatBool(in.Close)}}
	write := func(client *Client) error {
		return client.exchange(ctx, http.MethodPost, c.path()+"/stdin", query, bytes.NewReader(in.Data), nil)
	}
	if in.Offset < 0 {
		return c.once(ctx, write)
	}
	return c.retry(ctx, write)
}

// Signal signals the command's process group.
func (c Command) Signal(ctx context.Context, name string) error {
	return c.once(ctx, func(client *Client) error {
		return client.call(ctx, http.MethodPost, c.path()+"/signal", url.Values{"name": {name}}, nil, nil)
	})
}

func (c Command) once(ctx context.Context, call func(*Client) error) error {
	client, err := c.Source(ctx)
	if err != nil {
		return err
	}
	return call(client)
}

// Remove makes the guest forget the command, killing it if it still runs.
func (c Command) Remove(ctx context.Context) error {
	return c.retry(ctx, func(client *Client) error { return client.call(ctx, http.MethodDelete, c.path(), nil, nil, nil) })
}

// Run runs a command to its end, with both its outputs going to one writer.
func (c *Client) Run(ctx context.Context, spec protocol.Command, output io.Writer) (protocol.Exit, error) {
	command := Command{ID: NewKey(), Source: c.Source()}
	if err := command.Start(ctx, spec); err != nil {
		return protocol.Exit{}, err
	}
	exit, err := command.Wait(ctx, output, output)
	if err != nil {
		return exit, err
	}
	return exit, command.Remove(ctx)
}
