package sandbox

import (
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/ingle-sh/ingle/appliance/api"
	"github.com/ingle-sh/ingle/appliance/internal/store"
)

// rehearsal takes a record through a preparation with no guest.
type rehearsal struct {
	*testing.T
	r *store.Sandbox
}

// rehearse returns a sandbox that has every part of a workspace and has just begun to run.
func rehearse(t *testing.T) rehearsal {
	h := rehearsal{t, &store.Sandbox{State: api.SandboxCreating, Origin: store.Origin{Startup: api.Startup{StartCmd: "dockerd"}}}}
	declare(h.r, api.Workspace{
		Files:       map[string]api.File{"/app": {Source: "app", SHA256: "1", Directory: true}, "/app/env": {Content: new("a")}},
		SetupScript: "install", Startup: api.Startup{StartCmd: "serve", ReadyCmd: "probe"},
	})
	h.become(api.SandboxRunning)
	return h
}

func (h rehearsal) become(states ...api.SandboxState) {
	for _, state := range states {
		before := h.r.State
		if h.r.State = state; state == api.SandboxRunning {
			h.r.WakeAt = time.Time{}
		}
		followState(before, h.r)
	}
}

func (h rehearsal) change(edit func(*api.Workspace)) {
	before := *h.r
	edit(&h.r.Workspace)
	redeclare(&before, h.r)
	followState(h.r.State, h.r)
}

// expect does the tasks of a preparation, which must be those in want. A name
// followed by "!" fails, and one followed by "..." is left in progress.
func (h rehearsal) expect(want string) {
	h.Helper()
	names := map[taskKind]string{
		taskStopSetup: "abort", taskTemplateStart: "template", taskBeginSetup: "begin", taskLaunchSetup: "launch",
		taskAwaitSetup: "setup", taskStopStart: "stop", taskStart: "start",
	}
	var got []string
	for wanted := strings.Fields(want); needsPreparer(h.r) && len(got) < 20; {
		tasks := left(h.r)
		if len(tasks) == 0 {
			endRound(&h.r.Preparation)
			break
		}
		j, name := &job{task: tasks[0]}, names[tasks[0].kind]+tasks[0].path
		if slices.Contains(wanted, name+"...") {
			got = append(got, name+"...")
			break
		}
		if slices.Contains(wanted, name+"!") {
			name, j.failure, j.setupOver = name+"!", new(j.describe(h.r)), true
		}
		j.conclude(h.r)
		got = append(got, name)
	}
	if strings.Join(got, " ") != want {
		h.Fatalf("the tasks were %q, want %q", got, want)
	}
}

func (h rehearsal) expectState(state, step string) {
	h.Helper()
	if v := viewPreparation(h.r); v.State != state || v.Step != step || !h.r.WakeAt.IsZero() {
		h.Fatalf("got %+v with a wake at %v, want %s at %q and no wake", v, h.r.WakeAt, state, step)
	}
}

const everything = "/app /app/env begin launch setup stop start"

func TestAChangeLeavesOnlyItsOwnWork(t *testing.T) {
	withApp := func(app api.File) func(*api.Workspace) {
		return func(w *api.Workspace) { w.Files = map[string]api.File{"/app": app, "/app/env": w.Files["/app/env"]} }
	}
	for name, c := range map[string]struct {
		edit  func(*api.Workspace)
		tasks string
	}{
		"script":         {func(w *api.Workspace) { w.SetupScript = "other" }, ""},
		"timeouts":       {func(w *api.Workspace) { w.SetupTimeoutSeconds, w.ReadyTimeoutSeconds = 1, 1 }, ""},
		"version":        {func(w *api.Workspace) { w.SetupVersion = 1 }, "begin launch setup start"},
		"label":          {withApp(api.File{Source: "elsewhere", SHA256: "1", Directory: true}), ""},
		"directory":      {withApp(api.File{Source: "app", SHA256: "2", Directory: true}), "/app"},
		"start":          {func(w *api.Workspace) { w.StartCmd = "other" }, "stop start"},
		"ready":          {func(w *api.Workspace) { w.ReadyCmd = "other" }, "start"},
		"no ready":       {func(w *api.Workspace) { w.ReadyCmd = "" }, ""},
		"nothing at all": {func(w *api.Workspace) { *w = api.Workspace{} }, "stop"},
		"paused":         {func(w *api.Workspace) { w.DesiredState = api.SandboxPaused }, ""},
	} {
		t.Run(name, func(t *testing.T) {
			h := rehearse(t)
			h.expect(everything)
			h.become(api.SandboxPaused)
			h.change(c.edit)
			if wakes := !h.r.WakeAt.IsZero(); wakes != (c.tasks != "") || wakes != h.r.PausesItself() {
				t.Fatalf("it wakes: %t, and pauses again: %t", wakes, h.r.PausesItself())
			}
			h.become(api.SandboxRunning)
			h.expect(c.tasks)
			h.expectState(api.PreparationReady, "")
		})
	}
}

func TestADirectoryIsPlacedAroundWhatIsNotItsOwn(t *testing.T) {
	h := rehearse(t)
	h.expect(everything)
	h.r.Origin.PersistentPaths = []string{"/app/data", "/home"}
	h.r.Preparation.Applied.Files = afterMove(h.r.Preparation.Applied.Files, h.r.Origin.PersistentPaths)
	if got := left(h.r)[0].spared(h.r); !slices.Equal(got, []string{"/app/env", "/app/data"}) {
		t.Errorf("after a move it spares %q", got)
	}
	h.r.Workspace.Files["/app"] = api.File{Source: "app", SHA256: "2", Directory: true}
	if got := left(h.r)[0].spared(h.r); !slices.Equal(got, []string{"/app/env"}) {
		t.Errorf("with new content it spares %q", got)
	}
}

func TestUnflushedMemoryIsNotDropped(t *testing.T) {
	o := &owner{record: &store.Sandbox{State: api.SandboxPaused, MemorySaved: true, Unflushed: true}}
	next := *o.record
	next.Origin.Moves++
	if err := o.replace(t.Context(), next); !api.HasCode(err, api.CodeConflict) {
		t.Errorf("a move got %v", err)
	}
}

func TestAChangeDoesNotPauseAWorkspaceThatIsInUse(t *testing.T) {
	h := rehearse(t)
	h.r.Workspace.DesiredState = api.SandboxPaused
	if h.change(func(w *api.Workspace) { w.SetupVersion++ }); !h.r.PausesItself() {
		t.Error("a change during its first preparation leaves it running")
	}
	h.expect(everything)
	h.become(api.SandboxPaused, api.SandboxRunning)
	for range 2 {
		if h.change(func(w *api.Workspace) { w.SetupVersion++ }); h.r.PausesItself() {
			t.Error("it is to be paused under its user")
		}
	}
}

func TestABootStartsTheCommandsAndPausesNothing(t *testing.T) {
	h := rehearse(t)
	h.r.Workspace.DesiredState = api.SandboxPaused
	h.expect(everything)
	h.become(api.SandboxPaused, api.SandboxStopped)
	h.change(func(w *api.Workspace) { w.SetupScript = "other" })
	h.expectState(api.PreparationReady, "")
	if h.become(api.SandboxResuming, api.SandboxRunning); h.r.PausesItself() {
		t.Error("it is to be paused again")
	}
	h.expect("template stop start...")
	h.become(api.SandboxPaused)
	h.expectState(api.PreparationReady, "")
	h.become(api.SandboxRunning)
	h.expect("start")
}

func TestAFailedSetupWaitsToBeAsked(t *testing.T) {
	h := rehearse(t)
	h.expect("/app /app/env begin launch setup!")
	h.become(api.SandboxRestarting, api.SandboxRunning)
	h.expect("template")
	h.expectState(api.PreparationFailed, api.StepSetupScript)
	h.change(func(w *api.Workspace) { w.SetupScript = "mended" })
	h.expect("begin launch setup stop start")

	h.change(func(w *api.Workspace) { w.SetupVersion = 1 })
	h.expect("begin launch setup...")
	h.become(api.SandboxRestarting, api.SandboxRunning)
	h.expect("template stop start")
	h.expectState(api.PreparationFailed, api.StepSetupScript)
	h.change(func(w *api.Workspace) { w.SetupVersion = 0 })
	h.expectState(api.PreparationReady, "")
}

func TestARunIsTakenUpAfterAPauseAndEndedByAnEdit(t *testing.T) {
	h := rehearse(t)
	h.expect("/app /app/env begin launch setup...")
	for range 2 {
		h.become(api.SandboxPausing, api.SandboxPaused)
		h.expectState(api.PreparationFailed, api.StepSetupScript)
		h.become(api.SandboxResuming, api.SandboxRunning)
		h.expect("setup...")
	}
	h.change(func(w *api.Workspace) { w.SetupScript = "other" })
	h.expect("abort begin launch setup stop start")
}

func TestAFailedStartIsTriedAtTheNextBoot(t *testing.T) {
	h := rehearse(t)
	h.expect("/app /app/env begin launch setup stop start!")
	h.become(api.SandboxPaused, api.SandboxRunning)
	h.expectState(api.PreparationFailed, api.StepReadyCmd)
	h.become(api.SandboxRestarting, api.SandboxRunning)
	h.expect("template stop start")
	h.expectState(api.PreparationReady, "")
}

func TestAPreparationGivesUpOnACrashLoop(t *testing.T) {
	h := rehearse(t)
	h.expect("/app /app/env begin launch setup stop start...")
	for range crashLimit {
		h.expectState(api.PreparationRunning, h.r.Preparation.Progress.Step)
		crashed(h.r, store.Now())
		h.become(api.SandboxStopped, api.SandboxRunning)
	}
	h.expectState(api.PreparationFailed, api.StepStartCmd)
}

func TestASnapshotsStartCommandIsReplacedOnlyByAnother(t *testing.T) {
	source := rehearse(t)
	source.expect(everything)
	for start, tasks := range map[string]string{"": "", "serve": "", "other": "stop start"} {
		fork := rehearsal{t, &store.Sandbox{State: api.SandboxCreating}}
		declare(fork.r, api.Workspace{Startup: api.Startup{StartCmd: start}})
		inherit(fork.r, source.r.Preparation.Applied)
		fork.become(api.SandboxRunning)
		fork.expect(tasks)
	}
}

func TestAMoveDropsNoPersistentPath(t *testing.T) {
	got := mergePaths([]string{"/workspace", "/srv/data"}, []string{"/workspace/cache", "/srv", "/workspaces"})
	if want := []string{"/workspace", "/srv/data", "/srv", "/workspaces"}; !slices.Equal(got, want) {
		t.Errorf("got %q, want %q", got, want)
	}
}

func TestHintsNameOnlyMentionedScriptsThatCannotRun(t *testing.T) {
	files := map[string]api.File{}
	for name, content := range map[string]string{"/marked.sh": "\ufeff#!/bin/sh\n", "/dos.sh": "#!/bin/sh\r\n", "/unused.sh": "#!/bin/sh\r\n", "/notes": "a\r\n"} {
		files[name] = api.File{Content: &content}
	}
	j := &job{service: &Service{}, record: &store.Sandbox{Workspace: api.Workspace{Files: files, SetupScript: "/marked.sh /notes"}}}
	hints := strings.Split(strings.TrimSpace(j.scriptHints("dos.sh: not found")), "\n")
	if len(hints) != 2 || !strings.Contains(hints[0], `"/dos.sh" has Windows line endings`) || !strings.Contains(hints[1], `"/marked.sh" has a byte-order mark`) {
		t.Errorf("got %q", hints)
	}
}
