package snapshot

import (
	"os"
	"testing"
)

func TestANoteTakesThePlaceOfADraftThatWasLeft(t *testing.T) {
	h := Home(t.TempDir())
	if err := os.WriteFile(h.path(noteDraftFile), []byte(`"the start of a longer note`), 0o600); err != nil {
		t.Fatal(err)
	}
	var note string
	if err := h.WriteNote([]byte(`"whole"`)); err != nil || h.ReadNote(&note) != nil || note != "whole" {
		t.Errorf("read %q after %v", note, err)
	}
	if files, err := os.ReadDir(string(h)); err != nil || len(files) != 1 {
		t.Errorf("the home holds %v, %v", files, err)
	}
}
