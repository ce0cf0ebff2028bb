// Package snapshot keeps a guest's disk and saved memory on the host.
package snapshot

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"

	"github.com/ingle-sh/ingle/appliance/internal/sparse"
	"github.com/ingle-sh/ingle/guest/bundle"
)

// Home is a directory with all that one guest needs. What is shared is there
// as a read-only hard link, so it lasts exactly as long as its last user.
//
//	root.img    the template's root image (shared)
//	root.img.N  the one that it gets with its Nth move to another version
//	guest/      kernel, initrd and modules (shared)
//	disk.img    the guest's own disk
//	saved/      device state, memory, and the manifest that covers them and the disk
//	saved.new/  the next of those, complete once it has a draft or a manifest
//	note.json   what its owner knows of these files
//
// While a restored guest runs, saved/ is the base that its changed pages are
// added to. Whether it may be restored again is for the Home's owner to record.
type Home string

// Root returns the path of the root image.
func (h Home) Root() string { return h.path("root.img") }

// Disk returns the path of the disk.
func (h Home) Disk() string { return h.path("disk.img") }

// Guest returns the bundle that the guest was, or will be, booted from.
func (h Home) Guest() (bundle.Bundle, error) { return bundle.Open(h.guestDir()) }

func (h Home) path(names ...string) string { return filepath.Join(string(h), filepath.Join(names...)) }
func (h Home) guestDir() string            { return h.path("guest") }
func (h Home) savedDir() string            { return h.path("saved") }
func (h Home) stagingDir() string          { return h.path("saved.new") }

// Dir returns the directory that the Home is in.
func (h Home) Dir() string { return filepath.Dir(string(h)) }

// Remove removes the Home.
func (h Home) Remove() error { return os.RemoveAll(string(h)) }

// start replaces the Home with one that has only the shared files.
func (h Home) start(root string, guest bundle.Bundle) error {
	if err := errors.Join(h.Remove(), os.MkdirAll(string(h), 0o700)); err != nil {
		return err
	}
	if err := os.Link(root, h.Root()); err != nil {
		return err
	}
	return h.SetGuest(guest)
}

// SetGuest chooses the bundle for the next boot. Saved memory belongs to the
// bundle that it was booted from, so drop that first.
func (h Home) SetGuest(guest bundle.Bundle) error {
	return linkAll(h.guestDir(), guest.Dir, append(bundle.Files(), bundle.ManifestFile))
}

func linkAll(dst, src string, names []string) error {
	if err := errors.Join(os.RemoveAll(dst), os.Mkdir(dst, 0o700)); err != nil {
		return err
	}
	for _, name := range names {
		if err := os.Link(filepath.Join(src, name), filepath.Join(dst, name)); err != nil {
			return err
		}
	}
	return nil
}

// Create replaces the Home with one whose disk is empty.
func (h Home) Create(ctx context.Context, root string, guest bundle.Bundle, diskMiB int) error {
	if err := h.start(root, guest); err != nil {
		return err
	}
	disk, err := sparse.Create(h.Disk(), int64(diskMiB)<<20, 0o600)
	if err != nil {
		return err
	}
	defer disk.Close()
	// Everything is spelled out, so that the host's mke2fs.conf has no say.
	out, err := exec.CommandContext(ctx, "mke2fs", "-q", "-F", "-t", "ext4", "-b", "4096", "-I", "256", "-i", "8192", "-m", "1",
		"-O", "none,has_journal,ext_attr,dir_index,filetype,extent,64bit,flex_bg,meta_bg,sparse_super,large_file,huge_file,dir_nlink,extra_isize,metadata_csum",
		"-E", "lazy_itable_init=1,lazy_journal_init=1,nodiscard", h.Disk()).CombinedOutput()
	if err != nil {
		return fmt.Errorf("format the disk: %w: %s", err, bytes.TrimSpace(out))
	}
	return nil
}

// GrowDisk makes the disk at least a size. The guest takes up the room at its next boot.
func (h Home) GrowDisk(mib int) error {
	info, err := os.Stat(h.Disk())
	if err != nil || info.Size() >= int64(mib)<<20 {
		return err
	}
	return os.Truncate(h.Disk(), int64(mib)<<20)
}

// DropMemory removes all saved state but the disk.
func (h Home) DropMemory() error {
	return errors.Join(h.Abandon(), os.RemoveAll(h.savedDir()))
}
