package audit

import (
	"context"
	"regexp"
	"slices"
	"sync"
	"time"

	"golang.org/x/time/rate"

	"github.com/ingle-sh/ingle/appliance/api"
	"github.com/ingle-sh/ingle/appliance/internal/store"
	"github.com/ingle-sh/ingle/appliance/internal/untrusted"
	"github.com/ingle-sh/ingle/guest/protocol"
)

const (
	// A guest's journal is taken at this rate. Beyond it the guest drops, and says so.
	journalBytesPerSecond = 128 << 10
	journalBurst          = 8 << 20
	// catchUpLimit is how long anyone waits for what a guest has not yet reported.
	catchUpLimit = 2 * time.Second
)

// Fetch asks a guest for the batch of its journal that follows the first after.
// With now it answers at once, and otherwise when it has something.
type Fetch func(ctx context.Context, after int64, now bool) (protocol.Journal, error)

// Collector takes the journal of one running guest into the trail. A batch is
// confirmed to the guest only once it is on disk, with its number.
type Collector struct {
	trail   *Trail
	about   func() Subject
	fetch   Fetch
	limiter *rate.Limiter

	life    context.Context
	stop    context.CancelFunc
	running sync.WaitGroup

	mu sync.Mutex
	// batches is how many have been recorded, or negative until that has been read.
	batches int64
	// queuedIn is the number of the trail's batch that has the last of them.
	queuedIn int64
}

// Collect returns a Collector, which works until Stop.
func (t *Trail) Collect(about func() Subject, fetch Fetch) *Collector {
	c := &Collector{trail: t, about: about, fetch: fetch, limiter: rate.NewLimiter(journalBytesPerSecond, journalBurst), batches: -1}
	c.life, c.stop = context.WithCancel(t.life)
	c.running.Go(func() {
		// The wait lets the last batch share a transaction with others.
		for delay := flushDelay; sleep(c.life, delay); {
			delay = flushDelay
			if journal, err := c.take(c.life, false); err != nil || len(journal.Entries) == 0 {
				delay = retryDelay
			}
		}
	})
	return c
}

// Stop returns once nothing more will be recorded.
func (c *Collector) Stop() {
	c.stop()
	c.running.Wait()
	c.mu.Lock()
	defer c.mu.Unlock()
	c.batches = -1 // a CatchUp that is under way finds its answer outdated
}

// CatchUp records what the guest has to report now, as far as it can in a short
// time, and reports whether that was all.
func (c *Collector) CatchUp(ctx context.Context) bool {
	ctx, cancel := context.WithTimeout(ctx, catchUpLimit)
	defer cancel()
	for ctx.Err() == nil {
		journal, err := c.take(ctx, true)
		if err != nil || !journal.More {
			return err == nil
		}
		if len(journal.Entries) == 0 {
			sleep(ctx, 10*time.Millisecond)
		}
	}
	return false
}

// take records one batch, unless another call has meanwhile.
func (c *Collector) take(ctx context.Context, now bool) (protocol.Journal, error) {
	if err := c.limiter.Wait(ctx); err != nil {
		return protocol.Journal{}, err
	}
	after, err := c.saved(ctx)
	if err != nil {
		return protocol.Journal{}, err
	}
	journal, err := c.fetch(ctx, after, now)
	if err != nil || len(journal.Entries) == 0 {
		return journal, err
	}
	about, bytes := c.about(), 0
	var entries []*store.AuditEntry
	for _, reported := range journal.Entries {
		if event, ok := believe(reported); ok {
			entries = append(entries, newEntry(about, event))
			bytes += cost(entries[len(entries)-1])
		}
	}

	c.mu.Lock()
	defer c.mu.Unlock()
	if c.batches != after {
		return protocol.Journal{Entries: journal.Entries, More: true}, nil
	}
	queued := c.trail.enqueue(queueBytes, func(b *batch) {
		for _, e := range entries {
			b.add(e)
		}
		b.receipts[about.SandboxID], c.queuedIn = after+1, b.number
	})
	if !queued {
		return journal, errNoRoom
	}
	c.batches++
	for _, e := range entries {
		if c.trail.Seen != nil {
			c.trail.Seen(e.AuditEvent)
		}
	}
	c.limiter.ReserveN(time.Now(), bytes)
	return journal, nil
}

// saved returns how many batches have been recorded, once they are on disk.
func (c *Collector) saved(ctx context.Context) (int64, error) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if err := c.life.Err(); err != nil {
		return 0, err
	}
	if c.batches >= 0 {
		return c.batches, c.trail.saveBatch(c.queuedIn)
	}
	// The receipt of the sandbox's last Collector may still be queued.
	if err := c.trail.flush(ctx); err != nil {
		return 0, err
	}
	batches, err := c.trail.Store.AuditReceipt(ctx, c.about().SandboxID)
	if err == nil {
		c.batches, c.queuedIn = batches, -1
	}
	return batches, err
}

var (
	checksumPattern = regexp.MustCompile(`^[0-9a-f]{64}$`)
	// reportable has the actions that a guest may report, by kind, besides ActionDrop.
	reportable = map[string][]string{
		api.AuditCommand: {api.ActionEnd},
		api.AuditOutput:  {""},
		api.AuditLog:     {""},
		api.AuditFile:    {api.ActionWrite, api.ActionRemove, api.ActionMove, api.ActionSymlink},
	}
)

// believe returns the event for an entry, if it is one that a guest may report.
func believe(e protocol.Entry) (api.AuditEvent, bool) {
	event := api.AuditEvent{
		Kind: e.Kind, Action: e.Action, Source: api.SourceGuest, CommandID: untrusted.Head(e.Command, api.MaxNameLength), Text: e.Text,
		Path: e.Path, Target: e.Target, Size: max(e.Size, 0), DurationMS: max(e.DurationMS, 0), Truncated: e.Action == api.ActionDrop,
	}
	if checksumPattern.MatchString(e.SHA256) {
		event.SHA256 = e.SHA256
	}
	if e.Exit != nil {
		event.Exit = &api.Exit{ExitCode: e.Exit.Code & 0xff, TimedOut: e.Exit.TimedOut}
	}
	if e.Action == "" && e.Command != "" {
		if event.Stream = api.EventStdout; e.Stderr {
			event.Stream = api.EventStderr
		}
	}
	actions, ok := reportable[e.Kind]
	return event, ok && (e.Action == api.ActionDrop || slices.Contains(actions, e.Action))
}
