package ssh

import (
	"bytes"
	"crypto/rand"
	"errors"
	"io"
	"maps"
	"slices"
	"strings"
	"testing"

	"golang.org/x/crypto/ssh"

	"github.com/ingle-sh/ingle/appliance/api"
	"github.com/ingle-sh/ingle/appliance/internal/ssh/sshconfig"
)

func (s *clientSession) ends(t *testing.T, code int, stderr string) {
	t.Helper()
	got := 0
	if err := s.Wait(); err != nil {
		exit, ok := errors.AsType[*ssh.ExitError](err)
		if !ok {
			t.Fatal(err)
		}
		got = exit.ExitStatus()
	}
	if got != code || !strings.Contains(s.stderr.String(), stderr) {
		t.Errorf("exit %d with %q, want %d with %q", got, s.stderr.String(), code, stderr)
	}
}

// running returns a session whose command has started.
func running(t *testing.T) (*rig, *clientSession, *fakeProcess) {
	r := newRig(t)
	s := newSession(t, r.login(t, "dev"))
	check(t, s.Start("work"))
	return r, s, next(t, r.started)
}

func TestASessionIsACommand(t *testing.T) {
	r := newRig(t)
	s := newSession(t, r.login(t, sshconfig.DefaultUser))
	check(t, s.Setenv("A", "b c"))
	for name, value := range map[string]string{"1A": "x", "NUL": "\x00", "LATIN": "\xe9", "LONG": strings.Repeat("x", api.MaxEnvBytes)} {
		if s.Setenv(name, value) == nil {
			t.Errorf("the variable %s was taken", name)
		}
	}
	check(t, s.RequestPty("vt100", 0, 1<<20, nil))
	check(t, s.Start("echo 'hi'"))
	p := next(t, r.started)
	if !slices.Equal(p.req.Args[1:], []string{"shell", "-c", "echo 'hi'"}) || p.req.User != "" ||
		!maps.Equal(p.req.Env, map[string]string{"A": "b c", "TERM": "vt100"}) || *p.req.Terminal != (api.TerminalSize{Columns: 65535, Rows: 24}) {
		t.Errorf("started %+v on %v", p.req, p.req.Terminal)
	}
	for _, late := range []string{"shell", "exec", "env", "pty-req"} {
		if ok, err := s.SendRequest(late, true, ssh.Marshal(struct{ A, B string }{"A", "B"})); ok || err != nil {
			t.Errorf("%s after the start: %v, %v", late, ok, err)
		}
	}
	p.output <- "hi\n"
	p.exit <- 3
	s.ends(t, 3, "")
	if next(t, p.closed); s.stdout.String() != "hi\n" {
		t.Errorf("printed %q", s.stdout.String())
	}
}

func TestWhatCannotRunSaysWhy(t *testing.T) {
	client := newRig(t).login(t, "ghost")
	for _, c := range []struct{ kind, text, want string }{
		{"exec", "id", "ingle: the sandbox has no user \"ghost\"\uFFFD[2J\n"},
		{"exec", "cat caf\xe9", "not UTF-8"},
		{"exec", "a\x00b", "command: holds a NUL"},
		{"exec", strings.Repeat("x", api.MaxCommandBytes+1), "use at most"},
		{"subsystem", "netconf", "the only one is sftp"},
	} {
		channel, requests, err := client.OpenChannel("session", nil)
		check(t, err)
		for _, kind := range []string{"exec", "env", "pty-req", "window-change", "signal", "break"} {
			if ok, err := channel.SendRequest(kind, true, []byte{1}); ok || err != nil {
				t.Errorf("a malformed %s: %v, %v", kind, ok, err)
			}
		}
		_, err = channel.SendRequest(c.kind, false, ssh.Marshal(struct{ Text string }{c.text}))
		check(t, err)
		said, err := io.ReadAll(channel.Stderr())
		check(t, err)
		if exit := next(t, requests); !strings.Contains(string(said), c.want) || !bytes.Equal(exit.Payload, []byte{0, 0, 0, exitFailed}) {
			t.Errorf("%s %.20q: said %q and %s %v", c.kind, c.text, said, exit.Type, exit.Payload)
		}
	}
}

func TestInputIsBatchedWhileTheGuestIsBusy(t *testing.T) {
	_, s, p := running(t)
	sent := make([]byte, 2<<20) // as much as the window takes
	_, _ = rand.Read(sent)
	_, err := s.stdin.Write(sent)
	check(t, errors.Join(err, s.stdin.Close()))
	_, err = s.SendRequest("ping", true, nil) // the server has it all
	check(t, err)

	var got []byte
	calls := 0
	for closed := false; !closed; calls++ {
		input := next(t, p.inputs)
		if input.Offset != int64(len(got)) {
			t.Fatalf("offset %d after %d bytes", input.Offset, len(got))
		}
		got, closed = append(got, input.Data...), input.Close
		p.written <- nil
	}
	if !bytes.Equal(got, sent) || calls > 4 {
		t.Errorf("%d of %d bytes came in %d calls", len(got), len(sent), calls)
	}
}

func TestInputThatIsNotWantedHoldsNothingUp(t *testing.T) {
	_, s, p := running(t)
	go func() {
		<-p.inputs
		p.written <- api.Errorf(api.CodeConflict, "the command's input is closed")
	}()
	_, err := s.stdin.Write(make([]byte, 8<<20))
	check(t, err)
	p.exit <- 0
	s.ends(t, 0, "")
}

func TestLostInputFailsTheSession(t *testing.T) {
	_, s, p := running(t)
	_, err := s.stdin.Write([]byte("x"))
	check(t, err)
	next(t, p.inputs)
	p.written <- errors.New("no answer")
	s.ends(t, exitFailed, "pass on input: no answer")
	next(t, p.closed)
}

func TestAGuestThatWaitsStallsNoRequest(t *testing.T) {
	r := newRig(t)
	s := newSession(t, r.login(t, "dev"))
	check(t, errors.Join(s.RequestPty("xterm", 24, 80, nil), s.Shell()))
	p := next(t, r.started)
	for columns := 1; columns <= 200; columns++ {
		check(t, errors.Join(s.WindowChange(50, columns), s.Signal(ssh.SIGINT)))
	}
	_, err := s.SendRequest("keepalive@openssh.com", true, nil)
	check(t, err)
	for signalled, size := false, (api.TerminalSize{}); !signalled || size != (api.TerminalSize{Columns: 200, Rows: 50}); {
		select {
		case size = <-p.sizes:
		case name := <-p.signals:
			if signalled = true; name != "SIGINT" {
				t.Fatalf("got the signal %q", name)
			}
		}
	}
}

func TestAClosedOutputEndsTheCommandAtItsNextWrite(t *testing.T) {
	_, s, p := running(t)
	_, err := s.SendRequest("eow@openssh.com", true, nil)
	check(t, err)
	p.output <- "y\n"
	s.ends(t, exitBrokenPipe, "")
	next(t, p.closed)
}

func TestACommandEndsWithItsClient(t *testing.T) {
	for name, leave := range map[string]func(*rig, *clientSession){
		"channel closed":  func(_ *rig, s *clientSession) { _ = s.Close() },
		"connection lost": func(r *rig, _ *clientSession) { _ = r.conn.Close() },
		"access revoked":  func(r *rig, _ *clientSession) { r.revoke() },
	} {
		t.Run(name, func(t *testing.T) {
			r, s, p := running(t)
			leave(r, s)
			next(t, p.closed)
			if s.Wait() == nil {
				t.Error("the session succeeded")
			}
		})
	}
}
