package parcel

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"sync"
	"syscall"

	"golang.org/x/sys/unix"
)

const sharedMode = 0o444

// Share lets Get link to a file, in place of fetching one with that SHA256, for
// as long as the file has another name. It is taken on trust, and must be this
// user's, with mode 0444. A file of store.BuiltinTeam serves every team.
func (s *Service) Share(team, sha256, path string) error {
	if s == nil {
		return nil
	}
	if err := checkIDs(team); err != nil {
		return err
	}
	if !isDigest(sha256) {
		return fmt.Errorf("the SHA-256 of %s is not 64 lower-case hex digits", path)
	}
	f, err := os.Open(path)
	if err != nil {
		return err
	}
	defer f.Close()
	return s.shelf.add(team, sha256, f)
}

// Sweep frees the space of shared files that nothing else links to. It also runs every 30 s.
func (s *Service) Sweep() {
	if s == nil {
		return
	}
	if err := s.shelf.sweep(); err != nil {
		s.config.Log.Warn("sweep shared files", "error", err)
	}
}

// shelf is a directory of hard links to the shared files that this host has.
type shelf struct{ dir string }

func openShelf(dir string) (*shelf, error) {
	if err := os.MkdirAll(dir, 0o700); err != nil {
		return nil, err
	}
	s := &shelf{dir}
	return s, s.sweep()
}

func shelfName(team, sha256 string) string { return team + "." + sha256 }

// shareable reports whether no VMM could have written to a file.
func shareable(info fs.FileInfo) bool {
	return info.Mode() == sharedMode && int(info.Sys().(*syscall.Stat_t).Uid) == os.Geteuid()
}

func (s *shelf) add(team, sha256 string, f *os.File) error {
	info, err := f.Stat()
	if err != nil {
		return err
	}
	if !shareable(info) {
		return fmt.Errorf("%s cannot be shared: it must be the appliance's own, with mode 0444", f.Name())
	}
	// The file's name may be another file's by now.
	err = unix.Linkat(unix.AT_FDCWD, fmt.Sprintf("/proc/self/fd/%d", f.Fd()), unix.AT_FDCWD, filepath.Join(s.dir, shelfName(team, sha256)), unix.AT_SYMLINK_FOLLOW)
	if err != nil && !errors.Is(err, fs.ErrExist) {
		return &fs.PathError{Op: "share", Path: f.Name(), Err: err}
	}
	return nil
}

// link reports whether it could give a team's copy of a file another name.
func (s *shelf) link(team string, e *entry, path string) bool {
	from := filepath.Join(s.dir, shelfName(team, e.SHA256))
	if os.Link(from, path) != nil {
		return false
	}
	if info, err := os.Lstat(path); err == nil && shareable(info) && info.Size() == e.Size {
		return true
	}
	_, _ = os.Remove(path), os.Remove(from)
	return false
}

func (s *shelf) sweep() error {
	files, err := statAll(s.dir)
	// Several teams may have a link to one file.
	links := map[uint64]uint64{}
	for _, f := range files {
		links[f.Sys().(*syscall.Stat_t).Ino]++
	}
	for _, f := range files {
		if stat := f.Sys().(*syscall.Stat_t); uint64(stat.Nlink) <= links[stat.Ino] { //nolint:unconvert // it is narrower on arm64
			err = errors.Join(err, os.RemoveAll(filepath.Join(s.dir, f.Name())))
		}
	}
	return err
}

// lists remembers the chunks of shared files, so that an upload need not read them.
type lists struct {
	mu     sync.Mutex
	byName map[string]entry
}

const maxLists = 128

func (l *lists) remember(team string, e *entry) {
	if e.SHA256 == "" {
		return
	}
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.byName == nil {
		l.byName = map[string]entry{}
	}
	l.byName[shelfName(team, e.SHA256)] = entry{Size: e.Size, Pieces: slices.Clone(e.Pieces)}
	for name := range l.byName {
		if len(l.byName) <= maxLists {
			break
		}
		if name != shelfName(team, e.SHA256) {
			delete(l.byName, name)
		}
	}
}

func (l *lists) recall(team string, e *entry) ([]piece, bool) {
	l.mu.Lock()
	defer l.mu.Unlock()
	known, ok := l.byName[shelfName(team, e.SHA256)]
	if !ok || known.Size != e.Size {
		return nil, false
	}
	return slices.Clone(known.Pieces), true
}

func (l *lists) forget(team string, e *entry) {
	l.mu.Lock()
	defer l.mu.Unlock()
	delete(l.byName, shelfName(team, e.SHA256))
}
