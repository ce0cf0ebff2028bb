package cli

import (
	"context"

	"github.com/spf13/cobra"

	"github.com/ingle-sh/ingle/appliance/api"
	"github.com/ingle-sh/ingle/appliance/client"
)

// standing describes rules that hold without being bound to a sandbox.
type standing[T any] struct {
	name, what, help string
	get              func(*client.Client, context.Context) (*T, error)
	set              func(*client.Client, context.Context, api.EgressRules) (*T, error)
	view             func(T) table
}

func (a *app) egressDefaultCommand() *cobra.Command {
	return standing[api.EgressRules]{
		name: "default", what: "the team's default policy",
		help: "It holds for each sandbox that has no egress policy and no rule of its own that allows.",
		get:  (*client.Client).GetDefaultEgress, set: (*client.Client).SetDefaultEgress,
		view: func(rules api.EgressRules) (t table) {
			t.wholeRules(rules)
			return t
		},
	}.command(a)
}

func (a *app) egressCeilingCommand() *cobra.Command {
	return standing[api.EgressCeiling]{
		name: "ceiling", what: "the operator's ceiling",
		help: "It is the most that any sandbox or build may reach, and allows nothing by itself.",
		get:  (*client.Client).GetEgressCeiling, set: (*client.Client).SetEgressCeiling, view: ceilingDetails,
	}.command(a)
}

func ceilingDetails(ceiling api.EgressCeiling) (t table) {
	if ceiling.IsEmpty() {
		t.field("Ceiling", "none")
	}
	t.rules(ceiling.EgressRules)
	if ceiling.Pinned {
		t.field("Pinned", "it comes from a file on the host, and can be changed only there")
	}
	return t
}

// command returns one that shows the rules, and holds set and clear.
func (s standing[T]) command(a *app) *cobra.Command {
	show := func(value *T, err error) error {
		if err != nil {
			return err
		}
		return a.print(value, s.view(*value))
	}

	set := a.withJSON(&cobra.Command{
		Use: "set", Short: "Replace " + s.what, Long: "Replace all rules of " + s.what + ". " + ruleHelp, Args: argCount(0, 0),
		Example: "  ingle egress " + s.name + " set --allow pypi.org --allow '*.example.com' --deny admin.example.com",
	})
	var rules api.EgressRules
	addRuleFlags(set, &rules)
	a.withClient(set, func(ctx context.Context, c *client.Client, _ []string) error {
		if rules.IsEmpty() {
			return usagef("give the rules with --allow and --deny; to have none, use: ingle egress %s clear", s.name)
		}
		return show(s.set(c, ctx, rules))
	})

	remove := a.withJSON(&cobra.Command{Use: "clear", Short: "Remove all rules of " + s.what, Args: argCount(0, 0)})
	a.withClient(remove, func(ctx context.Context, c *client.Client, _ []string) error {
		return show(s.set(c, ctx, api.EgressRules{}))
	})

	cmd := a.withJSON(&cobra.Command{
		Use: s.name, Short: "Show, set or clear " + s.what, Long: "Show " + s.what + ".\n" + s.help,
		Args: func(_ *cobra.Command, args []string) error {
			if len(args) > 0 {
				return usagef("unknown command %q; use set or clear, or none to show %s", args[0], s.what)
			}
			return nil
		},
	})
	cmd.AddCommand(set, remove)
	return a.withClient(cmd, func(ctx context.Context, c *client.Client, _ []string) error { return show(s.get(c, ctx)) })
}
