// Package netlog keeps each sandbox's network log.
package netlog

import (
	"context"
	"log/slog"
	"math"
	"strconv"
	"sync"
	"time"

	"github.com/ingle-sh/ingle/appliance/api"
	"github.com/ingle-sh/ingle/appliance/internal/store"
)

const (
	// kept is how many entries each sandbox keeps.
	kept = 10_000
	// An entry waits up to flushDelay to share a transaction with others.
	flushDelay = 200 * time.Millisecond
	// A sandbox with maxPending entries waiting writes them itself, so one
	// that outruns the disk is slowed down and nothing is dropped.
	maxPending = 256
)

// Log writes entries in batches.
type Log struct {
	Store *store.Store
	Log   *slog.Logger

	flushing sync.Mutex // keeps batches in order

	mu      sync.Mutex
	pending map[string][]api.NetworkEvent
}

// Record adds an entry.
func (l *Log) Record(sandbox string, event api.NetworkEvent) {
	event.Time = event.Time.UTC().Truncate(time.Microsecond)
	l.mu.Lock()
	if l.pending == nil {
		l.pending = map[string][]api.NetworkEvent{}
		time.AfterFunc(flushDelay, l.Flush)
	}
	l.pending[sandbox] = append(l.pending[sandbox], event)
	full := len(l.pending[sandbox]) >= maxPending
	l.mu.Unlock()
	if full {
		l.Flush()
	}
}

// Flush returns once all that was recorded has been written.
func (l *Log) Flush() {
	l.flushing.Lock()
	defer l.flushing.Unlock()
	l.mu.Lock()
	batch := l.pending
	l.pending = nil
	l.mu.Unlock()
	if batch == nil {
		return
	}
	if err := l.Store.AppendNetworkEvents(context.Background(), batch, kept); err != nil {
		l.Log.Error("network log entries were lost", "sandboxes", len(batch), "error", err)
	}
}

// Read returns a page of a sandbox's log, newest first.
func (l *Log) Read(ctx context.Context, sandbox string, page store.Page) (result api.Page[api.NetworkEvent], err error) {
	before := int64(math.MaxInt64)
	if page.After != "" {
		if before, err = strconv.ParseInt(page.After, 10, 64); err != nil {
			return result, api.Invalid("cursor", "is not from this list; pass the next_cursor of the page before")
		}
	}
	l.Flush()
	if result.Items, err = l.Store.NetworkEvents(ctx, sandbox, before, page.Limit+1); len(result.Items) > page.Limit {
		result.Items = result.Items[:page.Limit]
		result.NextCursor = strconv.FormatInt(result.Items[page.Limit-1].ID, 10)
	}
	return result, err
}
