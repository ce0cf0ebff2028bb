package snapshot

import (
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"syscall"

	"github.com/ingle-sh/ingle/appliance/internal/atomicfile"
	"github.com/ingle-sh/ingle/appliance/internal/sparse"
)

// writeMemory has save write the staged state and memory, and then describes them in m and closes them.
func (h Home) writeMemory(m *Manifest, memory *memoryImage, save func(state io.Writer) error) error {
	defer memory.file.Close()
	state, err := sparse.Create(h.staged(stateFile), 0, 0o444)
	if err != nil {
		return err
	}
	defer state.Close()
	if err := save(state); err != nil {
		return err
	}
	m.Memory = memory.chunks
	if err := m.Memory.rehash(memory.file, memory.changed); err != nil {
		return err
	}
	if m.State, err = describe(state); err != nil {
		return err
	}
	return errors.Join(memory.file.Sync(), state.Sync())
}

// writeManifest completes the staged state.
func (h Home) writeManifest(m *Manifest) error {
	if m.Memory.Size >= 0 && m.Disk.Size >= 0 {
		if err := h.trust(h.stagingDir()); err != nil {
			return err
		}
	}
	encoded, err := json.Marshal(m)
	if err != nil {
		return err
	}
	if err := atomicfile.Write(h.staged(manifestFile), encoded, 0o400); err != nil {
		return err
	}
	return atomicfile.SyncDir(string(h))
}

// memoryImage is the memory that a VM started with, taking the VM's changes.
type memoryImage struct {
	file    *os.File
	chunks  Chunks // of the memory that the VM started with
	changed chunkSet
}

// copyMemory starts from a copy of the saved state's memory in baseDir, or from zeros if there is no such directory.
func copyMemory(path, baseDir string, size int64) (*memoryImage, error) {
	image := &memoryImage{changed: chunkSet{}}
	if _, err := os.Stat(baseDir); errors.Is(err, fs.ErrNotExist) {
		image.chunks = Chunks{Size: size, SHA256: map[int64]string{}}
		image.file, err = sparse.Create(path, size, 0o444)
		return image, err
	}
	base, err := readManifest(baseDir)
	if err != nil {
		return nil, err
	}
	image.chunks = base.Memory
	image.file, err = sparse.Clone(path, filepath.Join(baseDir, memoryFile), 0o444)
	return image, err
}

// takeMemory is copyMemory for a base that is spent, and must exist if it is
// named. If nothing shares that, it is written in place: the changes are
// durable, and can be written over it any number of times.
func takeMemory(path, baseDir string, size int64) (*memoryImage, error) {
	if baseDir == "" {
		return copyMemory(path, "", size)
	}
	from := filepath.Join(baseDir, memoryFile)
	info, err := os.Stat(from)
	if err != nil {
		return nil, err
	}
	if info.Sys().(*syscall.Stat_t).Nlink > 1 {
		return copyMemory(path, baseDir, size)
	}
	base, err := readManifest(baseDir)
	if err == nil {
		err = os.Link(from, path)
	}
	if err != nil {
		return nil, err
	}
	file, err := os.OpenFile(path, os.O_RDWR, 0)
	return &memoryImage{file: file, chunks: base.Memory, changed: chunkSet{}}, err
}

func (m *memoryImage) WriteAt(p []byte, offset int64) (int, error) {
	if offset < 0 || offset+int64(len(p)) > m.chunks.Size {
		return 0, fmt.Errorf("%w: a page at offset %d is outside the guest's memory", ErrBadMemory, offset)
	}
	m.changed.add(offset, int64(len(p)))
	return m.file.WriteAt(p, offset)
}
