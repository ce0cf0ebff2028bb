package cli

import (
	"log/slog"
	"os/signal"
	"syscall"

	"github.com/spf13/cobra"

	"github.com/ingle-sh/ingle/appliance/internal/mcp"
)

func (a *app) mcpCommands() []*cobra.Command {
	cmd := &cobra.Command{
		Use:   "mcp",
		Short: "Serve sandboxes as tools to an MCP client",
		Long: "Speak the Model Context Protocol on standard input and output, until the input ends. An MCP\n" +
			"client starts this command. The tools can do what the API key can. With --sandbox, or with\n" +
			"a sandbox's token in place of the key, they work in that one sandbox.",
		Example: "  claude mcp add ingle -- ingle mcp --sandbox agent",
		Args:    argCount(0, 0),
	}
	sandbox := cmd.Flags().String("sandbox", "", "confine the tools to the sandbox `NAME`, by a token that is renewed, and revoked at the end")
	a.connection.addFlags(cmd)
	cmd.RunE = func(cmd *cobra.Command, _ []string) error {
		// An unset variable in a client's configuration must not lift the confinement.
		if cmd.Flags().Changed("sandbox") && *sandbox == "" {
			return usagef("--sandbox is empty; give a sandbox's name or ID")
		}
		config, err := a.config()
		if err != nil {
			return err
		}
		config.UserAgent = "ingle-mcp/" + a.version
		// A client that dies would otherwise take the process with it, before its token is revoked.
		signal.Ignore(syscall.SIGPIPE)
		return mcp.Stdio{
			In: a.stdin, Out: a.stdout, Log: slog.New(slog.NewTextHandler(a.stderr, nil)), Version: a.version, Config: config, Sandbox: *sandbox,
		}.Serve(cmd.Context())
	}
	return []*cobra.Command{cmd}
}
