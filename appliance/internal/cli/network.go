package cli

import (
	"cmp"
	"context"
	"fmt"
	"net"
	"slices"
	"strconv"
	"strings"

	"github.com/spf13/cobra"

	"github.com/ingle-sh/ingle/appliance/api"
	"github.com/ingle-sh/ingle/appliance/client"
)

type readLog func(*client.Client, context.Context, string, api.NetworkQuery) (*api.Page[api.NetworkEvent], error)

// networkCommand returns a command that shows a sandbox's or a secret's log.
func (a *app) networkCommand(short, hint string, read readLog) *cobra.Command {
	cmd := a.withJSON(&cobra.Command{Use: "network NAME", Short: short, Args: argCount(1, 1)})
	var query api.NetworkQuery
	limit := api.DefaultPageSize
	flags := cmd.Flags()
	flags.Var(countFlag(&limit), "limit", fmt.Sprintf("show at most `N` events (default %d)", limit))
	flags.Var(choiceFlag(&query.Kind, api.NetworkDNS, api.NetworkConnection, api.NetworkRequest), "kind", "only events of `KIND` dns, connection or request")
	flags.Var(choiceFlag(&query.Verdict, api.VerdictAllowed, api.VerdictDenied, api.VerdictFailed), "verdict", "only those with `VERDICT` allowed, denied or failed")
	return a.withClient(cmd, func(ctx context.Context, c *client.Client, args []string) error {
		events := []api.NetworkEvent{}
		for more := true; more && len(events) < limit; more = query.Cursor != "" {
			query.Limit = min(limit-len(events), api.MaxPageSize)
			page, err := read(c, ctx, args[0], query)
			if err != nil {
				return err
			}
			events, query.Cursor = append(events, page.Items...), page.NextCursor
		}
		if a.json {
			return a.print(events, nil)
		}
		names, err := secretNames(ctx, c, events)
		if err != nil {
			return err
		}
		if query.Kind != "" || query.Verdict != "" {
			hint = "No event matches. Leave out --kind and --verdict to see them all."
		}
		if err := a.printList(events, networkTable(events, names), hint); err != nil {
			return err
		}
		if query.Cursor != "" {
			a.notef("There are older events. Raise --limit to see them.")
		}
		return nil
	})
}

// secretNames maps IDs to names, if any event has a secret.
func secretNames(ctx context.Context, c *client.Client, events []api.NetworkEvent) (map[string]string, error) {
	if !slices.ContainsFunc(events, func(e api.NetworkEvent) bool { return len(e.SecretIDs)+len(e.RefusedSecretIDs) > 0 }) {
		return nil, nil
	}
	secrets, err := c.ListSecrets(ctx)
	names := map[string]string{}
	for _, secret := range secrets {
		names[secret.ID] = secret.Name
	}
	return names, err
}

func networkTable(events []api.NetworkEvent, secretNames map[string]string) table {
	t := table{{"TIME", "SANDBOX", "KIND", "VERDICT", "HOST", "LATENCY", "DETAIL"}}
	for _, e := range events {
		var latency string
		if e.LatencyMS > 0 {
			latency = fmt.Sprintf("%dms", e.LatencyMS)
		}
		t.row(formatTime(e.Time), formatCaller(e), e.Kind, e.Verdict, formatDestination(e.Host, e.Port), latency, networkDetail(e, secretNames))
	}
	// Only a secret's log says who called.
	if !slices.ContainsFunc(t[1:], func(row []string) bool { return row[1] != "" }) {
		for i, row := range t {
			t[i] = slices.Delete(row, 1, 2)
		}
	}
	return t
}

// formatCaller names the sandbox or the build that an event says called, if any.
func formatCaller(e api.NetworkEvent) string {
	if template := cmp.Or(e.TemplateName, e.TemplateID); template != "" {
		return "template " + template
	}
	return cmp.Or(e.SandboxName, e.SandboxID)
}

func formatDestination(host string, port int) string {
	if port == 0 {
		return host
	}
	return net.JoinHostPort(host, strconv.Itoa(port))
}

func networkDetail(event api.NetworkEvent, secretNames map[string]string) string {
	var parts []string
	if event.Method != "" {
		parts = append(parts, strings.TrimSpace(event.Method+" "+event.Path+" "+formatCount(event.Status)))
	}
	if event.Rule != nil {
		parts = append(parts, "rule "+strings.Join(formatRule(*event.Rule), " and "))
	}
	for _, id := range event.SecretIDs {
		parts = append(parts, "secret "+cmp.Or(secretNames[id], id)+" used")
	}
	for _, id := range event.RefusedSecretIDs {
		parts = append(parts, "secret "+cmp.Or(secretNames[id], id)+" refused")
	}
	if event.BytesSent != 0 || event.BytesReceived != 0 {
		parts = append(parts, fmt.Sprintf("%s sent, %s received", formatBytes(event.BytesSent), formatBytes(event.BytesReceived)))
	}
	if event.Reason != "" {
		parts = append(parts, event.Reason)
	}
	return strings.Join(parts, "; ")
}
