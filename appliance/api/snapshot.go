package api

import "time"

// SnapshotSpec declares a snapshot.
type SnapshotSpec struct {
	// Name is unique in the team. One is made up when it is empty.
	Name    string `json:"name,omitempty"`
	Sandbox string `json:"sandbox"`
	// Owner is a principal, by default the caller's. Only an admin can name another.
	Owner string `json:"owner,omitempty"`
}

// Snapshot is a sandbox's memory and disk from one instant. It never changes,
// its name and owner aside, and it outlives its sandbox.
type Snapshot struct {
	ID string `json:"id"`
	SnapshotSpec
	Ownership
	SandboxID string `json:"sandbox_id"`
	// Checkpoint is true for one that a timer took. It is deleted when it falls
	// out of CheckpointKeep, or with its sandbox, unless it has been renamed.
	Checkpoint bool `json:"checkpoint,omitempty"`
	// HasMemory is false for a snapshot of a stopped sandbox.
	HasMemory       bool   `json:"has_memory"`
	TemplateID      string `json:"template_id"`
	TemplateVersion int    `json:"template_version"`
	Size
	// StoredBytes is what it takes on the host, shared data included.
	StoredBytes int64     `json:"stored_bytes"`
	Storage     Storage   `json:"storage"`
	CreatedAt   time.Time `json:"created_at"`
	UpdatedAt   time.Time `json:"updated_at"`
}

// SnapshotUpdate changes a snapshot.
type SnapshotUpdate struct {
	Name *string `json:"name,omitempty"`
	// Owner hands it to another principal, which takes an admin. An empty one
	// leaves it with the principal that has it.
	Owner *string `json:"owner,omitempty"`
}

// RollbackRequest takes a sandbox back to a snapshot of it, or to the one that
// it was forked from. All that it has done since is discarded, and it gets the
// snapshot's size. A running sandbox runs on from there.
type RollbackRequest struct {
	Snapshot string `json:"snapshot"`
}
