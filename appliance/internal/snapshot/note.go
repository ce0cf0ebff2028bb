package snapshot

import (
	"encoding/json"
	"errors"
	"io/fs"
	"os"

	"github.com/ingle-sh/ingle/appliance/internal/atomicfile"
)

const (
	noteFile = "note.json"
	// noteDraftFile has one name, so that writes that are killed leave at most one behind.
	noteDraftFile = "note.draft"
)

// WriteNote leaves its owner's note in a Home that exists. No copy of the Home
// has it. If it cannot be written, the last one is gone too.
func (h Home) WriteNote(note []byte) error {
	err := h.writeDraft(note)
	if err == nil {
		err = atomicfile.Rename(h.path(noteDraftFile), h.path(noteFile))
	}
	if err == nil || errors.Is(err, fs.ErrNotExist) {
		return nil
	}
	return errors.Join(err, os.RemoveAll(h.path(noteDraftFile)), os.RemoveAll(h.path(noteFile)))
}

func (h Home) writeDraft(note []byte) error {
	f, err := os.OpenFile(h.path(noteDraftFile), os.O_WRONLY|os.O_CREATE|os.O_TRUNC, 0o600)
	if err != nil {
		return err
	}
	_, err = f.Write(note)
	return errors.Join(err, f.Sync(), f.Close())
}

// ReadNote decodes the Home's note, which is JSON.
func (h Home) ReadNote(note any) error {
	encoded, err := os.ReadFile(h.path(noteFile))
	if err != nil {
		return err
	}
	return json.Unmarshal(encoded, note)
}
