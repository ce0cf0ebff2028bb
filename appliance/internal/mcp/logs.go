package mcp

import (
	"cmp"
	"context"
	"time"

	"github.com/ingle-sh/ingle/appliance/api"
)

func logTools() []tool {
	return []tool{
		define(tool{
			name: "list_audit_events", title: "Read the audit trail", effect: reads, tokens: true,
			description: "List who did what, newest first: calls, commands and their output, file changes, traffic and lifecycle events.",
		}, listAuditEvents),
		define(tool{
			name: "list_network_events", title: "Read the network log", effect: reads, onSandbox: true, tokens: true,
			description: "List the sandbox's connections and requests, newest first. One that was denied has the reason, and a rule that would allow it.",
		}, listNetworkEvents),
	}
}

type auditInput struct {
	Sandbox string   `json:"sandbox,omitempty" jsonschema:"Only this sandbox's. Give a deleted one by its ID"`
	Kind    []string `json:"kind,omitempty" jsonschema:"Any of call, command, output, file, network, lifecycle, console and log"`
	Actor   string   `json:"actor,omitempty" jsonschema:"The name of a person or a service"`
	Since   string   `json:"since,omitempty" jsonschema:"An RFC 3339 time"`
	Until   string   `json:"until,omitempty" jsonschema:"An RFC 3339 time"`
	paging
}

func listAuditEvents(ctx context.Context, c *call, in auditInput) (page[api.AuditEvent], error) {
	since, sinceErr := parseTime("since", in.Since)
	until, untilErr := parseTime("until", in.Until)
	if err := cmp.Or(sinceErr, untilErr); err != nil {
		return page[api.AuditEvent]{}, err
	}
	filter := api.AuditFilter{Sandbox: cmp.Or(c.sandbox, in.Sandbox), Kinds: in.Kind, Actor: in.Actor, Since: since, Until: until}
	return pageFrom(in.paging, func(limit int) (*api.Page[api.AuditEvent], error) { return c.AuditPage(ctx, filter, in.Cursor, limit) })
}

func parseTime(field, text string) (time.Time, error) {
	at, err := time.Parse(time.RFC3339, text)
	if err != nil && text != "" {
		return at, api.Invalid(field, "%.40q is not a time; write it like 2026-01-31T09:00:00Z", text)
	}
	return at, nil
}

type networkInput struct {
	Kind    string `json:"kind,omitempty" jsonschema:"dns, connection or request"`
	Verdict string `json:"verdict,omitempty" jsonschema:"allowed, denied or failed"`
	paging
}

func listNetworkEvents(ctx context.Context, c *call, in networkInput) (page[api.NetworkEvent], error) {
	return pageFrom(in.paging, func(limit int) (*api.Page[api.NetworkEvent], error) {
		return c.NetworkLog(ctx, c.sandbox, api.NetworkQuery{Kind: in.Kind, Verdict: in.Verdict, Cursor: in.Cursor, Limit: limit})
	})
}
