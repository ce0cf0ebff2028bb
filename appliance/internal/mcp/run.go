package mcp

import (
	"context"
	"fmt"
	"io"
	"strings"
	"sync"

	"github.com/ingle-sh/ingle/appliance/api"
)

const (
	agentSeconds  = 1800
	maxRunSeconds = 3600
)

// runTools run a command that ends with its call.
func runTools() []tool {
	runs := func(name, title, description string) tool {
		return tool{name: name, title: title, description: description, effect: destroys, openWorld: true, onSandbox: true, tokens: true, timed: true}
	}
	return []tool{
		define(runs("run_command", "Run a command",
			"Run a shell command to its end, and give its exit code and output. Long output is cut in the middle. "+
				"Each call gets a new shell. For a server or a long job use spawn_command."), runCommand),
		define(runs("run_python", "Run Python code",
			"Run Python code with the sandbox's python3, and give its exit code and what it printed. "+
				"Each call gets a new interpreter: files last, variables do not."), runPython),
		define(runs("run_agent", "Run the template's agent",
			"Give a prompt to the coding agent of the sandbox's template (its agent_cmd), wait for it to finish, and give what it printed. "+
				"It acts without asking. For work that may take minutes, give the prompt to spawn_command."), runAgent),
	}
}

// surroundings are the input that all ways to start a command share.
type surroundings struct {
	WorkingDir string            `json:"working_dir,omitempty" jsonschema:"The template's by default"`
	Env        map[string]string `json:"env,omitempty" jsonschema:"Added to the sandbox's environment"`
	User       string            `json:"user,omitempty" jsonschema:"The template's by default"`
}

func (s surroundings) around(command api.Command) api.Command {
	command.WorkingDir, command.Env, command.User = s.WorkingDir, s.Env, s.User
	return command
}

type briefRun struct {
	surroundings
	Stdin          string `json:"stdin,omitempty" jsonschema:"All of its input"`
	TimeoutSeconds int    `json:"timeout_seconds,omitempty" jsonschema:"Kills it after this long: 50 by default, up to 3600"`
}

type runCommandInput struct {
	Command string `json:"command" jsonschema:"Run by /bin/sh -c"`
	briefRun
}

func runCommand(ctx context.Context, c *call, in runCommandInput) (runOutput, error) {
	if err := checkSource("command", in.Command); err != nil {
		return runOutput{}, err
	}
	return c.run(ctx, in.around(api.Command{Command: in.Command, TimeoutSeconds: in.TimeoutSeconds}), in.Stdin, briefSeconds)
}

type runPythonInput struct {
	Code string `json:"code" jsonschema:"A whole program"`
	briefRun
}

func runPython(ctx context.Context, c *call, in runPythonInput) (runOutput, error) {
	if err := checkSource("code", in.Code); err != nil {
		return runOutput{}, err
	}
	// Unbuffered, so that a timeout loses nothing that was printed.
	command := api.Command{Args: []string{"python3", "-u", "-c", in.Code}, TimeoutSeconds: in.TimeoutSeconds}
	return c.run(ctx, in.around(command), in.Stdin, briefSeconds)
}

type runAgentInput struct {
	Prompt string `json:"prompt"`
	surroundings
	TimeoutSeconds int `json:"timeout_seconds,omitempty" jsonschema:"Kills it after this long: 1800 by default, up to 3600"`
}

func runAgent(ctx context.Context, c *call, in runAgentInput) (runOutput, error) {
	if err := checkSource("prompt", in.Prompt); err != nil {
		return runOutput{}, err
	}
	return c.run(ctx, in.around(api.Command{Prompt: in.Prompt, TimeoutSeconds: in.TimeoutSeconds}), "", agentSeconds)
}

// checkSource refuses what the API would, in terms of the tool's own argument.
func checkSource(field, text string) error {
	switch {
	case text == "":
		return api.Invalid(field, "is empty")
	case len(text) > api.MaxCommandBytes || strings.ContainsRune(text, 0):
		return api.Invalid(field, "must be at most %d bytes, with no NUL; put it in a file with write_file", api.MaxCommandBytes)
	}
	return nil
}

type runOutput struct {
	api.Exit
	Stdout       string `json:"stdout"`
	Stderr       string `json:"stderr"`
	OmittedBytes int64  `json:"omitted_bytes,omitempty" jsonschema:"How much output is not shown"`
	Note         string `json:"note,omitempty"`
}

// run runs a command to its end. If ctx ends first, so does the stream, and the appliance kills the command.
func (c *call) run(ctx context.Context, command api.Command, stdin string, defaultSeconds int) (out runOutput, err error) {
	if command.TimeoutSeconds, err = within("timeout_seconds", command.TimeoutSeconds, defaultSeconds, maxRunSeconds); err != nil {
		return out, err
	}
	var feeding sync.WaitGroup
	defer feeding.Wait()
	ctx, cancel := context.WithCancelCause(ctx)
	defer cancel(nil)
	process, err := c.Start(ctx, c.sandbox, api.StreamRequest{Command: command, OpenStdin: stdin != ""})
	if err != nil {
		return out, err
	}
	if stdin != "" {
		feeding.Go(func() {
			if err := process.CopyStdin(ctx, strings.NewReader(stdin)); err != nil {
				cancel(err)
			}
		})
	}

	var stdout, stderr window
	printed := &tally{progress: c.progress}
	exit, err := process.Wait(io.MultiWriter(&stdout, printed), io.MultiWriter(&stderr, printed))
	if err != nil {
		if cause := context.Cause(ctx); cause != nil {
			err = cause
		}
		return out, err
	}
	return outcome(exit, &stdout, &stderr, command.TimeoutSeconds), nil
}

// outcome gives each stream half of the budget, and what the other leaves of its half.
func outcome(exit api.Exit, stdout, stderr *window, timeoutSeconds int) runOutput {
	if exit.TimedOut { // the kill may have come in the middle of a character
		stdout.holdBack()
		stderr.holdBack()
	}
	left := func(other *window) int { return max(budget/2, budget-len(encode(other.excerpt(budget/2).text))) }
	shownOut, shownErr := stdout.excerpt(left(stderr)), stderr.excerpt(left(stdout))
	out := runOutput{Exit: exit, Stdout: shownOut.text, Stderr: shownErr.text, OmittedBytes: shownOut.omitted + shownErr.omitted}
	var notes []string
	if exit.TimedOut {
		notes = append(notes, fmt.Sprintf("It was killed after %d seconds. Raise timeout_seconds, or use spawn_command.", timeoutSeconds))
	}
	if out.OmittedBytes > 0 {
		notes = append(notes, "What is not shown was not kept. To see it, send the output to a file and use read_file.")
	}
	out.Note = strings.Join(notes, " ")
	return out
}

// tally reports how much has been written to it as a call's progress.
type tally struct {
	progress *progress
	bytes    int64
}

func (t *tally) Write(p []byte) (int, error) {
	t.bytes += int64(len(p))
	t.progress.set(fmt.Sprintf("%d bytes of output", t.bytes))
	return len(p), nil
}
