package journal

import (
	"crypto/sha256"
	"encoding/binary"
	"encoding/hex"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"sync"
	"syscall"
	"time"

	"golang.org/x/sys/unix"

	"github.com/ingle-sh/ingle/guest/protocol"
)

const (
	// maxChanges bounds the names that wait to be looked at.
	maxChanges = 16384
	// maxHashedBytes is the size of the largest file that gets a checksum.
	maxHashedBytes = 32 << 20
	// The work is done in slices, with restFactor times as long between them, so
	// that it takes under a tenth of one core.
	slice      = 80 * time.Millisecond
	restFactor = 12
	minRest    = time.Second
	maxRest    = 30 * time.Second
)

// Files reports the files that other processes write on one file system. It
// notes the names that change, and later reports what each then is, so any
// number of changes in between make one entry.
type Files struct {
	journal  *Journal
	notifier *notifier
	locate   func(string) (string, bool)
	// nudge is an eventfd that ends the wait for notices.
	nudge int

	working sync.Mutex // guards buf
	buf     []byte

	mu      sync.Mutex
	changes map[name]*change
	order   []name
	lost    int
	flooded bool
}

// change is what is known to have happened to a name.
type change struct {
	created, mayBeGone bool
	// lostDirectory says that a directory was taken from the name.
	lostDirectory bool
	// movedFrom is set for a directory that was given the name.
	movedFrom *name
}

// WatchFiles watches the file system that is mounted at dir, for the life of
// the process. locate turns a path below dir into the one that programs know it
// by, if they know it.
func WatchFiles(j *Journal, dir string, locate func(string) (string, bool)) (*Files, error) {
	n, err := newNotifier(dir)
	if err != nil {
		return nil, err
	}
	f := &Files{journal: j, notifier: n, locate: locate, changes: map[name]*change{}, buf: make([]byte, 64<<10)}
	if f.nudge, err = unix.Eventfd(0, unix.EFD_CLOEXEC|unix.EFD_NONBLOCK); err != nil {
		return nil, err
	}
	go f.keepLooking()
	return f, nil
}

func (f *Files) keepLooking() {
	for more, rest := false, minRest; ; {
		if !more {
			// An interrupted wait costs one look.
			_, _ = unix.Poll([]unix.PollFd{{Fd: int32(f.notifier.fd), Events: unix.POLLIN}, {Fd: int32(f.nudge), Events: unix.POLLIN}}, -1)
			_, _ = unix.Read(f.nudge, make([]byte, 8))
			rest = minRest
		}
		time.Sleep(rest)
		began := time.Now()
		more = f.look(slice)
		rest = min(max(restFactor*time.Since(began), minRest), maxRest)
	}
}

// Look works for about as long as it is given, and reports whether more is left.
func (f *Files) Look(limit time.Duration) (more bool) {
	if more = f.look(limit); more {
		_, _ = unix.Write(f.nudge, binary.NativeEndian.AppendUint64(nil, 1)) // fails only if it has been nudged
	}
	return more
}

// Clear forgets the changes so far.
func (f *Files) Clear() {
	f.mu.Lock()
	defer f.mu.Unlock()
	f.notifier.read(func(notice) {})
	f.changes, f.order, f.lost, f.flooded = map[name]*change{}, nil, 0, false
}

func (f *Files) look(limit time.Duration) (more bool) {
	f.working.Lock()
	defer f.working.Unlock()
	f.gather()
	directories := map[string]string{}
	path := func(n name) (path string, known bool) {
		dir, cached := directories[n.handle]
		if !cached {
			dir = f.notifier.directory(n)
			directories[n.handle] = dir
		}
		if dir == "" {
			return "", true
		}
		return f.locate(filepath.Join(dir, n.base))
	}
	for deadline := time.Now().Add(limit); f.journal.hasRoom(protocol.EntryFile); {
		n, c := f.next()
		if c == nil {
			return false
		}
		if e, ok := f.describe(n, c, path); ok {
			f.journal.Add(e)
		}
		if time.Now().After(deadline) {
			break
		}
	}
	return true
}

func (f *Files) gather() {
	f.mu.Lock()
	defer f.mu.Unlock()
	self := os.Getpid()
	f.notifier.read(func(n notice) {
		// The appliance records for itself what it has the agent write.
		if n.pid != self {
			f.note(n)
		}
	})
	switch {
	case f.flooded:
		f.journal.Add(dropped(protocol.EntryFile, "files changed too fast for all of them to be reported"))
	case f.lost > 0:
		f.journal.Add(dropped(protocol.EntryFile, fmt.Sprintf("%d changes were dropped, since files changed too fast", f.lost)))
	}
	f.lost, f.flooded = 0, false
}

func (f *Files) note(n notice) {
	isDir := n.mask&unix.FAN_ONDIR != 0
	switch {
	case n.mask&unix.FAN_Q_OVERFLOW != 0:
		f.flooded = true
	case n.mask&unix.FAN_RENAME != 0:
		// A temporary name is looked at too. If it is made again, the kernel
		// may join that notice to one from before the rename.
		if from := f.change(n.previous); !from.created || isDir {
			from.mayBeGone, from.lostDirectory = true, from.lostDirectory || isDir
		}
		// An overlay removes a file of its image by renaming a marker over it.
		c := f.change(n.name)
		if c.mayBeGone = true; isDir {
			c.movedFrom = &n.previous
		}
	case n.mask&unix.FAN_DELETE != 0:
		c := f.change(n.name)
		c.mayBeGone, c.lostDirectory = true, c.lostDirectory || isDir
	case !isDir:
		c := f.change(n.name)
		c.created = c.created || n.mask&unix.FAN_CREATE != 0 && !c.mayBeGone
	}
}

// change returns what is noted of a name. If there is no room, it is not kept.
func (f *Files) change(n name) *change {
	c := f.changes[n]
	if c == nil {
		if c = new(change); len(f.order) < maxChanges {
			f.changes[n], f.order = c, append(f.order, n)
		} else {
			f.lost++
		}
	}
	return c
}

func (f *Files) next() (name, *change) {
	f.mu.Lock()
	defer f.mu.Unlock()
	if len(f.order) == 0 {
		f.changes, f.order = map[name]*change{}, nil
		return name{}, nil
	}
	n := f.order[0]
	c := f.changes[n]
	f.order = f.order[1:]
	delete(f.changes, n)
	return n, c
}

// describe returns the entry for a name as it is now. path gives an empty path
// for a name whose directory has gone, and the removal of that stands for it.
func (f *Files) describe(n name, c *change, path func(name) (string, bool)) (e protocol.Entry, ok bool) {
	e.Kind = protocol.EntryFile
	if e.Path, ok = path(n); !ok || e.Path == "" {
		return e, false
	}
	switch info, err := os.Lstat(e.Path); {
	case err != nil:
		e.Action = protocol.ActionRemove
		return e, errors.Is(err, fs.ErrNotExist) && c.mayBeGone
	case info.Mode().IsRegular():
		e.Action = protocol.ActionWrite
		e.Size, e.SHA256 = f.checksum(e.Path, info.Size())
		return e, true
	case info.Mode()&fs.ModeSymlink != 0:
		e.Action = protocol.ActionSymlink
		e.Target, err = os.Readlink(e.Path)
		return e, err == nil
	case info.IsDir() && c.movedFrom != nil:
		if from, ok := path(*c.movedFrom); ok {
			e.Action, e.Target = protocol.ActionMove, from
			return e, true
		}
	}
	// A directory that was made again does not bring back what was in it.
	e.Action = protocol.ActionRemove
	return e, c.lostDirectory
}

// checksum returns a file's size and SHA-256, or only the size that it had if
// it is too large or cannot be read.
func (f *Files) checksum(path string, size int64) (int64, string) {
	if size > maxHashedBytes {
		return size, ""
	}
	file, err := os.OpenFile(path, os.O_RDONLY|syscall.O_NOFOLLOW|syscall.O_NONBLOCK|syscall.O_NOATIME, 0)
	if err != nil {
		return size, ""
	}
	defer file.Close()
	sum := sha256.New()
	// One that is growing is reported again when it is closed.
	read, err := io.CopyBuffer(sum, io.LimitReader(file, size), f.buf)
	if err != nil {
		return size, ""
	}
	return read, hex.EncodeToString(sum.Sum(nil))
}
