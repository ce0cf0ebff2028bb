package audit

import (
	"context"
	"math"
	"slices"
	"strconv"
	"strings"
	"time"
	"unicode/utf8"

	"github.com/ingle-sh/ingle/appliance/api"
	"github.com/ingle-sh/ingle/appliance/internal/store"
)

// exportPage is how many entries an export holds in memory.
const exportPage = 100

// Query is a filter on one team's trail that has been checked.
type Query struct {
	team   string
	filter api.AuditFilter
}

// SandboxID returns the ID of the sandbox that the query is limited to, if any.
func (q Query) SandboxID() string { return q.filter.Sandbox }

// Select checks a filter, and binds its sandbox.
func (t *Trail) Select(ctx context.Context, team string, filter api.AuditFilter) (q Query, err error) {
	for _, kind := range filter.Kinds {
		if !slices.Contains(api.AuditKinds(), kind) {
			return q, api.Invalid("kind", "%.40q is not a kind; use some of %s, with commas between", kind, strings.Join(api.AuditKinds(), ", "))
		}
	}
	filter.Kinds = slices.Compact(slices.Sorted(slices.Values(filter.Kinds)))
	if !utf8.ValidString(filter.Actor) || strings.ContainsRune(filter.Actor, 0) {
		return q, api.Invalid("actor", "is not a name; give that of a person or service, as entries have it")
	}
	if filter.Sandbox != "" {
		filter.Sandbox, err = t.findSandbox(ctx, team, filter.Sandbox)
	}
	return Query{team, filter}, err
}

func (t *Trail) findSandbox(ctx context.Context, team, ref string) (id string, err error) {
	if api.IsID(ref) {
		return strings.ToLower(ref), nil
	}
	if api.CheckName(ref) == nil {
		if id, _, err = t.Store.SandboxNamed(ctx, team, ref); id == "" && err == nil {
			_ = t.Flush() // it logs its failure
			id, err = t.Store.LastAudited(ctx, team, ref)
		}
	}
	if id == "" && err == nil {
		err = api.Invalid("sandbox", "no sandbox is named %.80q, and the trail has none that was; check the name, or give an ID", ref)
	}
	return id, err
}

func (t *Trail) read(ctx context.Context, q Query, r store.AuditRange) ([]api.AuditEvent, error) {
	select {
	case t.scans <- struct{}{}:
		defer func() { <-t.scans }()
		return t.Store.AuditEvents(ctx, q.team, q.filter, r)
	case <-ctx.Done():
		return nil, context.Cause(ctx)
	}
}

// Page returns a page of entries, newest first.
func (t *Trail) Page(ctx context.Context, q Query, page store.Page) (result api.Page[api.AuditEvent], err error) {
	before := int64(math.MaxInt64)
	if page.After != "" {
		if before, err = strconv.ParseInt(page.After, 10, 64); err != nil {
			return result, store.BadCursor()
		}
	}
	_ = t.Flush() // it logs its failure, and what was written can still be read
	result.Items, err = t.read(ctx, q, store.AuditRange{Before: before, Limit: page.Limit + 1, NewestFirst: true})
	if len(result.Items) > page.Limit {
		result.Items = result.Items[:page.Limit]
		result.NextCursor = strconv.FormatInt(result.Items[page.Limit-1].ID, 10)
	}
	return result, err
}

// Export sends the entries so far whose IDs are above after, oldest first.
func (t *Trail) Export(ctx context.Context, q Query, after int64, send func([]api.AuditEvent) error) error {
	_ = t.Flush() // as in Page
	_, err := t.export(ctx, q, after, send)
	return err
}

// export returns the ID up to which it has looked.
func (t *Trail) export(ctx context.Context, q Query, after int64, send func([]api.AuditEvent) error) (int64, error) {
	last, err := t.Store.LastAuditID(ctx, q.team)
	for err == nil && after < last {
		var events []api.AuditEvent
		if events, err = t.read(ctx, q, store.AuditRange{After: after, Before: last + 1, Limit: exportPage}); err != nil {
			break
		}
		if len(events) > 0 {
			err = send(events)
		}
		if after = last; len(events) == exportPage {
			after = events[exportPage-1].ID
		}
	}
	return after, err
}

// Follow is Export that goes on with new entries until ctx ends, or no later one
// can match. It outlasts an outage of the database.
func (t *Trail) Follow(ctx context.Context, q Query, after int64, send func([]api.AuditEvent) error) (err error) {
	var closing, others <-chan time.Time
	var lag time.Duration
	if t.Spool != nil {
		others, lag = time.Tick(followEvery), followEvery
	}
	if until := q.filter.Until; !until.IsZero() {
		closing = time.After(time.Until(until.Add(lag)))
	}
	_ = t.Flush() // as in Page
	for {
		written := t.nextWrite()
		var unsent error
		after, err = t.export(ctx, q, after, func(events []api.AuditEvent) error {
			unsent = send(events)
			return unsent
		})
		if unsent != nil || err != nil && !store.IsUnavailable(err) {
			return err
		}
		select {
		case <-written:
		case <-others:
		case <-closing:
			return t.Export(ctx, q, after, send)
		case <-ctx.Done():
			return context.Cause(ctx)
		}
	}
}

// WhileFollowing returns a context that also ends at StopFollowing.
func (t *Trail) WhileFollowing(ctx context.Context) (context.Context, context.CancelFunc) {
	ctx, cancel := context.WithCancel(ctx)
	stop := context.AfterFunc(t.following, cancel)
	return ctx, func() { stop(); cancel() }
}

// StopFollowing tells followers to leave, since the appliance is stopping.
func (t *Trail) StopFollowing() { t.stopFollowing() }
