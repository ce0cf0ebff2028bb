package files

import (
	"os"
	"path/filepath"
	"strings"
	"testing"
)

func TestAWriteSucceedsThoughItsFileIsTakenAtOnce(t *testing.T) {
	path := filepath.Join(t.TempDir(), "inbox", "go")
	go func() {
		for t.Context().Err() == nil {
			_ = os.Remove(path)
		}
	}()
	for range 50 {
		info, err := Write(path, 0o640, Owner{os.Getuid(), os.Getgid()}, strings.NewReader("now"))
		if err != nil || string(info.Name) != "go" || info.Size != 3 || info.Mode&0o777 != 0o640 {
			t.Fatalf("got %+v, %v", info, err)
		}
	}
	if err := syncDir(path + "-gone"); err != nil {
		t.Errorf("a directory that has gone: %v", err)
	}
}
