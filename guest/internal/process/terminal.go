package process

import (
	"errors"
	"fmt"
	"io"
	"os"
	"time"

	"github.com/creack/pty"
	"golang.org/x/sys/unix"

	"github.com/ingle-sh/ingle/guest/internal/identity"
	"github.com/ingle-sh/ingle/guest/protocol"
)

const (
	// endOfFile is Ctrl-D. It ends a terminal's input at the start of a line.
	endOfFile = 4
	// terminalBacklog is more than the kernel holds of a terminal's output.
	terminalBacklog = 256 << 10
)

// terminal is a pseudo-terminal.
type terminal struct {
	// input and output are both the master, so that input can be closed alone.
	input, output *os.File
	// device is the command's end. While the agent holds it, output does not
	// fail for a program that closes the terminal and opens it again.
	device *os.File
}

func openTerminal(account identity.Account, size protocol.TerminalSize) (*terminal, error) {
	master, device, err := pty.Open()
	if err != nil {
		return nil, fmt.Errorf("open a terminal: %s", err.Error()) // not to be taken for an error about a path
	}
	defer master.Close()
	t := &terminal{device: device}
	var inputErr, outputErr error
	t.input, inputErr = interruptibleCopy(master)
	t.output, outputErr = interruptibleCopy(master)
	if err = errors.Join(inputErr, outputErr, device.Chown(int(account.UID), -1)); err == nil {
		err = t.resize(size)
	}
	if err != nil {
		t.hangUp()
		return nil, err
	}
	return t, nil
}

// interruptibleCopy duplicates a file so that deadlines and Close end its reads and writes.
func interruptibleCopy(f *os.File) (*os.File, error) {
	fd, err := unix.FcntlInt(f.Fd(), unix.F_DUPFD_CLOEXEC, 0)
	if err != nil {
		return nil, err
	}
	if err := unix.SetNonblock(fd, true); err != nil {
		return nil, errors.Join(err, unix.Close(fd))
	}
	return os.NewFile(uintptr(fd), f.Name()), nil
}

func (t *terminal) resize(size protocol.TerminalSize) error {
	raw, err := t.output.SyscallConn()
	if err != nil {
		return err
	}
	if raw.Control(func(fd uintptr) {
		err = unix.IoctlSetWinsize(int(fd), unix.TIOCSWINSZ, &unix.Winsize{Col: size.Columns, Row: size.Rows})
	}) != nil {
		return &protocol.Error{Code: protocol.CodeClosed, Message: "the command has ended, and its terminal is closed"}
	}
	return err
}

// drain copies the output until its deadline is set, and then what the kernel
// still holds. Unlike a pipe, a terminal cannot say how much that is.
func (t *terminal) drain(w io.Writer) {
	buf := make([]byte, 32<<10)
	_, err := io.CopyBuffer(w, struct{ io.Reader }{t.output}, buf)
	if !errors.Is(err, os.ErrDeadlineExceeded) || t.output.SetReadDeadline(time.Time{}) != nil {
		return
	}
	raw, err := t.output.SyscallConn()
	if err != nil {
		return
	}
	for copied := 0; copied < terminalBacklog; {
		var n int
		if raw.Control(func(fd uintptr) { n, _ = unix.Read(int(fd), buf) }) != nil || n <= 0 {
			return
		}
		if _, err := w.Write(buf[:n]); err != nil {
			return
		}
		copied += n
	}
}

// hangUp closes the terminal, which sends SIGHUP to a command that still runs.
func (t *terminal) hangUp() { closeAll([]*os.File{t.input, t.output, t.device}) }
