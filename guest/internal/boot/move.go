package boot

import (
	"errors"
	"fmt"
	"io/fs"
	"log"
	"math/rand/v2"
	"os"
	"path/filepath"
	"strconv"

	"golang.org/x/sys/unix"

	"github.com/ingle-sh/ingle/guest/protocol"
)

const (
	// movesFile has the protocol.Boot.Moves that the upper layer belongs to. It is absent at zero.
	movesFile = diskDir + "/moves"
	// discardedPrefix starts the names of upper layers that are being removed.
	discardedPrefix = diskDir + "/discarded-"
	oldRoot         = "/oldroot"
)

// followMove discards an upper layer that was made over another root image.
// Nothing else runs until the new count is on the disk, so after a crash it is
// safe to start over.
func followMove(config protocol.Boot) error {
	recorded, err := os.ReadFile(movesFile)
	if errors.Is(err, fs.ErrNotExist) {
		recorded, err = []byte("0"), nil
	}
	wanted := strconv.Itoa(config.Moves)
	if err != nil || config.Moves == 0 || string(recorded) == wanted {
		return err
	}
	if err := keepNewPaths(config.PersistentPaths); err != nil {
		return err
	}
	if err := discardUpper(); err != nil {
		return fmt.Errorf("discard the upper layer: %w", err)
	}
	unix.Sync()
	if err := os.WriteFile(movesFile, []byte(wanted), 0o644); err != nil {
		return err
	}
	unix.Sync()
	return nil
}

// keepNewPaths seeds the paths that only now become persistent from the new
// image with the old upper layer over it, so that they keep what the user put there.
func keepNewPaths(paths []string) error {
	var added []string
	for _, path := range paths {
		if !hasKept(path) {
			added = append(added, path)
		}
	}
	if len(added) == 0 {
		return nil
	}
	if err := mountOverlay(oldRoot, "on"); err != nil {
		return err
	}
	for _, path := range added {
		source, err := resolveDir(oldRoot, path)
		if errors.Is(err, fs.ErrNotExist) || errors.Is(err, unix.ENOTDIR) || errors.Is(err, unix.ELOOP) {
			continue
		}
		if err == nil {
			err = seed(source, keptDir(path))
		}
		if err != nil {
			return fmt.Errorf("keep %s, which has become persistent (if the disk is full, raise disk_mib): %w", path, err)
		}
	}
	return unix.Unmount(oldRoot, 0)
}

// resolveDir follows the symlinks in a directory's path as if root were the root.
func resolveDir(root, path string) (string, error) {
	dir, err := os.Open(root)
	if err != nil {
		return "", err
	}
	defer dir.Close()
	fd, err := unix.Openat2(int(dir.Fd()), path, &unix.OpenHow{Flags: unix.O_PATH | unix.O_DIRECTORY | unix.O_CLOEXEC, Resolve: unix.RESOLVE_IN_ROOT})
	if err != nil {
		return "", err
	}
	defer func() { _ = unix.Close(fd) }()
	return os.Readlink("/proc/self/fd/" + strconv.Itoa(fd))
}

func discardUpper() error {
	// The move out of the way is atomic, and what resists removal only takes up room.
	for _, dir := range []string{UpperDir, workDir} {
		if err := os.Rename(dir, discardedPrefix+strconv.FormatUint(rand.Uint64(), 36)); err != nil && !errors.Is(err, fs.ErrNotExist) {
			return err
		}
	}
	discarded, err := filepath.Glob(discardedPrefix + "*")
	for _, dir := range discarded {
		if err := os.RemoveAll(dir); err != nil {
			log.Printf("remove an old upper layer: %v", err)
		}
	}
	return err
}
