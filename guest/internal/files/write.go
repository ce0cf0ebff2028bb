package files

import (
	"crypto/rand"
	"errors"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"syscall"

	"github.com/ingle-sh/ingle/guest/protocol"
)

// Owner owns the files and directories that a call creates.
type Owner struct{ UID, GID int }

// KeepMode is the mode that leaves an existing file's alone, and gives a new
// file or directory the usual one.
const KeepMode = -1

// Write replaces a file, or what a symlink points to, once all of content has
// arrived and is on disk. An existing file keeps its owner. It describes the
// file as written, whatever a process has done to it since.
func Write(path string, mode int, owner Owner, content io.Reader) (protocol.FileInfo, error) {
	if info, err := os.Stat(path); err == nil {
		stat := info.Sys().(*syscall.Stat_t)
		owner = Owner{int(stat.Uid), int(stat.Gid)}
	}
	return Place(path, mode, owner, content)
}

// Place is Write for a file that gets owner even if it exists.
func Place(path string, mode int, owner Owner, content io.Reader) (written protocol.FileInfo, err error) {
	name := filepath.Base(path)
	if resolved, err := filepath.EvalSymlinks(path); err == nil {
		path = resolved
	}
	if err := MakeDir(filepath.Dir(path), KeepMode, owner); err != nil {
		return written, err
	}
	perm := uint32(0o644)
	if info, err := os.Stat(path); err == nil {
		if err := requireRegular(path, info); err != nil {
			return written, err
		}
		perm = info.Sys().(*syscall.Stat_t).Mode & 0o7777
	}
	if mode != KeepMode {
		perm = uint32(mode)
	}
	err = publish(path, func(tmp string) error {
		f, err := os.OpenFile(tmp, os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o600)
		if err != nil {
			return err
		}
		defer f.Close()
		if _, err := io.CopyBuffer(struct{ io.Writer }{f}, content, make([]byte, 256<<10)); err != nil {
			return err
		}
		if err := errors.Join(f.Chown(owner.UID, owner.GID), syscall.Chmod(tmp, perm), f.Sync()); err != nil {
			return err
		}
		info, err := f.Stat()
		if err == nil {
			written = describe(tmp, info)
			written.Name = []byte(name)
		}
		return err
	})
	return written, err
}

// Symlink makes path a symlink, replacing a file or symlink there.
func Symlink(path, target string, owner Owner) error {
	if err := MakeDir(filepath.Dir(path), KeepMode, owner); err != nil {
		return err
	}
	return publish(path, func(tmp string) error {
		if err := os.Symlink(target, tmp); err != nil {
			return err
		}
		return os.Lchown(tmp, owner.UID, owner.GID)
	})
}

// publish has create make a file under a temporary name, and renames it to path.
func publish(path string, create func(tmp string) error) error {
	tmp := filepath.Join(filepath.Dir(path), ".ingle-"+rand.Text())
	err := create(tmp)
	if err == nil {
		err = syscall.Rename(tmp, path)
	}
	if err != nil {
		_ = os.Remove(tmp)
		// The temporary name would mean nothing to the caller.
		if errno, ok := errors.AsType[syscall.Errno](err); ok {
			return &fs.PathError{Op: "write", Path: path, Err: errno}
		}
		return err
	}
	return syncDir(filepath.Dir(path))
}

// MakeDir makes a directory and its parents. One that exists is left alone.
func MakeDir(path string, mode int, owner Owner) error {
	if info, err := os.Stat(path); err == nil {
		if !info.IsDir() {
			return &fs.PathError{Op: "mkdir", Path: path, Err: syscall.ENOTDIR}
		}
		return nil
	}
	if err := MakeDir(filepath.Dir(path), KeepMode, owner); err != nil {
		return err
	}
	if mode == KeepMode {
		mode = 0o755
	}
	if err := os.Mkdir(path, 0o755); err != nil {
		if info, statErr := os.Stat(path); statErr == nil && info.IsDir() {
			return nil // made by another call meanwhile
		}
		return err
	}
	return errors.Join(os.Lchown(path, owner.UID, owner.GID), syscall.Chmod(path, uint32(mode)), syncDir(filepath.Dir(path)))
}

// Delete removes a file, a symlink or an empty directory.
func Delete(path string) error {
	if err := os.Remove(path); errors.Is(err, syscall.ENOTEMPTY) {
		return protocol.Invalid("recursive", path+" is not empty; set recursive to delete what it holds")
	} else if err != nil {
		return err
	}
	return syncDir(filepath.Dir(path))
}

// DeleteTree removes a path and all below it. A mount point, such as a
// persistent path, is emptied and stays.
func DeleteTree(path string) error {
	if path == "/" {
		return protocol.Invalid("path", "is the root directory; name something below it, or delete the sandbox")
	}
	if _, err := os.Lstat(path); err != nil {
		return err
	}
	err := os.RemoveAll(path)
	if errors.Is(err, syscall.EBUSY) {
		if left, readErr := os.ReadDir(path); readErr == nil && len(left) == 0 {
			return syncDir(path)
		}
	}
	if err != nil {
		return err
	}
	return syncDir(filepath.Dir(path))
}

func syncDir(dir string) error {
	d, err := os.Open(dir)
	if errors.Is(err, fs.ErrNotExist) {
		syscall.Sync() // a process has moved or removed it since the change
		return nil
	}
	if err != nil {
		return err
	}
	defer d.Close()
	return d.Sync()
}
