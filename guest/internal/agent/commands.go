package agent

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"io"
	"maps"
	"net/http"
	"strconv"
	"time"

	"golang.org/x/sys/unix"

	"github.com/ingle-sh/ingle/guest/protocol"
)

// pollLimit is how long a call waits for output or an exit before it answers with none.
const pollLimit = 20 * time.Second

func (a *agent) activity(*http.Request) (any, error) {
	return protocol.Activity{Running: a.commands.Running()}, nil
}

func (a *agent) startCommand(r *http.Request) (any, error) {
	var spec protocol.Command
	if err := json.NewDecoder(r.Body).Decode(&spec); err != nil {
		return nil, err
	}
	defaults := a.defaults()
	env := map[string]string{}
	maps.Copy(env, defaults.Env)
	maps.Copy(env, spec.Env)
	spec.Defaults = protocol.Defaults{Env: env, User: cmp.Or(spec.User, defaults.User), WorkingDir: a.resolve(spec.WorkingDir)}
	return nil, a.commands.Start(r.PathValue("id"), spec)
}

func (a *agent) listCommands(r *http.Request) (any, error) {
	return a.commands.List(query(r, "after"), int(number(r, "limit", 10))), nil
}

func (a *agent) describeCommand(r *http.Request) (any, error) {
	command, err := a.commands.Get(r.PathValue("id"))
	if err != nil {
		return nil, err
	}
	if query(r, "wait") == "true" {
		select {
		case <-command.Finished():
		case <-r.Context().Done():
		case <-time.After(pollLimit):
		}
	}
	return command.Info(), nil
}

func (a *agent) resizeTerminal(r *http.Request) (any, error) {
	var size protocol.TerminalSize
	if err := json.NewDecoder(r.Body).Decode(&size); err != nil {
		return nil, err
	}
	command, err := a.commands.Get(r.PathValue("id"))
	if err != nil {
		return nil, err
	}
	return nil, command.Resize(size)
}

func (a *agent) commandOutput(r *http.Request) (any, error) {
	command, err := a.commands.Get(r.PathValue("id"))
	if err != nil {
		return nil, err
	}
	ctx, cancel := context.WithTimeout(r.Context(), pollLimit)
	defer cancel()
	return command.Output(ctx, number(r, "offset", 10))
}

func (a *agent) commandStdin(r *http.Request) (any, error) {
	command, err := a.commands.Get(r.PathValue("id"))
	if err != nil {
		return nil, err
	}
	data, err := io.ReadAll(r.Body)
	if err != nil {
		return nil, err
	}
	return nil, command.WriteStdin(r.Context(), number(r, "offset", 10), data, query(r, "close") == "true")
}

func (a *agent) signalCommand(r *http.Request) (any, error) {
	signal := unix.SignalNum(query(r, "name"))
	if signal == 0 {
		return nil, protocol.Invalid("signal", fmt.Sprintf("%q is not a signal; use a name such as SIGTERM", query(r, "name")))
	}
	command, err := a.commands.Get(r.PathValue("id"))
	if err != nil {
		return nil, err
	}
	command.Signal(signal)
	return nil, nil
}

func (a *agent) removeCommand(r *http.Request) (any, error) {
	a.commands.Remove(r.PathValue("id"))
	return nil, nil
}

func query(r *http.Request, name string) string { return r.URL.Query().Get(name) }

// number returns a query parameter, or -1 if it is absent.
func number(r *http.Request, name string, base int) int64 {
	n, err := strconv.ParseInt(query(r, name), base, 64)
	if err != nil {
		return -1
	}
	return n
}
