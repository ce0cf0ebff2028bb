// Package deploy tests the modules of examples/deploy with the clouds' real providers, mocked by
// `terraform test`, and what they put on a host against local servers. It reaches no cloud.
package deploy

import (
	"bytes"
	"encoding/json"
	"errors"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/ingle-sh/ingle/appliance/test/harness"
)

func TestMain(m *testing.M) { harness.Main(m) }

const modules = "../../../examples/deploy"

// A module is a copy of one, with its tests beside it.
type module struct {
	dir string
	// bin is first on PATH. Its az and systemctl only add their arguments to bin/NAME.log.
	bin string
	// tester is the CLI that runs its tests.
	tester string
}

func open(t *testing.T, name string) module {
	root := t.TempDir()
	harness.Check(t, os.CopyFS(root, os.DirFS(modules)))
	m := module{dir: filepath.Join(root, name), bin: t.TempDir(), tester: harness.Terraform(t)}
	harness.Check(t, os.CopyFS(m.dir, os.DirFS(filepath.Join("testdata", name))))
	for _, program := range []string{"az", "systemctl"} {
		harness.Check(t, os.WriteFile(filepath.Join(m.bin, program), []byte("#!/bin/sh\necho \"$*\" >>\"$0.log\"\n"), 0o700))
	}
	return m
}

func (m module) command(name string, args ...string) *exec.Cmd {
	cmd := exec.Command(name, args...)
	cmd.Dir, cmd.Env = m.dir, append(os.Environ(), "PATH="+m.bin+":"+os.Getenv("PATH"))
	return cmd
}

func succeed(t *testing.T, cmd *exec.Cmd) string {
	t.Helper()
	out, err := cmd.CombinedOutput()
	if err != nil {
		t.Fatalf("%s: %v\n%s", cmd.Args[0], err, out)
	}
	return string(out)
}

func read(t *testing.T, path ...string) string {
	t.Helper()
	return string(harness.Must(os.ReadFile(filepath.Join(path...)))(t))
}

// test validates the module and runs its tests. Each run has to pass but "destroy",
// which has to be refused for just the protected resources.
func (m module) test(t *testing.T, protected ...string) {
	cli := harness.Terraform(t)
	succeed(t, m.command(cli, "init", "-no-color", "-plugin-dir", harness.Cached("cloud-providers/plugins")))
	harness.Equal(t, "validate", strings.TrimSpace(succeed(t, m.command(cli, "validate", "-no-color"))), "Success! The configuration is valid.")

	out, _ := m.command(m.tester, "test", "-json").Output() // it fails with "destroy"; the events say more
	var passed int
	var refused []string
	for events := json.NewDecoder(bytes.NewReader(out)); ; {
		var event struct {
			Run        string               `json:"@testrun"`
			Summary    struct{ Passed int } `json:"test_summary"`
			Diagnostic struct{ Summary, Detail string }
		}
		err := events.Decode(&event)
		if errors.Is(err, io.EOF) {
			break
		}
		harness.Check(t, err)
		passed += event.Summary.Passed
		switch d := event.Diagnostic; {
		case d.Summary == "":
		case d.Summary != "Instance cannot be destroyed":
			t.Errorf("%s: %s: %s", event.Run, d.Summary, d.Detail)
		case event.Run == "destroy":
			refused = append(refused, strings.Fields(d.Detail)[1])
		}
	}
	tests := read(t, harness.Must(filepath.Glob(filepath.Join(m.dir, "*.tftest.hcl")))(t)[0])
	harness.Equal(t, "runs that passed", passed, strings.Count(tests, "\nrun \"")-strings.Count(tests, "\nrun \"destroy\""))
	slices.Sort(refused)
	harness.Equal(t, "protected resources", strings.Join(refused, " "), strings.Join(protected, " "))
}

func TestBootModule(t *testing.T) { open(t, "boot").test(t) }

func TestTheCommonVariablesAreTheSame(t *testing.T) {
	for _, name := range []string{"gcp", "azure"} {
		if read(t, modules, name, "variables.tf") != read(t, modules, "aws", "variables.tf") {
			t.Errorf("%s/variables.tf differs from aws/variables.tf", name)
		}
	}
}
