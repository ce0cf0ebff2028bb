package server

import (
	"context"
	"encoding/base64"
	"math"
	"net/http"
	"sync"

	"github.com/ingle-sh/ingle/appliance/api"
	"github.com/ingle-sh/ingle/appliance/internal/agent"
)

func (s *server) commandRoutes(sandbox string) []route {
	return []route{
		{http.MethodPost, sandbox + "/exec", use, s.exec, nil},
		{http.MethodPost, sandbox + "/exec/stream", use, s.execStream, nil},
		{http.MethodPost, sandbox + "/commands", use, s.detach, nil},
		{http.MethodGet, sandbox + "/commands", use, s.listCommands, []string{"limit", "cursor"}},
		{http.MethodGet, sandbox + "/commands/:command", use, s.getCommand, []string{"wait"}},
		{http.MethodDelete, sandbox + "/commands/:command", use, s.deleteCommand, nil},
		{http.MethodGet, sandbox + "/commands/:command/output", use, s.commandOutput, []string{"offset", "follow"}},
		{http.MethodPost, sandbox + "/commands/:command/resize", use, s.resizeTerminal, nil},
		{http.MethodPost, sandbox + "/commands/:command/stdin", use, s.writeStdin, []string{"offset", "close"}},
		{http.MethodPost, sandbox + "/commands/:command/signal", use, s.signal, nil},
	}
}

func (s *server) exec(c call) error {
	var req api.ExecRequest
	if err := c.decode(&req); err != nil {
		return err
	}
	input, encode := []byte(req.Stdin), func(output []byte) string { return string(output) }
	switch req.Encoding {
	case "", api.EncodingUTF8:
	case api.EncodingBase64:
		var err error
		if input, err = base64.StdEncoding.DecodeString(req.Stdin); err != nil {
			return api.Invalid("stdin", "is not base64; encode it, with padding, or use the encoding utf8")
		}
		encode = base64.StdEncoding.EncodeToString
	default:
		return api.Invalid("encoding", "%q is not an encoding; use utf8 or base64", clip(req.Encoding))
	}

	process, err := s.Sandboxes.Start(c.ctx, c.team, c.ref, api.StreamRequest{Command: req.Command, OpenStdin: len(input) > 0})
	if err != nil {
		return err
	}
	defer process.Close()
	var feeding sync.WaitGroup
	defer feeding.Wait()
	ctx, cancel := context.WithCancelCause(c.ctx)
	defer cancel(nil)
	if len(input) > 0 {
		feeding.Go(func() {
			if err := process.Feed(ctx, input); err != nil {
				cancel(err)
			}
		})
	}

	var stdout, stderr cappedBuffer
	exit, err := process.Wait(ctx, &stdout, &stderr)
	return c.reply(api.ExecResult{
		Exit: exit, Stdout: encode(stdout.data), Stderr: encode(stderr.data), Truncated: stdout.dropped || stderr.dropped,
	}, err)
}

// cappedBuffer keeps the start of what is written to it.
type cappedBuffer struct {
	data    []byte
	dropped bool
}

func (b *cappedBuffer) Write(p []byte) (int, error) {
	room := min(len(p), api.MaxOutputBytes-len(b.data))
	b.data, b.dropped = append(b.data, p[:room]...), b.dropped || room < len(p)
	return len(p), nil
}

func (s *server) execStream(c call) error {
	var req api.StreamRequest
	if err := c.decode(&req); err != nil {
		return err
	}
	if req.Terminal != nil {
		c.endless()
	}
	process, err := s.Sandboxes.Start(c.ctx, c.team, c.ref, req)
	if err != nil {
		return err
	}
	defer process.Close()
	return s.streamEvents(c, process.ID, func(events *eventStream) (*api.Exit, error) {
		exit, err := process.Wait(c.ctx, outputEvents{events, api.EventStdout}, outputEvents{events, api.EventStderr})
		return &exit, err
	})
}

// streamEvents answers with a start event, those that output sends, and then
// its error or exit, if it returns one.
func (s *server) streamEvents(c call, id string, output func(*eventStream) (*api.Exit, error)) error {
	events := openLines(c)
	if err := events.send(api.StreamEvent{Type: api.EventStart, CommandID: id}); err != nil {
		return err
	}
	stop := events.keepAlive(line(api.StreamEvent{Type: api.EventKeepalive}))
	exit, err := output(events)
	stop()
	switch {
	case err != nil:
		return events.send(api.StreamEvent{Type: api.EventError, Error: s.report(err, c)})
	case exit != nil:
		return events.send(api.StreamEvent{Type: api.EventExit, Exit: exit})
	}
	return nil
}

// outputEvents sends what is written to it as events of one type.
type outputEvents struct {
	stream *eventStream
	kind   string
}

func (w outputEvents) Write(p []byte) (int, error) {
	return len(p), w.stream.send(api.StreamEvent{Type: w.kind, Data: p})
}

func (s *server) writeStdin(c call) (err error) {
	var input agent.Input
	if input.Offset, err = c.number("offset", 0, math.MaxInt64, -1); err != nil {
		return err
	}
	if input.Close, err = c.flag("close"); err != nil {
		return err
	}
	if input.Data, err = c.bytes(api.MaxStdinBytes); err != nil {
		return err
	}
	return c.done(s.Sandboxes.WriteStdin(c.ctx, c.team, c.ref, c.Param("command"), input))
}

func (s *server) signal(c call) error {
	var req api.SignalRequest
	if err := c.decode(&req); err != nil {
		return err
	}
	return c.done(s.Sandboxes.Signal(c.ctx, c.team, c.ref, c.Param("command"), req.Signal))
}
