package template

import (
	"fmt"
	"os"
	"sync"

	"github.com/ingle-sh/ingle/appliance/internal/untrusted"
)

const (
	maxLogBytes = 8 << 20
	tailBytes   = 2000
)

// buildLog keeps the start of a build's output in a file, and its end in memory.
// A log that cannot be written does not fail the build.
type buildLog struct {
	mu      sync.Mutex
	file    *os.File
	written int
	tail    []byte
	midLine bool
}

func createLog(path string) (*buildLog, error) {
	file, err := os.OpenFile(path, os.O_WRONLY|os.O_CREATE|os.O_TRUNC, 0o600)
	return &buildLog{file: file}, err
}

func (l *buildLog) Close() error { return l.file.Close() }

func (l *buildLog) Write(p []byte) (int, error) {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.append(p)
	return len(p), nil
}

// note adds a line of the appliance's own.
func (l *buildLog) note(format string, args ...any) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.midLine {
		l.append([]byte("\n"))
	}
	l.append(fmt.Appendf(nil, "==> "+format+"\n", args...))
}

func (l *buildLog) append(p []byte) {
	if len(p) == 0 {
		return
	}
	l.midLine = p[len(p)-1] != '\n'
	l.tail = append(l.tail, p...)
	l.tail = l.tail[max(0, len(l.tail)-tailBytes-1):]
	if l.written <= maxLogBytes {
		_, _ = l.file.Write(p)
		if l.written += len(p); l.written > maxLogBytes {
			fmt.Fprintf(l.file, "\n==> the log stops here, at its limit of %d MiB\n", maxLogBytes>>20)
		}
	}
}

func (l *buildLog) forgetTail() {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.tail = nil
}

func (l *buildLog) lastOutput() string {
	l.mu.Lock()
	defer l.mu.Unlock()
	return untrusted.Tail(string(l.tail), tailBytes)
}
