package audit

import (
	"cmp"
	"context"
	"regexp"
	"strings"
	"sync"
	"time"

	"golang.org/x/time/rate"

	"github.com/ingle-sh/ingle/appliance/api"
	"github.com/ingle-sh/ingle/appliance/internal/store"
	"github.com/ingle-sh/ingle/guest/protocol"
)

const (
	maxTextBytes = 16 << 10
	maxPathBytes = 4 << 10
	maxArgs      = 256

	// Calls with no valid key are recorded at this rate.
	strangersPerSecond = 5
	strangersBurst     = 200
	// markEvery is how often an allowance that is used up says so.
	markEvery = 10 * time.Second
)

// Subject is the team, and the sandbox if any, that an entry is about.
type Subject struct{ TeamID, SandboxID, SandboxName string }

// Caller is who made a call.
type Caller struct{ Actor, KeyID, TokenID, RequestID string }

type callerKey struct{}

// WithCaller returns a context whose entries are put down to a caller.
func WithCaller(ctx context.Context, c Caller) context.Context {
	return context.WithValue(ctx, callerKey{}, c)
}

// CallerOf returns a context's caller, which is zero for the appliance's own work.
func CallerOf(ctx context.Context) Caller {
	c, _ := ctx.Value(callerKey{}).(Caller)
	return c
}

// Record adds an entry, with the time, the subject and ctx's caller. Its Source
// is the host unless it says otherwise. Record waits only if the disk lags far behind.
func (t *Trail) Record(ctx context.Context, about Subject, event api.AuditEvent) {
	c := CallerOf(ctx)
	event.Actor, event.KeyID, event.TokenID, event.RequestID = c.Actor, c.KeyID, c.TokenID, c.RequestID
	e := newEntry(about, event)
	if e.Pool == poolStrangers {
		if ok, mark := t.strangers.take(1); mark {
			e = newEntry(about, dropped(api.AuditCall, api.SourceHost, "calls with no valid key are coming too fast to be recorded"))
		} else if !ok {
			return
		}
	}
	if t.Seen != nil {
		t.Seen(e.AuditEvent)
	}
	room := queueBytes
	if e.Pool == poolHost {
		room *= 2
	}
	if !t.enqueue(room, func(b *batch) { b.add(e) }) {
		t.lose(e)
	}
}

func dropped(kind, source, why string) api.AuditEvent {
	return api.AuditEvent{Kind: kind, Action: api.ActionDrop, Source: source, Text: why, Truncated: true}
}

// newEntry bounds an event and places it.
func newEntry(about Subject, event api.AuditEvent) *store.AuditEntry {
	event.SandboxID, event.SandboxName, event.Source = about.SandboxID, about.SandboxName, cmp.Or(event.Source, api.SourceHost)
	bounded := func(text string, limit int) string {
		if text = hideKeys(text); len(text) > limit {
			text, event.Truncated = strings.Clone(text[:protocol.WholeRunes(text[:limit])]), true
		}
		return text
	}
	for _, path := range []*string{&event.Path, &event.Target, &event.User, &event.WorkingDir} {
		*path = bounded(*path, maxPathBytes)
	}
	event.Text = bounded(event.Text, maxTextBytes)
	if event.Network != nil {
		event.Network = new(*event.Network)
		event.Network.Path = hideKeys(event.Network.Path)
	}
	args, room := event.Args, maxTextBytes
	event.Args = nil
	for i, arg := range args {
		if i == maxArgs || room <= 0 {
			event.Truncated = true
			break
		}
		event.Args, room = append(event.Args, bounded(arg, room)), room-len(arg)
	}
	e := &store.AuditEntry{TeamID: about.TeamID, AuditEvent: event}
	e.Pool, e.Share = place(event)
	return e
}

// A key that was made elsewhere can have any characters.
var keyPattern = regexp.MustCompile(`(ingle_key_)[!-~]{32,}|(ingle_[a-z_]+_)[A-Z2-7]{26,}`)

// hideKeys takes the appliance's own keys and tokens out of a text.
func hideKeys(text string) string {
	if !strings.Contains(text, "ingle_") {
		return text
	}
	return keyPattern.ReplaceAllString(text, "${1}${2}...")
}

// cost is about what an entry takes, in memory and on disk.
func cost(e *store.AuditEntry) int {
	bytes := store.AuditRowBytes + len(e.Text) + len(e.Path) + len(e.Target)
	for _, arg := range e.Args {
		bytes += len(arg)
	}
	if e.Network != nil {
		bytes += store.AuditRowBytes + len(e.Network.Path)
	}
	return bytes
}

// allowance is a rate beyond which entries are dropped.
type allowance struct {
	*rate.Limiter

	mu     sync.Mutex
	marked time.Time
}

// take uses some of the allowance. If there is not enough, mark says whether
// an entry about that is due.
func (a *allowance) take(n int) (ok, mark bool) {
	now := time.Now()
	if a.AllowN(now, n) {
		return true, false
	}
	a.mu.Lock()
	defer a.mu.Unlock()
	if mark = now.Sub(a.marked) >= markEvery; mark {
		a.marked = now
	}
	return false, mark
}
