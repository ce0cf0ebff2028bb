package image

import (
	"archive/tar"
	"bytes"
	"errors"
	"io"
	"maps"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	v1 "github.com/google/go-containerregistry/pkg/v1"
	"github.com/google/go-containerregistry/pkg/v1/empty"
	"github.com/google/go-containerregistry/pkg/v1/mutate"
	"github.com/google/go-containerregistry/pkg/v1/tarball"

	"github.com/ingle-sh/ingle/appliance/internal/rootfs"
)

func check(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// makeTar archives files by name. Content that starts with "->" makes a
// symbolic link.
func makeTar(t *testing.T, files map[string]string) []byte {
	t.Helper()
	var b bytes.Buffer
	w := tar.NewWriter(&b)
	for _, name := range slices.Sorted(maps.Keys(files)) {
		if target, ok := strings.CutPrefix(files[name], "->"); ok {
			check(t, w.WriteHeader(&tar.Header{Name: name, Typeflag: tar.TypeSymlink, Linkname: target}))
			continue
		}
		check(t, w.WriteHeader(&tar.Header{Name: name, Mode: 0o644, Size: int64(len(files[name]))}))
		_, err := io.WriteString(w, files[name])
		check(t, err)
	}
	check(t, w.Close())
	return b.Bytes()
}

// readTar is the inverse of makeTar for regular files.
func readTar(t *testing.T, data []byte) map[string]string {
	t.Helper()
	files := map[string]string{}
	for r := tar.NewReader(bytes.NewReader(data)); ; {
		h, err := r.Next()
		if errors.Is(err, io.EOF) {
			return files
		}
		check(t, err)
		content, err := io.ReadAll(r)
		check(t, err)
		files[h.Name] = string(content)
	}
}

func readFile(t *testing.T, name string) []byte {
	t.Helper()
	data, err := os.ReadFile(name)
	check(t, err)
	return data
}

func tempFile(t *testing.T, data []byte) string {
	t.Helper()
	name := filepath.Join(t.TempDir(), "upload")
	check(t, os.WriteFile(name, data, 0o600))
	return name
}

// filter returns what a command makes of input.
func filter(t *testing.T, input []byte, command ...string) []byte {
	t.Helper()
	cmd := exec.CommandContext(t.Context(), command[0], command[1:]...)
	cmd.Stdin = bytes.NewReader(input)
	out, err := cmd.Output()
	check(t, err)
	return out
}

// marked returns a layer with one file, etc/mark.
func marked(t *testing.T, mark string) []byte {
	t.Helper()
	return makeTar(t, map[string]string{"etc/mark": mark})
}

// makeImage returns an image with a marked layer for each mark.
func makeImage(t *testing.T, platform string, marks ...string) v1.Image {
	t.Helper()
	var layers [][]byte
	for _, mark := range marks {
		layers = append(layers, marked(t, mark))
	}
	return imageOf(t, platform, layers...)
}

func imageOf(t *testing.T, platform string, layers ...[]byte) v1.Image {
	t.Helper()
	p, err := v1.ParsePlatform(platform)
	check(t, err)
	img, err := mutate.ConfigFile(empty.Image, &v1.ConfigFile{
		OS: p.OS, Architecture: p.Architecture, RootFS: v1.RootFS{Type: "layers"},
		Config: v1.Config{Env: []string{"A=old", "A=1=2", "EMPTY=", "MALFORMED"}, User: "app", WorkingDir: "/srv"},
	})
	check(t, err)
	for _, data := range layers {
		layer, err := tarball.LayerFromOpener(func() (io.ReadCloser, error) { return io.NopCloser(bytes.NewReader(data)), nil })
		check(t, err)
		img, err = mutate.AppendLayers(img, layer)
		check(t, err)
	}
	return img
}

// makeIndex returns an index of one image for each platform, marked with it.
func makeIndex(t *testing.T, platforms ...string) v1.ImageIndex {
	t.Helper()
	var index v1.ImageIndex = empty.Index
	for _, platform := range platforms {
		p, err := v1.ParsePlatform(platform)
		check(t, err)
		index = mutate.AppendManifests(index, mutate.IndexAddendum{Add: makeImage(t, platform, platform), Descriptor: v1.Descriptor{Platform: p}})
	}
	return index
}

// wantMarks checks the layers' marks, and that they make a root image.
func wantMarks(t *testing.T, img *Image, want ...string) {
	t.Helper()
	var got []string
	for _, layer := range img.Layers {
		got = append(got, readTar(t, readFile(t, layer))["etc/mark"])
	}
	if !slices.Equal(got, want) {
		t.Errorf("the layers are marked %q, want %q", got, want)
	}
	check(t, rootfs.Build(t.Context(), filepath.Join(t.TempDir(), "root.ext4"), img.Layers))
}

// wantDefaults checks for the configuration that imageOf gives.
func wantDefaults(t *testing.T, img *Image) {
	t.Helper()
	if !maps.Equal(img.Env, map[string]string{"A": "1=2", "EMPTY": ""}) || img.User != "app" || img.WorkDir != "/srv" {
		t.Errorf("the image's defaults are %+v", img)
	}
}

// wantFailure checks that err says each of wants, and that dir is empty.
func wantFailure(t *testing.T, dir string, err error, wants ...string) {
	t.Helper()
	for _, want := range wants {
		if err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("error is %v, want %q", err, want)
		}
	}
	if left, err := os.ReadDir(dir); err != nil || len(left) > 0 {
		t.Errorf("the failure left %v (%v)", left, err)
	}
}
