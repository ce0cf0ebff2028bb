// Package release installs an official Firecracker release.
package release

import (
	"archive/tar"
	"compress/gzip"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"path"
	"path/filepath"

	"github.com/ingle-sh/ingle/appliance/internal/atomicfile"
)

// Version is the Firecracker release that Ingle installs.
const Version = "1.18.0"

const (
	pinnedURL    = "https://github.com/firecracker-microvm/firecracker/releases/download/v" + Version + "/firecracker-v" + Version + "-x86_64.tgz"
	pinnedSHA256 = "1ac8eec866dd5eea14efecf6323e22b23eea24054545338a5b34bc5bca6623cd"
)

// Release is one x86_64 release archive.
type Release struct {
	// Version has no leading "v".
	Version string
	URL     string
	// SHA256 is the archive's checksum, in hexadecimal.
	SHA256 string
}

// Pinned returns the release that Ingle installs.
func Pinned() Release {
	return Release{Version: Version, URL: pinnedURL, SHA256: pinnedSHA256}
}

// Install puts the release's firecracker and jailer into binDir, which it
// creates if need be. The archive comes from source, an http or https URL or a
// local file, or from r.URL if source is empty.
//
// Nothing is written until the archive has matched r.SHA256, and neither
// program is replaced until both have been written out. Each is replaced
// atomically, so VMs that are running the old ones carry on.
func (r Release) Install(ctx context.Context, source, binDir string) error {
	archive, err := r.fetch(ctx, source)
	if err == nil {
		err = r.unpack(archive, binDir)
	}
	if err != nil {
		return fmt.Errorf("install Firecracker %s: %w", r.Version, err)
	}
	return nil
}

func (r Release) unpack(archive io.ReadSeeker, binDir string) error {
	programs := []string{"firecracker", "jailer"}
	for _, program := range programs {
		if _, err := r.find(archive, program); err != nil {
			return err
		}
		if info, err := os.Lstat(filepath.Join(binDir, program)); err == nil && info.IsDir() {
			return fmt.Errorf("%s is a directory: remove it or install elsewhere", filepath.Join(binDir, program))
		}
	}
	if err := os.MkdirAll(binDir, 0o755); err != nil {
		return err
	}

	var staged []*atomicfile.File
	for _, program := range programs {
		content, err := r.find(archive, program)
		if err != nil {
			return err
		}
		f, err := atomicfile.Create(filepath.Join(binDir, program), 0o755)
		if err != nil {
			return err
		}
		defer f.Abort()
		if _, err := io.Copy(f, content); err != nil {
			return fmt.Errorf("write %s: %w", program, err)
		}
		// A full disk has to show now, not between the two renames.
		if err := f.Sync(); err != nil {
			return fmt.Errorf("write %s: %w", program, err)
		}
		staged = append(staged, f)
	}
	for _, f := range staged {
		if err := f.Commit(); err != nil {
			return err
		}
	}
	return nil
}

// find returns the content of a program, valid until archive is next used.
func (r Release) find(archive io.ReadSeeker, program string) (io.Reader, error) {
	if _, err := archive.Seek(0, io.SeekStart); err != nil {
		return nil, err
	}
	plain, err := gzip.NewReader(archive)
	if err != nil {
		return nil, fmt.Errorf("read archive: %w", err)
	}
	want := fmt.Sprintf("release-v%[1]s-x86_64/%[2]s-v%[1]s-x86_64", r.Version, program)
	for members := tar.NewReader(plain); ; {
		switch h, err := members.Next(); {
		case errors.Is(err, io.EOF):
			return nil, fmt.Errorf("the archive lacks %s", want)
		case err != nil:
			return nil, fmt.Errorf("read archive: %w", err)
		case h.Typeflag == tar.TypeReg && path.Clean(h.Name) == want:
			return members, nil
		}
	}
}
