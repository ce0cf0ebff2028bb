package api

import "time"

// Storage says where the files of a sandbox, a snapshot or a template's newest version are.
type Storage struct {
	// SavedHere is true while a host of the installation has them on its disk.
	SavedHere bool `json:"saved_here"`
	// Uploaded is true once the bucket has all of them. That never holds for a
	// running sandbox, whose checkpoints are uploaded instead.
	Uploaded   bool       `json:"uploaded"`
	UploadedAt *time.Time `json:"uploaded_at,omitempty"`
	// UploadedBytes is what that upload sent, which leaves out what the bucket already had.
	UploadedBytes int64 `json:"uploaded_bytes,omitempty"`
}

// Bucket describes the installation's object storage, as the host that answers sees it.
type Bucket struct {
	// URL is empty if there is none.
	URL string `json:"url,omitempty"`
	// Chunks and StoredBytes count what it holds, compressed and of all teams.
	Chunks      int64 `json:"chunks"`
	StoredBytes int64 `json:"stored_bytes"`
	// StatusMessage says why the last request to it failed, if that did.
	StatusMessage string `json:"status_message,omitempty"`
}

// Collection is what one collection removed from the bucket.
type Collection struct {
	RemovedObjects int64 `json:"removed_objects"`
	RemovedBytes   int64 `json:"removed_bytes"`
}

// The values of Recovery.Cause. A reader must allow for others.
const (
	RecoveryHostLost = "host_lost" // its host's lease lapsed, or the host was removed
	RecoveryDamaged  = "damaged"   // its newest upload had a corrupt or missing chunk
)

// Recovery says that a sandbox went back to an earlier state without being asked.
type Recovery struct {
	Cause string    `json:"cause"`
	At    time.Time `json:"at"`
	// FromHost is the name of the host that was lost.
	FromHost string `json:"from_host,omitempty"`
	// SavedAt is the instant that it went back to, and CheckpointID the
	// checkpoint that held it, unless a pause did.
	SavedAt      time.Time `json:"saved_at"`
	CheckpointID string    `json:"checkpoint_id,omitempty"`
	// LostSeconds is the time from SavedAt to when it was last known to run.
	LostSeconds float64 `json:"lost_seconds"`
	// KeptSnapshotID is a snapshot of the newer state, once there is one.
	KeptSnapshotID string `json:"kept_snapshot_id,omitempty"`
}
