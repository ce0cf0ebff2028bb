// Package atomicfile writes files that appear whole or not at all, and that
// survive a power loss once they have appeared.
package atomicfile

import (
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"sync"
)

// File is a temporary file that takes its final name on Commit.
type File struct {
	*os.File
	path string
}

// Create starts a file that will replace path.
func Create(path string, perm fs.FileMode) (*File, error) {
	tmp, err := os.CreateTemp(filepath.Dir(path), "."+filepath.Base(path)+".tmp*")
	if err != nil {
		return nil, err
	}
	f := &File{File: tmp, path: path}
	if err := tmp.Chmod(perm); err != nil {
		f.Abort()
		return nil, err
	}
	return f, nil
}

// Commit closes the file and gives it its final name.
func (f *File) Commit() error {
	if err := errors.Join(f.Sync(), f.Close()); err != nil {
		return err
	}
	return Rename(f.Name(), f.path)
}

// Abort removes the file. After Commit it does nothing, so it can be deferred.
func (f *File) Abort() {
	_ = f.Close()
	_ = os.Remove(f.Name())
}

// Write replaces path with data.
func Write(path string, data []byte, perm fs.FileMode) error {
	f, err := Create(path, perm)
	if err != nil {
		return err
	}
	defer f.Abort()
	if _, err := f.Write(data); err != nil {
		return err
	}
	return f.Commit()
}

// Rename renames a file or directory, whose content is already durable, and
// makes the new name durable.
func Rename(from, to string) error {
	if err := os.Rename(from, to); err != nil {
		return err
	}
	return SyncDir(filepath.Dir(to))
}

// SyncAll makes files and directories durable, all at once, so that they can share a flush of the disk.
func SyncAll(paths ...string) error {
	failures := make([]error, len(paths))
	var syncs sync.WaitGroup
	for i, path := range paths {
		syncs.Go(func() { failures[i] = SyncDir(path) })
	}
	syncs.Wait()
	return errors.Join(failures...)
}

// SyncDir makes a directory's entries durable.
func SyncDir(dir string) error {
	d, err := os.Open(dir)
	if err != nil {
		return err
	}
	return errors.Join(d.Sync(), d.Close())
}
