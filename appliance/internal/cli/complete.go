package cli

import (
	"context"
	"slices"
	"strings"
	"time"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/ingle-sh/ingle/appliance/api"
	"github.com/ingle-sh/ingle/appliance/client"
)

// completionPatience is how long a press of Tab may wait for the appliance.
const completionPatience = 2 * time.Second

// lister returns the names of one kind of object.
type lister func(context.Context, *client.Client) ([]string, error)

func namesOf[T any](list func(*client.Client, context.Context) ([]T, error), name func(T) string) lister {
	return func(ctx context.Context, c *client.Client) (names []string, _ error) {
		objects, err := list(c, ctx)
		for _, object := range objects {
			names = append(names, name(object))
		}
		return names, err
	}
}

// listers are by kind, which is the name of the group of commands for it.
var listers = map[string]lister{
	"sandbox": namesOf(func(c *client.Client, ctx context.Context) ([]api.Sandbox, error) {
		return c.ListSandboxes(ctx, api.SandboxFilter{})
	}, func(o api.Sandbox) string { return o.Name }),
	"snapshot": namesOf(func(c *client.Client, ctx context.Context) ([]api.Snapshot, error) {
		return c.ListSnapshots(ctx, "")
	}, func(o api.Snapshot) string { return o.Name }),
	"template":   namesOf((*client.Client).ListTemplates, func(o api.Template) string { return o.Name }),
	"secret":     namesOf((*client.Client).ListSecrets, func(o api.Secret) string { return o.Name }),
	"preset":     namesOf((*client.Client).ListSecretPresets, func(o api.SecretPreset) string { return o.Name }),
	"egress":     namesOf((*client.Client).ListEgressPolicies, func(o api.EgressPolicy) string { return o.Name }),
	"team":       namesOf((*client.Client).ListTeams, func(o api.Team) string { return o.Name }),
	"principal":  namesOf((*client.Client).ListPrincipals, func(o api.Principal) string { return o.Name }),
	"key":        namesOf((*client.Client).ListAPIKeys, func(o api.APIKey) string { return o.Name }),
	"oidc-trust": namesOf((*client.Client).ListOIDCTrusts, func(o api.OIDCTrust) string { return o.Name }),
	"host":       namesOf((*client.Client).ListHosts, func(o api.Host) string { return o.Name }),
	"grant":      namesOf((*client.Client).ListGrants, func(o api.Grant) string { return o.ID }),
}

// flagKinds gives the kind that a flag names, where that is not the flag's own name.
var flagKinds = map[string]string{
	"from-sandbox": "sandbox", "from-snapshot": "snapshot", "from-template": "template",
	"egress-policy": "egress", "unset-egress-policy": "egress", "owner": "principal", "actor": "principal",
}

// addCompletion makes a tree of commands complete the placeholders that their help shows.
func (a *app) addCompletion(cmd *cobra.Command) {
	for _, sub := range cmd.Commands() {
		a.addCompletion(sub)
	}
	if !cmd.HasSubCommands() && !strings.Contains(cmd.Use, "SOURCE") {
		cmd.ValidArgsFunction = func(cmd *cobra.Command, args []string, word string) ([]string, cobra.ShellCompDirective) {
			prefix, kind := argumentKind(cmd, len(args), word)
			names := a.complete(cmd.Context(), kind, prefix, word)
			if strings.HasSuffix(cmd.Use, "...") {
				names = slices.DeleteFunc(names, func(name string) bool { return slices.Contains(args, name) })
			}
			return names, cobra.ShellCompDirectiveNoFileComp
		}
	}
	cmd.Flags().VisitAll(func(flag *pflag.Flag) {
		if complete := a.flagCompletion(flag); complete != nil {
			_ = cmd.RegisterFlagCompletionFunc(flag.Name, complete) // the flag exists, and is visited once
		}
	})
}

// argumentKind returns the kind of object that an argument names, if any, and
// the part of word that comes before the name.
func argumentKind(cmd *cobra.Command, position int, word string) (prefix, kind string) {
	placeholders := slices.DeleteFunc(strings.Fields(cmd.Use)[1:], func(p string) bool { return p == "[flags]" })
	if strings.HasSuffix(cmd.Use, "...") {
		position = min(position, len(placeholders)-1)
	}
	if position >= len(placeholders) {
		return "", ""
	}
	switch placeholder := strings.Trim(placeholders[position], "[]."); {
	case placeholder == "USER@]SANDBOX":
		return word[:strings.LastIndex(word, "@")+1], "sandbox"
	case placeholder == "VAR=SECRET":
		return pairKind(word, "secret")
	case placeholder == "HOST": // on the network, and not a machine of the installation
		return "", ""
	case placeholder != "NAME" && placeholder != "ID":
		return "", strings.ToLower(placeholder)
	case cmd.Name() == "create" || cmd.Name() == "fork": // a new name
		return "", ""
	case cmd.Name() == "exec":
		return "", "sandbox"
	case placeholder == "ID" && placeholders[0] == "SANDBOX": // of something in the sandbox
		return "", ""
	}
	return "", cmd.Parent().Name()
}

// pairKind is argumentKind for VAR=NAME.
func pairKind(word, kind string) (prefix, _ string) {
	if variable, _, ok := strings.Cut(word, "="); ok {
		return variable + "=", kind
	}
	return "", ""
}

// flagCompletion returns nil for a flag that takes a file, or nothing.
func (a *app) flagCompletion(flag *pflag.Flag) cobra.CompletionFunc {
	placeholder, _ := pflag.UnquoteUsage(flag)
	if flag.NoOptDefVal != "" || placeholder == "FILE" || strings.HasSuffix(placeholder, "LOCAL") {
		return nil
	}
	return func(cmd *cobra.Command, _ []string, word string) ([]string, cobra.ShellCompDirective) {
		if choice, ok := flag.Value.(choices); ok {
			return withPrefix(choice.words, "", word), cobra.ShellCompDirectiveNoFileComp
		}
		prefix, kind := "", flag.Name
		if other, ok := flagKinds[kind]; ok {
			kind = other
		}
		if kind == "host" && placeholder != "NAME" {
			kind = "" // one on the network
		}
		if placeholder == "VAR=NAME" {
			prefix, kind = pairKind(word, kind)
		}
		return a.complete(cmd.Context(), kind, prefix, word), cobra.ShellCompDirectiveNoFileComp
	}
}

// complete returns what word can become, or nothing at any failure.
func (a *app) complete(ctx context.Context, kind, prefix, word string) []string {
	list := listers[kind]
	if list == nil {
		return nil
	}
	c, err := a.connect()
	if err != nil {
		return nil
	}
	ctx, cancel := context.WithTimeout(ctx, completionPatience)
	defer cancel()
	names, _ := list(ctx, c) // a message would garble the line being typed
	// A shell may expand what it is offered, so that is only what a name can be.
	names = slices.DeleteFunc(names, func(name string) bool { return api.CheckPrincipalName(name) != nil && !api.IsID(name) })
	return withPrefix(names, prefix, word)
}

// withPrefix puts prefix before each name, and returns those that then start with word.
func withPrefix(names []string, prefix, word string) (fitting []string) {
	for _, name := range names {
		if strings.HasPrefix(prefix+name, word) {
			fitting = append(fitting, prefix+name)
		}
	}
	return fitting
}
