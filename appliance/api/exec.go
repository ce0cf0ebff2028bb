package api

import "time"

// Command is a program to run in a sandbox. Exactly one of Command, Args and Prompt is set.
type Command struct {
	// Command is run by /bin/sh -c.
	Command string `json:"command,omitempty"`
	// Args is a program and its arguments, run with no shell.
	Args []string `json:"args,omitempty"`
	// Prompt is given to the agent of the sandbox's template, as $1 of its AgentCmd.
	Prompt string `json:"prompt,omitempty"`
	// Env adds to the sandbox's environment and wins over it.
	Env map[string]string `json:"env,omitempty"`
	// WorkingDir and User default to the template's.
	WorkingDir string `json:"working_dir,omitempty"`
	User       string `json:"user,omitempty"`
	// TimeoutSeconds kills the command's process group after that much
	// running time. Zero means no limit.
	TimeoutSeconds int `json:"timeout_seconds,omitempty"`
}

// Encodings of the input and output of a buffered exec.
const (
	EncodingUTF8   = "utf8" // invalid bytes in the output become U+FFFD
	EncodingBase64 = "base64"
)

// ExecRequest runs a command to its end.
type ExecRequest struct {
	Command
	Stdin string `json:"stdin,omitempty"`
	// Encoding applies to Stdin and to the result. It defaults to EncodingUTF8.
	Encoding string `json:"encoding,omitempty"`
}

// Exit says how a command ended.
type Exit struct {
	// ExitCode follows the shell: 124 after a timeout, 126 or 127 when the
	// program could not be run, 128 plus the number of a fatal signal.
	ExitCode int  `json:"exit_code"`
	TimedOut bool `json:"timed_out,omitempty"`
}

// ExecResult is the outcome of a buffered exec.
type ExecResult struct {
	Exit
	Stdout string `json:"stdout"`
	Stderr string `json:"stderr"`
	// Truncated is true when output beyond MaxOutputBytes was dropped.
	Truncated bool `json:"truncated,omitempty"`
}

// StreamRequest runs a command and streams its output. The command is killed
// if the caller goes away before it ends.
type StreamRequest struct {
	Command
	// OpenStdin keeps the command's input open for writes. Otherwise it is empty.
	OpenStdin bool `json:"open_stdin,omitempty"`
	// Terminal runs the command on a pseudo-terminal, whose input is open and
	// whose output is all stdout.
	Terminal *TerminalSize `json:"terminal,omitempty"`
}

// The types of StreamEvent. A reader skips types that it does not know.
const (
	EventStart     = "start" // always first
	EventStdout    = "stdout"
	EventStderr    = "stderr"
	EventGap       = "gap" // a detached command's older output has been dropped here
	EventKeepalive = "keepalive"
	EventExit      = "exit"  // last
	EventError     = "error" // last, in place of exit
)

// StreamEvent is one line of a streamed exec's JSON Lines response.
type StreamEvent struct {
	Type      string `json:"type"`
	CommandID string `json:"command_id,omitempty"`
	Data      []byte `json:"data,omitempty"`
	// Offset, in a detached command's output, is where to read on from after this event.
	Offset int64  `json:"offset,omitempty"`
	Exit   *Exit  `json:"exit,omitempty"`
	Error  *Error `json:"error,omitempty"`
}

// SignalRequest sends a signal, such as "SIGTERM", to a command's process group.
type SignalRequest struct {
	Signal string `json:"signal"`
}

// TerminalSize is the size of a pseudo-terminal, in characters.
type TerminalSize struct {
	Columns int `json:"columns"`
	Rows    int `json:"rows"`
}

// DetachRequest starts a command that outlasts its caller.
type DetachRequest struct {
	// ID is written like a name, and is made up if it is empty. Starting an ID
	// that the sandbox has already returns that command and starts nothing.
	ID string `json:"id,omitempty"`
	StreamRequest
}

// CommandInfo describes a command in a sandbox. The guest reports it.
type CommandInfo struct {
	ID        string    `json:"id"`
	Args      []string  `json:"args"`
	Detached  bool      `json:"detached,omitempty"`
	StartedAt time.Time `json:"started_at"`
	// Exit is nil while it runs.
	Exit *Exit `json:"exit,omitempty"`
}
