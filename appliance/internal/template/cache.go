package template

import (
	"crypto/sha256"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"time"

	"github.com/ingle-sh/ingle/appliance/api"
	"github.com/ingle-sh/ingle/appliance/internal/store"
	"github.com/ingle-sh/ingle/guest/protocol"
)

const (
	cacheBytes   = 32 << 30
	cacheEntries = 10_000
	cacheAge     = 7 * 24 * time.Hour
)

// stepCache is a directory with one file for each step that has succeeded: the
// layer that it made, or an empty file for a step that needs no machine. A file
// is named KEY-DIGEST, and its time is that of its last use.
//
// A step's key covers the name of the entry before it, and so what that step
// made. Steps need not be repeatable, and the layers of two runs must never mix.
type stepCache string

// groundwork is what the steps of a build start from.
type groundwork struct {
	Team, Epoch string
	Triggers    map[string]string `json:",omitempty"`
	RootSHA256  string
	Defaults    protocol.Defaults
	// Guest and Trust are the kernel, the agent, and the CAs that it installs.
	Guest string
	Trust []string
}

// reach is what a run step can get at besides the files.
type reach struct {
	Egress []string
	// Secrets has the stand-ins, which a step may leave in a file for a later one.
	Secrets map[string]store.SecretBinding `json:",omitempty"`
}

func digest(parts ...any) string {
	encoded, _ := json.Marshal(parts) // plain data always encodes
	return fmt.Sprintf("%x", sha256.Sum256(encoded))
}

// stepKey returns the key of a step. before is the name of the entry of the step
// before it, or the digest of the groundwork.
func stepKey(before string, step api.Step, r reach) string {
	if step.Run == "" {
		r = reach{}
	}
	return digest(before, unlabelled(step), r)
}

// index returns the names of the entries, by key.
func (c stepCache) index() (map[string]string, error) {
	entries, err := c.byUse()
	names := map[string]string{}
	for _, entry := range slices.Backward(entries) {
		key, _, _ := strings.Cut(entry.Name(), "-")
		names[key] = entry.Name()
	}
	return names, err
}

// byUse returns the entries, the most recently used first.
func (c stepCache) byUse() ([]fs.FileInfo, error) {
	entries, err := os.ReadDir(string(c))
	if errors.Is(err, fs.ErrNotExist) {
		return nil, nil
	}
	var infos []fs.FileInfo
	for _, entry := range entries {
		if info, err := entry.Info(); err == nil {
			infos = append(infos, info)
		}
	}
	slices.SortFunc(infos, func(a, b fs.FileInfo) int { return b.ModTime().Compare(a.ModTime()) })
	return infos, err
}

// take links an entry to path, and reports whether it was still there.
func (c stepCache) take(name, path string) bool {
	return os.Link(filepath.Join(string(c), name), path) == nil && os.Chtimes(path, time.Time{}, time.Now()) == nil
}

// put adds a file that is on disk, and returns the name of its entry.
func (c stepCache) put(key, contentDigest, path string) (string, error) {
	name := key + "-" + contentDigest
	if err := os.MkdirAll(string(c), 0o700); err != nil {
		return "", err
	}
	if err := os.Link(path, filepath.Join(string(c), name)); err != nil && !errors.Is(err, fs.ErrExist) {
		return "", err
	}
	return name, nil
}

// room is how large the cache may be. It must not crowd sandboxes off a small disk.
func (c stepCache) room() int64 {
	var disk syscall.Statfs_t
	if syscall.Statfs(string(c), &disk) != nil {
		return cacheBytes
	}
	return min(cacheBytes, int64(disk.Blocks)*disk.Bsize/10)
}

// trim removes the entries that have long been unused, and then the least
// recently used ones until the rest fit in maxBytes.
func (c stepCache) trim(maxBytes int64) error {
	entries, err := c.byUse()
	for i, entry := range entries {
		if maxBytes -= entry.Size(); maxBytes < 0 || i >= cacheEntries || time.Since(entry.ModTime()) > cacheAge {
			err = errors.Join(err, os.Remove(filepath.Join(string(c), entry.Name())))
		}
	}
	return err
}
