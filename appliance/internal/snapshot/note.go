package snapshot

import (
	"encoding/json"
	"errors"
	"io/fs"
	"os"

	"github.com/ingle-sh/ingle/appliance/internal/atomicfile"
)

const noteFile = "note.json"

// WriteNote leaves its owner's note in a Home that exists. No copy of the Home
// has it. If it cannot be written, the last one is gone too.
func (h Home) WriteNote(note []byte) error {
	err := atomicfile.Write(h.path(noteFile), note, 0o600)
	if err == nil || errors.Is(err, fs.ErrNotExist) {
		return nil
	}
	return errors.Join(err, os.RemoveAll(h.path(noteFile)))
}

// ReadNote decodes the Home's note, which is JSON.
func (h Home) ReadNote(note any) error {
	encoded, err := os.ReadFile(h.path(noteFile))
	if err != nil {
		return err
	}
	return json.Unmarshal(encoded, note)
}
