package broker

import (
	"errors"
	"syscall"
	"time"

	"golang.org/x/sys/unix"
)

// maxUnsent bounds what a socket on a leash holds beyond what is in flight.
const maxUnsent = 128 << 10

// queue is the state of what the kernel was given to send on a socket.
type queue struct {
	// pending is true while it may still send some of that.
	pending bool
	// recovering is true while it makes up for a loss, which it times as one stall.
	recovering bool
	acked      uint64
}

func control(raw syscall.RawConn, call func(fd int) error) error {
	var failure error
	err := raw.Control(func(fd uintptr) { failure = call(int(fd)) })
	return errors.Join(err, failure)
}

func readQueue(raw syscall.RawConn) (q queue, _ error) {
	const stateClosed, stateRecovery = 7, 3 // TCP_CLOSE, TCP_CA_Recovery
	err := control(raw, func(fd int) error {
		info, err := unix.GetsockoptTCPInfo(fd, unix.IPPROTO_TCP, unix.TCP_INFO)
		if err == nil {
			q.pending = info.State != stateClosed && (info.Unacked > 0 || info.Notsent_bytes > 0)
			q.recovering, q.acked = info.Ca_state >= stateRecovery, info.Bytes_acked
		}
		return err
	})
	return q, err
}

// limitStall has the kernel drop a connection that delivers nothing for so long. Zero lifts the limit.
func limitStall(raw syscall.RawConn, limit time.Duration) error {
	return control(raw, func(fd int) error {
		return unix.SetsockoptInt(fd, unix.IPPROTO_TCP, unix.TCP_USER_TIMEOUT, int(limit.Milliseconds()))
	})
}

func limitQueue(raw syscall.RawConn) error {
	return control(raw, func(fd int) error { return unix.SetsockoptInt(fd, unix.IPPROTO_TCP, unix.TCP_NOTSENT_LOWAT, maxUnsent) })
}

func hasUnread(raw syscall.RawConn) bool {
	var unread int
	err := control(raw, func(fd int) (err error) {
		unread, err = unix.IoctlGetInt(fd, unix.SIOCINQ)
		return err
	})
	return err == nil && unread > 0
}

// writeSocket never blocks, so no signal interrupts it.
func writeSocket(fd uintptr, p []byte) (int, error) { return unix.Write(int(fd), p) }
