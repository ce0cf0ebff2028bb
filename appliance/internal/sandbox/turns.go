package sandbox

import (
	"context"
	"runtime"
	"sync"
	"time"
)

// turnLease ends the turn of a guest that is slow or stuck, so that it cannot hold up the others.
const turnLease = 20 * time.Second

// turns bounds the restores, boots and saves in progress. In a burst they queue
// here, before any of their timeouts has started.
type turns chan struct{}

func newTurns() turns { return make(turns, max(2, runtime.NumCPU())) }

// run waits for a turn, and does work in it.
func (t turns) run(ctx context.Context, work func() error) error {
	select {
	case t <- struct{}{}:
	case <-ctx.Done():
		return context.Cause(ctx)
	}
	release := sync.OnceFunc(func() { <-t })
	defer release()
	defer time.AfterFunc(turnLease, release).Stop()
	return work()
}
