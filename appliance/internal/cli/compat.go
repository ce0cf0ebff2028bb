package cli

import (
	"context"
	"errors"
	"io/fs"
	"os"
	"os/exec"

	"github.com/spf13/cobra"

	"github.com/ingle-sh/ingle/appliance/client"
	"github.com/ingle-sh/ingle/appliance/internal/compat/divert"
)

// The exit codes of a command that could not be started, as in a shell.
const (
	exitCannotRun = 126
	exitNotFound  = 127
)

func (a *app) compatCommands() []*cobra.Command {
	group := &cobra.Command{Use: "compat", Short: "Run programs that were written for Superserve"}
	run := &cobra.Command{
		Use:                   "run [flags] -- COMMAND [ARG...]",
		DisableFlagsInUseLine: true,
		Short:                 "Run a local program whose Superserve clients use the appliance",
		Long: "Run a program on this machine, with Superserve's SDKs and Agno's SuperserveTools\n" +
			"pointed at the appliance. A local proxy delivers the vendor's hostnames there, and\n" +
			"passes other traffic on unread.\n\n" +
			"Setting SUPERSERVE_BASE_URL yourself is not enough: those clients would still send\n" +
			"commands, files and the sandbox's token to the vendor.\n\n" +
			"Input and signals are passed on. The exit code is the program's, or 125 if ingle fails.",
		Example: "  ingle compat run -- python3 agent.py\n  ingle compat run -- npm start",
		Args: func(cmd *cobra.Command, args []string) error {
			if cmd.ArgsLenAtDash() != 0 || len(args) == 0 {
				return usagef("put -- before the program, as in: ingle compat run -- python3 agent.py")
			}
			return nil
		},
	}
	group.AddCommand(a.passingExitCode(a.withClient(run, a.compatRun)))
	return []*cobra.Command{group}
}

// compatConfig finds a wrong endpoint or key, which is clearer here than from
// within the program. It refuses another team, since Superserve's routes name none.
func (a *app) compatConfig(ctx context.Context) (client.Config, error) {
	cfg, err := a.keyedConfig(ctx)
	if err != nil {
		return cfg, err
	}
	team := cfg.Team
	cfg.Team = ""
	c, err := client.New(cfg)
	if err != nil {
		return cfg, err
	}
	who, err := c.Caller(ctx)
	cfg.Endpoint = c.Endpoint() // of several, the one that answered
	if err == nil && team != "" && team != who.TeamName && team != who.TeamID {
		err = usagef("Superserve's clients work only in their key's own team, %s; use a key of team %s, or leave out --team and %s", who.TeamName, team, client.EnvTeam)
	}
	return cfg, err
}

func (a *app) compatRun(ctx context.Context, _ *client.Client, args []string) error {
	cfg, err := a.compatConfig(ctx)
	if err != nil {
		return err
	}
	proxy, err := divert.Start(cfg, os.Environ())
	if err != nil {
		return err
	}
	defer func() {
		if err := proxy.Close(); err != nil {
			a.notef("ingle: clean up: %v", err)
		}
	}()
	if ctx.Err() != nil {
		return ctx.Err()
	}
	cmd := exec.Command(args[0], args[1:]...)
	cmd.Stdin, cmd.Stdout, cmd.Stderr = a.stdin, a.stdout, a.stderr
	code, err := proxy.Run(cmd)
	if err != nil {
		a.notef("ingle: %v", err)
		if code = exitCannotRun; errors.Is(err, exec.ErrNotFound) || errors.Is(err, fs.ErrNotExist) {
			code = exitNotFound
		}
	}
	return exitStatus(code)
}
