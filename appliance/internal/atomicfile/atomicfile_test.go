package atomicfile

import (
	"os"
	"path/filepath"
	"testing"
)

func TestOnlyACommitReplacesTheFile(t *testing.T) {
	dir := t.TempDir()
	path := filepath.Join(dir, "key")
	if err := Write(path, []byte("old"), 0o400); err != nil {
		t.Fatal(err)
	}
	f, err := Create(path, 0o600)
	if err != nil {
		t.Fatal(err)
	}
	if _, err := f.WriteString("new"); err != nil {
		t.Fatal(err)
	}
	f.Abort()

	got, _ := os.ReadFile(path)
	info, _ := os.Stat(path)
	entries, _ := os.ReadDir(dir)
	if string(got) != "old" || info.Mode() != 0o400 || len(entries) != 1 {
		t.Errorf("after an abort: content %q, mode %v, %d files", got, info.Mode(), len(entries))
	}
}
