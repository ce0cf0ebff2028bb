package store

import "time"

// The JSON names here are a stored format, like those of the records.

// Preparation is how far a sandbox's workspace has been carried out. Commands
// and files stand in it as digests.
type Preparation struct {
	// Used says that there has ever been something to do.
	Used bool `json:"used,omitempty"`
	// Running says that the appliance is at work on it, and Progress on what.
	Running  bool `json:"running,omitempty"`
	Progress Note `json:"progress,omitzero"`
	// Round rises with each change that outdates the step in progress.
	Round int64 `json:"round,omitempty"`
	// Asked says that a caller, not a boot, set it running, so that it ends in the
	// desired state. Woke says that the sandbox was down until then.
	Asked bool `json:"asked,omitempty"`
	Woke  bool `json:"woke,omitempty"`
	// InUse says that it was running and prepared until then, and so is left running.
	InUse bool `json:"in_use,omitempty"`

	// Failure is of a file or the setup script. It holds back that step and those
	// after it until a caller asks again.
	Failure *Note `json:"failure,omitempty"`
	// Halt holds back everything until then, or until the guest's processes are lost.
	Halt *Note `json:"halt,omitempty"`
	// Interruption lasts until a caller asks again, or the sandbox next runs.
	Interruption *Note `json:"interruption,omitempty"`

	// Run is a run of the setup script whose end has not been recorded.
	Run *SetupRun `json:"run,omitempty"`
	// SetupVersion is that of the last run that succeeded.
	SetupVersion *int `json:"setup_version,omitempty"`
	// LastStart is the start command that was last given its turn, in any boot.
	LastStart string  `json:"last_start,omitempty"`
	Applied   Applied `json:"applied,omitzero"`
}

// Note is what there is to say about one step of a preparation.
type Note struct {
	Step    string `json:"step"`
	Message string `json:"message"`
}

// SetupRun is one run of a setup script.
type SetupRun struct {
	// Script covers the script and its version.
	Script string    `json:"script"`
	Since  time.Time `json:"since"`
	// Started says that the guest is known to have been given it.
	Started bool `json:"started,omitempty"`
}

// Applied is what a guest's disk and memory have of a workspace, so it goes
// along into a snapshot.
type Applied struct {
	// Files are the entries that have been placed, by path.
	Files map[string]string `json:"files,omitempty"`
	// TemplateDown says that the template's start command has not been ready since the last boot.
	TemplateDown bool `json:"template_down,omitempty"`
	// StartCmd is the only start command that may be running, and Up says that it got going.
	StartCmd string `json:"start_cmd,omitempty"`
	Up       bool   `json:"up,omitempty"`
	// ReadyCmd is the one that has succeeded since.
	ReadyCmd string `json:"ready_cmd,omitempty"`
}
