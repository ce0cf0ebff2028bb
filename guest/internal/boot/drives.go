package boot

import (
	"bytes"
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"log"
	"net/url"
	"os"
	"path/filepath"
	"slices"
	"unsafe"

	"golang.org/x/sys/unix"

	"github.com/ingle-sh/ingle/guest/internal/tree"
	"github.com/ingle-sh/ingle/guest/protocol"
)

// The layout of a sandbox's disk: the overlay's "upper" and "work", and under
// "persistent" one directory for each persistent path, named by its escaped path.
const (
	diskFormat     = "1\n"
	diskFormatFile = diskDir + "/format"
	persistentDir  = diskDir + "/persistent"
)

// containerStorage is kept off the overlay, on which overlays cannot be stacked.
var containerStorage = []string{"/var/lib/docker", "/var/lib/containerd", "/var/lib/containers"}

// drive is a block device that holds ext4.
type drive struct {
	path       string
	readOnly   bool
	label      string
	blocks     uint64 // of the file system
	roomBlocks uint64 // that the device could hold
}

func inspect(path string) (drive, error) {
	f, err := os.Open(path)
	if err != nil {
		return drive{}, err
	}
	defer f.Close()
	super := make([]byte, 1024)
	if _, err := f.ReadAt(super, 1024); err != nil {
		return drive{}, err
	}
	size, err := f.Seek(0, io.SeekEnd)
	if err != nil {
		return drive{}, err
	}
	readOnly, err := unix.IoctlGetUint32(int(f.Fd()), unix.BLKROGET)
	return drive{
		path:       path,
		readOnly:   readOnly != 0,
		label:      string(bytes.TrimRight(super[0x78:0x88], "\x00")),
		blocks:     uint64(binary.LittleEndian.Uint32(super[0x04:])),
		roomBlocks: uint64(size) >> (10 + binary.LittleEndian.Uint32(super[0x18:])),
	}, err
}

// mountDrives tells the drives apart by content, since VMMs order them differently.
func mountDrives() error {
	if err := os.Mkdir(stateDir, 0o700); err != nil {
		return err
	}
	for _, path := range []string{"/dev/vda", "/dev/vdb", "/dev/vdc"} {
		d, err := inspect(path)
		switch {
		case err != nil:
		case !d.readOnly:
			err = mountDisk(d)
		case d.label == protocol.ModulesLabel:
			err = mountPoint{path, ModulesDir, "ext4", unix.MS_RDONLY, ""}.mount()
		default:
			err = mountPoint{path, lowerDir, "ext4", unix.MS_RDONLY, ""}.mount()
		}
		if err != nil {
			return err
		}
	}
	return nil
}

func mountDisk(d drive) error {
	// The disk is a sparse file, so its inode tables are zero already.
	if err := (mountPoint{d.path, diskDir, "ext4", 0, "noinit_itable"}).mount(); err != nil {
		return err
	}
	switch format, err := os.ReadFile(diskFormatFile); {
	case errors.Is(err, fs.ErrNotExist) || err == nil && len(format) == 0:
		if err := os.WriteFile(diskFormatFile, []byte(diskFormat), 0o644); err != nil {
			return err
		}
	case err != nil:
		return err
	case string(format) != diskFormat:
		return fmt.Errorf("the disk has format %q, which this guest does not know", format)
	}
	if d.blocks < d.roomBlocks {
		// A disk that cannot grow is still better than no boot.
		if err := grow(d.roomBlocks); err != nil {
			log.Printf("grow the disk: %v", err)
		}
	}
	return nil
}

// grow resizes in the guest, so that the host never parses a guest's file system.
func grow(blocks uint64) error {
	const ext4ResizeFS = 0x40086610
	dir, err := os.Open(diskDir)
	if err != nil {
		return err
	}
	defer dir.Close()
	if _, _, errno := unix.Syscall(unix.SYS_IOCTL, dir.Fd(), ext4ResizeFS, uintptr(unsafe.Pointer(&blocks))); errno != 0 {
		return errno
	}
	return nil
}

// mountPersistent puts plain directories of the disk over the persistent
// paths, seeding each from the image the first time.
func mountPersistent(config protocol.Boot) error {
	if config.Build {
		return nil
	}
	// A move can add a path around an earlier one, which is then mounted inside it.
	for _, path := range slices.Sorted(slices.Values(config.PersistentPaths)) {
		if err := persist(path); err != nil {
			return fmt.Errorf("persistent path %s: %w", path, err)
		}
	}

	// A guest that has put something else in these places still boots.
	var name unix.Utsname
	err := unix.Uname(&name)
	if err == nil {
		modules := "/lib/modules/" + unix.ByteSliceToString(name.Release[:])
		err = mountPoint{ModulesDir, modules, "", unix.MS_BIND, ""}.mount()
	}
	for _, path := range containerStorage {
		covered := slices.ContainsFunc(config.PersistentPaths, func(parent string) bool {
			rel, err := filepath.Rel(parent, path)
			return err == nil && filepath.IsLocal(rel)
		})
		if !covered || hasKept(path) && !slices.Contains(config.PersistentPaths, path) {
			err = errors.Join(err, persist(path))
		}
	}
	if err != nil {
		log.Print(err)
	}
	return nil
}

func keptDir(path string) string { return filepath.Join(persistentDir, url.PathEscape(path)) }

func hasKept(path string) bool {
	_, err := os.Stat(keptDir(path))
	return !errors.Is(err, fs.ErrNotExist)
}

func persist(path string) error {
	if err := os.MkdirAll(path, 0o755); err != nil {
		return err
	}
	if !hasKept(path) {
		if err := seed(path, keptDir(path)); err != nil {
			return err
		}
	}
	return mountPoint{keptDir(path), path, "", unix.MS_BIND, ""}.mount()
}

func seed(path, kept string) error {
	source, err := filepath.EvalSymlinks(path)
	if err != nil {
		return err
	}
	partial := filepath.Join(persistentDir, "partial")
	if err := errors.Join(os.RemoveAll(partial), os.MkdirAll(persistentDir, 0o755)); err != nil {
		return err
	}
	if err := tree.Copy(source, partial); err != nil {
		return err
	}
	// Its name must not reach the disk before its content.
	unix.Sync()
	return os.Rename(partial, kept)
}
