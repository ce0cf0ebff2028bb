package cli

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"strings"
	"time"
	"unicode/utf8"

	"github.com/spf13/cobra"
	"golang.org/x/term"

	"github.com/ingle-sh/ingle/appliance/api"
	"github.com/ingle-sh/ingle/appliance/client"
)

const valueHelp = "The value comes from --value-file or standard input, less one final newline. At a\nterminal it is asked for and not echoed."

func (a *app) secretCommand() *cobra.Command {
	return group("secret", "secrets", "Manage credentials that sandboxes can use but not read",
		a.secretCreateCommand(),
		listCommand(a, "List secrets", "No secrets yet. Create one with: ingle secret create NAME --host HOST",
			(*client.Client).ListSecrets, secretTable),
		objectCommand(a, "get", "Describe a secret; its value is never shown", (*client.Client).GetSecret, secretDetails),
		a.secretRotateCommand(),
		a.deleteCommand("secret", "Delete secrets; sandboxes lose them at once", (*client.Client).DeleteSecret),
	)
}

func addValueFlag(cmd *cobra.Command) *string {
	return cmd.Flags().String("value-file", "-", "read the value from `FILE`; - is standard input")
}

func (a *app) secretCreateCommand() *cobra.Command {
	cmd := a.withJSON(&cobra.Command{
		Use:   "create NAME",
		Short: "Create a secret",
		Long:  "Create a secret.\n\n" + valueHelp,
		Example: "  gh auth token | ingle secret create github --host api.github.com\n" +
			"  ingle secret create search --host api.example.com --auth-header X-Api-Key --value-file key.txt",
		Args: argCount(1, 1),
	})
	var hosts []string
	var auth api.SecretAuth
	flags := cmd.Flags()
	flags.Var(listFlag(&hosts), "host", "send the value to `HOST`, a name or *.domain (required, repeatable)")
	flags.StringVar(&auth.Type, "auth-type", "", "`TYPE` bearer or api-key (default: api-key with --auth-header, else bearer)")
	flags.StringVar(&auth.Header, "auth-header", "", "send the value in `HEADER`")
	flags.StringVar(&auth.Prefix, "auth-prefix", "", "put `TEXT` before the value in that header")
	file := addValueFlag(cmd)
	return a.withClient(cmd, func(ctx context.Context, c *client.Client, args []string) error {
		if len(hosts) == 0 {
			return usagef("say where the value may be sent, as in --host api.github.com")
		}
		if auth.Type == "" {
			auth.Type = api.AuthBearer
			if auth.Header != "" {
				auth.Type = api.AuthAPIKey
			}
		}
		value, err := a.secretValue(ctx, *file)
		if err != nil {
			return err
		}
		secret, err := c.CreateSecret(ctx, api.SecretCreate{SecretSpec: api.SecretSpec{Name: args[0], Hosts: hosts, Auth: &auth}, Value: value})
		if err != nil {
			return err
		}
		return a.print(secret, secretTable(*secret))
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
		value, err := a.secretValue(ctx, *file)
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

func (a *app) secretValue(ctx context.Context, file string) (api.SecretValue, error) {
	if file != "-" {
		f, err := os.Open(file)
		if err != nil {
			return "", err
		}
		defer f.Close()
		return readSecretValue(interruptible(ctx, f))
	}
	if fd, ok := terminal(a.stdin); ok {
		return a.promptSecretValue(ctx, fd)
	}
	return readSecretValue(interruptible(ctx, a.stdin))
}

func (a *app) promptSecretValue(ctx context.Context, fd int) (api.SecretValue, error) {
	state, err := term.GetState(fd)
	if err != nil {
		return "", err
	}
	fmt.Fprint(a.stderr, "Value (not shown): ")
	defer fmt.Fprintln(a.stderr)
	var typed []byte
	read := make(chan error, 1)
	go func() {
		var err error
		typed, err = term.ReadPassword(fd)
		read <- err
	}()
	select {
	case <-ctx.Done():
		// The read cannot be interrupted, so it will not turn the echo back on.
		return "", errors.Join(ctx.Err(), term.Restore(fd, state))
	case err := <-read:
		if err != nil {
			return "", fmt.Errorf("read the value: %w", err)
		}
		return readSecretValue(strings.NewReader(string(typed)))
	}
}

// readSecretValue reads a value, less the newline that echo and editors add.
func readSecretValue(r io.Reader) (api.SecretValue, error) {
	raw, err := io.ReadAll(io.LimitReader(r, int64(api.MaxSecretBytes+len("\r\n")+1)))
	if err != nil {
		return "", fmt.Errorf("read the value: %w", err)
	}
	value, cut := strings.CutSuffix(string(raw), "\n")
	if cut {
		value = strings.TrimSuffix(value, "\r")
	}
	switch {
	case value == "":
		return "", errors.New("the value is empty; pipe it in, or give --value-file")
	case len(value) > api.MaxSecretBytes:
		return "", fmt.Errorf("the value is too long; use at most %d bytes", api.MaxSecretBytes)
	case !utf8.ValidString(value):
		return "", errors.New("the value is not valid UTF-8; check the encoding of its source")
	}
	return api.SecretValue(value), nil
}

func secretTable(secrets ...api.Secret) table {
	t := table{{"NAME", "HOSTS", "SENT AS", "REVISION", "AGE"}}
	for _, s := range secrets {
		t.row(s.Name, strings.Join(s.Hosts, ","), formatAuth(s.Auth), formatCount(s.Revision), formatAge(time.Since(s.CreatedAt)))
	}
	return t
}

func secretDetails(s api.Secret) table {
	var t table
	t.field("Name", s.Name)
	t.field("ID", s.ID)
	t.field("Hosts", s.Hosts...)
	t.field("Sent as", formatAuth(s.Auth))
	t.field("Revision", formatCount(s.Revision))
	t.field("Created", formatTime(s.CreatedAt))
	t.field("Updated", formatTime(s.UpdatedAt))
	return t
}

func formatAuth(auth *api.SecretAuth) string {
	switch {
	case auth == nil:
		return ""
	case auth.Type == api.AuthBearer:
		return "Authorization: Bearer VALUE"
	case auth.Type == api.AuthAPIKey:
		return auth.Header + ": " + auth.Prefix + "VALUE"
	default:
		return auth.Type
	}
}
