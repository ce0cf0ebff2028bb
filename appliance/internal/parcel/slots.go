package parcel

import (
	"context"
	"errors"
	"sync"

	"github.com/ingle-sh/ingle/appliance/internal/bucket"
)

// slots bounds one kind of work across all calls, which take turns.
type slots struct {
	taken chan struct{}

	mu sync.Mutex
	// calm ends when work finds the bucket unreachable, so that those who wait need not each find that out in turn.
	calm  context.Context
	alarm context.CancelCauseFunc
}

func newSlots(n int) *slots {
	s := &slots{taken: make(chan struct{}, n)}
	s.calm, s.alarm = context.WithCancelCause(context.Background())
	return s
}

// each does work for every item, as many at once as there are free slots. It stops at the first failure, and returns that.
func each[T any](ctx context.Context, s *slots, items []T, work func(context.Context, T) error) error {
	ctx, fail := s.watch(ctx)
	defer fail(nil)
	var running sync.WaitGroup
	for _, item := range items {
		if s.take(ctx) != nil {
			break
		}
		running.Go(func() {
			defer s.give()
			if err := work(ctx, item); err != nil && ctx.Err() == nil {
				fail(err)
				s.warn(err)
			}
		})
	}
	running.Wait()
	return context.Cause(ctx)
}

// watch returns a context that also ends when any work finds the bucket unreachable.
func (s *slots) watch(ctx context.Context) (context.Context, context.CancelCauseFunc) {
	s.mu.Lock()
	calm := s.calm
	s.mu.Unlock()
	ctx, cancel := context.WithCancelCause(ctx)
	stop := context.AfterFunc(calm, func() { cancel(context.Cause(calm)) })
	return ctx, func(cause error) { stop(); cancel(cause) }
}

func (s *slots) take(ctx context.Context) error {
	if ctx.Err() != nil {
		return context.Cause(ctx)
	}
	select {
	case s.taken <- struct{}{}:
		return nil
	case <-ctx.Done():
		return context.Cause(ctx)
	}
}

func (s *slots) give() { <-s.taken }

func (s *slots) warn(err error) {
	if !errors.Is(err, bucket.ErrUnreachable) {
		return
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	// The error itself names an object, which may be another team's.
	s.alarm(bucket.ErrUnreachable)
	s.calm, s.alarm = context.WithCancelCause(context.Background())
}
