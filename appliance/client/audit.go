package client

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"iter"
	"net/http"
	"net/url"
	"strconv"
	"strings"
	"time"

	"github.com/ingle-sh/ingle/appliance/api"
)

func auditQuery(filter api.AuditFilter) url.Values {
	query := params("sandbox", filter.Sandbox, "kind", strings.Join(filter.Kinds, ","), "actor", filter.Actor)
	for name, at := range map[string]time.Time{"since": filter.Since, "until": filter.Until} {
		if !at.IsZero() {
			query.Set(name, at.Format(time.RFC3339Nano))
		}
	}
	return query
}

// AuditPage returns one page of the audit trail, newest first. cursor is empty
// for the first page, and limit is api.DefaultPageSize at zero.
func (c *Client) AuditPage(ctx context.Context, filter api.AuditFilter, cursor string, limit int) (*api.Page[api.AuditEvent], error) {
	return page[api.AuditEvent](ctx, c, "/v1/audit", auditQuery(filter), cursor, limit)
}

// ExportAudit yields the entries so far whose ID is above after, oldest first.
func (c *Client) ExportAudit(ctx context.Context, filter api.AuditFilter, after int64) iter.Seq2[api.AuditEvent, error] {
	return func(yield func(api.AuditEvent, error) bool) {
		r := auditReader{client: c, filter: filter, after: after, yield: yield}
		if err := r.read(ctx); err != nil {
			yield(api.AuditEvent{}, err)
		}
	}
}

// FollowAudit is ExportAudit that goes on with new entries until ctx ends, or
// the filter's Until has come. Once connected, it carries on from its last entry
// across lost connections and restarts of the appliance.
func (c *Client) FollowAudit(ctx context.Context, filter api.AuditFilter, after int64) iter.Seq2[api.AuditEvent, error] {
	return func(yield func(api.AuditEvent, error) bool) {
		r := auditReader{client: c, filter: filter, after: after, follow: true, yield: yield}
		for {
			err := r.read(ctx)
			if r.left || err == nil && !r.follow {
				return
			}
			// A shutdown also ends a followed stream cleanly. An export ends so only when it is whole.
			r.follow = filter.Until.IsZero() || time.Now().Before(filter.Until)
			if err != nil && (!transient(err) || time.Since(r.heard) > reconnectFor) {
				yield(api.AuditEvent{}, err)
				return
			}
			select {
			case <-ctx.Done():
				yield(api.AuditEvent{}, ctx.Err())
				return
			case <-time.After(reconnectEvery):
			}
		}
	}
}

// auditReader is a place in the audit trail.
type auditReader struct {
	client *Client
	filter api.AuditFilter
	after  int64
	follow bool
	yield  func(api.AuditEvent, error) bool

	// heard is when a response last ended, or zero if there has been none.
	heard time.Time
	// left is true once yield has asked for no more.
	left bool
}

// read reads one response to its end.
func (r *auditReader) read(ctx context.Context) error {
	query := auditQuery(r.filter)
	query.Set("after", strconv.FormatInt(r.after, 10))
	query.Set("follow", strconv.FormatBool(r.follow))
	body, err := r.client.open(ctx, request{method: http.MethodGet, path: "/v1/audit/stream", query: query, patient: r.follow})
	if err != nil {
		return err
	}
	defer body.Close()
	defer func() { r.heard = time.Now() }()
	for lines := json.NewDecoder(body); !r.left; {
		var event api.AuditEvent
		if err := lines.Decode(&event); errors.Is(err, io.EOF) {
			break
		} else if err != nil {
			return fmt.Errorf("read the audit trail: %w", err)
		}
		if r.filter.Sandbox != "" && event.SandboxID != "" {
			r.filter.Sandbox = event.SandboxID // its name may come to mean another
		}
		r.after, r.left = event.ID, !r.yield(event, nil)
	}
	return nil
}
