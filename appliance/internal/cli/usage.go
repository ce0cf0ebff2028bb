package cli

import (
	"context"
	"encoding/csv"
	"errors"
	"fmt"
	"io"
	"strconv"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/ingle-sh/ingle/appliance/api"
	"github.com/ingle-sh/ingle/appliance/client"
)

func (a *app) usageCommand() *cobra.Command {
	cmd := a.withJSON(&cobra.Command{
		Use:   "usage",
		Short: "Show what sandboxes used and cost, by team",
		Long: "Show what sandboxes used and cost over whole days in UTC, whether or not they still exist.\n" +
			"An operator who names no team gets all teams.",
		Example: "  ingle usage\n  ingle usage --since 2030-01-01 --until 2030-01-31 --by-owner --csv > january.csv",
		Args:    argCount(0, 0),
	})
	var filter api.UsageFilter
	flags := cmd.Flags()
	flags.Var(dayFlag(&filter.Since), "since", "start with the day `DATE`, such as 2030-01-01 (default: the first of this month)")
	flags.Var(dayFlag(&filter.Until), "until", "end with the day `DATE`, which is included (default: today)")
	flags.BoolVar(&filter.AllTeams, "all-teams", false, "cover every team, deleted ones too; for operators")
	byOwner := flags.Bool("by-owner", false, "give each owner a row")
	asCSV := flags.Bool("csv", false, "print CSV, for spreadsheets")
	a.withClient(cmd, func(ctx context.Context, c *client.Client, _ []string) error {
		if !flags.Changed("all-teams") && a.team() == "" {
			who, err := c.Caller(ctx)
			if err != nil {
				return err
			}
			filter.AllTeams = who.Role == api.RoleOperator
		}
		report, err := c.Usage(ctx, filter)
		if err != nil {
			return err
		}
		rows := usageRows{teams: report.Teams, byOwner: *byOwner}
		if *asCSV {
			return writeCSV(a.stdout, rows.exact(report.Since, report.Until))
		}
		if !a.json {
			a.notef("From %s to %s, in UTC:", report.Since, report.Until)
		}
		return a.printList(report, rows.readable(), "No sandbox ran.")
	})
	cmd.MarkFlagsMutuallyExclusive("json", "csv")
	cmd.MarkFlagsMutuallyExclusive("team", "all-teams")
	return cmd
}

func dayFlag(day *string) flagFunc {
	return func(value string) error {
		if _, err := time.Parse(time.DateOnly, value); err != nil {
			return errors.New("use a date such as 2030-01-31")
		}
		*day = value
		return nil
	}
}

// usageRows lays a report out with a row for each team, or for each of its owners.
type usageRows struct {
	teams   []api.TeamUsage
	byOwner bool
}

// each calls row with no owner unless the rows are by owner.
func (u usageRows) each(row func(api.TeamUsage, api.OwnerUsage)) {
	for _, team := range u.teams {
		if !u.byOwner {
			row(team, api.OwnerUsage{Consumption: team.Consumption})
			continue
		}
		for _, owner := range team.Owners {
			row(team, owner)
		}
	}
}

// cells joins a row's parts, of which owner is there only by owner.
func (u usageRows) cells(team, owner []string, amounts ...string) []string {
	if u.byOwner {
		team = append(team, owner...)
	}
	return append(team, amounts...)
}

func (u usageRows) readable() table {
	hours := func(seconds float64) string { return fmt.Sprintf("%.2f", seconds/3600) }
	t := table{u.cells([]string{"TEAM"}, []string{"OWNER"}, "RUN HOURS", "VCPU-HOURS", "GIB-HOURS", "COST")}
	u.each(func(team api.TeamUsage, o api.OwnerUsage) {
		if team.Deleted {
			team.TeamName += " (deleted)"
		}
		t.row(u.cells([]string{team.TeamName}, []string{o.OwnerName},
			hours(o.RunSeconds), hours(o.VCPUSeconds), hours(o.GiBSeconds), fmt.Sprintf("%.4f", o.Cost))...)
	})
	return t
}

func (u usageRows) exact(since, until string) table {
	number := func(n float64) string { return strconv.FormatFloat(n, 'f', -1, 64) }
	t := table{u.cells([]string{"since", "until", "team_id", "team_name", "deleted"}, []string{"owner_id", "owner_name"},
		"run_seconds", "vcpu_seconds", "gib_seconds", "cost")}
	u.each(func(team api.TeamUsage, o api.OwnerUsage) {
		t.row(u.cells([]string{since, until, team.TeamID, team.TeamName, strconv.FormatBool(team.Deleted)}, []string{o.OwnerID, o.OwnerName},
			number(o.RunSeconds), number(o.VCPUSeconds), number(o.GiBSeconds), number(o.Cost))...)
	})
	return t
}

// writeCSV puts a quote before each cell that a spreadsheet would run as a formula.
func writeCSV(w io.Writer, t table) error {
	for _, row := range t {
		for i, cell := range row {
			if row[i] = escape(cell); strings.IndexAny(strings.TrimSpace(row[i]), "=+-@") == 0 {
				row[i] = "'" + row[i]
			}
		}
	}
	return csv.NewWriter(w).WriteAll(t)
}
