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
	query := auditQuery(filter)
	if cursor != "" {
		query.Set("cursor", cursor)
	}
	if limit != 0 {
		query.Set("limit", strconv.Itoa(limit))
	}
	return call[api.Page[api.AuditEvent]](ctx, c, request{method: http.MethodGet, path: "/v1/audit", query: query})
}

// ExportAudit yields the entries so far whose ID is above after, oldest first.
func (c *Client) ExportAudit(ctx context.Context, filter api.AuditFilter, after int64) iter.Seq2[api.AuditEvent, error] {
	return c.streamAudit(ctx, auditQuery(filter), after)
}

// FollowAudit is ExportAudit that goes on with new entries until ctx ends.
func (c *Client) FollowAudit(ctx context.Context, filter api.AuditFilter, after int64) iter.Seq2[api.AuditEvent, error] {
	query := auditQuery(filter)
	query.Set("follow", "true")
	return c.streamAudit(ctx, query, after)
}

func (c *Client) streamAudit(ctx context.Context, query url.Values, after int64) iter.Seq2[api.AuditEvent, error] {
	return func(yield func(api.AuditEvent, error) bool) {
		query.Set("after", strconv.FormatInt(after, 10))
		body, err := c.open(ctx, request{method: http.MethodGet, path: "/v1/audit/stream", query: query})
		if err != nil {
			yield(api.AuditEvent{}, err)
			return
		}
		defer body.Close()
		for lines := json.NewDecoder(body); ; {
			var event api.AuditEvent
			if err := lines.Decode(&event); err != nil {
				if !errors.Is(err, io.EOF) {
					yield(api.AuditEvent{}, fmt.Errorf("read the audit trail: %w", err))
				}
				return
			}
			if !yield(event, nil) {
				return
			}
		}
	}
}
