package broker

import (
	"errors"
	"fmt"
	"net"
	"sync"
	"sync/atomic"
	"syscall"
	"time"
)

const (
	// leash is how long the kernel keeps trying to deliver a stalled socket's
	// bytes after the appliance last saw that it may.
	leash = time.Second
	// leashCheck is how often the appliance looks.
	leashCheck = leash / 5
	// maxStall ends a connection that delivers nothing, about when the kernel would.
	maxStall = 15 * time.Minute
)

// wire is a TCP connection that sends only while its fence permits.
//
// The kernel goes on sending what it was given, whether the appliance has closed
// the socket, is stopped or is dead. So under a strict fence a wire is set to be
// reset when its descriptor closes, the descriptor is kept until all is
// delivered, and undelivered bytes are on a leash: a time limit in the kernel
// that the appliance keeps putting off.
type wire struct {
	net.Conn // without the methods that would let a copy go around Write
	tcp      *net.TCPConn
	raw      syscall.RawConn
	fence    *fence

	closed, severed atomic.Bool

	mu       sync.Mutex
	abortive bool // its user asked for a reset
	draining bool // closed, but with its descriptor kept
	ended    bool
	leashed  bool
	// acked is what had been delivered at the time moved.
	acked uint64
	moved time.Time
}

func newWire(f *fence, conn net.Conn) (*wire, error) {
	tcp, ok := conn.(*net.TCPConn)
	if !ok {
		return nil, fmt.Errorf("the dialer returned a %T", conn)
	}
	raw, err := tcp.SyscallConn()
	return &wire{Conn: conn, tcp: tcp, raw: raw, fence: f}, err
}

func (w *wire) Read(p []byte) (int, error) {
	n, err := w.tcp.Read(p)
	return n, w.explain(err)
}

// explain replaces an error that the wire's own end caused.
func (w *wire) explain(err error) error {
	switch {
	case err == nil:
		return nil
	case w.severed.Load():
		return errFenced
	case w.closed.Load():
		return net.ErrClosed
	}
	return err
}

// Write asks the fence before each system call, since it can wait between two
// for any length of time.
func (w *wire) Write(p []byte) (written int, _ error) {
	if w.fence.permit == nil {
		n, err := w.tcp.Write(p)
		return n, w.explain(err)
	}
	var failure error
	err := w.raw.Write(func(fd uintptr) (done bool) {
		for written < len(p) && failure == nil {
			failure = w.send(func() error {
				n, err := writeSocket(fd, p[written:])
				written += max(n, 0)
				return err
			})
			if errors.Is(failure, syscall.EAGAIN) {
				failure = nil
				return false
			}
		}
		return true
	})
	if errors.Is(failure, errFenced) {
		w.sever()
	}
	if failure != nil {
		err = &net.OpError{Op: "write", Net: "tcp", Err: failure}
	}
	return written, w.explain(err)
}

// CloseWrite tells the peer that no more is coming.
func (w *wire) CloseWrite() error {
	err := w.send(w.tcp.CloseWrite)
	if errors.Is(err, errFenced) {
		w.sever()
	}
	return w.explain(err)
}

// send runs a system call that queues something and does not block, if that is permitted.
func (w *wire) send(call func() error) error {
	strict := w.fence.strict()
	w.mu.Lock()
	defer w.mu.Unlock()
	if w.ended || w.draining {
		return net.ErrClosed
	}
	if strict {
		if err := w.putOnLeash(); err != nil {
			return err
		}
	}
	if !w.fence.permits() {
		return errFenced
	}
	return call()
}

// putOnLeash needs w.mu.
func (w *wire) putOnLeash() error {
	if w.leashed {
		return nil
	}
	if err := errors.Join(w.tcp.SetLinger(0), limitQueue(w.raw), limitStall(w.raw, leash)); err != nil {
		return err
	}
	w.leashed, w.moved = true, time.Now()
	time.AfterFunc(leashCheck, w.watch)
	return nil
}

// watch lengthens the leash for as long as something is undelivered and may be sent.
func (w *wire) watch() {
	if !w.fence.permits() {
		w.sever()
		return
	}
	w.mu.Lock()
	q, err := readQueue(w.raw)
	if q.acked != w.acked && !q.recovering {
		w.acked, w.moved = q.acked, time.Now()
	}
	if err == nil && q.pending {
		// The kernel counts from the start of the stall. This fails only on a
		// closed socket, which the next look finds.
		_ = limitStall(w.raw, min(time.Since(w.moved), maxStall)+leash)
		time.AfterFunc(leashCheck, w.watch)
		w.mu.Unlock()
		return
	}
	// With a limit, one lost keep-alive would end an idle connection.
	_ = limitStall(w.raw, 0)
	w.leashed = false
	drained := w.draining
	w.mu.Unlock()
	if drained {
		_ = w.end(false) // nobody is left to tell
	}
}

// SetLinger with zero makes Close reset the connection.
func (w *wire) SetLinger(seconds int) error {
	w.mu.Lock()
	defer w.mu.Unlock()
	w.abortive = seconds == 0
	return nil
}

// Close ends the connection in order, without waiting for what is still to be delivered.
func (w *wire) Close() error {
	if w.closed.Swap(true) {
		return net.ErrClosed
	}
	strict := w.fence.strict()
	w.mu.Lock()
	reset := w.abortive || !w.fence.permits()
	if (strict || w.leashed) && !reset && !w.ended {
		// The kernel too resets a connection that is closed with bytes unread.
		if reset = hasUnread(w.raw) || w.putOnLeash() != nil; !reset {
			// These wake whoever reads or writes, and fail only if the connection is over.
			_, _ = w.tcp.CloseWrite(), w.tcp.CloseRead()
			w.draining = true
			w.fence.upstreams.count.Add(1)
			w.mu.Unlock()
			return nil
		}
	}
	w.mu.Unlock()
	return w.end(reset)
}

// sever resets the connection because of the fence.
func (w *wire) sever() {
	w.severed.Store(true)
	_ = w.end(true) // it is gone either way
}

// end gives up the descriptor. The caller must not be inside a call on w.raw.
func (w *wire) end(reset bool) error {
	w.mu.Lock()
	if w.ended {
		w.mu.Unlock()
		return nil
	}
	w.ended = true
	if w.draining {
		w.fence.upstreams.leave()
	}
	w.mu.Unlock()
	defer w.fence.forget(w)
	linger := -1
	if reset {
		linger = 0
	}
	return errors.Join(w.tcp.SetLinger(linger), w.tcp.Close())
}
