package api

import "time"

// SandboxState is where a sandbox is in its life.
type SandboxState string

// The states of a sandbox.
const (
	SandboxCreating    SandboxState = "creating"
	SandboxRunning     SandboxState = "running"
	SandboxPausing     SandboxState = "pausing"
	SandboxPaused      SandboxState = "paused" // memory and disk are saved; no process runs
	SandboxResuming    SandboxState = "resuming"
	SandboxRestarting  SandboxState = "restarting"
	SandboxRollingBack SandboxState = "rolling_back"
	SandboxStopped     SandboxState = "stopped" // only the disk is kept; waking it boots from there
	SandboxFailed      SandboxState = "failed"  // the create did not finish; it can only be deleted
	SandboxDeleting    SandboxState = "deleting"
)

// SandboxStates lists every state.
func SandboxStates() []SandboxState {
	return []SandboxState{
		SandboxCreating, SandboxRunning, SandboxPausing, SandboxPaused, SandboxResuming,
		SandboxRestarting, SandboxRollingBack, SandboxStopped, SandboxFailed, SandboxDeleting,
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

// SandboxSpec declares a sandbox. At most one of Template, FromImage,
// FromSnapshot and FromSandbox is set.
//
// A sandbox from a snapshot or another sandbox is a fork. It continues its
// source's processes, and has its size. It inherits EgressPolicies, Egress,
// Secrets and Env where they are nil, but not where they are empty.
type SandboxSpec struct {
	// Name is unique in the team and is the guest's hostname. One is made up
	// when it is empty.
	Name string `json:"name,omitempty"`
	// Owner is a principal, by default the caller's. Only an admin can name another.
	Owner string `json:"owner,omitempty"`
	// Template defaults to "base", and stays empty in a fork.
	Template string `json:"template,omitempty"`
	// TemplateVersion is one of the template's Versions, by default the newest.
	// In a Sandbox it is zero while the template's first build runs.
	TemplateVersion int    `json:"template_version,omitempty"`
	FromSnapshot    string `json:"from_snapshot,omitempty"`
	FromSandbox     string `json:"from_sandbox,omitempty"`
	// FromImage is an OCI reference, for which the appliance keeps a template of its own.
	FromImage string `json:"from_image,omitempty"`
	// RegistryAuth logs in to FromImage's registry. It goes when the sandbox
	// does, and is never returned.
	RegistryAuth *RegistryAuth `json:"registry_auth,omitempty"`
	// InlineSecrets maps an environment variable to a secret that is made with the
	// sandbox and deleted with it. They are returned among Secrets.
	InlineSecrets map[string]InlineSecret `json:"inline_secrets,omitempty"`
	// EgressPolicies and Egress add up. With no policy and no rule of its own
	// that allows, the sandbox has its team's default policy.
	EgressPolicies []string     `json:"egress_policies,omitzero"`
	Egress         *EgressRules `json:"egress,omitempty"`
	// Secrets maps an environment variable to a secret. The variable holds a stand-in.
	Secrets  map[string]string `json:"secrets,omitzero"`
	Env      map[string]string `json:"env,omitzero"`
	Metadata map[string]string `json:"metadata,omitempty"`
	// LogFiles are absolute paths in the sandbox. What is added to those files
	// goes into the audit trail. A fork does not inherit them.
	LogFiles []string `json:"log_files,omitempty"`
	// HostLabels must all be among the labels of its host. A fork does not inherit them.
	HostLabels map[string]string `json:"host_labels,omitempty"`
	// Size defaults to the template's.
	Size
	Controls
	Workspace
}

// Controls are a sandbox's timers, budgets and limits. Each is off at zero.
type Controls struct {
	// PauseAfterSeconds pauses the sandbox that long after it was last woken.
	PauseAfterSeconds int `json:"pause_after_seconds,omitempty"`
	// PauseWhenIdleSeconds pauses it after that long with no command running,
	// no traffic and next to no CPU.
	PauseWhenIdleSeconds int `json:"pause_when_idle_seconds,omitempty"`
	// DeleteAfterPausedSeconds deletes it after a pause of that length. A
	// resume cancels the countdown, and a new value starts it again.
	DeleteAfterPausedSeconds int `json:"delete_after_paused_seconds,omitempty"`
	// MaxRunSeconds and MaxCost cap its Usage. At a cap it is paused, and
	// cannot be woken until the cap is raised.
	MaxRunSeconds int     `json:"max_run_seconds,omitempty"`
	MaxCost       float64 `json:"max_cost,omitempty"`
	// CheckpointEverySeconds snapshots it that often while it runs, and
	// CheckpointKeep says how many of those stay; DefaultCheckpointKeep at zero.
	CheckpointEverySeconds int `json:"checkpoint_every_seconds,omitempty"`
	CheckpointKeep         int `json:"checkpoint_keep,omitempty"`
	// Failover has another host restore its last uploaded checkpoint when its
	// own is lost. It takes CheckpointEverySeconds, and a fleet. Such a sandbox is
	// frozen while its host cannot reach the database.
	Failover bool `json:"failover,omitempty"`
	// DiskMiBPerSecond limits its own disk, reads and writes together.
	DiskMiBPerSecond int `json:"disk_mib_per_second,omitempty"`
	// NetworkMiBPerSecond limits its egress connections, in each direction.
	NetworkMiBPerSecond int `json:"network_mib_per_second,omitempty"`
	// MaxConnections and MaxRequestsPerSecond lower the operator's limits on
	// its open connections and on the requests that the broker reads.
	MaxConnections       int `json:"max_connections,omitempty"`
	MaxRequestsPerSecond int `json:"max_requests_per_second,omitempty"`
	// DeletionProtection makes the appliance refuse to delete it, by a call or a timer.
	DeletionProtection bool `json:"deletion_protection,omitempty"`
}

// Usage is what a sandbox has used since it was created.
type Usage struct {
	RunSeconds  float64 `json:"run_seconds"`
	VCPUSeconds float64 `json:"vcpu_seconds"`
	GiBSeconds  float64 `json:"gib_seconds"`
	// Cost is at the operator's rates, in the operator's currency.
	Cost float64 `json:"cost"`
	// StoredBytes is what its disk and saved memory take now, shared data included.
	StoredBytes int64 `json:"stored_bytes"`
}

// Sandbox is a sandbox's spec, with defaults filled in, and its status.
type Sandbox struct {
	ID string `json:"id"`
	SandboxSpec
	Ownership
	State SandboxState `json:"state"`
	// StatusMessage gives the progress of a create, or the reason why the
	// sandbox failed, stopped or lost its memory.
	StatusMessage string `json:"status_message,omitempty"`
	TemplateID    string `json:"template_id"`
	// LatestTemplateVersion is the template's newest, or zero if it has been deleted.
	LatestTemplateVersion int `json:"latest_template_version,omitempty"`
	// PersistentPaths are the directories that a move to another version keeps.
	PersistentPaths []string `json:"persistent_paths,omitempty"`
	// AgentCmd is that of its template version.
	AgentCmd string `json:"agent_cmd,omitempty"`
	// Preparation is nil if its Workspace has never asked for anything.
	Preparation *Preparation `json:"preparation,omitempty"`
	// SnapshotID is the snapshot that FromSnapshot was bound to.
	SnapshotID string `json:"snapshot_id,omitempty"`
	// ParentID is the sandbox that a fork came from, directly or through a snapshot.
	ParentID string `json:"parent_id,omitempty"`
	Usage    Usage  `json:"usage"`
	// HostID and HostName say where it is now. A drain or a failover changes them.
	HostID   string `json:"host_id"`
	HostName string `json:"host_name"`
	// HostLost is true while that host's lease has lapsed. State is then the last that was known.
	HostLost bool    `json:"host_lost,omitempty"`
	Storage  Storage `json:"storage"`
	// RecoveryPointAt is the instant of its newest state in the bucket, from a pause or a checkpoint.
	RecoveryPointAt *time.Time `json:"recovery_point_at,omitempty"`
	LastRecovery    *Recovery  `json:"last_recovery,omitempty"`
	// DeleteAt is when DeleteAfterPausedSeconds will delete it.
	DeleteAt *time.Time `json:"delete_at,omitempty"`
	// StaleGuest is true if a restart would give it a newer kernel or agent.
	StaleGuest bool `json:"stale_guest,omitempty"`
	// EgressBindings has one entry for each of EgressPolicies, in order.
	EgressBindings []Binding `json:"egress_bindings,omitempty"`
	// SecretBindings has the keys of Secrets.
	SecretBindings map[string]Binding `json:"secret_bindings,omitempty"`
	CreatedAt      time.Time          `json:"created_at"`
	UpdatedAt      time.Time          `json:"updated_at"`
}

// Preparing reports whether the appliance is still at work on the sandbox's Workspace.
func (s *Sandbox) Preparing() bool {
	return s.Preparation != nil && s.Preparation.State == PreparationRunning && s.State != SandboxFailed
}

// Binding is the object that a reference was bound to.
type Binding struct {
	ID string `json:"id"`
	// Revoked is true once the object is deleted, or is a secret that the sandbox
	// user who bound it no longer reaches. It then grants nothing, and an update
	// that sends the reference again binds it anew.
	Revoked bool `json:"revoked,omitempty"`
}

// SandboxUpdate changes a sandbox in place. A new size restarts a running
// guest and stops a paused one; both keep the disk, which can only grow.
type SandboxUpdate struct {
	Name *string `json:"name,omitempty"`
	// Owner hands it to another principal, which takes an admin. An empty one
	// leaves it with the principal that has it.
	Owner *string `json:"owner,omitempty"`
	// Template can only be another way to refer to the same template.
	Template *string `json:"template,omitempty"`
	// TemplateVersion moves it to the root of another of its template's Versions.
	// That ends its processes as a new size does, and discards every file outside
	// its PersistentPaths. Its Files there are placed again; its setup script is not run.
	TemplateVersion *int `json:"template_version,omitempty"`
	// FromSnapshot can only be another way to refer to the same snapshot, or empty.
	FromSnapshot   *string            `json:"from_snapshot,omitempty"`
	EgressPolicies *[]string          `json:"egress_policies,omitempty"`
	Egress         *EgressRules       `json:"egress,omitempty"`
	Secrets        *map[string]string `json:"secrets,omitempty"`
	Env            *map[string]string `json:"env,omitempty"`
	Metadata       *map[string]string `json:"metadata,omitempty"`
	LogFiles       *[]string          `json:"log_files,omitempty"`
	// HostLabels that its host lacks have it moved, in the background and with its processes.
	HostLabels *map[string]string `json:"host_labels,omitempty"`
	VCPU       *int               `json:"vcpu,omitempty"`
	MemoryMiB  *int               `json:"memory_mib,omitempty"`
	DiskMiB    *int               `json:"disk_mib,omitempty"`

	// These are those of Workspace. A change that leaves something to do in the
	// guest wakes the sandbox, and with no DesiredState pauses it again afterwards.
	// A new StartCmd replaces the running one.
	Files               *map[string]File `json:"files,omitempty"`
	SetupScript         *string          `json:"setup_script,omitempty"`
	SetupVersion        *int             `json:"setup_version,omitempty"`
	SetupTimeoutSeconds *int             `json:"setup_timeout_seconds,omitempty"`
	StartCmd            *string          `json:"start_cmd,omitempty"`
	ReadyCmd            *string          `json:"ready_cmd,omitempty"`
	ReadyTimeoutSeconds *int             `json:"ready_timeout_seconds,omitempty"`
	DesiredState        *SandboxState    `json:"desired_state,omitempty"`

	// These are those of Controls. Zero turns one off.
	PauseAfterSeconds        *int     `json:"pause_after_seconds,omitempty"`
	PauseWhenIdleSeconds     *int     `json:"pause_when_idle_seconds,omitempty"`
	DeleteAfterPausedSeconds *int     `json:"delete_after_paused_seconds,omitempty"`
	MaxRunSeconds            *int     `json:"max_run_seconds,omitempty"`
	MaxCost                  *float64 `json:"max_cost,omitempty"`
	CheckpointEverySeconds   *int     `json:"checkpoint_every_seconds,omitempty"`
	CheckpointKeep           *int     `json:"checkpoint_keep,omitempty"`
	Failover                 *bool    `json:"failover,omitempty"`
	DiskMiBPerSecond         *int     `json:"disk_mib_per_second,omitempty"`
	NetworkMiBPerSecond      *int     `json:"network_mib_per_second,omitempty"`
	MaxConnections           *int     `json:"max_connections,omitempty"`
	MaxRequestsPerSecond     *int     `json:"max_requests_per_second,omitempty"`
	DeletionProtection       *bool    `json:"deletion_protection,omitempty"`
}

// SandboxFilter selects sandboxes. Every part that is set must match.
type SandboxFilter struct {
	State      SandboxState
	Template   string
	NamePrefix string
	// Host is a host's name or ID.
	Host     string
	Metadata map[string]string
}
