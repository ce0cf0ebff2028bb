package e2e

import (
	"archive/zip"
	"bufio"
	"bytes"
	"context"
	"crypto/rand"
	"encoding/json"
	"io"
	"io/fs"
	"maps"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"testing"

	"github.com/ingle-sh/ingle/appliance/api"
	"github.com/ingle-sh/ingle/appliance/test/harness"
)

// The objects that TestCLI makes.
const (
	cliSandbox  = "cli-box"
	cliTemplate = "cli-template"
	cliSecret   = "cli-secret"
	cliPolicy   = "cli-policy"
)

// TestCLI takes one sandbox through its life with the ingle binary. Its parts
// run in order, and each can be selected alone.
func TestCLI(t *testing.T) {
	a := harness.Shared(t)
	t.Cleanup(func() {
		ctx := context.Background()
		for _, err := range []error{
			a.Client.DeleteSandbox(ctx, cliSandbox), a.Client.DeleteTemplate(ctx, cliTemplate),
			a.Client.DeleteSecret(ctx, cliSecret), a.Client.DeleteEgressPolicy(ctx, cliPolicy),
		} {
			if err != nil && !api.HasCode(err, api.CodeNotFound) {
				t.Error(err)
			}
		}
	})
	cliCreate(t, cliDriver{t, a})
	for _, part := range []struct {
		name string
		run  func(*testing.T, cliDriver)
	}{
		{"describe", cliDescribe}, {"exec", cliExec}, {"signals", cliSignals},
		{"copy files", cliCopyFiles}, {"copy trees", cliCopyTrees},
		{"network", cliNetwork}, {"update", cliUpdate}, {"snapshots", cliSnapshots}, {"lifecycle", cliLifecycle}, {"delete", cliDelete},
	} {
		t.Run(part.name, func(t *testing.T) { part.run(t, cliDriver{t, a}) })
	}
}

type cliDriver struct {
	t *testing.T
	*harness.Appliance
}

// run runs ingle with an input, and fails the test unless it exits with code.
func (d cliDriver) run(code int, stdin string, args ...string) (stdout, stderr string) {
	d.t.Helper()
	var out, errOut strings.Builder
	cmd := d.CLI(d.t, args...)
	cmd.Stdout, cmd.Stderr = &out, &errOut
	if stdin != "" {
		cmd.Stdin = strings.NewReader(stdin)
	}
	if err := cmd.Run(); cmd.ProcessState.ExitCode() != code {
		d.t.Fatalf("ingle %q: %v, want exit code %d\n%.2000s\n%.2000s", args, err, code, out.String(), errOut.String())
	}
	return out.String(), errOut.String()
}

func (d cliDriver) ok(args ...string) string {
	d.t.Helper()
	stdout, _ := d.run(0, "", args...)
	return stdout
}

// cliJSON runs ingle with --json and decodes all of its stdout.
func cliJSON[T any](d cliDriver, args ...string) (value T) {
	d.t.Helper()
	cliCheck(d.t, json.Unmarshal([]byte(d.ok(append(args, "--json")...)), &value))
	return value
}

func cliCheck(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func cliContains(t *testing.T, text string, parts ...string) {
	t.Helper()
	for _, part := range parts {
		if !strings.Contains(text, part) {
			t.Errorf("%q is missing from:\n%s", part, text)
		}
	}
	if strings.ContainsRune(text, '\x1b') {
		t.Errorf("a raw escape character is in %q", text)
	}
}

func cliNoise(size int) string {
	noise := make([]byte, size)
	rand.Read(noise)
	return string(noise)
}

func cliCreate(t *testing.T, d cliDriver) {
	d.ok("egress", "create", cliPolicy, "--allow", "GET,HEAD api.cli.test/repos")
	stdout, stderr := d.run(0, "first-cli-value\n", "secret", "create", cliSecret, "--host", "api.cli.test", "--json")
	if strings.Contains(stdout+stderr, "first-cli-value") {
		t.Errorf("the secret's value was printed: %s%s", stdout, stderr)
	}
	_, stderr = d.run(0, "", "template", "create", cliTemplate, "--from-archive", harness.TinyRoot(t),
		"--memory-mib", "256", "--disk-mib", "512",
		"--env", "STEP=a,b", "--workdir", "/workspace", "--run", `printf 'built \033[1m%s\n' "$STEP" | tee built`)
	cliContains(t, stderr, "Building template "+cliTemplate)

	sb := cliJSON[api.Sandbox](d, "sandbox", "create", cliSandbox, "--template", cliTemplate, "--egress-policy", cliPolicy,
		"--secret", "TOKEN="+cliSecret, "--env", "LIST=a,b=c", "--metadata", "suite=cli", "--metadata", "note=\x1b[2J")
	if sb.State != api.SandboxRunning || sb.Env["LIST"] != "a,b=c" || sb.MemoryMiB != 256 {
		t.Fatalf("created %+v", sb)
	}
}

func cliDescribe(t *testing.T, d cliDriver) {
	health, err := d.Client.Health(t.Context())
	cliCheck(t, err)
	cliContains(t, d.ok("status"), append(health.Warnings, health.InstallationID, health.VMM.Name)...)
	cliContains(t, d.ok("sandbox", "get", cliSandbox), "running", "TOKEN="+cliSecret, `note=\x1b[2J`)
	cliContains(t, d.ok("sandbox", "list", "--metadata", "suite=cli"), "NAME", cliSandbox, "256 MiB")
	cliContains(t, d.ok("template", "list"), cliTemplate, "code-interpreter")
	cliContains(t, d.ok("template", "logs", cliTemplate), `built \x1b[1ma,b`)
	cliContains(t, d.ok("egress", "get", cliPolicy), "GET,HEAD api.cli.test/repos")
	if none := cliJSON[[]api.Sandbox](d, "sandbox", "list", "--metadata", "suite=cli", "--state", "paused"); none == nil || len(none) > 0 {
		t.Errorf("a filter that matches nothing gave %+v", none)
	}
	_, stderr := d.run(1, "", "sandbox", "update", cliSandbox, "--memory-mib", "1")
	cliContains(t, stderr, "ingle: memory_mib")
}

func cliExec(t *testing.T, d cliDriver) {
	input := cliNoise(600 << 10)
	stdout, stderr := d.run(7, input, "exec", cliSandbox, "--env", "X=1,2", "--working-dir", "/tmp", "--user", "0", "--",
		"sh", "-c", `cat; echo "$X $LIST $PWD $1" >&2; exit 7`, "sh", "--json $HOME *")
	if want := "1,2 a,b=c /tmp --json $HOME *\n"; stdout != input || stderr != want {
		t.Errorf("got %d bytes (want %d back unchanged) and %q (want %q)", len(stdout), len(input), stderr, want)
	}
	if stdout, _ := d.run(0, strings.Repeat("line\n", 1<<18), "exec", cliSandbox, "--", "head", "-n", "1"); stdout != "line\n" {
		t.Errorf("a command that left its input unread printed %q", stdout)
	}
	_, stderr = d.run(124, "", "exec", cliSandbox, "--timeout", "1", "--", "sleep", "600")
	cliContains(t, stderr, "timed out")
	d.run(127, "", "exec", cliSandbox, "--", "no-such-program")
	_, stderr = d.run(125, "", "exec", "cli-no-such-box", "--", "true")
	cliContains(t, stderr, "ingle: ", "cli-no-such-box")
}

// cliStart starts a script with an input that stays open and silent. next
// returns the script's next line of output.
func cliStart(t *testing.T, d cliDriver, script string) (cmd *exec.Cmd, next func() string) {
	cmd = d.CLI(t, "exec", cliSandbox, "--", "sh", "-c", script)
	_, err := cmd.StdinPipe()
	cliCheck(t, err)
	stdout, err := cmd.StdoutPipe()
	cliCheck(t, err)
	cliCheck(t, cmd.Start())
	t.Cleanup(func() { _ = cmd.Process.Kill() })
	lines := bufio.NewScanner(stdout)
	return cmd, func() string {
		t.Helper()
		if !lines.Scan() {
			t.Fatalf("the output ended early: %v", cmd.Wait())
		}
		return lines.Text()
	}
}

func cliSignals(t *testing.T, d cliDriver) {
	cmd, next := cliStart(t, d, `trap 'exit 42' TERM; echo ready; while :; do sleep 1; done`)
	next()
	cliCheck(t, cmd.Process.Signal(syscall.SIGTERM))
	if err := cmd.Wait(); cmd.ProcessState.ExitCode() != 42 {
		t.Errorf("after SIGTERM: %v, want the trap's exit code 42", err)
	}

	cmd, next = cliStart(t, d, `trap 'echo caught' INT; echo $$; while :; do sleep 1; done`)
	pid := next()
	cliCheck(t, cmd.Process.Signal(os.Interrupt))
	if line := next(); line != "caught" {
		t.Errorf("after SIGINT the script printed %q", line)
	}
	cliCheck(t, cmd.Process.Signal(os.Interrupt))
	if err := cmd.Wait(); cmd.ProcessState.ExitCode() != 125 {
		t.Errorf("after a second SIGINT: %v, want exit code 125", err)
	}
	d.Sh(t, cliSandbox, `for i in $(seq 120); do kill -0 `+pid+` || exit 0; sleep 0.5; done; exit 1`)
}

func cliCopyFiles(t *testing.T, d cliDriver) {
	dir, content := t.TempDir(), cliNoise(1<<20)
	local := filepath.Join(dir, "a:b.bin")
	cliCheck(t, os.WriteFile(local, []byte(content), 0o700))
	d.ok("cp", local, cliSandbox+":")
	if d.ok("cp", cliSandbox+":/workspace/a:b.bin", "-") != content {
		t.Error("the file came back changed")
	}

	d.run(0, "piped", "cp", "-", cliSandbox+":a:b.bin")
	d.ok("cp", cliSandbox+":a:b.bin", dir)
	d.run(1, "", "cp", cliSandbox+":missing", local)
	if got, want := cliReadTree(t, dir), (map[string]string{"a:b.bin": "-rwx------ piped"}); !maps.Equal(got, want) {
		t.Errorf("the directory holds %.40q, want %q", got, want)
	}
}

func cliCopyTrees(t *testing.T, d cliDriver) {
	src := filepath.Join(t.TempDir(), "tree")
	cliCheck(t, os.MkdirAll(filepath.Join(src, "sub", "empty"), 0o750))
	cliCheck(t, os.WriteFile(filepath.Join(src, "sub", "run me & 100%+é"), []byte("x"), 0o700))
	cliCheck(t, os.WriteFile(filepath.Join(src, "zero"), nil, 0o440))
	cliCheck(t, os.Symlink("sub", filepath.Join(src, "relative")))
	cliCheck(t, os.Symlink("/no/such/file", filepath.Join(src, "dangling")))
	want := cliReadTree(t, src)

	d.ok("cp", src, cliSandbox+":/workspace")
	d.Sh(t, cliSandbox, "chmod u+s /workspace/tree/sub/run*")
	dst := t.TempDir()
	d.ok("cp", cliSandbox+":tree", dst)
	if got := cliReadTree(t, filepath.Join(dst, "tree")); !maps.Equal(got, want) {
		t.Errorf("the tree came back as\n%q, want\n%q", got, want)
	}

	d.ok("cp", src+"/sub/.", cliSandbox+":tree")
	zipped := []byte(d.ok("cp", cliSandbox+":tree", "-"))
	archive, err := zip.NewReader(bytes.NewReader(zipped), int64(len(zipped)))
	cliCheck(t, err)
	merged, err := archive.Open("run me & 100%+é")
	cliCheck(t, err)
	defer merged.Close()
	if content, err := io.ReadAll(merged); string(content) != "x" {
		t.Errorf("the merged file holds %q, %v", content, err)
	}
}

// cliReadTree gives the mode, and the content or target, of all below root.
func cliReadTree(t *testing.T, root string) map[string]string {
	t.Helper()
	tree := map[string]string{}
	cliCheck(t, filepath.Walk(root, func(path string, info fs.FileInfo, err error) error {
		if err != nil || path == root {
			return err
		}
		var content []byte
		var target string
		if info.Mode().IsRegular() {
			content, err = os.ReadFile(path)
		} else if !info.IsDir() {
			target, err = os.Readlink(path)
		}
		tree[path[len(root)+1:]] = info.Mode().String() + " " + string(content) + target
		return err
	}))
	return tree
}

func cliNetwork(t *testing.T, d cliDriver) {
	d.Sh(t, cliSandbox, "! wget -q -O - http://denied.cli.test/")
	var log string
	harness.Eventually(t, "the refusal is logged", func() bool {
		log = d.ok("sandbox", "network", cliSandbox)
		return log != ""
	})
	cliContains(t, log, "VERDICT", "denied.cli.test", "no egress rule")
}

func cliUpdate(t *testing.T, d cliDriver) {
	file := filepath.Join(t.TempDir(), "value")
	cliCheck(t, os.WriteFile(file, []byte("second-cli-value\r\n"), 0o600))
	if secret := cliJSON[api.Secret](d, "secret", "rotate", cliSecret, "--value-file", file); secret.Revision != 2 {
		t.Errorf("the rotated secret is %+v", secret)
	}

	sb := cliJSON[api.Sandbox](d, "sandbox", "update", cliSandbox, "--env", "MORE=1", "--unset-metadata", "note",
		"--secret", "OTHER="+cliSecret, "--unset-egress-policy", cliPolicy)
	if !maps.Equal(sb.Metadata, map[string]string{"suite": "cli"}) || len(sb.Secrets) != 2 || len(sb.EgressPolicies) != 0 {
		t.Errorf("the updated sandbox is %+v", sb)
	}
	if env := d.Sh(t, cliSandbox, `echo "$LIST $MORE"`); env != "a,b=c 1" {
		t.Errorf("the guest's variables are %q", env)
	}
}

func cliSnapshots(t *testing.T, d cliDriver) {
	t.Cleanup(func() {
		ctx := context.Background()
		for _, err := range []error{
			d.Client.DeleteSandbox(ctx, "cli-fork-1"), d.Client.DeleteSandbox(ctx, "cli-fork-2"),
			d.Client.DeleteSnapshot(ctx, "cli-taken"), d.Client.DeleteSnapshot(ctx, "cli-kept"),
		} {
			if err != nil && !api.HasCode(err, api.CodeNotFound) {
				t.Error(err)
			}
		}
	})
	d.Sh(t, cliSandbox, "echo before >mark")
	cliContains(t, d.ok("snapshot", "create", cliSandbox, "cli-taken"), "cli-taken", "memory, disk")
	d.Sh(t, cliSandbox, "echo after >mark")
	d.ok("snapshot", "rename", "cli-taken", "cli-kept")
	cliContains(t, d.ok("snapshot", "list", "--sandbox", cliSandbox), "cli-kept")
	cliContains(t, d.ok("snapshot", "get", "cli-kept"), cliSandbox, "256 MiB")

	d.ok("sandbox", "fork", "--snapshot", "cli-kept", "cli-fork", "--count", "2", "--pause-when-idle", "30m")
	cliContains(t, d.ok("sandbox", "get", "cli-fork-1"), "cli-kept", "30m0s", "vCPU-seconds")
	cliContains(t, d.ok("sandbox", "rollback", cliSandbox, "cli-kept"), "running")
	d.ok("snapshot", "delete", "cli-kept")
	for _, name := range []string{"cli-fork-1", "cli-fork-2", cliSandbox} {
		if got := d.Sh(t, name, `echo "$(hostname) $(cat mark) $LIST"`); got != name+" before a,b=c" {
			t.Errorf("%s printed %q", name, got)
		}
	}
}

func cliLifecycle(t *testing.T, d cliDriver) {
	const bootID = "cat /proc/sys/kernel/random/boot_id"
	before := d.Sh(t, cliSandbox, bootID)
	cliContains(t, d.ok("sandbox", "pause", cliSandbox), "paused")
	cliContains(t, d.ok("sandbox", "resume", cliSandbox), "running")
	if d.Sh(t, cliSandbox, bootID) != before {
		t.Error("the guest booted again on resume")
	}
	cliContains(t, d.ok("sandbox", "restart", cliSandbox), "running")
	if d.Sh(t, cliSandbox, bootID) == before {
		t.Error("the guest did not boot again on restart")
	}
}

func cliDelete(t *testing.T, d cliDriver) {
	stdout, stderr := d.run(1, "", "sandbox", "delete", "cli-no-such-box", cliSandbox)
	cliContains(t, stdout, "Deleted sandbox "+cliSandbox)
	cliContains(t, stderr, "cli-no-such-box")
	for kind, name := range map[string]string{"template": cliTemplate, "secret": cliSecret, "egress": cliPolicy} {
		d.ok(kind, "delete", name)
		type named struct{ Name string }
		if slices.Contains(cliJSON[[]named](d, kind, "list"), named{name}) {
			t.Errorf("%s is still listed", name)
		}
	}
}
