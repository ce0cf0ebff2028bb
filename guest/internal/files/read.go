// Package files does the agent's work on the guest's files.
package files

import (
	"archive/zip"
	"compress/flate"
	"errors"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"syscall"

	"github.com/ingle-sh/ingle/guest/protocol"
)

// Open opens a regular file. Anything else might never end, or never open.
func Open(path string) (*os.File, error) {
	f, err := os.OpenFile(path, os.O_RDONLY|syscall.O_NONBLOCK, 0)
	if err != nil {
		return nil, err
	}
	info, err := f.Stat()
	if err == nil {
		err = requireRegular(path, info)
	}
	if err != nil {
		return nil, errors.Join(err, f.Close())
	}
	return f, nil
}

func requireRegular(path string, info fs.FileInfo) error {
	switch {
	case info.IsDir():
		return protocol.Invalid("path", path+" is a directory; name a file")
	case !info.Mode().IsRegular():
		return protocol.Invalid("path", path+" is a device, pipe or socket; name a regular file")
	}
	return nil
}

// Stat describes a file, following symlinks.
func Stat(path string) (protocol.FileInfo, error) {
	info, err := os.Stat(path)
	if err != nil {
		return protocol.FileInfo{}, err
	}
	return describe(path, info), nil
}

func describe(path string, info fs.FileInfo) protocol.FileInfo {
	described := protocol.FileInfo{
		Name: []byte(info.Name()), Mode: info.Sys().(*syscall.Stat_t).Mode, Size: info.Size(), Modified: info.ModTime().UTC(),
	}
	if info.Mode()&fs.ModeSymlink != 0 {
		described.Target, _ = os.Readlink(path) // empty if it has just been removed
	}
	return described
}

// List describes up to limit entries of a directory whose names sort after a name.
func List(dir, after string, limit int) ([]protocol.FileInfo, error) {
	f, err := os.OpenFile(dir, os.O_RDONLY|syscall.O_DIRECTORY, 0)
	if err != nil {
		return nil, err
	}
	defer f.Close()
	names, err := f.Readdirnames(0)
	if err != nil {
		return nil, err
	}
	slices.Sort(names)
	var entries []protocol.FileInfo
	for _, name := range names {
		if name <= after || len(entries) >= limit {
			continue
		}
		path := filepath.Join(dir, name)
		if info, err := os.Lstat(path); err == nil {
			entries = append(entries, describe(path, info))
		} else if !errors.Is(err, fs.ErrNotExist) {
			return nil, err
		}
	}
	return entries, nil
}

// Zip writes the files, directories and symlinks below dir as a zip archive.
// Files that are removed while it runs are left out.
func Zip(w io.Writer, dir string) error {
	dir, err := filepath.EvalSymlinks(dir + "/.")
	if err != nil {
		return err
	}
	zw := zip.NewWriter(w)
	deflater, err := flate.NewWriter(nil, flate.BestSpeed)
	if err != nil {
		return err
	}
	zw.RegisterCompressor(zip.Deflate, func(w io.Writer) (io.WriteCloser, error) {
		deflater.Reset(w)
		return deflater, nil
	})
	err = filepath.Walk(dir, func(path string, info fs.FileInfo, err error) error {
		if err == nil && path != dir {
			err = zipEntry(zw, dir, path, info)
		}
		if errors.Is(err, fs.ErrNotExist) {
			return nil
		}
		return err
	})
	if err != nil {
		return err
	}
	return zw.Close()
}

func zipEntry(zw *zip.Writer, dir, path string, info fs.FileInfo) error {
	header, err := zip.FileInfoHeader(info)
	if err != nil {
		return err
	}
	if header.Name, err = filepath.Rel(dir, path); err != nil {
		return err
	}
	switch info.Mode().Type() {
	case fs.ModeDir:
		header.Name += "/"
		_, err = zw.CreateHeader(header)
		return err
	case fs.ModeSymlink:
		target, err := os.Readlink(path)
		if err != nil {
			return err
		}
		w, err := zw.CreateHeader(header)
		if err == nil {
			_, err = io.WriteString(w, target)
		}
		return err
	case 0:
		f, err := Open(path)
		if err != nil {
			return err
		}
		defer f.Close()
		header.Method = zip.Deflate
		w, err := zw.CreateHeader(header)
		if err == nil {
			_, err = io.Copy(w, f)
		}
		return err
	}
	return nil
}
