package sandbox

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/ingle-sh/ingle/appliance/api"
	"github.com/ingle-sh/ingle/appliance/internal/store"
)

// A fork and a rollback both make a sandbox's new files in its home's Next, and
// then record them as Incoming. From there on the change can only be finished.

// planFork copies a fork's source, and gives r what it inherits.
func (s *Service) planFork(ctx context.Context, r *store.Sandbox, spec api.SandboxSpec) (err error) {
	var source store.Source
	next := s.home(r.ID).Next()
	if spec.FromSnapshot != "" {
		var from *store.Snapshot
		if from, err = s.Store.Snapshots.Resolve(ctx, r.TeamID, spec.FromSnapshot, "from_snapshot"); err != nil {
			return err
		}
		r.SnapshotID, r.ParentID, source = from.ID, from.SandboxID, from.Source
		if err = s.admitFork(ctx, r, spec, source.Size, source.Origin); err == nil {
			_, err = s.copySnapshot(ctx, from, "from_snapshot", next)
		}
	} else {
		var from *store.Sandbox
		if from, err = s.Store.Sandboxes.Resolve(ctx, r.TeamID, spec.FromSandbox, "from_sandbox"); err != nil {
			return err
		}
		r.ParentID = from.ID
		_, err = s.own(ctx, r.TeamID, from.ID, func(ctx context.Context, o *owner) (err error) {
			copying := passage{action: api.ActionSnapshot, target: r.ID, since: time.Now()}
			if err = s.admitFork(ctx, r, spec, o.record.Size, o.record.Origin); err == nil {
				source, err = o.copyTo(ctx, next)
			}
			if err == nil {
				s.Audit.Record(ctx, subjectOf(o.record), copying.event(next.StoredBytes(), "copied for the fork "+r.Name))
			}
			return err
		})
	}
	r.TemplateID, r.Origin, r.Size, r.Incoming, r.Names = source.TemplateID, source.Origin, source.Size, true, source.Names
	r.Policies, r.Secrets, r.WakeAt = source.Policies, source.Secrets, store.Now()
	source.Applied.Files = nil // its own are placed whatever its source had
	inherit(r, source.Applied)
	if spec.Env == nil {
		r.Env = source.Env
	}
	if spec.Egress == nil {
		r.Egress = source.Egress
	}
	return err
}

// admitFork refuses what it can before a copy is made.
func (s *Service) admitFork(ctx context.Context, r *store.Sandbox, spec api.SandboxSpec, size api.Size, origin store.Origin) error {
	if spec.TemplateVersion != 0 && spec.TemplateVersion != origin.Version {
		return api.Invalid("template_version", "a fork has its source's version, %d; leave it out, and move the fork afterwards", origin.Version)
	}
	if err := checkForkSize(spec.Size, size); err != nil {
		return err
	}
	return s.admitNew(ctx, r, size)
}

func checkForkSize(asked, source api.Size) error {
	asked = asked.Or(source)
	for _, part := range []struct {
		field         string
		asked, source int
	}{{"vcpu", asked.VCPU, source.VCPU}, {"memory_mib", asked.MemoryMiB, source.MemoryMiB}, {"disk_mib", asked.DiskMiB, source.DiskMiB}} {
		if part.asked != part.source {
			return api.Invalid(part.field, "a fork has its source's size, %d; leave it out, and resize the fork afterwards", part.source)
		}
	}
	return nil
}

// RollBack takes a sandbox back to a snapshot.
func (s *Service) RollBack(ctx context.Context, team, ref string, req api.RollbackRequest) (api.Sandbox, error) {
	return s.transition(ctx, team, ref, func(ctx context.Context, o *owner) error {
		to, err := s.Store.Snapshots.Resolve(ctx, team, req.Snapshot, "snapshot")
		if err != nil {
			return err
		}
		if to.SandboxID != o.record.ID && to.ID != o.record.SnapshotID {
			return api.Invalid("snapshot", "%s is of another sandbox; choose one of this sandbox's, or create a sandbox from it", to.Name)
		}
		run := o.record.State == api.SandboxRunning || o.record.Relocating
		if run {
			if err := s.admit(ctx, o.record, to.Size); err != nil {
				return err
			}
		}
		began := time.Now()
		hasMemory, err := s.copySnapshot(ctx, to, "snapshot", o.home.Next())
		if err == nil {
			o.hearOut(ctx)
			o.passage = passage{action: api.ActionRollback, target: to.ID, since: began}
			err = o.save(ctx, func(r *store.Sandbox) {
				r.State, r.Message = api.SandboxRollingBack, "rolled back to snapshot "+to.Name
				r.Incoming, r.MemorySaved, r.Origin, r.Size = true, hasMemory, to.Origin, to.Size
				r.WakeAt, r.Away = when(run, store.Now()), false
				loseProcesses(r, "was rolled back")
				inherit(r, to.Applied)
			})
		}
		if err != nil {
			o.capacity.follow(o.record)
			return errors.Join(err, o.home.Next().Remove())
		}
		o.regainUploads(ctx)
		return o.receive(ctx)
	})
}

// receive puts a sandbox's Incoming files in place of its own, and runs it if it is due to wake.
func (o *owner) receive(ctx context.Context) error {
	o.forgetProcesses("was rolled back")
	if err := o.detach(); err != nil {
		return err
	}
	if err := o.home.Promote(); err != nil {
		return err
	}
	guest, err := o.home.Guest()
	if err != nil {
		return err
	}
	if err := o.saveNames(ctx, o.record.Names); err != nil {
		return err
	}
	run := !o.record.WakeAt.IsZero()
	err = o.save(ctx, func(r *store.Sandbox) {
		r.Incoming, r.Names, r.AgentKeys, r.GuestID = false, nil, nil, guest.ID()
		switch {
		case run:
			r.State, r.MemorySaved = api.SandboxResuming, true // a restore finds out if it is not
		case r.MemorySaved:
			r.State = api.SandboxPaused
		default:
			r.State = api.SandboxStopped
		}
	})
	if err != nil || !run {
		return err
	}
	if err := o.recovering(ctx, o.restore(ctx)); err != nil {
		return fmt.Errorf("start sandbox %s: %w", o.record.Name, err)
	}
	return nil
}
