// Package sparse reads and copies files at a cost that follows their
// allocated data, not their size.
package sparse

import (
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"

	"golang.org/x/sys/unix"
)

// PageSize is the size of a guest's memory page.
const PageSize = 4096

// Extents calls visit for each run of data in f, in order. It moves f's offset.
func Extents(f *os.File, visit func(offset, length int64) error) error {
	for offset := int64(0); ; {
		start, err := f.Seek(offset, unix.SEEK_DATA)
		if errors.Is(err, unix.ENXIO) {
			return nil
		}
		if err != nil {
			return err
		}
		if offset, err = f.Seek(start, unix.SEEK_HOLE); err != nil {
			return err
		}
		if err := visit(start, offset-start); err != nil {
			return err
		}
	}
}

// Overlay writes the data of src to the same offsets of dst, and skips its holes.
func Overlay(dst io.WriterAt, src *os.File) error {
	buf := make([]byte, 1<<20)
	return Extents(src, func(offset, length int64) error {
		_, err := io.CopyBuffer(io.NewOffsetWriter(dst, offset), io.NewSectionReader(src, offset, length), buf)
		return err
	})
}

// Clone creates dst as a copy of src, by reflink where the file system has
// them, and returns it open for writing.
func Clone(dst, src string, perm fs.FileMode) (*os.File, error) {
	in, err := os.Open(src)
	if err != nil {
		return nil, err
	}
	defer in.Close()
	info, err := in.Stat()
	if err != nil {
		return nil, err
	}
	out, err := Create(dst, info.Size(), perm)
	if err != nil {
		return nil, err
	}
	if unix.IoctlFileClone(int(out.Fd()), int(in.Fd())) == nil {
		return out, nil
	}
	if err := Overlay(out, in); err != nil {
		return nil, errors.Join(fmt.Errorf("copy %s: %w", src, err), out.Close(), os.Remove(dst))
	}
	return out, nil
}

// Create creates a file that is one hole.
func Create(path string, size int64, perm fs.FileMode) (*os.File, error) {
	f, err := os.OpenFile(path, os.O_RDWR|os.O_CREATE|os.O_EXCL, perm)
	if err != nil {
		return nil, err
	}
	if err := errors.Join(f.Chmod(perm), f.Truncate(size)); err != nil {
		return nil, errors.Join(err, f.Close(), os.Remove(path))
	}
	return f, nil
}

// CheckHoles checks that dir's file system tells a written page from a hole
// exactly, even a page of zeros. A memory diff depends on that.
func CheckHoles(dir string) error {
	f, err := os.CreateTemp(dir, ".holes")
	if err != nil {
		return err
	}
	defer f.Close()
	if err := errors.Join(os.Remove(f.Name()), f.Truncate(4<<20)); err != nil {
		return err
	}
	const at = 3 * PageSize
	if _, err := f.WriteAt(make([]byte, PageSize), at); err != nil {
		return err
	}
	if err := f.Sync(); err != nil {
		return err
	}
	var found [][2]int64
	err = Extents(f, func(offset, length int64) error {
		found = append(found, [2]int64{offset, length})
		return nil
	})
	if err == nil && (len(found) != 1 || found[0] != [2]int64{at, PageSize}) {
		err = fmt.Errorf("the file system of %s does not keep holes page by page", dir)
	}
	return err
}
