package provider_test

import (
	"io"
	"maps"
	"net/http"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/hashicorp/terraform-plugin-go/tftypes"

	"github.com/ingle-sh/ingle/appliance/api"
)

const (
	sandboxKind = "ingle_sandbox"
	sumOfA      = "ca978112ca1bbdcafac231b39a23dc4da786eff8147c4e72b9807785afee48bb"
)

func localFile(t *testing.T, content string) string {
	file := filepath.Join(t.TempDir(), "file")
	if err := os.WriteFile(file, []byte(content), 0o600); err != nil {
		t.Fatal(err)
	}
	return file
}

func merged(config, changes attrs) attrs {
	config = maps.Clone(config)
	maps.Copy(config, changes)
	return config
}

// inner checks a nested attribute. A step is an attribute's name or a tftypes.AttributePathStep.
func (o outcome) inner(want any, steps ...any) outcome {
	o.t.Helper()
	var at []tftypes.AttributePathStep
	for _, step := range steps {
		if name, ok := step.(string); ok {
			step = tftypes.AttributeName(name)
		}
		at = append(at, step.(tftypes.AttributePathStep))
	}
	found, _, err := tftypes.WalkAttributePath(o.value, tftypes.NewAttributePathWithSteps(at))
	if want == unknown {
		want = tftypes.UnknownValue
	}
	if got, _ := found.(tftypes.Value); err != nil || !got.Equal(tftypes.NewValue(got.Type(), want)) {
		o.t.Errorf("%v is %v (%v), want %v", steps, found, err, want)
	}
	return o
}

// script answers each request with the next of its answers, and then keeps to
// the last. It records the requests as "METHOD LAST-SEGMENT BODY".
type script struct {
	mu       sync.Mutex
	answers  []any
	requests []string
}

// scripted returns a driver whose appliance has every upload, and otherwise follows a script.
func scripted(t *testing.T, answers ...any) (*driver, *script) {
	s := &script{answers: answers}
	return connect(t, fakeAppliance(t, routes{
		"GET /v1/archives/{sum}": http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
			reply(t, w, api.Archive{SHA256: r.PathValue("sum")})
		}),
		"GET /v1/templates/{id}/builds/{version}/log": http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
			w.Header().Set(api.HeaderInstallation, home)
			_, _ = io.WriteString(w, "step \x1b[1mone\r\nunfinished")
		}),
		"/": http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
			if answer := s.next(r); answer != nil {
				reply(t, w, answer)
			} else {
				<-r.Context().Done()
			}
		}),
	})), s
}

func (s *script) next(r *http.Request) any {
	s.mu.Lock()
	defer s.mu.Unlock()
	last := strings.NewReplacer(objectID, "", templateID, "").Replace(filepath.Base(r.URL.Path))
	s.requests = append(s.requests, strings.Join(strings.Fields(r.Method+" "+last+" "+string(must(io.ReadAll(r.Body)))), " "))
	answer := s.answers[0]
	if len(s.answers) > 1 {
		s.answers = s.answers[1:]
	}
	return answer
}

// got checks that the requests start with these texts, in order.
func (s *script) got(t *testing.T, want ...string) {
	t.Helper()
	s.mu.Lock()
	defer s.mu.Unlock()
	if !slices.EqualFunc(s.requests, want, strings.HasPrefix) {
		t.Errorf("got requests %q, want %q", s.requests, want)
	}
}

// fixture is a sandbox that has been set up, as configured and as the appliance has it.
type fixture struct {
	t      *testing.T
	config attrs
	source string
}

func newFixture(t *testing.T) fixture {
	source := localFile(t, "a")
	return fixture{t, attrs{"name": "s", "files": attrs{"/a": attrs{"source": source}}, "setup_script": "make", "start_cmd": "serve"}, source}
}

func (f fixture) sandbox(state api.SandboxState, preparation, step string) api.Sandbox {
	sb := sandboxIn(state)
	sb.Files = map[string]api.File{"/a": {Source: f.source, SHA256: sumOfA}}
	sb.SetupScript, sb.StartCmd = "make", "serve"
	sb.Preparation = &api.Preparation{State: preparation, Step: step, Message: "exit 2: no rule\n", SetupVersion: new(0)}
	return sb
}

func (f fixture) ready(state api.SandboxState) api.Sandbox {
	return f.sandbox(state, api.PreparationReady, "")
}

// state returns what a refresh records of a sandbox.
func (f fixture) state(sb api.Sandbox) outcome {
	d, _ := scripted(f.t, f.ready(api.SandboxRunning))
	created := d.create(sandboxKind, f.config).says()
	d, requests := scripted(f.t, sb)
	defer requests.got(f.t, "GET")
	return d.read(created).says()
}

func TestWorkspaceWarnings(t *testing.T) {
	f := newFixture(t)
	running, paused := f.state(f.ready(api.SandboxRunning)), f.state(f.ready(api.SandboxPaused))
	file := func(entry attrs) attrs { return attrs{"files": attrs{"/a": entry}} }
	const (
		wakes      = `A sandbox will be woken: Sandbox "s" is paused. It will be woken to `
		overwrites = "Files in a sandbox will be overwritten"
		moves      = "A sandbox will restart and lose the files outside its persistent paths"
	)
	for name, c := range map[string]struct {
		state   outcome
		changes attrs
		says    []string
	}{
		"labels":                 {paused, attrs{"name": "new", "env": attrs{"A": "1"}, "setup_timeout_seconds": 9, "setup_version": 0}, nil},
		"another checkout":       {paused, file(attrs{"source": localFile(t, "a")}), nil},
		"file removed":           {paused, attrs{"files": nil}, nil},
		"script removed":         {paused, attrs{"setup_script": nil, "setup_version": 2}, nil},
		"new content, running":   {running, file(attrs{"source": localFile(t, "b")}), []string{overwrites}},
		"new content":            {paused, file(attrs{"source": localFile(t, "b")}), []string{overwrites, wakes + "place files, and is paused again"}},
		"new owner":              {paused, file(attrs{"source": f.source, "owner": "dev"}), []string{overwrites, wakes}},
		"unknown source":         {paused, file(attrs{"source": unknown}), []string{"may be overwritten", "A sandbox may be woken"}},
		"missing source":         {running, file(attrs{"source": f.source + ".typo"}), []string{"A source does not exist yet", "may be overwritten"}},
		"script edited":          {paused, attrs{"setup_script": "make all"}, []string{"nothing changes in the guest. To run it, change setup_version"}},
		"script run again":       {paused, attrs{"setup_script": "make all", "setup_version": 1}, []string{wakes + "run setup_script"}},
		"woken as asked":         {paused, attrs{"setup_version": 1, "desired_state": "running"}, nil},
		"new start command":      {running, attrs{"start_cmd": "serve -v"}, []string{"A start command's process will be ended"}},
		"no start command":       {paused, attrs{"start_cmd": nil}, []string{"process will be ended", wakes}},
		"start command and size": {running, attrs{"start_cmd": "serve -v", "vcpu": 2}, []string{"A sandbox will restart: "}},
		"same version":           {running, attrs{"template_version": 1}, nil},
		"move":                   {running, attrs{"template_version": 2}, []string{`under "/home","/workspace", and discards all others.`}},
		"move, no setup":         {running, attrs{"template_version": 2}, []string{"change setup_version too"}},
		"move and size":          {running, attrs{"template_version": 2, "vcpu": 2}, []string{moves}},
	} {
		t.Run(name, func(t *testing.T) {
			c.state.t = t
			if connect(t, untouchable(t)).plan(c.state, merged(f.config, c.changes)).says(c.says...).replace {
				t.Error("the sandbox is replaced")
			}
		})
	}
}

func TestWorkspaceDriftIsOnlyTheDesiredState(t *testing.T) {
	f := newFixture(t)
	d, config := connect(t, untouchable(t)), merged(f.config, attrs{"desired_state": "running"})
	sb := f.ready(api.SandboxPaused)
	sb.DesiredState, sb.LatestTemplateVersion = api.SandboxRunning, 7
	if idle := f.state(sb); !d.plan(idle, config).says().value.Equal(idle.value) {
		t.Error("an idle pause or a rebuilt template plans a change")
	}
	sb.DesiredState = api.SandboxPaused
	d.plan(f.state(sb), config).says().has("desired_state", "running").has("state", unknown).has("preparation", unknown)
}

func TestSourceThatChangesOnDiskPlansAnUpdateAndIsHeldToIt(t *testing.T) {
	f := newFixture(t)
	state := f.state(f.ready(api.SandboxRunning))
	write := func(content string) {
		if err := os.WriteFile(f.source, []byte(content), 0o600); err != nil {
			t.Fatal(err)
		}
	}
	write("b")
	d, requests := scripted(t, f.ready(api.SandboxRunning))
	planned := d.plan(state, f.config).says("will be overwritten").has("state", unknown).has("preparation", unknown)
	write("c")
	d.apply(state, planned, f.config).says(`files["/a"].source: `+f.source+" changed since the plan").
		inner(sumOfA, "files", tftypes.ElementKeyString("/a"), "sha256")
	requests.got(t, "GET")

	absent, config := d.absent(sandboxKind), attrs{"name": "s", "files": attrs{"/a": attrs{"source": f.source + ".typo"}}}
	planned = d.plan(absent, config).inner(unknown, "files", tftypes.ElementKeyString("/a"), "directory")
	d.apply(absent, planned, config).says("give the path of a file or a directory")
	d.plan(absent, attrs{"name": "s", "files": attrs{"/a": attrs{"source": t.TempDir(), "mode": "0600"}}}).says("mode applies only to a file")
}

func TestUpdateKeepsThePlannedStatus(t *testing.T) {
	f := newFixture(t)
	state, config := f.state(f.ready(api.SandboxRunning)), merged(f.config, attrs{"metadata": attrs{"a": "b"}})
	meanwhile := f.sandbox(api.SandboxPaused, api.PreparationFailed, api.StepReadyCmd)
	meanwhile.LatestTemplateVersion = 2
	d, requests := scripted(t, meanwhile)
	d.apply(state, d.plan(state, config).says().has("latest_template_version", 1), config).says().
		has("state", "paused").has("template_version", 1).has("latest_template_version", 1).inner("ready", "preparation", "state")
	requests.got(t, `PATCH {"metadata":{"a":"b"}}`)
}

func TestMoveIsInPlace(t *testing.T) {
	f := newFixture(t)
	state, config := f.state(f.ready(api.SandboxRunning)), merged(f.config, attrs{"template_version": 2})
	moved := f.ready(api.SandboxRunning)
	moved.TemplateVersion, moved.LatestTemplateVersion, moved.AgentCmd = 2, 2, "agent"
	d, requests := scripted(t, moved)
	d.apply(state, d.plan(state, config), config).says().has("latest_template_version", 2).has("agent_cmd", "agent")
	requests.got(t, `PATCH {"template_version":2}`, "GET")
}

func TestFailedSetupIsRetriedInPlace(t *testing.T) {
	f := newFixture(t)
	failed := f.sandbox(api.SandboxRunning, api.PreparationFailed, api.StepSetupScript)
	preparing := f.sandbox(api.SandboxRunning, api.PreparationRunning, api.StepSetupScript)
	failed.Preparation.SetupVersion = nil

	d, _ := scripted(t, preparing, failed)
	state := d.create(sandboxKind, f.config).has("id", objectID).
		says(`ERROR AttributeName("setup_script")`).says("exit 2: no rule\n\nThe sandbox is kept").says("terraform untaint")

	d, requests := scripted(t, failed, preparing, failed)
	planned := d.plan(state, merged(f.config, attrs{"setup_script": "make all"})).says("A failed preparation will be retried")
	if planned.replace {
		t.Error("a failed setup replaces the sandbox")
	}
	state = d.apply(state, d.plan(state, f.config), f.config).says("the next apply carries on in place").inner("failed", "preparation", "state")
	requests.got(t, "GET", "POST prepare", "GET", "GET")

	d, _ = scripted(t, failed, preparing, f.ready(api.SandboxRunning))
	state = d.apply(state, d.plan(state, f.config), f.config).says().inner("ready", "preparation", "state")
	if !d.plan(state, f.config).says().value.Equal(state.value) {
		t.Error("a retry that succeeded plans another")
	}
}

func TestFailedReadinessPointsAtTheStartCommand(t *testing.T) {
	f := newFixture(t)
	d, _ := scripted(t, f.sandbox(api.SandboxRunning, api.PreparationFailed, api.StepReadyCmd))
	d.create(sandboxKind, f.config).says(`ERROR AttributeName("ready_cmd")`).says("ingle command logs s ingle-start")
}

func TestRunningPreparationIsWaitedFor(t *testing.T) {
	f := newFixture(t)
	preparing := f.sandbox(api.SandboxRunning, api.PreparationRunning, api.StepSetupScript)
	d, _ := scripted(t, preparing, nil)
	state := d.create(sandboxKind, merged(f.config, attrs{"timeouts": attrs{"create": "1s"}})).says("terraform untaint")

	d.plan(state, merged(f.config, attrs{"setup_version": 1})).says("A running setup script will be ended")

	d, requests := scripted(t, preparing, f.ready(api.SandboxPaused))
	d.apply(state, d.plan(state, f.config).says("A preparation is still running"), f.config).says().has("state", "paused")
	requests.got(t, "GET", "GET")
}

func TestForkOfASandboxIsNeverReplacedForItsSource(t *testing.T) {
	fork := sandboxIn(api.SandboxRunning)
	fork.Template, fork.FromSandbox = "", "source"
	d, _ := scripted(t, fork)
	state := d.create(sandboxKind, attrs{"name": "s", "from_sandbox": "source"}).says().has("template", nil)
	for source, says := range map[any][]string{"renamed": {"A fork is kept as it is"}, unknown: {"A fork is kept as it is"}, nil: nil} {
		if d.plan(state, attrs{"name": "s", "from_sandbox": source}).says(says...).has("template", nil).replace {
			t.Errorf("from_sandbox = %v replaces a fork", source)
		}
	}
	config := attrs{"name": "s"}
	d.read(d.apply(state, d.plan(state, config), config).says()).has("from_sandbox", nil)

	if !d.plan(createdSandbox(t), attrs{"name": "s", "from_sandbox": "source"}).says("It was not forked from a sandbox").replace {
		t.Error("a sandbox that is no fork becomes one in place")
	}
}

func TestWorkspaceValidation(t *testing.T) {
	d := newDriver(t)
	files := func(files attrs) outcome { return d.validate(sandboxKind, attrs{"name": "s", "files": files}) }
	text, half := attrs{"content": ""}, attrs{"content": strings.Repeat("x", api.MaxInlineBytes/2+1)}
	files(attrs{"/a": attrs{"source": unknown, "exclude": []string{unknown}, "mode": unknown}, "/a/b": text}).says()
	files(attrs{"/a": attrs{"content": unknown, "content_base64": unknown}}).says()
	files(attrs{"a": text}).says("is not an absolute path")
	files(attrs{"/a": text, "/a/b": text}).says("which is a file")
	files(attrs{"/a": half, "/b": half}).says("give larger files as a source")
	files(attrs{"/a": nil}).says("null")
	files(attrs{"/a": attrs{}}).says("and sets 0")
	files(attrs{"/a": attrs{"content": "", "source": "a"}}).says("and sets 2")
	files(attrs{"/a": attrs{"content_base64": "?"}}).says("is not base64")
	files(attrs{"/a": attrs{"source": "a", "mode": "rw"}}).says(`files["/a"].mode: "rw" is not a mode`)
	files(attrs{"/a": attrs{"content": "", "exclude": []string{"a"}}}).says("goes only with a source")

	d.validate(sandboxKind, attrs{"name": "s", "setup_script": "\ufeff#!/bin/sh\r\nls\r\n"}).says()
	d.validate(sandboxKind, attrs{"name": "s", "setup_script": "l\x00s\x00\n\x00"}).says("UTF-16")
	d.validate(sandboxKind, attrs{"name": "s", "desired_state": "stopped"}).says("must be one of")
	d.validate(sandboxKind, attrs{"name": "s", "template": "t", "from_sandbox": "s"}).says("cannot be specified when")
}
