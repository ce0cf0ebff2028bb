package cli

import (
	"context"
	"fmt"
	"net"
	"strconv"
	"strings"

	"github.com/spf13/cobra"

	"github.com/ingle-sh/ingle/appliance/api"
	"github.com/ingle-sh/ingle/appliance/client"
)

func (a *app) networkCommand() *cobra.Command {
	cmd := a.withJSON(&cobra.Command{
		Use:   "network NAME",
		Short: "Show what a sandbox reached and was refused, newest first",
		Args:  argCount(1, 1),
	})
	limit := api.DefaultPageSize
	cmd.Flags().Var(countFlag(&limit), "limit", fmt.Sprintf("show at most `N` events (default %d)", limit))
	return a.withClient(cmd, func(ctx context.Context, c *client.Client, args []string) error {
		events, cursor := []api.NetworkEvent{}, ""
		for more := true; more && len(events) < limit; more = cursor != "" {
			page, err := c.NetworkLog(ctx, args[0], api.NetworkQuery{Cursor: cursor, Limit: min(limit-len(events), api.MaxPageSize)})
			if err != nil {
				return err
			}
			events, cursor = append(events, page.Items...), page.NextCursor
		}
		if err := a.printList(events, networkTable(events), "The sandbox has not tried to reach anything yet."); err != nil {
			return err
		}
		if cursor != "" && !a.json {
			a.notef("There are older events. Raise --limit to see them.")
		}
		return nil
	})
}

func networkTable(events []api.NetworkEvent) table {
	t := table{{"TIME", "KIND", "VERDICT", "HOST", "DETAIL"}}
	for _, event := range events {
		host := event.Host
		if event.Port != 0 {
			host = net.JoinHostPort(host, strconv.Itoa(event.Port))
		}
		t.row(formatTime(event.Time), event.Kind, event.Verdict, host, networkDetail(event))
	}
	return t
}

func networkDetail(event api.NetworkEvent) string {
	var parts []string
	if event.Method != "" {
		parts = append(parts, strings.TrimSpace(event.Method+" "+event.Path+" "+formatCount(event.Status)))
	}
	if len(event.SecretIDs) > 0 {
		parts = append(parts, "secret added")
	}
	if event.BytesSent != 0 || event.BytesReceived != 0 {
		parts = append(parts, fmt.Sprintf("%s sent, %s received", formatBytes(event.BytesSent), formatBytes(event.BytesReceived)))
	}
	if event.Reason != "" {
		parts = append(parts, event.Reason)
	}
	return strings.Join(parts, "; ")
}
