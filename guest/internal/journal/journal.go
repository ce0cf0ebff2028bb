// Package journal gathers what a guest reports for the audit trail, and keeps
// it until the appliance has taken it. Nothing waits for the appliance: what
// does not fit is dropped, and counted.
package journal

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"sync"
	"time"

	"github.com/ingle-sh/ingle/guest/protocol"
)

const (
	// kindBytes bounds what waits of each kind, so that none crowds out another.
	kindBytes = 1 << 20
	// batchBytes leaves room for JSON, which can make six bytes of one.
	batchBytes = protocol.MaxJournalBytes / 8
	pieceBytes = 16 << 10
	entryCost  = 200
	// linger is how long an entry waits for others to go with it.
	linger = 300 * time.Millisecond
)

// Journal is the entries that the appliance has not confirmed.
type Journal struct {
	mu    sync.Mutex
	queue []*queued
	bytes map[string]int // of the queue, by kind
	lost  map[string]int // entries, by kind
	// sent is the batch after the confirmed ones.
	sent      []protocol.Entry
	confirmed int64
	// renumber lets the next call give any number. Otherwise a lower one is a stale call's.
	renumber bool
	// era rises with each restore.
	era int64
	// changed is closed and replaced when there is something to take.
	changed chan struct{}
}

// queued is emptied when it leaves the queue, since a command that has ended still points at its last.
type queued struct {
	protocol.Entry
	gone bool
}

// New returns an empty Journal.
func New() *Journal {
	return &Journal{bytes: map[string]int{}, lost: map[string]int{}, changed: make(chan struct{})}
}

func cost(e protocol.Entry) int { return entryCost + len(e.Text) + len(e.Path) + len(e.Target) }

// Add adds an entry, if its kind has room.
func (j *Journal) Add(e protocol.Entry) {
	j.mu.Lock()
	defer j.mu.Unlock()
	j.add(e)
}

func (j *Journal) add(e protocol.Entry) *queued {
	if j.bytes[e.Kind] >= kindBytes {
		j.lost[e.Kind]++
		return nil
	}
	if len(j.queue) == 0 {
		j.wake()
	}
	j.mark(e.Kind)
	return j.push(e)
}

func (j *Journal) push(e protocol.Entry) *queued {
	q := &queued{Entry: e}
	j.queue, j.bytes[e.Kind] = append(j.queue, q), j.bytes[e.Kind]+cost(e)
	return q
}

// mark adds an entry about those of a kind that have been dropped, if any have.
func (j *Journal) mark(kind string) {
	if count := j.lost[kind]; count > 0 {
		delete(j.lost, kind)
		j.push(dropped(kind, fmt.Sprintf("%d entries were dropped, since they came faster than the appliance took them", count)))
	}
}

func dropped(kind, why string) protocol.Entry {
	return protocol.Entry{Kind: kind, Action: protocol.ActionDrop, Text: why}
}

func (j *Journal) wake() {
	close(j.changed)
	j.changed = make(chan struct{})
}

// hasRoom reports whether a kind has room to spare, for a source that can wait.
func (j *Journal) hasRoom(kind string) bool {
	j.mu.Lock()
	defer j.mu.Unlock()
	return j.bytes[kind] < kindBytes/2
}

// Reconnect is for a guest that has been restored. The calls under way will
// never be heard, and the next may give any number, even a lower one.
func (j *Journal) Reconnect() {
	j.mu.Lock()
	defer j.mu.Unlock()
	j.era, j.renumber = j.era+1, true
	j.wake()
}

// Clear forgets all, for a guest that has become another sandbox.
func (j *Journal) Clear() {
	j.mu.Lock()
	defer j.mu.Unlock()
	for _, q := range j.queue {
		*q = queued{gone: true}
	}
	j.queue, j.sent = nil, nil
	clear(j.bytes)
	clear(j.lost)
}

// Call is one request for a batch. It gets nothing once another has confirmed more.
type Call struct {
	journal    *Journal
	era, after int64
}

// Ask confirms the first after batches, and returns the call for the next.
func (j *Journal) Ask(after int64) Call {
	j.mu.Lock()
	defer j.mu.Unlock()
	if after > j.confirmed {
		j.sent = nil
	}
	if after > j.confirmed || j.renumber {
		j.confirmed, j.renumber = after, false
		j.wake()
	}
	return Call{j, j.era, after}
}

func (c Call) outdated() bool { return c.era != c.journal.era || c.after != c.journal.confirmed }

// Wait is Take once there is something to take, unless ctx ends or
// protocol.JournalWait passes first.
func (c Call) Wait(ctx context.Context) protocol.Journal {
	ctx, cancel := context.WithTimeout(ctx, protocol.JournalWait)
	defer cancel()
	for j := c.journal; ctx.Err() == nil; {
		j.mu.Lock()
		queued, changed, due := len(j.queue), j.changed, c.outdated() || j.sent != nil
		j.mu.Unlock()
		if due || queued > 0 {
			if !due && queued < protocol.MaxJournalEntries {
				time.Sleep(linger)
			}
			return c.Take()
		}
		select {
		case <-changed:
		case <-ctx.Done():
		}
	}
	return protocol.Journal{}
}

// Take returns the batch, which may be empty.
func (c Call) Take() protocol.Journal {
	j := c.journal
	j.mu.Lock()
	defer j.mu.Unlock()
	if c.outdated() {
		return protocol.Journal{More: true}
	}
	if j.sent == nil {
		taken := 0
		for bytes := 0; taken < min(len(j.queue), protocol.MaxJournalEntries) && bytes < batchBytes; taken++ {
			q := j.queue[taken]
			bytes, j.sent = bytes+cost(q.Entry), append(j.sent, q.Entry)
			j.bytes[q.Kind] -= cost(q.Entry)
			*q = queued{gone: true}
		}
		j.queue = slices.Delete(j.queue, 0, taken)
		for _, kind := range slices.Sorted(maps.Keys(j.lost)) {
			if j.bytes[kind] == 0 {
				j.mark(kind)
			}
		}
	}
	return protocol.Journal{Entries: j.sent, More: len(j.queue) > 0}
}
