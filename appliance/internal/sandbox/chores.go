package sandbox

import (
	"context"
	"errors"
	"time"

	"github.com/ingle-sh/ingle/appliance/api"
	"github.com/ingle-sh/ingle/appliance/internal/bell"
	"github.com/ingle-sh/ingle/appliance/internal/store"
)

const (
	// lookEvery is how often a host looks for the work that nothing has told it of.
	lookEvery    = 30 * time.Second
	collectEvery = 15 * time.Minute
)

// startChores starts the work that warm pools, a bucket and a fleet need in the background.
func (s *Service) startChores() {
	s.keepPools()
	if s.Parcels != nil {
		s.uploader.due.Ring()
		s.repeat("start uploads", lookEvery, s.uploader.due, s.startUploads)
		s.repeat("clear away files", lookEvery, s.straysDue, func(ctx context.Context) error {
			return errors.Join(s.clearStrays(ctx), s.sweepFetched(ctx))
		})
		s.repeat("collect the bucket's garbage", collectEvery, nil, func(ctx context.Context) (err error) {
			if s.Fleet.IsSteward() {
				_, err = s.Collect(ctx)
			}
			return err
		})
	}
	if s.Parcels != nil && s.EvictAfter > 0 {
		s.repeat("evict files", min(max(s.EvictAfter/4, time.Second), 5*time.Minute), nil, func(ctx context.Context) error {
			return s.evict(ctx, store.Now().Add(-s.EvictAfter))
		})
	}
	if s.Fleet.Shared() {
		s.repeat("fence guests", fenceEvery, nil, s.checkFences())
		s.repeat("move sandboxes away", time.Second, nil, s.moveAway)
		s.repeat("take over lost hosts' sandboxes", time.Second, nil, s.rescue)
	}
}

// repeat does a chore at an interval, and when a bell rings, until the service closes.
func (s *Service) repeat(what string, every time.Duration, due bell.Bell, chore func(context.Context) error) {
	if s.enter() != nil {
		return
	}
	go func() {
		defer s.work.Done()
		var loggedAt time.Time
		for wait := every; ; {
			select {
			case <-s.life.Done():
				return
			case <-time.After(wait):
			case <-due:
			}
			err := chore(s.life)
			// The lease's renewal reports an outage of the database.
			if wait = every; store.IsUnavailable(err) {
				wait = min(every, 2*time.Second)
			} else if err != nil && s.life.Err() == nil && time.Since(loggedAt) > retryAfter {
				s.Log.Error(what, "error", err)
				loggedAt = time.Now()
			}
		}
	}()
}

// overtaken reports whether work failed only because its sandbox or snapshot has gone elsewhere.
func overtaken(err error) bool {
	return errors.Is(err, ErrMoved) || errors.Is(err, store.ErrHostChanged) || api.HasCode(err, api.CodeNotFound)
}

func unlessOvertaken(err error) error {
	if overtaken(err) {
		return nil
	}
	return err
}
