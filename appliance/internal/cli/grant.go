package cli

import (
	"context"
	"time"

	"github.com/spf13/cobra"

	"github.com/ingle-sh/ingle/appliance/api"
	"github.com/ingle-sh/ingle/appliance/client"
)

func (a *app) grantCommand() *cobra.Command {
	remove := a.deleteCommand("grant", "End grants, by their IDs", (*client.Client).DeleteGrant)
	remove.Use = "delete ID..."
	return group("grant", "grants", "Let others use a sandbox, snapshot or secret",
		a.grantCreateCommand(),
		listCommand(a, "List grants", "No grants yet. Make one with: ingle grant create PRINCIPAL --sandbox NAME", (*client.Client).ListGrants, grantTable),
		remove,
	)
}

func (a *app) grantCreateCommand() *cobra.Command {
	cmd := a.withJSON(&cobra.Command{
		Use:     "create PRINCIPAL",
		Short:   "Let a principal use one object that is not its own",
		Example: "  ingle grant create ada@example.com --sandbox agent",
		Args:    argCount(1, 1),
	})
	var spec api.GrantSpec
	cmd.Flags().Var(refFlag(&spec.Sandbox), "sandbox", "let it work in, fork and snapshot the sandbox `NAME`")
	cmd.Flags().Var(refFlag(&spec.Snapshot), "snapshot", "let it fork and roll back to the snapshot `NAME`")
	cmd.Flags().Var(refFlag(&spec.Secret), "secret", "let it give its sandboxes the secret `NAME`")
	cmd.MarkFlagsOneRequired("sandbox", "snapshot", "secret")
	cmd.MarkFlagsMutuallyExclusive("sandbox", "snapshot", "secret")
	return a.withClient(cmd, func(ctx context.Context, c *client.Client, args []string) error {
		spec.Principal = args[0]
		grant, err := c.CreateGrant(ctx, spec)
		if err != nil {
			return err
		}
		return a.print(grant, grantTable(*grant))
	})
}

func grantTable(grants ...api.Grant) table {
	t := table{{"ID", "PRINCIPAL", "KIND", "OBJECT", "AGE"}}
	for _, g := range grants {
		kind := "sandbox"
		if g.Snapshot != "" {
			kind = "snapshot"
		} else if g.Secret != "" {
			kind = "secret"
		}
		t.row(g.ID, g.PrincipalName, kind, g.ObjectName, formatAge(time.Since(g.CreatedAt)))
	}
	return t
}
