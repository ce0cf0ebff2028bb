package vmm

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"net"
	"os"
	"path/filepath"
	"slices"
	"strconv"

	"golang.org/x/sys/unix"
)

// Dirs is a directory, private to root, with a directory for each VM.
type Dirs string

// Of returns a VM's directory.
func (d Dirs) Of(id string) string { return filepath.Join(string(d), id) }

// Create makes a VM's directory, which must not exist.
func (d Dirs) Create(id string) (string, error) {
	if err := os.MkdirAll(string(d), 0o700); err != nil {
		return "", err
	}
	return d.Of(id), os.Mkdir(d.Of(id), 0o700)
}

// List returns the IDs that have a directory.
func (d Dirs) List() ([]string, error) {
	entries, err := os.ReadDir(string(d))
	if errors.Is(err, fs.ErrNotExist) {
		return nil, nil
	}
	ids := make([]string, len(entries))
	for i, entry := range entries {
		ids[i] = entry.Name()
	}
	return ids, err
}

// Jail returns the directory that a jailer made in a VM's, as PROGRAM/JAIL. It fails with fs.ErrNotExist.
func (d Dirs) Jail(id string) (string, error) {
	dir := d.Of(id)
	for range 2 {
		entries, err := os.ReadDir(dir)
		if err != nil {
			return "", err
		}
		i := slices.IndexFunc(entries, fs.DirEntry.IsDir)
		if i < 0 {
			return "", &fs.PathError{Op: "find a jail in", Path: dir, Err: fs.ErrNotExist}
		}
		dir = filepath.Join(dir, entries[i].Name())
	}
	return dir, nil
}

// Clear is Driver.Remove, whichever driver made the VM.
func (d Dirs) Clear(id string, cgroups Cgroups) error {
	if err := d.kill(id); err != nil {
		return err
	}
	cgroup, err := d.CgroupName(id)
	if err != nil {
		return err
	}
	if err := cgroups.remove(cgroup); err != nil {
		return err
	}
	return os.RemoveAll(d.Of(id))
}

// CgroupName returns the name of a VM's cgroup, which may not exist.
func (d Dirs) CgroupName(id string) (string, error) {
	// A jailer makes its jail first, and then a cgroup of the same name.
	jail, err := d.Jail(id)
	if errors.Is(err, fs.ErrNotExist) {
		return id, nil
	}
	return filepath.Base(jail), err
}

// kill ends a VM's process, if it has one.
func (d Dirs) kill(id string) error {
	dir := d.Of(id)
	p, err := find(dir)
	if errors.Is(err, ErrGone) {
		p, err = findUnrecorded(dir)
	}
	if errors.Is(err, ErrGone) {
		return nil
	}
	if err != nil {
		return err
	}
	defer p.Close()
	return p.Kill()
}

// findUnrecorded finds a VMM whose launcher died before it wrote the record,
// by the console that it has as its output.
func findUnrecorded(dir string) (*Process, error) {
	if record, err := os.ReadFile(filepath.Join(dir, recordFile)); err == nil && bytes.HasSuffix(record, []byte("}")) {
		return nil, ErrGone
	}
	console, err := os.Stat(filepath.Join(dir, consoleFile))
	if err != nil {
		return nil, ErrGone
	}
	entries, err := os.ReadDir("/proc")
	if err != nil {
		return nil, err
	}
	for _, entry := range entries {
		if pid, err := strconv.Atoi(entry.Name()); err == nil {
			if output, err := os.Stat(fmt.Sprintf("/proc/%d/fd/1", pid)); err == nil && os.SameFile(output, console) {
				return watch(Record{PID: pid})
			}
		}
	}
	return nil, ErrGone
}

// OpenIn opens a file below dir, which a VMM may control: it follows no
// symlink, and does not wait on a pipe.
func OpenIn(dir, name string, flags int) (*os.File, error) {
	parent, err := os.Open(dir)
	if err != nil {
		return nil, err
	}
	defer parent.Close()
	if flags&unix.O_PATH == 0 {
		flags |= unix.O_NONBLOCK
	}
	path := filepath.Join(dir, name)
	fd, err := unix.Openat2(int(parent.Fd()), name, &unix.OpenHow{
		Flags:   uint64(flags | unix.O_CLOEXEC),
		Resolve: unix.RESOLVE_BENEATH | unix.RESOLVE_NO_SYMLINKS,
	})
	if err != nil {
		return nil, &fs.PathError{Op: "open", Path: path, Err: err}
	}
	return os.NewFile(uintptr(fd), path), nil
}

// ShortPath names an open file by a path that fits in a socket address.
func ShortPath(f *os.File) string { return fmt.Sprintf("/proc/self/fd/%d", f.Fd()) }

// DialIn connects to a socket below dir, with OpenIn's care.
func DialIn(ctx context.Context, dir, name string) (net.Conn, error) {
	socket, err := OpenIn(dir, name, unix.O_PATH)
	if err != nil {
		return nil, err
	}
	defer socket.Close()
	return new(net.Dialer).DialContext(ctx, "unix", ShortPath(socket))
}
