package ssh

import (
	"context"
	"errors"
	"fmt"
	"sync"

	"golang.org/x/crypto/ssh"

	"github.com/ingle-sh/ingle/appliance/api"
	"github.com/ingle-sh/ingle/appliance/internal/agent"
)

const (
	// exitFailed is what ssh itself exits with when it fails.
	exitFailed = 255
	// exitBrokenPipe is that of a program that SIGPIPE has ended.
	exitBrokenPipe = 141
)

var errStdoutClosed = errors.New("the client's output is closed")

// run follows the session's command to its end, and closes the channel.
func (s *session) run(ctx context.Context) {
	var helpers sync.WaitGroup
	defer helpers.Wait() // the one that reads the channel ends once that is closed

	exit, err := s.follow(ctx, &helpers)
	if errors.Is(err, errStdoutClosed) {
		exit.ExitCode = exitBrokenPipe
	} else if err != nil {
		s.say(explain(err))
		exit.ExitCode = exitFailed
	}
	_, _ = s.channel.SendRequest("exit-status", false, ssh.Marshal(struct{ Code uint32 }{uint32(exit.ExitCode)}))
	_ = s.channel.CloseWrite()
	_ = s.channel.Close()
}

func (s *session) follow(ctx context.Context, helpers *sync.WaitGroup) (api.Exit, error) {
	if s.unfit != nil {
		return api.Exit{}, s.unfit
	}
	p, err := s.guest.start(ctx, s.command)
	if err != nil {
		return api.Exit{}, err
	}
	defer p.Close()
	// The helpers stop first, since input for a closed process would wake its sandbox.
	ctx, fail := context.WithCancelCause(ctx)
	defer fail(nil)

	for _, reason := range s.takeRefusals() {
		s.say(reason)
	}
	helpers.Go(func() { s.control(ctx, p) })
	helpers.Go(func() {
		if err := s.feed(ctx, p); err != nil {
			fail(fmt.Errorf("pass on input: %w", err))
		}
	})
	exit, err := p.Wait(ctx, stdout{s}, s.channel.Stderr())
	if err != nil && ctx.Err() != nil {
		err = context.Cause(ctx)
	}
	return exit, err
}

// feed passes on the client's input. Each write is a call to the agent, but a
// read takes all that arrived during the last one, so keys go at once and files in batches.
func (s *session) feed(ctx context.Context, p process) error {
	buf := make([]byte, 32<<10)
	for offset, wanted := int64(0), true; ; {
		n, end := s.channel.Read(buf)
		if wanted && ctx.Err() == nil {
			err := p.write(ctx, agent.Input{Offset: offset, Data: buf[:n], Close: end != nil})
			if api.HasCode(err, api.CodeConflict) || api.HasCode(err, api.CodeCommandNotFound) {
				wanted = false // the rest is dropped, so that the client is not held up
			} else if err != nil {
				return err
			}
		}
		if end != nil {
			return nil //nolint:nilerr // a channel's only error is its end
		}
		if offset += int64(n); n == len(buf) && n < api.MaxStdinBytes {
			buf = make([]byte, api.MaxStdinBytes)
		}
	}
}

// control passes on signals and sizes. One that does not arrive is no reason to end the command.
func (s *session) control(ctx context.Context, p process) {
	for {
		select {
		case <-ctx.Done():
			return
		case name := <-s.signals:
			_ = p.signal(ctx, name)
		case size := <-s.sizes:
			_ = p.resize(ctx, size)
		}
	}
}

// say prints a line of our own on the client's stderr.
func (s *session) say(text string) {
	end := "\n"
	if s.command.Terminal != nil {
		end = "\r\n" // the client's terminal is raw
	}
	fmt.Fprint(s.channel.Stderr(), "ingle: ", text, end)
}

// stdout fails as a pipe does once its reader has gone.
type stdout struct{ *session }

func (w stdout) Write(p []byte) (int, error) {
	if w.stdoutClosed.Load() {
		return 0, errStdoutClosed
	}
	return w.channel.Write(p)
}
