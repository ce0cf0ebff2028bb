package snapshot

import (
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"syscall"

	"github.com/ingle-sh/ingle/appliance/internal/vmm"
)

var (
	// ErrBadMemory means that the saved memory is of no use. The disk may be.
	ErrBadMemory = errors.New("the saved memory cannot be restored")
	// errNoManifest means that nothing of a saved state can be checked.
	errNoManifest = fmt.Errorf("%w: its manifest is missing or damaged", ErrBadMemory)
	// ErrBadDisk means that the disk is not the one that was saved.
	ErrBadDisk = errors.New("the disk does not match its checksum")
)

// Saved returns the files for a VMM to restore.
func (h Home) Saved() *vmm.Saved {
	return &vmm.Saved{State: filepath.Join(h.savedDir(), stateFile), Memory: filepath.Join(h.savedDir(), memoryFile)}
}

// Load returns the manifest of a saved state that a VMM can try to restore. It
// hashes the files only if they have changed, or the host has rebooted, since
// they were last known to be good.
func (h Home) Load(on vmm.Info) (*Manifest, error) {
	m, err := h.Manifest()
	if err != nil {
		return nil, err
	}
	if dir := h.savedDir(); !h.trusted(dir) {
		if err := verify(h.Disk(), m.Disk, ErrBadDisk); err != nil {
			return nil, err
		}
		saved := h.Saved()
		if err := errors.Join(verify(saved.State, m.State, ErrBadMemory), verify(saved.Memory, m.Memory, ErrBadMemory)); err != nil {
			return nil, err
		}
		_ = h.trust(dir) // without the note they are only hashed again
	}
	if m.Memory.Size == 0 {
		return nil, fmt.Errorf("%w: its source had none that could be used", ErrBadMemory)
	}
	if m.VMM.Name != on.Name || m.VMM.CPU != on.CPU {
		return nil, fmt.Errorf("%w: it was saved by %s on CPU %q, and this is %s on CPU %q", ErrBadMemory, m.VMM.Name, m.VMM.CPU, on.Name, on.CPU)
	}
	return m, nil
}

// Check is Load for a state that is to be copied. It fails with ErrBadDisk
// unless the disk is known to be good, and reports whether the memory is.
func (h Home) Check(on vmm.Info) (hasMemory bool, err error) {
	switch _, err = h.Load(on); {
	case errors.Is(err, errNoManifest):
		return false, fmt.Errorf("%w: the manifest is missing or damaged", ErrBadDisk)
	case errors.Is(err, ErrBadMemory):
		return false, nil
	}
	return err == nil, err
}

func missingIs(kind, err error) error {
	if errors.Is(err, fs.ErrNotExist) {
		return fmt.Errorf("%w: %w", kind, err)
	}
	return err
}

func verify(path string, want Chunks, kind error) error {
	f, err := os.Open(path)
	if err != nil {
		return missingIs(kind, err)
	}
	defer f.Close()
	got, err := describe(f)
	if err == nil && (got.Size != want.Size || !maps.Equal(got.SHA256, want.SHA256)) {
		err = fmt.Errorf("%w: %s has changed since it was saved", kind, filepath.Base(path))
	}
	return err
}

// stamps returns text that changes when a file is written or replaced, or the host reboots.
func (h Home) stamps(dir string) (string, error) {
	boot, err := vmm.HostBootID()
	if err != nil {
		return "", err
	}
	stamps := []any{boot}
	for _, path := range []string{filepath.Join(dir, stateFile), filepath.Join(dir, memoryFile), h.Disk()} {
		info, err := os.Stat(path)
		if err != nil {
			return "", err
		}
		stamps = append(stamps, info.Sys().(*syscall.Stat_t).Ino, info.Size(), info.ModTime().UnixNano())
	}
	encoded, err := json.Marshal(stamps)
	return string(encoded), err
}

// trust notes that the files match the manifest as they are now.
func (h Home) trust(dir string) error {
	stamps, err := h.stamps(dir)
	if err != nil {
		return err
	}
	return os.WriteFile(filepath.Join(dir, stampsFile), []byte(stamps), 0o600)
}

func (h Home) trusted(dir string) bool {
	noted, err1 := os.ReadFile(filepath.Join(dir, stampsFile))
	stamps, err2 := h.stamps(dir)
	return err1 == nil && err2 == nil && string(noted) == stamps
}
