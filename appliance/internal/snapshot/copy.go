package snapshot

import (
	"context"
	"errors"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"time"

	"github.com/ingle-sh/ingle/appliance/internal/atomicfile"
	"github.com/ingle-sh/ingle/appliance/internal/sparse"
	"github.com/ingle-sh/ingle/appliance/internal/vmm"
)

const nextSuffix = ".next"

// Next is where a Home's replacement is made, and where a Home waits to be removed.
func (h Home) Next() Home { return h + nextSuffix }

// Promote replaces the Home with its Next, if there is one. It can be repeated after a crash.
func (h Home) Promote() error {
	if _, err := os.Stat(string(h.Next())); errors.Is(err, fs.ErrNotExist) {
		return nil
	}
	if err := h.Remove(); err != nil {
		return err
	}
	return atomicfile.Rename(string(h.Next()), string(h))
}

// Retire moves the Home to its Next, from where Promote can bring it back.
func (h Home) Retire() error {
	if err := atomicfile.Rename(string(h), string(h.Next())); !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	return nil
}

// WithNext returns the names of the Homes in dir that have a Next.
func WithNext(dir string) ([]string, error) {
	entries, err := os.ReadDir(dir)
	var names []string
	for _, entry := range entries {
		if name, ok := strings.CutSuffix(entry.Name(), nextSuffix); ok {
			names = append(names, name)
		}
	}
	return names, err
}

// Clone replaces the Home with a copy of another that Load has accepted. They
// share the saved memory. It is durable only after Sync.
func (h Home) Clone(src Home) error {
	if err := h.startFrom(src); err != nil {
		return err
	}
	if err := linkAll(h.savedDir(), src.savedDir(), []string{manifestFile, stateFile, memoryFile}); err != nil {
		return err
	}
	// Without it, the next save only reads more.
	_ = os.Link(filepath.Join(src.savedDir(), diskRefFile), filepath.Join(h.savedDir(), diskRefFile))
	disk, err := sparse.Clone(h.Disk(), src.Disk(), 0o600)
	if err != nil {
		return err
	}
	return errors.Join(disk.Close(), h.trust(h.savedDir()))
}

// Sync makes a new Home durable.
func (h Home) Sync() error {
	return atomicfile.SyncAll(h.Disk(), h.savedDir(), h.guestDir(), string(h), h.Dir())
}

// SyncName is Sync for a Home that has only been renamed since.
func (h Home) SyncName() error { return atomicfile.SyncDir(h.Dir()) }

// Copy replaces the Home with as much of another's saved state as a VMM can
// use, and reports whether that includes the memory. It fails with ErrBadDisk.
func (h Home) Copy(src Home, on vmm.Info) (hasMemory bool, err error) {
	if hasMemory, err = src.Check(on); err != nil {
		return false, err
	}
	if hasMemory {
		if err := h.Clone(src); err != nil {
			return true, err
		}
		return true, h.Sync()
	}
	return false, h.CopyDisk(src)
}

// CopyDisk replaces the Home with a copy of another's disk, which nothing is
// writing. It has checksums and no memory.
func (h Home) CopyDisk(src Home) error {
	return h.capture(src, "", Pins{}, func(io.Writer, io.WriterAt) error { return h.copyDisk(src) })
}

// Capture replaces the Home with the state of the VM that runs from src. The
// VM is frozen only while its changed pages and its disk are copied. After an
// error it may still be.
func (h Home) Capture(ctx context.Context, src Home, vm vmm.VM, pins Pins) error {
	return h.capture(src, src.savedDir(), pins, func(state io.Writer, memory io.WriterAt) error {
		if err := vm.Freeze(ctx); err != nil {
			return err
		}
		if err := vm.Save(ctx, state, memory); err != nil {
			return err
		}
		return errors.Join(h.copyDisk(src), vm.Run(ctx))
	})
}

// capture adds what save writes to the saved state in base, if there is one.
func (h Home) capture(src Home, base string, pins Pins, save func(state io.Writer, memory io.WriterAt) error) error {
	if err := h.startFrom(src); err != nil {
		return err
	}
	if err := h.startStaging(); err != nil {
		return err
	}
	m := &Manifest{Format: Format, SavedAt: time.Now().UTC(), Pins: pins, ChunkBytes: chunkBytes}
	memory, err := copyMemory(h.staged(memoryFile), base, int64(pins.Size.MemoryMiB)<<20)
	if err != nil {
		return err
	}
	if err := h.writeMemory(m, memory, func(state io.Writer) error { return save(state, memory) }); err != nil {
		return err
	}
	if m.Disk, err = h.describeDisk(base); err != nil {
		return err
	}
	if err := h.writeManifest(m); err != nil {
		return err
	}
	return errors.Join(h.Publish(), h.Sync())
}

func (h Home) startFrom(src Home) error {
	guest, err := src.Guest()
	if err != nil {
		return err
	}
	return h.start(src.Root(), guest)
}

func (h Home) copyDisk(src Home) error {
	disk, err := sparse.Clone(h.Disk(), src.Disk(), 0o600)
	if err != nil {
		return err
	}
	return disk.Close()
}

// StoredBytes returns what the disk and the saved memory take, shared data included.
func (h Home) StoredBytes() (total int64) {
	for _, path := range []string{h.Disk(), h.Saved().Memory, h.staged(changesFile)} {
		if info, err := os.Stat(path); err == nil {
			total += 512 * info.Sys().(*syscall.Stat_t).Blocks
		}
	}
	return total
}
