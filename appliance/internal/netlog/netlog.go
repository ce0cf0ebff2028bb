// Package netlog keeps the network log of each sandbox and each secret.
package netlog

import (
	"cmp"
	"context"
	"errors"
	"log/slog"
	"math"
	"slices"
	"strconv"
	"strings"
	"sync"
	"time"

	"github.com/ingle-sh/ingle/appliance/api"
	"github.com/ingle-sh/ingle/appliance/internal/audit"
	"github.com/ingle-sh/ingle/appliance/internal/spool"
	"github.com/ingle-sh/ingle/appliance/internal/store"
)

const (
	// kept is how many entries each log keeps.
	kept = 10_000
	// An entry waits up to flushDelay to share a transaction with others.
	flushDelay = 200 * time.Millisecond
	// With fullBatch entries in one log, the wait ends early.
	fullBatch = 256
	// A sandbox with maxPending entries waiting writes them itself, so one
	// that outruns the disk is slowed down and nothing is dropped.
	maxPending = 4 * fullBatch
)

// Log writes entries in batches.
type Log struct {
	Store *store.Store
	// Audit gets the sandboxes' entries too.
	Audit *audit.Trail
	// Spool is nil outside a fleet.
	Spool *spool.Spool
	Log   *slog.Logger

	flushing sync.Mutex // keeps batches in order
	// losing is true from a batch that was lost until one is written.
	losing bool

	mu      sync.Mutex
	pending map[store.EventLog][]api.NetworkEvent
	timer   *time.Timer // that writes pending
}

// Caller is the sandbox that an entry is about, or the template whose build it is.
type Caller struct {
	// TeamID is set for a sandbox.
	TeamID   string
	ID, Name string
	Template bool
}

// Record adds an entry to the log of each secret that it names and, if the
// caller is a sandbox, to its log and the audit trail.
func (l *Log) Record(caller Caller, event api.NetworkEvent) {
	event.Time = event.Time.UTC().Truncate(time.Microsecond)
	if !caller.Template {
		about := audit.Subject{TeamID: caller.TeamID, SandboxID: caller.ID, SandboxName: caller.Name}
		l.Audit.Record(context.Background(), about, api.AuditEvent{Kind: api.AuditNetwork, Action: event.Kind, Network: new(event)})
	}
	l.mu.Lock()
	if l.pending == nil {
		l.pending = map[store.EventLog][]api.NetworkEvent{}
		l.timer = time.AfterFunc(flushDelay, l.save)
	}
	full := false
	add := func(log store.EventLog) {
		l.pending[log] = append(l.pending[log], event)
		if len(l.pending[log]) == fullBatch {
			l.timer.Reset(0)
		}
		full = full || len(l.pending[log]) >= maxPending
	}
	if caller.Template {
		event.TemplateID, event.TemplateName = caller.ID, caller.Name
	} else {
		add(store.SandboxLog(caller.ID))
		event.SandboxID, event.SandboxName = caller.ID, caller.Name
	}
	for _, id := range slices.Concat(event.SecretIDs, event.RefusedSecretIDs) {
		add(store.SecretLog(id))
	}
	l.mu.Unlock()
	if full {
		l.save()
	}
}

// Flush returns once all that was recorded is in the database, or cannot be for now.
func (l *Log) Flush() {
	l.save()
	_ = l.Spool.Flush(context.Background()) // it logs its failure
}

// save returns once all that was recorded is in the database or the spool, or is lost.
func (l *Log) save() {
	l.flushing.Lock()
	defer l.flushing.Unlock()
	l.mu.Lock()
	batch := l.pending
	if l.pending = nil; batch != nil {
		l.timer.Stop()
	}
	l.mu.Unlock()
	if batch == nil {
		return
	}
	err := l.write(batch)
	if err != nil && !l.losing {
		l.Log.Error("network log entries are being lost", "error", err)
	} else if err == nil && l.losing {
		l.Log.Info("network log entries are being kept again")
	}
	l.losing = err != nil
}

func (l *Log) write(batch map[store.EventLog][]api.NetworkEvent) error {
	switch {
	case l.Spool == nil:
		return l.Store.AppendNetworkEvents(context.Background(), batch, kept)
	case l.Spool.Crowded():
		return errors.New("the database cannot be written, and the spool is nearly full")
	}
	return l.Spool.Put(store.Batch{Network: batch, NetworkKept: kept})
}

// All returns the whole of a log, newest first.
func (l *Log) All(ctx context.Context, log store.EventLog) ([]api.NetworkEvent, error) {
	l.Flush()
	return l.Store.NetworkEvents(ctx, log, math.MaxInt64, kept)
}

// Read returns a page of a log, newest first. The query has a Limit.
func (l *Log) Read(ctx context.Context, log store.EventLog, q api.NetworkQuery) (page api.Page[api.NetworkEvent], err error) {
	before := int64(math.MaxInt64)
	if q.Cursor != "" {
		if before, err = strconv.ParseInt(q.Cursor, 10, 64); err != nil {
			return page, store.BadCursor()
		}
	}
	if err := cmp.Or(
		checkChoice("kind", q.Kind, api.NetworkDNS, api.NetworkConnection, api.NetworkRequest),
		checkChoice("verdict", q.Verdict, api.VerdictAllowed, api.VerdictDenied, api.VerdictFailed),
	); err != nil {
		return page, err
	}
	l.Flush()
	// A log is short enough to filter here.
	read := q.Limit + 1
	if q.Kind != "" || q.Verdict != "" {
		read = kept
	}
	page.Items, err = l.Store.NetworkEvents(ctx, log, before, read)
	page.Items = slices.DeleteFunc(page.Items, func(e api.NetworkEvent) bool {
		return e.Kind != cmp.Or(q.Kind, e.Kind) || e.Verdict != cmp.Or(q.Verdict, e.Verdict)
	})
	if len(page.Items) > q.Limit {
		page.Items = page.Items[:q.Limit]
		page.NextCursor = strconv.FormatInt(page.Items[q.Limit-1].ID, 10)
	}
	return page, err
}

func checkChoice(field, value string, choices ...string) error {
	if value != "" && !slices.Contains(choices, value) {
		return api.Invalid(field, "%.40q is not a %s; use one of %s", value, field, strings.Join(choices, ", "))
	}
	return nil
}
