package rootfs

import (
	"archive/tar"
	"bytes"
	"context"
	"os"
	"os/exec"
	"path"
	"path/filepath"
	"slices"
	"strings"
	"testing"
)

// entry is a tar entry to put in a layer.
type entry struct {
	tar.Header
	body string
}

type layer []entry

func file(name, body string) entry {
	return entry{tar.Header{Typeflag: tar.TypeReg, Name: name, Mode: 0o644, Size: int64(len(body))}, body}
}

func dir(name string) entry {
	return entry{Header: tar.Header{Typeflag: tar.TypeDir, Name: name, Mode: 0o755}}
}

func symlink(name, target string) entry {
	return entry{Header: tar.Header{Typeflag: tar.TypeSymlink, Name: name, Linkname: target}}
}

func hardlink(name, target string) entry {
	return entry{Header: tar.Header{Typeflag: tar.TypeLink, Name: name, Linkname: target}}
}

func (e entry) with(change func(*tar.Header)) entry {
	change(&e.Header)
	return e
}

func (e entry) withXattrs(xattrs map[string]string) entry {
	e.PAXRecords = map[string]string{}
	for name, value := range xattrs {
		e.PAXRecords[xattrRecord+name] = value
	}
	return e
}

func (l layer) bytes(t testing.TB) []byte {
	t.Helper()
	var b bytes.Buffer
	w := tar.NewWriter(&b)
	for _, e := range l {
		if err := w.WriteHeader(&e.Header); err != nil {
			t.Fatal(err)
		}
		if _, err := w.Write([]byte(e.body)); err != nil {
			t.Fatal(err)
		}
	}
	if err := w.Close(); err != nil {
		t.Fatal(err)
	}
	return b.Bytes()
}

func tempFile(t testing.TB, data []byte) string {
	t.Helper()
	name := filepath.Join(t.TempDir(), "layer.tar")
	if err := os.WriteFile(name, data, 0o600); err != nil {
		t.Fatal(err)
	}
	return name
}

func layerFiles(t testing.TB, layers ...layer) []string {
	t.Helper()
	var names []string
	for _, l := range layers {
		names = append(names, tempFile(t, l.bytes(t)))
	}
	return names
}

// image is a built file system, read back with e2fsprogs.
type image struct {
	t    *testing.T
	path string
}

func build(t *testing.T, layers ...layer) image {
	t.Helper()
	return buildFiles(t, layerFiles(t, layers...)...)
}

// buildFiles builds an image, and fails unless e2fsck finds it flawless.
func buildFiles(t *testing.T, layers ...string) image {
	t.Helper()
	img := image{t, filepath.Join(t.TempDir(), "root.ext4")}
	if err := Build(t.Context(), img.path, layers); err != nil {
		t.Fatal(err)
	}
	if out := run(t, "e2fsck", "-fn", img.path); strings.Contains(out, "? no") {
		t.Fatalf("e2fsck would repair the image:\n%s", out)
	}
	return img
}

// buildError returns Build's error, having checked that it left no file.
func buildError(ctx context.Context, t *testing.T, layers ...string) error {
	t.Helper()
	out := t.TempDir()
	err := Build(ctx, filepath.Join(out, "root.ext4"), layers)
	if err == nil {
		t.Fatal("Build succeeded")
	}
	if left, _ := os.ReadDir(out); len(left) > 0 {
		t.Errorf("Build failed and left %v", left)
	}
	return err
}

func run(t *testing.T, tool string, args ...string) string {
	t.Helper()
	if _, err := exec.LookPath(tool); err != nil {
		tool = "/sbin/" + tool // not on an ordinary user's PATH
	}
	var stderr bytes.Buffer
	cmd := exec.CommandContext(t.Context(), tool, args...)
	cmd.Env = append(os.Environ(), "TZ=UTC", "LC_ALL=C")
	cmd.Stderr = &stderr
	out, err := cmd.Output()
	if err != nil {
		t.Fatalf("%s %q: %v\n%s%s", tool, args, err, out, &stderr)
	}
	return string(out)
}

func (img image) debugfs(request string) string {
	img.t.Helper()
	return run(img.t, "debugfs", "-R", request, img.path)
}

func (img image) read(name string) string {
	img.t.Helper()
	return img.debugfs(`cat "` + name + `"`)
}

// stat returns what debugfs says of name, with runs of white space made one space.
func (img image) stat(name string) string {
	img.t.Helper()
	return strings.Join(strings.Fields(img.debugfs(`stat "`+name+`"`)), " ") + " "
}

func (img image) wantStat(name string, wants ...string) {
	img.t.Helper()
	got := img.stat(name)
	for _, want := range wants {
		if !strings.Contains(got, want+" ") {
			img.t.Errorf("%s lacks %q: %s", name, want, got)
		}
	}
}

// list describes all below dir, sorted: "dir/", "file=content", "link->target".
func (img image) list(dir string) []string {
	img.t.Helper()
	var all []string
	for line := range strings.Lines(img.debugfs(`ls -p "/` + dir + `"`)) {
		fields := strings.Split(line, "/") // /inode/mode/uid/gid/name/size/
		if len(fields) < 7 || slices.Contains([]string{"", ".", "..", "lost+found"}, fields[5]) {
			continue
		}
		switch name := path.Join(dir, fields[5]); fields[2][:2] {
		case "04":
			all = append(append(all, name+"/"), img.list(name)...)
		case "10":
			all = append(all, name+"="+img.read(name))
		case "12":
			_, target, _ := strings.Cut(img.stat(name), "Fast link dest: ")
			all = append(all, name+"->"+strings.Trim(target, `" `))
		default:
			all = append(all, name+"?")
		}
	}
	slices.Sort(all)
	return all
}
