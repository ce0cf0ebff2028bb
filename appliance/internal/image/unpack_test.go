package image

import (
	"archive/tar"
	"archive/zip"
	"bytes"
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-containerregistry/pkg/name"
	v1 "github.com/google/go-containerregistry/pkg/v1"
	"github.com/google/go-containerregistry/pkg/v1/empty"
	"github.com/google/go-containerregistry/pkg/v1/layout"
	"github.com/google/go-containerregistry/pkg/v1/mutate"
	"github.com/google/go-containerregistry/pkg/v1/tarball"
	"github.com/klauspost/compress/zstd"
	"github.com/ulikunitz/xz"
)

func dockerSave(t *testing.T, images ...v1.Image) []byte {
	t.Helper()
	tagged := map[name.Reference]v1.Image{}
	for i, img := range images {
		tag, err := name.NewTag(fmt.Sprint("example.test/image:", i))
		check(t, err)
		tagged[tag] = img
	}
	var b bytes.Buffer
	check(t, tarball.MultiRefWrite(tagged, &b))
	return b.Bytes()
}

func indexOf(members ...mutate.Appendable) v1.ImageIndex {
	var index v1.ImageIndex = empty.Index
	for _, member := range members {
		index = mutate.AppendManifests(index, mutate.IndexAddendum{Add: member})
	}
	return index
}

func ociArchive(t *testing.T, index v1.ImageIndex) []byte {
	t.Helper()
	dir := t.TempDir()
	_, err := layout.Write(dir, index)
	check(t, err)
	var b bytes.Buffer
	w := tar.NewWriter(&b)
	check(t, w.AddFS(os.DirFS(dir)))
	check(t, w.Close())
	return b.Bytes()
}

// edit returns archive with its files changed.
func edit(t *testing.T, archive []byte, change func(files map[string]string)) []byte {
	t.Helper()
	files := readTar(t, archive)
	change(files)
	return makeTar(t, files)
}

func compress(t *testing.T, format string, data []byte) []byte {
	t.Helper()
	var b bytes.Buffer
	var w io.WriteCloser
	var err error
	switch format {
	case "plain":
		return data
	case "zstd":
		w, err = zstd.NewWriter(&b)
	case "xz":
		w, err = xz.NewWriter(&b)
	default:
		return filter(t, data, format) // Go has no bzip2 writer
	}
	check(t, err)
	_, err = w.Write(data)
	check(t, errors.Join(err, w.Close()))
	return b.Bytes()
}

func unpackBytes(t *testing.T, archive []byte) *Image {
	t.Helper()
	img, err := Unpack(t.Context(), tempFile(t, archive), t.TempDir())
	check(t, err)
	return img
}

func TestUnpackEveryFormat(t *testing.T) {
	source := makeImage(t, "linux/amd64", "1", "2", "1")
	for _, format := range []string{"plain", "gzip", "zstd", "xz", "bzip2"} {
		t.Run(format, func(t *testing.T) {
			wantMarks(t, unpackBytes(t, compress(t, format, marked(t, "root"))), "root")
			for _, archive := range [][]byte{dockerSave(t, source), ociArchive(t, indexOf(source))} {
				img := unpackBytes(t, compress(t, format, archive))
				wantMarks(t, img, "1", "2", "1")
				wantDefaults(t, img)
				if files, _ := os.ReadDir(filepath.Dir(img.Layers[0])); len(files) != 3 {
					t.Errorf("besides the layers there are %v", files)
				}
			}
		})
	}
}

func TestUnpackChoosesTheImage(t *testing.T) {
	one := makeImage(t, "linux/amd64", "linux/amd64")
	for name, archive := range map[string][]byte{
		"nested index":     ociArchive(t, indexOf(indexOf(makeIndex(t, "linux/arm64", "linux/amd64/v3", "linux/amd64", "unknown/unknown")))),
		"unlabelled index": ociArchive(t, indexOf(makeImage(t, "linux/arm64", "arm"), one)),
		"listed twice":     ociArchive(t, indexOf(one, one)),
		"two tags":         dockerSave(t, one, one),
		"two platforms":    dockerSave(t, makeImage(t, "linux/arm64", "arm"), one),
		"both layouts": edit(t, dockerSave(t, one), func(files map[string]string) {
			files["oci-layout"], files["index.json"] = "{}", "{}"
		}),
	} {
		t.Run(name, func(t *testing.T) { wantMarks(t, unpackBytes(t, archive), "linux/amd64") })
	}
}

// savedByHand returns a `docker save` archive of layer, listed under each name.
func savedByHand(t *testing.T, layer []byte, files map[string]string, names ...string) []byte {
	t.Helper()
	digests := slices.Repeat([]string{fmt.Sprintf("sha256:%x", sha256.Sum256(layer))}, len(names))
	files["c.json"] = `{"rootfs": {"diff_ids": ["` + strings.Join(digests, `","`) + `"]}}`
	files["manifest.json"] = `[{"Config": "c.json", "Layers": ["` + strings.Join(names, `","`) + `"]}]`
	return makeTar(t, files)
}

func TestUnpackLayerForms(t *testing.T) {
	layer := marked(t, "x")
	wantMarks(t, unpackBytes(t, savedByHand(t, layer, map[string]string{
		"a/layer.tar": string(layer),
		"b/layer.tar": "->../a/layer.tar",
		"zstd":        "\x50\x2a\x4d\x18\x00\x00\x00\x00" + string(compress(t, "zstd", layer)),
	}, "a/layer.tar", "b/layer.tar", "zstd")), "x", "x", "x")

	unterminated := layer[:tarBlock+1]
	wantMarks(t, unpackBytes(t, savedByHand(t, unterminated, map[string]string{"l": string(unterminated)}, "l")), "x")
	wantMarks(t, unpackBytes(t, savedByHand(t, nil, map[string]string{"l": ""}, "l")), "")
}

func TestRootTarballIsLinked(t *testing.T) {
	for name, files := range map[string]map[string]string{
		"a system":              {"./etc/hostname": "x", "manifest.json": `[{"Config": "x"}]`},
		"a web app":             {"app/main": "x", "manifest.json": `{"name": "app"}`},
		"a name like a bzip2's": {"BZh9": "x"},
	} {
		t.Run(name, func(t *testing.T) {
			archive := tempFile(t, makeTar(t, files))
			alias := archive + ".link"
			check(t, os.Symlink(filepath.Base(archive), alias))
			dir := t.TempDir()
			img, err := Unpack(t.Context(), alias, dir)
			check(t, err)
			a, errA := os.Stat(archive)
			b, errB := os.Lstat(img.Layers[0])
			check(t, errors.Join(errA, errB))
			if len(img.Layers) != 1 || !strings.HasPrefix(img.Layers[0], dir) || !os.SameFile(a, b) {
				t.Errorf("the layers are %q, want one link in %s", img.Layers, dir)
			}
		})
	}
}

func TestRootTarballIsCopiedAcrossFileSystems(t *testing.T) {
	dir, err := os.MkdirTemp("/dev/shm", "ingle-test-")
	check(t, err)
	t.Cleanup(func() { check(t, os.RemoveAll(dir)) })
	img, err := Unpack(t.Context(), tempFile(t, marked(t, "root")), dir)
	check(t, err)
	wantMarks(t, img, "root")
}

func TestUnpackRefuses(t *testing.T) {
	var zipped bytes.Buffer
	check(t, zip.NewWriter(&zipped).Close())
	a, b, arm := makeImage(t, "linux/amd64", "a"), makeImage(t, "linux/amd64", "b"), makeImage(t, "linux/arm64", "c")
	layer, gzipped := marked(t, "x"), compress(t, "gzip", marked(t, "x"))
	hostLayer := tempFile(t, layer)
	configDigest, err := a.ConfigName()
	check(t, err)
	configBlob := "blobs/sha256/" + configDigest.Hex
	deep := indexOf(a)
	for range maxManifests {
		deep = indexOf(deep)
	}

	tests := []struct {
		name    string
		archive []byte
		want    string
	}{
		{"empty", nil, "is empty"},
		{"empty when decompressed", compress(t, "gzip", nil), "is empty"},
		{"no entries", makeTar(t, nil), "has no entries"},
		{"zip", zipped.Bytes(), "is a zip file"},
		{"Dockerfile", []byte("FROM debian\r\n"), "is text"},
		{"long text", bytes.Repeat([]byte("<html>\n"), 500), "is text"},
		{"LFS", []byte("version https://git-lfs.github.com/spec/v1\n"), "Git LFS pointer"},
		{"qcow2", []byte("QFI\xfb\x00\x00\x00\x03"), "is a disk image"},
		{"binary", bytes.Repeat([]byte{1, 2, 3}, 500), "is not a tar file"},
		{"compressed twice", compress(t, "xz", gzipped), "compressed twice"},
		{"cut gzip", gzipped[:len(gzipped)-12], "gzip data is truncated"},
		{"damaged gzip", append(gzipped[:len(gzipped)-8:len(gzipped)-8], "checksum"...), "read gzip data"},
		{"cut header", layer[:400], "damaged or truncated tar file"},
		{"cut image", dockerSave(t, a)[:600], "tar file is truncated"},
		{"wrapped root", makeTar(t, map[string]string{"rootfs/etc/passwd": "", "rootfs/bin/sh": ""}), `inside the directory "rootfs"`},
		{"wrapped layout", makeTar(t, map[string]string{"out/oci-layout": ""}), `inside the directory "out"`},
		{"no manifest", makeTar(t, map[string]string{"abc/layer.tar": "", "repositories": "{}"}), "no usable manifest.json"},
		{"two saved images", dockerSave(t, a, b), "holds 2 images"},
		{"two images in a layout", ociArchive(t, indexOf(a, b)), "holds 2 images"},
		{"saved for ARM", dockerSave(t, arm), "is for linux/arm64, and only linux/amd64"},
		{"layout for others", ociArchive(t, makeIndex(t, "linux/arm64", "unknown/unknown", "windows/amd64")), "is for linux/arm64, windows/amd64, and"},
		{"empty layout", ociArchive(t, empty.Index), "no container image"},
		{"deep indexes", ociArchive(t, deep), "more than 64 manifests"},
		{"no layers", dockerSave(t, makeImage(t, "linux/amd64")), "has no layers"},
		{"too many layers", savedByHand(t, layer, map[string]string{}, slices.Repeat([]string{"l"}, MaxLayers+1)...), "has 257 layers"},
		{"changed layer", savedByHand(t, layer, map[string]string{"l": string(marked(t, "y"))}, "l"), "layer 1 of 1: its content does not match"},
		{"layer on the host", savedByHand(t, layer, map[string]string{}, "../../../../../.."+hostLayer), "lacks the file"},
		{"link to the host", savedByHand(t, layer, map[string]string{"l": "->" + hostLayer}, "l"), `lacks the file "l"`},
		{"link loop", savedByHand(t, layer, map[string]string{"l": "->l"}, "l"), `lacks the file "l"`},
		{"unlisted layer", edit(t, savedByHand(t, layer, map[string]string{}, "l"), func(f map[string]string) { f["c.json"] = "{}" }), "configuration lists 0"},
		{"changed configuration", editLayout(t, a, func(f map[string]string) { f[configBlob] += " " }), "configuration: its content does not match"},
		{"missing blob", editLayout(t, a, func(f map[string]string) { delete(f, configBlob) }), "lacks the file"},
		{"huge index", editLayout(t, a, func(f map[string]string) { f["index.json"] += strings.Repeat(" ", maxDocumentBytes) }), "larger than 4 MiB"},
	}
	for _, test := range tests {
		t.Run(test.name, func(t *testing.T) {
			dir := t.TempDir()
			_, err := Unpack(t.Context(), tempFile(t, test.archive), dir)
			wantFailure(t, dir, err, test.want)
		})
	}
}

func editLayout(t *testing.T, img v1.Image, change func(files map[string]string)) []byte {
	t.Helper()
	return edit(t, ociArchive(t, indexOf(img)), change)
}

func TestDecompressionIsBounded(t *testing.T) {
	const size = 1 << 20
	bomb := compress(t, "zstd", make([]byte, size))
	room := newQuota(2*size - 1)
	var written counter
	check(t, room.expand(t.Context(), &written, bytes.NewReader(bomb)))
	if err := room.expand(t.Context(), &written, bytes.NewReader(bomb)); !errors.Is(err, errTooLarge) || written >= 2*size {
		t.Errorf("wrote %d bytes, and the error is %v", written, err)
	}
}

func TestUnpackCancel(t *testing.T) {
	ctx, cancel := context.WithCancel(t.Context())
	cancel()
	for _, format := range []string{"plain", "gzip"} {
		dir := t.TempDir()
		_, err := Unpack(ctx, tempFile(t, compress(t, format, marked(t, "x"))), dir)
		wantFailure(t, dir, err, context.Canceled.Error())
	}
}
