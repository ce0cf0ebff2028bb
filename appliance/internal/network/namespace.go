// Package network gives each VM a network namespace with a tap and no way out.
//
// A namespace has no name and no mount. The VMM that runs in it keeps it alive
// while the appliance is down, and it goes when both have let go of it.
package network

import (
	"context"
	"errors"
	"fmt"
	"net"
	"os"
	"runtime"
	"strconv"
	"syscall"

	"golang.org/x/sys/unix"

	"github.com/ingle-sh/ingle/guest/protocol"
)

const ownNamespace = "/proc/thread-self/ns/net"

// Namespace is a handle on a network namespace.
type Namespace struct {
	file *os.File
}

// NewEmpty makes a namespace with nothing in it.
func NewEmpty() (*Namespace, error) {
	n := &Namespace{}
	err := onOtherThread(
		func() error { return unix.Unshare(unix.CLONE_NEWNET) },
		func() (err error) { n.file, err = os.Open(ownNamespace); return err },
	)
	if err != nil {
		return nil, fmt.Errorf("create a network namespace: %w", err)
	}
	return n, nil
}

// New makes a namespace for one VM, with a tap that tapOwner may open.
func New(tapOwner int) (*Namespace, error) {
	n, err := NewEmpty()
	if err != nil {
		return nil, err
	}
	if err := n.Do(func() error { return configure(tapOwner) }); err != nil {
		return nil, errors.Join(err, n.Close())
	}
	return n, nil
}

// OfProcess returns the namespace that a process is in.
func OfProcess(pid int) (*Namespace, error) {
	file, err := os.Open(fmt.Sprintf("/proc/%d/ns/net", pid))
	if err != nil {
		return nil, err
	}
	return &Namespace{file: file}, nil
}

// Close lets go of the namespace. Sockets in it hold it too.
func (n *Namespace) Close() error { return n.file.Close() }

// Do runs fn inside the namespace. The sockets that it opens and the processes
// that it starts stay there; the goroutines that it starts do not run there.
func (n *Namespace) Do(fn func() error) error {
	return onOtherThread(func() error { return setns(n.file) }, fn)
}

func setns(file *os.File) error {
	raw, err := file.SyscallConn()
	if err != nil {
		return err
	}
	return errors.Join(raw.Control(func(fd uintptr) { err = unix.Setns(int(fd), unix.CLONE_NEWNET) }), err)
}

func onOtherThread(enter, fn func() error) error {
	done := make(chan error, 1)
	go func() {
		runtime.LockOSThread()
		// The main thread's namespace counts as the process's. While it is held, the next try gets another.
		if unix.Gettid() == os.Getpid() {
			defer runtime.UnlockOSThread()
			done <- onOtherThread(enter, fn)
			return
		}
		home, err := os.Open(ownNamespace)
		if err != nil {
			done <- err
			return
		}
		if err = enter(); err == nil {
			err = fn()
		}
		// A thread that cannot go home stays locked, and so ends with this goroutine.
		if setns(home) == nil {
			runtime.UnlockOSThread()
		}
		done <- errors.Join(err, home.Close())
	}()
	return <-done
}

// DialAgent connects to the guest's agent.
func (n *Namespace) DialAgent(ctx context.Context) (conn net.Conn, err error) {
	err = n.Do(func() (err error) {
		// No keep-alives: they would count as the guest's activity.
		conn, err = (&net.Dialer{KeepAlive: -1}).DialContext(ctx, "tcp4", net.JoinHostPort(protocol.GuestIP, strconv.Itoa(protocol.AgentPort)))
		return err
	})
	return conn, err
}

// ListenBroker opens the sockets that get the guest's TCP connections and DNS
// queries. An accepted connection's local address is the one the guest dialled.
func (n *Namespace) ListenBroker(ctx context.Context) (tcp net.Listener, dns net.PacketConn, err error) {
	config := net.ListenConfig{Control: func(_, _ string, raw syscall.RawConn) (err error) {
		return errors.Join(raw.Control(func(fd uintptr) {
			err = unix.SetsockoptInt(int(fd), unix.SOL_IP, unix.IP_TRANSPARENT, 1)
		}), err)
	}}
	config.SetMultipathTCP(false)
	err = n.Do(func() (err error) {
		if tcp, err = config.Listen(ctx, "tcp4", brokerTCP.String()); err != nil {
			return err
		}
		if dns, err = config.ListenPacket(ctx, "udp4", brokerDNS.String()); err != nil {
			return errors.Join(err, tcp.Close())
		}
		return nil
	})
	if err != nil {
		return nil, nil, fmt.Errorf("listen for the guest: %w", err)
	}
	return tcp, dns, nil
}
