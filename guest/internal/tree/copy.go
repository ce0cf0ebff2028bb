package tree

import (
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"slices"

	"golang.org/x/sys/unix"
)

// Copy copies the tree at src to dst, which must not exist.
func Copy(src, dst string) error {
	var dirs []entry
	err := walk(src, func(e entry) error {
		path := filepath.Join(dst, e.name)
		if e.sameAs != "" {
			return os.Link(filepath.Join(dst, e.sameAs), path)
		}
		if err := create(e, path); err != nil {
			return err
		}
		if e.info.IsDir() {
			dirs = append(dirs, e)
			return nil
		}
		return setMetadata(e, path)
	})
	// Directories come last, since filling one changes its time.
	for _, e := range slices.Backward(dirs) {
		err = errors.Join(err, setMetadata(e, filepath.Join(dst, e.name)))
	}
	return err
}

func create(e entry, path string) error {
	switch e.info.Mode().Type() {
	case fs.ModeDir:
		return os.Mkdir(path, 0o700)
	case fs.ModeSymlink:
		return os.Symlink(e.target, path)
	case 0:
		f, err := os.OpenFile(path, os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o600)
		if err != nil {
			return err
		}
		return errors.Join(copyContent(f, e.path), f.Close())
	default:
		return unix.Mknod(path, e.stat.Mode, int(e.stat.Rdev))
	}
}

func setMetadata(e entry, path string) error {
	return metadata{int(e.stat.Uid), int(e.stat.Gid), e.info.Mode(), e.xattrs, unix.Timespec(e.stat.Atim), unix.Timespec(e.stat.Mtim)}.set(path)
}

type metadata struct {
	uid, gid           int
	mode               fs.FileMode
	xattrs             map[string]string
	accessed, modified unix.Timespec
}

// set sets the owner first, since that clears setuid bits and capabilities.
func (m metadata) set(path string) error {
	err := os.Lchown(path, m.uid, m.gid)
	if m.mode&fs.ModeSymlink == 0 {
		err = errors.Join(err, os.Chmod(path, m.mode))
	}
	for name, value := range m.xattrs {
		err = errors.Join(err, unix.Lsetxattr(path, name, []byte(value), 0))
	}
	return errors.Join(err, unix.UtimesNanoAt(unix.AT_FDCWD, path, []unix.Timespec{m.accessed, m.modified}, unix.AT_SYMLINK_NOFOLLOW))
}
