package snapshot

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"strings"

	"github.com/ingle-sh/ingle/appliance/internal/atomicfile"
)

const stagedRootPrefix = "root.img."

func (h Home) stagedRoot(move int) string { return h.path(fmt.Sprint(stagedRootPrefix, move)) }

// StageRoot durably links the root image that the Home is to have after a
// number of moves. The one that it has stays in force.
func (h Home) StageRoot(root string, move int) error {
	if err := os.RemoveAll(h.stagedRoot(move)); err != nil {
		return err
	}
	if err := os.Link(root, h.stagedRoot(move)); err != nil {
		return err
	}
	return atomicfile.SyncDir(string(h))
}

// TakeRoot puts in force the root image that was staged for a number of moves,
// unless that has been done, and drops any other. No VM may be using the Home.
func (h Home) TakeRoot(move int) error {
	if err := atomicfile.Rename(h.stagedRoot(move), h.Root()); err != nil && !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	entries, err := os.ReadDir(string(h))
	for _, entry := range entries {
		if strings.HasPrefix(entry.Name(), stagedRootPrefix) {
			err = errors.Join(err, os.Remove(h.path(entry.Name())))
		}
	}
	return err
}
