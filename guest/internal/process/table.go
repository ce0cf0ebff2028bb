// Package process runs commands and, as the guest's init, reaps every orphan.
package process

import (
	"errors"
	"os"
	"os/signal"
	"sync"
	"time"

	"golang.org/x/sys/unix"

	"github.com/ingle-sh/ingle/guest/protocol"
)

const (
	// maxCommands bounds the commands that run or wait to be read.
	maxCommands = 1024
	// abandonAfter is how long a command's output waits for a reader. The
	// command then runs on with its output dropped.
	abandonAfter = 10 * time.Minute
)

// Table holds the commands by ID. It must be the only waiter in its process.
type Table struct {
	mu    sync.Mutex // also held from a fork until byPID has the child
	byID  map[string]*Command
	byPID map[int]*Command
}

// NewTable returns a Table that reaps for the life of the process.
func NewTable() *Table {
	t := &Table{byID: map[string]*Command{}, byPID: map[int]*Command{}}
	exits := make(chan os.Signal, 1)
	signal.Notify(exits, unix.SIGCHLD)
	go func() {
		sweep := time.Tick(time.Minute)
		for {
			select {
			case <-exits:
				t.reap()
			case <-sweep:
				t.forgetAbandoned()
			}
		}
	}()
	return t
}

// reap collects every child that has ended, and reports whether any is left.
func (t *Table) reap() bool {
	t.mu.Lock()
	defer t.mu.Unlock()
	for {
		var status unix.WaitStatus
		pid, err := unix.Wait4(-1, &status, unix.WNOHANG, nil)
		if errors.Is(err, unix.EINTR) {
			continue
		}
		if pid <= 0 {
			return err == nil
		}
		if c, ok := t.byPID[pid]; ok {
			delete(t.byPID, pid)
			c.exited(status)
		}
	}
}

func (t *Table) forgetAbandoned() {
	t.mu.Lock()
	defer t.mu.Unlock()
	for id, c := range t.byID {
		if c.output.unreadFor() > abandonAfter {
			delete(t.byID, id)
			c.release()
		}
	}
}

// Start starts a command, unless one with the ID has been started.
func (t *Table) Start(id string, spec protocol.Command) error {
	t.mu.Lock()
	defer t.mu.Unlock()
	if _, ok := t.byID[id]; ok {
		return nil
	}
	if len(t.byID) >= maxCommands {
		return &protocol.Error{Code: protocol.CodeClosed, Message: "the sandbox has 1024 commands in progress; wait for some to end"}
	}
	c, err := start(spec)
	if err != nil {
		return err
	}
	t.byID[id] = c
	if c.pid != 0 {
		t.byPID[c.pid] = c
	}
	return nil
}

// Running counts the commands whose programs have not ended.
func (t *Table) Running() int {
	t.mu.Lock()
	defer t.mu.Unlock()
	return len(t.byPID)
}

// Get finds a command.
func (t *Table) Get(id string) (*Command, error) {
	t.mu.Lock()
	defer t.mu.Unlock()
	c, ok := t.byID[id]
	if !ok {
		return nil, &protocol.Error{Code: protocol.CodeNoCommand, Message: "the sandbox has no such command; it may have ended"}
	}
	return c, nil
}

// Remove forgets a command, killing its process group if it still runs.
func (t *Table) Remove(id string) {
	t.mu.Lock()
	defer t.mu.Unlock()
	if c, ok := t.byID[id]; ok {
		delete(t.byID, id)
		c.Signal(unix.SIGKILL)
		c.release()
	}
}

// EndAll ends every process but the caller, which must be the guest's init.
// Each gets the grace period to end by itself.
func (t *Table) EndAll(grace time.Duration) {
	for _, sig := range []unix.Signal{unix.SIGTERM, unix.SIGKILL} {
		if unix.Kill(-1, sig) != nil {
			return
		}
		for deadline := time.Now().Add(grace); t.reap() && time.Now().Before(deadline); {
			time.Sleep(10 * time.Millisecond)
		}
	}
}
