package cli

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"os/signal"
	"syscall"
	"time"
	"unicode/utf8"

	"github.com/spf13/cobra"

	"github.com/ingle-sh/ingle/appliance/api"
	"github.com/ingle-sh/ingle/appliance/client"
)

func (a *app) execCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:                   "exec NAME [flags] {-- COMMAND [ARG...] | --prompt TEXT}",
		DisableFlagsInUseLine: true,
		Short:                 "Run a command in a sandbox",
		Long: "Run a command in a sandbox, waking it if it is paused. No shell is involved.\n\n" +
			"Input is passed on unless it is a terminal. So is the first SIGINT or SIGTERM; a\n" +
			"second one kills the command. The exit code is the command's, or 125 if ingle fails.\n\n" +
			"With --detach, the command gets no input and outlasts ingle, which prints its ID.\n" +
			"See 'ingle command' for its output and exit code.",
		Example: "  ingle exec agent -- python3 -c 'print(6 * 7)'\n" +
			"  ingle exec agent --timeout 5m -- sh -c 'make test 2>&1 | tail'\n" +
			"  ingle exec agent --detach --id build -- make\n" +
			"  ingle exec agent --prompt 'Make the tests pass'",
		Args: checkExecArgs,
	}
	var req api.StreamRequest
	flags := cmd.Flags()
	flags.Var(refFlag(&req.Prompt), "prompt", "run the template's agent on `TEXT`, in place of a command")
	flags.Var(pairFlag(&req.Env), "env", "set a variable, as `VAR=VALUE` (repeatable)")
	flags.StringVar(&req.WorkingDir, "working-dir", "", "run in `DIR` (default: the template's)")
	flags.StringVar(&req.User, "user", "", "run as `USER` (default: the template's)")
	flags.Var(secondsFlag(&req.TimeoutSeconds), "timeout", "kill the command after `DURATION`, such as 30 (seconds) or 5m")
	interactive := flags.BoolP("interactive", "i", false, "pass on input even from a terminal")
	detach := flags.BoolP("detach", "d", false, "start the command, print its ID and leave it running")
	id := flags.String("id", "", "with --detach, the command's `ID`; if the sandbox has it already, nothing is started")
	return a.withClient(cmd, func(ctx context.Context, c *client.Client, args []string) error {
		req.Args = args[1:]
		switch {
		case *detach && *interactive:
			return usagef("a detached command gets no input; leave out --interactive or --detach")
		case *detach:
			return a.detach(ctx, c, args[0], api.DetachRequest{ID: *id, StreamRequest: req})
		case flags.Changed("id"):
			return usagef("only a detached command takes an ID; add --detach")
		}
		// An agent would wait for the end of a pipe that was not meant for it.
		req.OpenStdin = (*interactive || req.Prompt == "" && !isTerminal(a.stdin)) && !isNullDevice(a.stdin)

		signals := make(chan os.Signal, 2)
		signal.Notify(signals, os.Interrupt, syscall.SIGTERM)
		defer signal.Stop(signals)
		exit, err := a.exec(ctx, c, args[0], req, signals)
		if err != nil {
			return err
		}
		if exit.TimedOut {
			a.notef("ingle: the command timed out after %s", time.Duration(req.TimeoutSeconds)*time.Second)
		}
		return passOn(exit)
	})
}

func (a *app) detach(ctx context.Context, c *client.Client, ref string, req api.DetachRequest) error {
	info, err := c.DetachCommand(ctx, ref, req)
	if err != nil {
		return err
	}
	return table{{info.ID}}.write(a.stdout)
}

// checkExecArgs insists on "--", without which a flag meant for the command
// could be taken for one of ours.
func checkExecArgs(cmd *cobra.Command, args []string) error {
	switch prompted := cmd.Flags().Changed("prompt"); {
	case prompted && len(args) != 1:
		return usagef("with --prompt, give only the sandbox, and quote the prompt")
	case !prompted && (cmd.ArgsLenAtDash() != 1 || len(args) < 2):
		return usagef("put -- between the sandbox and the command, as in: ingle exec NAME -- ls -l")
	}
	for _, arg := range args {
		if !utf8.ValidString(arg) {
			return usagef("argument %q: %v; pass such bytes on standard input", arg, errNotUTF8)
		}
	}
	return nil
}

// isNullDevice spots an input with nothing to pass on. That of nohup cannot even be read.
func isNullDevice(r io.Reader) bool {
	f, ok := r.(*os.File)
	if !ok {
		return false
	}
	info, err := f.Stat()
	null, nullErr := os.Stat(os.DevNull)
	// Windows gives all pipes and devices the same identity, hence the other tests.
	return err == nil && nullErr == nil && info.Mode()&os.ModeCharDevice != 0 && !isTerminal(f) && os.SameFile(info, null)
}

// exec runs a command to its end. ctx counts only until the command has
// started: from then on the first of signals is passed on, and the second
// hangs up, which kills the command.
func (a *app) exec(ctx context.Context, c *client.Client, ref string, req api.StreamRequest, signals <-chan os.Signal) (api.Exit, error) {
	stream, hangUp := context.WithCancel(context.WithoutCancel(ctx))
	defer hangUp()
	detach := context.AfterFunc(ctx, hangUp)
	process, err := c.Start(stream, ref, req)
	if detach(); err != nil {
		return api.Exit{}, err
	}

	// Reads of stdin and writes to stdout cannot be interrupted, so these
	// goroutines are not waited for; they end with the process.
	type outcome struct {
		exit api.Exit
		err  error
	}
	ended := make(chan outcome, 3)
	go func() {
		exit, err := process.Wait(a.stdout, a.stderr)
		ended <- outcome{exit, err}
	}()
	if req.OpenStdin {
		go func() {
			if err := process.CopyStdin(stream, a.stdin); err != nil {
				ended <- outcome{err: fmt.Errorf("pass on input: %w", err)}
			}
		}()
	}
	for signalled := false; ; signalled = true {
		select {
		case end := <-ended:
			return end.exit, end.err
		case sig := <-signals:
			if signalled {
				return api.Exit{}, errors.New("gave up on the command at the second signal, which kills it")
			}
			go func() {
				if err := forward(stream, process, sig); err != nil {
					ended <- outcome{err: err}
				}
			}()
		}
	}
}

// forward passes a signal on. It is no error if the command has just ended.
func forward(ctx context.Context, process *client.Process, sig os.Signal) error {
	name := "SIGTERM"
	if sig == os.Interrupt {
		name = "SIGINT"
	}
	err := process.Signal(ctx, name)
	if err == nil || api.HasCode(err, api.CodeCommandNotFound) || api.HasCode(err, api.CodeConflict) {
		return nil
	}
	return fmt.Errorf("pass on %s: %w", name, err)
}
