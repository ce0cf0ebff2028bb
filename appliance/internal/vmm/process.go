package vmm

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"syscall"
	"time"

	"golang.org/x/sys/unix"
)

const (
	recordFile   = "process.json"
	recordFormat = 1
	killTimeout  = time.Minute
)

// Record is what is kept of a VMM process, out of its own reach.
type Record struct {
	Format int `json:"format"`
	// Info is that of the VMM that runs, which an upgrade does not change.
	Info      Info `json:"vmm"`
	PID       int  `json:"pid"`
	UID       int  `json:"uid"`
	MemoryMiB int  `json:"memory_mib"`
	// Birth tells the process from a later one with the same PID.
	Birth string `json:"birth"`
}

// write does not sync, since a record means nothing after a power loss.
func (r Record) write(dir string) error {
	encoded, _ := json.Marshal(r) // strings and numbers always encode
	return os.WriteFile(filepath.Join(dir, recordFile), encoded, 0o600)
}

// Process is a handle on a VMM process, which need not be a child.
type Process struct {
	Record
	pidfd   *os.File
	exited  chan struct{}
	console *console
}

// Launch starts a VMM in its namespace and in a session of its own. dir is the
// VM's directory.
func Launch(dir string, info Info, spec Spec, cmd *exec.Cmd) (*Process, error) {
	console, output, err := createConsole(dir)
	if err != nil {
		return nil, err
	}
	defer output.Close()
	cmd.Dir, cmd.Env, cmd.Stdout, cmd.Stderr = "/", []string{}, output, output
	cmd.SysProcAttr = &syscall.SysProcAttr{Setsid: true, Cloneflags: unix.CLONE_NEWPID}
	if err := spec.Net.Do(cmd.Start); err != nil {
		console.close()
		return nil, err
	}

	record := Record{Format: recordFormat, Info: info, PID: cmd.Process.Pid, UID: spec.UID, MemoryMiB: spec.MemoryMiB}
	var p *Process
	if record.Birth, err = birth(record.PID); err == nil {
		err = record.write(dir)
	}
	if err == nil {
		p, err = watch(record)
	}
	if err != nil {
		console.close()
		return nil, errors.Join(err, cmd.Process.Kill(), cmd.Wait())
	}
	p.console = console
	return p, cmd.Process.Release()
}

// Resize records the memory of a process that was launched before it had a guest.
func (p *Process) Resize(dir string, memoryMiB int) error {
	p.MemoryMiB = memoryMiB
	// Some file systems flush a file that is written over. Dirs.Clear finds a process that has no record.
	return errors.Join(os.Remove(filepath.Join(dir, recordFile)), p.write(dir))
}

// Find returns the process that was launched for dir, or ErrGone. It fails if
// another driver launched it.
func Find(dir string, info Info) (*Process, error) {
	p, err := find(dir)
	if err != nil {
		return nil, err
	}
	if p.Info.Name != info.Name {
		p.Close()
		return nil, fmt.Errorf("it runs on %[1]s, and this appliance drives %[2]s; start with --vmm %[1]s", p.Info.Name, info.Name)
	}
	if p.console, err = openConsole(dir); err != nil {
		p.Close()
		return nil, err
	}
	return p, nil
}

func find(dir string) (*Process, error) {
	var record Record
	encoded, err := os.ReadFile(filepath.Join(dir, recordFile))
	if errors.Is(err, fs.ErrNotExist) || err == nil && json.Unmarshal(encoded, &record) != nil {
		return nil, ErrGone
	}
	if err != nil {
		return nil, err
	}
	if record.Format != recordFormat {
		return nil, fmt.Errorf("%s has format %d, which a newer Ingle wrote", filepath.Join(dir, recordFile), record.Format)
	}
	p, err := watch(record)
	if err != nil {
		return nil, err
	}
	// Checked after the handle is open, so that the handle is of this process.
	now, err := birth(record.PID)
	if p.ended() || err == nil && now != record.Birth {
		err = ErrGone
	}
	if err != nil {
		p.Close()
		return nil, err
	}
	return p, nil
}

// birth returns the host's boot ID and the time at which a process started.
func birth(pid int) (string, error) {
	const startTime = 22
	stat, err := readStat(pid)
	if err != nil {
		return "", err
	}
	boot, err := HostBootID()
	return boot + "/" + stat[startTime], err
}

// HostBootID returns an ID that changes when the host reboots.
func HostBootID() (string, error) {
	id, err := os.ReadFile("/proc/sys/kernel/random/boot_id")
	return strings.TrimSpace(string(id)), err
}

// watch waits for the process in the runtime's poller, which needs no thread.
func watch(record Record) (*Process, error) {
	fd, err := unix.PidfdOpen(record.PID, 0)
	if errors.Is(err, unix.ESRCH) || errors.Is(err, unix.EINVAL) || errors.Is(err, unix.ENOENT) {
		return nil, ErrGone // or its PID is now that of a thread
	}
	if err == nil {
		err = unix.SetNonblock(fd, true)
	}
	if err != nil {
		return nil, fmt.Errorf("watch process %d: %w", record.PID, err)
	}
	p := &Process{Record: record, pidfd: os.NewFile(uintptr(fd), "pidfd"), exited: make(chan struct{})}
	raw, err := p.pidfd.SyscallConn()
	if err != nil {
		return nil, err
	}
	go func() {
		if raw.Read(reap) == nil {
			close(p.exited)
		}
	}()
	return p, nil
}

// reap reports whether a process has ended, and collects it if it is a child.
func reap(pidfd uintptr) bool {
	n, err := unix.Poll([]unix.PollFd{{Fd: int32(pidfd), Events: unix.POLLIN}}, 0)
	if errors.Is(err, unix.EINTR) {
		return reap(pidfd)
	}
	if n > 0 {
		_ = unix.Waitid(unix.P_PIDFD, int(pidfd), new(unix.Siginfo), unix.WEXITED|unix.WNOHANG, nil)
	}
	return n > 0
}

func (p *Process) control(fn func(pidfd uintptr)) {
	if raw, err := p.pidfd.SyscallConn(); err == nil {
		_ = raw.Control(fn) // fails only after Close
	}
}

func (p *Process) ended() (ended bool) {
	p.control(func(pidfd uintptr) { ended = reap(pidfd) })
	return ended
}

// Exited is closed when the process has ended, unless Close came first.
func (p *Process) Exited() <-chan struct{} { return p.exited }

// Alive reports whether the process still runs. It asks the kernel, which knows before Exited is closed.
func (p *Process) Alive() bool {
	select {
	case <-p.exited:
		return false
	default:
		return !p.ended()
	}
}

// Doom ends the process, and does not wait for that.
func (p *Process) Doom() {
	p.control(func(pidfd uintptr) { _ = unix.PidfdSendSignal(int(pidfd), unix.SIGKILL, nil, 0) })
}

// Kill ends the process and waits for that.
func (p *Process) Kill() error {
	p.Doom()
	select {
	case <-p.exited:
		return nil
	case <-time.After(killTimeout):
		return fmt.Errorf("VMM process %d has not ended %s after SIGKILL", p.PID, killTimeout)
	}
}

// Abandon ends and closes a process that could not be made ready, and explains the cause.
func (p *Process) Abandon(cause error) error {
	defer p.Close()
	return errors.Join(p.Explain(cause), p.Kill())
}

// Close lets go of the process, which runs on.
func (p *Process) Close() {
	_ = p.pidfd.Close()
	if p.console != nil {
		p.console.close()
	}
}

// Bound returns a context that also ends, with ErrGone, when the process does.
func (p *Process) Bound(ctx context.Context) (context.Context, context.CancelFunc) {
	ctx, cancel := context.WithCancelCause(ctx)
	go func() {
		select {
		case <-p.exited:
			cancel(ErrGone)
		case <-ctx.Done():
		}
	}()
	return ctx, func() { cancel(context.Canceled) }
}

// Explain adds the last words of the VMM and the guest to an error.
func (p *Process) Explain(err error) error {
	if err == nil {
		return nil
	}
	if words := p.console.lastWords(); words != "" {
		return fmt.Errorf("%w; the console ends:\n%s", err, words)
	}
	return err
}
