package cli

import (
	"context"
	"strconv"
	"time"

	"github.com/spf13/cobra"

	"github.com/ingle-sh/ingle/appliance/api"
	"github.com/ingle-sh/ingle/appliance/client"
)

// quotaPart is one limit of a quota, with its flag, its column and what it counts.
type quotaPart struct {
	flag, column, label string
	of                  func(*api.Quota) *int
}

var quotaParts = []quotaPart{
	{"max-sandboxes", "SANDBOXES", "Sandboxes", func(q *api.Quota) *int { return &q.Sandboxes }},
	{"max-running-sandboxes", "RUNNING", "Running sandboxes", func(q *api.Quota) *int { return &q.RunningSandboxes }},
	{"max-vcpu", "VCPU", "Running vCPUs", func(q *api.Quota) *int { return &q.VCPU }},
	{"max-memory-mib", "MEMORY MIB", "Running memory, MiB", func(q *api.Quota) *int { return &q.MemoryMiB }},
	{"max-disk-mib", "DISK MIB", "Disk, MiB", func(q *api.Quota) *int { return &q.DiskMiB }},
	{"max-snapshots", "SNAPSHOTS", "Snapshots", func(q *api.Quota) *int { return &q.Snapshots }},
	{"max-templates", "TEMPLATES", "Templates", func(q *api.Quota) *int { return &q.Templates }},
}

func (p quotaPart) format(team api.Team) string {
	text := strconv.Itoa(*p.of(&team.Used))
	if limit := *p.of(&team.Quota); limit > 0 {
		text += " of " + strconv.Itoa(limit)
	}
	return text
}

func addQuotaFlags(cmd *cobra.Command, quota *api.Quota) {
	for _, part := range quotaParts {
		cmd.Flags().Var(limitFlag(part.of(quota)), part.flag, "set the quota \""+part.label+"\" to `N`; 0 for no limit")
	}
}

func (a *app) teamCommand() *cobra.Command {
	return group("team", "teams", "Manage teams and their quotas",
		a.teamCreateCommand(),
		listCommand(a, "List teams, with what each uses of its quota", "No teams.", (*client.Client).ListTeams, teamTable),
		objectCommand(a, "get", "Describe a team, with what it uses of its quota", (*client.Client).GetTeam, teamDetails),
		a.teamUpdateCommand(),
		a.deleteCommand("team", "Delete teams that have no objects left, with their principals and keys", (*client.Client).DeleteTeam),
	)
}

func (a *app) teamCreateCommand() *cobra.Command {
	cmd := a.withJSON(&cobra.Command{
		Use:     "create NAME",
		Short:   "Create a team",
		Example: "  ingle team create payments --max-running-sandboxes 20 --max-memory-mib 65536",
		Args:    argCount(1, 1),
	})
	var quota api.Quota
	addQuotaFlags(cmd, &quota)
	return a.withClient(cmd, func(ctx context.Context, c *client.Client, args []string) error {
		team, err := c.CreateTeam(ctx, api.TeamSpec{Name: args[0], Quota: quota})
		if err != nil {
			return err
		}
		if !a.json {
			a.notef("Add its first person with: ingle principal create NAME --team %s", team.Name)
		}
		return a.print(team, teamTable(*team))
	})
}

func (a *app) teamUpdateCommand() *cobra.Command {
	cmd := a.withJSON(&cobra.Command{
		Use:   "update NAME",
		Short: "Change a team's name or quota",
		Long:  "Change a team. Limits that no flag names stay as they are. Lowering one ends nothing:\nit refuses what would add to the excess.",
		Args:  argCount(1, 1),
	})
	var set api.TeamSpec
	cmd.Flags().Var(refFlag(&set.Name), "name", "rename the team to `NAME`")
	addQuotaFlags(cmd, &set.Quota)
	return a.withClient(cmd, func(ctx context.Context, c *client.Client, args []string) error {
		team, err := c.GetTeam(ctx, args[0])
		if err != nil {
			return err
		}
		update := api.TeamUpdate{Name: ifSet(set.Name)}
		for _, part := range quotaParts {
			if cmd.Flags().Changed(part.flag) {
				update.Quota = &team.Quota
				*part.of(update.Quota) = *part.of(&set.Quota)
			}
		}
		if isZero(update) {
			return usagef("nothing to change; give at least one flag, such as --name or --max-sandboxes")
		}
		if team, err = c.UpdateTeam(ctx, team.ID, update); err != nil {
			return err
		}
		return a.print(team, teamDetails(*team))
	})
}

func teamTable(teams ...api.Team) table {
	header := []string{"NAME"}
	for _, part := range quotaParts {
		header = append(header, part.column)
	}
	t := table{append(header, "AGE")}
	for _, team := range teams {
		cells := []string{team.Name}
		for _, part := range quotaParts {
			cells = append(cells, part.format(team))
		}
		t.row(append(cells, formatAge(time.Since(team.CreatedAt)))...)
	}
	return t
}

func teamDetails(team api.Team) table {
	var t table
	t.field("Name", team.Name)
	t.field("ID", team.ID)
	for _, part := range quotaParts {
		t.field(part.label, part.format(team))
	}
	t.field("Created", formatTime(team.CreatedAt))
	t.field("Updated", formatTime(team.UpdatedAt))
	return t
}
