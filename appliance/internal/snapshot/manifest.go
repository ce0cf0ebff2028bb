package snapshot

import (
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"time"

	"github.com/ingle-sh/ingle/appliance/api"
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
