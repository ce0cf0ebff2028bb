package place

import (
	"archive/tar"
	"bytes"
	"io"
	"slices"
	"testing"
)

func TestSparedPathsAreLeftOut(t *testing.T) {
	var archive bytes.Buffer
	w := tar.NewWriter(&archive)
	for _, name := range []string{".env", ".envrc", "./data/rows", "database"} {
		if err := w.WriteHeader(&tar.Header{Name: name, Size: int64(len(name))}); err != nil {
			t.Fatal(err)
		}
		_, _ = io.WriteString(w, name)
	}
	var kept []string
	for rest := tar.NewReader(without(&archive, "/app", []string{"/app/.env", "/app/data"})); ; {
		if _, err := rest.Next(); err != nil {
			break
		}
		content, _ := io.ReadAll(rest)
		kept = append(kept, string(content))
	}
	if !slices.Equal(kept, []string{".envrc", "database"}) {
		t.Errorf("kept %q", kept)
	}
}
