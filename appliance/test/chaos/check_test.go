package chaos

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"sync"
	"testing"
	"time"

	"github.com/ingle-sh/ingle/appliance/api"
	"github.com/ingle-sh/ingle/appliance/test/harness"
)

// check holds the appliance and the host to the model, and settles its doubts.
func (r *run) check(t *testing.T) error {
	ctx, cancel := context.WithTimeout(t.Context(), harness.Patience)
	defer cancel()
	var all []*sandbox
	for _, w := range r.workers {
		for _, s := range slices.Clone(w.sandboxes) {
			exists, err := r.settle(ctx, t, s)
			if err != nil {
				return s.blame(err)
			}
			if !exists {
				w.forget(s)
			}
		}
		all = append(all, w.sandboxes...)
	}
	if err := r.checkLists(ctx, all); err != nil {
		return err
	}
	if err := awaitNoLeaks(t, r.Appliance, &r.cgroups); err != nil {
		return err
	}
	failures := make([]error, len(all))
	var looking sync.WaitGroup
	for i, s := range all {
		looking.Go(func() { failures[i] = s.blame(r.checkContents(ctx, s)) })
	}
	looking.Wait()
	return errors.Join(failures...)
}

// settle waits for a sandbox to reach, by itself, a state that the model allows.
func (r *run) settle(ctx context.Context, t *testing.T, s *sandbox) (exists bool, err error) {
	for ; ; time.Sleep(20 * time.Millisecond) {
		// Until the appliance notices a kill, it reports the sandbox as running.
		revived := !r.struck(s) || slices.ContainsFunc(harness.VMMProcesses(t, s.id), func(pid int) bool { return pid != r.fault.Load().pid })
		got, err := r.Client.GetSandbox(ctx, s.Name)
		if api.HasCode(err, api.CodeNotFound) && s.doubtful {
			return false, nil
		}
		if err != nil {
			return false, fmt.Errorf("it is lost, or has not become one of %v: %w", s.states, err)
		}
		if s.id == "" {
			s.id = got.ID
			r.cgroups.Store(s.id, nil)
			continue
		}
		allowed := slices.Contains(s.states, got.State)
		switch {
		case !got.State.Settled(), got.State == running && !revived, got.State == stopped && !allowed && r.struck(s):
			continue
		case !allowed:
			// The model still knows its contents, so the run fails but goes on.
			t.Errorf("round %d: %v", r.round, s.blame(fmt.Errorf("it is %s (%s), want one of %v", got.State, got.StatusMessage, s.states)))
		}
		if got.State == api.SandboxFailed {
			return false, r.Client.DeleteSandbox(ctx, s.id)
		}
		if s.doubtful = false; r.struck(s) {
			s.contents.allow(Marker, absent)
			s.history = append(s.history, fmt.Sprintf("round %d: its VMM was killed", r.round))
		}
		return true, nil
	}
}

// checkLists checks that the appliance has the model's sandboxes and snapshots, and no others.
func (r *run) checkLists(ctx context.Context, all []*sandbox) error {
	sandboxes, err := r.Client.ListSandboxes(ctx, api.SandboxFilter{})
	if err != nil {
		return err
	}
	for _, got := range sandboxes {
		if !slices.ContainsFunc(all, func(s *sandbox) bool { return s.id == got.ID }) {
			return fmt.Errorf("sandbox %s is %s, and should not exist", got.Name, got.State)
		}
	}
	listed, err := r.Client.ListSnapshots(ctx, "")
	if err != nil {
		return err
	}
	for _, s := range slices.Clone(r.snapshots) {
		i := slices.IndexFunc(listed, func(got api.Snapshot) bool { return got.Name == s.name })
		switch {
		case i >= 0:
			s.doubtful, listed = false, slices.Delete(listed, i, i+1)
		case s.doubtful:
			r.drop(s)
		default:
			return fmt.Errorf("snapshot %s is lost", s.name)
		}
	}
	if len(listed) > 0 {
		return fmt.Errorf("snapshot %s should not exist", listed[0].Name)
	}
	return nil
}

// checkContents leaves the sandbox running, with a marker.
func (r *run) checkContents(ctx context.Context, s *sandbox) error {
	seen, err := s.Look(ctx)
	if err != nil {
		return fmt.Errorf("it is stuck: %w", err)
	}
	s.is(running)
	if s.contents, err = s.contents.narrow(seen); err != nil || seen[Marker] != absent {
		return err
	}
	token := r.unique("m")
	s.contents.set(Marker, token)
	return s.StartMarker(ctx, token)
}

// finish forks each snapshot that is left, deletes everything, and checks that nothing remains.
func (r *run) finish(t *testing.T) error {
	ctx, cancel := context.WithTimeout(t.Context(), harness.Patience)
	defer cancel()
	r.fault.Store(&fault{})
	for _, w := range r.workers {
		for len(w.sandboxes) > 0 {
			if err := w.deleteSandbox(ctx, w.sandboxes[0]); err != nil {
				return err
			}
		}
	}
	for w := r.workers[0]; len(r.snapshots) > 0; {
		from, s := r.snapshots[0], w.newSandbox()
		s.contents = from.contents.clone()
		if err := w.bringUp(ctx, s, api.SandboxSpec{FromSnapshot: from.name}); err != nil {
			return s.blame(err)
		}
		if err := errors.Join(w.restored(ctx, s, from), w.deleteSandbox(ctx, s), r.Client.DeleteSnapshot(ctx, from.name)); err != nil {
			return s.blame(err)
		}
		r.drop(from)
	}
	return r.check(t)
}
