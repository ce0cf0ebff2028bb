package process

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"
	"strings"
	"sync"
	"time"

	"golang.org/x/sys/unix"

	"github.com/ingle-sh/ingle/guest/internal/journal"
	"github.com/ingle-sh/ingle/guest/protocol"
)

// Command is a started program, which leads its own process group.
type Command struct {
	service bool
	id      string
	args    string // as in protocol.CommandInfo
	started time.Time
	pid     int
	status  chan unix.WaitStatus
	output  output
	// log is output, by way of the journal if that gets it too.
	log      output
	report   *journal.Command
	terminal *terminal // nil for a command on pipes

	// finished is closed once all output is logged, and exit and finishedAt are set.
	finished   chan struct{}
	exit       protocol.Exit
	finishedAt time.Time

	stdinMu  sync.Mutex
	stdin    *os.File
	accepted int64
	midLine  bool // the last byte accepted did not end a line

	mu    sync.Mutex
	ended bool
	// endWanted says that the journal gets the end, or has got it.
	endWanted bool
}

func newCommand(id string, spec protocol.Command, out output, j *journal.Journal) *Command {
	c := &Command{
		id: id, service: spec.Service, args: protocol.ShortenArgs(strings.Join(spec.Args, "\x00")), started: time.Now(),
		status: make(chan unix.WaitStatus, 1), output: out, log: out, finished: make(chan struct{}),
		report: j.Command(id, *cmp.Or(spec.Report, &protocol.Reporting{})), endWanted: spec.Report != nil,
	}
	if spec.Report != nil {
		c.log = reported{out, c.report}
	}
	return c
}

// reportEnd gives the journal the command's end, now or when that comes.
func (c *Command) reportEnd() {
	c.mu.Lock()
	defer c.mu.Unlock()
	if !c.endWanted && !c.finishedAt.IsZero() {
		c.report.End(c.exit, c.finishedAt.Sub(c.started))
	}
	c.endWanted = true
}

// Finished is closed once Info has the command's exit.
func (c *Command) Finished() <-chan struct{} { return c.finished }

// Info describes the command.
func (c *Command) Info() protocol.CommandInfo {
	info := protocol.CommandInfo{ID: c.id, Args: c.args, Started: c.started}
	// The exit is read first: with it, Written must be final.
	select {
	case <-c.finished:
		info.Exit = new(c.exit)
	default:
	}
	if b, ok := c.output.(*backlog); ok {
		info.Detached, info.Written = true, b.written()
	}
	return info
}

// Resize changes the size of the command's terminal.
func (c *Command) Resize(size protocol.TerminalSize) error {
	if c.terminal == nil {
		return &protocol.Error{Code: protocol.CodeClosed, Message: "the command was not started on a terminal"}
	}
	return c.terminal.resize(size)
}

func (c *Command) exited(status unix.WaitStatus) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.ended = true
	c.status <- status
}

// Signal signals the process group, unless the command has ended: what it left
// in the background is then on its own. It reports whether it signalled.
func (c *Command) Signal(sig unix.Signal) bool {
	c.mu.Lock()
	defer c.mu.Unlock()
	return !c.ended && unix.Kill(-c.pid, sig) == nil
}

// supervise logs the output until the program itself ends, however long its
// children keep the pipes open.
func (c *Command) supervise(pipes map[byte]*os.File, timeout time.Duration) {
	var logged sync.WaitGroup
	if c.terminal != nil {
		logged.Go(func() { c.terminal.drain(frameWriter{c.log, protocol.FrameStdout}) })
	}
	for kind, pipe := range pipes {
		logged.Add(1)
		go func() {
			defer pipe.Close()
			drain(pipe, frameWriter{c.log, kind})
			logged.Done()
			// A closed pipe would kill a background child at its next write.
			_, _ = io.Copy(io.Discard, pipe)
		}()
	}

	var expired <-chan time.Time
	if timeout > 0 {
		expired = time.After(timeout)
	}
	var exit protocol.Exit
	var status unix.WaitStatus
	select {
	case status = <-c.status:
	case <-expired:
		exit.TimedOut = c.Signal(unix.SIGKILL)
		status = <-c.status
	}
	switch {
	case exit.TimedOut:
		exit.Code = 124
	case status.Signaled():
		exit.Code = 128 + int(status.Signal())
	default:
		exit.Code = status.ExitStatus()
	}

	// A pipe that has reached its end is closed, and needs no deadline.
	for _, pipe := range pipes {
		_ = pipe.SetReadDeadline(time.Unix(1, 0))
	}
	if c.terminal != nil {
		_ = c.terminal.output.SetReadDeadline(time.Unix(1, 0))
	}
	logged.Wait()
	c.finish(exit)
}

// drain copies a pipe until its end or, once its deadline is set, until what it
// held at that point has been copied.
func drain(pipe *os.File, w io.Writer) {
	// The wrapper hides WriteTo, which would use a smaller buffer.
	_, err := io.CopyBuffer(w, struct{ io.Reader }{pipe}, make([]byte, 64<<10))
	if !errors.Is(err, os.ErrDeadlineExceeded) || pipe.SetReadDeadline(time.Time{}) != nil {
		return
	}
	raw, err := pipe.SyscallConn()
	if err != nil {
		return
	}
	var held uint32
	if raw.Control(func(fd uintptr) { held, _ = unix.IoctlGetUint32(int(fd), unix.TIOCINQ) }) == nil {
		_, _ = io.CopyN(w, pipe, int64(held))
	}
}

func (c *Command) finish(exit protocol.Exit) {
	c.hangUp()
	// Whoever has read the last frame must find the exit in Info too.
	c.mu.Lock()
	if c.exit, c.finishedAt = exit, time.Now(); c.endWanted {
		c.report.End(exit, c.finishedAt.Sub(c.started))
	}
	c.mu.Unlock()
	close(c.finished)
	payload, _ := json.Marshal(exit) // a number and a bool always encode
	c.output.write(protocol.FrameExit, payload)
}

func (c *Command) closeStdin() { _ = c.stdin.Close() }

// hangUp closes the command's input, and its terminal if it has one.
func (c *Command) hangUp() {
	c.closeStdin()
	if c.terminal != nil {
		c.terminal.hangUp()
	}
}

func (c *Command) release() {
	c.hangUp()
	c.output.abandon()
}

// Output returns the frames from offset on, waiting for some until ctx ends.
// Unless the command is detached, those before offset are dropped.
func (c *Command) Output(ctx context.Context, offset int64) ([]byte, error) {
	return c.output.read(ctx, offset)
}

// WriteStdin writes the part of data, which belongs at offset, that has not
// been accepted before. A negative offset appends.
func (c *Command) WriteStdin(ctx context.Context, offset int64, data []byte, thenClose bool) error {
	c.stdinMu.Lock()
	defer c.stdinMu.Unlock()
	if offset > c.accepted {
		return protocol.Invalid("offset", fmt.Sprintf("%d leaves a gap; the command has been given %d bytes", offset, c.accepted))
	}
	if offset >= 0 {
		data = data[min(c.accepted-offset, int64(len(data))):]
	}
	if len(data) > 0 {
		n, err := c.writeStdin(ctx, data)
		if c.accepted += int64(n); n > 0 {
			c.midLine = data[n-1] != '\n' && data[n-1] != '\r'
		}
		if err != nil {
			return err
		}
	}
	if !thenClose {
		return nil
	}
	if c.terminal != nil {
		keys := []byte{endOfFile}
		if c.midLine {
			keys = append(keys, endOfFile) // the first only sends the line
		}
		if _, err := c.writeStdin(ctx, keys); err != nil && !errors.Is(err, errStdinClosed) {
			return err
		}
	}
	c.closeStdin()
	return nil
}

var errStdinClosed = &protocol.Error{Code: protocol.CodeClosed, Message: "the command's input is closed"}

func (c *Command) writeStdin(ctx context.Context, data []byte) (int, error) {
	interrupted := make(chan struct{})
	stop := context.AfterFunc(ctx, func() {
		_ = c.stdin.SetWriteDeadline(time.Unix(1, 0))
		close(interrupted)
	})
	n, err := c.stdin.Write(data)
	if !stop() {
		<-interrupted
		_ = c.stdin.SetWriteDeadline(time.Time{})
	}
	if errors.Is(err, os.ErrClosed) || errors.Is(err, unix.EPIPE) {
		return n, errStdinClosed
	}
	return n, err
}
