package sandbox

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/google/uuid"

	"github.com/ingle-sh/ingle/appliance/api"
	"github.com/ingle-sh/ingle/appliance/internal/fleet"
	"github.com/ingle-sh/ingle/appliance/internal/store"
)

// rescue gives the sandboxes of lost hosts to others. It changes only records:
// each new host fetches and wakes its own when they are due.
func (s *Service) rescue(ctx context.Context) error {
	if !s.Fleet.IsSteward() {
		return nil
	}
	stranded, err := s.Store.Stranded(ctx)
	for _, r := range stranded {
		if !s.Fleet.IsSteward() {
			break
		}
		if failure := unlessOvertaken(s.takeOver(ctx, r)); failure != nil {
			err = errors.Join(err, fmt.Errorf("sandbox %s: %w", r.Name, failure))
		}
	}
	return err
}

// holdsNoWork reports whether a sandbox's files are of no use to anyone.
func holdsNoWork(r *store.Sandbox) bool {
	return r.State == api.SandboxCreating || r.State == api.SandboxFailed || r.State == api.SandboxDeleting
}

func wantsToRun(r *store.Sandbox) bool {
	return !r.WakeAt.IsZero() || r.State == api.SandboxRunning || r.State == api.SandboxResuming || r.State == api.SandboxRestarting
}

func (s *Service) takeOver(ctx context.Context, seen *store.Sandbox) error {
	lost, err := s.Store.PastOrPresentHost(ctx, seen.HostID)
	if err != nil || lost.Live {
		return err
	}
	points, err := s.savepoints(ctx, seen)
	if err != nil {
		return err
	}
	if holdsNoWork(seen) {
		points = nil
	} else if len(points) == 0 && !lost.Removed {
		return nil // its host may yet come back
	}
	to, err := s.refuge(ctx, seen, points, lost)
	if err != nil {
		return err
	}
	r, err := s.Store.Transfer(ctx, s.HostID, seen, to.ID, func(r *store.Sandbox) (*store.NewerState, error) {
		if !r.UpdatedAt.Equal(seen.UpdatedAt) {
			return nil, store.ErrHostChanged
		}
		return s.leaveLost(r, lost, points), nil
	})
	if err != nil {
		return err
	}
	s.Log.WarnContext(ctx, "gave a lost host's sandbox to another", "sandbox", r.Name, "from", lost.Name, "to", to.Name, "message", r.Message)
	event := relocated(r)
	if len(points) > 0 && !seen.Uploaded {
		event = recovered(r)
	}
	s.Audit.Record(ctx, subjectOf(r), event)
	return nil
}

// refuge chooses a host for a lost host's sandbox. It gives up the sandbox's memory
// only if that is to run and fail over, or its host has been removed.
func (s *Service) refuge(ctx context.Context, r *store.Sandbox, points []savepoint, lost *store.Host) (*store.Host, error) {
	need := fleet.Need{Except: lost.ID}
	if len(points) > 0 {
		need.Labels, need.Memory, need.Root = r.HostLabels, points[0].VMM, points[0].Origin.RootSHA256
		if wantsToRun(r) {
			need.Size = points[0].Size
		}
	}
	hosts, err := s.Fleet.Place(ctx, need)
	if err != nil && (lost.Removed || r.Controls.Failover && wantsToRun(r)) {
		need.Memory = store.VMM{}
		hosts, err = s.Fleet.Place(ctx, need)
	}
	if err != nil && lost.Removed {
		// It does not run on a host that lacks its labels, but it can be changed or deleted there.
		hosts, err = s.Fleet.Place(ctx, fleet.Need{Except: lost.ID})
	}
	if err != nil {
		return nil, err
	}
	return hosts[0], nil
}

// leaveLost makes r a record of what is left of the sandbox without its host,
// and returns what that host is to keep if it comes back.
func (s *Service) leaveLost(r *store.Sandbox, lost *store.Host, points []savepoint) (newer *store.NewerState) {
	before, now, ranUntil := *r, store.Now(), r.UpdatedAt
	if !r.MeteredAt.IsZero() && lost.SeenAt.After(ranUntil) {
		ranUntil = lost.SeenAt
	}
	r.Usage = s.Rates.usage(&before, ranUntil)
	r.MeteredAt, r.RetryAt, r.CheckpointedAfter = time.Time{}, time.Time{}, r.Usage.RunSeconds
	if !r.Uploaded && !holdsNoWork(r) {
		newer = &store.NewerState{SnapshotID: uuid.NewString(), Source: sourceOf(r), AgentKeys: r.AgentKeys, Incoming: r.Incoming, FromHost: lost.Name}
		newer.Source.HasMemory = r.State != api.SandboxStopped && r.State != api.SandboxRestarting
	}
	why := fmt.Sprintf("host %s was lost", lost.Name)
	switch {
	case r.Uploaded || r.State == api.SandboxFailed || r.State == api.SandboxDeleting:
	case len(points) > 0:
		goBack(r, points[0], api.Recovery{Cause: api.RecoveryHostLost, FromHost: lost.Name}, ranUntil, why)
		r.WakeAt = when(wantsToRun(&before), now)
		r.Relocating = !r.WakeAt.IsZero()
	default:
		r.State, r.Message = api.SandboxFailed, why+" before any of the sandbox had been uploaded"
		r.MemorySaved, r.AgentKeys, r.Incoming, r.Names, r.WakeAt = false, nil, false, nil, time.Time{}
	}
	r.Away = true
	followState(before.State, r)
	s.Rates.stamp(&before, r, now)
	return newer
}
