package snapshot

import (
	"os"
	"path/filepath"

	"github.com/ingle-sh/ingle/appliance/internal/sparse"
)

// describeDisk syncs and hashes the disk for the staged state. Where the file system
// has reflinks, each saved state keeps one of its disk, so that only what has
// changed since the one in base is read.
func (h Home) describeDisk(base string) (Chunks, error) {
	disk, err := os.Open(h.Disk())
	if err != nil {
		return Chunks{}, err
	}
	defer disk.Close()
	if err := disk.Sync(); err != nil {
		return Chunks{}, err
	}
	sparse.Reflink(h.staged(diskRefFile), disk)
	if chunks, err := describeChanges(disk, base); err == nil {
		return chunks, nil
	}
	return describe(disk)
}

func describeChanges(disk *os.File, base string) (Chunks, error) {
	if base == "" {
		return Chunks{}, os.ErrNotExist
	}
	earlier, err := os.Open(filepath.Join(base, diskRefFile))
	if err != nil {
		return Chunks{}, err
	}
	defer earlier.Close()
	manifest, err := readManifest(base)
	if err != nil {
		return Chunks{}, err
	}
	// The size is the same: growing a disk takes a boot, which drops the base.
	changed := chunkSet{}
	if err := sparse.Differences(disk, earlier, changed.add); err != nil {
		return Chunks{}, err
	}
	return manifest.Disk, manifest.Disk.rehash(disk, changed)
}
