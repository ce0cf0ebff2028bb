package bench

import (
	"errors"
	"os"
	"path/filepath"
	"testing"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/ingle-sh/ingle/appliance/api"
	"github.com/ingle-sh/ingle/appliance/internal/snapshot"
	"github.com/ingle-sh/ingle/appliance/test/harness"
	"github.com/ingle-sh/ingle/guest/protocol"
)

// identified is the variant whose floor gives the guest its identity and has its VMM ready, so that what is added is the host's work alone.
const identified = "identified"

func TestVMCreate(t *testing.T) {
	r := newRig(t)
	f, sb := r.floor(t), r.Sandbox(t, api.SandboxSpec{})
	identity := r.identityOf(t, sb)
	r.remove(t, sb.ID)
	samples := interleave(*runs,
		func() float64 { return r.timeCreate(t, api.SandboxSpec{}) },
		func() float64 { return f.timeCreate(t, nil) },
		func() float64 { return f.timeCreate(t, identity) })
	row("create", "", 1.15).report(t, samples[0], samples[1])
	row("create_"+identified, "", 0).report(t, samples[0], samples[2])
}

func TestVMCreateWarm(t *testing.T) {
	r := newRig(t)
	f, spec := r.floor(t), must(r.c.GetTemplate(t.Context(), r.Tiny(t)))(t).TemplateSpec
	spec.WarmPool = 1
	must(r.c.UpdateTemplate(t.Context(), spec.Name, spec))(t)
	awaitPool := func() {
		harness.Eventually(t, "the pool is full", func() bool { return must(r.c.GetTemplate(t.Context(), spec.Name))(t).WarmReady == 1 })
		lastStart.Store(time.Now().UnixNano())
	}
	row("create_warm", "", 0.25).compare(t,
		func() float64 { awaitPool(); return r.timeCreate(t, api.SandboxSpec{}) },
		func() float64 { awaitPool(); return f.timeCreate(t, nil) })
}

func TestVMResumeOnExt4(t *testing.T) { resume(t, "ext4") }
func TestVMResumeOnXFS(t *testing.T)  { resume(t, "xfs") }

func resume(t *testing.T, kind string) {
	r, ctx := newRigIn(t, mounted(t, kind)), t.Context()
	f, sb := r.floor(t), r.Sandbox(t, api.SandboxSpec{})
	identity := r.identityOf(t, sb)
	r.Sh(t, sb.ID, work)
	r.PutAway(t, sb.ID)
	restore := func(identity *protocol.Identity) float64 {
		b := f.prepare(t, sourceIn(t, snapshot.Home(filepath.Join(r.DataDir, "sandboxes", sb.ID))))
		defer b.remove(t)
		check(t, clone(b.disk(), b.from.disk))
		b.matchAppliance(t, identity)
		return timed(t, func() { check(t, b.restore(ctx, identity)) })
	}
	samples := interleave(*runs,
		func() float64 {
			defer r.PutAway(t, sb.ID)
			return timed(t, func() { check(t, r.answer(t, sb.ID)) })
		},
		func() float64 { return restore(nil) },
		func() float64 { return restore(identity) })
	row("resume", kind, 1.15).report(t, samples[0], samples[1])
	row("resume_"+identified, kind, 0).report(t, samples[0], samples[2])
}

// The merge and the hashing that follow a pause are on the path only here.
func TestVMResumeAtOnce(t *testing.T) {
	r, ctx := newRig(t), t.Context()
	f := r.floor(t)
	row("pause_and_resume", "", 0).compare(t, func() float64 {
		id := must(r.start(t, api.SandboxSpec{}))(t)
		defer r.remove(t, id)
		r.Sh(t, id, work)
		return timed(t, func() {
			must(r.c.PauseSandbox(ctx, id))(t)
			check(t, r.answer(t, id))
		})
	}, func() float64 {
		before, after := f.running(t), f.prepare(t, f.shape)
		defer before.remove(t)
		defer after.remove(t)
		must(before.run(ctx, "sh", "-c", work))(t)
		after.from.saved = before.saved()
		check(t, errors.Join(clone(before.saved().Memory, f.shape.saved.Memory), os.Link(before.disk(), after.disk())))
		return timed(t, func() { check(t, errors.Join(before.pause(ctx), after.restore(ctx, nil))) })
	})
}

func TestVMFork(t *testing.T) {
	const forks = 10
	r, ctx := newRig(t), t.Context()
	f := r.floor(t)
	parent, bareParent := r.Sandbox(t, api.SandboxSpec{}).ID, f.running(t)
	defer bareParent.remove(t)
	r.Sh(t, parent, work)
	must(bareParent.run(ctx, "sh", "-c", work))(t)
	atOnce := func(start func(i int) error) {
		var starts errgroup.Group
		for i := range forks {
			starts.Go(func() error { return start(i) })
		}
		check(t, starts.Wait())
	}

	row("fork", "", 1.25).compare(t, func() float64 {
		var taken *api.Snapshot
		var ids [forks]string
		took := timed(t, func() {
			taken = must(r.c.CreateSnapshot(ctx, api.SnapshotSpec{Sandbox: parent}))(t)
			atOnce(func(i int) (err error) {
				ids[i], err = r.start(t, api.SandboxSpec{FromSnapshot: taken.ID})
				return err
			})
		})
		for _, id := range ids {
			r.remove(t, id)
		}
		check(t, r.c.DeleteSnapshot(ctx, taken.ID))
		return took
	}, func() float64 {
		var taken source
		var guests [forks]*bare
		for i := range guests {
			guests[i] = f.prepare(t, source{})
			defer guests[i].remove(t)
		}
		took := timed(t, func() {
			taken = must(bareParent.snapshot(ctx))(t)
			atOnce(func(i int) error {
				guests[i].from = taken
				return guests[i].create(ctx, nil)
			})
		})
		// Firecracker's next diff holds only what has changed since this one.
		base := filepath.Join(bareParent.dir, "base")
		check(t, os.Rename(taken.saved.Memory, base))
		check(t, os.Remove(taken.disk))
		bareParent.from.saved.Memory = base
		return took
	})
}
