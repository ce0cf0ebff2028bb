package cli

import (
	"cmp"
	"context"
	"fmt"
	"io"
	"strings"
	"unicode"

	"github.com/spf13/cobra"

	"github.com/ingle-sh/ingle/appliance/api"
	"github.com/ingle-sh/ingle/appliance/client"
)

const reviewWarning = "These rules come from what the sandbox asked for. Review each before you apply it."

func (a *app) egressSuggestCommand() *cobra.Command {
	cmd := a.withJSON(&cobra.Command{
		Use:   "suggest SANDBOX",
		Short: "Print a Terraform policy that allows what a sandbox was refused",
		Long: "Print an ingle_egress_policy resource that allows what a sandbox was refused and\n" +
			"still would be. Refusals that no added rule would lift go to standard error.\n\n" + reviewWarning,
		Example: "  ingle egress suggest agent > suggested.tf",
		Args:    argCount(1, 1),
	})
	var name string
	cmd.Flags().Var(flagFunc(func(value string) error {
		name = value
		return api.CheckName(name)
	}), "name", "call the policy `NAME` (default SANDBOX-suggested)")
	return a.withClient(cmd, func(ctx context.Context, c *client.Client, args []string) error {
		sb, err := c.GetSandbox(ctx, args[0])
		if err != nil {
			return err
		}
		found, err := c.SuggestEgress(ctx, sb.ID)
		if err != nil {
			return err
		}
		if a.json {
			return a.print(found, nil)
		}
		if len(found.Allow) > 0 {
			const suffix = "-suggested"
			name = cmp.Or(name, sb.Name[:min(len(sb.Name), api.MaxNameLength-len(suffix))]+suffix)
			if err := writePolicyHCL(a.stdout, name, found.Allow); err != nil {
				return err
			}
		}
		a.explainSuggestions(*sb, *found)
		return nil
	})
}

func (a *app) explainSuggestions(sb api.Sandbox, found api.EgressSuggestions) {
	for _, reason := range found.Other {
		a.notef("No added rule would lift this refusal: %s", escape(reason))
	}
	switch {
	case len(found.Allow) > 0:
		a.notef("%s", reviewWarning)
		if hasDefaultEgress(sb) {
			a.notef("The team's default policy stops applying once the sandbox has this one. See its rules with: ingle egress default")
		}
	case len(found.Other) == 0:
		a.notef("Nothing to suggest: the sandbox's log has no refusal that still stands. Run the program that needs the network, then ask again.")
	}
}

// writePolicyHCL writes a resource as terraform fmt would. A guest's text
// appears only inside the strings of rules.
func writePolicyHCL(w io.Writer, name string, allow []api.EgressRule) error {
	if err := api.CheckName(name); err != nil {
		return err
	}
	label := strings.ReplaceAll(name, ".", "_")
	if unicode.IsDigit(rune(label[0])) {
		label = "_" + label
	}
	var out strings.Builder
	fmt.Fprintf(&out, "# %s\nresource \"ingle_egress_policy\" %q {\n  name = %q\n\n  allow = [\n", reviewWarning, label, name)
	for _, rule := range allow {
		fmt.Fprintf(&out, "    %s,\n", rule)
	}
	out.WriteString("  ]\n}\n")
	_, err := io.WriteString(w, out.String())
	return err
}
