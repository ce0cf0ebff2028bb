package e2e

import (
	"fmt"
	"io"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"syscall"
	"testing"

	"github.com/prometheus/client_golang/prometheus/testutil/promlint"

	"github.com/ingle-sh/ingle/appliance/api"
	"github.com/ingle-sh/ingle/appliance/client"
	"github.com/ingle-sh/ingle/appliance/test/harness"
)

// operated is an appliance with one running sandbox.
type operated struct {
	*harness.Appliance
	id string
}

func TestOperations(t *testing.T) {
	a := operated{Appliance: harness.Start(t, "--metrics-listen", "127.0.0.1:0", "--shutdown-grace", "1h")}
	a.id = a.Sandbox(t, api.SandboxSpec{}).ID
	a.Sh(t, a.id, startMarker)
	_ = t.Run("metrics", a.testMetrics) && t.Run("stop", a.testStop) && t.Run("restore", a.testRestore)
}

// monitor gets a path from the metrics listener.
func (a operated) monitor(t *testing.T, path string) (status int, body string) {
	t.Helper()
	urls := regexp.MustCompile(`msg=metrics url=(\S+)/metrics`).FindAllStringSubmatch(a.Log(), -1)
	resp, err := http.DefaultClient.Do(must(http.NewRequestWithContext(t.Context(), http.MethodGet, urls[len(urls)-1][1]+path, nil))(t))
	check(t, err)
	defer resp.Body.Close()
	return resp.StatusCode, string(must(io.ReadAll(resp.Body))(t))
}

func (a operated) testMetrics(t *testing.T) {
	a.Sh(t, a.id, "nslookup -type=a refused.test; true")
	status, text := a.monitor(t, "/metrics")
	equal(t, "the status", status, http.StatusOK)
	contains(t, "the metrics", text,
		`ingle_sandboxes{state="running",team="default"} 1`, `ingle_team_quota_used{quota="templates",team="default"} 1`,
		`ingle_http_requests_total{method="POST",route="/v1/sandboxes/:ref/exec/stream",status="200"}`,
		`ingle_sandbox_operation_duration_seconds_count{operation="create",state="running"} 1`,
		`ingle_template_build_duration_seconds_count{state="ready"} 1`, `ingle_egress_events_total{kind="dns",verdict="denied"}`,
		`ingle_host_memory_bytes{kind="limit"}`, "ingle_host_warm_guests 0", "ingle_host_spares", "ingle_audit_bytes", "ingle_build_info", "go_goroutines", "process_open_fds")
	if problems := must(promlint.New(strings.NewReader(text)).Lint())(t); len(problems) > 0 {
		t.Errorf("promlint: %v", problems)
	}
	status, _ = a.monitor(t, "/ready")
	equal(t, "readiness", status, http.StatusOK)
	status, _ = a.monitor(t, "/v1/openapi.yaml")
	equal(t, "the API on the metrics listener", status, http.StatusNotFound)
	if !regexp.MustCompile(`msg="sandbox running".* request_id=\w+`).MatchString(a.Log()) {
		t.Error("the end of the create was logged without its request's ID")
	}
}

// testStop never ends if a stop waits for what does not end by itself.
func (a operated) testStop(t *testing.T) {
	ctx := t.Context()
	must(a.Client.Start(ctx, a.id, api.StreamRequest{Command: api.Command{Command: "cat"}, Terminal: &api.TerminalSize{Rows: 24, Columns: 80}}))(t)
	tunnel := must(a.Client.DialSSH(ctx, a.id))(t)
	defer tunnel.Close()
	reader := must(a.Client.Start(ctx, a.id, api.StreamRequest{Command: api.Command{Command: "cat; touch /tmp/read"}, OpenStdin: true}))(t)
	viaMCP := a.runViaMCP(t, "touch /tmp/began; until [ -e /tmp/read ]; do sleep 0.1; done; echo $((6*7))nd")
	a.Sh(t, a.id, "until [ -e /tmp/began ]; do sleep 0.1; done")

	check(t, syscall.Kill(a.PID(), syscall.SIGTERM))
	harness.Eventually(t, "the appliance is not ready", func() bool {
		status, body := a.monitor(t, "/ready")
		return status == http.StatusServiceUnavailable && strings.Contains(body, "stopping")
	})
	check(t, a.Client.WriteCommand(ctx, a.id, reader.ID, client.Input{Data: []byte("finished"), Close: true}))
	var out strings.Builder
	equal(t, "the exit code", must(reader.Wait(&out, &out))(t).ExitCode, 0)
	equal(t, "the output", out.String(), "finished")
	contains(t, "the answer through MCP", <-viaMCP, "42nd")
	harness.Eventually(t, "the appliance has ended", func() bool { return syscall.Kill(a.PID(), 0) != nil })
	contains(t, "the log", a.Log(), "parent_request_id=")
	a.Launch(t)
}

// runViaMCP returns at once. The answer, or the failure, comes later.
func (a operated) runViaMCP(t *testing.T, command string) <-chan string {
	body := fmt.Sprintf(`{"jsonrpc":"2.0","id":1,"method":"tools/call","params":{"name":"run_command","arguments":{"sandbox":%q,"command":%q}}}`, a.id, command)
	req := must(http.NewRequestWithContext(t.Context(), http.MethodPost, a.Endpoint+"/mcp", strings.NewReader(body)))(t)
	req.Header = http.Header{"Authorization": {"Bearer " + a.APIKey}, "Content-Type": {"application/json"}, "Accept": {"application/json, text/event-stream"}}
	answered := make(chan string, 1)
	go func() {
		var answer []byte
		resp, err := http.DefaultClient.Do(req)
		if err == nil {
			defer resp.Body.Close()
			answer, err = io.ReadAll(resp.Body)
		}
		answered <- fmt.Sprint(string(answer), err)
	}()
	return answered
}

func (a operated) host(t *testing.T, dataDir string, args ...string) string {
	t.Helper()
	out, err := a.CLI(t, append(args, "--data-dir", dataDir)...).CombinedOutput()
	if err != nil {
		t.Fatalf("%v: %v\n%s", args, err, out)
	}
	return string(out)
}

func (a operated) testRestore(t *testing.T) {
	ctx, older, newer := t.Context(), filepath.Join(t.TempDir(), "older"), filepath.Join(t.TempDir(), "newer")
	moved := a.Sandbox(t, api.SandboxSpec{}).ID
	must(a.Client.PauseSandbox(ctx, moved))(t)
	must(a.Client.PauseSandbox(ctx, a.id))(t)
	a.host(t, a.DataDir, "backup", older)

	// Both are paused on record, and go on: one with a new agent key, one with a new root.
	a.Sh(t, a.id, "echo later >/workspace/file")
	a.awaitWrite(t, "/workspace/file")
	must(a.Client.RebuildTemplate(ctx, a.Tiny(t), api.RebuildRequest{}))(t)
	must(a.Client.WaitTemplate(ctx, a.Tiny(t), nil))(t)
	must(a.Client.UpdateSandbox(ctx, moved, api.SandboxUpdate{TemplateVersion: new(2)}))(t)
	a.Sh(t, moved, "echo later >/outside; sync")
	snapshot := must(a.Client.CreateSnapshot(ctx, api.SnapshotSpec{Sandbox: a.id}))(t).ID
	stranger := a.Sandbox(t, api.SandboxSpec{FromSnapshot: snapshot}).ID
	a.Sh(t, stranger, "echo unflushed >/workspace/file")
	a.host(t, a.DataDir, "backup", newer)
	refusal, _ := a.CLI(t, "restore", older, "--data-dir", a.DataDir).CombinedOutput()
	contains(t, "a restore under a running appliance", string(refusal), "stop it first")

	a.Stop(t, syscall.SIGTERM)
	check(t, syscall.Kill(harness.VMMProcesses(t, moved)[0], syscall.SIGKILL))
	a.host(t, a.DataDir, "restore", older)
	a.Launch(t)
	equal(t, "the running sandbox", a.Sh(t, a.id, markerState+"; cat /workspace/file; echo >/workspace/next"), "alive\nlater")
	a.awaitWrite(t, "/workspace/next")
	equal(t, "the moved sandbox's disk", a.Sh(t, moved, "cat /outside"), "later")
	equal(t, "its version", must(a.Client.GetSandbox(ctx, moved))(t).TemplateVersion, 2)
	equal(t, "the unknown sandbox's VMs", len(harness.VMMProcesses(t, stranger)), 0)
	contains(t, "the log", a.Log(), "setting aside", "sandboxes/"+stranger, "snapshots/"+snapshot, "templates/builds/")

	// A later backup has a place for what the earlier set aside.
	a.Stop(t, syscall.SIGTERM)
	a.host(t, a.DataDir, "restore", newer)
	a.Launch(t)
	equal(t, "the sandbox that came back", a.Sh(t, stranger, markerState+"; cat /workspace/file"), "alive\nunflushed")
	equal(t, "the snapshot that came back", must(a.Client.GetSnapshot(ctx, snapshot))(t).ID, snapshot)
	equal(t, "the template that came back", must(a.Client.GetTemplate(ctx, a.Tiny(t)))(t).Version, 2)
	a.restoreOnAnEmptyHost(t, newer)
}

func (a operated) awaitWrite(t *testing.T, path string) {
	t.Helper()
	harness.Eventually(t, "the guest has reported "+path, func() bool {
		page := must(a.Client.AuditPage(t.Context(), api.AuditFilter{Sandbox: a.id, Kinds: []string{api.AuditFile}}, "", 100))(t)
		return slices.ContainsFunc(page.Items, func(e api.AuditEvent) bool { return e.Path == path })
	})
}

func (a operated) restoreOnAnEmptyHost(t *testing.T, backup string) {
	ctx, dir := t.Context(), filepath.Dir(a.DataDir)+"-empty"
	data := filepath.Join(dir, "data")
	// On QEMU the sandboxes' cgroups are named by their IDs, which both hosts now have.
	for _, sb := range must(a.Client.ListSandboxes(ctx, api.SandboxFilter{}))(t) {
		check(t, a.Client.DeleteSandbox(ctx, sb.ID))
	}
	contains(t, "the advice", a.host(t, data, "restore", backup), "End them again", "ingle key reset")
	check(t, os.WriteFile(filepath.Join(data, "api-key"), []byte(a.APIKey), 0o600))
	b := harness.StartIn(t, dir)
	equal(t, "the installation", must(b.Client.Health(ctx))(t).InstallationID, must(a.Client.Health(ctx))(t).InstallationID)
	equal(t, "the SSH host key", must(b.Client.SSHHostKey(ctx))(t).PublicKey, must(a.Client.SSHHostKey(ctx))(t).PublicKey)
	lost := must(b.Client.GetSandbox(ctx, a.id))(t)
	contains(t, "a sandbox with no files", fmt.Sprint(lost.State, lost.StatusMessage), "failed", "holds no disks")
	equal(t, "snapshots", len(must(b.Client.ListSnapshots(ctx, ""))(t)), 0)
	contains(t, "a template with no archive", must(b.Client.GetTemplate(ctx, a.Tiny(t)))(t).LatestBuild.StatusMessage, "holds no images")

	b.Stop(t, syscall.SIGTERM)
	check(t, exec.CommandContext(ctx, "cp", "-r", filepath.Join(a.DataDir, "templates", "archives"), filepath.Join(data, "templates")).Run())
	a.host(t, data, "restore", backup)
	b.Launch(t)
	equal(t, "the rebuilt template's version", must(b.Client.WaitTemplate(ctx, a.Tiny(t), nil))(t).Version, 3)
}
