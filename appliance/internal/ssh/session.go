package ssh

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"math"
	"sync"
	"sync/atomic"
	"unicode/utf8"

	"golang.org/x/crypto/ssh"

	"github.com/ingle-sh/ingle/appliance/api"
	"github.com/ingle-sh/ingle/appliance/internal/ssh/sshconfig"
	"github.com/ingle-sh/ingle/guest/protocol"
)

// session is a channel that runs one command.
//
// Requests that wait to be answered stall the whole connection, and a call to
// a guest can last as long as a pause. So answer only takes note, and run makes the calls.
type session struct {
	*connection
	channel ssh.Channel

	// These belong to answer until it sets command.Args or unfit, and are fixed from then on.
	command api.StreamRequest
	unfit   error

	signals      chan string
	sizes        chan api.TerminalSize // holds the latest
	stdoutClosed atomic.Bool
}

func (c *connection) session(ctx context.Context, offer ssh.NewChannel) {
	channel, requests, err := offer.Accept()
	if err != nil {
		return
	}
	s := &session{connection: c, channel: channel, signals: make(chan string, 16), sizes: make(chan api.TerminalSize, 1)}
	// The user may not be allowed into the template's directory. The guest moves on to the home.
	s.command.WorkingDir, s.command.Env, s.command.OpenStdin = "/", map[string]string{}, true
	if c.user != sshconfig.DefaultUser {
		s.command.User = c.user
	}

	var running sync.WaitGroup
	defer running.Wait()
	ctx, hangUp := context.WithCancel(ctx)
	defer hangUp()
	for req := range requests {
		before := s.begun()
		_ = req.Reply(s.answer(req), nil)
		if s.begun() && !before {
			running.Go(func() { s.run(ctx) })
		}
	}
}

func (s *session) begun() bool { return s.command.Args != nil || s.unfit != nil }

// answer reports whether a request is granted.
func (s *session) answer(req *ssh.Request) bool {
	switch req.Type {
	case "shell", "exec", "subsystem":
		return !s.begun() && s.choose(req)
	case "env":
		var variable struct{ Name, Value string }
		return !s.begun() && ssh.Unmarshal(req.Payload, &variable) == nil && s.setEnv(variable.Name, variable.Value)
	case "pty-req":
		var pty struct {
			Term                         string
			Columns, Rows, Width, Height uint32
			Modes                        string
		}
		if s.begun() || ssh.Unmarshal(req.Payload, &pty) != nil || !s.setEnv("TERM", cmp.Or(pty.Term, "dumb")) {
			return false
		}
		s.command.Terminal = new(terminalSize(pty.Columns, pty.Rows))
		return true
	case "window-change":
		var window struct{ Columns, Rows, Width, Height uint32 }
		if s.command.Terminal == nil || ssh.Unmarshal(req.Payload, &window) != nil {
			return false
		}
		select {
		case <-s.sizes:
		default:
		}
		s.sizes <- terminalSize(window.Columns, window.Rows)
		return true
	case "signal":
		var signal struct{ Name string }
		if !s.begun() || ssh.Unmarshal(req.Payload, &signal) != nil || len(s.signals) == cap(s.signals) {
			return false
		}
		s.signals <- "SIG" + signal.Name
		return true
	case "eow@openssh.com":
		s.stdoutClosed.Store(true)
		return true
	case "auth-agent-req@openssh.com", "agent-req":
		s.refused(noAgentForwarding)
	case "x11-req":
		s.refused(noX11Forwarding)
	}
	return false
}

// choose settles what the session runs. What it cannot run is granted too, so
// that the client stays to hear why.
func (s *session) choose(req *ssh.Request) bool {
	var asked struct{ Text string }
	if req.Type != "shell" && ssh.Unmarshal(req.Payload, &asked) != nil {
		return false
	}
	switch {
	case req.Type == "shell":
		s.command.Args = []string{protocol.InitProgram, protocol.ProgramShell}
	case req.Type == "subsystem" && asked.Text == "sftp":
		s.command.Args = []string{protocol.InitProgram, protocol.ProgramSFTP}
	case req.Type == "subsystem":
		s.unfit = fmt.Errorf("there is no subsystem %.40q; the only one is sftp", asked.Text)
	case !utf8.ValidString(asked.Text):
		s.unfit = errors.New("the command is not UTF-8; pass such bytes on standard input")
	default:
		s.command.Args = []string{protocol.InitProgram, protocol.ProgramShell, "-c", asked.Text}
		s.unfit = api.CheckWord("command", asked.Text)
	}
	return true
}

// setEnv reports whether a command can have the variable besides its others.
func (s *session) setEnv(name, value string) bool {
	env := maps.Clone(s.command.Env)
	env[name] = value
	if !utf8.ValidString(value) || api.CheckEnv("env", env) != nil {
		return false
	}
	s.command.Env = env
	return true
}

// terminalSize takes zero, which a client with no terminal sends, for the customary size.
func terminalSize(columns, rows uint32) api.TerminalSize {
	return api.TerminalSize{Columns: int(min(cmp.Or(columns, 80), math.MaxUint16)), Rows: int(min(cmp.Or(rows, 24), math.MaxUint16))}
}
