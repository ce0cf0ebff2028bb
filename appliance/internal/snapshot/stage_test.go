package snapshot

import (
	"bytes"
	"errors"
	"fmt"
	"os"
	"strings"
	"testing"
	"time"

	"golang.org/x/sys/unix"
)

func page(offset int64, text string) changes {
	return changes{pages: map[int64][]byte{offset: []byte(text)}}
}

// holds checks, against its checksums too, what a Home's memory has at the start of its first chunks.
func holds(t *testing.T, h Home, want ...string) {
	t.Helper()
	_, err := h.Load(pins.VMM)
	check(t, err)
	reboot(t, h)
	_, err = h.Load(pins.VMM)
	check(t, err)
	memory, err := os.ReadFile(h.Saved().Memory)
	check(t, err)
	for i, text := range want {
		if got, _, _ := bytes.Cut(memory[i*chunkBytes:], []byte{0}); string(got) != text {
			t.Errorf("chunk %d has %q, want %q", i, got, text)
		}
	}
	if entries, _ := os.ReadDir(h.savedDir()); h.Staged() || len(entries) > 5 {
		t.Errorf("staged %v, and saved %v", h.Staged(), entries)
	}
}

func TestAReaderPublishesWhatIsStaged(t *testing.T) {
	h := saved(t, page(0, "old"))
	check(t, h.Stage(t.Context(), page(chunkBytes, "new"), pins))
	if m, err := h.Manifest(); err != nil || len(m.Memory.SHA256) != 2 {
		t.Errorf("got %+v, %v", m, err)
	}
	check(t, h.Stage(t.Context(), page(2*chunkBytes, "newest"), pins))
	holds(t, h, "old", "new", "newest")
}

func TestOnlyMemoryThatNothingSharesIsMergedInPlace(t *testing.T) {
	h := saved(t, page(0, "shared"))
	fork := h.path("fork")
	check(t, os.Link(h.Saved().Memory, fork))
	check(t, h.Stage(t.Context(), page(0, "its own"), pins))
	holds(t, h, "its own")
	if forked, _ := os.ReadFile(fork); !bytes.HasPrefix(forked, []byte("shared")) {
		t.Errorf("the fork's memory now starts with %.10q", forked)
	}

	before, err := os.Stat(h.Saved().Memory)
	check(t, errors.Join(err, h.Stage(t.Context(), page(chunkBytes, "more"), pins)))
	holds(t, h, "its own", "more")
	if after, _ := os.Stat(h.Saved().Memory); !os.SameFile(before, after) {
		t.Error("memory that nothing shares was copied")
	}
}

func TestAPublishThatWasCutShortIsDoneAgain(t *testing.T) {
	for name, progress := range map[string]func(Home) error{
		"merged": func(h Home) error {
			d, err := h.readDraft()
			return errors.Join(err, h.merge(d, h.savedDir(), &Manifest{}))
		},
		"sealed":   Home.seal,
		"base cut": func(h Home) error { return errors.Join(h.seal(), os.RemoveAll(h.savedDir())) },
	} {
		t.Run(name, func(t *testing.T) {
			h := saved(t, page(0, "old"))
			check(t, errors.Join(h.Stage(t.Context(), page(chunkBytes, "new"), pins), progress(h)))
			holds(t, h, "old", "new")
		})
	}
}

func TestWhatIsDamagedBeforeItIsHashedGetsNoChecksum(t *testing.T) {
	touch := func(name string) func(Home) error {
		return func(h Home) error { return os.Chtimes(h.path(name), time.Time{}, time.Now().Add(time.Second)) }
	}
	remove := func(name string) func(Home) error { return func(h Home) error { return os.RemoveAll(h.path(name)) } }
	for name, c := range map[string]struct {
		vm     changes
		damage func(Home) error
		want   error
	}{
		"disk":        {page(0, "new"), touch("disk.img"), ErrBadDisk},
		"changes":     {page(0, "new"), touch("saved.new/changes"), ErrBadMemory},
		"no devices":  {page(0, "new"), remove("saved.new/devices"), ErrBadMemory},
		"no draft":    {page(0, "new"), remove("saved.new/draft.json"), ErrBadMemory},
		"no base":     {page(0, "new"), remove("saved"), ErrBadMemory},
		"no manifest": {page(0, "new"), remove("saved/manifest.json"), ErrBadMemory},
		"stray page":  {page(4*chunkBytes-1, "beyond"), remove("nothing"), ErrBadMemory},
	} {
		h := saved(t, page(0, "old"))
		check(t, errors.Join(h.Stage(t.Context(), c.vm, pins), c.damage(h)))
		if _, err := h.Load(pins.VMM); !errors.Is(err, c.want) || h.Staged() {
			t.Errorf("%s: got %v, want %v; staged %v", name, err, c.want, h.Staged())
		}
	}
}

func TestADraftIsWholeOrMissing(t *testing.T) {
	h := saved(t, changes{})
	check(t, h.Stage(t.Context(), changes{}, pins))
	write := func(text string) {
		check(t, errors.Join(os.Remove(h.staged(draftFile)), os.WriteFile(h.staged(draftFile), []byte(text), 0o600)))
	}
	if write(`{"format":1,"saved`); h.Staged() {
		t.Error("a torn draft counts")
	}
	if m, err := h.Manifest(); err == nil {
		t.Errorf("the state before passes for the saved one: %+v", m)
	}
	if write(`{"format":2}`); !errors.Is(h.Publish(), ErrNewerFormat) {
		t.Errorf("a newer draft gave %v", h.Publish())
	}
}

func TestAVMWhoseBaseIsOfNoUseIsNotSaved(t *testing.T) {
	for _, damage := range []func(Home) error{
		func(h Home) error { return os.Remove(h.Saved().Memory) },
		func(h Home) error { return os.Truncate(h.path("saved", manifestFile), 10) },
	} {
		h := saved(t, changes{})
		if check(t, damage(h)); h.Stage(t.Context(), changes{}, pins) == nil {
			t.Error("it was saved")
		}
	}
}

func TestAMergeDoesNotGoByHoles(t *testing.T) {
	h := saved(t, changes{pages: map[int64][]byte{0: []byte("kept"), chunkBytes: []byte("zeroed")}})
	check(t, h.Stage(t.Context(), page(chunkBytes, "\x00"), pins))
	// A copy may fill a hole, and make one of zeros.
	path := h.staged(changesFile)
	was := stampOf(path)
	check(t, errors.Join(os.WriteFile(path, make([]byte, 4096), 0), os.Truncate(path, was.Size), os.Chtimes(path, time.Time{}, time.Unix(0, was.Modified))))
	holds(t, h, "kept", "")
}

func TestAMergeThatWouldFillTheDiskIsNotBegun(t *testing.T) {
	h := Home(t.TempDir())
	check(t, unix.Mount("tmpfs", string(h), "tmpfs", 0, "size=7m"))
	defer func() { check(t, unix.Unmount(string(h), unix.MNT_DETACH)) }()
	check(t, errors.Join(os.WriteFile(h.Disk(), nil, 0o600), h.Stage(t.Context(), page(0, strings.Repeat("x", 3*chunkBytes)), pins), h.Publish()))
	check(t, errors.Join(os.Link(h.Saved().Memory, h.path("vm")), os.Link(h.Saved().Memory, h.path("fork"))))
	fill := func() { check(t, os.WriteFile(h.path("filler"), make([]byte, 2*chunkBytes), 0o600)) }

	if fill(); !errors.Is(h.Stage(t.Context(), page(0, "new"), pins), unix.ENOSPC) {
		t.Error("a save that could not be merged was staged")
	}
	check(t, errors.Join(os.Remove(h.path("filler")), h.Stage(t.Context(), page(0, "new"), pins)))
	if fill(); !strings.Contains(fmt.Sprint(h.Publish()), "the memory takes") || !h.Staged() {
		t.Errorf("a merge with no room gave %v", h.Publish())
	}
	check(t, os.Remove(h.path("filler")))
	holds(t, h, "new")
}
