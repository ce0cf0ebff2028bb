package cli

import (
	"cmp"
	"context"
	"fmt"
	"strings"

	"github.com/spf13/cobra"

	"github.com/ingle-sh/ingle/appliance/api"
	"github.com/ingle-sh/ingle/appliance/client"
)

func (a *app) egressCheckCommand() *cobra.Command {
	cmd := a.withJSON(&cobra.Command{
		Use:   "check [SANDBOX] TARGET",
		Short: "Explain whether a request or connection would be allowed",
		Long: "Explain what the broker would do, without waking a sandbox or sending anything.\n" +
			"TARGET is a URL, or HOST:PORT for a protocol other than HTTP; a host alone means\n" +
			"HTTPS. Without SANDBOX, the answer is for a new one made with the flags given.\n\n" +
			fmt.Sprintf("The exit code is 0 if it is allowed and %d if it is denied.", exitDenied),
		Example: "  ingle egress check agent https://api.github.com/repos/acme/app --method DELETE\n" +
			"  ingle egress check --egress-policy databases --deny 10.0.0.0/8 db.example.com:5432",
		Args: argCount(1, 2),
	})
	var check api.EgressCheck
	var rules api.EgressRules
	cmd.Flags().VarP(refFlag(&check.Method), "method", "X", "the request's `METHOD` (default GET)")
	cmd.Flags().Var(listFlag(&check.EgressPolicies), "egress-policy", "apply the egress policy `NAME` (repeatable)")
	addRuleFlags(cmd, &rules)
	return a.withClient(cmd, func(ctx context.Context, c *client.Client, args []string) error {
		if check.Target = args[len(args)-1]; !rules.IsEmpty() {
			check.Egress = &rules
		}
		switch described := check.Egress != nil || check.EgressPolicies != nil; {
		case len(args) == 1 && !described:
			a.notef("No SANDBOX or rule was given, so this is for a sandbox with the team's default policy.")
		case len(args) == 1:
		case described:
			return usagef("a sandbox has its own rules; leave out SANDBOX, or --egress-policy, --allow and --deny")
		case args[0] == "":
			return usagef("SANDBOX is empty; give a name or an ID")
		default:
			check.Sandbox = args[0]
		}
		verdict, err := c.CheckEgress(ctx, check)
		if err != nil {
			return err
		}
		if err := a.print(verdict, verdictDetails(*verdict)); err != nil || verdict.Verdict == api.VerdictAllowed {
			return err
		}
		return exitStatus(exitDenied)
	})
}

func verdictDetails(v api.EgressVerdict) table {
	var t table
	t.field("Verdict", v.Verdict)
	t.field("Target", strings.TrimSpace(v.Method+" "+formatDestination(v.Host, v.Port)+v.Path))
	t.field("Reason", v.Reason)
	if v.Rule != nil {
		t.field("Rule", formatRule(*v.Rule)...)
	}
	t.field("From", formatOrigin(v))
	if v.Verdict == api.VerdictAllowed {
		inspected, address := "no; the broker passes the connection on unread", "not checked yet; the name can still resolve to one that is refused"
		if v.Inspected {
			inspected = "yes; the broker reads the requests, ending any TLS to do so"
		}
		if v.AddressChecked {
			address = "checked"
		}
		t.field("Inspected", inspected)
		t.field("Address", address)
	}
	var secrets []string
	for _, s := range v.Secrets {
		use := "can be used"
		if !s.Usable {
			use = "cannot be used: " + s.Reason
		}
		secrets = append(secrets, s.Variable+"="+s.SecretName+" "+use)
	}
	t.field("Secrets", secrets...)
	if v.Suggestion != nil {
		t.field("Rule to add", formatRule(*v.Suggestion)...)
	}
	return t
}

func formatOrigin(v api.EgressVerdict) string {
	switch v.RuleFrom {
	case api.RuleFromPolicy:
		return "egress policy " + cmp.Or(v.PolicyName, v.PolicyID)
	case api.RuleFromSandbox:
		return "the sandbox's own rules"
	case api.RuleFromDefault:
		return "the team's default policy"
	case api.RuleFromCeiling:
		return "the operator's ceiling"
	}
	return v.RuleFrom
}
