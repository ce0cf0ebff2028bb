package image

import (
	"archive/tar"
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"path"
	"slices"
	"strings"

	v1 "github.com/google/go-containerregistry/pkg/v1"
)

const (
	// An image archive has a few entries for each layer, all with short names.
	maxMembers         = 1 << 16
	maxMemberNameBytes = 512
	maxMemberLinks     = 8

	acceptedArchives = "give a tar file of a root file system or of an OCI layout, or one made by `docker save`; " +
		"it may be compressed with gzip, zstd, xz or bzip2"
)

// contents is an index of a tar file, whose members are read in place.
type contents struct {
	file    *os.File
	members map[string]member
	// isRoot is set when the file is plainly a root file system. The index is
	// then incomplete.
	isRoot bool
}

type member struct {
	regular      bool
	offset, size int64
	link         string // the member that this one is a link to
}

// scan indexes f, and names what it is if that is not a tar file.
func scan(ctx context.Context, f *os.File) (*contents, error) {
	c := &contents{file: f, members: map[string]member{}}
	r := tar.NewReader(f)
	for count := 0; ctx.Err() == nil; count++ {
		h, err := r.Next()
		switch {
		case err == nil, errors.Is(err, tar.ErrInsecurePath):
		case count == 0:
			return nil, notTar(f, err)
		case errors.Is(err, io.EOF):
			return c, nil
		case errors.Is(err, io.ErrUnexpectedEOF):
			return nil, errors.New("the tar file is truncated")
		default:
			return nil, fmt.Errorf("the tar file is damaged after entry %d: %w", count, err)
		}

		name := memberName(h.Name)
		if top, _, _ := strings.Cut(name, "/"); isSystemDirectory(top) || count == maxMembers {
			c.isRoot = true
			return c, nil
		}
		if h.Typeflag == tar.TypeXGlobalHeader || len(name)+len(h.Linkname) > maxMemberNameBytes {
			continue
		}
		m := member{regular: h.Typeflag == tar.TypeReg, size: h.Size}
		if m.offset, err = f.Seek(0, io.SeekCurrent); err != nil {
			return nil, err
		}
		switch h.Typeflag {
		case tar.TypeLink:
			m.link = memberName(h.Linkname)
		case tar.TypeSymlink:
			m.link = memberName(path.Dir(name) + "/" + h.Linkname)
		}
		c.members[name] = m
	}
	return nil, ctx.Err()
}

func memberName(name string) string { return path.Clean("/" + name)[1:] }

func isSystemDirectory(name string) bool {
	return slices.Contains([]string{"bin", "etc", "lib", "sbin", "usr"}, name)
}

// notTar explains why f has no first entry.
func notTar(f *os.File, cause error) error {
	head, err := readHead(f)
	if err != nil {
		return err
	}
	what := "is not a tar file"
	switch {
	case len(head) == 0:
		what = "is empty"
	case errors.Is(cause, io.EOF):
		what = "has no entries"
	case bytes.HasPrefix(head, []byte("PK")):
		what = "is a zip file"
	case bytes.HasPrefix(head, []byte("QFI\xfb")), bytes.HasPrefix(head, []byte("hsqs")):
		what = "is a disk image"
	case compression(head) != "":
		what = "is compressed twice"
	case bytes.HasPrefix(head, []byte("version https://git-lfs")):
		what = "is a Git LFS pointer (`git lfs pull` fetches the real one)"
	case !bytes.ContainsFunc(head, func(r rune) bool { return r < '\t' }):
		what = "is text"
	case bytes.Contains(head, []byte("ustar")):
		what = "is a damaged or truncated tar file"
	}
	return fmt.Errorf("the file %s: %s", what, acceptedArchives)
}

// checkRoot catches tar files that would make a useless root file system.
func (c *contents) checkRoot() error {
	wrapper := ""
	for name := range c.members {
		top, rest, _ := strings.Cut(name, "/")
		second, _, _ := strings.Cut(rest, "/")
		switch {
		case top == "blobs" && second == "sha256", rest == "layer.tar":
			return errors.New("it holds an image's layers but no usable manifest.json or oci-layout: " +
				"it is truncated or from a Docker older than 1.10, so save the image again")
		case second == "oci-layout", second == "etc":
			wrapper = max(wrapper, top)
		}
	}
	for name := range c.members {
		if top, _, _ := strings.Cut(name, "/"); top != "" && top != wrapper {
			return nil
		}
	}
	if wrapper == "" {
		return fmt.Errorf("the file has no entries: %s", acceptedArchives)
	}
	return fmt.Errorf("everything in it is inside the directory %q: archive that directory's content, as in `tar -C DIRECTORY -cf root.tar .`", wrapper)
}

func (c *contents) has(name string) bool {
	_, ok := c.members[name]
	return ok
}

// open follows links, which `docker save` uses for a layer that repeats.
func (c *contents) open(name string) (io.ReadCloser, error) {
	m := c.members[memberName(name)]
	for range maxMemberLinks {
		if m.link != "" {
			m = c.members[m.link]
		}
	}
	if !m.regular {
		return nil, fmt.Errorf("the archive lacks the file %.300q", name)
	}
	return io.NopCloser(io.NewSectionReader(c.file, m.offset, m.size)), nil
}

func (c *contents) read(name string) ([]byte, error) {
	r, err := c.open(name)
	if err != nil {
		return nil, err
	}
	defer r.Close()
	return readDocument(r)
}

func (c *contents) blob(_ context.Context, d v1.Descriptor) (io.ReadCloser, error) {
	return c.open(path.Join("blobs", d.Digest.Algorithm, d.Digest.Hex))
}

func (c *contents) manifest(ctx context.Context, d v1.Descriptor) (io.ReadCloser, error) {
	return c.blob(ctx, d)
}
