package cli

import (
	"context"
	"math"
	"strconv"
	"time"

	"github.com/spf13/cobra"

	"github.com/ingle-sh/ingle/appliance/api"
	"github.com/ingle-sh/ingle/appliance/client"
)

func (a *app) previewCommands() []*cobra.Command {
	return []*cobra.Command{group("preview", "previews", "Give ports of a sandbox URLs",
		a.previewCreateCommand(), a.previewListCommand(), a.previewUpdateCommand(), a.previewLinkCommand(),
		a.previewTokensCommand(), a.previewRevokeCommand(), a.previewDeleteCommand(),
	)}
}

// onPreview is withClient for a command whose arguments start with SANDBOX PORT.
func (a *app) onPreview(cmd *cobra.Command, work func(ctx context.Context, c *client.Client, sandbox string, port int, rest []string) error) *cobra.Command {
	return a.withClient(a.withJSON(cmd), func(ctx context.Context, c *client.Client, args []string) error {
		port, err := strconv.ParseUint(args[1], 10, 16)
		if err != nil || port == 0 {
			return usagef("%q is not a port; give 1 to 65535", args[1])
		}
		return work(ctx, c, args[0], int(port), args[2:])
	})
}

func addPreviewFlags(cmd *cobra.Command, spec *api.PreviewSpec) {
	cmd.Flags().Var(choiceFlag(&spec.Access, api.PreviewPrivate, api.PreviewPublic), "access", "`WHO` can open it: private needs a token, and public does not")
	cmd.Flags().BoolVar(&spec.RewriteHost, "rewrite-host", false, "present requests as made to localhost, for a server that refuses other names")
}

func (a *app) previewCreateCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:     "create SANDBOX PORT",
		Short:   "Give a port a URL",
		Long:    "Give a port a URL, which is private unless --access says otherwise. A preview that\nthe port has already is given these settings.",
		Example: "  ingle preview create agent 5173\n  xdg-open \"$(ingle preview link agent 5173)\"",
		Args:    argCount(2, 2),
	}
	var spec api.PreviewSpec
	addPreviewFlags(cmd, &spec)
	return a.onPreview(cmd, func(ctx context.Context, c *client.Client, sandbox string, port int, _ []string) error {
		p, err := c.PutPreview(ctx, sandbox, port, spec)
		if err != nil {
			return err
		}
		if p.Access == api.PreviewPrivate && !a.json {
			a.notef("It is private. Get a link that opens it with: ingle preview link %s %d", sandbox, port)
		}
		return a.print(p, previewTable(*p))
	})
}

func (a *app) previewUpdateCommand() *cobra.Command {
	cmd := &cobra.Command{Use: "update SANDBOX PORT", Short: "Change a preview's settings, and leave the others", Args: argCount(2, 2)}
	var set api.PreviewSpec
	addPreviewFlags(cmd, &set)
	cmd.MarkFlagsOneRequired("access", "rewrite-host")
	return a.onPreview(cmd, func(ctx context.Context, c *client.Client, sandbox string, port int, _ []string) error {
		p, err := c.GetPreview(ctx, sandbox, port)
		if err != nil {
			return err
		}
		replace(&p.Access, ifGiven(cmd, "access", set.Access))
		replace(&p.RewriteHost, ifGiven(cmd, "rewrite-host", set.RewriteHost))
		if p, err = c.PutPreview(ctx, sandbox, port, p.PreviewSpec); err != nil {
			return err
		}
		return a.print(p, previewTable(*p))
	})
}

func (a *app) previewListCommand() *cobra.Command {
	cmd := a.withJSON(&cobra.Command{Use: "list SANDBOX", Short: "List a sandbox's previews", Args: argCount(1, 1)})
	return a.withClient(cmd, func(ctx context.Context, c *client.Client, args []string) error {
		previews, err := c.ListPreviews(ctx, args[0])
		if err != nil {
			return err
		}
		return a.printList(previews, previewTable(previews...), "It has no previews. Make one with: ingle preview create SANDBOX PORT")
	})
}

func (a *app) previewLinkCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "link SANDBOX PORT",
		Short: "Print a link, with a new token in it, that opens a private preview",
		Long:  "Print a link that opens a preview for whoever has it, alone on standard output. Its\ntoken's ID and expiry go to standard error.",
		Args:  argCount(2, 2),
	}
	request := addExpiryFlag(cmd, api.DefaultTokenSeconds, api.MaxTokenSeconds)
	return a.onPreview(cmd, func(ctx context.Context, c *client.Client, sandbox string, port int, _ []string) error {
		req, err := request()
		if err != nil {
			return err
		}
		token, err := c.CreatePreviewToken(ctx, sandbox, port, req)
		if err != nil {
			return err
		}
		if !a.json {
			a.notef("The link expires at %s. End it sooner with: ingle preview revoke %s %d %s", formatTime(token.ExpiresAt), sandbox, port, token.ID)
		}
		return a.print(token, table{{string(token.URL)}})
	})
}

func (a *app) previewTokensCommand() *cobra.Command {
	cmd := &cobra.Command{Use: "tokens SANDBOX PORT", Short: "List a preview's live tokens", Args: argCount(2, 2)}
	return a.onPreview(cmd, func(ctx context.Context, c *client.Client, sandbox string, port int, _ []string) error {
		tokens, err := c.ListPreviewTokens(ctx, sandbox, port)
		if err != nil {
			return err
		}
		view := table{{"ID", "EXPIRES"}}
		for _, token := range tokens {
			view.row(token.ID, formatTime(token.ExpiresAt))
		}
		return a.printList(tokens, view, "It has no live tokens. Make one with: ingle preview link SANDBOX PORT")
	})
}

func (a *app) previewRevokeCommand() *cobra.Command {
	cmd := &cobra.Command{Use: "revoke SANDBOX PORT {ID... | --all}", Short: "End tokens of a preview", Args: argCount(2, math.MaxInt)}
	all := cmd.Flags().Bool("all", false, "end every token that it has")
	return a.onPreview(cmd, func(ctx context.Context, c *client.Client, sandbox string, port int, ids []string) error {
		if *all == (len(ids) > 0) {
			return usagef("give either the IDs of tokens or --all")
		}
		if *all {
			return a.deleteEach("Revoked the tokens of preview", []string{strconv.Itoa(port)}, func(string) error { return c.RevokePreviewTokens(ctx, sandbox, port) })
		}
		return a.revokeEach(ids, func(id string) error { return c.RevokePreviewToken(ctx, sandbox, port, id) })
	})
}

func (a *app) previewDeleteCommand() *cobra.Command {
	cmd := &cobra.Command{Use: "delete SANDBOX PORT", Short: "End a preview and its tokens", Args: argCount(2, 2)}
	return a.onPreview(cmd, func(ctx context.Context, c *client.Client, sandbox string, port int, _ []string) error {
		// The appliance accepts a port that has none, which would hide a slip that leaves a preview open.
		if _, err := c.GetPreview(ctx, sandbox, port); err != nil {
			return err
		}
		return a.deleteEach("Deleted preview", []string{strconv.Itoa(port)}, func(string) error { return c.DeletePreview(ctx, sandbox, port) })
	})
}

func previewTable(previews ...api.Preview) table {
	t := table{{"PORT", "ACCESS", "URL", "AGE"}}
	for _, p := range previews {
		t.row(strconv.Itoa(p.Port), p.Access, p.URL, formatAge(time.Since(p.CreatedAt)))
	}
	return t
}
