// Package audit keeps each team's audit trail.
//
// Recording an entry only queues it. One goroutine writes the queue in batches
// and removes what is beyond the limits, and a read first writes what is queued.
// In a fleet the batches go through a spool, and one host does the removing.
package audit

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"maps"
	"slices"
	"sync"
	"time"

	"golang.org/x/sys/unix"
	"golang.org/x/time/rate"

	"github.com/ingle-sh/ingle/appliance/api"
	"github.com/ingle-sh/ingle/appliance/internal/bell"
	"github.com/ingle-sh/ingle/appliance/internal/spool"
	"github.com/ingle-sh/ingle/appliance/internal/store"
)

const (
	// An entry waits up to flushDelay to share a transaction with others.
	flushDelay = 200 * time.Millisecond
	// retryDelay is the wait after a write that failed.
	retryDelay = time.Second
	pruneEvery = time.Minute
	// In a fleet nothing tells a host of another's writes, so followers look for
	// them each followEvery, and the steward each stewardEvery.
	followEvery  = time.Second
	stewardEvery = 5 * time.Second
	// With queueBytes waiting, those who pass on what guests produce wait for the
	// disk, and with twice that, all do. If the disk takes nothing, they drop instead.
	queueBytes = 1 << 20
	// spareDiskBytes are left alone, so that the trail never takes the room
	// that the record of a sandbox's deletion needs.
	spareDiskBytes = 16 << 20
)

// Config is what a Trail needs.
type Config struct {
	Limits
	Store *store.Store
	// Dir is on the database's file system, unless there is a Spool.
	Dir string
	// A fleet needs these two. IsSteward reports whether this host is to remove what is beyond the limits.
	Spool     *spool.Spool
	IsSteward func() bool
	Log       *slog.Logger
	// Seen is told of each entry, and Lost of each that there was no room for. They may be nil.
	Seen func(api.AuditEvent)
	Lost func()
}

// Trail is the audit trails of all teams.
type Trail struct {
	Config
	freeBytes func() (int64, error)
	strangers *allowance
	// scans leaves some of the database's connections to other work.
	scans chan struct{}

	life    context.Context
	stop    context.CancelFunc
	writing sync.WaitGroup
	queued  bell.Bell
	// following ends when followers are to leave.
	following     context.Context
	stopFollowing context.CancelFunc

	flushing sync.Mutex // keeps batches in order
	pruning  sync.Mutex

	mu    sync.Mutex
	queue *batch
	// failing is true from a write that failed until one succeeds.
	failing bool
	// writingBytes is the size of the batch that is being written, which may come back.
	writingBytes int
	// unwritten is the lowest number of a batch that is not on disk.
	unwritten int64
	// written is closed and replaced after each write.
	written chan struct{}
}

// batch is what one transaction writes.
type batch struct {
	number   int64
	entries  []*store.AuditEntry
	bytes    int
	receipts map[string]int64
	// lost counts the entries for which there was no room.
	lost map[loss]int
}

type loss struct{ team, kind string }

func newBatch(number int64) *batch {
	return &batch{number: number, receipts: map[string]int64{}, lost: map[loss]int{}}
}

// Open returns a Trail, which works until Close.
func Open(config Config) *Trail {
	t := &Trail{
		Config: config, queue: newBatch(0), queued: bell.New(), written: make(chan struct{}), scans: make(chan struct{}, 2),
		strangers: &allowance{Limiter: rate.NewLimiter(strangersPerSecond, strangersBurst)},
		freeBytes: func() (int64, error) {
			var disk unix.Statfs_t
			err := unix.Statfs(config.Dir, &disk)
			return int64(disk.Bavail) * disk.Bsize, err
		},
	}
	t.life, t.stop = context.WithCancel(context.Background())
	t.following, t.stopFollowing = context.WithCancel(t.life)
	t.writing.Go(t.keepWriting)
	if t.Spool != nil {
		t.writing.Go(t.keepPruning)
	}
	return t
}

// Close writes what is queued. What is recorded later is lost.
func (t *Trail) Close() {
	t.stop()
	t.writing.Wait()
	if err := t.save(); err != nil {
		t.Log.Error("the audit trail's newest entries were lost", "error", err)
	}
}

func (t *Trail) keepWriting() {
	for tick := time.Tick(pruneEvery); ; {
		select {
		case <-t.life.Done():
			return
		case <-tick:
		case <-t.queued:
			if !sleep(t.life, flushDelay) {
				return
			}
		}
		if t.save() != nil {
			sleep(t.life, retryDelay)
			t.queued.Ring()
		} else if t.Spool == nil && t.prune(store.Now()) {
			t.queued.Ring()
		}
	}
}

// sleep reports whether it slept to the end.
func sleep(ctx context.Context, d time.Duration) bool {
	select {
	case <-time.After(d):
		return true
	case <-ctx.Done():
		return false
	}
}

// enqueue runs add on the queue. It does not, and returns false, if the queue
// holds room bytes and cannot be written.
func (t *Trail) enqueue(room int, add func(*batch)) bool {
	if room == queueBytes && t.Spool.Crowded() {
		return false
	}
	t.mu.Lock()
	defer t.mu.Unlock()
	if t.queue.bytes >= room && !t.failing {
		t.mu.Unlock()
		_ = t.save() // it sets failing
		if t.Spool == nil {
			// Making room too keeps any rate of entries within the limits.
			t.prune(store.Now())
		}
		t.mu.Lock()
	}
	if t.failing && t.writingBytes+t.queue.bytes >= room {
		return false
	}
	add(t.queue)
	t.queued.Ring()
	return true
}

// add also stamps the entry, so that times rise with IDs.
func (b *batch) add(e *store.AuditEntry) {
	e.Time = store.Now()
	b.entries, b.bytes = append(b.entries, e), b.bytes+cost(e)
}

func (t *Trail) lose(e *store.AuditEntry) {
	if t.Lost != nil {
		t.Lost()
	}
	t.mu.Lock()
	defer t.mu.Unlock()
	t.queue.lost[loss{e.TeamID, e.Kind}]++
	t.queued.Ring()
}

// Flush returns once all that was recorded is in the database. After an error it is written later.
func (t *Trail) Flush() error { return t.flush(context.Background()) }

func (t *Trail) flush(ctx context.Context) error {
	if err := t.save(); err != nil {
		return err
	}
	return t.Spool.Flush(ctx)
}

// save returns once all that was recorded is in the database or the spool. After an error it stays queued.
func (t *Trail) save() error {
	t.flushing.Lock()
	defer t.flushing.Unlock()
	t.mu.Lock()
	b := t.queue
	if len(b.entries)+len(b.receipts)+len(b.lost) == 0 {
		t.mu.Unlock()
		return nil
	}
	// Counts of losses go on growing in memory, and take none of the spool's last room.
	if len(b.entries)+len(b.receipts) == 0 && t.life.Err() == nil && t.Spool.Crowded() {
		t.mu.Unlock()
		return errNoRoom
	}
	t.queue, t.writingBytes = newBatch(b.number+1), b.bytes
	t.mu.Unlock()

	err := t.write(b)
	t.mu.Lock()
	defer t.mu.Unlock()
	t.writingBytes = 0
	if err != nil && !t.failing {
		t.Log.Error("the audit trail cannot be written; its newest entries wait in memory", "error", err)
	}
	if t.failing = err != nil; t.failing {
		t.queue = b.followedBy(t.queue)
		return err
	}
	close(t.written)
	t.written, t.unwritten = make(chan struct{}), b.number+1
	return nil
}

// saveBatch is save, unless the batch with a number has been written.
func (t *Trail) saveBatch(number int64) error {
	t.mu.Lock()
	written := number < t.unwritten
	t.mu.Unlock()
	if written {
		return nil
	}
	return t.save()
}

func (b *batch) followedBy(next *batch) *batch {
	b.number, b.entries, b.bytes = next.number, append(b.entries, next.entries...), b.bytes+next.bytes
	maps.Copy(b.receipts, next.receipts)
	for key, count := range next.lost {
		b.lost[key] += count
	}
	return b
}

var errNoRoom = errors.New("the disk is nearly full")

func (t *Trail) checkRoom() error {
	if t.Spool != nil {
		return nil // it sees to its own, and the database is elsewhere
	}
	if free, err := t.freeBytes(); err != nil || free < spareDiskBytes {
		return cmp.Or(err, errNoRoom)
	}
	return nil
}

func (t *Trail) write(b *batch) error {
	if err := t.checkRoom(); err != nil {
		return err
	}
	entries := slices.Clip(b.entries)
	for key, count := range b.lost {
		entries = append(entries, newEntry(Subject{TeamID: key.team}, api.AuditEvent{
			Time: store.Now(), Kind: key.kind, Action: api.ActionDrop, Truncated: true,
			Text: fmt.Sprintf("%d entries were dropped while the trail could not be written", count),
		}))
	}
	if t.Spool != nil {
		return t.Spool.Put(store.Batch{Audit: entries, Receipts: b.receipts})
	}
	return t.Store.AppendAudit(context.Background(), entries, b.receipts)
}

// nextWrite returns a channel that is closed by the next write.
func (t *Trail) nextWrite() <-chan struct{} {
	t.mu.Lock()
	defer t.mu.Unlock()
	return t.written
}
