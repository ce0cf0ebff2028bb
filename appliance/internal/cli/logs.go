package cli

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/ingle-sh/ingle/appliance/api"
	"github.com/ingle-sh/ingle/appliance/client"
)

func (a *app) logsCommands() []*cobra.Command {
	cmd := &cobra.Command{
		Use:   "logs [SANDBOX]",
		Short: "Print the audit trail",
		Long: "Print the audit trail of a sandbox, which may have been deleted, or of the whole team, oldest first.\n" +
			"Each entry says whether the host observed it or the guest reported it.",
		Args: argCount(0, 1),
	}
	var filter api.AuditFilter
	var tail int
	flags := cmd.Flags()
	follow := flags.BoolP("follow", "f", false, "go on with new entries, reconnecting if need be")
	flags.BoolVar(&a.json, "json", false, "print JSON Lines, for scripts and archives")
	flags.Var(choices{kindsFlag(&filter.Kinds), api.AuditKinds()}, "kind", "only entries of `KIND` "+strings.Join(api.AuditKinds(), ", ")+" (repeatable, or with commas)")
	flags.Var(refFlag(&filter.Actor), "actor", "only those caused by the person or service with this `NAME`")
	flags.Var(timeFlag(&filter.Since), "since", "only those from a `TIME` on: a duration ago such as 10m, a date, or RFC 3339")
	flags.Var(timeFlag(&filter.Until), "until", "only those before a `TIME`")
	flags.Var(countFlag(&tail), "tail", "start with the last `N` entries")
	return []*cobra.Command{a.withClient(cmd, func(ctx context.Context, c *client.Client, args []string) error {
		if len(args) == 1 {
			if filter.Sandbox = args[0]; args[0] == "" {
				return usagef("the sandbox's name is empty; leave it out for the whole team's trail")
			}
		}
		after, err := beforeTail(ctx, c, filter, tail)
		if err != nil {
			return err
		}
		read, empty := c.ExportAudit, true
		if *follow {
			read = c.FollowAudit
		}
		for event, err := range read(ctx, filter, after) {
			if err == nil {
				err = a.printEntry(event, filter.Sandbox == "")
			}
			if empty = false; err != nil {
				return err
			}
		}
		if empty && !a.json {
			a.notef("No entry matches.")
		}
		return nil
	})}
}

// beforeTail returns the ID after which the last entries come, or zero for all.
func beforeTail(ctx context.Context, c *client.Client, filter api.AuditFilter, tail int) (after int64, _ error) {
	for cursor := ""; tail > 0; {
		page, err := c.AuditPage(ctx, filter, cursor, min(tail, api.MaxPageSize))
		if err != nil || page.NextCursor == "" || len(page.Items) == 0 {
			return 0, err
		}
		after, cursor, tail = page.Items[len(page.Items)-1].ID-1, page.NextCursor, tail-len(page.Items)
	}
	return after, nil
}

func kindsFlag(kinds *[]string) flagFunc {
	return func(value string) error {
		for kind := range strings.SplitSeq(value, ",") {
			if err := choiceFlag(new(string), api.AuditKinds()...).Set(kind); err != nil {
				return err
			}
			*kinds = append(*kinds, kind)
		}
		return nil
	}
}

// timeFlag takes a duration before now, a local date, or a time in RFC 3339.
func timeFlag(at *time.Time) flagFunc {
	return func(value string) error {
		if ago, err := time.ParseDuration(value); err == nil && ago >= 0 {
			*at = time.Now().Add(-ago)
			return nil
		}
		if parsed, ok := parseTime(value); ok {
			*at = parsed
			return nil
		}
		return errors.New("use a duration such as 10m or 36h, a date such as 2030-01-31, or a time such as 2030-01-31T09:00:00Z")
	}
}

// parseTime reads a local date, or a time in RFC 3339.
func parseTime(value string) (time.Time, bool) {
	for _, layout := range []string{time.RFC3339, time.DateOnly} {
		if at, err := time.ParseInLocation(layout, value, time.Local); err == nil {
			return at, true
		}
	}
	return time.Time{}, false
}

// printEntry starts each line with the entry's time and source, so that no text
// can pass for another entry.
func (a *app) printEntry(e api.AuditEvent, withSandbox bool) error {
	var out strings.Builder
	if a.json {
		encoder := json.NewEncoder(&out)
		encoder.SetEscapeHTML(false)
		if err := encoder.Encode(e); err != nil {
			return err
		}
		_, err := io.WriteString(a.stdout, escapeJSON(out.String()))
		return err
	}
	prefix := fmt.Sprintf("%s  %-5s  %-9s  ", formatTime(e.Time), e.Source, e.Kind)
	if withSandbox {
		prefix += cmp.Or(e.SandboxName, "-") + "  "
	}
	for _, line := range entryLines(e) {
		fmt.Fprintln(&out, strings.TrimRight(escape(prefix)+escapeKeepingTabs(line), " "))
	}
	_, err := io.WriteString(a.stdout, out.String())
	return err
}

func entryLines(e api.AuditEvent) []string {
	// The start of a generated ID tells commands apart.
	command := e.CommandID
	if api.IsID(command) {
		command = command[:8]
	}
	lines := splitLines(strings.TrimSuffix(strings.TrimSuffix(e.Text, "\n"), "\r"))
	if e.Action == "" && e.Kind != api.AuditCall {
		for i, line := range lines {
			lines[i] = words(command, e.Stream, e.Path, "| "+line)
		}
		return lines
	}
	summary := words(command, e.Action, entrySubject(e), entryOutcome(e))
	if e.Actor != "" {
		summary += " by " + e.Actor
	}
	if e.TokenID != "" {
		summary += " with token " + e.TokenID
	}
	if e.RemoteAddress != "" {
		summary += " from " + e.RemoteAddress
	}
	if e.Text == "" {
		return []string{summary}
	}
	for i, line := range lines {
		lines[i] = "| " + line
	}
	lines[0] = summary + ": " + strings.TrimPrefix(lines[0], "| ")
	return lines
}

func entrySubject(e api.AuditEvent) string {
	if n := e.Network; n != nil {
		return words(n.Verdict, formatDestination(n.Host, n.Port), networkDetail(*n, nil))
	}
	subject := words(e.Method, e.Path, formatArgs(e.Args))
	if e.Target != "" {
		subject = words(subject, "("+e.Target+")")
	}
	if e.User != "" {
		subject += " as " + e.User
	}
	if e.WorkingDir != "" {
		subject += " in " + e.WorkingDir
	}
	return subject
}

func entryOutcome(e api.AuditEvent) string {
	parts := []string{words(formatCount(e.Status), string(e.ErrorCode)), string(e.State)}
	if e.Exit != nil {
		parts = append(parts, commandState(api.CommandInfo{Exit: e.Exit}))
	}
	if e.Size > 0 || e.SHA256 != "" {
		parts = append(parts, formatBytes(e.Size))
	}
	if e.SHA256 != "" {
		parts = append(parts, fmt.Sprintf("sha256 %.12s", e.SHA256))
	}
	if e.DurationMS > 0 {
		parts = append(parts, (time.Duration(e.DurationMS) * time.Millisecond).String())
	}
	if parts = slices.DeleteFunc(parts, func(part string) bool { return part == "" }); len(parts) == 0 {
		return ""
	}
	return "[" + strings.Join(parts, ", ") + "]"
}

// words joins those that are not empty.
func words(all ...string) string {
	return strings.Join(slices.DeleteFunc(all, func(word string) bool { return word == "" }), " ")
}
