package spool

import (
	"bytes"
	"context"
	"errors"
	"log/slog"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/ingle-sh/ingle/appliance/internal/store"
)

// rig is a spool on a database that hangs for 5 seconds and fails while it is down.
type rig struct {
	*Spool
	t   *testing.T
	dir string
	log bytes.Buffer

	mu      sync.Mutex
	down    bool
	written []int64
}

func newRig(t *testing.T) *rig {
	r := &rig{t: t, dir: t.TempDir(), down: true}
	r.start()
	t.Cleanup(func() { r.Close() })
	return r
}

func (r *rig) start() {
	var err error
	r.Spool, err = open(Config{Dir: r.dir, MaxBytes: 4 * blockBytes, Log: slog.New(slog.NewTextHandler(&r.log, nil))}, func(ctx context.Context, b store.Batch) error {
		r.mu.Lock()
		down := r.down
		if !down {
			r.written = append(r.written, b.NetworkKept)
		}
		r.mu.Unlock()
		if !down {
			return nil
		}
		select {
		case <-ctx.Done():
		case <-time.After(5 * time.Second):
		}
		return errors.New("no database")
	})
	if err != nil {
		r.t.Fatal(err)
	}
}

func (r *rig) put(numbers ...int64) {
	r.t.Helper()
	for _, number := range numbers {
		if err := r.Put(store.Batch{NetworkKept: number}); err != nil {
			r.t.Fatal(err)
		}
	}
}

func (r *rig) recover(want ...int64) {
	r.t.Helper()
	r.mu.Lock()
	r.down = false
	r.mu.Unlock()
	time.Sleep(10 * time.Second)
	synctest.Wait()
	err := r.Flush(r.t.Context())
	if left, _ := os.ReadDir(r.dir); err != nil || !slices.Equal(r.written, want) || len(left) > 0 || r.Crowded() {
		r.t.Errorf("wrote %v, want %v; left %v; %v", r.written, want, left, err)
	}
}

func TestAnOutageIsBoundedQuietAndOutlastsARestart(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		r, start := newRig(t), time.Now()
		r.put(1, 2)
		if waited := time.Since(start); waited != patience || r.Crowded() || r.Flush(t.Context()) == nil {
			t.Errorf("waited %v; crowded: %t", waited, r.Crowded())
		}
		time.Sleep(10 * time.Minute)
		r.Close()
		if lines := strings.Count(r.log.String(), "\n"); lines != 1 {
			t.Errorf("logged %s", &r.log)
		}
		r.start()
		r.put(3, 4)
		if err := r.Put(store.Batch{}); !errors.Is(err, errFull) || !r.Crowded() {
			t.Errorf("beyond the bound: %v; crowded: %t", err, r.Crowded())
		}
		r.recover(1, 2, 3, 4)
		r.put(5)
		r.recover(1, 2, 3, 4, 5)
	})
}

func TestABatchSavedAsTheDrainEndsIsWritten(t *testing.T) {
	outcomes := make(chan error, 1)
	s, err := open(Config{Dir: t.TempDir(), Log: slog.New(slog.DiscardHandler)}, func(_ context.Context, b store.Batch) error {
		if b.NetworkKept == 1 {
			return <-outcomes
		}
		return nil
	})
	if err != nil {
		t.Fatal(err)
	}
	defer s.Close()
	// The drain writes the first batch while the second is on its way to the disk.
	for range 20 {
		outcomes <- errors.New("no database")
		first := s.Put(store.Batch{NetworkKept: 1})
		outcomes <- nil
		if err := errors.Join(first, s.Put(store.Batch{Audit: make([]*store.AuditEntry, 50_000)}), s.Flush(t.Context())); err != nil {
			t.Fatal(err)
		}
	}
}

func TestADamagedFileCostsOnlyItself(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		r := newRig(t)
		r.put(1, 2, 3)
		if err := os.Truncate(filepath.Join(r.dir, "0000000000000001.v1.json"), 5); err != nil {
			t.Fatal(err)
		}
		if r.recover(1, 3); !strings.Contains(r.log.String(), "were lost") {
			t.Errorf("logged %s", &r.log)
		}
	})
}

func TestABatchInDoubtIsKeptWithoutADisk(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		r := newRig(t)
		if err := os.Remove(r.dir); err != nil {
			t.Fatal(err)
		}
		if r.put(1); r.Put(store.Batch{}) == nil {
			t.Error("a second batch was taken")
		}
		r.recover(1)
	})
}

func TestANewerFormatIsRefused(t *testing.T) {
	dir := t.TempDir()
	if err := os.WriteFile(filepath.Join(dir, "0000000000000007.v2.json"), nil, 0o600); err != nil {
		t.Fatal(err)
	}
	if _, err := open(Config{Dir: dir}, nil); err == nil || !strings.Contains(err.Error(), "newer release") {
		t.Errorf("got %v", err)
	}
}
