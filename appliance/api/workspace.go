package api

// File is something to place in a sandbox or a template. Exactly one of
// Content, ContentBase64 and Source is set. Its bytes are never changed.
type File struct {
	// Content is a pointer so that a file can be empty.
	Content       *string `json:"content,omitempty"`
	ContentBase64 string  `json:"content_base64,omitempty"`
	// Source is the caller's name for a file or directory. It is only a label:
	// the content is the upload that SHA256 names.
	Source string `json:"source,omitempty"`
	SHA256 string `json:"sha256,omitempty"`
	// Directory says that the upload is a tar file of a directory's contents,
	// which are added to what is there.
	Directory bool `json:"directory,omitempty"`
	// Exclude are the patterns that the caller left out of the directory. Like
	// Source they are only a record.
	Exclude []string `json:"exclude,omitempty"`
	// Mode is the permission bits of a file in octal, "0644" by default. The
	// files in a directory keep their own.
	Mode string `json:"mode,omitempty"`
	// Owner is a user's name or number, with an optional ":group". It defaults
	// to the user that commands run as.
	Owner string `json:"owner,omitempty"`
}

// Startup is a long-running process and the way to tell that it is ready. Both
// commands are run by /bin/sh -c.
type Startup struct {
	// StartCmd runs in the background, after each boot. It does not keep a
	// sandbox from being idle.
	StartCmd string `json:"start_cmd,omitempty"`
	// ReadyCmd is repeated until it exits with 0, for up to ReadyTimeoutSeconds:
	// DefaultReadySeconds at zero.
	ReadyCmd            string `json:"ready_cmd,omitempty"`
	ReadyTimeoutSeconds int    `json:"ready_timeout_seconds,omitempty"`
}

// The IDs of the detached commands that the appliance starts in a guest.
const (
	CommandSetup         = "ingle-setup"
	CommandStart         = "ingle-start"
	CommandTemplateStart = "ingle-template-start"
)

// Workspace is how the appliance prepares a sandbox: it places Files, runs
// SetupScript, starts StartCmd, waits for ReadyCmd, and brings the sandbox to
// DesiredState. It does so in the background after a create, and after an
// update that leaves any of it to do. A fork inherits none of it.
type Workspace struct {
	// Files are by absolute path. One is placed again only when its entry
	// changes, and is left in the sandbox when its entry is removed.
	Files map[string]File `json:"files,omitempty"`
	// SetupScript is run by its "#!" line, or else by /bin/sh -e, with the
	// sandbox's secrets and egress. Once it has succeeded, it runs again only
	// when SetupVersion changes.
	SetupScript  string `json:"setup_script,omitempty"`
	SetupVersion int    `json:"setup_version,omitempty"`
	// SetupTimeoutSeconds is DefaultSetupSeconds at zero.
	SetupTimeoutSeconds int `json:"setup_timeout_seconds,omitempty"`
	Startup
	// DesiredState is SandboxRunning, SandboxPaused or empty. The sandbox is
	// brought to it when it is set, and after a preparation that woke it. Timers and calls
	// that wake the sandbox do not change it; once it is set, a pause or a
	// resume that is asked for does.
	DesiredState SandboxState `json:"desired_state,omitempty"`
}

// The states of a Preparation.
const (
	PreparationRunning = "running"
	PreparationReady   = "ready"
	PreparationFailed  = "failed" // the sandbox and its disk are kept
)

// The steps of a Preparation, in order. Each is named for its field.
const (
	StepFiles        = "files"
	StepSetupScript  = "setup_script"
	StepStartCmd     = "start_cmd"
	StepReadyCmd     = "ready_cmd"
	StepDesiredState = "desired_state"
)

// Preparation is how far a sandbox's Workspace has been carried out.
type Preparation struct {
	State string `json:"state"`
	// Step is the one that is running or has failed.
	Step string `json:"step,omitempty"`
	// Message gives progress, or the cause of a failure with the end of the
	// command's output.
	Message string `json:"message,omitempty"`
	// SetupVersion is that of the last run of the script that succeeded, if any.
	SetupVersion *int `json:"setup_version,omitempty"`
}
