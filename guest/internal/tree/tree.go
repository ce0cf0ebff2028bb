// Package tree copies and exports directory trees with all their metadata.
package tree

import (
	"errors"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"syscall"

	"golang.org/x/sys/unix"
)

// entry is one file of a tree.
type entry struct {
	path string // as it can be opened
	name string // relative to the tree's root
	info fs.FileInfo
	stat *syscall.Stat_t
	// sameAs names an earlier entry that this one is a hard link of.
	sameAs string
	target string
	xattrs map[string]string
}

// walk visits parents before their children, and leaves out sockets.
func walk(root string, visit func(entry) error) error {
	type inode struct{ dev, ino uint64 }
	seen := map[inode]string{}
	return filepath.Walk(root, func(path string, info fs.FileInfo, err error) error {
		if err != nil || info.Mode()&fs.ModeSocket != 0 {
			return err
		}
		e := entry{path: path, info: info, stat: info.Sys().(*syscall.Stat_t)}
		if e.name, err = filepath.Rel(root, path); err != nil {
			return err
		}
		if id := (inode{e.stat.Dev, e.stat.Ino}); info.Mode().IsRegular() && e.stat.Nlink > 1 {
			if e.sameAs = seen[id]; e.sameAs == "" {
				seen[id] = e.name
			}
		}
		if info.Mode()&fs.ModeSymlink != 0 {
			if e.target, err = os.Readlink(path); err != nil {
				return err
			}
		}
		if e.xattrs, err = readXattrs(path); err != nil {
			return &fs.PathError{Op: "read attributes", Path: path, Err: err}
		}
		return visit(e)
	})
}

func readXattrs(path string) (map[string]string, error) {
	size, err := unix.Llistxattr(path, nil)
	if size <= 0 {
		if errors.Is(err, unix.ENOTSUP) {
			err = nil
		}
		return nil, err
	}
	buf := make([]byte, 64<<10) // the kernel's limit for a list and for a value
	if size, err = unix.Llistxattr(path, buf); err != nil {
		return nil, err
	}
	xattrs := map[string]string{}
	// The list can be empty after all: an overlay counts the names that it then hides.
	for name := range strings.FieldsFuncSeq(string(buf[:size]), func(r rune) bool { return r == 0 }) {
		n, err := unix.Lgetxattr(path, name, buf)
		if err != nil {
			return nil, err
		}
		xattrs[name] = string(buf[:n])
	}
	return xattrs, nil
}

func copyContent(w io.Writer, path string) error {
	f, err := os.Open(path)
	if err != nil {
		return err
	}
	defer f.Close()
	_, err = io.Copy(w, f)
	return err
}
