//go:build unix

package cli

import (
	"archive/zip"
	"bytes"
	"fmt"
	"io"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"strings"
	"testing"
)

// node is a file, a directory or a symlink; content is a symlink's target.
type node struct {
	name    string
	mode    fs.FileMode
	content string
}

const (
	dirMode  = fs.ModeDir | 0o755
	linkMode = fs.ModeSymlink | 0o777
)

func check(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func makeZip(t *testing.T, nodes ...node) []byte {
	t.Helper()
	var buf bytes.Buffer
	archive := zip.NewWriter(&buf)
	for _, n := range nodes {
		header := &zip.FileHeader{Name: n.name}
		header.SetMode(n.mode)
		w, err := archive.CreateHeader(header)
		check(t, err)
		_, err = io.WriteString(w, n.content)
		check(t, err)
	}
	check(t, archive.Close())
	return buf.Bytes()
}

func makeTree(t *testing.T, nodes ...node) string {
	t.Helper()
	root := t.TempDir()
	for _, n := range nodes {
		switch name := filepath.Join(root, n.name); n.mode.Type() {
		case fs.ModeSymlink:
			check(t, os.Symlink(n.content, name))
		case fs.ModeDir:
			check(t, os.Mkdir(name, 0o700))
			check(t, os.Chmod(name, n.mode))
		default:
			check(t, os.WriteFile(name, []byte(n.content), 0o600))
			check(t, os.Chmod(name, n.mode))
		}
	}
	return root
}

// readTree describes everything below root.
func readTree(t *testing.T, root string) map[string]string {
	t.Helper()
	tree := map[string]string{}
	check(t, walk(t.Context(), root, func(local, relative string, info fs.FileInfo) error {
		switch info.Mode().Type() {
		case fs.ModeSymlink:
			target, err := os.Readlink(local)
			tree[relative] = "-> " + target
			return err
		case fs.ModeDir:
			tree[relative] = info.Mode().String()
			return nil
		default:
			content, err := os.ReadFile(local)
			tree[relative] = fmt.Sprintf("%s %s", info.Mode(), content)
			return err
		}
	}))
	delete(tree, ".")
	return tree
}

func wantTree(t *testing.T, root string, want map[string]string) {
	t.Helper()
	if got := readTree(t, root); !maps.Equal(got, want) {
		t.Errorf("the tree is\n%q, want\n%q", got, want)
	}
}

func unzipInto(t *testing.T, dir string, archive []byte) error {
	t.Helper()
	root, err := os.OpenRoot(dir)
	check(t, err)
	defer root.Close()
	return unzip(t.Context(), root, io.NewSectionReader(bytes.NewReader(archive), 0, int64(len(archive))), &meter{})
}

func TestUnzipMerges(t *testing.T) {
	top := makeTree(t,
		node{"outside", 0o644, "untouched"}, node{"dst", dirMode, ""}, node{"dst/old", fs.ModeDir | 0o750, ""},
		node{"dst/old/kept", 0o644, "kept"}, node{"dst/old/replaced", 0o444, "old"}, node{"dst/planted", linkMode, "../outside"})
	t.Cleanup(func() { check(t, os.Chmod(filepath.Join(top, "dst/locked"), 0o700)) })
	check(t, unzipInto(t, filepath.Join(top, "dst"), makeZip(t,
		node{"./", dirMode, ""},
		node{"locked/tool", fs.ModeSetuid | fs.ModeSetgid | 0o755, "run"},
		node{"locked/", fs.ModeDir | fs.ModeSetgid | fs.ModeSticky | 0o555, ""},
		node{"empty/", fs.ModeDir | 0o700, ""},
		node{"implied/a\\b:\xc3\xa9", 0o600, ""},
		node{"old/", fs.ModeDir | 0o777, ""},
		node{"old/replaced", 0o640, "new"},
		node{"planted", 0o644, "mine"},
		node{"python", linkMode, "/usr/bin/python3"},
	)))
	wantTree(t, top, map[string]string{
		"outside": "-rw-r--r-- untouched", "dst": "drwxr-xr-x",
		"dst/locked": "dr-xr-xr-x", "dst/locked/tool": "-rwxr-xr-x run",
		"dst/empty":   "drwx------",
		"dst/implied": "drwxr-xr-x", "dst/implied/a\\b:é": "-rw------- ",
		"dst/old": "drwxr-x---", "dst/old/kept": "-rw-r--r-- kept", "dst/old/replaced": "-rw-r----- new",
		"dst/planted": "-rw-r--r-- mine",
		"dst/python":  "-> /usr/bin/python3",
	})
}

func TestUnzipRefusalChangesNothing(t *testing.T) {
	top := makeTree(t,
		node{"outside", dirMode, ""}, node{"dst", dirMode, ""}, node{"dst/a", 0o644, "old"}, node{"dst/dir", dirMode, ""},
		node{"dst/file", 0o644, ""}, node{"dst/out", linkMode, "../outside"}, node{"dst/in", linkMode, "dir"})
	before := readTree(t, top)
	with := func(nodes ...node) []byte { return makeZip(t, append([]node{{"a", 0o644, "new"}}, nodes...)...) }
	for name, archive := range map[string][]byte{
		"parent":                 with(node{"../outside/x", 0o644, ""}),
		"parent in the middle":   with(node{"dir/../../outside/x", 0o644, ""}),
		"absolute":               with(node{filepath.Join(top, "outside/x"), 0o644, ""}),
		"the root as a link":     with(node{".", linkMode, "../outside"}),
		"no name":                with(node{"", 0o644, ""}),
		"NUL":                    with(node{"x\x00y", 0o644, ""}),
		"through its own link":   with(node{"l", linkMode, "../outside"}, node{"l/deep/x", 0o644, ""}),
		"link after its entries": with(node{"l/x", 0o644, ""}, node{"l", linkMode, "../outside"}),
		"link then directory":    with(node{"l", linkMode, "../outside"}, node{"l/", fs.ModeDir | 0o777, ""}),
		"through an outer link":  with(node{"out/x", 0o644, ""}),
		"through an inner link":  with(node{"in/x", 0o644, ""}),
		"file over directory":    with(node{"dir", 0o644, ""}),
		"directory over file":    with(node{"file/", dirMode, ""}),
		"device":                 with(node{"sda", fs.ModeDevice | 0o666, ""}),
		"endless link":           with(node{"l", linkMode, strings.Repeat("x", maxPathBytes+1)}),
		"bad checksum":           bytes.Replace(with(node{"z", 0o644, "intact"}), []byte("intact"), []byte("broken"), 1),
		"cut short":              with()[:40],
	} {
		t.Run(name, func(t *testing.T) {
			if err := unzipInto(t, filepath.Join(top, "dst"), archive); err == nil {
				t.Error("it was accepted")
			}
			wantTree(t, top, before)
		})
	}
}
