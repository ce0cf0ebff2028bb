package cli

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/ingle-sh/ingle/appliance/api"
	"github.com/ingle-sh/ingle/appliance/client"
)

const ruleSyntax = "[METHOD,... ]HOST[:PORT,...][/PATH]"

func (a *app) egressCommand() *cobra.Command {
	return group("egress", "policy", "Manage the policies that say what sandboxes may reach",
		a.egressCreateCommand(),
		listCommand(a, "List egress policies",
			"No egress policies yet, so sandboxes can reach nothing. Create one with: ingle egress create NAME --allow HOST",
			(*client.Client).ListEgressPolicies, policyTable),
		objectCommand(a, "get", "Describe an egress policy", (*client.Client).GetEgressPolicy, policyDetails),
		a.deleteCommand("egress policy", "Delete egress policies; sandboxes lose what they allowed", (*client.Client).DeleteEgressPolicy),
	)
}

func (a *app) egressCreateCommand() *cobra.Command {
	cmd := a.withJSON(&cobra.Command{
		Use:   "create NAME",
		Short: "Create an egress policy",
		Long: "Create an egress policy. A rule is written\n\n  " + ruleSyntax + "\n\n" +
			"HOST is a name or *.domain. The ports default to 80 and 443. With methods or a\n" +
			"path, only HTTP requests that match are allowed; a path covers all below it.",
		Example: "  ingle egress create pypi --allow pypi.org --allow files.pythonhosted.org\n" +
			"  ingle egress create github-read --allow 'GET,HEAD api.github.com/repos/acme'",
		Args: argCount(1, 1),
	})
	var spec api.EgressPolicySpec
	cmd.Flags().Var(flagFunc(func(text string) error {
		rule, err := parseRule(text)
		spec.Allow = append(spec.Allow, rule)
		return err
	}), "allow", "allow what `RULE` matches (repeatable)")
	return a.withClient(cmd, func(ctx context.Context, c *client.Client, args []string) error {
		spec.Name = args[0]
		policy, err := c.CreateEgressPolicy(ctx, spec)
		if err != nil {
			return err
		}
		return a.print(policy, policyTable(*policy))
	})
}

// parseRule splits a rule written in ruleSyntax. The appliance judges the parts.
func parseRule(text string) (api.EgressRule, error) {
	var rule api.EgressRule
	words := strings.Fields(text)
	if len(words) == 2 {
		rule.Methods, words = strings.Split(words[0], ","), words[1:]
	}
	if len(words) != 1 || slices.ContainsFunc(rule.Methods, func(m string) bool { return m == "" || strings.ContainsAny(m, "./:") }) {
		return rule, errors.New("write it as " + ruleSyntax + ", one rule to each --allow")
	}
	authority, path, hasPath := strings.Cut(words[0], "/")
	if strings.HasSuffix(authority, ":") && strings.HasPrefix(path, "/") {
		return rule, errors.New("leave out the scheme; add :443 to the host to allow only that port")
	}
	if hasPath {
		rule.PathPrefixes = []string{"/" + path}
	}
	host, ports, hasPorts := strings.Cut(authority, ":")
	if rule.Host = host; host == "" {
		return rule, errors.New("it names no host; write it as " + ruleSyntax)
	}
	if hasPorts {
		for port := range strings.SplitSeq(ports, ",") {
			n, err := strconv.ParseUint(port, 10, 16)
			if err != nil || n == 0 {
				return rule, fmt.Errorf("%q is not a port; use 1 to 65535", port)
			}
			rule.Ports = append(rule.Ports, int(n))
		}
	}
	return rule, nil
}

// formatRule writes a rule in ruleSyntax, once for each of its paths.
func formatRule(rule api.EgressRule) []string {
	text := rule.Host
	if len(rule.Methods) > 0 {
		text = strings.Join(rule.Methods, ",") + " " + text
	}
	separator := ":"
	for _, port := range rule.Ports {
		text += separator + strconv.Itoa(port)
		separator = ","
	}
	if len(rule.PathPrefixes) == 0 {
		return []string{text}
	}
	var lines []string
	for _, path := range rule.PathPrefixes {
		lines = append(lines, text+path)
	}
	return lines
}

func policyTable(policies ...api.EgressPolicy) table {
	const shownHosts = 3
	t := table{{"NAME", "RULES", "AGE", "HOSTS"}}
	for _, policy := range policies {
		var hosts []string
		for _, rule := range policy.Allow {
			if !slices.Contains(hosts, rule.Host) {
				hosts = append(hosts, rule.Host)
			}
		}
		summary := strings.Join(hosts[:min(len(hosts), shownHosts)], ",")
		if len(hosts) > shownHosts {
			summary += fmt.Sprintf(" and %d more", len(hosts)-shownHosts)
		}
		t.row(policy.Name, strconv.Itoa(len(policy.Allow)), formatAge(time.Since(policy.CreatedAt)), summary)
	}
	return t
}

func policyDetails(policy api.EgressPolicy) table {
	var rules []string
	for _, rule := range policy.Allow {
		rules = append(rules, formatRule(rule)...)
	}
	if len(rules) == 0 {
		rules = []string{"(nothing)"}
	}
	var t table
	t.field("Name", policy.Name)
	t.field("ID", policy.ID)
	t.field("Allow", rules...)
	t.field("Created", formatTime(policy.CreatedAt))
	t.field("Updated", formatTime(policy.UpdatedAt))
	return t
}
