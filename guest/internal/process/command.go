package process

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"
	"sync"
	"time"

	"golang.org/x/sys/unix"

	"github.com/ingle-sh/ingle/guest/protocol"
)

// Command is a started program, which leads its own process group.
type Command struct {
	pid    int
	status chan unix.WaitStatus
	output *outputLog

	stdinMu  sync.Mutex
	stdin    *os.File
	accepted int64

	mu    sync.Mutex
	ended bool
}

func newCommand(stdin *os.File) *Command {
	return &Command{status: make(chan unix.WaitStatus, 1), output: newOutputLog(), stdin: stdin}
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
func (c *Command) supervise(stdout, stderr *os.File, timeout time.Duration) {
	var logged sync.WaitGroup
	for kind, pipe := range map[byte]*os.File{protocol.FrameStdout: stdout, protocol.FrameStderr: stderr} {
		logged.Add(1)
		go func() {
			defer pipe.Close()
			drain(pipe, frameWriter{c.output, kind})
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
	_ = stdout.SetReadDeadline(time.Unix(1, 0))
	_ = stderr.SetReadDeadline(time.Unix(1, 0))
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
	c.closeStdin()
	payload, _ := json.Marshal(exit) // a number and a bool always encode
	c.output.write(protocol.FrameExit, payload)
}

func (c *Command) closeStdin() { _ = c.stdin.Close() }

func (c *Command) release() {
	c.closeStdin()
	c.output.abandon()
}

// Output returns the frames from offset on, waiting for some until ctx ends.
// Those before offset are dropped.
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
		if err := c.writeStdin(ctx, data); err != nil {
			return err
		}
	}
	if thenClose {
		c.closeStdin()
	}
	return nil
}

func (c *Command) writeStdin(ctx context.Context, data []byte) error {
	interrupted := make(chan struct{})
	stop := context.AfterFunc(ctx, func() {
		_ = c.stdin.SetWriteDeadline(time.Unix(1, 0))
		close(interrupted)
	})
	n, err := c.stdin.Write(data)
	c.accepted += int64(n)
	if !stop() {
		<-interrupted
		_ = c.stdin.SetWriteDeadline(time.Time{})
	}
	if errors.Is(err, os.ErrClosed) || errors.Is(err, unix.EPIPE) {
		return &protocol.Error{Code: protocol.CodeClosed, Message: "the command's input is closed"}
	}
	return err
}
