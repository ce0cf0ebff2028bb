//go:build unix

package cli

import (
	"net/http"
	"os"
	"path/filepath"
	"strconv"
	"syscall"
	"testing"

	"github.com/ingle-sh/ingle/appliance/api"
)

// serveDownloads serves a sandbox whose "dir" is a directory and whose other
// paths are files. Each download lacks its last missing bytes.
func serveDownloads(t *testing.T, missing int) {
	t.Helper()
	send := func(body []byte) http.HandlerFunc {
		return func(w http.ResponseWriter, _ *http.Request) {
			w.Header().Set("Content-Length", strconv.Itoa(len(body)+missing))
			if _, err := w.Write(body); err != nil {
				t.Error(err)
			}
		}
	}
	serve(t, map[string]http.HandlerFunc{
		"/v1/sandboxes/box/files/stat": func(w http.ResponseWriter, r *http.Request) {
			info := api.FileInfo{Name: "../named-by-the-guest", Type: api.FileRegular, Mode: "4750"}
			if path := r.FormValue("path"); path == "dir" || path == "dir/." {
				info.Type = api.FileDirectory
			}
			answer(info)(w, r)
		},
		"/v1/sandboxes/box/files":           send([]byte("new")),
		"/v1/sandboxes/box/directories/zip": send(makeZip(t, node{"f", 0o600, "new"})),
	})
}

func TestDownloadDestinations(t *testing.T) {
	serveDownloads(t, 0)
	const file, entry, dir, had = "-rwxr-x--- new", "-rw------- new", "drwxr-x---", "drwxr-xr-x"
	for _, tc := range []struct {
		src, dst string
		want     map[string]string
	}{
		{"a/f", "g", map[string]string{"d": had, "g": file}},
		{"a/f", "d", map[string]string{"d": had, "d/f": file}},
		{"dir", "e", map[string]string{"d": had, "e": dir, "e/f": entry}},
		{"dir", "e/", map[string]string{"d": had, "e": dir, "e/f": entry}},
		{"dir", "d", map[string]string{"d": had, "d/dir": dir, "d/dir/f": entry}},
		{"dir/.", "d/", map[string]string{"d": had, "d/f": entry}},
	} {
		t.Run(tc.src+" to "+tc.dst, func(t *testing.T) {
			t.Chdir(makeTree(t, node{"d", dirMode, ""}))
			if got := ingle(t.Context(), nil, "cp", "box:"+tc.src, tc.dst); got != (result{}) {
				t.Fatalf("got %+v", got)
			}
			wantTree(t, ".", tc.want)
		})
	}
}

func TestFailedDownloadChangesNothing(t *testing.T) {
	t.Chdir(makeTree(t, node{"f", 0o644, "old"}, node{"elsewhere", dirMode, ""},
		node{"d", dirMode, ""}, node{"d/f", linkMode, "../f"}, node{"d/dir", linkMode, "../elsewhere"}))
	before := readTree(t, ".")
	for _, tc := range []struct {
		missing  int
		src, dst string
	}{
		{1, "f", "f"}, {1, "f", "new"}, {1, "dir", "new"}, {1, "dir/.", "."},
		{0, "f", "d"}, {0, "f", "d/f"}, {0, "dir", "d"}, {0, "dir", "f"}, {0, "f", "new/"}, {0, "f", "new/f"},
	} {
		serveDownloads(t, tc.missing)
		if got := ingle(t.Context(), nil, "cp", "box:"+tc.src, tc.dst); got.code != 1 {
			t.Errorf("%+v: got %+v", tc, got)
		}
		wantTree(t, ".", before)
	}
}

func TestDownloadWritesIntoAPipe(t *testing.T) {
	serveDownloads(t, 0)
	name := filepath.Join(t.TempDir(), "pipe")
	check(t, syscall.Mkfifo(name, 0o600))
	pipe, err := os.OpenFile(name, os.O_RDONLY|syscall.O_NONBLOCK, 0)
	check(t, err)
	defer pipe.Close()
	if got := ingle(t.Context(), nil, "cp", "box:f", name); got != (result{}) {
		t.Fatalf("got %+v", got)
	}
	buf := make([]byte, 8)
	if n, err := pipe.Read(buf); string(buf[:n]) != "new" {
		t.Errorf("read %q, %v", buf[:n], err)
	}
}
