package cli

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"os"
	"sync"

	"github.com/spf13/cobra"
	"golang.org/x/term"

	"github.com/ingle-sh/ingle/appliance/api"
	"github.com/ingle-sh/ingle/appliance/client"
)

const loginShell = "if command -v bash >/dev/null; then exec bash -l; fi; exec /bin/sh -l"

func (a *app) shellCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "shell SANDBOX",
		Short: "Open a login shell in a sandbox",
		Long: "Open a login shell on a terminal in a sandbox, waking it if it is paused: bash if it\n" +
			"is there, else sh. The exit code is the shell's, or 125 if ingle fails.",
		Args: argCount(1, 1),
	}
	var env map[string]string
	command := api.Command{Command: loginShell}
	flags := cmd.Flags()
	flags.Var(pairFlag(&env), "env", "set a variable, as `VAR=VALUE` (repeatable)")
	flags.StringVar(&command.WorkingDir, "working-dir", "", "start in `DIR` (default: the template's)")
	flags.StringVar(&command.User, "user", "", "run as `USER` (default: the template's)")
	return a.passingExitCode(a.withClient(cmd, func(ctx context.Context, c *client.Client, args []string) error {
		command.Env = map[string]string{"TERM": cmp.Or(os.Getenv("TERM"), "xterm")}
		maps.Copy(command.Env, env)
		exit, err := a.shell(ctx, c, args[0], command)
		if err != nil {
			return err
		}
		return passOn(exit)
	}))
}

// shell runs a command on a terminal that mirrors ours, until it or ctx ends.
func (a *app) shell(ctx context.Context, c *client.Client, ref string, command api.Command) (_ api.Exit, err error) {
	keyboard, ok := terminal(a.stdin)
	if !ok {
		return api.Exit{}, usagef("standard input is not a terminal; run a script with: ingle exec %s -- sh", ref)
	}
	screen, ok := terminal(a.stdout)
	if !ok {
		screen = keyboard
	}
	var watching sync.WaitGroup
	defer watching.Wait()
	ctx, hangUp := context.WithCancelCause(ctx)
	defer hangUp(nil)

	size := sizeOf(screen)
	process, err := c.Start(ctx, ref, api.StreamRequest{Command: command, Terminal: &size})
	if err != nil {
		return api.Exit{}, err
	}
	cooked, err := term.MakeRaw(keyboard)
	if err != nil {
		return api.Exit{}, fmt.Errorf("put the terminal in raw mode: %w", err)
	}
	restoreScreen := obeyEscapes(screen)
	defer func() { err = errors.Join(err, term.Restore(keyboard, cooked), restoreScreen()) }()

	watching.Go(func() {
		watchSize(ctx, func() {
			// A size that does not arrive is no reason to end the shell.
			if now := sizeOf(screen); now != size && c.ResizeCommand(ctx, ref, process.ID, now) == nil {
				size = now
			}
		})
	})
	// A read of the keyboard cannot be interrupted, so this ends with the process.
	go func() {
		if err := process.CopyStdin(ctx, a.stdin); err != nil {
			hangUp(fmt.Errorf("pass on input: %w", err))
		}
	}()
	exit, err := process.Wait(a.stdout, a.stdout)
	if err != nil && ctx.Err() != nil {
		err = context.Cause(ctx)
	}
	return exit, err
}

// sizeOf returns a terminal's size, or the customary one if it has none.
func sizeOf(fd int) api.TerminalSize {
	columns, rows, err := term.GetSize(fd)
	if err != nil || columns < 1 || rows < 1 {
		columns, rows = 80, 24
	}
	return api.TerminalSize{Columns: columns, Rows: rows}
}
