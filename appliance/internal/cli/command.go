package cli

import (
	"context"
	"errors"
	"fmt"
	"math"
	"strconv"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/ingle-sh/ingle/appliance/api"
	"github.com/ingle-sh/ingle/appliance/client"
)

// commandCommands returns "ingle command" and "ingle shell".
func (a *app) commandCommands() []*cobra.Command {
	return []*cobra.Command{
		group("command", "commands", "Look after commands started with exec --detach",
			a.commandList(), a.commandGet(), a.commandLogs(), a.commandWait(), a.commandSignal(), a.commandDelete()),
		a.shellCommand(),
	}
}

func (a *app) commandList() *cobra.Command {
	cmd := a.withJSON(&cobra.Command{Use: "list SANDBOX", Short: "List a sandbox's commands", Args: argCount(1, 1)})
	return a.withClient(cmd, func(ctx context.Context, c *client.Client, args []string) error {
		commands, err := c.ListCommands(ctx, args[0])
		if err != nil {
			return err
		}
		view := table{{"ID", "STATE", "AGE", "COMMAND"}}
		for _, info := range commands {
			line := []rune(formatArgs(info.Args))
			if len(line) > 60 {
				line = append(line[:57], []rune("...")...)
			}
			view.row(info.ID, commandState(info), formatAge(time.Since(info.StartedAt)), string(line))
		}
		return a.printList(commands, view, "No commands. Start one with: ingle exec "+args[0]+" --detach -- COMMAND")
	})
}

func (a *app) commandGet() *cobra.Command {
	cmd := a.withJSON(&cobra.Command{Use: "get SANDBOX ID", Short: "Describe a command", Args: argCount(2, 2)})
	return a.withClient(cmd, func(ctx context.Context, c *client.Client, args []string) error {
		info, err := c.GetCommand(ctx, args[0], args[1], 0)
		if err != nil {
			return err
		}
		var view table
		view.field("ID", info.ID)
		view.field("Command", formatArgs(info.Args))
		view.field("State", commandState(*info))
		view.field("Started", formatTime(info.StartedAt))
		return a.print(info, view)
	})
}

func commandState(info api.CommandInfo) string {
	switch {
	case info.Exit != nil && info.Exit.TimedOut:
		return "timed out"
	case info.Exit != nil:
		return fmt.Sprintf("exited %d", info.Exit.ExitCode)
	case info.Detached:
		return "running"
	}
	return "attached"
}

func formatArgs(args []string) string {
	words := make([]string, len(args))
	for i, arg := range args {
		if words[i] = arg; arg == "" || strings.ContainsAny(arg, " \t\n\"'\\") {
			words[i] = strconv.Quote(arg)
		}
	}
	return strings.Join(words, " ")
}

func (a *app) commandLogs() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "logs SANDBOX ID",
		Short: "Print a detached command's output",
		Long: "Print what is kept of a detached command's output, byte for byte, to stdout and stderr.\n" +
			"Leaving does not affect the command.",
		Args: argCount(2, 2),
	}
	follow := cmd.Flags().BoolP("follow", "f", false, "go on until the command ends, reconnecting if need be")
	return a.withClient(cmd, func(ctx context.Context, c *client.Client, args []string) (err error) {
		var offset int64
		show := func(event api.StreamEvent) (err error) {
			switch event.Type {
			case api.EventStdout:
				_, err = a.stdout.Write(event.Data)
			case api.EventStderr:
				_, err = a.stderr.Write(event.Data)
			case api.EventGap:
				a.notef("ingle: %s of output is no longer kept", formatBytes(event.Offset-offset))
			}
			offset = event.Offset
			return err
		}
		if *follow {
			_, err = c.FollowCommand(ctx, args[0], args[1], 0, show)
		} else {
			_, err = c.ReadCommand(ctx, args[0], args[1], 0, show)
		}
		return err
	})
}

func (a *app) commandWait() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "wait SANDBOX ID",
		Short: "Wait for a detached command to end",
		Long: "Wait for a detached command to end, across pauses and restarts of the appliance.\n" +
			"The exit code is the command's, or 125 if ingle fails.",
		Args: argCount(2, 2),
	}
	return a.passingExitCode(a.withClient(cmd, func(ctx context.Context, c *client.Client, args []string) error {
		// Polling would wake the sandbox from each pause; one stream does not.
		exit, err := c.FollowCommand(ctx, args[0], args[1], 0, func(api.StreamEvent) error { return nil })
		if err != nil {
			return err
		}
		if exit.TimedOut {
			a.notef("ingle: the command timed out")
		}
		return passOn(exit)
	}))
}

func (a *app) commandSignal() *cobra.Command {
	cmd := &cobra.Command{
		Use:     "signal SANDBOX ID [SIGNAL]",
		Short:   "Send a signal, by default SIGTERM, to a command's process group",
		Example: "  ingle command signal agent build SIGINT",
		Args:    argCount(2, 3),
	}
	return a.withClient(cmd, func(ctx context.Context, c *client.Client, args []string) error {
		name := "SIGTERM"
		if len(args) == 3 {
			name = "SIG" + strings.TrimPrefix(strings.ToUpper(args[2]), "SIG")
		}
		return c.SignalCommand(ctx, args[0], args[1], name)
	})
}

func (a *app) commandDelete() *cobra.Command {
	cmd := a.withJSON(&cobra.Command{
		Use: "delete SANDBOX ID...", Short: "Forget commands and their output, killing those that run", Args: argCount(2, math.MaxInt),
	})
	return a.withClient(cmd, func(ctx context.Context, c *client.Client, args []string) error {
		return a.deleteEach("Deleted command", args[1:], func(id string) error {
			if err := c.DeleteCommand(ctx, args[0], id); err != nil {
				return fmt.Errorf("%s: %w", id, err)
			}
			return nil
		})
	})
}

// passOn returns the error that makes a command's exit code ingle's.
func passOn(exit api.Exit) error {
	if exit.ExitCode < 0 || exit.ExitCode > 255 {
		// Only the low byte would be passed on, and that could read as success.
		return fmt.Errorf("the sandbox reported the impossible exit code %d", exit.ExitCode)
	}
	return exitStatus(exit.ExitCode)
}

// passingExitCode makes cmd report its own failures as exec does, so that they
// can be told from the exit code that it passes on.
func (a *app) passingExitCode(cmd *cobra.Command) *cobra.Command {
	run := cmd.RunE
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		err := run(cmd, args)
		_, passed := errors.AsType[exitStatus](err)
		_, misused := errors.AsType[usageError](err)
		if err == nil || passed || misused || cmd.Context().Err() != nil {
			return err
		}
		a.notef("ingle: %v", err)
		return exitStatus(exitExecFailed)
	}
	return cmd
}
