package files

import (
	"archive/tar"
	"bytes"
	"errors"
	"os"
	"path/filepath"
	"testing"
)

func unpack(t *testing.T, dir string, headers ...tar.Header) error {
	t.Helper()
	var archive bytes.Buffer
	w := tar.NewWriter(&archive)
	for _, h := range headers {
		if err := w.WriteHeader(&h); err != nil {
			t.Fatal(err)
		}
	}
	return errors.Join(w.Close(), Unpack(dir, Owner{os.Getuid(), os.Getgid()}, &archive))
}

func TestUnpackMergesIntoWhatIsThere(t *testing.T) {
	dir := filepath.Join(t.TempDir(), "new", "dir")
	err := errors.Join(
		unpack(t, dir, tar.Header{Name: "usr/", Mode: 0o700}, tar.Header{Name: "usr/old", Mode: 0o600}, tar.Header{Name: "was-file"},
			tar.Header{Name: "bin", Typeflag: tar.TypeSymlink, Linkname: "usr"}),
		unpack(t, dir, tar.Header{Name: "bin/", Mode: 0o755}, tar.Header{Name: "bin/new", Mode: 0o755}, tar.Header{Name: "was-file/a", Mode: 0o644}))
	if err != nil {
		t.Fatal(err)
	}
	for name, want := range map[string]string{"usr": "drwx------", "usr/old": "-rw-------", "usr/new": "-rwxr-xr-x", "bin": "Lrwxrwxrwx", "was-file/a": "-rw-r--r--"} {
		if info, err := os.Lstat(filepath.Join(dir, name)); err != nil || info.Mode().String() != want {
			t.Errorf("%s: got %v, %v; want %s", name, info, err, want)
		}
	}
}

func TestUnpackWritesNothingOutside(t *testing.T) {
	for _, name := range []string{"../a", "relative/a", "absolute/a"} {
		outside := t.TempDir()
		err := unpack(t, filepath.Join(outside, "dir"), tar.Header{Name: "relative", Typeflag: tar.TypeSymlink, Linkname: ".."},
			tar.Header{Name: "absolute", Typeflag: tar.TypeSymlink, Linkname: outside}, tar.Header{Name: name})
		if entries, _ := os.ReadDir(outside); err == nil || len(entries) != 1 {
			t.Errorf("%s: got %v, and %v outside", name, err, entries)
		}
	}
}
