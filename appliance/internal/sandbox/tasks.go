package sandbox

import (
	"cmp"
	"crypto/sha256"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/ingle-sh/ingle/appliance/api"
	"github.com/ingle-sh/ingle/appliance/internal/store"
	"github.com/ingle-sh/ingle/appliance/internal/untrusted"
)

// What is left of a preparation follows from the record alone: it is the
// difference between the workspace and what has been applied of it.

type taskKind int

const (
	taskStopSetup     taskKind = iota // end a run of a script that is no longer wanted
	taskFile                          // place one entry of the files
	taskTemplateStart                 // run the template's start command, and wait for it
	taskBeginSetup                    // clear away the last run, and record a new one
	taskLaunchSetup                   // give the recorded run to the guest
	taskAwaitSetup                    // wait for its end
	taskStopStart                     // end any start command but the wanted one
	taskStart                         // run the sandbox's start command, and wait for it
)

// task is one thing to do in a guest. It can be interrupted and done again.
type task struct {
	kind taskKind
	// path is a file's, and digest that of what the task applies.
	path, digest string
}

// digest stands for some texts. It is empty if they all are.
func digest(texts ...string) string {
	if cmp.Or(texts...) == "" {
		return ""
	}
	sum := sha256.New()
	for _, text := range texts {
		fmt.Fprintf(sum, "%d:%s", len(text), text)
	}
	return fmt.Sprintf("%.16x", sum.Sum(nil))
}

// fileDigest leaves out the labels, which differ between the machines of a team.
func fileDigest(f api.File) string {
	return digest(string(f.Inline()), f.SHA256, fmt.Sprint(f.Directory), strings.TrimLeft(cmp.Or(f.Mode, "644"), "0"), f.Owner)
}

// wantedSetup returns the digest of the script that is due to run, if one is.
func wantedSetup(r *store.Sandbox) string {
	w, done := r.Workspace, r.Preparation.SetupVersion
	if w.SetupScript == "" || done != nil && *done == w.SetupVersion {
		return ""
	}
	return digest(w.SetupScript, fmt.Sprint(w.SetupVersion))
}

// left returns what is to be done in a sandbox's guest, in order. Doing the
// first can add others.
func left(r *store.Sandbox) (tasks []task) {
	w, p, setup := r.Workspace, r.Preparation, wantedSetup(r)
	if p.Halt != nil {
		return nil
	}
	if p.Run != nil && p.Run.Script != setup {
		tasks = append(tasks, task{kind: taskStopSetup})
	}
	if p.Failure == nil || p.Failure.Step != api.StepFiles {
		// A directory sorts before what is in it.
		for _, path := range slices.Sorted(maps.Keys(w.Files)) {
			if wanted := fileDigest(w.Files[path]); p.Applied.Files[path] != wanted {
				tasks = append(tasks, task{taskFile, path, wanted})
			}
		}
	}
	if s := r.Origin.Startup; p.Applied.TemplateDown && (s.StartCmd != "" || s.ReadyCmd != "") {
		tasks = append(tasks, task{kind: taskTemplateStart})
	}
	switch {
	case setup == "" || p.Failure != nil:
	case p.Run == nil || p.Run.Script != setup:
		tasks = append(tasks, task{kind: taskBeginSetup, digest: setup})
	case !p.Run.Started:
		tasks = append(tasks, task{kind: taskLaunchSetup, digest: setup})
	default:
		tasks = append(tasks, task{kind: taskAwaitSetup, digest: setup})
	}
	return append(tasks, leftToStart(w, p)...)
}

func leftToStart(w api.Workspace, p store.Preparation) (tasks []task) {
	start, ready := digest(w.StartCmd), digest(w.ReadyCmd)
	// After a failure, a boot brings back only a command that was running before it.
	if p.Failure != nil && (start == "" || start != p.LastStart || start == p.Applied.StartCmd && p.Applied.Up) {
		return nil
	}
	replaced := start != p.Applied.StartCmd
	if replaced {
		tasks = append(tasks, task{kind: taskStopStart, digest: start})
	}
	if start != "" && (replaced || !p.Applied.Up) || ready != "" && ready != p.Applied.ReadyCmd {
		tasks = append(tasks, task{kind: taskStart, digest: digest(start, ready)})
	}
	return tasks
}

// partlyLost starts the digest of an entry of which a move has kept only what
// lies in the persistent paths.
const partlyLost = "moved:"

// spared returns what the placing of a directory must leave alone: the entries
// inside it, and what a move has kept of it.
func (t task) spared(r *store.Sandbox) []string {
	paths := slices.Collect(maps.Keys(r.Workspace.Files))
	if r.Preparation.Applied.Files[t.path] == partlyLost+t.digest {
		paths = append(paths, r.Origin.PersistentPaths...)
	}
	return slices.DeleteFunc(paths, func(path string) bool { return path == t.path || !within(path, t.path) })
}

// changesDisk tells files and the setup script from what each boot does again.
func (t task) changesDisk() bool {
	return t.kind != taskTemplateStart && t.kind != taskStopStart && t.kind != taskStart
}

// describe says what a task is doing.
func (t task) describe(r *store.Sandbox) store.Note {
	starting := func(whose string, s api.Startup) store.Note {
		if s.ReadyCmd != "" {
			return store.Note{Step: api.StepReadyCmd, Message: "waiting for " + whose + " ready command"}
		}
		return store.Note{Step: api.StepStartCmd, Message: "running " + whose + " start command"}
	}
	switch t.kind {
	case taskFile:
		return store.Note{Step: api.StepFiles, Message: "placing " + untrusted.Head(t.path, 200)}
	case taskTemplateStart:
		return starting("the template's", r.Origin.Startup)
	case taskStopSetup:
		return store.Note{Step: api.StepSetupScript, Message: "ending an outdated run of the setup script"}
	case taskStopStart:
		return store.Note{Step: api.StepStartCmd, Message: "changing the start command"}
	case taskStart:
		return starting("the", r.Workspace.Startup)
	}
	return store.Note{Step: api.StepSetupScript, Message: "running the setup script"}
}

// done records that a task has been done. It edits nothing that r shares with a copy.
func (t task) done(r *store.Sandbox) {
	p := &r.Preparation
	switch applied := &p.Applied; t.kind {
	case taskFile:
		applied.Files = keeping(applied.Files, func(string) bool { return true })
		applied.Files[t.path] = t.digest
	case taskTemplateStart:
		applied.TemplateDown = false
	case taskStopSetup:
		p.Run = nil
	case taskBeginSetup:
		p.Run = &store.SetupRun{Script: t.digest, Since: store.Now()}
	case taskLaunchSetup:
		p.Run = &store.SetupRun{Script: p.Run.Script, Since: p.Run.Since, Started: true}
	case taskAwaitSetup:
		p.Run, p.SetupVersion = nil, new(r.Workspace.SetupVersion)
		applied.Up, applied.ReadyCmd = false, ""
	case taskStopStart:
		p.LastStart, applied.StartCmd, applied.Up, applied.ReadyCmd = t.digest, t.digest, false, ""
	case taskStart:
		p.LastStart, applied.Up, applied.ReadyCmd = applied.StartCmd, true, digest(r.Workspace.ReadyCmd)
	}
}

// keeping returns a copy of a map of paths with only some of them.
func keeping(files map[string]string, keep func(path string) bool) map[string]string {
	kept := map[string]string{}
	for path, value := range files {
		if keep(path) {
			kept[path] = value
		}
	}
	return kept
}

// stillDeclared returns a copy of a map of paths with only those that w has a file for.
func stillDeclared(files map[string]string, w api.Workspace) map[string]string {
	return keeping(files, func(path string) bool { _, ok := w.Files[path]; return ok })
}

// within reports whether a clean path is dir or is below it.
func within(path, dir string) bool { return dir == "/" || strings.HasPrefix(path+"/", dir+"/") }
