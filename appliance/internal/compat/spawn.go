package compat

import (
	"context"
	"encoding/json"
	"errors"
	"io"
	"slices"
	"sync"
	"time"

	"github.com/coder/websocket"

	"github.com/ingle-sh/ingle/appliance/api"
	"github.com/ingle-sh/ingle/appliance/client"
)

const (
	spawnProtocol = "superserve.exec.v1"
	maxMessage    = 4 << 20
	firstWithin   = 10 * time.Second
	pingEvery     = 30 * time.Second
	// hangUpGrace lets a command act on the SIGTERM that clients send just before they close.
	hangUpGrace = 3 * time.Second

	// Input waits in a queue, so that a signal can pass what the command has not read.
	stdinPiece = 32 << 10
	stdinQueue = 128
)

// The first byte of a binary message.
const (
	channelStdin = iota
	channelStdout
	channelStderr
)

// spawn runs a command with its input and output on a WebSocket.
func (c *call) spawn() error {
	sb, err := c.targetSandbox()
	if err != nil {
		return err
	}
	// No cookie opens this route, so a page of another origin gains nothing by it.
	conn, err := websocket.Accept(c.w, c.r, &websocket.AcceptOptions{Subprotocols: []string{spawnProtocol}, InsecureSkipVerify: true})
	if err != nil {
		return nil // Accept has answered
	}
	conn.SetReadLimit(maxMessage)
	s := &session{conn: conn, stdin: make(chan []byte, stdinQueue)}
	// The request's context is unreliable once its connection has been taken over.
	s.ctx, s.end = context.WithCancel(context.WithoutCancel(c.ctx))
	var work sync.WaitGroup
	defer work.Wait()
	defer s.end()

	if s.process, err = s.start(c.client, sb); err != nil {
		s.finish(api.Exit{}, err)
		return nil
	}
	work.Go(s.receive)
	work.Go(s.feed)
	stop := every(pingEvery, s.ping)
	defer stop()
	s.finish(s.process.Wait(output{s, channelStdout}, output{s, channelStderr}))
	return nil
}

// session is a spawned command. Ending ctx kills it.
type session struct {
	ctx     context.Context
	end     context.CancelFunc
	conn    *websocket.Conn
	process *client.Process
	stdin   chan []byte
}

func (s *session) start(c *client.Client, sb *api.Sandbox) (*client.Process, error) {
	first, cancel := context.WithTimeout(s.ctx, firstWithin)
	defer cancel()
	kind, data, err := s.conn.Read(first)
	if err != nil {
		return nil, err
	}
	if kind != websocket.MessageText {
		return nil, api.Invalid("body", "the first message is binary; send the command as JSON text")
	}
	var req execRequest
	if err := unmarshal(data, &req); err != nil {
		return nil, err
	}
	command, err := req.command(sb)
	if err != nil {
		return nil, err
	}
	return c.Start(s.ctx, sb.ID, api.StreamRequest{Command: command, OpenStdin: true})
}

// finish reports how the command ended, and closes. Either fails only if the client has left.
func (s *session) finish(exit api.Exit, err error) {
	_ = s.conn.Write(s.ctx, websocket.MessageText, marshal(lastEvent(exit, err)))
	status := websocket.StatusNormalClosure
	if err != nil {
		status = websocket.StatusInternalError
	}
	_ = s.conn.Close(status, "")
}

// ping keeps the connection open, and notices its loss while receive waits on the queue.
func (s *session) ping() {
	ctx, cancel := context.WithTimeout(s.ctx, pingEvery)
	defer cancel()
	if err := s.conn.Ping(ctx); err != nil && !errors.Is(err, context.DeadlineExceeded) {
		time.AfterFunc(hangUpGrace, s.end)
	}
}

// receive handles the client's messages until it leaves.
func (s *session) receive() {
	endInput := sync.OnceFunc(func() { close(s.stdin) })
	for open := true; ; {
		kind, data, err := s.conn.Read(s.ctx)
		var control struct{ Type, Name string }
		switch {
		case err != nil:
			time.AfterFunc(hangUpGrace, s.end)
			return
		case kind == websocket.MessageBinary && len(data) > 0 && data[0] == channelStdin:
			if open {
				s.queue(data[1:])
			}
		case kind == websocket.MessageText && json.Unmarshal(data, &control) == nil && control.Type == "stdin_close":
			open = false
			endInput()
		case control.Type == "signal":
			s.complain(s.process.Signal(s.ctx, control.Name))
		default:
			s.complain(errors.New("a message was neither input, stdin_close nor signal"))
		}
	}
}

func (s *session) queue(input []byte) {
	for piece := range slices.Chunk(input, stdinPiece) {
		select {
		case s.stdin <- slices.Clone(piece):
		case <-s.ctx.Done():
			return
		}
	}
}

// feed gives the command its input, and drops what it no longer takes.
func (s *session) feed() {
	input := &queueReader{ctx: s.ctx, queue: s.stdin}
	if err := s.process.CopyStdin(s.ctx, input); err != nil {
		// The command would wait for ever for input that was lost.
		s.complain(err)
		s.end()
	}
	_, _ = io.Copy(io.Discard, input) // until the session ends
}

// complain tells the client of an error on stderr, since the protocol has no
// other way before the end.
func (s *session) complain(err error) {
	if err != nil && s.ctx.Err() == nil && !api.HasCode(err, api.CodeCommandNotFound) {
		_, _ = io.WriteString(output{s, channelStderr}, "ingle: "+err.Error()+"\n")
	}
}

// output is one of the command's streams. It drops what the client has left too soon to get.
type output struct {
	*session
	channel byte
}

func (o output) Write(p []byte) (int, error) {
	_ = o.conn.Write(o.ctx, websocket.MessageBinary, append([]byte{o.channel}, p...))
	return len(p), nil
}

// queueReader reads all that has been queued, and waits only if that is nothing.
type queueReader struct {
	ctx   context.Context
	queue <-chan []byte
	rest  []byte
}

func (q *queueReader) Read(p []byte) (n int, err error) {
	for n < len(p) && (n == 0 || len(q.rest) > 0 || len(q.queue) > 0) {
		if len(q.rest) == 0 {
			var open bool
			select {
			case q.rest, open = <-q.queue:
				if !open {
					return n, io.EOF
				}
			case <-q.ctx.Done():
				return n, q.ctx.Err()
			}
		}
		copied := copy(p[n:], q.rest)
		n, q.rest = n+copied, q.rest[copied:]
	}
	return n, nil
}
