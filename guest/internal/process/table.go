// Package process runs commands and, as the guest's init, reaps every orphan.
package process

import (
	"errors"
	"maps"
	"os"
	"os/signal"
	"slices"
	"sync"
	"time"

	"golang.org/x/sys/unix"

	"github.com/ingle-sh/ingle/guest/internal/journal"
	"github.com/ingle-sh/ingle/guest/protocol"
)

const (
	// maxCommands bounds the commands that run, wait to be read or are detached.
	maxCommands = 1024
	// abandonAfter is how long an attached command's output waits for a reader.
	// The command then runs on with its output dropped and its terminal hung up.
	abandonAfter = 10 * time.Minute
)

// Table holds the commands by ID. It must be the only waiter in its process.
type Table struct {
	backlogs *pool
	journal  *journal.Journal

	mu    sync.Mutex // also held from a fork until byPID has the child
	byID  map[string]*Command
	byPID map[int]*Command
}

// NewTable returns a Table that reaps for the life of the process.
func NewTable(j *journal.Journal) *Table {
	t := &Table{journal: j, backlogs: newPool(), byID: map[string]*Command{}, byPID: map[int]*Command{}}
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
		if log, attached := c.output.(*outputLog); attached && log.unreadFor() > abandonAfter {
			delete(t.byID, id)
			c.reportEnd()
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
	if len(t.byID) >= maxCommands && !t.forgetOldestEnded() {
		return &protocol.Error{Code: protocol.CodeClosed, Message: "the sandbox has 1024 commands in progress; wait for some to end"}
	}
	var out output = newOutputLog()
	if spec.Detached {
		out = t.backlogs.newBacklog()
	}
	c := newCommand(id, spec, out, t.journal)
	if err := c.start(spec); err != nil {
		out.abandon()
		return err
	}
	t.byID[id] = c
	if c.pid != 0 {
		t.byPID[c.pid] = c
	}
	return nil
}

// forgetOldestEnded forgets the detached command that ended first, if any has ended.
func (t *Table) forgetOldestEnded() bool {
	var oldest *Command
	for _, c := range t.byID {
		if info := c.Info(); info.Detached && info.Exit != nil && (oldest == nil || c.finishedAt.Before(oldest.finishedAt)) {
			oldest = c
		}
	}
	if oldest != nil {
		delete(t.byID, oldest.id)
		oldest.release()
	}
	return oldest != nil
}

// List describes up to limit commands whose IDs sort after an ID.
func (t *Table) List(after string, limit int) []protocol.CommandInfo {
	t.mu.Lock()
	defer t.mu.Unlock()
	infos := []protocol.CommandInfo{}
	for _, id := range slices.Sorted(maps.Keys(t.byID)) {
		if id > after && len(infos) < limit {
			infos = append(infos, t.byID[id].Info())
		}
	}
	return infos
}

// Running counts the commands whose programs have not ended, but for services.
func (t *Table) Running() int {
	t.mu.Lock()
	defer t.mu.Unlock()
	running := 0
	for _, c := range t.byPID {
		if !c.service {
			running++
		}
	}
	return running
}

// Get finds a command.
func (t *Table) Get(id string) (*Command, error) {
	t.mu.Lock()
	defer t.mu.Unlock()
	c, ok := t.byID[id]
	if !ok {
		return nil, &protocol.Error{Code: protocol.CodeNoCommand, Message: "the sandbox has no such command; it may have ended attached, been deleted, or been lost to a restart"}
	}
	return c, nil
}

// Remove forgets a command, killing its process group if it still runs.
func (t *Table) Remove(id string) {
	t.mu.Lock()
	defer t.mu.Unlock()
	if c, ok := t.byID[id]; ok {
		delete(t.byID, id)
		if c.Signal(unix.SIGKILL) && !c.Info().Detached {
			c.reportEnd()
		}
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
