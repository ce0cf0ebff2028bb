package chaos

import (
	"context"
	"flag"
	"fmt"
	"maps"
	"slices"
	"syscall"
	"testing"

	"pgregory.net/rapid"

	"github.com/ingle-sh/ingle/appliance/api"
	"github.com/ingle-sh/ingle/appliance/test/harness"
)

// exact is a sandbox or a snapshot, whose every detail a sequential test knows.
type exact struct {
	Guest
	id    string
	state api.SandboxState
	// holds is what Look must return.
	holds map[string]string
	// restorable names the snapshots that a sandbox may be rolled back to.
	restorable []string
}

// lifecycle is the state machine. Its methods that take a *rapid.T alone are its actions.
type lifecycle struct {
	test      *testing.T
	appliance *harness.Appliance
	ctx       context.Context
	cgroups   cgroups
	serial    int

	sandboxes, snapshots []*exact
}

func TestLifecycle(t *testing.T) {
	// Each step drives real VMs, so rapid's own defaults would take an hour.
	defaults := map[string]string{"rapid.checks": "2", "rapid.steps": "25", "rapid.shrinktime": "1m", "rapid.nofailfile": "true"}
	flag.Visit(func(given *flag.Flag) { delete(defaults, given.Name) })
	for name, value := range defaults {
		if err := flag.Set(name, value); err != nil {
			t.Fatal(err)
		}
	}
	a := harness.Start(t)
	a.Tiny(t)
	rapid.Check(t, func(rt *rapid.T) {
		ctx, cancel := context.WithTimeout(t.Context(), 2*harness.Patience)
		defer cancel()
		l := &lifecycle{test: t, appliance: a, ctx: ctx}
		defer l.clear(rt)
		l.Create(rt)
		rt.Repeat(rapid.StateMachineActions(l))
		for _, s := range l.sandboxes {
			l.look(rt, s)
		}
	})
}

func ok(t *rapid.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func (l *lifecycle) unique(prefix string) string {
	l.serial++
	return fmt.Sprint(prefix, "-", l.serial)
}

func draw(t *rapid.T, from []*exact) *exact {
	if len(from) == 0 {
		t.Skip("there is none to act on")
	}
	drawn := from[rapid.IntRange(0, len(from)-1).Draw(t, "index")]
	t.Logf("%s, which is %s", drawn.Name, drawn.state)
	return drawn
}

func without(all []*exact, gone *exact) []*exact {
	return slices.DeleteFunc(all, func(e *exact) bool { return e == gone })
}

func (l *lifecycle) clear(t *rapid.T) {
	for _, s := range l.sandboxes {
		ok(t, l.appliance.Client.DeleteSandbox(l.ctx, s.id))
	}
	for _, s := range l.snapshots {
		ok(t, l.appliance.Client.DeleteSnapshot(l.ctx, s.id))
	}
	l.sandboxes, l.snapshots = nil, nil
	l.Check(t)
}

// Check runs after every action, and wakes nothing.
func (l *lifecycle) Check(t *rapid.T) {
	want, got := map[string]api.SandboxState{}, map[string]api.SandboxState{}
	for _, s := range l.sandboxes {
		want[s.Name] = s.state
	}
	for _, s := range l.snapshots {
		want[s.Name] = ""
	}
	sandboxes, err := l.appliance.Client.ListSandboxes(l.ctx, api.SandboxFilter{})
	ok(t, err)
	for _, s := range sandboxes {
		got[s.Name] = s.State
	}
	snapshots, err := l.appliance.Client.ListSnapshots(l.ctx, "")
	ok(t, err)
	for _, s := range snapshots {
		got[s.Name] = ""
	}
	if !maps.Equal(got, want) {
		t.Fatalf("the appliance has %v, want %v", got, want)
	}
	ok(t, awaitNoLeaks(l.test, l.appliance, &l.cgroups))
}

// look checks a sandbox's files and marker, and starts a marker if it has none.
func (l *lifecycle) look(t *rapid.T, s *exact) {
	seen, err := s.Look(l.ctx)
	ok(t, err)
	if s.state = running; !maps.Equal(seen, s.holds) {
		t.Fatalf("%s holds %v, want %v", s.Name, seen, s.holds)
	}
	if s.holds[Marker] == absent {
		s.holds[Marker] = l.unique("m")
		ok(t, s.StartMarker(l.ctx, s.holds[Marker]))
	}
}

func (l *lifecycle) add(t *rapid.T, spec api.SandboxSpec, holds map[string]string) {
	if len(l.sandboxes) >= 3 {
		t.Skip("there are enough sandboxes")
	}
	spec.Name = l.unique("box")
	created, err := l.appliance.Client.CreateSandbox(l.ctx, spec)
	ok(t, err)
	s := &exact{Guest: Guest{l.appliance.Client, spec.Name}, id: created.ID, holds: maps.Clone(holds), restorable: []string{spec.FromSnapshot}}
	l.sandboxes = append(l.sandboxes, s)
	l.cgroups.Store(s.id, nil)
	ok(t, errOf(s.Client.WaitSandbox(l.ctx, s.id, nil)))
	l.look(t, s)
}

func (l *lifecycle) Create(t *rapid.T) {
	l.add(t, api.SandboxSpec{Template: l.appliance.Tiny(l.test)}, map[string]string{})
}

func (l *lifecycle) ForkSandbox(t *rapid.T) {
	parent := draw(t, l.sandboxes)
	l.add(t, api.SandboxSpec{FromSandbox: parent.Name}, parent.holds)
}

func (l *lifecycle) ForkSnapshot(t *rapid.T) {
	from := draw(t, l.snapshots)
	l.add(t, api.SandboxSpec{FromSnapshot: from.Name}, from.holds)
}

func (l *lifecycle) Look(t *rapid.T) { l.look(t, draw(t, l.sandboxes)) }

func (l *lifecycle) Upload(t *rapid.T) {
	s, file, token := draw(t, l.sandboxes), rapid.SampledFrom([]string{"a", "b"}).Draw(t, "file"), l.unique("token")
	ok(t, s.Upload(l.ctx, file, token))
	s.state, s.holds[file] = running, Digest(token)
}

func (l *lifecycle) Write(t *rapid.T) {
	s, file := draw(t, l.sandboxes), l.unique("file")
	ok(t, s.WriteCached(l.ctx, file))
	s.state, s.holds[file] = running, Digest(file)
}

func (l *lifecycle) Pause(t *rapid.T) {
	s := draw(t, l.sandboxes)
	ok(t, errOf(s.Client.PauseSandbox(l.ctx, s.id)))
	s.state = paused
}

func (l *lifecycle) Resume(t *rapid.T) {
	s := draw(t, l.sandboxes)
	ok(t, errOf(s.Client.ResumeSandbox(l.ctx, s.id)))
	s.state = running
}

func (l *lifecycle) Restart(t *rapid.T) {
	s := draw(t, l.sandboxes)
	ok(t, errOf(s.Client.RestartSandbox(l.ctx, s.id)))
	delete(s.holds, Marker)
	l.look(t, s)
}

func (l *lifecycle) Snapshot(t *rapid.T) {
	s := draw(t, l.sandboxes)
	taken, err := s.Client.CreateSnapshot(l.ctx, api.SnapshotSpec{Name: l.unique("snap"), Sandbox: s.id})
	ok(t, err)
	l.snapshots = append(l.snapshots, &exact{Guest: Guest{Name: taken.Name}, id: taken.ID, state: s.state, holds: maps.Clone(s.holds)})
	s.restorable = append(s.restorable, taken.Name)
}

func (l *lifecycle) RollBack(t *rapid.T) {
	to, s := draw(t, l.snapshots), draw(t, l.sandboxes)
	got, err := s.Client.RollBackSandbox(l.ctx, s.id, to.Name)
	if slices.Contains(s.restorable, to.Name) {
		ok(t, err)
		if s.holds = maps.Clone(to.holds); got.State != s.state {
			t.Fatalf("a rollback left %s %s, want %s", s.Name, got.State, s.state)
		}
	} else if !api.HasCode(err, api.CodeInvalid) {
		t.Fatalf("a rollback to another sandbox's snapshot gave %v, want a refusal", err)
	}
	l.look(t, s)
}

func (l *lifecycle) DeleteSandbox(t *rapid.T) {
	s := draw(t, l.sandboxes)
	ok(t, s.Client.DeleteSandbox(l.ctx, s.id))
	l.sandboxes = without(l.sandboxes, s)
}

func (l *lifecycle) DeleteSnapshot(t *rapid.T) {
	s := draw(t, l.snapshots)
	ok(t, l.appliance.Client.DeleteSnapshot(l.ctx, s.id))
	l.snapshots = without(l.snapshots, s)
}

func (l *lifecycle) KillAppliance(*rapid.T) {
	l.appliance.Stop(l.test, syscall.SIGKILL)
	l.appliance.Launch(l.test)
}
