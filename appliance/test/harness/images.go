package harness

import (
	"archive/tar"
	"bytes"
	"context"
	"fmt"
	"io"
	"log"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/google/go-containerregistry/pkg/name"
	"github.com/google/go-containerregistry/pkg/registry"
	v1 "github.com/google/go-containerregistry/pkg/v1"
	"github.com/google/go-containerregistry/pkg/v1/empty"
	"github.com/google/go-containerregistry/pkg/v1/mutate"
	"github.com/google/go-containerregistry/pkg/v1/remote"
	"github.com/google/go-containerregistry/pkg/v1/tarball"

	"github.com/ingle-sh/ingle/appliance/api"
	"github.com/ingle-sh/ingle/appliance/client"
)

// TinySize is the size of the tiny template.
var TinySize = api.Size{VCPU: 1, MemoryMiB: 256, DiskMiB: 512}

// Entry is a member of a tar file. Its type defaults to a regular file.
type Entry struct {
	tar.Header
	Content string
}

// File returns an Entry for a regular file.
func File(name string, mode int64, content string) Entry {
	return Entry{Header: tar.Header{Name: name, Mode: mode}, Content: content}
}

// Tar returns a tar file of entries.
func Tar(entries ...Entry) ([]byte, error) {
	var out bytes.Buffer
	w := tar.NewWriter(&out)
	for _, entry := range entries {
		entry.Size, entry.ModTime = int64(len(entry.Content)), time.Unix(1_700_000_000, 0)
		if err := w.WriteHeader(&entry.Header); err != nil {
			return nil, err
		}
		if _, err := io.WriteString(w, entry.Content); err != nil {
			return nil, err
		}
	}
	err := w.Close()
	return out.Bytes(), err
}

var tinyRoot = sync.OnceValues(func() (string, error) {
	busybox := Cached("busybox/bin/busybox")
	program, err := os.ReadFile(busybox)
	if err != nil {
		return "", fmt.Errorf("%w; run `make test`", err)
	}
	applets, err := exec.Command(busybox, "--list").Output()
	if err != nil {
		return "", err
	}
	entries := []Entry{
		File("bin/busybox", 0o755, string(program)),
		File("etc/passwd", 0o644, "root:x:0:0:root:/root:/bin/sh\nnobody:x:65534:65534:nobody:/:/bin/false\n"),
		File("etc/group", 0o644, "root:x:0:\nnogroup:x:65534:\n"),
		{Header: tar.Header{Name: "root", Typeflag: tar.TypeDir, Mode: 0o700}},
	}
	for applet := range strings.FieldsSeq(string(applets)) {
		if applet != "busybox" {
			entries = append(entries, Entry{Header: tar.Header{Name: "bin/" + applet, Typeflag: tar.TypeSymlink, Linkname: "busybox"}})
		}
	}
	root, err := Tar(entries...)
	if err != nil {
		return "", err
	}
	dir, err := scratch("tiny")
	if err != nil {
		return "", err
	}
	path := filepath.Join(dir, "tiny.tar")
	return path, os.WriteFile(path, root, 0o644)
})

// TinyRoot returns the path of a root tarball that holds only BusyBox.
func TinyRoot(t testing.TB) string {
	t.Helper()
	return Must(tinyRoot())(t)
}

// Tiny returns the name of a ready template of TinyRoot, of TinySize.
func (a *Appliance) Tiny(t testing.TB) string {
	t.Helper()
	return Must(a.tiny())(t)
}

func buildTiny(uploader, builder *client.Client) (string, error) {
	const name = "harness-tiny"
	ctx := context.Background()
	root, err := tinyRoot()
	if err != nil {
		return "", err
	}
	archive, err := uploader.UploadArchive(ctx, root)
	if err != nil {
		return "", err
	}
	if _, err := builder.CreateTemplate(ctx, api.TemplateSpec{Name: name, FromArchive: "tiny.tar", ArchiveSHA256: archive.SHA256, Size: TinySize}); err != nil {
		return "", err
	}
	_, err = builder.WaitTemplate(ctx, name, nil)
	return name, err
}

// RegistryHost returns the address of a container registry on loopback.
var RegistryHost = sync.OnceValue(func() string {
	return httptest.NewServer(registry.New(registry.Logger(log.New(io.Discard, "", 0)))).Listener.Addr().String()
})

// Image returns an image of TinyRoot with more layers on top.
func Image(t testing.TB, config v1.Config, layers ...[]byte) v1.Image {
	t.Helper()
	image := Must(mutate.ConfigFile(empty.Image, &v1.ConfigFile{OS: "linux", Architecture: "amd64", Config: config, RootFS: v1.RootFS{Type: "layers"}}))(t)
	for _, content := range append([][]byte{Must(os.ReadFile(TinyRoot(t)))(t)}, layers...) {
		layer := Must(tarball.LayerFromOpener(func() (io.ReadCloser, error) { return io.NopCloser(bytes.NewReader(content)), nil }))(t)
		image = Must(mutate.AppendLayers(image, layer))(t)
	}
	return image
}

// Push puts an image in the local registry, and returns its reference.
func Push(t testing.TB, repository string, image v1.Image) string {
	t.Helper()
	ref := RegistryHost() + "/" + repository
	if err := remote.Write(Must(name.ParseReference(ref))(t), image); err != nil {
		t.Fatal(err)
	}
	return ref
}

// Registry returns the reference of an image of TinyRoot in the local registry.
func Registry(t testing.TB) string {
	t.Helper()
	return Push(t, "tiny:latest", Image(t, v1.Config{}))
}

// PrivateImage is Registry for an image that only the user robot can pull, until the test ends.
func PrivateImage(t testing.TB, password string) string {
	t.Helper()
	open := httputil.NewSingleHostReverseProxy(&url.URL{Scheme: "http", Host: RegistryHost()})
	private := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if user, given, _ := r.BasicAuth(); user == "robot" && given == password {
			open.ServeHTTP(w, r)
			return
		}
		w.Header().Set("WWW-Authenticate", `Basic realm="private"`)
		w.WriteHeader(http.StatusUnauthorized)
	}))
	t.Cleanup(private.Close)
	return strings.Replace(Registry(t), RegistryHost(), private.Listener.Addr().String(), 1)
}
