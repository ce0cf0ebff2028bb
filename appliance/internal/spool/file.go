package spool

import (
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"

	"golang.org/x/sys/unix"

	"github.com/ingle-sh/ingle/appliance/internal/atomicfile"
	"github.com/ingle-sh/ingle/appliance/internal/store"
)

const (
	// A file has one batch. Its name has the batch's number and the version of the format.
	nameFormat = "%016d.v%d.json"
	version    = 1
	// blockBytes is the least that a file takes.
	blockBytes = 4 << 10
	// spareDiskBytes are left to sandboxes.
	spareDiskBytes = 16 << 20
)

var errDamaged = errors.New("a file of the spool is damaged or gone")

// file is a batch that waits.
type file struct {
	number int64
	path   string
	bytes  int64
	// unsaved is set, in place of path, if the disk did not take it.
	unsaved *store.Batch
}

func blocks(size int64) int64 { return (size + blockBytes - 1) / blockBytes * blockBytes }

// list makes dir if it must, and returns its files, oldest first.
func list(dir string) (files []file, _ error) {
	if err := errors.Join(os.MkdirAll(dir, 0o700), atomicfile.SyncDir(filepath.Dir(dir))); err != nil {
		return nil, err
	}
	entries, err := os.ReadDir(dir)
	if err != nil {
		return nil, err
	}
	for _, entry := range entries {
		f, found := file{path: filepath.Join(dir, entry.Name())}, 0
		if strings.HasPrefix(entry.Name(), ".") {
			_ = os.Remove(f.path) // a draft, which is in nobody's way
			continue
		}
		if _, err := fmt.Sscanf(entry.Name(), nameFormat, &f.number, &found); err != nil {
			continue
		}
		if found > version {
			return nil, fmt.Errorf("%s has format version %d, and this release knows up to %d; run a newer release", f.path, found, version)
		}
		info, err := entry.Info()
		if err != nil {
			return nil, err
		}
		f.bytes = blocks(info.Size())
		files = append(files, f)
	}
	return files, nil
}

// save writes a batch to disk, if it takes no more than room.
func save(dir string, number int64, b store.Batch, room int64) (file, error) {
	data, err := json.Marshal(b)
	if err != nil {
		return file{}, err
	}
	var disk unix.Statfs_t
	if err := unix.Statfs(dir, &disk); err != nil {
		return file{}, err
	}
	f := file{number: number, path: filepath.Join(dir, fmt.Sprintf(nameFormat, number, version)), bytes: blocks(int64(len(data)))}
	if f.bytes > min(room, int64(disk.Bavail)*disk.Bsize-spareDiskBytes) {
		return file{}, errFull
	}
	if err := atomicfile.Write(f.path, data, 0o600); err != nil {
		_ = os.Remove(f.path) // it may have its name although the directory could not be synced
		return file{}, err
	}
	return f, nil
}

func (f file) load() (b store.Batch, _ error) {
	if f.unsaved != nil {
		return *f.unsaved, nil
	}
	data, err := os.ReadFile(f.path)
	if errors.Is(err, fs.ErrNotExist) || err == nil && json.Unmarshal(data, &b) != nil {
		err = errDamaged
	}
	return b, err
}

func (f file) remove() error {
	if f.unsaved != nil {
		return nil
	}
	if err := os.Remove(f.path); err != nil && !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	return atomicfile.SyncDir(filepath.Dir(f.path))
}
