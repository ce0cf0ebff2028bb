package snapshot

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"time"

	"github.com/ingle-sh/ingle/appliance/internal/atomicfile"
	"github.com/ingle-sh/ingle/appliance/internal/sparse"
)

// Saver is a frozen VM.
type Saver interface {
	Save(ctx context.Context, state io.Writer, memory io.WriterAt) error
}

// Stage durably writes a frozen VM's state beside the one that it was restored
// from. Follow it with Abandon if the VM is to run on, and else with Publish.
func (h Home) Stage(ctx context.Context, vm Saver, pins Pins) error {
	return h.stage(ctx, h.savedDir(), vm, pins)
}

// stage adds what vm saves to the saved state in base, if there is one.
func (h Home) stage(ctx context.Context, base string, vm Saver, pins Pins) error {
	dir := h.stagingDir()
	if err := errors.Join(os.RemoveAll(dir), os.Mkdir(dir, 0o700)); err != nil {
		return err
	}
	m := Manifest{Format: Format, SavedAt: time.Now().UTC(), Pins: pins, ChunkBytes: chunkBytes}
	memory, err := startMemory(filepath.Join(dir, memoryFile), base, int64(pins.Size.MemoryMiB)<<20)
	if err != nil {
		return err
	}
	defer memory.file.Close()
	state, err := sparse.Create(filepath.Join(dir, stateFile), 0, 0o444)
	if err != nil {
		return err
	}
	defer state.Close()

	if err := vm.Save(ctx, state, memory); err != nil {
		return err
	}
	disk, err := os.Open(h.Disk())
	if err != nil {
		return err
	}
	defer disk.Close()
	m.Memory = memory.chunks
	if err := m.Memory.rehash(memory.file, memory.changed); err != nil {
		return err
	}
	if m.State, err = describe(state); err != nil {
		return err
	}
	if m.Disk, err = describeDisk(disk, base, dir); err != nil {
		return err
	}
	if err := errors.Join(memory.file.Sync(), state.Sync(), disk.Sync(), h.trust(dir)); err != nil {
		return err
	}

	encoded, err := json.Marshal(m)
	if err != nil {
		return err
	}
	if err := atomicfile.Write(filepath.Join(dir, manifestFile), encoded, 0o400); err != nil {
		return err
	}
	return atomicfile.SyncDir(string(h))
}

// memoryImage is a copy of the memory that a VM started with, taking the VM's changes.
type memoryImage struct {
	file    *os.File
	chunks  Chunks // of the memory that the VM started with
	changed chunkSet
}

func startMemory(path, baseDir string, size int64) (*memoryImage, error) {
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

func (m *memoryImage) WriteAt(p []byte, offset int64) (int, error) {
	if offset < 0 || offset+int64(len(p)) > m.chunks.Size {
		return 0, fmt.Errorf("a page at offset %d is outside the guest's memory", offset)
	}
	m.changed.add(offset, int64(len(p)))
	return m.file.WriteAt(p, offset)
}
