package parcel

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"iter"
	"path"
	"strings"

	"github.com/ingle-sh/ingle/appliance/internal/store"
)

// manifest lists a parcel's files. Its JSON names are a stored format.
type manifest struct {
	Files []*entry `json:"files"`
}

type entry struct {
	Name   string      `json:"name"`
	Mode   fs.FileMode `json:"mode"`
	Size   int64       `json:"size"`
	SHA256 string      `json:"sha256,omitempty"`
	// Pieces is in order, and leaves out the chunks that are all zeros.
	Pieces []piece `json:"chunks"`
}

// piece is a chunk at its place in a file.
type piece struct {
	Index int64 `json:"index"`
	store.Chunk
}

func (e *entry) chunkCount() int64 { return (e.Size + chunkBytes - 1) / chunkBytes }

func (e *entry) chunkLength(index int64) int { return int(min(chunkBytes, e.Size-index*chunkBytes)) }

// chunks yields a chunk as often as it is used.
func (m *manifest) chunks() iter.Seq[store.Chunk] {
	return func(yield func(store.Chunk) bool) {
		for _, e := range m.Files {
			for _, p := range e.Pieces {
				if !yield(p.Chunk) {
					return
				}
			}
		}
	}
}

// checkFiles checks that the names make a tree under one directory.
func (m *manifest) checkFiles() error {
	names := map[string]bool{}
	for _, e := range m.Files {
		switch {
		case e == nil:
			return errors.New("a file has no name")
		case !fs.ValidPath(e.Name) || e.Name == "." || strings.ContainsRune(e.Name, 0):
			return fmt.Errorf("the file name %q is not a plain relative path", e.Name)
		case names[e.Name]:
			return fmt.Errorf("two files are named %q", e.Name)
		case e.SHA256 != "" && !isDigest(e.SHA256):
			return fmt.Errorf("the SHA-256 of %q is not 64 lower-case hex digits", e.Name)
		}
		names[e.Name] = true
	}
	for name := range names {
		for dir := path.Dir(name); dir != "."; dir = path.Dir(dir) {
			if names[dir] {
				return fmt.Errorf("%q is both a file and a directory", dir)
			}
		}
	}
	return nil
}

func (m *manifest) check() error {
	if err := m.checkFiles(); err != nil {
		return err
	}
	for _, e := range m.Files {
		if e.Size < 0 || e.Mode != e.Mode.Perm() {
			return fmt.Errorf("%q has an impossible size or mode", e.Name)
		}
		last := int64(-1)
		for _, p := range e.Pieces {
			if p.Index <= last || p.Index >= e.chunkCount() || !isChunk(p.Chunk) {
				return fmt.Errorf("%q has an impossible chunk", e.Name)
			}
			last = p.Index
		}
	}
	return nil
}

// readManifest fails with ErrDamaged.
func (s *Service) readManifest(ctx context.Context, c *teamCodec, id string) (*manifest, error) {
	key := manifestFolder(c.team) + id
	content, _, err := s.download(ctx, c, key, id, maxManifestBytes)
	if err != nil {
		return nil, err
	}
	m := &manifest{}
	if err = json.Unmarshal(content, m); err == nil {
		err = m.check()
	}
	if err != nil {
		return nil, s.damage(key, err)
	}
	return m, nil
}

func setOf[T comparable](items []T) map[T]bool {
	set := make(map[T]bool, len(items))
	for _, item := range items {
		set[item] = true
	}
	return set
}
