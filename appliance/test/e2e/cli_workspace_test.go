package e2e

import (
	"os"
	"path/filepath"
	"testing"

	"github.com/ingle-sh/ingle/appliance/api"
	"github.com/ingle-sh/ingle/appliance/test/harness"
)

func TestCLIWorkspace(t *testing.T) {
	const template, box = "cli-copied", "cli-prepared"
	d, local := cliDriver{t, harness.Shared(t)}, t.TempDir()
	removeAtEnd(t, d.Client.DeleteTemplate, template)
	removeAtEnd(t, d.Client.DeleteSandbox, box)
	kept := filepath.Join(local, "kept")
	check(t, os.WriteFile(kept, []byte("\ufeffa\r\n"), 0o644))
	check(t, os.WriteFile(filepath.Join(local, "left-out"), nil, 0o644))

	_, stderr := d.run(0, "", "template", "create", template, "--from-archive", harness.TinyRoot(t), "--memory-mib", "256", "--disk-mib", "512",
		"--copy", "/opt/app="+local, "--copy-exclude", "left-*", "--run", `printf 'has \033[1m%s.\n' "$(ls /opt/app)"`, "--agent-cmd", `echo "$1"`)
	cliContains(t, stderr, `has \x1b[1mkept.`)
	cliContains(t, d.ok("template", "logs", "-f", template), `has \x1b[1mkept.`)
	// Any field that an update dropped or altered would start a second build.
	if same := cliJSON[api.Template](d, "template", "update", template, "--name", template); same.LatestBuild.Version != 1 {
		t.Errorf("an update that changes nothing gave %+v", same.LatestBuild)
	}
	cliContains(t, d.ok("template", "cancel", template), "ready")
	cliContains(t, d.ok("template", "get", template), "copy /opt/app="+local, "Sandboxes get", "/workspace", `echo "$1"`)

	_, stderr = d.run(1, "echo 'no flag yet'\r\ntest -e /workspace/flag\r\n", "sandbox", "create", box, "--template", template, "--template-version", "latest",
		"--file", "/workspace/placed="+kept, "--file-mode", "0600", "--setup-script-file", "-",
		"--start-cmd", "touch /workspace/up; exec sleep 3600", "--ready-cmd", "test -e /workspace/up")
	cliContains(t, stderr, "no flag yet", "ingle command logs "+box+" "+api.CommandSetup, "ingle sandbox prepare "+box)
	cliContains(t, d.ok("command", "logs", box, api.CommandSetup), "no flag yet")
	cliContains(t, d.ok("sandbox", "list", "--name-prefix", box), "failed (setup_script)")

	token := cliJSON[api.Token](d, "sandbox", "token", box, "--expires-in", "1h")
	asToken := "--api-key-file=" + tempFile(t, []byte(token.Token))
	equal(t, "the placed file's mode", d.ok("exec", box, asToken, "--", "sh", "-ec",
		"touch /workspace/flag; cmp /workspace/placed /opt/app/kept; stat -c %a /workspace/placed"), "600\n")
	d.ok("sandbox", "revoke-token", box, token.ID)
	_, stderr = d.run(1, "", "sandbox", "get", box, asToken)
	cliContains(t, stderr, "revoked")

	equal(t, "the retry", cliJSON[api.Sandbox](d, "sandbox", "prepare", box).Preparation.State, api.PreparationReady)
	sb := cliJSON[api.Sandbox](d, "sandbox", "update", box, "--unset-file", "/workspace/placed", "--desired-state", "paused")
	if sb.State != api.SandboxPaused || len(sb.Files) > 0 || sb.StartCmd == "" {
		t.Errorf("the update gave %+v", sb)
	}
	cliContains(t, d.ok("host", "list"), "MEMORY", "total)")
}
