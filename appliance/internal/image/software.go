package image

import (
	"archive/tar"
	"archive/zip"
	"bufio"
	"context"
	"errors"
	"fmt"
	"io"
	"maps"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/ingle-sh/ingle/templates"
)

// addLayer puts a new layer, in work, on top of the image.
func (img *Image) addLayer(work string, fill func(*tar.Writer) error) error {
	name := filepath.Join(work, fmt.Sprintf("added-%d.tar", len(img.Layers)))
	img.Layers = append(img.Layers, name)
	return writeFile(name, func(w io.Writer) error { return writeTar(w, fill) })
}

func writeTar(w io.Writer, fill func(*tar.Writer) error) error {
	buffered := bufio.NewWriterSize(w, 256<<10)
	out := tar.NewWriter(buffered)
	if err := fill(out); err != nil {
		return err
	}
	return errors.Join(out.Close(), buffered.Flush())
}

// install writes software's files to a layer. They pass from one tar file to
// another, so none is a file on the host.
func (b Builtins) install(ctx context.Context, software templates.Software, work string, layer *tar.Writer) error {
	for _, archive := range software.Archives {
		name := path.Base(archive.Conda + archive.NPM)
		serialize(b.Pull.Progress)("downloading " + name)
		file := filepath.Join(work, name)
		if err := b.download(ctx, archive, file); err != nil {
			return err
		}
		if err := errors.Join(extract(ctx, archive, file, layer), os.Remove(file)); err != nil {
			return fmt.Errorf("%s: %w", name, err)
		}
	}
	for _, link := range slices.Sorted(maps.Keys(software.Links)) {
		h := &tar.Header{Typeflag: tar.TypeSymlink, Name: memberName(link), Linkname: software.Links[link], Mode: 0o777, ModTime: time.Now()}
		if err := layer.WriteHeader(h); err != nil {
			return err
		}
	}
	return writeFiles(layer, software.Files)
}

func writeFiles(layer *tar.Writer, files templates.Files) error {
	for _, name := range slices.Sorted(maps.Keys(files)) {
		h := &tar.Header{Name: memberName(name), Size: int64(len(files[name])), Mode: 0o644, ModTime: time.Now()}
		if strings.HasPrefix(files[name], "#!") {
			h.Mode = 0o755
		}
		if err := layer.WriteHeader(h); err != nil {
			return err
		}
		if _, err := io.WriteString(layer, files[name]); err != nil {
			return err
		}
	}
	return nil
}

// extract copies to layer what the archive's Paths name, and fails if one of
// them names nothing.
func extract(ctx context.Context, archive templates.Archive, file string, layer *tar.Writer) error {
	unused := maps.Clone(archive.Paths)
	err := eachTar(archive, file, func(r io.Reader) error {
		return copyEntries(ctx, layer, r, func(h *tar.Header) bool {
			name, match := relocate(archive.Paths, h.Name)
			delete(unused, match)
			if h.Typeflag == tar.TypeLink {
				h.Linkname, _ = relocate(archive.Paths, h.Linkname)
			}
			mode := int64(0o644)
			if h.Mode&0o111 != 0 || h.Typeflag == tar.TypeDir {
				mode = 0o755
			}
			*h = tar.Header{Typeflag: h.Typeflag, Name: name, Linkname: h.Linkname, Size: h.Size, Mode: mode, ModTime: h.ModTime}
			return match != ""
		})
	})
	if err == nil && len(unused) > 0 {
		err = fmt.Errorf("it has nothing at %q", slices.Sorted(maps.Keys(unused)))
	}
	return err
}

// relocate returns a member's name in the layer, and the key of paths that
// gave it. Both are empty if none did.
func relocate(paths map[string]string, member string) (name, match string) {
	member = memberName(member)
	for match = member; match != "." && match != ""; match = path.Dir(match) {
		if to, ok := paths[match]; ok {
			return memberName(to + member[len(match):]), match
		}
	}
	return "", ""
}

// eachTar calls read with each tar file of a package. One of npm's is a tar
// file, and one of conda's a zip file of two.
func eachTar(archive templates.Archive, file string, read func(io.Reader) error) error {
	expand := func(format string, open func() (io.ReadCloser, error)) error {
		compressed, err := open()
		if err != nil {
			return err
		}
		defer compressed.Close()
		plain, err := decompressor(format, compressed)
		if err != nil {
			return err
		}
		defer plain.Close()
		return read(plain)
	}
	if archive.NPM != "" {
		return expand("gzip", func() (io.ReadCloser, error) { return os.Open(file) })
	}
	outer, err := zip.OpenReader(file)
	if err != nil {
		return err
	}
	defer outer.Close()
	for _, member := range outer.File {
		if strings.HasSuffix(member.Name, ".tar.zst") {
			if err := expand("zstd", member.Open); err != nil {
				return err
			}
		}
	}
	return nil
}

// copyEntries copies the entries of a tar file for which keep, which may change
// them, returns true.
func copyEntries(ctx context.Context, dst *tar.Writer, src io.Reader, keep func(*tar.Header) bool) error {
	for r := tar.NewReader(contextReader{ctx, src}); ; {
		h, err := r.Next()
		if errors.Is(err, io.EOF) {
			return nil
		}
		if err != nil {
			return err
		}
		if !keep(h) {
			continue
		}
		if err := dst.WriteHeader(h); err != nil {
			return err
		}
		if _, err := io.Copy(dst, r); err != nil {
			return err
		}
	}
}
