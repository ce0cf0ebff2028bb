// Package identity makes a booted or restored guest into one sandbox.
package identity

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"
	"unsafe"

	"golang.org/x/sys/unix"

	"github.com/ingle-sh/ingle/guest/protocol"
)

// SetKernel sets the clock, randomness and hostname.
func SetKernel(id protocol.Identity) error {
	if err := SetClock(id.Time); err != nil {
		return err
	}
	if err := reseed(id.Entropy); err != nil {
		return fmt.Errorf("reseed: %w", err)
	}
	if err := unix.Sethostname([]byte(id.Hostname)); err != nil {
		return fmt.Errorf("set hostname: %w", err)
	}
	return nil
}

// SetClock sets the wall clock.
func SetClock(now time.Time) error {
	ts := unix.NsecToTimespec(now.UnixNano())
	if err := unix.ClockSettime(unix.CLOCK_REALTIME, &ts); err != nil {
		return fmt.Errorf("set clock: %w", err)
	}
	return nil
}

// reseed keeps guests restored from the same memory from sharing random numbers.
func reseed(entropy []byte) error {
	f, err := os.OpenFile("/dev/urandom", os.O_WRONLY, 0)
	if err != nil {
		return err
	}
	defer f.Close()
	var pool struct {
		bits, size int32
		data       [64]byte
	}
	pool.size = int32(copy(pool.data[:], entropy))
	pool.bits = 8 * pool.size
	if _, _, errno := unix.Syscall(unix.SYS_IOCTL, f.Fd(), unix.RNDADDENTROPY, uintptr(unsafe.Pointer(&pool))); errno != 0 {
		return errno
	}
	return unix.IoctlSetInt(int(f.Fd()), unix.RNDRESEEDCRNG, 0)
}

// SetFiles brings the guest's files from what they were for old, which is
// zero after a boot, to what they are for id. It does all it can.
func SetFiles(old, id protocol.Identity) error {
	var err error
	if old.Hostname == "" {
		err = replace("/etc/resolv.conf", "nameserver "+protocol.GatewayIP+"\n")
	}
	if id.Hostname != old.Hostname {
		err = errors.Join(err, replace("/etc/hostname", id.Hostname+"\n"), edit("/etc/hosts", func(hosts string) string {
			return withHostname(hosts, id.Hostname)
		}))
	}
	if id.MachineID != old.MachineID {
		err = errors.Join(err, replace("/etc/machine-id", id.MachineID+"\n"))
	}
	if id.WorkingDir != old.WorkingDir && id.WorkingDir != "" {
		err = errors.Join(err, os.MkdirAll(id.WorkingDir, 0o755))
	}
	if !slices.Equal(id.Trust, old.Trust) {
		err = errors.Join(err, trust("/", id.Trust))
	}
	return err
}

// withHostname keeps the entries that a user has added.
func withHostname(hosts, hostname string) string {
	const own = "127.0.1.1"
	var out strings.Builder
	if !strings.Contains(hosts, "localhost") {
		out.WriteString("127.0.0.1\tlocalhost\n::1\tlocalhost ip6-localhost ip6-loopback\n")
	}
	// A power loss during an overwrite can leave zeros at the end.
	for line := range strings.Lines(strings.TrimRight(hosts, "\x00")) {
		if words := strings.Fields(line); len(words) == 0 || words[0] != own {
			out.WriteString(strings.TrimSuffix(line, "\n") + "\n")
		}
	}
	return out.String() + own + "\t" + hostname + "\n"
}

func edit(path string, change func(string) string) error {
	content, err := os.ReadFile(path)
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	return replace(path, change(string(content)))
}

// overwrite reports whether it has written content over a file's one block. That
// needs no room, and spares a sandbox's start the making of new files.
func overwrite(path, content string) bool {
	const block = 4096
	if len(content) > block {
		return false
	}
	fd, err := unix.Open(path, unix.O_WRONLY|unix.O_NOFOLLOW|unix.O_NONBLOCK|unix.O_CLOEXEC, 0)
	if err != nil {
		return false
	}
	var info unix.Stat_t
	var written int
	if unix.Fstat(fd, &info) == nil && info.Nlink == 1 {
		written, _ = unix.Pwrite(fd, []byte(content), 0) // the count says it
	}
	return unix.Close(fd) == nil && written == len(content)
}

// replace leaves the old file if the disk is full. It replaces a symlink
// rather than follow it: images link resolv.conf to places that do not exist.
func replace(path, content string) error {
	if old, err := os.ReadFile(path); err == nil && (string(old) == content || len(old) > 0 && len(old) <= len(content) && overwrite(path, content)) {
		return nil
	}
	if err := os.MkdirAll(filepath.Dir(path), 0o755); err != nil {
		return err
	}
	tmp := path + ".ingle"
	if err := os.WriteFile(tmp, []byte(content), 0o644); err != nil {
		return errors.Join(err, os.Remove(tmp))
	}
	return os.Rename(tmp, path)
}
