// Package clients tests the programs that people and harnesses use sandboxes
// with, as they are installed, against a real appliance.
package clients

import (
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/ingle-sh/ingle/appliance/test/harness"
)

func TestMain(m *testing.M) { harness.Main(m) }

// installed returns a path among the packages of requirements.txt, which are
// under "venv", and of package.json, which are under "node_modules".
func installed(path ...string) string {
	return filepath.Join(append([]string{harness.Cached("clients")}, path...)...)
}

// program returns a command whose environment points at an appliance, and has ingle on its PATH.
func program(t testing.TB, a *harness.Appliance, name string, args ...string) *exec.Cmd {
	cmd := exec.CommandContext(t.Context(), name, args...)
	cmd.Env = append(append(os.Environ(), a.Env()...), "PATH="+harness.Bin("")+":"+os.Getenv("PATH"), "PYTHONDONTWRITEBYTECODE=1")
	return cmd
}

// nodeScript copies a module to where it can import the installed packages, and returns the copy's path.
func nodeScript(t testing.TB, path string) string {
	t.Helper()
	dir := t.TempDir()
	harness.Check(t, os.Symlink(installed("node_modules"), filepath.Join(dir, "node_modules")))
	script := filepath.Join(dir, filepath.Base(path))
	harness.Check(t, os.WriteFile(script, harness.Must(os.ReadFile(path))(t), 0o644))
	return script
}

// succeed runs a command that must succeed, and returns all that it printed.
func succeed(t testing.TB, cmd *exec.Cmd) string {
	t.Helper()
	output, err := cmd.CombinedOutput()
	if err != nil {
		t.Fatalf("%s: %v\n%s", cmd, err, output)
	}
	return strings.TrimSpace(string(output))
}
