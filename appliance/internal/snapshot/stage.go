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

	"golang.org/x/sys/unix"

	"github.com/ingle-sh/ingle/appliance/internal/atomicfile"
	"github.com/ingle-sh/ingle/appliance/internal/sparse"
	"github.com/ingle-sh/ingle/appliance/internal/vmm"
)

// A pause has two halves. Stage makes durable only what has changed, at a cost
// that follows neither the guest's size nor its disk's. Publish then merges and
// hashes, and whatever reads a saved state publishes it first.

// Files that Stage leaves for Publish.
const (
	draftFile   = "draft.json"
	devicesFile = "devices"
	changesFile = "changes"
)

// linksWhileRunning are those of a saved memory that only its Home and its VM have.
const linksWhileRunning = 2

// Dumper is a frozen VM.
type Dumper interface {
	Dump(ctx context.Context, devices, changes string) (sparse.Pages, error)
}

// draft stands in for a manifest until there is one.
type draft struct {
	Format  int       `json:"format"`
	SavedAt time.Time `json:"saved_at"`
	Pins
	// HasBase is false for a guest that was booted.
	HasBase bool `json:"has_base"`
	// Changed are the pages that count in changesFile.
	Changed sparse.Pages `json:"changed"`
	// These keep Publish from giving a checksum to what has been changed since.
	Disk    stamp `json:"disk"`
	Devices stamp `json:"devices"`
	Changes stamp `json:"changes"`
}

// stamp changes when a file is written. It is zero for one that is missing.
type stamp struct {
	Size     int64 `json:"size"`
	Modified int64 `json:"modified"`
}

func stampOf(path string) stamp {
	info, err := os.Stat(path)
	if err != nil {
		return stamp{}
	}
	return stamp{info.Size(), info.ModTime().UnixNano()}
}

func (h Home) staged(name string) string { return filepath.Join(h.stagingDir(), name) }

func (h Home) startStaging() error {
	return errors.Join(os.RemoveAll(h.stagingDir()), os.Mkdir(h.stagingDir(), 0o700))
}

// Stage durably writes a frozen VM's state beside the one that it was restored
// from. Follow it with Abandon if the VM is to run on, and else with Publish.
func (h Home) Stage(ctx context.Context, vm Dumper, pins Pins) (err error) {
	d := draft{Format: Format, SavedAt: time.Now().UTC(), Pins: pins}
	if _, err := os.Stat(h.savedDir()); !errors.Is(err, fs.ErrNotExist) {
		// While the VM lives, a base that is of no use need not cost it its processes.
		_, noManifest := readManifest(h.savedDir())
		_, noMemory := os.Stat(h.Saved().Memory)
		if err := errors.Join(noManifest, noMemory); err != nil {
			return err
		}
		d.HasBase = true
	}
	if err := h.startStaging(); err != nil {
		return err
	}
	devices, changes := h.staged(devicesFile), h.staged(changesFile)
	if d.Changed, err = vm.Dump(ctx, devices, changes); err != nil {
		return err
	}
	if err := h.checkRoomToMerge(linksWhileRunning); err != nil {
		return err
	}
	if err := atomicfile.SyncAll(devices, changes, h.Disk(), h.stagingDir(), string(h)); err != nil {
		return err
	}
	d.Disk, d.Devices, d.Changes = stampOf(h.Disk()), stampOf(devices), stampOf(changes)
	encoded, err := json.Marshal(d)
	if err != nil {
		return err
	}
	// A draft that is torn does not decode, and so counts as missing.
	if err := os.WriteFile(h.staged(draftFile), encoded, 0o400); err != nil {
		return err
	}
	return atomicfile.SyncAll(h.staged(draftFile), h.stagingDir())
}

func (h Home) readDraft() (d draft, err error) {
	encoded, err := os.ReadFile(h.staged(draftFile))
	if err != nil {
		return d, err
	}
	switch err = json.Unmarshal(encoded, &d); {
	case d.Format > Format:
		return d, newerFormat(d.Format)
	case err != nil:
		return d, errors.Join(fs.ErrNotExist, err)
	}
	return d, nil
}

// checkRoomToMerge keeps a merge from filling the disk. The base is shared if it has more links than its own.
func (h Home) checkRoomToMerge(own uint64) error {
	var disk unix.Statfs_t
	if err := unix.Statfs(string(h), &disk); err != nil {
		return &fs.PathError{Op: "statfs", Path: string(h), Err: err}
	}
	var changes, base unix.Stat_t
	_, _ = unix.Stat(h.staged(changesFile), &changes), unix.Stat(h.Saved().Memory, &base) // what is missing takes no room
	free, needed := int64(disk.Bfree)*disk.Bsize, 512*changes.Blocks
	if whole := needed + 512*base.Blocks; free < whole && base.Nlink > own && !sparse.HasReflinks(string(h)) {
		needed = whole
	}
	if free < needed {
		return fmt.Errorf("%w: the memory takes %d MiB more, and %d are free", unix.ENOSPC, needed>>20+1, free>>20)
	}
	return nil
}

// Abandon durably removes what Stage wrote, so that the guest can run on.
func (h Home) Abandon() error {
	if _, err := os.Stat(h.stagingDir()); errors.Is(err, fs.ErrNotExist) {
		return nil
	}
	return errors.Join(os.RemoveAll(h.stagingDir()), atomicfile.SyncDir(string(h)))
}

// Staged reports whether Stage has finished and its result awaits Publish.
func (h Home) Staged() bool {
	if h.sealed() {
		return true
	}
	_, err := h.readDraft()
	return !errors.Is(err, fs.ErrNotExist)
}

func (h Home) sealed() bool {
	_, err := os.Stat(h.staged(manifestFile))
	return err == nil
}

// Publish makes what Stage wrote, if anything, the saved state. The VMM must
// have ended. It can be repeated after an error or a crash.
func (h Home) Publish() error {
	if !h.Staged() {
		return nil
	}
	if !h.sealed() {
		if err := h.seal(); err != nil {
			return err
		}
	}
	for _, path := range []string{h.staged(draftFile), h.staged(devicesFile), h.staged(changesFile), h.savedDir()} {
		if err := os.RemoveAll(path); err != nil {
			return err
		}
	}
	return atomicfile.Rename(h.stagingDir(), h.savedDir())
}

// Manifest returns that of the newest saved state, and checks nothing against it.
// It is never that of the base of a save that has lost its draft.
func (h Home) Manifest() (*Manifest, error) {
	if err := h.Publish(); err != nil {
		return nil, fmt.Errorf("merge the saved memory: %w", err)
	}
	if _, err := os.Stat(h.stagingDir()); err == nil {
		return nil, errNoManifest
	} else if !errors.Is(err, fs.ErrNotExist) {
		return nil, err
	}
	m, err := readManifest(h.savedDir())
	return m, missingIs(errNoManifest, err)
}

// seal makes a whole saved state of a draft. What is damaged gets checksums that it cannot match.
func (h Home) seal() error {
	d, err := h.readDraft()
	if err == nil {
		err = errors.Join(h.unseal(), h.checkRoomToMerge(1))
	}
	if err != nil {
		return err
	}
	m, base := &Manifest{Format: Format, SavedAt: d.SavedAt, Pins: d.Pins, ChunkBytes: chunkBytes}, ""
	if d.HasBase {
		base = h.savedDir()
	}
	if err = h.merge(d, base, m); errors.Is(err, ErrBadMemory) {
		m.State, m.Memory, err = unmatchable, unmatchable, nil
	}
	if m.Disk = unmatchable; err == nil && stampOf(h.Disk()) == d.Disk {
		m.Disk, err = h.describeDisk(base)
	}
	if err == nil {
		err = h.writeManifest(m)
	}
	if err != nil && !h.sealed() {
		return errors.Join(err, h.unseal())
	}
	return err
}

// unseal removes what a seal that did not finish has left.
func (h Home) unseal() error {
	entries, err := os.ReadDir(h.stagingDir())
	for _, entry := range entries {
		if name := entry.Name(); name != draftFile && name != devicesFile && name != changesFile {
			err = errors.Join(err, os.Remove(h.staged(name)))
		}
	}
	return err
}

// merge copies what the VMM wrote, so that no file that it has had open is published.
func (h Home) merge(d draft, base string, m *Manifest) error {
	if d.Devices.Size > vmm.MaxStateBytes || stampOf(h.staged(devicesFile)) != d.Devices || stampOf(h.staged(changesFile)) != d.Changes {
		return ErrBadMemory
	}
	memory, err := takeMemory(h.staged(memoryFile), base, int64(d.Size.MemoryMiB)<<20)
	if err != nil {
		return missingIs(ErrBadMemory, err)
	}
	return h.writeMemory(m, memory, func(state io.Writer) error {
		devices, err := os.ReadFile(h.staged(devicesFile))
		if err != nil {
			return err
		}
		changes, err := os.Open(h.staged(changesFile))
		if err != nil {
			return err
		}
		defer changes.Close()
		_, err = state.Write(devices)
		if err = errors.Join(err, d.Changed.Copy(memory, changes)); errors.Is(err, io.EOF) {
			return ErrBadMemory
		}
		return err
	})
}
