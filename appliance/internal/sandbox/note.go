package sandbox

import (
	"bytes"
	"encoding/json"

	"github.com/ingle-sh/ingle/appliance/api"
	"github.com/ingle-sh/ingle/appliance/internal/snapshot"
	"github.com/ingle-sh/ingle/appliance/internal/store"
)

const noteFormat = 1

// note is the part of a sandbox's record that its files and VM depend on. A copy
// stays with the files, since a restored database may be older than they are.
type note struct {
	Format      int          `json:"format"`
	Origin      store.Origin `json:"origin"`
	Size        api.Size     `json:"size"`
	Epoch       int64        `json:"epoch"`
	GuestID     string       `json:"guest_id,omitempty"`
	MemorySaved bool         `json:"memory_saved,omitempty"`
	AgentKeys   []string     `json:"agent_keys,omitempty"`
	Unflushed   bool         `json:"unflushed,omitempty"`
	// Away is set while only the bucket has the files.
	Away *store.Upload `json:"away,omitempty"`
	// An old value of one of these could have the sandbox deleted.
	Wakes                    bool `json:"wakes,omitempty"`
	DeletionProtection       bool `json:"deletion_protection,omitempty"`
	DeleteAfterPausedSeconds int  `json:"delete_after_paused_seconds,omitempty"`
}

// noteOf returns nil while a record does not describe the sandbox's files.
func noteOf(r *store.Sandbox) []byte {
	if r.Incoming || r.Origin.RootSHA256 == "" {
		return nil
	}
	n := note{
		Format: noteFormat, Origin: r.Origin, Size: r.Size, Epoch: r.Epoch, GuestID: r.GuestID, MemorySaved: r.MemorySaved,
		Unflushed: r.MemorySaved && r.Unflushed, Wakes: !r.WakeAt.IsZero(),
		DeletionProtection: r.Controls.DeletionProtection, DeleteAfterPausedSeconds: r.Controls.DeleteAfterPausedSeconds,
	}
	if r.Away {
		n.Away = r.Upload
	}
	if !r.MemorySaved {
		n.AgentKeys = r.AgentKeys
	}
	encoded, _ := json.Marshal(n) // it has been encoded as a record
	return encoded
}

func (n note) apply(r *store.Sandbox) {
	r.Origin, r.Size, r.Epoch, r.GuestID, r.MemorySaved, r.AgentKeys = n.Origin, n.Size, max(r.Epoch, n.Epoch), n.GuestID, n.MemorySaved, n.AgentKeys
	r.Controls.DeletionProtection, r.Controls.DeleteAfterPausedSeconds = n.DeletionProtection, n.DeleteAfterPausedSeconds
	r.Unflushed, r.WakeAt = n.Unflushed, when(n.Wakes, store.Now())
}

// notePaused is for a save that no write of a record follows.
func (n note) notePaused(home snapshot.Home) error {
	n.MemorySaved, n.AgentKeys = true, nil
	encoded, _ := json.Marshal(n) // it has been decoded
	return home.WriteNote(encoded)
}

// keepNote follows a write of the record. Only a restore reads the note, so a
// full disk that refuses it does not fail the change. The next write makes up
// for that, and for a crash between the two.
func (o *owner) keepNote() {
	var kept json.RawMessage
	if next := noteOf(o.record); next != nil && (o.home.ReadNote(&kept) != nil || !bytes.Equal(next, kept)) {
		if err := o.home.WriteNote(next); err != nil {
			o.Log.Warn("a sandbox's files have no note for a restore", "sandbox", o.record.Name, "cause", err)
		}
	}
}

// readNote returns nil if a sandbox has no note that this release can use.
func (s *Service) readNote(id string) *note {
	n := &note{}
	if s.home(id).ReadNote(n) != nil || n.Format != noteFormat {
		return nil
	}
	return n
}
