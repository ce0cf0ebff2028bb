package release

import (
	"archive/tar"
	"bytes"
	"compress/gzip"
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"io/fs"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"testing"
)

// makeRelease returns an archive laid out like an official one, in which each
// program's content is its name.
func makeRelease(t *testing.T, programs ...string) (Release, []byte) {
	t.Helper()
	var b bytes.Buffer
	zipped := gzip.NewWriter(&b)
	w := tar.NewWriter(zipped)
	add := func(name, content string) {
		err := w.WriteHeader(&tar.Header{Name: "release-v9.8.7-x86_64/" + name, Mode: 0o644, Size: int64(len(content))})
		if err == nil {
			_, err = w.Write([]byte(content))
		}
		if err != nil {
			t.Fatal(err)
		}
	}
	add("SHA256SUMS", "sums")
	for _, program := range programs {
		add(program+"-v9.8.7-x86_64.debug", "symbols")
		add(program+"-v9.8.7-x86_64", program)
	}
	if err := errors.Join(w.Close(), zipped.Close()); err != nil {
		t.Fatal(err)
	}
	return Release{Version: "9.8.7", SHA256: fmt.Sprintf("%x", sha256.Sum256(b.Bytes()))}, b.Bytes()
}

func serve(t *testing.T, handler http.HandlerFunc) string {
	server := httptest.NewServer(handler)
	t.Cleanup(server.Close)
	return server.URL
}

func write(t *testing.T, name string, data []byte) string {
	t.Helper()
	if err := os.WriteFile(name, data, 0o600); err != nil {
		t.Fatal(err)
	}
	return name
}

// describe lists dir as "name mode content" for each file.
func describe(t *testing.T, dir string) string {
	t.Helper()
	entries, err := os.ReadDir(dir)
	if err != nil {
		t.Fatal(err)
	}
	var all []string
	for _, entry := range entries {
		info, errInfo := entry.Info()
		data, errRead := os.ReadFile(filepath.Join(dir, entry.Name()))
		if err := errors.Join(errInfo, errRead); err != nil {
			t.Fatal(err)
		}
		all = append(all, fmt.Sprintf("%s %o %s", entry.Name(), info.Mode(), data))
	}
	return strings.Join(all, ", ")
}

func TestPinned(t *testing.T) {
	r := Pinned()
	if r.Version != Version || len(r.SHA256) != 2*sha256.Size ||
		!strings.HasPrefix(r.URL, "https://") || !strings.HasSuffix(r.URL, "/v"+Version+"/firecracker-v"+Version+"-x86_64.tgz") {
		t.Errorf("the pinned release is %+v", r)
	}
}

func TestInstall(t *testing.T) {
	r, archive := makeRelease(t, "jailer", "snapshot-editor", "firecracker")
	url := serve(t, func(w http.ResponseWriter, req *http.Request) {
		switch req.URL.Path {
		case "/moved":
			http.Redirect(w, req, "/", http.StatusFound)
			return
		case "/labelled":
			w.Header().Set("Content-Encoding", "gzip")
		}
		_, _ = w.Write(archive)
	})
	r.URL = url + "/moved"
	for name, source := range map[string]string{
		"default":       "",
		"URL":           url,
		"labelled gzip": url + "/labelled",
		"file":          write(t, filepath.Join(t.TempDir(), "fc.tgz"), archive),
	} {
		t.Run(name, func(t *testing.T) {
			bin := filepath.Join(t.TempDir(), "new", "bin")
			for range 2 {
				if err := r.Install(t.Context(), source, bin); err != nil {
					t.Fatal(err)
				}
				if got, want := describe(t, bin), "firecracker 755 firecracker, jailer 755 jailer"; got != want {
					t.Errorf("installed %q, want %q", got, want)
				}
				write(t, filepath.Join(bin, "jailer"), []byte("an older one"))
			}
		})
	}
}

func TestFailureChangesNothing(t *testing.T) {
	good, archive := makeRelease(t, "firecracker", "jailer")
	partial, partialArchive := makeRelease(t, "firecracker")
	file := func(data []byte) string { return write(t, filepath.Join(t.TempDir(), "fc.tgz"), data) }
	endless := func(w http.ResponseWriter, _ *http.Request) {
		for chunk := make([]byte, 1<<20); ; {
			if _, err := w.Write(chunk); err != nil {
				return
			}
		}
	}
	cut := func(w http.ResponseWriter, _ *http.Request) {
		w.Header().Set("Content-Length", fmt.Sprint(len(archive)))
		_, _ = w.Write(archive[:10])
	}
	tests := []struct {
		name    string
		release Release
		source  string
		want    string
	}{
		{"wrong checksum", partial, file(archive), "SHA-256 is " + good.SHA256 + ", not " + partial.SHA256},
		{"wrong download", good, serve(t, func(http.ResponseWriter, *http.Request) {}), "SHA-256 is"},
		{"no checksum", Release{Version: good.Version}, file(archive), "SHA-256 is"},
		{"missing member", partial, file(partialArchive), "lacks release-v9.8.7-x86_64/jailer-v9.8.7-x86_64"},
		{"missing file", good, filepath.Join(t.TempDir(), "none"), "no such file"},
		{"not found", good, strings.Replace(serve(t, http.NotFound), "://", "://me:hunter2@", 1), "404 Not Found"},
		{"cut short", good, serve(t, cut), "unexpected EOF"},
		{"endless", good, serve(t, endless), "larger than 128 MiB"},
		{"other scheme", good, "file:///fc.tgz", "http or https URL"},
	}
	for _, test := range tests {
		t.Run(test.name, func(t *testing.T) {
			bin := t.TempDir()
			write(t, filepath.Join(bin, "firecracker"), []byte("old"))
			err := test.release.Install(t.Context(), test.source, bin)
			if err == nil || !strings.Contains(err.Error(), test.want) || strings.Contains(err.Error(), "hunter2") {
				t.Errorf("error is %v, want %q", err, test.want)
			}
			if got := describe(t, bin); got != "firecracker 600 old" {
				t.Errorf("the directory holds %q", got)
			}
		})
	}
}

func TestDirectoryInTheWay(t *testing.T) {
	r, archive := makeRelease(t, "firecracker", "jailer")
	bin := t.TempDir()
	if err := os.Mkdir(filepath.Join(bin, "jailer"), 0o700); err != nil {
		t.Fatal(err)
	}
	err := r.Install(t.Context(), write(t, filepath.Join(t.TempDir(), "fc.tgz"), archive), bin)
	if left, _ := os.ReadDir(bin); err == nil || !strings.Contains(err.Error(), "jailer is a directory") || len(left) != 1 {
		t.Errorf("error is %v, and the directory holds %v", err, left)
	}
}

func TestCancel(t *testing.T) {
	r, _ := makeRelease(t)
	ctx, cancel := context.WithCancel(t.Context())
	defer cancel()
	r.URL = serve(t, func(_ http.ResponseWriter, req *http.Request) {
		cancel()
		<-req.Context().Done()
	})
	bin := filepath.Join(t.TempDir(), "bin")
	if err := r.Install(ctx, "", bin); !errors.Is(err, context.Canceled) {
		t.Errorf("error is %v", err)
	}
	if _, err := os.Stat(bin); !errors.Is(err, fs.ErrNotExist) {
		t.Errorf("the directory was made (%v)", err)
	}
}
