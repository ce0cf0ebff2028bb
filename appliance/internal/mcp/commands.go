package mcp

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/ingle-sh/ingle/appliance/api"
	"github.com/ingle-sh/ingle/appliance/client"
)

// commandTools are for commands that outlast a call.
func commandTools() []tool {
	return []tool{
		define(tool{
			name: "spawn_command", title: "Start a background command", effect: destroys, openWorld: true, onSandbox: true, tokens: true,
			description: "Start a shell command, or the template's agent on a prompt, and return at once. " +
				"It runs on, across pauses, until it ends or is signalled. Follow it with read_command.",
		}, spawnCommand),
		define(tool{
			name: "read_command", title: "Read a background command's output", effect: adds, idempotent: true, onSandbox: true, tokens: true,
			description: "Give a spawned command's stdout and stderr together from an offset, and its exit code once it has ended. " +
				"Long output is cut in the middle. Its newest 4 MiB are kept. Wakes a paused sandbox.",
		}, readCommand),
		define(tool{
			name: "write_command", title: "Write to a background command", effect: destroys, openWorld: true, onSandbox: true, tokens: true,
			description: "Write to the input of a command that was spawned with open_stdin.",
		}, writeCommand),
		define(tool{
			name: "signal_command", title: "Signal a command", effect: destroys, onSandbox: true, tokens: true,
			description: "Send a signal to a command's process group. Does nothing once the command has ended.",
		}, signalCommand),
		define(tool{
			name: "list_commands", title: "List commands", effect: adds, idempotent: true, onSandbox: true, tokens: true,
			description: "List the sandbox's running commands, and the spawned ones that have ended. Wakes a paused sandbox.",
		}, listCommands),
	}
}

type commandView struct {
	CommandID string    `json:"command_id"`
	Args      []string  `json:"args,omitempty"`
	StartedAt time.Time `json:"started_at"`
	Exit      *api.Exit `json:"exit,omitempty" jsonschema:"Absent while it runs"`
}

func describeCommand(info api.CommandInfo) commandView {
	return commandView{CommandID: info.ID, Args: info.Args, StartedAt: info.StartedAt, Exit: info.Exit}
}

type spawnInput struct {
	Command string `json:"command,omitempty" jsonschema:"Run by /bin/sh -c. Give this or prompt"`
	Prompt  string `json:"prompt,omitempty" jsonschema:"For the template's agent"`
	surroundings
	OpenStdin      bool `json:"open_stdin,omitempty" jsonschema:"Keep its input open for write_command"`
	TimeoutSeconds int  `json:"timeout_seconds,omitempty" jsonschema:"Kills it after this long; no limit by default"`
}

func spawnCommand(ctx context.Context, c *call, in spawnInput) (commandView, error) {
	if (in.Command == "") == (in.Prompt == "") {
		return commandView{}, api.Invalid("command", "give exactly one of command and prompt")
	}
	command := in.around(api.Command{Command: in.Command, Prompt: in.Prompt, TimeoutSeconds: in.TimeoutSeconds})
	info, err := c.DetachCommand(ctx, c.sandbox, api.DetachRequest{StreamRequest: api.StreamRequest{Command: command, OpenStdin: in.OpenStdin}})
	if err != nil {
		return commandView{}, err
	}
	info.Args = nil // the model has just written them
	return describeCommand(*info), nil
}

type commandInput struct {
	CommandID string `json:"command_id"`
}

func (in commandInput) check() error { return checkRef("command_id", in.CommandID) }

type readCommandInput struct {
	commandInput
	Offset int64 `json:"offset,omitempty" jsonschema:"In bytes. Pass the last next_offset to get only what is new"`
	Wait   int   `json:"wait,omitempty" jsonschema:"Seconds to wait first for it to end, up to 60"`
	Limit  int   `json:"limit,omitempty" jsonschema:"Give at most this many bytes, up to 32768, with nothing cut from their middle"`
}

type readCommandOutput struct {
	Output       string    `json:"output"`
	NextOffset   int64     `json:"next_offset"`
	Running      bool      `json:"running"`
	Exit         *api.Exit `json:"exit,omitempty"`
	OmittedBytes int64     `json:"omitted_bytes,omitempty" jsonschema:"How much output is kept but not shown"`
	DroppedBytes int64     `json:"dropped_bytes,omitempty" jsonschema:"How much output after offset is no longer kept"`
	Note         string    `json:"note,omitempty"`
}

var errEnough = errors.New("enough has been read")

func readCommand(ctx context.Context, c *call, in readCommandInput) (readCommandOutput, error) {
	wait, waitErr := within("wait", in.Wait, 0, api.MaxWaitSeconds)
	limit, limitErr := within("limit", in.Limit, 0, budget)
	if err := cmp.Or(in.check(), waitErr, limitErr); err != nil {
		return readCommandOutput{}, err
	}
	info, err := c.GetCommand(ctx, c.sandbox, in.CommandID, time.Duration(wait)*time.Second)
	if err != nil {
		return readCommandOutput{}, err
	}
	read := &reading{start: in.Offset, limit: limit}
	exit, err := c.ReadCommand(ctx, c.sandbox, in.CommandID, in.Offset, read.take)
	if err != nil && !errors.Is(err, errEnough) {
		return readCommandOutput{}, err
	}
	out := read.show(exit != nil)
	out.Exit = cmp.Or(exit, info.Exit)
	out.Running, out.DroppedBytes = out.Exit == nil, read.dropped
	return out, nil
}

// reading is an unbroken piece of a command's output.
type reading struct {
	window
	start, dropped int64
	// limit, unless it is zero, asks for the piece's start alone.
	limit int
}

func (r *reading) take(event api.StreamEvent) error {
	data := event.Data
	switch {
	case event.Type == api.EventGap:
		// What was read before the gap has been dropped by now too.
		r.window, r.dropped, r.start = window{}, r.dropped+event.Offset-r.start, event.Offset
	case r.total == 0 && r.start > 0:
		data = wholeStart(data)
		r.start += int64(len(event.Data) - len(data))
	}
	_, err := r.Write(data)
	if r.limit > 0 && r.total >= windowSide {
		return errEnough
	}
	return err
}

// show describes the piece. Unless it is the last, a character at its end that
// is not whole is left for the next read.
func (r *reading) show(last bool) (out readCommandOutput) {
	if !last {
		r.holdBack()
	}
	if r.limit > 0 {
		piece := r.head[:min(len(r.head), r.limit)]
		if !isBinary(r.head) {
			piece = textRange(r.head, r.limit)
		}
		if int64(len(piece)) < r.total {
			out.Note = "There is more: read on from next_offset."
		}
		r.window = window{head: piece, tail: piece, total: int64(len(piece))}
	}
	shown := r.excerpt(budget)
	out.Output, out.NextOffset, out.OmittedBytes = shown.text, r.start+r.total, shown.omitted
	switch {
	case shown.binary:
		out.Note = "Binary output is not shown. To see it, send it to a file and use read_file."
	case shown.omitted > 0:
		out.Note = fmt.Sprintf("To see what was left out, read from offset %d with a limit.", r.start+shown.omittedAt)
	}
	return out
}

type writeCommandInput struct {
	commandInput
	Stdin string `json:"stdin,omitempty" jsonschema:"Sent as it is: end a line with a newline"`
	Close bool   `json:"close,omitempty" jsonschema:"End its input afterwards"`
}

func writeCommand(ctx context.Context, c *call, in writeCommandInput) (none, error) {
	if err := in.check(); err != nil {
		return none{}, err
	}
	return none{}, c.WriteCommand(ctx, c.sandbox, in.CommandID, client.Input{Offset: client.AppendInput, Data: []byte(in.Stdin), Close: in.Close})
}

type signalInput struct {
	commandInput
	Signal string `json:"signal,omitempty" jsonschema:"Such as SIGINT or SIGKILL; SIGTERM by default"`
}

func signalCommand(ctx context.Context, c *call, in signalInput) (none, error) {
	if err := in.check(); err != nil {
		return none{}, err
	}
	return none{}, c.SignalCommand(ctx, c.sandbox, in.CommandID, cmp.Or(in.Signal, "SIGTERM"))
}

func listCommands(ctx context.Context, c *call, in paging) (page[commandView], error) {
	return pageFrom(in, func(limit int) (*api.Page[commandView], error) {
		got, err := c.CommandPage(ctx, c.sandbox, in.Cursor, limit)
		if err != nil {
			return nil, err
		}
		views := &api.Page[commandView]{NextCursor: got.NextCursor}
		for _, info := range got.Items {
			views.Items = append(views.Items, describeCommand(info))
		}
		return views, nil
	})
}
