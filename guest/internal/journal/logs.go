package journal

import (
	"context"
	"fmt"
	"maps"
	"os"
	"slices"
	"sync"
	"syscall"
	"time"

	"github.com/ingle-sh/ingle/guest/protocol"
)

const (
	lookEvery = time.Second
	// maxLag is how far a log file may get ahead of what has been reported of it.
	maxLag = 4 << 20
	// openWait bounds Follow, which the whole agent waits for. A path may be on a mount that hangs.
	openWait = 3 * time.Second
)

// Logs reports what is added to log files. While it has none it does nothing.
type Logs struct {
	Journal *Journal
	// beforeOpen lets a test stand in for a slow mount.
	beforeOpen func()

	reading sync.Mutex // guards what is in each logFile

	mu      sync.Mutex
	files   map[string]*logFile
	looking bool
}

// logFile follows a path, across the rotation of its file.
type logFile struct {
	pieces
	// opened ends once the path has had its first look, which owns the rest until then.
	opened context.Context
	file   *os.File // nil while there is none
	offset int64
}

// Follow sets the paths. What a new one holds already is not reported.
func (l *Logs) Follow(paths []string) {
	l.mu.Lock()
	defer l.mu.Unlock()
	before := l.files
	l.files = map[string]*logFile{}
	patience, cancel := context.WithTimeout(context.Background(), openWait)
	defer cancel()
	for _, path := range paths {
		f := before[path]
		if f == nil {
			f = &logFile{pieces: pieces{journal: l.Journal, like: protocol.Entry{Kind: protocol.EntryLog, Path: path}}}
			l.begin(patience, f)
		}
		l.files[path] = f
	}
	for path, f := range before {
		if l.files[path] == nil {
			context.AfterFunc(f.opened, func() {
				l.reading.Lock()
				defer l.reading.Unlock()
				f.close()
			})
		}
	}
	if len(paths) > 0 && !l.looking {
		l.looking = true
		go l.keepLooking()
	}
}

func (l *Logs) keepLooking() {
	for looking := true; looking; {
		time.Sleep(lookEvery)
		l.Look()
		l.mu.Lock()
		looking = len(l.files) > 0
		l.looking = looking
		l.mu.Unlock()
	}
}

// Look reports what the files have gained, and whether more is left.
func (l *Logs) Look() (more bool) {
	l.reading.Lock()
	defer l.reading.Unlock()
	l.mu.Lock()
	files := slices.Collect(maps.Values(l.files))
	l.mu.Unlock()
	// A piece of each in turn, so that a noisy one does not keep the room to itself.
	for len(files) > 0 && l.Journal.hasRoom(protocol.EntryLog) {
		files = slices.DeleteFunc(files, func(f *logFile) bool { return f.opened.Err() == nil || !f.step() })
	}
	return len(files) > 0
}

// begin finds a file's end, and waits for that until patience ends.
func (l *Logs) begin(patience context.Context, f *logFile) {
	opened, done := context.WithCancel(context.Background())
	f.opened = opened
	go func() {
		defer done()
		if l.beforeOpen != nil {
			l.beforeOpen()
		}
		f.offset = f.open()
	}()
	select {
	case <-opened.Done():
	case <-patience.Done():
	}
}

// open returns the size of the file, if the path has one.
func (f *logFile) open() int64 {
	f.offset = 0
	// Opening a device or a pipe could have effects of its own.
	info, err := os.Stat(f.like.Path)
	if err != nil || !info.Mode().IsRegular() {
		return 0
	}
	if f.file, err = os.OpenFile(f.like.Path, os.O_RDONLY|syscall.O_NONBLOCK, 0); err != nil {
		return 0
	}
	return info.Size()
}

func (f *logFile) close() {
	if f.file != nil {
		_ = f.file.Close()
		f.file = nil
	}
}

// step reports one piece, and returns whether there may be another.
func (f *logFile) step() bool {
	if f.file == nil {
		return f.open() > 0
	}
	info, err := f.file.Stat()
	if err != nil {
		f.close()
		return false
	}
	switch lag := info.Size() - f.offset; {
	case lag < 0:
		f.offset = 0
		return true
	case lag == 0:
		if now, err := os.Stat(f.like.Path); err == nil && os.SameFile(now, info) {
			return false
		}
		f.close()
		return true
	case lag > maxLag:
		marker := dropped(protocol.EntryLog, fmt.Sprintf("%d bytes were skipped, since the file grew faster than the appliance took it", lag-pieceBytes))
		marker.Path, f.offset, f.last = f.like.Path, info.Size()-pieceBytes, nil
		f.journal.Add(marker)
	}
	data := make([]byte, min(pieceBytes, info.Size()-f.offset))
	n, _ := f.file.ReadAt(data, f.offset) // what cannot be read now is tried at the next look
	f.offset += int64(n)
	f.journal.mu.Lock()
	defer f.journal.mu.Unlock()
	f.add(false, data[:n])
	return n > 0
}
