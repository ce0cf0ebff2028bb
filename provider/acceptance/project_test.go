package acceptance_test

import (
	"bytes"
	"encoding/json"
	"fmt"
	"maps"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"syscall"
	"testing"

	"github.com/ingle-sh/ingle/appliance/client"
	"github.com/ingle-sh/ingle/appliance/test/harness"
	"github.com/ingle-sh/ingle/provider"
)

// project is a directory in which the CLI runs the provider's own binary, as it
// does for a user. Unlike a step of workspace.run, an apply is one command.
type project struct {
	t   *testing.T
	dir string
	env []string
}

func newProject(t *testing.T, a *harness.Appliance) *project {
	p := &project{t: t, dir: t.TempDir()}
	p.write("cli.tfrc", fmt.Sprintf("provider_installation {\n  dev_overrides { %q = %q }\n}\n", provider.Address, harness.Bin("")))
	p.env = append(a.Env(), "TF_CLI_CONFIG_FILE="+filepath.Join(p.dir, "cli.tfrc"), "TF_INPUT=0")
	return p
}

// through sends the provider's requests to another address.
func (p *project) through(endpoint string) { p.env = append(p.env, client.EnvEndpoint+"="+endpoint) }

// set gives a variable a value.
func (p *project) set(variable, value string) { p.env = append(p.env, "TF_VAR_"+variable+"="+value) }

func (p *project) write(name, content string) {
	p.t.Helper()
	if err := os.WriteFile(filepath.Join(p.dir, name), []byte(content), 0o600); err != nil {
		p.t.Fatal(err)
	}
}

// declare replaces the configuration with HCL, formatted with args.
func (p *project) declare(hcl string, args ...any) *project {
	p.t.Helper()
	const header = "terraform {\n  required_providers {\n    ingle = { source = \"" + provider.Address + "\" }\n  }\n}\n"
	p.write("main.tf", header+fmt.Sprintf(hcl, args...))
	return p
}

// actions are what a plan does, by address: create, update, replace, delete or import.
type actions map[string]string

// outcome is what one command reported.
type outcome struct {
	t       *testing.T
	actions actions
	errors  []diagnostic
	// text is every message, for people to read.
	text string
	err  error
}

type diagnostic struct{ Severity, Summary, Detail, Address string }

// start runs a command in a process group of its own, whose ID it returns.
func (p *project) start(command string, args ...string) (group int, wait func() outcome) {
	p.t.Helper()
	var out bytes.Buffer
	cmd := exec.CommandContext(p.t.Context(), harness.Terraform(p.t), append([]string{command}, args...)...)
	cmd.Dir, cmd.Env, cmd.Stdout, cmd.Stderr = p.dir, append(os.Environ(), p.env...), &out, &out
	cmd.SysProcAttr = &syscall.SysProcAttr{Setpgid: true}
	if err := cmd.Start(); err != nil {
		p.t.Fatal(err)
	}
	return cmd.Process.Pid, func() outcome {
		o := outcome{t: p.t, actions: actions{}, err: cmd.Wait()}
		for line := range bytes.Lines(out.Bytes()) {
			o.read(line)
		}
		return o
	}
}

// read takes in one line of the CLI's -json output.
func (o *outcome) read(line []byte) {
	var message struct {
		Text       string `json:"@message"`
		Type       string
		Diagnostic diagnostic
		Change     struct {
			Resource struct{ Addr string }
			Action   string
		}
	}
	if json.Unmarshal(line, &message) != nil {
		o.text += string(line)
		return
	}
	o.text += strings.TrimSpace(message.Text+"\n"+message.Diagnostic.Detail) + "\n"
	switch {
	case message.Type == "planned_change" && message.Change.Action != "open": // OpenTofu lists ephemeral resources too
		o.actions[message.Change.Resource.Addr] = message.Change.Action
	case message.Diagnostic.Severity == "error":
		o.errors = append(o.errors, message.Diagnostic)
	}
}

// try runs a command that may fail.
func (p *project) try(command string, args ...string) outcome {
	p.t.Helper()
	_, wait := p.start(command, args...)
	return wait()
}

// run runs a command that must succeed.
func (p *project) run(command string, args ...string) outcome {
	p.t.Helper()
	o := p.try(command, args...)
	if o.err != nil {
		p.t.Fatalf("%s: %v\n%s", command, o.err, o.text)
	}
	return o
}

var unattended = []string{"-json", "-auto-approve"}

func (p *project) plan(args ...string) outcome {
	p.t.Helper()
	return p.run("plan", append([]string{"-json"}, args...)...)
}

func (p *project) apply(args ...string) outcome {
	p.t.Helper()
	return p.run("apply", append(unattended, args...)...)
}

func (p *project) destroy(args ...string) outcome {
	p.t.Helper()
	return p.run("destroy", append(unattended, args...)...)
}

// settled checks that the plan is empty.
func (p *project) settled() {
	p.t.Helper()
	p.run("plan", "-no-color", "-detailed-exitcode")
}

// did checks all the actions of the command's plan.
func (o outcome) did(want actions) outcome {
	o.t.Helper()
	if !maps.Equal(o.actions, want) {
		o.t.Fatalf("the plan is %v, want %v\n%s", o.actions, want, o.text)
	}
	return o
}

// said checks that the command's messages match a pattern.
func (o outcome) said(pattern string) outcome {
	o.t.Helper()
	if !says(pattern).MatchString(o.text) {
		o.t.Fatalf("no message matches %q:\n%s", pattern, o.text)
	}
	return o
}
