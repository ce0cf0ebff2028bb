package cli

import (
	"context"
	"errors"
	"math"
	"slices"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/ingle-sh/ingle/appliance/api"
	"github.com/ingle-sh/ingle/appliance/client"
)

func (a *app) keyCommand() *cobra.Command {
	commands := []*cobra.Command{
		a.keyCreateCommand(),
		listCommand(a, "List API keys", "No keys yet. Create one with: ingle key create --principal NAME --role ROLE", (*client.Client).ListAPIKeys, keyTable),
		objectCommand(a, "get", "Describe an API key; the key itself is never shown", (*client.Client).GetAPIKey, keyDetails),
		a.keyUpdateCommand(),
		a.keyRevokeCommand(),
		a.keyGenerateCommand(),
	}
	for _, cmd := range commands {
		cmd.Args = cobra.MatchAll(cmd.Args, noKeys)
	}
	return group("key", "keys", "Manage API keys", commands...)
}

// noKeys keeps a key that is given in place of its name out of URLs and the audit trail.
func noKeys(_ *cobra.Command, args []string) error {
	if slices.ContainsFunc(args, func(arg string) bool { return api.CheckKey("", api.SecretValue(strings.TrimSpace(arg))) == nil }) {
		return usagef("give the key's name or ID, and not the key; 'ingle key list --json' shows each key's sha256")
	}
	return nil
}

func addRoleFlag(cmd *cobra.Command, role *api.Role) {
	roles := asStrings(api.Roles())
	cmd.Flags().Var(choiceFlag((*string)(role), roles...), "role", "give it the `ROLE` "+strings.Join(roles, ", "))
}

// addKeyExpiryFlags adds the two ways to set a time in RFC 3339.
func addKeyExpiryFlags(cmd *cobra.Command, expiresAt *string) {
	cmd.Flags().Var(flagFunc(func(value string) error {
		var seconds int
		if secondsFlag(&seconds)(value) != nil || seconds == 0 {
			return errors.New("use a duration such as 12h or 90d, above zero and up to a year")
		}
		*expiresAt = time.Now().Add(time.Duration(seconds) * time.Second).UTC().Format(time.RFC3339)
		return nil
	}), "expires-in", "end it `DURATION` from now, such as 12h or 90d")
	cmd.Flags().Var(flagFunc(func(value string) error {
		at, ok := parseTime(value)
		if !ok {
			return errors.New("use a date such as 2030-01-31, or a time such as 2030-01-31T09:00:00Z")
		}
		*expiresAt = at.UTC().Format(time.RFC3339)
		return nil
	}), "expires-at", "end it at `TIME`: the start of a local date, or RFC 3339")
	cmd.MarkFlagsMutuallyExclusive("expires-in", "expires-at")
}

func (a *app) keyCreateCommand() *cobra.Command {
	cmd := a.withJSON(&cobra.Command{
		Use:   "create [NAME]",
		Short: "Create an API key",
		Long: "Create an API key. It is shown only this once, alone on standard output. Without NAME,\n" +
			"one is made up. Without --expires-in or --expires-at, it lasts until it is revoked.",
		Example: "  ingle key create ada-laptop --principal ada@example.com --role sandbox_user --expires-in 90d",
		Args:    argCount(0, 1),
	})
	var spec api.APIKeySpec
	cmd.Flags().Var(refFlag(&spec.Principal), "principal", "make it for the person or service `NAME`")
	cmd.Flags().Var(refFlag(&spec.SHA256), "sha256", "admit the key with this `DIGEST`, from 'ingle key generate', in place of a new one")
	addRoleFlag(cmd, &spec.Role)
	addKeyExpiryFlags(cmd, &spec.ExpiresAt)
	require(cmd, "principal", "role")
	return a.withClient(cmd, func(ctx context.Context, c *client.Client, args []string) error {
		if strings.Contains(spec.SHA256, api.KeyPrefix) {
			return usagef("--sha256 takes the key's digest, and not the key")
		}
		if len(args) == 1 {
			spec.Name = args[0]
		}
		key, err := c.CreateAPIKey(ctx, spec)
		if err != nil {
			return err
		}
		if key.Key == "" {
			return a.print(key, keyTable(*key))
		}
		if !a.json {
			a.notef("Created key %s for %s, as %s. Expires: %s. It is not shown again.", key.Name, key.PrincipalName, key.Role, keyExpiry(*key))
		}
		return a.print(key, table{{string(key.Key)}})
	})
}

func (a *app) keyUpdateCommand() *cobra.Command {
	cmd := a.withJSON(&cobra.Command{Use: "update NAME", Short: "Change an API key's name, role or expiry", Args: argCount(1, 1)})
	var set api.APIKeySpec
	var unset []string
	cmd.Flags().Var(refFlag(&set.Name), "name", "rename the key to `NAME`")
	addRoleFlag(cmd, &set.Role)
	addKeyExpiryFlags(cmd, &set.ExpiresAt)
	addFieldsFlag(cmd, &unset, "expires_at")
	cmd.MarkFlagsMutuallyExclusive("expires-in", "expires-at", "unset")
	return a.withClient(cmd, func(ctx context.Context, c *client.Client, args []string) error {
		update := api.APIKeyUpdate{Name: ifSet(set.Name), Role: ifSet(set.Role), ExpiresAt: ifSet(set.ExpiresAt)}
		if unset != nil {
			update.ExpiresAt = new("")
		}
		if isZero(update) {
			return usagef("nothing to change; give at least one flag, such as --role or --expires-in")
		}
		key, err := c.UpdateAPIKey(ctx, args[0], update)
		if err != nil {
			return err
		}
		return a.print(key, keyDetails(*key))
	})
}

func (a *app) keyRevokeCommand() *cobra.Command {
	cmd := a.withJSON(&cobra.Command{
		Use: "revoke NAME...", Short: "End API keys for good, with the tokens and sessions made with them", Args: argCount(1, math.MaxInt),
	})
	return a.withClient(cmd, func(ctx context.Context, c *client.Client, refs []string) error {
		return a.deleteEach("Revoked key", refs, func(ref string) error { return c.DeleteAPIKey(ctx, ref) })
	})
}

func (a *app) keyGenerateCommand() *cobra.Command {
	return a.withJSON(&cobra.Command{
		Use:   "generate",
		Short: "Print a new key and its digest, with no appliance",
		Long: "Print a new key on standard output, and its SHA-256 on standard error. Keep the key, and\n" +
			"hand an admin only the digest. The key opens nothing until they have admitted that.",
		Example: "  (umask 077; ingle key generate > api-key)",
		Args:    argCount(0, 0),
		RunE: func(*cobra.Command, []string) error {
			key := api.NewKey()
			digest := api.KeyDigest(key)
			if !a.json {
				a.notef("sha256: %s\nAn admin admits the key with: ingle key create --principal NAME --role ROLE --sha256 DIGEST", digest)
			}
			return a.print(map[string]string{"key": string(key), "sha256": digest}, table{{string(key)}})
		},
	})
}

func keyTable(keys ...api.APIKey) table {
	t := table{{"NAME", "PRINCIPAL", "ROLE", "EXPIRES", "AGE"}}
	for _, key := range keys {
		t.row(key.Name, key.PrincipalName, string(key.Role), keyExpiry(key), formatAge(time.Since(key.CreatedAt)))
	}
	return t
}

func keyDetails(key api.APIKey) table {
	var t table
	t.field("Name", key.Name)
	t.field("ID", key.ID)
	t.field("Principal", key.PrincipalName)
	t.field("Role", string(key.Role))
	t.field("Expires", keyExpiry(key))
	t.field("SHA-256", key.SHA256)
	t.field("Created", formatTime(key.CreatedAt))
	t.field("Updated", formatTime(key.UpdatedAt))
	return t
}

func keyExpiry(key api.APIKey) string {
	text := key.ExpiresAt
	if text == "" {
		return "never"
	}
	if at, ok := parseTime(text); ok {
		text = formatTime(at)
	}
	if key.Expired {
		text += " (expired)"
	}
	return text
}
