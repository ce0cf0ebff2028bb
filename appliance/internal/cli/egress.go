package cli

import (
	"context"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/ingle-sh/ingle/appliance/api"
	"github.com/ingle-sh/ingle/appliance/client"
)

func (a *app) egressCommand() *cobra.Command {
	return group("egress", "policy", "Manage and explain the rules that say what sandboxes may reach",
		a.egressCreateCommand(),
		listCommand(a, "List egress policies", "No egress policies yet. Create one with: ingle egress create NAME --allow HOST",
			(*client.Client).ListEgressPolicies, policyTable),
		objectCommand(a, "get", "Describe an egress policy", (*client.Client).GetEgressPolicy, policyDetails),
		a.egressUpdateCommand(),
		a.deleteCommand("egress policy", "Delete egress policies; sandboxes lose their rules", (*client.Client).DeleteEgressPolicy),
		a.egressDefaultCommand(),
		a.egressCeilingCommand(),
		a.egressCheckCommand(),
		a.egressSuggestCommand(),
	)
}

func (a *app) egressCreateCommand() *cobra.Command {
	cmd := a.withJSON(&cobra.Command{
		Use:   "create NAME",
		Short: "Create an egress policy",
		Long:  "Create an egress policy. " + ruleHelp,
		Example: "  ingle egress create pypi --allow pypi.org --allow files.pythonhosted.org\n" +
			"  ingle egress create github-read --allow 'GET,HEAD api.github.com/repos/acme'\n" +
			"  ingle egress create stripe --allow https://api.stripe.com/v1/ --deny 'POST api.stripe.com/v1/payouts'",
		Args: argCount(1, 1),
	})
	var rules api.EgressRules
	addRuleFlags(cmd, &rules)
	return a.withClient(cmd, func(ctx context.Context, c *client.Client, args []string) error {
		policy, err := c.CreateEgressPolicy(ctx, api.EgressPolicySpec{Name: args[0], Allow: rules.Allow, Deny: rules.Deny})
		if err != nil {
			return err
		}
		return a.print(policy, policyTable(*policy))
	})
}

func (a *app) egressUpdateCommand() *cobra.Command {
	cmd := a.withJSON(&cobra.Command{
		Use:     "update NAME",
		Short:   "Change an egress policy",
		Long:    "Change an egress policy. Rules that no flag names stay as they are, and sandboxes\nsee the change at once. " + ruleHelp,
		Example: "  ingle egress update pypi --allow test.pypi.org --unset-allow pypi.org",
		Args:    argCount(1, 1),
	})
	var name string
	var edit ruleEdit
	cmd.Flags().Var(refFlag(&name), "name", "rename the policy to `NAME`")
	addRuleFlags(cmd, &edit.add)
	edit.addUnsetFlags(cmd)
	cmd.Flags().BoolVar(&edit.clear, "clear", false, "remove all its rules, before --allow and --deny add theirs")
	return a.withClient(cmd, func(ctx context.Context, c *client.Client, args []string) error {
		policy, err := c.GetEgressPolicy(ctx, args[0])
		if err != nil {
			return err
		}
		update := api.EgressPolicyUpdate{Name: ifSet(name)}
		switch rules, err := edit.apply(&api.EgressRules{Allow: policy.Allow, Deny: policy.Deny}); {
		case err != nil:
			return err
		case rules != nil:
			update.Allow, update.Deny = &rules.Allow, &rules.Deny
		case name == "":
			return usagef("nothing to change; give at least one flag, such as --allow or --unset-allow")
		}
		if policy, err = c.UpdateEgressPolicy(ctx, policy.ID, update); err != nil {
			return err
		}
		return a.print(policy, policyDetails(*policy))
	})
}

func policyTable(policies ...api.EgressPolicy) table {
	t := table{{"NAME", "ALLOW", "DENY", "AGE", "ALLOWED HOSTS"}}
	for _, policy := range policies {
		var hosts []string
		for _, rule := range policy.Allow {
			if host := targetOf(rule).host; !slices.Contains(hosts, host) {
				hosts = append(hosts, host)
			}
		}
		t.row(policy.Name, strconv.Itoa(len(policy.Allow)), strconv.Itoa(len(policy.Deny)), formatAge(time.Since(policy.CreatedAt)), formatHosts(hosts))
	}
	return t
}

// formatHosts fits a list of hosts in a cell.
func formatHosts(hosts []string) string {
	const shown = 3
	summary := strings.Join(hosts[:min(len(hosts), shown)], ",")
	if len(hosts) > shown {
		summary += fmt.Sprintf(" and %d more", len(hosts)-shown)
	}
	return summary
}

func policyDetails(policy api.EgressPolicy) table {
	var t table
	t.field("Name", policy.Name)
	t.field("ID", policy.ID)
	t.wholeRules(api.EgressRules{Allow: policy.Allow, Deny: policy.Deny})
	t.field("Created", formatTime(policy.CreatedAt))
	t.field("Updated", formatTime(policy.UpdatedAt))
	return t
}

// wholeRules is rules for a policy, where allowing nothing is worth a line.
func (t *table) wholeRules(rules api.EgressRules) {
	if len(rules.Allow) == 0 {
		t.field("Allow", "(nothing)")
	}
	t.rules(rules)
}
