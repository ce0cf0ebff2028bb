// Package cli is the ingle command line: the root command and the commands
// that are clients of an appliance. It builds for Linux, macOS and Windows.
//
// Results go to stdout; progress, hints and errors go to stderr. Text from an
// appliance may have come from a guest or another user, so it is escaped
// wherever a person reads it.
package cli

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"os/signal"
	"slices"
	"strings"
	"syscall"
	"time"

	"github.com/spf13/cobra"
)

// Exit codes. exec passes on those of its command, so it reports any failure
// of its own as exitExecFailed.
const (
	exitFailed      = 1
	exitUsage       = 2
	exitDenied      = 3 // by egress check
	exitExecFailed  = 125
	exitInterrupted = 130
)

// app is what the commands of one run share.
type app struct {
	version        string
	stdin          io.Reader
	stdout, stderr io.Writer

	// Set by flags.
	connection connection
	json       bool
}

// Main runs the ingle command, with extra as further subcommands, and returns
// its exit code. The command's context ends at SIGINT or SIGTERM; another
// signal a second or more later kills the process.
func Main(version string, extra ...*cobra.Command) int {
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	defer stop()
	// timeout(1) and the like signal a process and then its group. The delay
	// keeps that pair from cutting the clean-up short.
	context.AfterFunc(ctx, func() { time.AfterFunc(time.Second, stop) })

	a := &app{version: version, stdin: os.Stdin, stdout: os.Stdout, stderr: os.Stderr}
	return a.run(ctx, os.Args[1:], extra...)
}

func (a *app) run(ctx context.Context, args []string, extra ...*cobra.Command) int {
	root := &cobra.Command{
		Use:           "ingle",
		Short:         "Long-lived microVMs for AI agents",
		Version:       a.version,
		SilenceErrors: true,
		SilenceUsage:  true,
	}
	root.SetVersionTemplate("ingle {{.Version}}\n")
	root.SetArgs(args)
	root.SetIn(a.stdin)
	root.SetOut(a.stdout)
	root.SetErr(a.stderr)
	exec := a.execCommand()
	root.AddCommand(a.sandboxCommand(), a.snapshotCommand(), exec, a.cpCommand(), a.templateCommand(), a.secretCommand(),
		a.egressCommand(), a.hostCommand(), a.bucketCommand(), a.statusCommand(), a.versionCommand())
	root.AddCommand(slices.Concat(a.commandCommands(), a.previewCommands(), a.sshCommands(), a.logsCommands(), a.mcpCommands(), a.compatCommands())...)
	root.AddCommand(a.teamCommand(), a.principalCommand(), a.keyCommand(), a.trustCommand(), a.grantCommand(),
		a.whoamiCommand(), a.sessionCommand(), a.usageCommand())
	a.addCompletion(root)
	merge(root, extra)
	root.InitDefaultCompletionCmd()

	started := false
	prepare(root, &started)
	cmd, err := root.ExecuteContextC(ctx)
	if err == nil {
		return 0
	}
	if status, ok := errors.AsType[exitStatus](err); ok {
		return int(status)
	}

	message, code := escapeLines(err.Error()), exitFailed
	if _, misused := errors.AsType[usageError](err); misused || !started {
		message, code = fmt.Sprintf("%s\nRun '%s --help' for usage.", message, cmd.CommandPath()), exitUsage
	} else if ctx.Err() != nil && (errors.Is(err, ctx.Err()) || errors.Is(err, context.Cause(ctx))) {
		message, code = "interrupted", exitInterrupted
	}
	fmt.Fprintln(a.stderr, "ingle:", message)
	if cmd == exec {
		return exitExecFailed
	}
	return code
}

// merge adds commands to root. A group whose name root has already adds its members to that one.
func merge(root *cobra.Command, commands []*cobra.Command) {
	for _, cmd := range commands {
		if i := slices.IndexFunc(root.Commands(), func(own *cobra.Command) bool { return own.Name() == cmd.Name() }); i >= 0 {
			root.Commands()[i].AddCommand(cmd.Commands()...)
		} else {
			root.AddCommand(cmd)
		}
	}
}

// prepare makes every command in a tree set started when it begins its work,
// which tells cobra's complaints about the command line from other errors. It
// also makes groups refuse an unknown subcommand, where cobra would succeed.
func prepare(cmd *cobra.Command, started *bool) {
	if run := cmd.RunE; run != nil {
		cmd.RunE = func(cmd *cobra.Command, args []string) error {
			*started = true
			return run(cmd, args)
		}
	} else if !cmd.Runnable() && cmd.HasParent() {
		cmd.RunE = runGroup
	}
	for _, sub := range cmd.Commands() {
		prepare(sub, started)
	}
}

func runGroup(cmd *cobra.Command, args []string) error {
	if len(args) == 0 {
		return cmd.Help()
	}
	var names []string
	for _, sub := range cmd.Commands() {
		if sub.IsAvailableCommand() {
			names = append(names, sub.Name())
		}
	}
	return usagef("unknown command %q; use one of %s", args[0], strings.Join(names, ", "))
}

// exitStatus ends the run with a code and no message.
type exitStatus int

func (s exitStatus) Error() string { return fmt.Sprintf("exit status %d", int(s)) }

// usageError is a mistake on the command line.
type usageError string

func (e usageError) Error() string { return string(e) }

func usagef(format string, args ...any) error { return usageError(fmt.Sprintf(format, args...)) }
