package files

import (
	"archive/tar"
	"crypto/rand"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"syscall"

	"golang.org/x/sys/unix"

	"github.com/ingle-sh/ingle/guest/protocol"
)

// Unpack adds the entries of a tar file to a directory, and writes nothing
// outside it. Directories that exist keep their mode and owner.
func Unpack(dir string, owner Owner, archive io.Reader) error {
	if err := MakeDir(dir, KeepMode, owner); err != nil {
		return err
	}
	root, err := os.OpenRoot(dir)
	if err != nil {
		return err
	}
	defer root.Close()
	u := unpacker{root: root, owner: owner, known: map[string]bool{".": true}, buffer: make([]byte, 256<<10)}
	for entries := tar.NewReader(archive); ; {
		header, err := entries.Next()
		if errors.Is(err, io.EOF) {
			unix.Sync()
			return nil
		}
		if err != nil {
			return protocol.Invalid("directory", fmt.Sprintf("the upload is not a whole, uncompressed tar file: %v", err))
		}
		if err := u.add(header, entries); err != nil {
			// A temporary name would mean nothing to the caller.
			if errno, ok := errors.AsType[syscall.Errno](err); ok {
				return &fs.PathError{Op: "write", Path: filepath.Join(dir, header.Name), Err: errno}
			}
			return protocol.Invalid("path", fmt.Sprintf("%q cannot be placed in %s: %v", header.Name, dir, err))
		}
	}
}

type unpacker struct {
	root   *os.Root
	owner  Owner
	known  map[string]bool // directories that are there
	buffer []byte
}

func (u unpacker) add(h *tar.Header, content io.Reader) error {
	name := filepath.Clean(h.Name)
	switch {
	case h.Typeflag == tar.TypeXGlobalHeader:
		return nil
	case !filepath.IsLocal(name):
		return errors.New("its name leads out of that directory")
	case h.Typeflag == tar.TypeDir:
		return u.makeDir(name, h.FileInfo().Mode())
	}
	if err := u.makeDir(filepath.Dir(name), 0o755); err != nil {
		return err
	}
	tmp := filepath.Join(filepath.Dir(name), ".ingle-"+rand.Text())
	err := u.create(tmp, h, content)
	if err == nil {
		err = u.root.Rename(tmp, name)
	}
	// A rename between two links to one file leaves both.
	if err != nil || h.Typeflag == tar.TypeLink {
		_ = u.root.Remove(tmp)
	}
	return err
}

func (u unpacker) create(name string, h *tar.Header, content io.Reader) error {
	switch h.Typeflag {
	case tar.TypeLink:
		return u.root.Link(h.Linkname, name)
	case tar.TypeSymlink:
		return errors.Join(u.root.Symlink(h.Linkname, name), u.root.Lchown(name, u.owner.UID, u.owner.GID))
	case tar.TypeReg, tar.TypeGNUSparse:
		f, err := u.root.OpenFile(name, os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o600)
		if err != nil {
			return err
		}
		_, err = io.CopyBuffer(struct{ io.Writer }{f}, content, u.buffer)
		return errors.Join(err, f.Chown(u.owner.UID, u.owner.GID), f.Chmod(h.FileInfo().Mode()), f.Close())
	}
	return errors.New("it is not a file, a directory or a link")
}

// makeDir replaces a file, and follows a symlink to a directory below the root.
func (u unpacker) makeDir(name string, mode fs.FileMode) error {
	if u.known[name] {
		return nil
	}
	if err := u.makeDir(filepath.Dir(name), 0o755); err != nil {
		return err
	}
	u.known[name] = true
	info, err := u.root.Stat(name)
	if _, fromKernel := errors.AsType[syscall.Errno](err); err != nil && !fromKernel {
		return fmt.Errorf("%s is a symlink that leads out of that directory; remove it, or copy to where it leads", name)
	}
	if err == nil && info.IsDir() {
		return nil
	}
	if err := u.root.Remove(name); err != nil && !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	if err := u.root.Mkdir(name, 0o700); err != nil {
		return err
	}
	return errors.Join(u.root.Lchown(name, u.owner.UID, u.owner.GID), u.root.Chmod(name, mode))
}
