package keyring

import (
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"syscall"

	"github.com/ingle-sh/ingle/appliance/internal/atomicfile"
)

const maxFileBytes = 64 << 10

// File is the content of a key file: a current key, and any older ones.
type File struct {
	source string
	keys   []*masterKey // the current one first
}

// Generate returns a file with one new key.
func Generate() *File { return new(File).WithNewKey() }

// WithNewKey returns a file with a new current key, and f's keys beside it.
func (f *File) WithNewKey() *File {
	return &File{source: f.source, keys: append([]*masterKey{newMasterKey(randomKey())}, f.keys...)}
}

// OnlyCurrent returns a file without f's older keys.
func (f *File) OnlyCurrent() *File { return &File{source: f.source, keys: f.keys[:1:1]} }

// Current returns the ID of the current key.
func (f *File) Current() string { return f.keys[0].id }

// IDs returns the keys' IDs, the current one first. They are not secret.
func (f *File) IDs() []string {
	ids := make([]string, len(f.keys))
	for i, key := range f.keys {
		ids[i] = key.id
	}
	return ids
}

// Format prints the keys' IDs, whatever the verb, and never a key.
func (f *File) Format(s fmt.State, _ rune) { fmt.Fprintf(s, "master keys %v", f.IDs()) }

func (f *File) include(key *masterKey) {
	if !slices.Contains(f.IDs(), key.id) {
		f.keys = append(f.keys, key)
	}
}

// Load reads the key file at path, and refuses one that other users can reach.
// If there is none, the error is fs.ErrNotExist.
func Load(path string) (*File, error) {
	in, err := os.Open(path)
	if err != nil {
		return nil, fmt.Errorf("read the master key: %w", err)
	}
	defer in.Close()
	info, err := in.Stat()
	if err != nil {
		return nil, fmt.Errorf("read the master key: %w", err)
	}
	if info.IsDir() {
		return nil, fmt.Errorf("master key %s is a directory; name the key file", path)
	}
	if !private(info) {
		return nil, fmt.Errorf("master key %s has mode %04o, which lets other users at it; run chmod 600 %s", path, info.Mode().Perm(), path)
	}
	file, err := Read(in)
	if err != nil {
		return nil, fmt.Errorf("master key %s: %w", path, err)
	}
	file.source = path
	return file, nil
}

// private allows 0440 with root's group. That is how a systemd credential looks
// when an ACL lets the service's user read it.
func private(info fs.FileInfo) bool {
	stat, ok := info.Sys().(*syscall.Stat_t)
	return info.Mode().Perm()&0o077 == 0 || info.Mode().Perm() == 0o440 && ok && stat.Gid == 0
}

// Read reads a key file's content.
func Read(in io.Reader) (*File, error) {
	data, err := io.ReadAll(io.LimitReader(in, maxFileBytes+1))
	if err != nil {
		return nil, err
	}
	if len(data) > maxFileBytes {
		return nil, fmt.Errorf("the file is over %d KiB, so it is not a key file", maxFileBytes>>10)
	}
	return parse(data)
}

// Create writes f to a new file that only its owner can read. If there is one
// already, the error is fs.ErrExist. The caller sees to it that no other
// process creates the file at the same time.
func (f *File) Create(path string) error {
	_, err := os.Lstat(path)
	if err == nil {
		err = fs.ErrExist
	} else if errors.Is(err, fs.ErrNotExist) {
		err = atomicfile.Write(path, f.Bytes(), 0o600)
	}
	if err != nil {
		return fmt.Errorf("create master key %s: %w", path, err)
	}
	return nil
}

// Replace writes next over the key file that f stands for, through any link, if
// that still holds f's keys. It refuses a read-only file even for root: that is
// likely to be a copy, and its original would not get the new key.
func (f *File) Replace(next *File) error {
	target, err := filepath.EvalSymlinks(f.source)
	if err != nil {
		return fmt.Errorf("replace the master key: %w", err)
	}
	if info, err := os.Stat(target); err == nil && (!info.Mode().IsRegular() || info.Mode().Perm()&0o200 == 0) {
		return fmt.Errorf("master key %s is read-only; if it is the original, run chmod 600 on it; if it is a copy, run `ingle master-key add` on the original and restart the appliance", f.source)
	}
	if err := f.swap(target, next); err != nil {
		return fmt.Errorf("replace master key %s: %w", f.source, err)
	}
	return nil
}

func (f *File) swap(target string, next *File) error {
	lock, err := os.Open(target)
	if err != nil {
		return err
	}
	defer lock.Close()
	if err := syscall.Flock(int(lock.Fd()), syscall.LOCK_EX); err != nil {
		return err
	}
	now, err := Load(target)
	if err != nil {
		return err
	}
	if !slices.Equal(now.IDs(), f.IDs()) {
		return errors.New("another command has just changed it; try again")
	}
	// A write that was killed leaves its temporary file, with the keys of its time.
	litter, _ := filepath.Glob(filepath.Join(filepath.Dir(target), "."+filepath.Base(target)+".tmp[0-9]*"))
	for _, name := range litter {
		if err := os.Remove(name); err != nil {
			return err
		}
	}
	return atomicfile.Write(target, next.Bytes(), 0o600)
}
