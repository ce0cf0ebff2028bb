package firecracker

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"testing"

	"github.com/ingle-sh/ingle/appliance/internal/vmm"
)

func TestVersions(t *testing.T) {
	for _, c := range []struct{ firecracker, jailer, refusal, warning string }{
		{"1.15.1", "1.15.1", "1.16 or later", ""},
		{"1.9.0", "1.9.0", "1.16 or later", ""},
		{"1.16.0", "1.16.0", "", "1.17 or later"},
		{"1.17.0-dev", "1.17.0-dev", "", ""},
		{"2.0.0", "2.0.0", "", ""},
		{"1.18.0", "1.17.0", "jailer is 1.17.0", ""},
		{"unknown", "1.17.0", "gave no version", ""},
	} {
		dir := t.TempDir()
		t.Setenv("PATH", dir)
		for name, banner := range map[string]string{"firecracker": "Firecracker v" + c.firecracker, "jailer": "Jailer v" + c.jailer} {
			if err := os.WriteFile(filepath.Join(dir, name), []byte("#!/bin/sh\necho "+banner), 0o755); err != nil {
				t.Fatal(err)
			}
		}
		p, err := FindPrograms(t.Context())
		if (err == nil) != (c.refusal == "") || !strings.Contains(fmt.Sprint(err), c.refusal) {
			t.Errorf("%+v: error %v", c, err)
		}
		if warning := p.Warning(); err == nil && ((warning == "") != (c.warning == "") || !strings.Contains(warning, c.warning)) {
			t.Errorf("%+v: warning %q", c, warning)
		}
	}
}

func TestAJailCannotLeadTheApplianceAstray(t *testing.T) {
	j, outside := jail(t.TempDir()), t.TempDir()
	root := j.root()
	err := errors.Join(
		os.Mkdir(root, 0o700),
		os.WriteFile(filepath.Join(outside, "file"), []byte("x"), 0o600),
		os.Symlink(filepath.Join(outside, "file"), filepath.Join(root, "link")),
		os.Symlink(outside, filepath.Join(root, "dir")),
		syscall.Mkfifo(filepath.Join(root, "pipe"), 0o600),
		os.WriteFile(filepath.Join(root, "large"), make([]byte, 11), 0o600),
		os.WriteFile(filepath.Join(root, "good"), make([]byte, 10), 0o600),
	)
	if err != nil {
		t.Fatal(err)
	}
	for name, want := range map[string]bool{"link": false, "dir/file": false, "pipe": false, "large": false, "good": true} {
		f, err := newVM(j, &vmm.Process{}).openOutput(name, 10)
		if (err == nil) != want {
			t.Errorf("%s: %v", name, err)
		}
		if err == nil {
			_ = f.Close()
		}
	}
}

func TestAFaultCarriesItsErrno(t *testing.T) {
	full := fmt.Errorf("save: %w", &fault{Message: "Cannot write: No space left on device (os error 28)"})
	if !errors.Is(full, syscall.ENOSPC) || errors.Is(full, syscall.ENOENT) {
		t.Errorf("%v is not exactly ENOSPC", full)
	}
}
