package sandbox

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"

	"golang.org/x/sync/errgroup"

	"github.com/ingle-sh/ingle/appliance/internal/store"
)

// relocations is how many sandboxes leave a host at a time.
const relocations = 4

// moveAway moves what does not belong on this host: sandboxes that run without their labels, and in a drain all.
func (s *Service) moveAway(ctx context.Context) (err error) {
	var leaving []*store.Sandbox
	draining := s.Fleet.Draining()
	if draining {
		leaving, err = s.Store.HostSandboxes(ctx, s.HostID)
	} else if s.drain.Store(nil); s.capacity.any(func(c claim) bool { return !s.Fleet.Has(c.labels) }) {
		leaving, err = s.Store.ActiveSandboxes(ctx, s.HostID)
		leaving = slices.DeleteFunc(leaving, func(r *store.Sandbox) bool { return s.Fleet.Has(r.HostLabels) })
	}
	if err != nil || s.stopping.Load() {
		return err
	}
	var moves errgroup.Group
	moves.SetLimit(relocations)
	for _, r := range leaving {
		moves.Go(func() error {
			if err := unlessOvertaken(s.relocate(ctx, r)); err != nil {
				return fmt.Errorf("sandbox %s stays: %w", r.Name, err)
			}
			return nil
		})
	}
	if err = moves.Wait(); draining {
		return s.reportDrain(ctx, len(leaving), err)
	}
	return err
}

// drainReport is how far a drain has got.
type drainReport struct {
	done    bool
	message string
}

// reportDrain ends a pass of a drain that began with some sandboxes here.
func (s *Service) reportDrain(ctx context.Context, sandboxes int, failure error) error {
	failure = cmp.Or(failure, s.evict(ctx, store.Now()))
	snapshots, err := s.snapshotsOnlyHere(ctx)
	builds, templatesErr := s.Templates.Backlog(ctx)
	if err := errors.Join(err, templatesErr); err != nil {
		return err
	}
	report := &drainReport{}
	switch bucket, _ := s.Bucket(ctx); { // it only adds to the message
	case failure != nil:
		report.message = failure.Error()
	case sandboxes > 0 || snapshots > 0 || builds > 0 || s.capacity.any(everyClaim):
		report.message = fmt.Sprintf("left to move or upload: %d sandboxes, %d snapshots, %d builds and archives", sandboxes, snapshots, builds)
		if bucket.StatusMessage != "" {
			report.message += "; the bucket fails: " + bucket.StatusMessage
		}
	default:
		report.done = true
	}
	s.drain.Store(report)
	return failure
}

// snapshotsOnlyHere counts those that are not uploaded, and the strays that are to become some.
func (s *Service) snapshotsOnlyHere(ctx context.Context) (int, error) {
	strays, straysErr := s.Store.Strays(ctx, s.HostID, "")
	strays = slices.DeleteFunc(strays, func(stray store.Stray) bool { return stray.Newer == nil })
	snapshots, _, err := s.Store.NotUploaded(ctx, s.HostID)
	return len(strays) + len(snapshots), errors.Join(straysErr, err)
}
