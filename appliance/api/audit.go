package api

import "time"

// The kinds of AuditEvent.
const (
	AuditCall      = "call"      // a request to the API
	AuditCommand   = "command"   // a command's start or end
	AuditOutput    = "output"    // a piece of a command's output
	AuditFile      = "file"      // a file that was written or removed
	AuditNetwork   = "network"   // a lookup, connection or request from a guest
	AuditLifecycle = "lifecycle" // a create, pause, resume, snapshot and the like
	AuditConsole   = "console"   // a piece of the guest kernel's console
	AuditLog       = "log"       // a piece of the start command's output, or of a declared log file
)

// AuditKinds lists every kind.
func AuditKinds() []string {
	return []string{AuditCall, AuditCommand, AuditOutput, AuditFile, AuditNetwork, AuditLifecycle, AuditConsole, AuditLog}
}

// The values of AuditEvent.Source.
const (
	SourceHost  = "host"  // the appliance saw it happen
	SourceGuest = "guest" // the guest said so, and a guest can lie
)

// The values of AuditEvent.Action. A reader must allow for others.
const (
	// Of a command.
	ActionStart   = "start"
	ActionEnd     = "end"
	ActionAbandon = "abandon" // it could not be started, or followed to its end

	// Of a file.
	ActionWrite   = "write"
	ActionRemove  = "remove"
	ActionMove    = "move"   // a directory got this path; Target is its last one
	ActionUnpack  = "unpack" // an archive was unpacked into this directory
	ActionMkdir   = "mkdir"
	ActionSymlink = "symlink"

	// Of a sandbox's life.
	ActionCreate   = "create"
	ActionRestore  = "restore" // a create from a snapshot or another sandbox
	ActionPause    = "pause"
	ActionResume   = "resume"
	ActionSnapshot = "snapshot"
	ActionRollback = "rollback"
	ActionRestart  = "restart"
	ActionStop     = "stop" // an update dropped its saved memory
	ActionCrash    = "crash"
	ActionDelete   = "delete"
	ActionRelocate = "relocate" // it went to the host Target, and lost nothing
	ActionRecover  = "recover"  // it went back to an earlier upload; see Recovery

	// Of any kind: entries are missing here.
	ActionDrop = "drop"
)

// AuditEvent is one entry of a team's audit trail. Which of the optional fields
// it has depends on its Kind.
type AuditEvent struct {
	// ID rises through the trail.
	ID int64 `json:"id"`
	// Time is when the host recorded it.
	Time time.Time `json:"time"`
	Kind string    `json:"kind"`
	// Action says what happened, such as "start", "end", "write" or "pause".
	Action string `json:"action,omitempty"`
	Source string `json:"source"`
	// Actor is the person or service whose call caused it. KeyID is their API key
	// or OIDC trust, and TokenID the token or session that stood in for that.
	Actor       string `json:"actor,omitempty"`
	KeyID       string `json:"key_id,omitempty"`
	TokenID     string `json:"token_id,omitempty"`
	RequestID   string `json:"request_id,omitempty"`
	SandboxID   string `json:"sandbox_id,omitempty"`
	SandboxName string `json:"sandbox_name,omitempty"`

	Method string `json:"method,omitempty"`
	// Path is that of a call or of a file.
	Path          string `json:"path,omitempty"`
	Status        int    `json:"status,omitempty"`
	RemoteAddress string `json:"remote_address,omitempty"`
	// ErrorCode is that of a call that was refused or failed.
	ErrorCode Code `json:"error_code,omitempty"`
	// Target is what else it was about: the path in the sandbox that a call named,
	// the ID of what it created, where a symlink points, where a directory was, or
	// a snapshot's ID.
	Target string `json:"target,omitempty"`
	// State is the one that a change left the sandbox in.
	State SandboxState `json:"state,omitempty"`

	CommandID string   `json:"command_id,omitempty"`
	Args      []string `json:"args,omitempty"`
	// User and WorkingDir are set if the command's caller chose them.
	User       string `json:"user,omitempty"`
	WorkingDir string `json:"working_dir,omitempty"`
	Exit       *Exit  `json:"exit,omitempty"`
	// Stream is "stdout" or "stderr".
	Stream string `json:"stream,omitempty"`
	// Text is output, with U+FFFD for bytes that are not UTF-8, or else a message.
	Text string `json:"text,omitempty"`
	// Truncated says that a limit kept more from being recorded.
	Truncated bool `json:"truncated,omitempty"`

	// Size is in bytes, of a file or of saved state.
	Size       int64         `json:"size,omitempty"`
	SHA256     string        `json:"sha256,omitempty"`
	DurationMS int64         `json:"duration_ms,omitempty"`
	Network    *NetworkEvent `json:"network,omitempty"`
}

// AuditFilter selects entries. Every part that is set must match.
type AuditFilter struct {
	// Sandbox is a name or an ID. A name that no sandbox has now stands for the
	// last that had it.
	Sandbox string
	// Kinds are alternatives.
	Kinds []string
	Actor string
	// Since is inclusive, and Until is not.
	Since, Until time.Time
}
