package api

import "time"

// SandboxState is where a sandbox is in its life.
type SandboxState string

// The states of a sandbox.
const (
	SandboxCreating   SandboxState = "creating"
	SandboxRunning    SandboxState = "running"
	SandboxPausing    SandboxState = "pausing"
	SandboxPaused     SandboxState = "paused" // memory and disk are saved; no process runs
	SandboxResuming   SandboxState = "resuming"
	SandboxRestarting SandboxState = "restarting"
	SandboxStopped    SandboxState = "stopped" // only the disk is kept; waking it boots from there
	SandboxFailed     SandboxState = "failed"  // the create did not finish; it can only be deleted
	SandboxDeleting   SandboxState = "deleting"
)

// SandboxStates lists every state.
func SandboxStates() []SandboxState {
	return []SandboxState{
		SandboxCreating, SandboxRunning, SandboxPausing, SandboxPaused, SandboxResuming,
		SandboxRestarting, SandboxStopped, SandboxFailed, SandboxDeleting,
	}
}

// Settled reports whether the state lasts until something else changes it.
func (s SandboxState) Settled() bool {
	return s == SandboxRunning || s == SandboxPaused || s == SandboxStopped || s == SandboxFailed
}

// Size is the shape of a virtual machine. In a request, zero means the default.
type Size struct {
	VCPU      int `json:"vcpu,omitempty"`
	MemoryMiB int `json:"memory_mib,omitempty"`
	DiskMiB   int `json:"disk_mib,omitempty"`
}

// SandboxSpec declares a sandbox.
type SandboxSpec struct {
	// Name is unique in the team and is the guest's hostname. One is made up
	// when it is empty.
	Name string `json:"name,omitempty"`
	// Template defaults to "base".
	Template       string   `json:"template,omitempty"`
	EgressPolicies []string `json:"egress_policies,omitempty"`
	// Secrets maps an environment variable to a secret. The variable holds a stand-in.
	Secrets  map[string]string `json:"secrets,omitempty"`
	Env      map[string]string `json:"env,omitempty"`
	Metadata map[string]string `json:"metadata,omitempty"`
	// Size defaults to the template's.
	Size
}

// Sandbox is a sandbox's spec, with defaults filled in, and its status.
type Sandbox struct {
	ID string `json:"id"`
	SandboxSpec
	State SandboxState `json:"state"`
	// StatusMessage gives the progress of a create, or the reason why the
	// sandbox failed, stopped or lost its memory.
	StatusMessage string `json:"status_message,omitempty"`
	TemplateID    string `json:"template_id"`
	// TemplateVersion is zero while the template's first build runs.
	TemplateVersion int `json:"template_version"`
	// EgressBindings has one entry for each of EgressPolicies, in order.
	EgressBindings []Binding `json:"egress_bindings,omitempty"`
	// SecretBindings has the keys of Secrets.
	SecretBindings map[string]Binding `json:"secret_bindings,omitempty"`
	CreatedAt      time.Time          `json:"created_at"`
	UpdatedAt      time.Time          `json:"updated_at"`
}

// Binding is the object that a reference was bound to.
type Binding struct {
	ID string `json:"id"`
	// Revoked is true once the object is deleted. It then grants nothing, and
	// an update that sends the reference again binds it anew.
	Revoked bool `json:"revoked,omitempty"`
}

// SandboxUpdate changes a sandbox in place. A new size restarts a running
// guest and stops a paused one; both keep the disk, which can only grow.
type SandboxUpdate struct {
	Name *string `json:"name,omitempty"`
	// Template can only be another way to refer to the same template.
	Template       *string            `json:"template,omitempty"`
	EgressPolicies *[]string          `json:"egress_policies,omitempty"`
	Secrets        *map[string]string `json:"secrets,omitempty"`
	Env            *map[string]string `json:"env,omitempty"`
	Metadata       *map[string]string `json:"metadata,omitempty"`
	VCPU           *int               `json:"vcpu,omitempty"`
	MemoryMiB      *int               `json:"memory_mib,omitempty"`
	DiskMiB        *int               `json:"disk_mib,omitempty"`
}

// SandboxFilter selects sandboxes. Every part that is set must match.
type SandboxFilter struct {
	State      SandboxState
	Template   string
	NamePrefix string
	Metadata   map[string]string
}
