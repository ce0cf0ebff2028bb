// Package aside keeps the files that a restore has no place for, and gives them
// back to a later restore that has.
package aside

import (
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"slices"

	"github.com/ingle-sh/ingle/appliance/internal/atomicfile"
)

const shelves = "set-aside"

// Shelf is where one restore puts things. It mirrors the data directory.
type Shelf struct{ DataDir, Name string }

// All returns a data directory's shelves, newest first.
func All(dataDir string) (all []Shelf, err error) {
	entries, err := os.ReadDir(filepath.Join(dataDir, shelves))
	if errors.Is(err, fs.ErrNotExist) {
		return nil, nil
	}
	for _, entry := range slices.Backward(entries) {
		all = append(all, Shelf{dataDir, entry.Name()})
	}
	return all, err
}

// Dir returns the shelf's directory.
func (s Shelf) Dir() string { return filepath.Join(s.DataDir, shelves, s.Name) }

// Place returns where a path in the data directory goes, and makes its parent.
func (s Shelf) Place(path string) (string, error) {
	name, err := filepath.Rel(s.DataDir, path)
	if err != nil {
		return "", err
	}
	place := filepath.Join(s.Dir(), name)
	return place, os.MkdirAll(filepath.Dir(place), 0o700)
}

// Put moves a path in the data directory onto the shelf, if it exists.
func (s Shelf) Put(path string) error {
	if found, err := exists(path); !found {
		return err
	}
	place, err := s.Place(path)
	if err != nil {
		return err
	}
	return atomicfile.Rename(path, place)
}

// Find reports whether a path in the data directory exists, after taking it
// back from the newest shelf that has it if it did not.
func (s Shelf) Find(path string) (bool, error) {
	if found, err := exists(path); found || err != nil {
		return found, err
	}
	name, err := filepath.Rel(s.DataDir, path)
	if err != nil {
		return false, err
	}
	all, err := All(s.DataDir)
	if err != nil {
		return false, err
	}
	for _, shelf := range all {
		place := filepath.Join(shelf.Dir(), name)
		if _, err := os.Lstat(place); err == nil {
			return true, errors.Join(os.MkdirAll(filepath.Dir(path), 0o700), atomicfile.Rename(place, path))
		}
	}
	return false, nil
}

func exists(path string) (bool, error) {
	_, err := os.Lstat(path)
	if errors.Is(err, fs.ErrNotExist) {
		return false, nil
	}
	return err == nil, err
}
