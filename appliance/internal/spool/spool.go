// Package spool takes a host's audit entries and network events to a fleet's
// database, in order and once. While the database does not take them, they wait
// in the data directory.
package spool

import (
	"cmp"
	"context"
	"errors"
	"log/slog"
	"sync"
	"time"

	"github.com/google/uuid"

	"github.com/ingle-sh/ingle/appliance/internal/bell"
	"github.com/ingle-sh/ingle/appliance/internal/store"
)

const (
	defaultMaxBytes = 512 << 20
	// patience is how long a batch waits for the database before it goes to disk.
	patience = time.Second
	// flushLimit is how long anyone waits for what is on disk to be written.
	flushLimit = 3 * time.Second
	retryDelay = time.Second
)

var errFull = errors.New("the database cannot be written, and the spool is full")

// Config is what a Spool needs.
type Config struct {
	// Dir is the spool's own.
	Dir string
	// MaxBytes is the most that waits on disk. Zero means 512 MiB.
	MaxBytes int64
	HostID   string
	Store    *store.Store
	Log      *slog.Logger
}

// Spool is safe for concurrent use. Outside a fleet there is none.
type Spool struct {
	Config
	write func(context.Context, store.Batch) error

	life     context.Context
	stop     context.CancelFunc
	draining sync.WaitGroup
	wake     bell.Bell

	putting sync.Mutex // keeps batches in order
	next    int64      // the number of the next file

	mu sync.Mutex
	// waiting is oldest first. While it has any, only the drain writes to the database.
	waiting []file
	bytes   int64
	// tried is closed and replaced after each attempt of the drain, and failure is how that went.
	tried   chan struct{}
	failure error
}

// Open returns a Spool, which first writes what the last one left and works
// until Close. It returns nil outside a fleet.
func Open(config Config) (*Spool, error) {
	if !config.Store.Shared() {
		return nil, nil
	}
	return open(config, func(ctx context.Context, b store.Batch) error { return config.Store.AppendBatch(ctx, config.HostID, b) })
}

func open(config Config, write func(context.Context, store.Batch) error) (*Spool, error) {
	config.MaxBytes = cmp.Or(config.MaxBytes, defaultMaxBytes)
	s := &Spool{Config: config, write: write, wake: bell.New(), tried: make(chan struct{})}
	var err error
	if s.waiting, err = list(s.Dir); err != nil {
		return nil, err
	}
	for _, f := range s.waiting {
		s.bytes, s.next = s.bytes+f.bytes, f.number+1
	}
	s.life, s.stop = context.WithCancel(context.Background())
	s.draining.Go(s.keepDraining)
	return s, nil
}

// Close writes what it soon can, and leaves the rest to the next Open. s may be nil.
func (s *Spool) Close() {
	if s != nil {
		_ = s.Flush(s.life) // the drain logs its failure
		s.stop()
		s.draining.Wait()
	}
}

// Put returns once a batch is in the database or on disk, which takes about a
// second at most. After an error none of it will be written. The spool keeps
// what the batch refers to.
func (s *Spool) Put(b store.Batch) error {
	s.putting.Lock()
	defer s.putting.Unlock()
	b.ID = uuid.NewString()
	s.mu.Lock()
	first, room := len(s.waiting) == 0, s.MaxBytes-s.bytes
	s.mu.Unlock()
	if first {
		ctx, cancel := context.WithTimeout(s.life, patience)
		defer cancel()
		if s.write(ctx, b) == nil {
			return nil
		}
	}
	f, err := save(s.Dir, s.next, b, room)
	if err != nil {
		if !first {
			return err
		}
		// The database may have it after all, so it must not come back under another ID.
		f = file{number: s.next, unsaved: &b}
	}
	s.next++
	s.mu.Lock()
	defer s.mu.Unlock()
	s.waiting, s.bytes = append(s.waiting, f), s.bytes+f.bytes
	// The drain may have finished while this batch was being saved.
	if len(s.waiting) == 1 {
		s.wake.Ring()
	}
	return nil
}

// Crowded reports whether the room that is left should be kept from what guests can produce at will. s may be nil.
func (s *Spool) Crowded() bool {
	if s == nil {
		return false
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.bytes >= s.MaxBytes/4*3
}

// Flush returns nil once all that was put is in the database. It gives up at a
// failure, or after a few seconds. s may be nil.
func (s *Spool) Flush(ctx context.Context) error {
	if s == nil {
		return nil
	}
	ctx, cancel := context.WithTimeout(ctx, flushLimit)
	defer cancel()
	s.mu.Lock()
	defer s.mu.Unlock()
	if len(s.waiting) == 0 {
		return nil
	}
	for last := s.waiting[len(s.waiting)-1].number; len(s.waiting) > 0 && s.waiting[0].number <= last; {
		tried := s.tried
		s.mu.Unlock()
		select {
		case <-tried:
		case <-ctx.Done():
		}
		s.mu.Lock()
		if err := errors.Join(ctx.Err(), s.failure); err != nil {
			return err
		}
	}
	return nil
}

func (s *Spool) keepDraining() {
	for troubled := false; ; {
		var retry <-chan time.Time
		switch more, err := s.drainOne(); {
		case s.life.Err() != nil:
			return
		case err != nil:
			if !troubled {
				s.Log.Warn("the database takes no audit entries or network events; they wait on disk", "dir", s.Dir, "error", err)
			}
			troubled, retry = true, time.After(retryDelay)
		case more:
			continue
		case troubled:
			s.Log.Info("the audit entries and network events that waited on disk have been written")
			troubled = false
		}
		select {
		case <-s.life.Done():
			return
		case <-s.wake:
		case <-retry:
		}
	}
}

// drainOne writes the oldest batch, and reports whether there was one.
func (s *Spool) drainOne() (bool, error) {
	s.mu.Lock()
	if len(s.waiting) == 0 {
		s.mu.Unlock()
		return false, nil
	}
	f := s.waiting[0]
	s.mu.Unlock()

	b, err := f.load()
	switch {
	case errors.Is(err, errDamaged):
		s.Log.Error("audit entries or network events were lost", "file", f.path, "error", err)
		err = f.remove()
	case err == nil:
		if err = s.write(s.life, b); err == nil {
			// The database recognizes only the last batch, so this must be gone before the next.
			err = f.remove()
		}
	}

	s.mu.Lock()
	defer s.mu.Unlock()
	if s.failure = err; err == nil {
		s.waiting[0] = file{}
		s.waiting, s.bytes = s.waiting[1:], s.bytes-f.bytes
	}
	close(s.tried)
	s.tried = make(chan struct{})
	return true, err
}
