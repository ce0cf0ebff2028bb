package e2e

import (
	"bufio"
	"context"
	"encoding/json"
	"io"
	"net/http"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/creack/pty"

	"github.com/ingle-sh/ingle/appliance/api"
	"github.com/ingle-sh/ingle/appliance/client"
	"github.com/ingle-sh/ingle/appliance/test/harness"
)

func detached(id, script string) api.DetachRequest {
	return api.DetachRequest{ID: id, StreamRequest: api.StreamRequest{Command: api.Command{Command: script}, OpenStdin: true}}
}

// transcript gathers a detached command's output.
type transcript struct {
	stdout, stderr string
	gaps           int
	offset         int64
}

func (s *transcript) add(event api.StreamEvent) error {
	switch s.offset = event.Offset; event.Type {
	case api.EventStdout:
		s.stdout += string(event.Data)
	case api.EventStderr:
		s.stderr += string(event.Data)
	case api.EventGap:
		s.gaps++
	}
	return nil
}

func TestDetachedCommands(t *testing.T) {
	a := harness.Shared(t)
	c, id := a.Client, a.Sandbox(t, api.SandboxSpec{}).ID
	follow := func(t *testing.T, command string, offset int64) (got transcript, exit api.Exit) {
		exit = must(c.FollowCommand(t.Context(), id, command, offset, got.add))(t)
		return got, exit
	}

	t.Run("output is kept and an ID starts once", func(t *testing.T) {
		for range 2 {
			must(c.DetachCommand(t.Context(), id, detached("once", "echo x >>/run/once; echo out; read -r _; echo err >&2; exit 3")))(t)
		}
		ctx, leave := context.WithCancel(t.Context())
		defer leave()
		if _, err := c.FollowCommand(ctx, id, "once", 0, func(api.StreamEvent) error { leave(); return nil }); err == nil {
			t.Error("a follower that left got an exit")
		}
		var early transcript
		equal(t, "the exit so far", must(c.ReadCommand(t.Context(), id, "once", 0, early.add))(t), nil)
		equal(t, "the output so far", early, transcript{stdout: "out\n", offset: 4})
		equal(t, "the exit after a wait", must(c.GetCommand(t.Context(), id, "once", time.Second))(t).Exit, nil)

		check(t, c.WriteCommand(t.Context(), id, "once", client.Input{Close: true}))
		got, exit := follow(t, "once", 1)
		equal(t, "the output", got, transcript{stdout: "ut\n", stderr: "err\n", offset: 8})
		equal(t, "the exit", exit, api.Exit{ExitCode: 3})
		equal(t, "the exit at the end", *must(c.ReadCommand(t.Context(), id, "once", 8, got.add))(t), exit)
		equal(t, "starts", a.Sh(t, id, "cat /run/once"), "x")
		refused(t, errOf(c.ReadCommand(t.Context(), id, "once", 9, got.add)), api.CodeInvalid, "offset")
	})
	t.Run("a flood does not wait for a reader", func(t *testing.T) {
		must(c.DetachCommand(t.Context(), id, detached("flood", "dd if=/dev/zero bs=64k count=80 2>/dev/null; printf end")))(t)
		harness.Eventually(t, "it has ended", func() bool { return must(c.GetCommand(t.Context(), id, "flood", time.Minute))(t).Exit != nil })
		got, _ := follow(t, "flood", 0)
		if got.gaps != 1 || got.offset != 5<<20+3 || len(got.stdout) > 4<<20 || len(got.stdout) < 3<<20 || !strings.HasSuffix(got.stdout, "end") {
			t.Errorf("got %d gaps and %d bytes up to offset %d", got.gaps, len(got.stdout), got.offset)
		}
	})
	t.Run("a terminal is the user's and loses no output", func(t *testing.T) {
		req := detached("tty", "stat -c %u $(tty) >/dev/tty; stty size >&2; cat >/dev/null; stty size; dd if=/dev/zero bs=1000 count=100 2>/dev/null")
		req.User, req.Terminal = "nobody", &api.TerminalSize{Columns: 100, Rows: 30}
		must(c.DetachCommand(t.Context(), id, req))(t)
		harness.Eventually(t, "it has printed its size", func() bool {
			var got transcript
			must(c.ReadCommand(t.Context(), id, "tty", 0, got.add))(t)
			return strings.Count(got.stdout, "\n") >= 2
		})
		check(t, c.ResizeCommand(t.Context(), id, "tty", api.TerminalSize{Columns: 90, Rows: 20}))
		check(t, c.WriteCommand(t.Context(), id, "tty", client.Input{Data: []byte("typed "), Close: true}))
		got, _ := follow(t, "tty", 0)
		equal(t, "the text", strings.TrimRight(got.stdout, "\x00"), "65534\r\n30 100\r\ntyped 20 90\r\n")
		equal(t, "the zeros", strings.Count(got.stdout, "\x00"), 100_000)
		refused(t, c.ResizeCommand(t.Context(), id, "tty", *req.Terminal), api.CodeConflict, "")
	})
	t.Run("the list comes in pages", func(t *testing.T) {
		for _, name := range []string{"z3", "z1", "z2"} {
			must(c.DetachCommand(t.Context(), id, detached(name, "true")))(t)
		}
		first := commandPage(t, a, id, "z")
		if len(first.Items) != 2 || first.Items[0].ID != "z1" || strings.Join(first.Items[0].Args, " ") != "/bin/sh -c true" {
			t.Fatalf("the first page is %+v", first)
		}
		if last := commandPage(t, a, id, first.NextCursor); len(last.Items) != 1 || last.Items[0].ID != "z3" || last.NextCursor != "" {
			t.Errorf("the last page is %+v", last)
		}
	})
	t.Run("mistakes are refused", func(t *testing.T) {
		refused(t, errOf(c.DetachCommand(t.Context(), id, detached("a b", "true"))), api.CodeInvalid, "id")
		refused(t, errOf(c.GetCommand(t.Context(), id, "absent", 0)), api.CodeCommandNotFound, "")
		refused(t, c.DeleteCommand(t.Context(), id, "absent"), api.CodeCommandNotFound, "")
		refused(t, c.ResizeCommand(t.Context(), id, "absent", api.TerminalSize{Columns: 1}), api.CodeInvalid, "rows")
		attached := startStream(t.Context(), t, a, id, "cat")
		refused(t, errOf(c.ReadCommand(t.Context(), id, attached.ID, 0, new(transcript).add)), api.CodeConflict, "")
		refused(t, c.ResizeCommand(t.Context(), id, attached.ID, api.TerminalSize{Columns: 1, Rows: 1}), api.CodeConflict, "")
	})
	t.Run("the command line", func(t *testing.T) {
		d := cliDriver{t, a}
		made := strings.TrimSpace(d.ok("exec", id, "--detach", "--", "sleep", "603"))
		equal(t, "the ID", d.ok("exec", id, "--detach", "--id", "nap", "--", "sleep", "604"), "nap\n")
		contains(t, "the list", d.ok("command", "list", id), made, "running", "sleep 603")
		d.ok("command", "signal", id, "nap", "kill")
		d.run(137, "", "command", "wait", id, "nap")
		contains(t, "the description", d.ok("command", "get", id, "nap"), "exited 137")
		d.ok("command", "delete", id, made, "nap")
		d.run(125, "", "command", "wait", id, "nap")
		harness.Eventually(t, "the deleted command is gone", func() bool { return a.Sh(t, id, "ps -o args | grep -c '^sleep 603'; true") == "0" })
	})
	t.Run("ingle shell", func(t *testing.T) { testShell(t, a, id) })
}

func commandPage(t *testing.T, a *harness.Appliance, id, cursor string) (page api.Page[api.CommandInfo]) {
	t.Helper()
	req := must(http.NewRequestWithContext(t.Context(), http.MethodGet, a.Endpoint+"/v1/sandboxes/"+id+"/commands?limit=2&cursor="+cursor, nil))(t)
	req.Header.Set("Authorization", "Bearer "+a.APIKey)
	resp, err := harness.Conforming(http.DefaultTransport).RoundTrip(req)
	check(t, err)
	defer resp.Body.Close()
	check(t, json.NewDecoder(resp.Body).Decode(&page))
	return page
}

func testShell(t *testing.T, a *harness.Appliance, id string) {
	cmd := a.CLI(t, "shell", id)
	cmd.Env = append(cmd.Env, "TERM=vt220")
	screen := must(pty.StartWithSize(cmd, &pty.Winsize{Cols: 120, Rows: 40}))(t)
	defer screen.Close()
	defer time.AfterFunc(harness.Patience, func() { _ = cmd.Process.Kill() }).Stop() // the read below then fails
	shown := bufio.NewReader(screen)
	// Each text that is awaited differs from the echo of the keys.
	converse := func(keys, want string) {
		t.Helper()
		must(io.WriteString(screen, keys))(t)
		for seen := ""; !strings.HasSuffix(seen, want); {
			b, err := shown.ReadByte()
			if err != nil {
				t.Fatalf("%v before %q; the screen has %q", err, want, seen)
			}
			seen += string(b)
		}
	}
	converse("", "# ")
	converse("echo $TERM $(stty size)\r", "vt220 40 120")
	check(t, pty.Setsize(screen, &pty.Winsize{Cols: 110, Rows: 35}))
	converse("until stty size | grep 110; do sleep 0.1; done\r", "35 110")
	converse("sh -c 'echo asleep$((1+1)); exec sleep 605'\r", "asleep2")
	converse("\x03", "# ")
	converse("echo code $?; exit 42\r", "code 130")
	if err := cmd.Wait(); cmd.ProcessState.ExitCode() != 42 {
		t.Errorf("got %v, want exit code 42", err)
	}
	cliDriver{t, a}.run(2, "exit\n", "shell", id)
}

func TestDetachedCommandsOutlastTheAppliance(t *testing.T) {
	a := harness.Start(t)
	id := a.Sandbox(t, api.SandboxSpec{}).ID
	must(a.Client.DetachCommand(t.Context(), id, detached("echo", "echo ready; while read -r line; do echo $line; done")))(t)
	logs, wait := a.CLI(t, "command", "logs", "-f", id, "echo"), a.CLI(t, "command", "wait", id, "echo")
	var complaints strings.Builder
	logs.Stderr = &complaints
	followed := &stream{lines: bufio.NewReader(must(logs.StdoutPipe())(t))}
	must(a.Client.PauseSandbox(t.Context(), id))(t)
	check(t, wait.Start())
	harness.Eventually(t, "the waiter has woken the sandbox", func() bool { return stateOf(t, a, id) == api.SandboxRunning })
	check(t, logs.Start())
	followed.expect(t, "ready")

	var offset int64
	say := func(line string) {
		t.Helper()
		check(t, a.Client.WriteCommand(t.Context(), id, "echo", client.Input{Offset: offset, Data: []byte(line + "\n")}))
		offset += int64(len(line) + 1)
		followed.expect(t, line)
	}
	a.Stop(t, syscall.SIGKILL)
	a.Launch(t)
	say("after a kill")

	must(a.Client.PauseSandbox(t.Context(), id))(t)
	a.Stop(t, syscall.SIGTERM)
	logged := len(a.Log())
	a.Launch(t)
	harness.Eventually(t, "the readers have come back", func() bool { return strings.Count(a.Log()[logged:], "/v1/sandboxes/") >= 4 })
	equal(t, "the state with readers waiting", stateOf(t, a, id), api.SandboxPaused)
	say("after a pause")

	check(t, a.Client.SignalCommand(t.Context(), id, "echo", "SIGTERM"))
	equal(t, "the rest of the output", string(must(io.ReadAll(followed.lines))(t)), "")
	if err := logs.Wait(); err != nil {
		t.Errorf("logs: %v\n%s", err, &complaints)
	}
	if err := wait.Wait(); wait.ProcessState.ExitCode() != 143 {
		t.Errorf("wait: %v, want exit code 143", err)
	}
}
