package cli

import (
	"context"
	"time"

	"github.com/spf13/cobra"

	"github.com/ingle-sh/ingle/appliance/api"
	"github.com/ingle-sh/ingle/appliance/client"
)

func (a *app) principalCommand() *cobra.Command {
	return group("principal", "principals", "Manage the people and services that hold keys",
		a.principalCreateCommand(),
		listCommand(a, "List the team's people and services", "No principals yet. Create one with: ingle principal create NAME",
			(*client.Client).ListPrincipals, principalTable),
		objectCommand(a, "get", "Describe a person or service", (*client.Client).GetPrincipal, principalDetails),
		a.principalUpdateCommand(),
		objectCommand(a, "disable", "Refuse a principal's keys, and end its tokens, sessions and previews",
			updatePrincipal(api.PrincipalUpdate{Disabled: new(true)}), principalDetails),
		objectCommand(a, "enable", "Let a disabled principal's keys work again",
			updatePrincipal(api.PrincipalUpdate{Disabled: new(false)}), principalDetails),
		a.deleteCommand("principal", "Delete principals with their keys, trusts and grants; what they own stays", (*client.Client).DeletePrincipal),
	)
}

func updatePrincipal(update api.PrincipalUpdate) func(*client.Client, context.Context, string) (*api.Principal, error) {
	return func(c *client.Client, ctx context.Context, ref string) (*api.Principal, error) {
		return c.UpdatePrincipal(ctx, ref, update)
	}
}

func (a *app) principalCreateCommand() *cobra.Command {
	cmd := a.withJSON(&cobra.Command{
		Use:     "create NAME",
		Short:   "Create a person or service",
		Long:    "Create a person or service. NAME may be an e-mail address, and never changes.",
		Example: "  ingle principal create ada@example.com\n  ingle principal create deploy --kind service",
		Args:    argCount(1, 1),
	})
	var kind string
	cmd.Flags().Var(choiceFlag(&kind, api.KindPerson, api.KindService), "kind", "its `KIND`, person or service (default person)")
	return a.withClient(cmd, func(ctx context.Context, c *client.Client, args []string) error {
		p, err := c.CreatePrincipal(ctx, api.PrincipalSpec{Name: args[0], Kind: kind})
		if err != nil {
			return err
		}
		return a.print(p, principalTable(*p))
	})
}

func (a *app) principalUpdateCommand() *cobra.Command {
	cmd := a.withJSON(&cobra.Command{Use: "update NAME", Short: "Change a principal's kind", Args: argCount(1, 1)})
	var kind string
	cmd.Flags().Var(choiceFlag(&kind, api.KindPerson, api.KindService), "kind", "its `KIND`, person or service")
	require(cmd, "kind")
	return a.withClient(cmd, func(ctx context.Context, c *client.Client, args []string) error {
		p, err := c.UpdatePrincipal(ctx, args[0], api.PrincipalUpdate{Kind: &kind})
		if err != nil {
			return err
		}
		return a.print(p, principalDetails(*p))
	})
}

func principalTable(principals ...api.Principal) table {
	t := table{{"NAME", "KIND", "STATE", "AGE"}}
	for _, p := range principals {
		t.row(p.Name, p.Kind, principalState(p), formatAge(time.Since(p.CreatedAt)))
	}
	return t
}

func principalDetails(p api.Principal) table {
	var t table
	t.field("Name", p.Name)
	t.field("ID", p.ID)
	t.field("Kind", p.Kind)
	t.field("State", principalState(p))
	t.field("Created", formatTime(p.CreatedAt))
	t.field("Updated", formatTime(p.UpdatedAt))
	return t
}

func principalState(p api.Principal) string {
	if p.Disabled {
		return "disabled"
	}
	return "enabled"
}
