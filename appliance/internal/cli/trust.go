package cli

import (
	"cmp"
	"context"
	"fmt"
	"io"
	"os"
	"slices"
	"time"

	"github.com/spf13/cobra"

	"github.com/ingle-sh/ingle/appliance/api"
	"github.com/ingle-sh/ingle/appliance/client"
)

// maxJWKSFile is well above what an appliance takes, so that the limit is stated there.
const maxJWKSFile = 1 << 20

func (a *app) trustCommand() *cobra.Command {
	return group("oidc-trust", "oidc-trusts", "Let pipelines sign in with their OIDC tokens",
		a.trustCreateCommand(),
		listCommand(a, "List OIDC trusts", "No OIDC trusts yet. See: ingle oidc-trust create --help", (*client.Client).ListOIDCTrusts, trustTable),
		objectCommand(a, "get", "Describe an OIDC trust", (*client.Client).GetOIDCTrust, trustDetails),
		a.trustUpdateCommand(),
		a.deleteCommand("OIDC trust", "Delete OIDC trusts, and end their sessions", (*client.Client).DeleteOIDCTrust),
	)
}

// addTrustFlags adds the flags that create and update share.
func addTrustFlags(cmd *cobra.Command, spec *api.OIDCTrustSpec, jwksFile *string) {
	flags := cmd.Flags()
	addRoleFlag(cmd, &spec.Role)
	flags.Var(refFlag(&spec.Issuer), "issuer", "admit tokens whose iss is `URL`")
	flags.Var(refFlag(&spec.Audience), "audience", "admit tokens whose aud has `TEXT`")
	flags.Var(refFlag(&spec.Subject), "subject", "admit tokens whose sub fits `PATTERN`, in which * is any text")
	flags.Var(pairFlag(&spec.Claims), "claim", "also ask for a claim, as `NAME=PATTERN` (repeatable)")
	flags.Var(refFlag(jwksFile), "jwks-file", "take the issuer's public keys from `FILE`, and never contact it; - is standard input")
	flags.Var(secondsFlag(&spec.SessionSeconds), "session-length", "end each session after `DURATION`; 0 for the default, "+formatSetting(api.DefaultSessionSeconds))
}

// readJWKS returns a file's text, or none for no file.
func (a *app) readJWKS(ctx context.Context, path string) (string, error) {
	source := a.stdin
	if path == "" {
		return "", nil
	} else if path != "-" {
		file, err := os.Open(path)
		if err != nil {
			return "", fmt.Errorf("read the issuer's keys: %w", err)
		}
		defer file.Close()
		source = file
	}
	text, err := io.ReadAll(interruptible(ctx, io.LimitReader(source, maxJWKSFile)))
	if err != nil {
		return "", fmt.Errorf("read the issuer's keys: %w", err)
	}
	if len(text) == 0 {
		return "", usagef("--jwks-file is empty; give the document at the issuer's jwks_uri")
	}
	return string(text), nil
}

func (a *app) trustCreateCommand() *cobra.Command {
	cmd := a.withJSON(&cobra.Command{
		Use:   "create NAME",
		Short: "Create an OIDC trust",
		Long: "Let the holders of certain OIDC tokens sign in as a principal. Anybody can get a token\n" +
			"from a shared issuer such as GitHub, so name your organization in --subject.",
		Example: "  ingle oidc-trust create infra --principal deploy --role team_admin \\\n" +
			"    --issuer https://token.actions.githubusercontent.com --audience https://ingle.example.com:7070 \\\n" +
			"    --subject repo:acme/infra:ref:refs/heads/main",
		Args: argCount(1, 1),
	})
	var spec api.OIDCTrustSpec
	var jwksFile string
	cmd.Flags().Var(refFlag(&spec.Principal), "principal", "sign in as the person or service `NAME`")
	addTrustFlags(cmd, &spec, &jwksFile)
	require(cmd, "principal", "role", "issuer", "audience", "subject")
	return a.withClient(cmd, func(ctx context.Context, c *client.Client, args []string) (err error) {
		spec.Name = args[0]
		if spec.JWKS, err = a.readJWKS(ctx, jwksFile); err != nil {
			return err
		}
		trust, err := c.CreateOIDCTrust(ctx, spec)
		if err != nil {
			return err
		}
		if !a.json {
			a.notef("A pipeline signs in with: %s=%s", client.EnvOIDCTrust, trust.ID)
		}
		return a.print(trust, trustTable(*trust))
	})
}

func (a *app) trustUpdateCommand() *cobra.Command {
	cmd := a.withJSON(&cobra.Command{
		Use:   "update NAME",
		Short: "Change an OIDC trust",
		Long:  "Change an OIDC trust. What no flag names stays as it is. Sessions that have begun go on,\nwith its new role.",
		Args:  argCount(1, 1),
	})
	var set api.OIDCTrustSpec
	var jwksFile string
	var unset, unsetClaims []string
	cmd.Flags().Var(refFlag(&set.Name), "name", "rename the trust to `NAME`")
	addTrustFlags(cmd, &set, &jwksFile)
	cmd.Flags().Var(listFlag(&unsetClaims), "unset-claim", "stop asking for the claim `NAME` (repeatable)")
	addFieldsFlag(cmd, &unset, "jwks")
	cmd.MarkFlagsMutuallyExclusive("jwks-file", "unset")
	return a.withClient(cmd, func(ctx context.Context, c *client.Client, args []string) (err error) {
		if set.JWKS, err = a.readJWKS(ctx, jwksFile); err != nil {
			return err
		}
		trust, err := c.GetOIDCTrust(ctx, args[0])
		if err != nil {
			return err
		}
		update := api.OIDCTrustUpdate{
			Name: ifSet(set.Name), Role: ifSet(set.Role), Issuer: ifSet(set.Issuer), Audience: ifSet(set.Audience),
			Subject: ifSet(set.Subject), JWKS: ifSet(set.JWKS),
		}
		if update.Claims, err = editMap("trust asks for no claim", trust.Claims, set.Claims, unsetClaims); err != nil {
			return err
		}
		if slices.Contains(unset, "jwks") {
			update.JWKS = new("")
		}
		if cmd.Flags().Changed("session-length") {
			update.SessionSeconds = &set.SessionSeconds
		}
		if isZero(update) {
			return usagef("nothing to change; give at least one flag, such as --subject or --role")
		}
		if trust, err = c.UpdateOIDCTrust(ctx, trust.ID, update); err != nil {
			return err
		}
		return a.print(trust, trustDetails(*trust))
	})
}

func trustTable(trusts ...api.OIDCTrust) table {
	t := table{{"NAME", "PRINCIPAL", "ROLE", "ISSUER", "SUBJECT", "AGE"}}
	for _, trust := range trusts {
		t.row(trust.Name, trust.PrincipalName, string(trust.Role), trust.Issuer, trust.Subject, formatAge(time.Since(trust.CreatedAt)))
	}
	return t
}

func trustDetails(trust api.OIDCTrust) table {
	keys := "found by discovery"
	if trust.JWKS != "" {
		keys = "given with the trust"
	}
	var t table
	t.field("Name", trust.Name)
	t.field("ID", trust.ID)
	t.field("Principal", trust.PrincipalName)
	t.field("Role", string(trust.Role))
	t.field("Issuer", trust.Issuer)
	t.field("Issuer's keys", keys)
	t.field("Audience", trust.Audience)
	t.field("Subject", trust.Subject)
	t.field("Claims", formatPairs(trust.Claims)...)
	t.field("Session length", formatSetting(cmp.Or(trust.SessionSeconds, api.DefaultSessionSeconds)))
	t.field("Created", formatTime(trust.CreatedAt))
	t.field("Updated", formatTime(trust.UpdatedAt))
	return t
}
