package keylock

import (
	"context"
	"errors"
	"sync"
	"testing"
)

func TestKeysExcludeOnlyThemselvesAndLeaveNothing(t *testing.T) {
	var s Set
	unlock, err := s.Lock(t.Context(), "held")
	if err != nil {
		t.Fatal(err)
	}
	count := 0
	var workers sync.WaitGroup
	for range 50 {
		workers.Go(func() {
			if unlock, err := s.Lock(t.Context(), "other"); err == nil {
				count++
				unlock()
			}
		})
	}
	workers.Wait()
	ended, cancel := context.WithCancel(t.Context())
	cancel()
	_, err = s.Lock(ended, "held")
	unlock()
	if count != 50 || !errors.Is(err, context.Canceled) || len(s.locks) != 0 {
		t.Errorf("count %d, error %v, %d locks left", count, err, len(s.locks))
	}
}
