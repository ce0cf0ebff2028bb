package compat

import (
	"cmp"
	"errors"
	"net/http"
	"strings"

	"github.com/ingle-sh/ingle/appliance/api"
	"github.com/ingle-sh/ingle/appliance/client"
)

const (
	headerSandbox = "X-Superserve-Sandbox-Id"
	// defaultTimeout is in seconds. A spawned command has none.
	defaultTimeout = 30
	// exitLost stands for the code of a command whose end is unknown. Clients
	// would take a missing one for success.
	exitLost = 125

	// A buffered command's output is counted as JSON, of which the TypeScript
	// client reads 10 MiB. Some room is kept for stderr.
	stdoutRoom = 8 << 20
	stderrRoom = stdoutRoom + 1<<20
	truncation = "\ningle: the rest of the output was dropped; stream it, or redirect it to a file\n"
)

type execRequest struct {
	Command    string            `json:"command"`
	Args       []string          `json:"args"`
	Env        map[string]string `json:"env"`
	WorkingDir string            `json:"working_dir"`
	User       string            `json:"user"`
	Timeout    int               `json:"timeout_s"`
}

func (req execRequest) command(sb *api.Sandbox) (api.Command, error) {
	command := api.Command{
		Command: req.Command, Env: req.Env, User: req.User, TimeoutSeconds: req.Timeout,
		WorkingDir: cmp.Or(req.WorkingDir, sb.Metadata[keyWorkingDir]),
	}
	if len(req.Args) > 0 {
		command.Command, command.Args = "", append([]string{req.Command}, req.Args...)
	}
	if req.Command == "" {
		return command, api.Invalid("command", "is required")
	}
	return command, nil
}

// target returns the sandbox of a data route: the one that the request names,
// or else its token's.
func (c *call) target() (string, error) {
	if id := c.r.Header.Get(headerSandbox); id != "" {
		return id, nil
	}
	caller, err := c.client.Caller(c.ctx)
	if err != nil {
		return "", err
	}
	if caller.SandboxID == "" {
		return "", api.Invalid(headerSandbox, "is required with an API key; give the sandbox's ID in that header")
	}
	return caller.SandboxID, nil
}

func (c *call) targetSandbox() (*api.Sandbox, error) {
	ref, err := c.target()
	if err != nil {
		return nil, err
	}
	return c.client.GetSandbox(c.ctx, ref)
}

// start starts the command in the request's body.
func (c *call) start() (*client.Process, error) {
	sb, err := c.targetSandbox()
	if err != nil {
		return nil, err
	}
	var req execRequest
	if err := c.decode(&req); err != nil {
		return nil, err
	}
	req.Timeout = cmp.Or(req.Timeout, defaultTimeout)
	command, err := req.command(sb)
	if err != nil {
		return nil, err
	}
	return c.client.Start(c.ctx, sb.ID, api.StreamRequest{Command: command})
}

// waitForText is Process.Wait for output that travels as text.
func waitForText(process *client.Process, stdout, stderr func(string) error) (api.Exit, error) {
	out, errs := &textWriter{emit: stdout}, &textWriter{emit: stderr}
	exit, err := process.Wait(out, errs)
	return exit, errors.Join(err, out.Close(), errs.Close())
}

func (c *call) exec() error {
	process, err := c.start()
	if err != nil {
		return err
	}
	var stdout, stderr strings.Builder
	used, truncated := 0, false
	collect := func(into *strings.Builder, room int) func(string) error {
		full := false
		return func(text string) error {
			if !full {
				size := len(marshal(text)) - len(`""`)
				if full = used+size > room; !full {
					used += size
					into.WriteString(text)
				}
			}
			truncated = truncated || full
			return nil
		}
	}
	exit, err := waitForText(process, collect(&stdout, stdoutRoom), collect(&stderr, stderrRoom))
	if err != nil {
		// Whatever the cause, not a status at which clients would run the command again.
		return api.Errorf(api.CodeGuestFailed, "the command started, and its end is unknown: %v", err)
	}
	if truncated {
		stderr.WriteString(truncation)
	}
	return c.reply(http.StatusOK, object{"stdout": stdout.String(), "stderr": stderr.String(), "exit_code": exit.ExitCode, "truncated": truncated})
}

func (c *call) execStream() error {
	process, err := c.start()
	if err != nil {
		return err
	}
	events, stop := c.openEvents()
	defer stop()
	emit := func(stream string) func(string) error {
		return func(text string) error { return events.send(object{stream: text}) }
	}
	abortOn(events.send(lastEvent(waitForText(process, emit("stdout"), emit("stderr")))))
	return nil
}

// lastEvent ends a command's stream, always with an exit code.
func lastEvent(exit api.Exit, err error) object {
	if err == nil {
		return object{"finished": true, "exit_code": exit.ExitCode}
	}
	status, code, message := explain(err)
	if status != http.StatusBadRequest {
		code = "exec_failed"
	}
	return object{"finished": true, "exit_code": exitLost, "code": code, "error": "ingle: " + message + "\n"}
}
