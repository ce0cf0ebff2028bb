package sandbox

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"reflect"
	"slices"
	"strings"
	"time"

	"github.com/ingle-sh/ingle/appliance/api"
	"github.com/ingle-sh/ingle/appliance/internal/egress"
	"github.com/ingle-sh/ingle/appliance/internal/store"
)

// checkDeclared checks the parts of a record that come from its spec alone.
func (s *Service) checkDeclared(r *store.Sandbox) error {
	return cmp.Or(
		api.CheckName(r.Name), api.CheckEnv("env", r.Env), api.CheckMetadata(r.Metadata), egress.CheckRules("egress.", r.Egress),
		r.Controls.Check(), s.checkCost(r.Controls.MaxCost), r.Workspace.Check(), api.CheckLogFiles(r.LogFiles),
		s.checkFailover(r.Controls), api.CheckHostLabels("host_labels", r.HostLabels),
	)
}

func (s *Service) checkCost(limit float64) error {
	if limit > 0 && s.Rates == (Rates{}) {
		return api.Invalid("max_cost", "this appliance has no prices; use max_run_seconds, or have its operator set --cost-per-vcpu-hour or --cost-per-gib-hour")
	}
	return nil
}

func (s *Service) check(r *store.Sandbox) error {
	if err := cmp.Or(s.checkDeclared(r), r.Size.Check()); err != nil {
		return err
	}
	for _, variable := range slices.Sorted(maps.Keys(r.Secrets)) {
		if _, clash := r.Env[variable]; clash {
			return api.Invalid(api.Key("env", variable), "is also in secrets; remove it from one of the two")
		}
	}
	return nil
}

// Update changes a sandbox in place. Only a change of its workspace can wake it.
func (s *Service) Update(ctx context.Context, team, ref string, update api.SandboxUpdate) (api.Sandbox, error) {
	reshapes := func(r *store.Sandbox) bool {
		size, version := r.Size, r.Origin.Version
		applySize(&size, update)
		store.Set(&version, update.TemplateVersion)
		return size != r.Size || version != r.Origin.Version
	}
	return s.reshape(ctx, team, ref, reshapes, func(ctx context.Context, r *store.Sandbox) error {
		before := *r
		if err := s.apply(ctx, r, update); err != nil {
			return err
		}
		if err := s.check(r); err != nil {
			return err
		}
		if !sameWorkspace(r.Workspace, before.Workspace) {
			if err := s.keepUploads(ctx, r); err != nil {
				return err
			}
			redeclare(&before, r)
		}
		// A move comes last, since what it leaves to do wakes nothing.
		if version := update.TemplateVersion; version != nil && *version != r.Origin.Version {
			return s.move(ctx, r, *version)
		}
		return nil
	})
}

// sameWorkspace compares workspaces as they are stored, where an empty list is no list.
func sameWorkspace(a, b api.Workspace) bool {
	first, _ := json.Marshal(a) // strings, numbers and booleans always encode
	second, _ := json.Marshal(b)
	return bytes.Equal(first, second)
}

// update makes a change to a copy of the record, checks it and puts it in
// force. The change replaces maps and never edits them.
func (s *Service) update(ctx context.Context, team, ref string, change func(context.Context, *store.Sandbox) error) (api.Sandbox, error) {
	return s.reshape(ctx, team, ref, func(*store.Sandbox) bool { return false }, change)
}

// reshape is update for a change that may need the sandbox's files.
func (s *Service) reshape(
	ctx context.Context, team, ref string, needsFiles func(*store.Sandbox) bool, change func(context.Context, *store.Sandbox) error,
) (api.Sandbox, error) {
	return s.transition(ctx, team, ref, func(ctx context.Context, o *owner) error {
		if needsFiles(o.record) {
			if err := o.bringBack(ctx); err != nil {
				return err
			}
		}
		defer func() {
			if err := s.uploads(o.record.ID).prune(o.record.Workspace.Files); err != nil {
				s.Log.Warn("remove the uploads that a sandbox no longer names", "sandbox", o.record.Name, "cause", err)
			}
		}()
		next := *o.record
		if err := change(ctx, &next); err != nil {
			return err
		}
		if err := s.check(&next); err != nil {
			return err
		}
		return o.replace(ctx, next)
	})
}

// replace records a changed record, and puts it in force.
func (o *owner) replace(ctx context.Context, next store.Sandbox) error {
	// A new size or root and the restart that it needs are recorded together.
	before, cause := o.record, ""
	if next.Origin.Moves != before.Origin.Moves {
		cause = fmt.Sprintf("was moved to version %d of its template", next.Origin.Version)
	} else if next.Size != before.Size {
		cause = "was resized"
	}
	if cause != "" && before.MemorySaved && before.Unflushed {
		return api.Errorf(api.CodeConflict, "this would drop the memory of sandbox %s, but %s; resume it first", before.Name, notFlushed)
	}
	if cause != "" && before.State == api.SandboxRunning {
		if err := o.admit(ctx, &next, next.Size); err != nil {
			return err
		}
		next.State, next.Message = api.SandboxRestarting, ""
	} else if cause != "" {
		next.State, next.Message, next.MemorySaved = api.SandboxStopped, "it "+cause, false
	}
	next.RetryAt = time.Time{}
	if next.Controls.Failover {
		o.lease()
	}
	// A host that has come back may have added to LastRecovery meanwhile.
	err := o.save(ctx, func(r *store.Sandbox) { next.LastRecovery = r.LastRecovery; *r = next })
	if o.followLease(); err != nil {
		o.capacity.follow(before)
		return err
	}
	if g := o.guest(); g != nil {
		g.subject.Store(new(subjectOf(&next)))
		g.link.Rebind(bindingsOf(o.record))
		if next.Controls.PauseWhenIdleSeconds != before.Controls.PauseWhenIdleSeconds {
			g.idle = idleness{}
		}
	}

	switch {
	case next.State == api.SandboxRestarting:
		return o.finishRestart(ctx)
	case cause != "":
		o.forgetProcesses(cause)
		return errors.Join(o.home.DropMemory(), o.home.TakeRoot(next.Origin.Moves))
	case next.State == api.SandboxRunning && (!reflect.DeepEqual(identityOf(before), identityOf(&next)) || next.Controls != before.Controls):
		// No command starts before the guest has taken it, so a guest that
		// does not answer now need not fail the update.
		if err := o.identify(ctx, answerTimeout); err != nil {
			o.Log.Warn("a guest has not taken its update yet", "sandbox", next.Name, "cause", err)
		}
	}
	return nil
}

func (s *Service) apply(ctx context.Context, r *store.Sandbox, update api.SandboxUpdate) (err error) {
	if update.DiskMiB != nil && *update.DiskMiB < r.Size.DiskMiB {
		return api.Invalid("disk_mib", "a disk cannot shrink; use %d or more, or create another sandbox", r.Size.DiskMiB)
	}
	if err := s.Store.SetOwner(ctx, r.TeamID, &r.Owned, update.Owner); err != nil {
		return err
	}
	if update.Template != nil && *update.Template != r.Template {
		t, err := s.Store.Templates.Resolve(ctx, r.TeamID, *update.Template, "template")
		if err != nil {
			return err
		}
		if t.ID != r.TemplateID {
			return api.Invalid("template", "is not the template that the sandbox came from; create another sandbox to use it")
		}
	}
	if ref := update.FromSnapshot; ref != nil && *ref != "" && *ref != r.FromSnapshot && !strings.EqualFold(*ref, r.SnapshotID) {
		from, err := s.Store.Snapshots.Resolve(ctx, r.TeamID, *ref, "from_snapshot")
		if err != nil {
			return err
		}
		if from.ID != r.SnapshotID {
			return api.Invalid("from_snapshot", "is not the snapshot that the sandbox came from; create another sandbox to use it")
		}
	}
	if update.EgressPolicies != nil {
		if r.Policies, err = s.Policies.Bind(ctx, r.TeamID, *update.EgressPolicies, r.Policies); err != nil {
			return err
		}
	}
	if update.Secrets != nil {
		if r.Secrets, err = s.Secrets.Bind(ctx, r.TeamID, *update.Secrets, r.Secrets); err != nil {
			return err
		}
	}
	if labels := update.HostLabels; labels != nil && !maps.Equal(*labels, r.HostLabels) {
		if err := cmp.Or(api.CheckHostLabels("host_labels", *labels), s.Fleet.CheckLabels(ctx, *labels)); err != nil {
			return err
		}
	}
	if update.Egress != nil {
		r.Egress = ownRules(update.Egress)
	}
	store.Set(&r.Name, update.Name)
	store.Set(&r.Template, update.Template)
	store.Set(&r.Env, update.Env)
	store.Set(&r.Metadata, update.Metadata)
	store.Set(&r.LogFiles, update.LogFiles)
	store.Set(&r.HostLabels, update.HostLabels)
	applySize(&r.Size, update)
	applyControls(&r.Controls, update)
	applyWorkspace(&r.Workspace, update)
	store.Set(&r.FromSnapshot, update.FromSnapshot)
	return nil
}

func applySize(size *api.Size, update api.SandboxUpdate) {
	store.Set(&size.VCPU, update.VCPU)
	store.Set(&size.MemoryMiB, update.MemoryMiB)
	store.Set(&size.DiskMiB, update.DiskMiB)
}

func applyControls(c *api.Controls, update api.SandboxUpdate) {
	store.Set(&c.PauseAfterSeconds, update.PauseAfterSeconds)
	store.Set(&c.PauseWhenIdleSeconds, update.PauseWhenIdleSeconds)
	store.Set(&c.DeleteAfterPausedSeconds, update.DeleteAfterPausedSeconds)
	store.Set(&c.MaxRunSeconds, update.MaxRunSeconds)
	store.Set(&c.MaxCost, update.MaxCost)
	store.Set(&c.CheckpointEverySeconds, update.CheckpointEverySeconds)
	store.Set(&c.CheckpointKeep, update.CheckpointKeep)
	store.Set(&c.Failover, update.Failover)
	store.Set(&c.DiskMiBPerSecond, update.DiskMiBPerSecond)
	store.Set(&c.NetworkMiBPerSecond, update.NetworkMiBPerSecond)
	store.Set(&c.MaxConnections, update.MaxConnections)
	store.Set(&c.MaxRequestsPerSecond, update.MaxRequestsPerSecond)
	store.Set(&c.DeletionProtection, update.DeletionProtection)
}

func applyWorkspace(w *api.Workspace, update api.SandboxUpdate) {
	store.Set(&w.Files, update.Files)
	store.Set(&w.SetupScript, update.SetupScript)
	store.Set(&w.SetupVersion, update.SetupVersion)
	store.Set(&w.SetupTimeoutSeconds, update.SetupTimeoutSeconds)
	store.Set(&w.StartCmd, update.StartCmd)
	store.Set(&w.ReadyCmd, update.ReadyCmd)
	store.Set(&w.ReadyTimeoutSeconds, update.ReadyTimeoutSeconds)
	store.Set(&w.DesiredState, update.DesiredState)
}
