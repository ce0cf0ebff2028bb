package e2e

import (
	"bufio"
	"bytes"
	"context"
	"crypto/rand"
	"encoding/base64"
	"io"
	"strings"
	"testing"

	"github.com/ingle-sh/ingle/appliance/api"
	"github.com/ingle-sh/ingle/appliance/client"
	"github.com/ingle-sh/ingle/appliance/test/harness"
)

func TestBufferedExec(t *testing.T) {
	a := harness.Shared(t)
	id := a.Sandbox(t, api.SandboxSpec{Env: map[string]string{"A": "sandbox", "B": "sandbox"}}).ID
	binary := base64.StdEncoding.EncodeToString([]byte{0, 0xff, 0xfe, '\r', '\n'})
	for name, c := range map[string]struct {
		req  api.ExecRequest
		want api.ExecResult
	}{
		"outputs and code": {sh("echo out; echo err >&2; exit 3"), api.ExecResult{Exit: api.Exit{ExitCode: 3}, Stdout: "out\n", Stderr: "err\n"}},
		"no shell":         {api.ExecRequest{Command: api.Command{Args: []string{"echo", "$A; `id`", ""}}}, api.ExecResult{Stdout: "$A; `id` \n"}},
		"environment": {
			api.ExecRequest{Command: api.Command{Command: "echo $A $B; pwd", Env: map[string]string{"B": "command"}, WorkingDir: "/tmp"}},
			api.ExecResult{Stdout: "sandbox command\n/tmp\n"},
		},
		"user":         {api.ExecRequest{Command: api.Command{Command: "id -u >/dev/stdout; id -G", User: "nobody"}}, api.ExecResult{Stdout: "65534\n65534\n"}},
		"no stdin":     {sh("cat"), api.ExecResult{}},
		"stdin":        {api.ExecRequest{Command: api.Command{Command: "tr a-z A-Z"}, Stdin: "héllo"}, api.ExecResult{Stdout: "HéLLO"}},
		"unread stdin": {api.ExecRequest{Command: api.Command{Command: "true"}, Stdin: strings.Repeat("x", 500_000)}, api.ExecResult{}},
		"binary":       {api.ExecRequest{Command: api.Command{Command: "cat"}, Stdin: binary, Encoding: "base64"}, api.ExecResult{Stdout: binary}},
		"fatal signal": {sh("kill -TERM $$"), api.ExecResult{Exit: api.Exit{ExitCode: 143}}},
		"no program": {
			api.ExecRequest{Command: api.Command{Args: []string{"absent"}}},
			api.ExecResult{Exit: api.Exit{ExitCode: 127}, Stderr: "cannot run absent: no such file or directory\n"},
		},
		"not a program": {
			api.ExecRequest{Command: api.Command{Args: []string{"/etc/passwd"}}},
			api.ExecResult{Exit: api.Exit{ExitCode: 126}, Stderr: "cannot run /etc/passwd: permission denied\n"},
		},
	} {
		equal(t, name, *must(a.Client.Exec(t.Context(), id, c.req))(t), c.want)
	}

	refused(t, errOf(a.Client.Exec(t.Context(), id, api.ExecRequest{Command: api.Command{Command: "true", User: "ghost"}})), api.CodeInvalid, "user")
	refused(t, errOf(a.Client.Exec(t.Context(), id, api.ExecRequest{Command: api.Command{Command: "true", WorkingDir: "/no"}})), api.CodeInvalid, "working_dir")

	flood := must(a.Client.Exec(t.Context(), id, sh("dd if=/dev/urandom bs=48k count=1 2>/dev/null | base64 >/tmp/f; for i in 1 2 3 4 5 6 7; do cat /tmp/f /tmp/f >/tmp/g; mv /tmp/g /tmp/f; done; cat /tmp/f; echo end >&2")))(t)
	if len(flood.Stdout) != api.MaxOutputBytes || !flood.Truncated || flood.Stderr != "end\n" || flood.ExitCode != 0 {
		t.Errorf("a flood gave %d bytes, truncated %v, stderr %q, code %d", len(flood.Stdout), flood.Truncated, flood.Stderr, flood.ExitCode)
	}
}

func TestProcessesInTheGuest(t *testing.T) {
	a := harness.Shared(t)
	id := a.Sandbox(t, api.SandboxSpec{}).ID
	count := func(pattern string) string { return a.Sh(t, id, "ps -o stat,args | grep -c '"+pattern+"'; true") }

	t.Run("a background child does not hold its command", func(t *testing.T) {
		ctx, cancel := context.WithTimeout(t.Context(), harness.Patience)
		defer cancel()
		equal(t, "the result", *must(a.Client.Exec(ctx, id, sh("sleep 600 & echo ok")))(t), api.ExecResult{Stdout: "ok\n"})
		equal(t, "the child", count("[s]leep 600"), "1")
	})
	t.Run("a background child can go on printing", func(t *testing.T) {
		a.Sh(t, id, "(until [ -e /run/go ]; do sleep 0.1; done; head -c 300000 /dev/zero && touch /run/printed) &")
		a.Sh(t, id, "touch /run/go; until [ -e /run/printed ]; do sleep 0.1; done")
	})
	t.Run("orphans are reaped", func(t *testing.T) {
		a.Sh(t, id, "for i in 1 2 3; do (true &); done")
		harness.Eventually(t, "no zombie is left", func() bool { return count("^Z") == "0" })
	})
	t.Run("a timeout kills the process group", func(t *testing.T) {
		req := api.ExecRequest{Command: api.Command{Command: "trap '' TERM; sleep 601 & echo started; sleep 601", TimeoutSeconds: 3}}
		equal(t, "the result", *must(a.Client.Exec(t.Context(), id, req))(t), api.ExecResult{Exit: api.Exit{ExitCode: 124, TimedOut: true}, Stdout: "started\n"})
		harness.Eventually(t, "the group is gone", func() bool { return count("[s]leep 601") == "0" })
	})
	t.Run("a caller that leaves kills its command", func(t *testing.T) {
		ctx, leave := context.WithCancel(t.Context())
		s := startStream(ctx, t, a, id, "echo ready; sleep 602")
		s.expect(t, "ready")
		leave()
		harness.Eventually(t, "the command is gone", func() bool { return count("[s]leep 602") == "0" })
	})
	t.Run("the kernel finds its modules", func(t *testing.T) {
		equal(t, "a bridge", a.Sh(t, id, "brctl addbr br0 && grep -c '^bridge ' /proc/modules; ls /sys/fs/cgroup/cgroup.procs /lib/modules/*/modules.dep | wc -l"), "1\n2")
	})
}

// stream is a command whose output a test reads line by line.
type stream struct {
	*client.Process
	lines *bufio.Reader
	exit  chan api.Exit
	stdin io.WriteCloser
}

func startStream(ctx context.Context, t *testing.T, a *harness.Appliance, id, script string) *stream {
	t.Helper()
	process := must(a.Client.Start(ctx, id, api.StreamRequest{Command: api.Command{Command: script}, OpenStdin: true}))(t)
	output, outputWriter := io.Pipe()
	input, inputWriter := io.Pipe()
	s := &stream{Process: process, lines: bufio.NewReader(output), exit: make(chan api.Exit, 1), stdin: inputWriter}
	go func() { input.CloseWithError(process.CopyStdin(ctx, input)) }()
	go func() {
		exit, err := process.Wait(outputWriter, outputWriter)
		outputWriter.CloseWithError(err)
		s.exit <- exit
	}()
	t.Cleanup(func() { _ = inputWriter.Close() })
	return s
}

func (s *stream) expect(t *testing.T, want string) {
	t.Helper()
	equal(t, "a line", must(s.lines.ReadString('\n'))(t), want+"\n")
}

func TestStreamedExec(t *testing.T) {
	a := harness.Shared(t)
	id := a.Sandbox(t, api.SandboxSpec{}).ID

	t.Run("a conversation carries on across a pause", func(t *testing.T) {
		s := startStream(t.Context(), t, a, id, "echo once >>/run/starts; while read -r line; do echo got $line; done; exit 7")
		must(io.WriteString(s.stdin, "one\n"))(t)
		s.expect(t, "got one")
		must(a.Client.PauseSandbox(t.Context(), id))(t)
		must(io.WriteString(s.stdin, "two\n"))(t)
		equal(t, "state", stateOf(t, a, id), api.SandboxPaused)
		must(a.Client.ResumeSandbox(t.Context(), id))(t)
		s.expect(t, "got two")
		check(t, s.stdin.Close())
		equal(t, "the exit", <-s.exit, api.Exit{ExitCode: 7})
		equal(t, "starts", a.Sh(t, id, "cat /run/starts"), "once")
	})
	t.Run("a signal reaches the process group", func(t *testing.T) {
		s := startStream(t.Context(), t, a, id, "trap 'echo caught; exit 9' USR1; sh -c 'echo ready; exec sleep 600' 2>&- & wait")
		s.expect(t, "ready")
		refused(t, s.Signal(t.Context(), "SIGNOPE"), api.CodeInvalid, "signal")
		check(t, s.Signal(t.Context(), "SIGUSR1"))
		s.expect(t, "caught")
		must(io.Copy(io.Discard, s.lines))(t)
		equal(t, "the exit", <-s.exit, api.Exit{ExitCode: 9})
		equal(t, "the child", a.Sh(t, id, "ps -o args | grep -c '^sleep 600'; true"), "0")
	})
	t.Run("more than a buffer arrives whole through a pause", func(t *testing.T) {
		sent := make([]byte, 6<<20)
		rand.Read(sent)
		s := startStream(t.Context(), t, a, id, "cat")
		go func() {
			_, _ = s.stdin.Write(sent) // a failure shows as missing output
			_ = s.stdin.Close()
		}()
		got := make([]byte, 1<<20)
		must(io.ReadFull(s.lines, got))(t)
		must(a.Client.PauseSandbox(t.Context(), id))(t)
		must(a.Client.ResumeSandbox(t.Context(), id))(t)
		if got = append(got, must(io.ReadAll(s.lines))(t)...); !bytes.Equal(got, sent) {
			t.Errorf("got %d bytes that differ from the %d sent", len(got), len(sent))
		}
	})
}
