package client

import (
	"archive/tar"
	"bytes"
	"crypto/sha256"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/ingle-sh/ingle/appliance/api"
)

func noError(t *testing.T, errs ...error) {
	t.Helper()
	if err := errors.Join(errs...); err != nil {
		t.Fatal(err)
	}
}

func sourceTree(t *testing.T, mode os.FileMode) string {
	t.Helper()
	dir := t.TempDir()
	for _, name := range []string{"b.txt", "a/keep.log", "a/x.log", "deps/x/y", "deps/x/wanted"} {
		path := filepath.Join(dir, name)
		noError(t, os.MkdirAll(filepath.Dir(path), mode|0o100), os.WriteFile(path, []byte("\ufeffa\r\n"), mode))
	}
	noError(t, os.WriteFile(filepath.Join(dir, "tool"), nil, mode|0o100), os.Symlink("a/keep.log", filepath.Join(dir, "link")))
	return dir
}

func TestADirectoryIsPackedWithoutWhatIsExcluded(t *testing.T) {
	s, err := openSource(sourceTree(t, 0o600), []string{"# a comment", "**/*.log", "!a/keep.log", "/deps/", "!deps/x/wanted"})
	noError(t, err)
	var packed bytes.Buffer
	noError(t, s.write(&packed))
	var got []string
	for entries := tar.NewReader(&packed); ; {
		h, err := entries.Next()
		if errors.Is(err, io.EOF) {
			break
		}
		noError(t, err)
		got = append(got, fmt.Sprintf("%s %o %d%s", h.Name, h.Mode, h.Size, h.Linkname))
	}
	if want := "a/ 755 0, a/keep.log 644 6, b.txt 644 6, deps/x/wanted 644 6, link 755 0a/keep.log, tool 755 0"; strings.Join(got, ", ") != want {
		t.Errorf("got %q, want %q", got, want)
	}
}

func TestADirectorysHashIgnoresTimesAndPermissions(t *testing.T) {
	hash := func(dir string) string {
		sum, _, err := HashSource(dir, nil)
		noError(t, err)
		return sum
	}
	first, second, link := sourceTree(t, 0o600), sourceTree(t, 0o664), filepath.Join(t.TempDir(), "link")
	noError(t, os.Chtimes(filepath.Join(second, "b.txt"), time.Time{}, time.Unix(9, 0)), os.Symlink(second, link))
	if hash(first) != hash(link) {
		t.Error("two checkouts of one tree have different hashes")
	}
	noError(t, os.Chmod(filepath.Join(second, "b.txt"), 0o755))
	if hash(first) == hash(second) {
		t.Error("the executable bit does not change the hash")
	}
}

func TestWhatCannotBePackedIsNamed(t *testing.T) {
	dir := sourceTree(t, 0o644)
	socket, err := net.Listen("unix", filepath.Join(dir, "s"))
	noError(t, err)
	defer socket.Close()
	project := t.TempDir()
	noError(t, os.WriteFile(filepath.Join(project, "terraform.tfstate"), nil, 0o600))
	for _, c := range []struct{ path, exclude, want string }{
		{dir, "", "is a socket"}, {dir, "s", "<nil>"}, {dir, "[", "exclude"},
		{project, "", "Terraform's own"}, {project, "**/*.tfstate*", "<nil>"},
		{os.DevNull, "", "is a device"}, {filepath.Join(dir, "tool"), "x", "only to a directory"},
	} {
		if _, _, err := HashSource(c.path, strings.Fields(c.exclude)); !strings.Contains(fmt.Sprint(err), c.want) {
			t.Errorf("%+v: got %v", c, err)
		}
	}
}

func TestAnUploadOutlastsALostConnection(t *testing.T) {
	var puts atomic.Int32
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		w.Header().Set(api.HeaderInstallation, "test")
		body, _ := io.ReadAll(r.Body)
		switch {
		case r.Method == http.MethodGet:
			http.Error(w, `{"error": {"code": "not_found"}}`, http.StatusNotFound)
		case puts.Add(1) == 1:
			panic(http.ErrAbortHandler)
		default:
			fmt.Fprintf(w, `{"sha256": "%x"}`, sha256.Sum256(body))
		}
	}))
	defer server.Close()
	c, err := New(Config{Endpoint: server.URL, APIKey: "key"})
	noError(t, err)
	dir := sourceTree(t, 0o644)
	want, _, hashErr := HashSource(dir, nil)
	got, directory, err := c.UploadSource(t.Context(), dir, nil)
	noError(t, hashErr, err)
	if got != want || !directory || puts.Load() != 2 {
		t.Errorf("got %s (directory: %t) in %d tries, want %s in 2", got, directory, puts.Load(), want)
	}
}
