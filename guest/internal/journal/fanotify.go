package journal

import (
	"bytes"
	"encoding/binary"
	"errors"
	"os"
	"strconv"
	"strings"

	"golang.org/x/sys/unix"
)

// name is an entry of a directory. The directory is given by its handle, which
// stays true when it is moved.
type name struct {
	handleType   int32
	handle, base string
}

// notice is what the kernel says has happened to a name, or in a rename to two.
type notice struct {
	mask     uint64
	pid      int
	name     name
	previous name
}

// notifier is the kernel's notices about one file system.
type notifier struct {
	// fd is kept from the runtime's poller, which would wake for each notice.
	fd   int
	root *os.File
}

func newNotifier(dir string) (*notifier, error) {
	root, err := os.Open(dir)
	if err != nil {
		return nil, err
	}
	fd, err := unix.FanotifyInit(unix.FAN_CLASS_NOTIF|unix.FAN_REPORT_DFID_NAME|unix.FAN_CLOEXEC|unix.FAN_NONBLOCK, unix.O_RDONLY)
	if err != nil {
		return nil, errors.Join(os.NewSyscallError("fanotify_init", err), root.Close())
	}
	// Not FAN_MODIFY, which would cost each write something.
	const mask = unix.FAN_CREATE | unix.FAN_CLOSE_WRITE | unix.FAN_DELETE | unix.FAN_RENAME | unix.FAN_ONDIR
	if err := unix.FanotifyMark(fd, unix.FAN_MARK_ADD|unix.FAN_MARK_FILESYSTEM, mask, unix.AT_FDCWD, dir); err != nil {
		return nil, errors.Join(os.NewSyscallError("fanotify_mark", err), unix.Close(fd), root.Close())
	}
	return &notifier{fd: fd, root: root}, nil
}

// read passes on the notices that wait, or as many as the kernel's queue holds.
func (n *notifier) read(handle func(notice)) {
	buf := make([]byte, 32<<10)
	for count := 0; count <= maxChanges; {
		size, err := unix.Read(n.fd, buf)
		if err != nil {
			return
		}
		for events := buf[:size]; len(events) > 0; count++ {
			length := binary.NativeEndian.Uint32(events)
			handle(parseNotice(events[:length]))
			events = events[length:]
		}
	}
}

// parseNotice reads a fanotify_event_metadata and the fanotify_event_info_fid records after it.
func parseNotice(event []byte) notice {
	order := binary.NativeEndian
	n := notice{mask: order.Uint64(event[8:]), pid: int(order.Uint32(event[20:]))}
	for records := event[order.Uint16(event[6:]):]; len(records) > 0; records = records[order.Uint16(records[2:]):] {
		into := &n.name
		switch records[0] {
		case unix.FAN_EVENT_INFO_TYPE_DFID_NAME, unix.FAN_EVENT_INFO_TYPE_NEW_DFID_NAME:
		case unix.FAN_EVENT_INFO_TYPE_OLD_DFID_NAME:
			into = &n.previous
		default:
			continue
		}
		const handleAt = 20
		end := handleAt + order.Uint32(records[12:])
		base, _, _ := bytes.Cut(records[end:], []byte{0})
		*into = name{int32(order.Uint32(records[16:])), string(records[handleAt:end]), string(base)}
	}
	return n
}

// directory returns the path of a name's directory, or "" if that has been removed.
func (n *notifier) directory(of name) string {
	fd, err := unix.OpenByHandleAt(int(n.root.Fd()), unix.NewFileHandle(of.handleType, []byte(of.handle)), unix.O_PATH|unix.O_CLOEXEC)
	if err != nil {
		return ""
	}
	defer func() { _ = unix.Close(fd) }()
	path, _ := os.Readlink("/proc/self/fd/" + strconv.Itoa(fd)) // empty after an error
	if strings.HasSuffix(path, " (deleted)") {
		if _, err := os.Lstat(path); err != nil {
			return ""
		}
	}
	return path
}
