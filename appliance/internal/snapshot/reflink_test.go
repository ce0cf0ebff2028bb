package snapshot

import (
	"bytes"
	"errors"
	"fmt"
	"math/rand/v2"
	"os"
	"os/exec"
	"path/filepath"
	"testing"

	"golang.org/x/sys/unix"

	"github.com/ingle-sh/ingle/appliance/internal/sparse"
)

// xfs mounts a new file system that has reflinks.
func xfs(t *testing.T) string {
	image, dir := filepath.Join(t.TempDir(), "xfs.img"), t.TempDir()
	out, err := exec.Command("sh", "-ec", `truncate -s 1G "$0"; mkfs.xfs -q -m reflink=1 "$0"; mount -o loop "$0" "$1"`, image, dir).CombinedOutput()
	if err != nil {
		t.Fatalf("this test needs root and xfsprogs: %v: %s", err, out)
	}
	t.Cleanup(func() { check(t, unix.Unmount(dir, unix.MNT_DETACH)) })
	return dir
}

func bytesRead(t *testing.T) (n int64) {
	counters, err := os.ReadFile("/proc/self/io")
	check(t, err)
	_, err = fmt.Sscanf(string(counters), "rchar: %d", &n)
	check(t, err)
	return n
}

func TestWithReflinksASaveReadsOnlyWhatChanged(t *testing.T) {
	h := Home(xfs(t))
	if !sparse.HasReflinks(string(h)) || sparse.HasReflinks("/dev/shm") {
		t.Error("XFS has reflinks, and tmpfs has none")
	}
	disk, err := sparse.Create(h.Disk(), 64<<30, 0o600)
	check(t, err)
	defer disk.Close()
	_, err = disk.Write(bytes.Repeat([]byte{1}, 64*chunkBytes))
	check(t, errors.Join(err, h.Stage(t.Context(), changes{}, pins), h.Publish()))

	random := rand.New(rand.NewPCG(1, 2))
	for round := range 8 {
		// Data is overwritten, added in a hole, and trimmed.
		for _, offset := range []int64{random.Int64N(64 * chunkBytes), random.Int64N(60 << 30)} {
			_, err := disk.WriteAt(fmt.Append(nil, "round ", round), offset)
			check(t, err)
		}
		check(t, unix.Fallocate(int(disk.Fd()), unix.FALLOC_FL_PUNCH_HOLE|unix.FALLOC_FL_KEEP_SIZE, random.Int64N(64)*chunkBytes, chunkBytes))

		before := bytesRead(t)
		check(t, errors.Join(h.Stage(t.Context(), changes{}, pins), h.Publish()))
		if read := bytesRead(t) - before; read > 8*chunkBytes {
			t.Errorf("round %d read %d bytes", round, read)
		}
		reboot(t, h)
		_, err := h.Load(pins.VMM)
		check(t, err)
	}
}
