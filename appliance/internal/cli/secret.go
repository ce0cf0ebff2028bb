package cli

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/ingle-sh/ingle/appliance/api"
	"github.com/ingle-sh/ingle/appliance/client"
)

func (a *app) secretCommand() *cobra.Command {
	presets := listCommand(a, "List the services that --preset takes", "The appliance has no presets.", (*client.Client).ListSecretPresets, presetTable)
	presets.Use = "presets"
	return group("secret", "secrets", "Manage credentials that sandboxes can use but not read",
		a.secretCreateCommand(),
		listCommand(a, "List secrets", "No secrets yet. Create one with: ingle secret create NAME --host HOST",
			(*client.Client).ListSecrets, secretTable),
		objectCommand(a, "get", "Describe a secret; its value is never shown", (*client.Client).GetSecret, secretDetails),
		a.secretUpdateCommand(),
		a.secretRotateCommand(),
		a.deleteCommand("secret", "Delete secrets; sandboxes lose them at once", (*client.Client).DeleteSecret),
		presets,
		a.secretAttachCommand(),
		a.secretDetachCommand(),
		a.networkCommand("Show the requests that used or were refused a secret, newest first",
			"No sandbox has tried to use the secret yet.", (*client.Client).SecretNetworkLog),
	)
}

func (a *app) secretCreateCommand() *cobra.Command {
	cmd := a.withJSON(&cobra.Command{
		Use:   "create NAME",
		Short: "Create a secret",
		Long:  "Create a secret, with --preset or --host.\n\n" + formHelp + "\n\n" + valueHelp,
		Example: "  gh auth token | ingle secret create github --preset github --scope-repository acme/app --scope-access read\n" +
			"  ingle secret create search --host api.example.com --auth-header X-Api-Key --value-file key.txt\n" +
			"  ingle secret create forge --host api.example.com --host git.example.com --auth-type bearer \\\n" +
			"    --per-host git.example.com --auth-type basic",
		Args: argCount(1, 1),
	})
	var given secretFlags
	given.add(cmd)
	file := addValueFlag(cmd)
	return a.withClient(cmd, func(ctx context.Context, c *client.Client, args []string) error {
		spec, err := given.spec()
		switch spec.Name = args[0]; {
		case err != nil:
			return err
		case spec.Preset != "":
		case spec.Hosts == nil:
			return usagef("say where the value may be sent, as in --preset github or --host api.example.com")
		case spec.Auth == nil && spec.PerHost == nil:
			spec.Auth = &api.SecretAuth{Type: api.AuthBearer}
		}
		value, err := a.readHidden(ctx, secretInput, *file)
		if err != nil {
			return err
		}
		secret, err := c.CreateSecret(ctx, api.SecretCreate{SecretSpec: spec, Value: value})
		if err != nil {
			return err
		}
		return a.print(secret, secretTable(*secret))
	})
}

func (a *app) secretUpdateCommand() *cobra.Command {
	cmd := a.withJSON(&cobra.Command{
		Use:   "update NAME",
		Short: "Change a secret's name, owner, hosts, forms or scope",
		Long: "Change a secret. A flag replaces its whole field: --host gives all the hosts, and\n" +
			"--scope-method all the methods. Other fields stay as they are, and so does the value\n" +
			"without --value-file. Sandboxes see the change on their next request.\n\n" + formHelp,
		Example: "  ingle secret update github --scope-access write --unset scope.methods\n" +
			"  ingle secret update search --preset openai --unset hosts --unset auth --value-file key.txt",
		Args: argCount(1, 1),
	})
	var given secretFlags
	var name, file string
	var unset []string
	given.add(cmd)
	cmd.Flags().Var(refFlag(&name), "name", "rename the secret to `NAME`")
	addFieldsFlag(cmd, &unset, slices.Sorted(maps.Keys(unsetters))...)
	cmd.Flags().Var(refFlag(&file), "value-file", "in the same step, read a new value from `FILE`; - is standard input")
	return a.withClient(cmd, func(ctx context.Context, c *client.Client, args []string) error {
		set, err := given.spec()
		if err != nil {
			return err
		}
		if set.Name = name; isZero(set) && unset == nil && file == "" {
			return usagef("nothing to change; give at least one flag, such as --host or --unset")
		}
		var value api.SecretValue
		if file != "" {
			if value, err = a.readHidden(ctx, secretInput, file); err != nil {
				return err
			}
		}
		secret, err := c.GetSecret(ctx, args[0])
		if err != nil {
			return err
		}
		update := secretUpdate(secret.SecretSpec, set, unset)
		update.Value = ifSet(value)
		if secret, err = c.UpdateSecret(ctx, secret.ID, update); err != nil {
			return err
		}
		return a.print(secret, secretDetails(*secret))
	})
}

func (a *app) secretRotateCommand() *cobra.Command {
	cmd := a.withJSON(&cobra.Command{
		Use:   "rotate NAME",
		Short: "Replace a secret's value",
		Long:  "Replace a secret's value. Sandboxes use the new one from their next request.\n\n" + valueHelp,
		Args:  argCount(1, 1),
	})
	file := addValueFlag(cmd)
	return a.withClient(cmd, func(ctx context.Context, c *client.Client, args []string) error {
		value, err := a.readHidden(ctx, secretInput, *file)
		if err != nil {
			return err
		}
		secret, err := c.UpdateSecret(ctx, args[0], api.SecretUpdate{Value: &value})
		if err != nil {
			return err
		}
		return a.print(secret, secretTable(*secret))
	})
}

func (a *app) secretAttachCommand() *cobra.Command {
	cmd := a.withJSON(&cobra.Command{
		Use:     "attach SANDBOX VAR=SECRET",
		Short:   "Put a stand-in for a secret in a sandbox's variable",
		Long:    "Put a stand-in for a secret in a variable of the commands that start from now on.\nSECRET is the secret's name, never its value.",
		Example: "  ingle secret attach agent GITHUB_TOKEN=github",
		Args:    argCount(2, 2),
	})
	return a.withClient(cmd, func(ctx context.Context, c *client.Client, args []string) error {
		variable, secret, _ := strings.Cut(args[1], "=")
		if variable == "" || secret == "" {
			return usagef("write the variable and the secret's name as VAR=SECRET")
		}
		sb, err := c.AttachSecret(ctx, args[0], variable, secret)
		if err != nil {
			return err
		}
		return a.print(sb, table{{fmt.Sprintf("Attached secret %s to %s as %s", secret, sb.Name, variable)}})
	})
}

func (a *app) secretDetachCommand() *cobra.Command {
	cmd := a.withJSON(&cobra.Command{
		Use: "detach SANDBOX VAR", Short: "Take the secret in a variable from a sandbox, from its next request", Args: argCount(2, 2),
	})
	return a.withClient(cmd, func(ctx context.Context, c *client.Client, args []string) error {
		sb, err := c.GetSandbox(ctx, args[0])
		if err != nil {
			return err
		}
		// The API takes any variable, so a typo would leave access in place.
		secret, ok := sb.Secrets[args[1]]
		if !ok {
			return fmt.Errorf("the sandbox has no secret in the variable %q; see its secrets with: ingle sandbox get %s", args[1], sb.Name)
		}
		if sb, err = c.DetachSecret(ctx, sb.ID, args[1]); err != nil {
			return err
		}
		return a.print(sb, table{{fmt.Sprintf("Detached secret %s from %s of %s", secret, args[1], sb.Name)}})
	})
}
