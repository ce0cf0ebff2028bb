// Package protocol is what the appliance and the agent in a guest agree on.
//
// The agent serves HTTP on AgentPort. An agent lives as long as its guest's
// memory, so the appliance must keep speaking every Version that was released.
// Every call can be repeated after a lost connection without a second effect,
// signals and layers aside.
//
//	PUT    /identity                    Identity -> Hello
//	PUT    /clock                       time.Time
//	POST   /sync                        flush the disk
//	POST   /halt                        end all processes, then flush the disk
//	GET    /layer                       a build's changes since the last GET or DELETE, as an OCI layer
//	PUT    /layer                       repeat the changes of such a layer
//	DELETE /layer                       leave the changes so far out of the next layer
//	GET    /activity                    -> Activity
//	GET    /journal?after&now           -> Journal; waits for entries unless now
//	PUT    /commands/ID                 Command
//	GET    /commands?after&limit        -> []CommandInfo, by ID
//	GET    /commands/ID?wait            -> CommandInfo; can wait a while for its end
//	GET    /commands/ID/output?offset   frames; waits for some, and unless detached drops those before offset
//	PUT    /commands/ID/terminal        TerminalSize
//	POST   /commands/ID/stdin?offset&close
//	POST   /commands/ID/signal?name
//	DELETE /commands/ID                 kill it if it runs, and forget it
//	GET    /files?path&offset
//	PUT    /files?path&mode             -> FileInfo
//	PUT    /files/owned?path&mode&owner the same, but an existing file gets the owner too
//	DELETE /files?path&recursive
//	GET    /files/stat?path             -> FileInfo
//	GET    /directories?path&after&limit -> []FileInfo
//	PUT    /directories?path&mode
//	GET    /directories/zip?path
//	PUT    /directories/tar?path&owner  add a tar file's entries to a directory
//	PUT    /symlinks?path&target
//	GET    /ports/PORT                  101, and then the bytes of a TCP connection to that port
package protocol

import (
	"strings"
	"time"
)

// Version is the version of this protocol.
const Version = 1

// HeaderKey carries the keys that the caller holds, one per header line. One
// of them must be the agent's. An agent that has just booted has no key and
// accepts only an Identity.
const HeaderKey = "Ingle-Key"

// Identity makes a booted or restored guest into one sandbox.
type Identity struct {
	// Key replaces the agent's key. A new key closes all other connections.
	Key     string    `json:"key"`
	Time    time.Time `json:"time"`
	Entropy []byte    `json:"entropy"`

	Hostname  string `json:"hostname"`
	MachineID string `json:"machine_id,omitempty"`
	// Trust holds the PEM certificates to trust besides the image's own.
	Trust []string `json:"trust,omitempty"`
	// LogFiles are the paths whose new text goes into the journal.
	LogFiles []string `json:"log_files,omitempty"`
	Defaults
}

// Defaults hold for every command and file call that does not say otherwise.
type Defaults struct {
	Env map[string]string `json:"env,omitempty"`
	// User is a name or number, with an optional ":group". Empty means root.
	User       string `json:"user,omitempty"`
	WorkingDir string `json:"working_dir,omitempty"`
}

// Hello answers an Identity.
type Hello struct {
	Version int `json:"version"`
	// Warning says which part of the identity could not be written to disk.
	Warning string `json:"warning,omitempty"`
}

// Command starts a program in a session of its own.
type Command struct {
	Args []string `json:"args"`
	Defaults
	// Timeout counts only the time that the guest runs. Zero means none.
	Timeout   time.Duration `json:"timeout,omitempty"`
	OpenStdin bool          `json:"open_stdin,omitempty"`
	// Terminal runs it on a pseudo-terminal, whose input is open.
	Terminal *TerminalSize `json:"terminal,omitempty"`
	// Detached keeps it until it is deleted. It does not wait for a reader:
	// its oldest output is dropped instead.
	Detached bool `json:"detached,omitempty"`
	// Service leaves it out of Activity.
	Service bool `json:"service,omitempty"`
	// Report puts a detached command in the journal. Of an attached one, the
	// journal gets the end if that comes after its reader has left.
	Report *Reporting `json:"report,omitempty"`
}

// TerminalSize is the size of a pseudo-terminal, in characters.
type TerminalSize struct {
	Columns uint16 `json:"columns"`
	Rows    uint16 `json:"rows"`
}

// CommandInfo describes a command.
type CommandInfo struct {
	ID string `json:"id"`
	// Args are joined by NUL bytes and have been through ShortenArgs.
	Args     string    `json:"args"`
	Detached bool      `json:"detached,omitempty"`
	Started  time.Time `json:"started"`
	// Written is the offset at which a detached command's output ends so far.
	Written int64 `json:"written,omitempty"`
	// Exit is nil until all of the output has been written.
	Exit *Exit `json:"exit,omitempty"`
}

// ShortenArgs cuts joined arguments to 4 KiB, so that a page of commands stays small.
func ShortenArgs(joined string) string {
	const limit, mark = 4 << 10, "..."
	if len(joined) <= limit {
		return joined
	}
	return strings.ToValidUTF8(joined[:limit-len(mark)], "") + mark
}

// Exit is the payload of a command's last frame.
type Exit struct {
	Code     int  `json:"code"`
	TimedOut bool `json:"timed_out,omitempty"`
}

// Activity says how busy the agent is.
type Activity struct {
	// Running counts the commands, attached or detached, that have not ended and
	// are not services.
	Running int `json:"running"`
}

// FileInfo describes a file.
type FileInfo struct {
	// Name is bytes, since it need not be UTF-8.
	Name []byte `json:"name"`
	// Mode is st_mode: the type and the permission bits.
	Mode     uint32    `json:"mode"`
	Size     int64     `json:"size"`
	Modified time.Time `json:"modified"`
	Target   string    `json:"target,omitempty"`
}

// The codes of Error.
const (
	CodeInvalid      = "invalid"
	CodeUnauthorized = "unauthorized"
	CodeNoFile       = "no_file"
	CodeNoCommand    = "no_command"
	CodeClosed       = "closed"
	CodePortClosed   = "port_closed"
	CodeDiskFull     = "disk_full"
	CodeFailed       = "failed"
)

// Error is the body of a response whose status is not 200.
type Error struct {
	Code    string `json:"code"`
	Field   string `json:"field,omitempty"`
	Message string `json:"message"`
}

func (e *Error) Error() string { return e.Message }

// Invalid returns an Error about one field of a request.
func Invalid(field, message string) error {
	return &Error{Code: CodeInvalid, Field: field, Message: message}
}
