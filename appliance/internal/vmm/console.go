package vmm

import (
	"io"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"sync"
	"time"

	"golang.org/x/sys/unix"

	"github.com/ingle-sh/ingle/appliance/internal/untrusted"
)

const (
	consoleFile = "console"
	consoleKept = 16 << 10
)

var panicCause = regexp.MustCompile(`ingle-init:|Oops|BUG|RIP:|Out of memory|Kernel panic`)

// console keeps the end of what a VMM and its guest's serial port print. They
// print to a named pipe, so that a guest cannot fill the host's disk with it.
type console struct {
	pipe *os.File
	done chan struct{}

	mu   sync.Mutex
	tail []byte
	copy io.Writer
}

// createConsole also returns the VMM's end. That is open for reading too, so
// that the VMM gets no SIGPIPE while the appliance is down.
func createConsole(dir string) (*console, *os.File, error) {
	path := filepath.Join(dir, consoleFile)
	if err := unix.Mkfifo(path, 0o600); err != nil {
		return nil, nil, &os.PathError{Op: "mkfifo", Path: path, Err: err}
	}
	output, err := os.OpenFile(path, os.O_RDWR|unix.O_NONBLOCK, 0)
	if err != nil {
		return nil, nil, err
	}
	c, err := openConsole(dir)
	if err != nil {
		_ = output.Close()
		return nil, nil, err
	}
	return c, output, nil
}

func openConsole(dir string) (*console, error) {
	pipe, err := os.OpenFile(filepath.Join(dir, consoleFile), os.O_RDONLY|unix.O_NONBLOCK, 0)
	if err != nil {
		return nil, err
	}
	c := &console{pipe: pipe, done: make(chan struct{})}
	go c.collect()
	return c, nil
}

func (c *console) collect() {
	defer close(c.done)
	buf := make([]byte, 4096)
	for {
		n, err := c.pipe.Read(buf)
		if err != nil {
			return
		}
		c.mu.Lock()
		c.tail = append(c.tail, buf[:n]...)
		c.tail = c.tail[max(0, len(c.tail)-consoleKept):]
		w := c.copy
		c.mu.Unlock()
		if w != nil {
			_, _ = w.Write(buf[:n]) // the pipe must be emptied whatever becomes of the copy
		}
	}
}

// CopyConsole gives w what is kept of the console so far, and all that comes
// until Close. Call it once.
func (p *Process) CopyConsole(w io.Writer) {
	c := p.console
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.copy = w; len(c.tail) > 0 {
		_, _ = w.Write(c.tail) // as in collect
	}
}

func (c *console) close() {
	_ = c.pipe.Close()
	<-c.done
}

// lastWords returns the last few lines or, after a panic, the few that give its cause.
func (c *console) lastWords() string {
	// The pipe ends with the process, which may be on its way out.
	select {
	case <-c.done:
	case <-time.After(100 * time.Millisecond):
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	lines := strings.FieldsFunc(string(c.tail), func(r rune) bool { return r == '\n' || r == '\r' })
	if i := slices.IndexFunc(lines, func(line string) bool { return strings.Contains(line, "Kernel panic") }); i >= 0 {
		lines = slices.DeleteFunc(lines[:i+1], func(line string) bool { return !panicCause.MatchString(line) })
	}
	return untrusted.Tail(strings.Join(lines[max(0, len(lines)-6):], "\n"), 1500)
}
