package snapshot

import (
	"bytes"
	"crypto/sha256"
	"encoding/hex"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"time"

	"github.com/ingle-sh/ingle/appliance/api"
	"github.com/ingle-sh/ingle/appliance/internal/sparse"
	"github.com/ingle-sh/ingle/appliance/internal/vmm"
	"github.com/ingle-sh/ingle/guest/bundle"
)

// Format is the version of a saved state's layout and manifest.
const Format = 1

// Files in a saved state's directory.
const (
	manifestFile = "manifest.json"
	stateFile    = "state"
	memoryFile   = "memory"
	diskRefFile  = "disk.ref" // only where there are reflinks
	stampsFile   = "verified.json"
)

const chunkBytes = 1 << 20

// Pins is what a saved state depends on, besides its own files.
type Pins struct {
	VMM        vmm.Info        `json:"vmm"`
	Guest      bundle.Manifest `json:"guest"`
	RootSHA256 string          `json:"root_sha256"`
	Size       api.Size        `json:"size"`
	// AgentKeys holds the key that the agent in the saved memory has.
	AgentKeys []string `json:"agent_keys"`
}

// Manifest describes memory and a disk from the same instant.
type Manifest struct {
	Format  int       `json:"format"`
	SavedAt time.Time `json:"saved_at"`
	Pins
	ChunkBytes int    `json:"chunk_bytes"`
	State      Chunks `json:"state"`
	Memory     Chunks `json:"memory"`
	Disk       Chunks `json:"disk"`
}

// Chunks describes a file's content.
type Chunks struct {
	Size int64 `json:"size"`
	// SHA256 has the digest of each chunk that is not all zeros, by its index.
	SHA256 map[int64]string `json:"sha256"`
}

// unmatchable describes a file that was damaged before it could be hashed.
var unmatchable = Chunks{Size: -1}

// ErrNewerFormat means that a later release wrote a saved state.
var ErrNewerFormat = errors.New("a newer release of Ingle saved it")

func newerFormat(format int) error { return fmt.Errorf("%w, in format %d", ErrNewerFormat, format) }

func readManifest(dir string) (*Manifest, error) {
	raw, err := os.ReadFile(filepath.Join(dir, manifestFile))
	if err != nil {
		return nil, err
	}
	m := &Manifest{}
	err = json.Unmarshal(raw, m)
	switch {
	case m.Format > Format:
		return nil, newerFormat(m.Format)
	case err != nil || m.Format != Format || m.ChunkBytes != chunkBytes:
		return nil, errors.Join(errNoManifest, err)
	}
	return m, nil
}

// describe hashes a whole file, reading only what is allocated.
func describe(f *os.File) (Chunks, error) {
	info, err := f.Stat()
	if err != nil {
		return Chunks{}, err
	}
	allocated := chunkSet{}
	err = sparse.Extents(f, func(offset, length int64) error {
		allocated.add(offset, length)
		return nil
	})
	if err != nil {
		return Chunks{}, err
	}
	c := Chunks{Size: info.Size(), SHA256: map[int64]string{}}
	return c, c.rehash(f, allocated)
}

func (c Chunks) rehash(f io.ReaderAt, changed chunkSet) error {
	buf, zeros := make([]byte, chunkBytes), make([]byte, chunkBytes)
	for index := range changed {
		n, err := f.ReadAt(buf, index*chunkBytes)
		if err != nil && !errors.Is(err, io.EOF) {
			return err
		}
		if bytes.Equal(buf[:n], zeros[:n]) {
			delete(c.SHA256, index)
			continue
		}
		sum := sha256.Sum256(buf[:n])
		c.SHA256[index] = hex.EncodeToString(sum[:])
	}
	return nil
}

type chunkSet map[int64]struct{}

func (s chunkSet) add(offset, length int64) {
	for index := offset / chunkBytes; length > 0 && index*chunkBytes < offset+length; index++ {
		s[index] = struct{}{}
	}
}
