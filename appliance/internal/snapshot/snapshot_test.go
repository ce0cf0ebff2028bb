package snapshot

import (
	"bytes"
	"context"
	"errors"
	"os"
	"path/filepath"
	"syscall"
	"testing"

	"github.com/ingle-sh/ingle/appliance/api"
	"github.com/ingle-sh/ingle/appliance/internal/sparse"
	"github.com/ingle-sh/ingle/appliance/internal/vmm"
)

var pins = Pins{VMM: vmm.Info{Name: "fake", CPU: "one"}, Size: api.Size{MemoryMiB: 4}}

func check(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// changes is a VM that has changed some pages, and then fails with err.
type changes struct {
	pages map[int64][]byte
	err   error
}

func (c changes) Dump(_ context.Context, devices, changed string) (sparse.Pages, error) {
	file, err := sparse.Create(changed, int64(pins.Size.MemoryMiB)<<20, 0o600)
	if err != nil {
		return nil, err
	}
	defer file.Close()
	memory := &sparse.Recorder{File: file}
	err = os.WriteFile(devices, []byte("devices"), 0o600)
	for offset, page := range c.pages {
		if err == nil {
			_, err = memory.WriteAt(page, offset)
		}
	}
	return memory.Written, errors.Join(err, c.err)
}

func saved(t *testing.T, saves ...changes) Home {
	t.Helper()
	h := Home(t.TempDir())
	check(t, os.WriteFile(h.Disk(), []byte("disk"), 0o600))
	for _, vm := range saves {
		check(t, errors.Join(h.Stage(t.Context(), vm, pins), h.Publish()))
	}
	return h
}

// reboot makes Load hash the files again.
func reboot(t *testing.T, h Home) { check(t, os.Remove(filepath.Join(h.savedDir(), stampsFile))) }

func TestSavesAddUp(t *testing.T) {
	const straddling = 2*chunkBytes - 2
	h := saved(t,
		changes{pages: map[int64][]byte{0: []byte("first"), straddling: []byte("kept"), 3 * chunkBytes: []byte("gone")}},
		changes{pages: map[int64][]byte{0: []byte("again"), 3 * chunkBytes: make([]byte, 4)}})
	want := make([]byte, 4*chunkBytes)
	copy(want, "again")
	copy(want[straddling:], "kept")
	if got, err := os.ReadFile(h.Saved().Memory); err != nil || !bytes.Equal(got, want) {
		t.Errorf("the memory is wrong: %v", err)
	}
	reboot(t, h)
	if m, err := h.Load(pins.VMM); err != nil || len(m.Memory.SHA256) != 3 {
		t.Errorf("got %+v, %v", m, err)
	}
}

func TestAFailedSaveLeavesTheLastOne(t *testing.T) {
	h := saved(t, changes{pages: map[int64][]byte{0: []byte("good")}})
	vm := changes{pages: map[int64][]byte{0: []byte("half")}, err: syscall.ENOSPC}
	if err := h.Stage(t.Context(), vm, pins); err == nil || h.Staged() {
		t.Errorf("got %v, staged %v", err, h.Staged())
	}
	check(t, h.Abandon())
	reboot(t, h)
	_, err := h.Load(pins.VMM)
	check(t, err)
}

func TestADiskThatCannotBeCheckedIsNotCopied(t *testing.T) {
	h := saved(t, changes{})
	if hasMemory, err := h.Check(vmm.Info{Name: "other"}); hasMemory || err != nil {
		t.Errorf("memory from another VMM gave %v, %v", hasMemory, err)
	}
	check(t, os.Remove(filepath.Join(h.savedDir(), manifestFile)))
	if _, err := h.Next().Copy(h, pins.VMM); !errors.Is(err, ErrBadDisk) {
		t.Errorf("a state with no manifest gave %v", err)
	}
}

func TestLoadTellsWhatIsWrong(t *testing.T) {
	overwrite := func(name, content string) func(Home) error {
		return func(h Home) error {
			return errors.Join(os.Remove(h.path(name)), os.WriteFile(h.path(name), []byte(content), 0o600))
		}
	}
	for name, c := range map[string]struct {
		damage func(Home) error
		on     vmm.Info
		want   error
	}{
		"disk":         {overwrite("disk.img", "other disk"), pins.VMM, ErrBadDisk},
		"no disk":      {func(h Home) error { return os.Remove(h.Disk()) }, pins.VMM, ErrBadDisk},
		"memory":       {overwrite("saved/memory", ""), pins.VMM, ErrBadMemory},
		"state":        {overwrite("saved/state", "other devices"), pins.VMM, ErrBadMemory},
		"manifest":     {overwrite("saved/manifest.json", `{"format":1,`), pins.VMM, ErrBadMemory},
		"no memory":    {Home.DropMemory, pins.VMM, ErrBadMemory},
		"newer format": {overwrite("saved/manifest.json", `{"format":2,"memory":"?"}`), pins.VMM, ErrNewerFormat},
		"another CPU":  {Home.Abandon, vmm.Info{Name: "fake", CPU: "two"}, ErrBadMemory},
		"another VMM":  {Home.Abandon, vmm.Info{Name: "other", CPU: "one"}, ErrBadMemory},
	} {
		h := saved(t, changes{})
		check(t, c.damage(h))
		if _, err := h.Load(c.on); !errors.Is(err, c.want) {
			t.Errorf("%s: got %v, want %v", name, err, c.want)
		}
	}
}
