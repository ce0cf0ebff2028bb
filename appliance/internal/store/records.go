package store

import (
	"net/netip"
	"time"

	"github.com/ingle-sh/ingle/appliance/api"
	"github.com/ingle-sh/ingle/guest/protocol"
)

// The JSON names here are a stored format: changing one takes a migration.

// Secret is a secret's record.
type Secret struct {
	Object
	Owned
	Preset   string               `json:"preset,omitempty"`
	Hosts    []string             `json:"hosts"`
	Auth     *api.SecretAuth      `json:"auth"`
	PerHost  []api.SecretHostAuth `json:"per_host,omitempty"`
	Scope    *api.SecretScope     `json:"scope,omitempty"`
	Source   *api.SecretSource    `json:"source,omitempty"`
	Sealed   []byte               `json:"sealed"`
	Revision int                  `json:"revision"`
	// SandboxID is the sandbox that it goes with, if it is inline.
	SandboxID string `json:"-"`
}

// Policy is an egress policy's record.
type Policy struct {
	Object
	api.EgressRules
}

// Sandbox is a sandbox's record.
type Sandbox struct {
	Object
	Owned
	HostID     string           `json:"-"`
	Epoch      int64            `json:"-"`
	State      api.SandboxState `json:"-"`
	TemplateID string           `json:"-"`
	// DueAt is when its timers next need looking at, in microseconds; 0 for never.
	DueAt   int64  `json:"-"`
	Message string `json:"message,omitempty"`
	// Tenure is its fencing token. It rises each time its files leave a host, and
	// a write by an owner that began under an earlier one fails.
	Tenure     int64             `json:"tenure,omitempty"`
	HostLabels map[string]string `json:"host_labels,omitempty"`
	Whereabouts
	// RecoveryPointAt is the newest SavedAt among its own and its checkpoints' uploads.
	RecoveryPointAt time.Time     `json:"recovery_point_at,omitzero"`
	LastRecovery    *api.Recovery `json:"last_recovery,omitempty"`
	// Revision rises before its files stop being what they were while it was last down.
	Revision int64 `json:"revision,omitempty"`
	// Relocating says that it is down only because it is changing hosts.
	Relocating bool `json:"relocating,omitempty"`
	// CheckpointDue says that it fails over, and has no checkpoint of its present form.
	CheckpointDue bool `json:"checkpoint_due,omitempty"`

	FromSnapshot string                   `json:"from_snapshot,omitempty"`
	FromSandbox  string                   `json:"from_sandbox,omitempty"`
	FromImage    string                   `json:"from_image,omitempty"`
	SnapshotID   string                   `json:"snapshot_id,omitempty"`
	ParentID     string                   `json:"parent_id,omitempty"`
	Controls     api.Controls             `json:"controls"`
	Template     string                   `json:"template"`
	Policies     []PolicyBinding          `json:"policies,omitempty"`
	Egress       *api.EgressRules         `json:"egress,omitempty"`
	Secrets      map[string]SecretBinding `json:"secrets,omitempty"`
	Env          map[string]string        `json:"env,omitempty"`
	Metadata     map[string]string        `json:"metadata,omitempty"`
	LogFiles     []string                 `json:"log_files,omitempty"`
	Size         api.Size                 `json:"size"`

	Workspace   api.Workspace `json:"workspace,omitzero"`
	Preparation Preparation   `json:"preparation,omitzero"`

	// Origin is set once the sandbox has its files. Until then it has only the
	// Version that was asked for.
	Origin Origin `json:"origin"`
	// MemorySaved says that the saved memory and the disk are of one instant. It
	// is cleared before a vCPU runs.
	MemorySaved bool `json:"memory_saved,omitempty"`
	// Unflushed says that the guest did not flush its disk before its last pause.
	Unflushed bool `json:"unflushed,omitempty"`
	// AgentKeys let a later process adopt the running guest.
	AgentKeys []string `json:"agent_keys,omitempty"`
	// GuestID is the bundle that its guest was booted from.
	GuestID string `json:"guest_id,omitempty"`
	// Incoming says that its next files are whole, and are to replace its own.
	// Names are then the addresses that their memory may hold.
	Incoming bool                  `json:"incoming,omitempty"`
	Names    map[string]netip.Addr `json:"names,omitempty"`

	// Usage runs up to MeteredAt, which is zero while it does not run.
	Usage       api.Usage `json:"usage"`
	MeteredAt   time.Time `json:"metered_at,omitzero"`
	ActiveSince time.Time `json:"active_since,omitzero"`
	PausedAt    time.Time `json:"paused_at,omitzero"`
	// CheckpointedAfter is its running time, in seconds, at its last checkpoint.
	CheckpointedAfter float64 `json:"checkpointed_after,omitempty"`
	// WakeAt is when it is to run again without being asked.
	WakeAt time.Time `json:"wake_at,omitzero"`
	// Crashes counts those since it last ran steadily.
	Crashes int `json:"crashes,omitempty"`
	// RetryAt holds its timers back after one has failed.
	RetryAt time.Time `json:"retry_at,omitzero"`
}

// Snapshot is a snapshot's record.
type Snapshot struct {
	Object
	Owned
	HostID    string `json:"-"`
	SandboxID string `json:"-"`
	// Sandbox is the reference as it was sent.
	Sandbox    string `json:"sandbox"`
	Checkpoint bool   `json:"checkpoint,omitempty"`
	// Replacing says that a new checkpoint is to take an old one's place, and so needs no quota.
	Replacing bool `json:"-"`
	Source
	// SetupVersion is that of its sandbox's last setup script that had succeeded.
	SetupVersion *int `json:"setup_version,omitempty"`
	Whereabouts
}

// Source is what a copy of a sandbox passes on to a fork.
type Source struct {
	HasMemory bool `json:"has_memory"`
	// VMM is what its memory was saved by. It is zero in the records of schemas before 8.
	VMM        VMM                      `json:"vmm,omitzero"`
	TemplateID string                   `json:"template_id"`
	Origin     Origin                   `json:"origin"`
	Size       api.Size                 `json:"size"`
	Policies   []PolicyBinding          `json:"policies,omitempty"`
	Egress     *api.EgressRules         `json:"egress,omitempty"`
	Secrets    map[string]SecretBinding `json:"secrets,omitempty"`
	Env        map[string]string        `json:"env,omitempty"`
	Names      map[string]netip.Addr    `json:"names,omitempty"`
	Applied    Applied                  `json:"applied,omitzero"`
}

// Origin is what a sandbox keeps of the template version that it came from.
type Origin struct {
	Version         int               `json:"version"`
	RootSHA256      string            `json:"root_sha256"`
	PersistentPaths []string          `json:"persistent_paths"`
	Defaults        protocol.Defaults `json:"defaults"`
	// Moves counts the sandbox's moves to another version. Each adds to its PersistentPaths.
	Moves int `json:"moves,omitempty"`
	// BuildID tells the version from every other, of any template.
	BuildID string `json:"build_id,omitempty"`
	// Startup runs in the saved memory that the sandbox starts from, as
	// api.CommandTemplateStart, and must be run again after each boot.
	Startup  api.Startup `json:"startup,omitzero"`
	AgentCmd string      `json:"agent_cmd,omitempty"`
}

// PolicyBinding is a reference to a policy, as sent and as bound.
type PolicyBinding struct {
	Ref string `json:"ref"`
	ID  string `json:"id"`
}

// SecretBinding is a reference to a secret, and what the guest holds in its place.
type SecretBinding struct {
	Ref     string `json:"ref"`
	ID      string `json:"id"`
	StandIn string `json:"stand_in"`
	// User is the sandbox user who bound it, if one did. It holds while they reach the secret.
	User string `json:"user,omitempty"`
}
