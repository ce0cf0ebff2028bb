package e2e

import (
	"context"
	"crypto/sha256"
	"encoding/json"
	"fmt"
	"slices"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/ingle-sh/ingle/appliance/api"
	"github.com/ingle-sh/ingle/appliance/client"
	"github.com/ingle-sh/ingle/appliance/test/harness"
)

// trailOf is a sandbox's audit trail, oldest first.
type trailOf struct {
	c       *client.Client
	sandbox string
}

func (r trailOf) read(t *testing.T, kinds ...string) (events []api.AuditEvent) {
	t.Helper()
	for event, err := range r.c.ExportAudit(t.Context(), api.AuditFilter{Sandbox: r.sandbox, Kinds: kinds}, 0) {
		check(t, err)
		events = append(events, event)
	}
	return events
}

// await waits for the first entry of a kind that matches. A slow guest may not report it at once.
func (r trailOf) await(t *testing.T, kind, what string, matches func(api.AuditEvent) bool) (found api.AuditEvent) {
	t.Helper()
	harness.Eventually(t, "the trail has "+what, func() bool {
		events := r.read(t, kind)
		i := slices.IndexFunc(events, matches)
		if i >= 0 {
			found = events[i]
		}
		return i >= 0
	})
	return found
}

// text joins the text of a command or a log file.
func (r trailOf) text(t *testing.T, commandOrPath string) (text string) {
	t.Helper()
	for _, e := range r.read(t, api.AuditOutput, api.AuditLog) {
		if e.CommandID+e.Path == commandOrPath {
			text += e.Text
		}
	}
	return text
}

func (r trailOf) end(t *testing.T, id string) api.AuditEvent {
	t.Helper()
	return r.await(t, api.AuditCommand, "the end of "+id, func(e api.AuditEvent) bool { return e.CommandID == id && e.Action == api.ActionEnd })
}

func (r trailOf) file(t *testing.T, action, path string) api.AuditEvent {
	t.Helper()
	return r.await(t, api.AuditFile, action+" "+path, func(e api.AuditEvent) bool { return e.Action == action && e.Path == path })
}

func TestTheAuditTrail(t *testing.T) {
	a, ctx := harness.Start(t, "--audit-output-kib", "4"), t.Context()
	sb := a.Sandbox(t, api.SandboxSpec{Name: "audited", LogFiles: []string{"/tmp/app.log"}, Env: map[string]string{"HIDDEN": "hush-1"}, Workspace: api.Workspace{
		Files:   map[string]api.File{"/etc/placed": {Content: new("placed")}},
		Startup: api.Startup{StartCmd: `mkfifo /run/never; exec 3<>/run/never; while :; do echo serving; read -t 1 <&3; done`},
	}})
	trail := trailOf{a.Client, sb.ID}

	t.Run("commands", func(t *testing.T) { auditedCommands(t, a, trail) })
	t.Run("files", func(t *testing.T) { auditedFiles(t, a, trail) })
	t.Run("the console, logs and the network", func(t *testing.T) {
		a.Sh(t, sb.ID, `echo '<2>from the kernel' >/dev/kmsg; echo one >>/tmp/app.log; nslookup -type=a refused.example || true`)
		harness.Eventually(t, "a log file's text", func() bool { return trail.text(t, "/tmp/app.log") == "one\n" })
		a.Sh(t, sb.ID, `echo two >>/tmp/app.log; mv /tmp/app.log /tmp/app.old; echo three >/tmp/app.log`)
		harness.Eventually(t, "a rotated log file's text", func() bool { return trail.text(t, "/tmp/app.log") == "one\ntwo\nthree\n" })
		contains(t, "the start command's output", trail.text(t, api.CommandStart), "serving\n")
		harness.Eventually(t, "the console's text", func() bool {
			text := ""
			for _, e := range trail.read(t, api.AuditConsole) {
				text += e.Text
			}
			return strings.Contains(text, "from the kernel")
		})
		denied := trail.await(t, api.AuditNetwork, "a refusal", func(e api.AuditEvent) bool { return e.Network.Host == "refused.example" })
		equal(t, "a refusal", denied.Source+" "+denied.Network.Verdict, "host denied")
	})
	t.Run("a token reads only its own", func(t *testing.T) {
		token := must(a.Client.CreateToken(ctx, sb.ID, api.TokenRequest{}))(t)
		c := must(client.New(client.Config{Endpoint: a.Endpoint, APIKey: string(token.Token), WrapTransport: harness.Conforming}))(t)
		refused(t, errOf(c.AuditPage(ctx, api.AuditFilter{}, "", 0)), api.CodeForbidden, "")
		newest := must(c.AuditPage(ctx, api.AuditFilter{Sandbox: sb.Name, Kinds: []string{api.AuditCall}}, "", 1))(t).Items[0]
		equal(t, "its refusal", fmt.Sprint(newest.Path, " ", newest.Status, " ", newest.TokenID), "/v1/audit 403 "+token.ID)
	})
	t.Run("a detached command, across a pause and a crash of the appliance", func(t *testing.T) { auditedInterruptions(t, a, trail) })

	// The start command prints all the while.
	must(a.Client.UpdateSandbox(ctx, sb.ID, api.SandboxUpdate{PauseWhenIdleSeconds: new(3)}))(t)
	awaitState(t, a, sb.ID, api.SandboxPaused)
	snapshot := must(a.Client.CreateSnapshot(ctx, api.SnapshotSpec{Sandbox: sb.ID}))(t)
	must(a.Client.RollBackSandbox(ctx, sb.ID, snapshot.ID))(t)
	check(t, a.Client.DeleteSandbox(ctx, sb.ID))

	var life []string
	for _, e := range (trailOf{a.Client, sb.Name}).read(t, api.AuditLifecycle) {
		if life = append(life, e.Action+":"+string(e.State)+":"+e.Actor); e.Size == 0 || e.DurationMS == 0 || e.Source != api.SourceHost {
			t.Errorf("a lifecycle entry: %+v", e)
		}
	}
	equal(t, "a deleted sandbox's life, by its name", strings.Join(life, " "),
		"create:running:operator pause:paused:operator resume:running:operator pause:paused: snapshot::operator rollback:paused:operator delete::operator")

	exported := string(must(a.CLI(t, "logs", "--json").Output())(t))
	for line := range strings.Lines(exported) {
		check(t, json.Unmarshal([]byte(line), new(api.AuditEvent)))
	}
	if strings.Contains(exported, "hush-") || strings.Contains(exported, a.APIKey) {
		t.Errorf("the trail has a variable's value or a key:\n%s", exported)
	}
	printed := string(must(a.CLI(t, "logs", sb.Name).Output())(t))
	contains(t, "ingle logs", printed, `stdout | \x1b[2Jout`, "(pause_when_idle_seconds)")
}

func auditedCommands(t *testing.T, a *harness.Appliance, trail trailOf) {
	ctx, script := t.Context(), `printf '\033[2Jout'; echo err >&2; exit 3`
	must(a.Client.Exec(ctx, trail.sandbox, api.ExecRequest{Command: api.Command{Command: script, Env: map[string]string{"ALSO": "hush-2"}}}))(t)
	commands := trail.read(t, api.AuditCommand)
	start, end := commands[len(commands)-2], commands[len(commands)-1]
	equal(t, "the start", fmt.Sprint(start.Source, " ", start.Actor, " ", start.Args), "host operator [/bin/sh -c "+script+"]")
	equal(t, "the end", fmt.Sprint(end.Source, " ", end.CommandID, " ", end.Exit), "guest "+start.CommandID+" &{3 false}")
	contains(t, "the output", trail.text(t, start.CommandID), "\x1b[2Jout", "err\n")
	call := trail.await(t, api.AuditCall, "the call", func(e api.AuditEvent) bool { return e.RequestID == start.RequestID })
	equal(t, "the call", fmt.Sprint(call.Method, " ", call.Path, " ", call.Status), "POST /v1/sandboxes/"+trail.sandbox+"/exec 200")

	loud := api.DetachRequest{ID: "loud", StreamRequest: api.StreamRequest{Command: api.Command{Command: "head -c 100000 /dev/zero | tr '\\0' x"}}}
	for range 2 {
		must(a.Client.DetachCommand(ctx, trail.sandbox, loud))(t)
	}
	trail.end(t, "loud")
	text := trail.text(t, "loud")
	if kept := strings.Count(text, "x"); kept == 0 || kept > 4096 || !strings.HasSuffix(text, "beyond the limit") {
		t.Errorf("%d bytes of output were kept, and it ends %q", kept, text[max(0, len(text)-50):])
	}
	equal(t, "entries of a command that was asked for twice", len(trail.read(t, api.AuditCommand)), len(commands)+2)

	leaving, leave := context.WithCancel(ctx)
	left := must(a.Client.Start(leaving, trail.sandbox, api.StreamRequest{Command: api.Command{Args: []string{"sleep", "1000"}}}))(t)
	leave()
	equal(t, "the exit code of a command whose caller left", trail.end(t, left.ID).Exit.ExitCode, 137)
}

func auditedFiles(t *testing.T, a *harness.Appliance, trail trailOf) {
	written := func(path, source, content string) {
		t.Helper()
		want := fmt.Sprintf("%s %d %x", source, len(content), sha256.Sum256([]byte(content)))
		trail.await(t, api.AuditFile, path+" as "+want, func(e api.AuditEvent) bool {
			return e.Action == api.ActionWrite && e.Path == path && fmt.Sprint(e.Source, " ", e.Size, " ", e.SHA256) == want
		})
	}
	must(a.Client.WriteFile(t.Context(), trail.sandbox, "/workspace/sent", "", strings.NewReader("sent")))(t)
	written("/workspace/sent", api.SourceHost, "sent")
	written("/etc/placed", api.SourceHost, "placed")

	a.Sh(t, trail.sandbox, `mkdir /workspace/d && cd /workspace/d && printf kept >f.tmp && mv f.tmp f && printf root >/etc/made && rm /workspace/sent /bin/ls`)
	written("/workspace/d/f", api.SourceGuest, "kept")
	written("/etc/made", api.SourceGuest, "root")
	trail.file(t, api.ActionRemove, "/workspace/sent")
	trail.file(t, api.ActionRemove, "/bin/ls") // of the template's image
	a.Sh(t, trail.sandbox, `mv /workspace/d /workspace/e`)
	equal(t, "where a directory was", trail.file(t, api.ActionMove, "/workspace/e").Target, "/workspace/d")

	// The kernel joins the shell's two notices about one name, across the rename.
	a.Sh(t, trail.sandbox, `cd /workspace; printf 1 >turned; mv turned turned.1; printf 2 >turned; printf ed >>/etc/made; rm -r e; mkdir e`)
	written("/etc/made", api.SourceGuest, "rooted")
	written("/workspace/turned", api.SourceGuest, "2")
	trail.file(t, api.ActionRemove, "/workspace/e")
	for _, e := range trail.read(t, api.AuditFile) {
		if e.Source == api.SourceGuest && (e.Path == "/etc/placed" || strings.Contains(e.Path, "ingle")) {
			t.Errorf("the guest reported the agent's own work: %+v", e)
		}
		if e.Action == api.ActionRemove && (e.Path == "/bin" || e.Path == "/etc") {
			t.Errorf("the overlay's copy of a directory passed for a removal: %+v", e)
		}
	}
}

func auditedInterruptions(t *testing.T, a *harness.Appliance, trail trailOf) {
	ctx := t.Context()
	script := `mkfifo /run/go; echo a; cat /run/go; cat /run/go; exit 5`
	must(a.Client.DetachCommand(ctx, trail.sandbox, api.DetachRequest{ID: "long", StreamRequest: api.StreamRequest{Command: api.Command{Command: script}}}))(t)
	harness.Eventually(t, "its first line", func() bool { return trail.text(t, "long") == "a\n" })
	must(a.Client.PauseSandbox(ctx, trail.sandbox))(t)
	trail.read(t)
	equal(t, "the sandbox, after its trail was read", must(a.Client.GetSandbox(ctx, trail.sandbox))(t).State, api.SandboxPaused)
	a.Sh(t, trail.sandbox, "echo b >/run/go")
	harness.Eventually(t, "its second line", func() bool { return strings.Contains(trail.text(t, "long"), "b") })

	// A follower of the whole team prompts no guest, and outlasts the appliance.
	ended := make(chan string, 1)
	connected := make(chan struct{})
	go func(c *client.Client) {
		text := ""
		defer func() { ended <- text }()
		for e, err := range c.FollowAudit(ctx, api.AuditFilter{Kinds: []string{api.AuditOutput, api.AuditCommand}, Until: time.Now().Add(harness.Patience)}, 0) {
			switch {
			case err != nil:
				text += err.Error()
			case e.CommandID != "long":
			case e.Action == api.ActionStart:
				close(connected)
			case e.Exit != nil:
				text += fmt.Sprint(e.Exit.ExitCode)
				return
			default:
				text += e.Text
			}
		}
	}(a.Client)
	select {
	case <-connected:
	case text := <-ended:
		t.Fatalf("the follower ended with %q", text)
	}
	a.Stop(t, syscall.SIGKILL)
	a.Launch(t)
	a.Sh(t, trail.sandbox, "echo c >/run/go")
	equal(t, "what a follower got", <-ended, "a\nb\nc\n5")
}
