package image

import (
	"context"
	"encoding/json"
	"fmt"
	"io"
	"os"
	"path/filepath"
)

// Unpack reads the file archive into dir. It tells by content whether that is
// the output of `docker save`, a tar file of an OCI layout or a tar file of a
// root file system, and whether it is compressed with gzip, zstd, xz or bzip2.
// An image archive must hold one linux/amd64 image, whose digests are verified.
// A root tarball's entries are left for package rootfs to check.
func Unpack(ctx context.Context, archive, dir string) (*Image, error) {
	img, err := inWorkDir(dir, func(work string) (*Image, error) { return unpack(ctx, archive, work) })
	if err != nil {
		return nil, fmt.Errorf("read archive: %w", err)
	}
	return img, nil
}

func unpack(ctx context.Context, archive, work string) (*Image, error) {
	plain := filepath.Join(work, "archive.tar")
	if err := placeTar(ctx, archive, plain); err != nil {
		return nil, err
	}
	f, err := os.Open(plain)
	if err != nil {
		return nil, err
	}
	defer f.Close()
	files, err := scan(ctx, f)
	if err != nil {
		return nil, err
	}

	var s search
	switch saved := files.dockerManifest(); {
	case files.isRoot:
		return rootImage(plain), nil
	case len(saved) > 0:
		// Docker 25 and later write an OCI layout too, but its index can list
		// platforms that were not saved.
		err = s.addSaved(files, saved)
	case files.has("oci-layout"):
		err = s.addLayout(ctx, files)
	default:
		if err := files.checkRoot(); err != nil {
			return nil, err
		}
		return rootImage(plain), nil
	}
	if err != nil {
		return nil, err
	}
	found, err := s.result()
	if err != nil {
		return nil, err
	}
	if len(found) > 1 {
		return nil, fmt.Errorf("it holds %d images: save only one, as in `docker save -o image.tar NAME:TAG`", len(found))
	}
	img, err := found[0].save(ctx, work)
	if err != nil {
		return nil, err
	}
	return img, os.Remove(plain)
}

func rootImage(tarball string) *Image {
	return &Image{Layers: []string{tarball}, Env: map[string]string{}}
}

// placeTar puts the uncompressed content of archive at dst, by a hard link if
// it can.
func placeTar(ctx context.Context, archive, dst string) error {
	// A hard link to a relative symbolic link would dangle.
	archive, err := filepath.EvalSymlinks(archive)
	if err != nil {
		return err
	}
	f, err := os.Open(archive)
	if err != nil {
		return err
	}
	defer f.Close()
	info, err := f.Stat()
	if err != nil {
		return err
	}
	head, err := readHead(f)
	if err != nil {
		return err
	}
	if compression(head) == "" {
		if info.Size() > MaxBytes {
			return errTooLarge
		}
		if os.Link(archive, dst) == nil {
			return nil
		}
	}
	return writeFile(dst, func(w io.Writer) error { return newQuota(MaxBytes).expand(ctx, w, f) })
}

func readHead(f *os.File) ([]byte, error) {
	return io.ReadAll(io.NewSectionReader(f, 0, tarBlock))
}

// savedImage is an element of the manifest.json that `docker save` writes.
type savedImage struct {
	Config string
	Layers []string
}

// dockerManifest returns nil unless there is a manifest.json and it is Docker's.
func (c *contents) dockerManifest() []savedImage {
	var saved []savedImage
	data, err := c.read("manifest.json")
	if err != nil || json.Unmarshal(data, &saved) != nil || len(saved) == 0 || saved[0].Config == "" {
		return nil
	}
	return saved
}

func (s *search) addSaved(files *contents, saved []savedImage) error {
	for _, entry := range saved {
		if err := s.count(); err != nil {
			return err
		}
		c := candidate{id: entry.Config}
		data, err := files.read(entry.Config)
		if err == nil {
			err = json.Unmarshal(data, &c.config)
		}
		if err != nil {
			return fmt.Errorf("the image's configuration: %w", err)
		}
		for _, name := range entry.Layers {
			c.layers = append(c.layers, func(context.Context) (io.ReadCloser, error) { return files.open(name) })
		}
		s.add(c)
	}
	return nil
}

func (s *search) addLayout(ctx context.Context, files *contents) error {
	index, err := files.read("index.json")
	if err != nil {
		return err
	}
	return s.walk(ctx, files, index)
}
