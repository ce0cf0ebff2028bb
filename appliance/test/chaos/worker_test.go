package chaos

import (
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"slices"

	"github.com/ingle-sh/ingle/appliance/api"
)

const (
	running = api.SandboxRunning
	paused  = api.SandboxPaused
	stopped = api.SandboxStopped
)

// A worker owns up to two sandboxes, and shares the snapshots with the others.
// Each operation widens the model before its call, and narrows it on success.
type worker struct {
	*run
	random    *rand.Rand
	sandboxes []*sandbox
}

type operation struct {
	name   string
	weight int
	do     func(*worker, context.Context, *sandbox) error
}

// errNotNow says that an operation had nothing to work on.
var errNotNow = errors.New("not now")

// A restart is rare because a cold boot costs as much as ten other operations.
var operations = []operation{
	{"upload", 30, (*worker).upload},
	{"fsync", 30, (*worker).fsync},
	{"write and pause", 22, (*worker).writeAndPause},
	{"write during a pause", 8, (*worker).writeDuringPause},
	{"pause", 8, (*worker).pause},
	{"resume", 8, (*worker).resume},
	{"restart", 1, (*worker).restart},
	{"write and snapshot", 14, (*worker).writeAndSnapshot},
	{"snapshot", 6, (*worker).snapshot},
	{"rollback", 30, (*worker).rollBack},
	{"fork of a sandbox", 6, (*worker).forkSandbox},
	{"delete a sandbox", 10, (*worker).deleteSandbox},
	{"delete a snapshot", 14, (*worker).deleteSnapshot},
}

// work does operations until the round's fault has been struck.
func (w *worker) work(ctx context.Context) error {
	for w.fault.Load() == nil {
		op, s := w.choose()
		err := op.do(w, ctx, s)
		if errors.Is(err, errNotNow) {
			continue
		}
		s.history = append(s.history, fmt.Sprintf("round %d: %s: %v", w.round, op.name, err))
		w.tally(op.name, err)
		if err != nil && !w.excused(s, err) {
			return s.blame(fmt.Errorf("%s failed without a fault to explain it: %w", op.name, err))
		}
	}
	return nil
}

func (w *worker) choose() (operation, *sandbox) {
	switch len(w.sandboxes) {
	case 0:
		s := w.newSandbox()
		if w.random.IntN(4) == 0 {
			return operation{name: "create", do: (*worker).create}, s
		}
		return operation{name: "fork of a snapshot", do: (*worker).forkSnapshot}, s
	case 2:
		if w.random.IntN(2) == 0 {
			return operation{name: "delete a sandbox", do: (*worker).deleteSandbox}, w.sandboxes[0]
		}
	}
	total := 0
	for _, op := range operations {
		total += op.weight
	}
	i := 0
	for draw := w.random.IntN(total); draw >= operations[i].weight; i++ {
		draw -= operations[i].weight
	}
	return operations[i], w.sandboxes[w.random.IntN(len(w.sandboxes))]
}

func (w *worker) newSandbox() *sandbox {
	return &sandbox{Guest: Guest{Client: w.Client, Name: w.unique("box")}, contents: contents{{}}}
}

// waking runs a call that leaves the sandbox running.
func waking(s *sandbox, call func() error) error {
	s.mayBe(running)
	err := call()
	if err == nil {
		s.is(running)
	}
	return err
}

func (w *worker) acknowledge(s *sandbox, file, token string) {
	s.contents.set(file, Digest(token))
	w.writes.Add(1)
}

func (w *worker) upload(ctx context.Context, s *sandbox) error {
	file, token := fmt.Sprint("upload-", w.random.IntN(4)), w.unique("token")
	s.contents.allow(file, Digest(token))
	err := waking(s, func() error { return s.Upload(ctx, file, token) })
	if err == nil {
		w.acknowledge(s, file, token)
	}
	return err
}

// write makes a new file each time: a command whose caller is lost may run on.
func (w *worker) write(ctx context.Context, s *sandbox, how func(context.Context, string) error) (string, error) {
	file := w.unique("file")
	s.contents.allow(file, anything)
	return file, waking(s, func() error { return how(ctx, file) })
}

func (w *worker) fsync(ctx context.Context, s *sandbox) error {
	file, err := w.write(ctx, s, s.WriteSynced)
	if err == nil {
		w.acknowledge(s, file, file)
	}
	return err
}

func (w *worker) writeAndPause(ctx context.Context, s *sandbox) error {
	file, err := w.write(ctx, s, s.WriteCached)
	if err == nil {
		err = w.pause(ctx, s)
	}
	// A VMM that was killed between the two calls took the write with it.
	if err == nil && !w.struck(s) {
		w.acknowledge(s, file, file)
	}
	return err
}

func (w *worker) writeDuringPause(ctx context.Context, s *sandbox) error {
	file := w.unique("file")
	s.contents.allow(file, anything)
	s.mayBe(running, paused)
	written := make(chan error, 1)
	writeCtx, cancel := context.WithCancel(ctx)
	defer cancel()
	go func() { written <- s.WriteSynced(writeCtx, file) }()
	err := w.pause(ctx, s)
	s.mayBe(running)
	if err == nil {
		err = w.resume(ctx, s)
	}
	if err != nil {
		cancel() // or it would wait for a resume
	}
	if err = errors.Join(err, <-written); err == nil {
		w.acknowledge(s, file, file)
	}
	return err
}

func (w *worker) pause(ctx context.Context, s *sandbox) error {
	s.mayBe(paused)
	_, err := w.Client.PauseSandbox(ctx, s.Name)
	if w.struck(s) {
		s.mayBe(stopped)
	} else if err == nil && !slices.Contains(s.states, stopped) {
		s.is(paused)
	}
	return err
}

func (w *worker) resume(ctx context.Context, s *sandbox) error {
	return waking(s, func() error { return errOf(w.Client.ResumeSandbox(ctx, s.Name)) })
}

func (w *worker) restart(ctx context.Context, s *sandbox) error {
	s.contents.allow(Marker, absent)
	err := waking(s, func() error { return errOf(w.Client.RestartSandbox(ctx, s.Name)) })
	if err == nil {
		s.contents.set(Marker, absent)
	}
	return err
}

func (w *worker) writeAndSnapshot(ctx context.Context, s *sandbox) error {
	if w.full() {
		return errNotNow
	}
	file, err := w.write(ctx, s, s.WriteCached)
	if err != nil {
		return err
	}
	taken, err := w.take(ctx, s)
	if !w.struck(s) {
		taken.contents.set(file, Digest(file))
		if err == nil {
			w.acknowledge(s, file, file)
		}
	}
	w.share(taken)
	return err
}

func (w *worker) snapshot(ctx context.Context, s *sandbox) error {
	if w.full() {
		return errNotNow
	}
	taken, err := w.take(ctx, s)
	w.share(taken)
	return err
}

func (w *worker) take(ctx context.Context, s *sandbox) (*snapshot, error) {
	taken := &snapshot{name: w.unique("snap"), of: s, contents: s.contents.clone()}
	_, err := w.Client.CreateSnapshot(ctx, api.SnapshotSpec{Name: taken.name, Sandbox: s.Name})
	if taken.doubtful = err != nil; w.struck(s) {
		taken.contents.allow(Marker, absent)
	}
	return taken, err
}

func (w *worker) rollBack(ctx context.Context, s *sandbox) error {
	to := w.pick(w.random, func(c *snapshot) bool { return c.of == s || c == s.origin })
	if to == nil {
		return errNotNow
	}
	before, states := s.contents, s.states
	s.contents = slices.Concat(before, to.contents.clone())
	// One that is not running takes the snapshot's state, which may have no memory.
	withoutMemory := slices.ContainsFunc(to.contents, func(w world) bool { return slices.Contains(w.values(Marker), absent) })
	if !slices.Equal(states, []api.SandboxState{running}) {
		if s.mayBe(paused); withoutMemory {
			s.mayBe(stopped)
		}
	}
	_, err := w.Client.RollBackSandbox(ctx, s.Name, to.name)
	if w.struck(s) {
		s.mayBe(paused, stopped)
	}
	if w.overtaken(to, err) {
		s.contents, s.states = before, states
		return errNotNow
	}
	if err == nil {
		s.contents = to.contents.clone()
		err = w.restored(ctx, s, to)
	}
	return err
}

// restored checks a sandbox that has just been given a snapshot's content.
func (w *worker) restored(ctx context.Context, s *sandbox, from *snapshot) error {
	var seen map[string]string
	err := waking(s, func() (err error) {
		seen, err = s.Look(ctx)
		return err
	})
	if err != nil || w.struck(s) {
		return err
	}
	if s.contents, err = s.contents.narrow(seen); err != nil {
		return api.Errorf(api.CodeInternal, "it does not hold what snapshot %s did: %v", from.name, err)
	}
	w.mu.Lock()
	defer w.mu.Unlock()
	from.restored = true
	return nil
}

func (w *worker) create(ctx context.Context, s *sandbox) error {
	return w.bringUp(ctx, s, api.SandboxSpec{Template: w.template})
}

func (w *worker) forkSnapshot(ctx context.Context, s *sandbox) error {
	if s.origin = w.pick(w.random, func(*snapshot) bool { return true }); s.origin == nil {
		return errNotNow
	}
	s.contents = s.origin.contents.clone()
	err := w.bringUp(ctx, s, api.SandboxSpec{FromSnapshot: s.origin.name})
	if w.overtaken(s.origin, err) {
		w.forget(s)
		return errNotNow
	}
	if err != nil {
		return err
	}
	return w.restored(ctx, s, s.origin)
}

func (w *worker) forkSandbox(ctx context.Context, parent *sandbox) error {
	if len(w.sandboxes) > 1 {
		return errNotNow
	}
	s := w.newSandbox()
	s.contents, s.history = parent.contents.clone(), []string{"fork of " + parent.Name}
	err := w.bringUp(ctx, s, api.SandboxSpec{FromSandbox: parent.Name})
	if w.struck(parent) {
		s.contents.allow(Marker, absent)
	}
	if w.struck(s) {
		return errNotNow // the check settles what became of it
	}
	return err
}

func (w *worker) bringUp(ctx context.Context, s *sandbox, spec api.SandboxSpec) error {
	spec.Name, s.doubtful = s.Name, true
	s.is(running)
	w.sandboxes = append(w.sandboxes, s)
	created, err := w.Client.CreateSandbox(ctx, spec)
	if err != nil {
		return err
	}
	s.id, s.doubtful = created.ID, false
	w.cgroups.Store(s.id, nil)
	_, err = w.Client.WaitSandbox(ctx, s.id, nil)
	switch {
	case !w.struck(s):
	case spec.Template != "":
		s.mayBe(api.SandboxFailed)
	default:
		s.mayBe(paused) // a fork whose VMM dies before it has run keeps its memory
	}
	return err
}

func (w *worker) deleteSandbox(ctx context.Context, s *sandbox) error {
	s.doubtful = true
	err := w.Client.DeleteSandbox(ctx, s.Name)
	if err == nil {
		w.forget(s)
	}
	return err
}

func (w *worker) forget(s *sandbox) {
	w.sandboxes = slices.DeleteFunc(w.sandboxes, func(other *sandbox) bool { return other == s })
}

// deleteSnapshot spares those whose content is untested.
func (w *worker) deleteSnapshot(ctx context.Context, _ *sandbox) error {
	doomed := w.doom()
	if doomed == nil {
		return errNotNow
	}
	err := w.Client.DeleteSnapshot(ctx, doomed.name)
	if err == nil {
		w.drop(doomed)
	}
	return err
}

func errOf[T any](_ T, err error) error { return err }
