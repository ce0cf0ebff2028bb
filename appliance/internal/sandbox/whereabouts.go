package sandbox

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/ingle-sh/ingle/appliance/api"
	"github.com/ingle-sh/ingle/appliance/internal/parcel"
	"github.com/ingle-sh/ingle/appliance/internal/store"
)

// A sandbox's files are on its host, in the bucket, or both. Whatever is going
// to change them first brings them back, and then records that the bucket's are outdated.

// followFiles brings what a record says of the sandbox's files in line with a
// change to it. Every write by its owner goes through it.
func followFiles(before, r *store.Sandbox) error {
	reshaped := r.Incoming || r.Size != before.Size || r.Origin.Moves != before.Origin.Moves
	arrived := before.Away && !r.Away && !r.Incoming
	if !arrived && (reshaped || !down(r) || r.MemorySaved != before.MemorySaved) {
		r.Uploaded, r.Revision = false, r.Revision+1
	}
	if r.Away && !r.Uploaded && r.State != api.SandboxDeleting && r.State != api.SandboxFailed {
		return fmt.Errorf("sandbox %s cannot be changed without its files, which are in the bucket", r.Name)
	}
	prepared := before.Preparation.Running && !r.Preparation.Running
	r.CheckpointDue = r.Controls.Failover && (r.CheckpointDue || reshaped || prepared || !before.Controls.Failover)
	r.Relocating = r.Relocating && (r.State == api.SandboxResuming || !r.WakeAt.IsZero() && (down(r) || r.State == api.SandboxPausing))
	return nil
}

// savepoint is one of the uploads that a sandbox can go back to.
type savepoint struct {
	*store.Upload
	// checkpointID is empty for that of a pause.
	checkpointID string
}

// savepoints returns a sandbox's, newest first.
func (s *Service) savepoints(ctx context.Context, r *store.Sandbox) (found []savepoint, err error) {
	snapshots, err := s.Store.SnapshotsOf(ctx, r.ID)
	for _, checkpoint := range snapshots {
		if checkpoint.Checkpoint && checkpoint.Uploaded {
			found = append(found, savepoint{checkpoint.Upload, checkpoint.ID})
		}
	}
	isOwn := func(p savepoint) bool { return r.Upload != nil && p.Parcel.ID == r.Upload.Parcel.ID }
	if r.Upload != nil && !slices.ContainsFunc(found, isOwn) {
		found = append(found, savepoint{Upload: r.Upload})
	}
	slices.SortStableFunc(found, func(a, b savepoint) int { return b.SavedAt.Compare(a.SavedAt) })
	// What the sandbox is now comes first, whatever the hosts' clocks said.
	if i := slices.IndexFunc(found, isOwn); r.Uploaded && i > 0 {
		found = slices.Concat(found[i:i+1], found[:i], found[i+1:])
	}
	return found, err
}

// goBack makes r a record of the sandbox as it was at a savepoint.
func goBack(r *store.Sandbox, to savepoint, recovery api.Recovery, ranUntil time.Time, why string) {
	recovery.At, recovery.SavedAt, recovery.CheckpointID = store.Now(), to.SavedAt, to.checkpointID
	recovery.LostSeconds = max(0, ranUntil.Sub(to.SavedAt).Round(time.Millisecond).Seconds())
	r.LastRecovery, r.Upload, r.Uploaded, r.RecoveryPointAt, r.Revision = &recovery, to.Upload, true, to.SavedAt, r.Revision+1
	r.MemorySaved, r.Unflushed, r.Origin, r.Size = to.HasMemory, to.Unflushed, to.Origin, to.Size
	r.Incoming, r.Names, r.AgentKeys, r.CheckpointDue = false, nil, nil, r.Controls.Failover
	if r.State = api.SandboxPaused; !to.HasMemory {
		r.State = api.SandboxStopped
	}
	r.Message = fmt.Sprintf("went back to its state of %s, and lost %.0f seconds, because %s", to.SavedAt.Format(time.RFC3339), recovery.LostSeconds, why)
	loseProcesses(r, "went back to an earlier state")
	inherit(r, to.Applied)
	r.Preparation.SetupVersion = to.SetupVersion
}

func recovered(r *store.Sandbox) api.AuditEvent {
	return api.AuditEvent{Kind: api.AuditLifecycle, Action: api.ActionRecover, Target: r.LastRecovery.CheckpointID, State: r.State, Text: r.Message}
}

// needsFetching reports whether only the bucket has the sandbox's files.
func (o *owner) needsFetching() bool {
	return o.record.Uploaded && (o.record.Away || !o.home.HasDisk())
}

// bringBack fetches the sandbox's files, unless this host has them. If they are
// damaged it takes the sandbox back to its newest good checkpoint.
func (o *owner) bringBack(ctx context.Context) error {
	if !o.needsFetching() {
		return nil
	}
	if !o.record.Away {
		// The home may be about to hold an earlier state than the record's.
		if err := o.save(ctx, func(r *store.Sandbox) { r.Away = true }); err != nil {
			return err
		}
	}
	points, err := o.savepoints(ctx, o.record)
	if err != nil {
		return err
	}
	var damage error
	for _, point := range points {
		err := o.fetch(o.life, o.record.TeamID, point.Upload, o.home)
		if errors.Is(err, parcel.ErrDamaged) {
			o.Log.ErrorContext(ctx, "an upload is damaged", "sandbox", o.record.Name, "saved_at", point.SavedAt, "error", err)
			damage = cmp.Or(damage, err)
			continue
		}
		if err != nil {
			return fmt.Errorf("sandbox %s stays %s: %w", o.record.Name, o.record.State, err)
		}
		return o.arrive(ctx, points[0], point, damage)
	}
	return api.Errorf(api.CodeConflict, "sandbox %s stays %s: %v, and it has no good checkpoint to go back to. Put that object back, or roll the sandbox back to a snapshot",
		o.record.Name, o.record.State, damage)
}

// arrive records that the files of got are in the sandbox's home. damage says why those are not of wanted.
func (o *owner) arrive(ctx context.Context, wanted, got savepoint, damage error) error {
	recovery, ranUntil := api.Recovery{Cause: api.RecoveryDamaged, KeptSnapshotID: wanted.checkpointID}, wanted.SavedAt
	if last := o.record.LastRecovery; last != nil && last.SavedAt.Equal(wanted.SavedAt) {
		recovery.FromHost, ranUntil = last.FromHost, ranUntil.Add(time.Duration(last.LostSeconds*float64(time.Second)))
	}
	if damage != nil && wanted.checkpointID == "" {
		// It is kept from collection, since the bucket's own history may still have what it lacks.
		kept := snapshotFor(o.record, "damaged", sourceOf(o.record))
		kept.HasMemory, kept.VMM, kept.Whereabouts = wanted.HasMemory, wanted.VMM, store.Whereabouts{Upload: wanted.Upload, Uploaded: true, Away: true}
		if err := o.Store.Snapshots.Insert(ctx, kept, store.Claim{}); err != nil {
			return err
		}
		recovery.KeptSnapshotID = kept.ID
	}
	err := o.save(ctx, func(r *store.Sandbox) {
		if r.Away, r.RestedAt = false, store.Now(); damage != nil {
			goBack(r, got, recovery, ranUntil, damage.Error())
		}
	})
	if err != nil {
		return err
	}
	if damage != nil {
		o.forgetProcesses("went back to an earlier state")
		o.Audit.Record(ctx, subjectOf(o.record), recovered(o.record))
	}
	o.regainUploads(ctx)
	return nil
}

// regainUploads is for a sandbox that may have come from another host.
func (o *owner) regainUploads(ctx context.Context) {
	if err := o.keepUploads(ctx, o.record); err != nil {
		o.Log.WarnContext(ctx, "a sandbox's declared files cannot be placed again", "sandbox", o.record.Name, "cause", err)
	}
}
