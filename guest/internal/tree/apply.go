package tree

import (
	"archive/tar"
	"bytes"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"golang.org/x/sys/unix"
)

// mounted are the directories that every boot makes and mounts something on.
var mounted = []string{"proc", "sys", "dev", "run"}

// ApplyLayer repeats below root the changes that Changes wrote as a layer. Made
// through the overlay, they leave it as the commands did that first made them.
func ApplyLayer(root string, layer io.Reader) error {
	var dirs []*tar.Header
	buffer := make([]byte, 256<<10)
	for entries := tar.NewReader(layer); ; {
		h, err := entries.Next()
		if errors.Is(err, io.EOF) {
			break
		}
		if err != nil {
			return err
		}
		if top, _, _ := strings.Cut(h.Name, "/"); slices.Contains(mounted, top) {
			continue
		}
		if err := applyEntry(root, h, entries, buffer); err != nil {
			return fmt.Errorf("%s: %w", h.Name, err)
		}
		if h.Typeflag == tar.TypeDir {
			dirs = append(dirs, h)
		}
	}
	// Directories come last, since filling one changes its time.
	for _, h := range slices.Backward(dirs) {
		if err := restoreMetadata(filepath.Join(root, h.Name), h); err != nil {
			return fmt.Errorf("%s: %w", h.Name, err)
		}
	}
	return nil
}

func applyEntry(root string, h *tar.Header, content io.Reader, buffer []byte) (err error) {
	path := filepath.Join(root, h.Name)
	dir, base := filepath.Split(path)
	if base == opaqueMarker {
		return errors.Join(os.RemoveAll(filepath.Clean(dir)), os.Mkdir(dir, 0o700))
	}
	if name, ok := strings.CutPrefix(base, whiteoutPrefix); ok {
		return os.RemoveAll(dir + name)
	}
	if info, err := os.Lstat(path); err == nil {
		if info.IsDir() && h.Typeflag == tar.TypeDir {
			return nil
		}
		if err := os.RemoveAll(path); err != nil {
			return err
		}
	}
	switch h.Typeflag {
	case tar.TypeDir:
		return os.Mkdir(path, 0o700)
	case tar.TypeLink:
		return os.Link(filepath.Join(root, h.Linkname), path)
	case tar.TypeSymlink:
		err = os.Symlink(h.Linkname, path)
	case tar.TypeReg:
		err = writeSparse(path, h.Size, content, buffer)
	default:
		kind := map[byte]uint32{tar.TypeChar: unix.S_IFCHR, tar.TypeBlock: unix.S_IFBLK, tar.TypeFifo: unix.S_IFIFO}[h.Typeflag]
		err = unix.Mknod(path, kind, int(unix.Mkdev(uint32(h.Devmajor), uint32(h.Devminor))))
	}
	if err != nil {
		return err
	}
	return restoreMetadata(path, h)
}

// writeSparse leaves out long runs of zeros, so that a sparse file still fits the disk.
func writeSparse(path string, size int64, content io.Reader, buffer []byte) error {
	f, err := os.OpenFile(path, os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o600)
	if err != nil {
		return err
	}
	for offset := int64(0); offset < size && err == nil; offset += int64(len(buffer)) {
		part := buffer[:min(size-offset, int64(len(buffer)))]
		_, err = io.ReadFull(content, part)
		last := offset+int64(len(part)) == size
		if err == nil && (last || part[0] != 0 || !bytes.Equal(part[1:], part[:len(part)-1])) {
			_, err = f.WriteAt(part, offset)
		}
	}
	return errors.Join(err, f.Close())
}

func restoreMetadata(path string, h *tar.Header) error {
	modified := unix.NsecToTimespec(h.ModTime.UnixNano())
	m := metadata{uid: h.Uid, gid: h.Gid, mode: h.FileInfo().Mode(), xattrs: map[string]string{}, accessed: modified, modified: modified}
	for key, value := range h.PAXRecords {
		if name, ok := strings.CutPrefix(key, xattrRecord); ok {
			m.xattrs[name] = value
		}
	}
	// A directory may have lost some, and a new file may have inherited an ACL.
	present, err := readXattrs(path)
	for name := range present {
		if _, wanted := m.xattrs[name]; !wanted {
			err = errors.Join(err, unix.Lremovexattr(path, name))
		}
	}
	if err != nil {
		return &fs.PathError{Op: "clear attributes", Path: path, Err: err}
	}
	return m.set(path)
}
