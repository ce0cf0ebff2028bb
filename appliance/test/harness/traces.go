package harness

import (
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"testing"

	"golang.org/x/sys/unix"

	"github.com/ingle-sh/ingle/appliance/internal/vmm"
)

// VMs returns the IDs of the VMs in a data directory, and apart from them those of the spare VMMs.
func VMs(t testing.TB, dataDir string) (vms, spares []string) {
	t.Helper()
	for _, id := range Must(vmm.Dirs(filepath.Join(dataDir, "vms")).List())(t) {
		if strings.HasPrefix(id, vmm.SparePrefix) {
			spares = append(spares, id)
		} else {
			vms = append(vms, id)
		}
	}
	return vms, spares
}

// VMMProcesses returns the IDs of the live processes that print to a VM's console.
func VMMProcesses(t testing.TB, id string) []int {
	t.Helper()
	var pids []int
	for _, path := range Must(filepath.Glob("/proc/[0-9]*"))(t) {
		if output, _ := os.Readlink(path + "/fd/1"); strings.Contains(output, "/"+id+"/console") { // a process may have just ended
			pids = append(pids, Must(strconv.Atoi(filepath.Base(path)))(t))
		}
	}
	return pids
}

// Cgroup returns the name of a VMM's own cgroup.
func Cgroup(t testing.TB, pid int) string {
	t.Helper()
	all := string(Must(os.ReadFile(fmt.Sprintf("/proc/%d/cgroup", pid)))(t))
	_, rest, found := strings.Cut(all, "/"+vmm.ParentCgroup+"/")
	if !found {
		t.Fatalf("the VMM has no cgroup of its own:\n%s", all)
	}
	return strings.Fields(rest)[0]
}

// CPUTicks returns what a process has used, in hundredths of a second.
func CPUTicks(t testing.TB, pid int) int {
	t.Helper()
	stat := string(Must(os.ReadFile(fmt.Sprintf("/proc/%d/stat", pid)))(t))
	fields := strings.Fields(stat[strings.LastIndex(stat, ")")+1:])
	return Must(strconv.Atoi(fields[11]))(t) + Must(strconv.Atoi(fields[12]))(t)
}

// Namespace returns one of a process's namespaces, such as "net:[4026532200]".
func Namespace(t testing.TB, pid int, kind string) string {
	t.Helper()
	return Must(os.Readlink(fmt.Sprintf("/proc/%d/ns/%s", pid, kind)))(t)
}

// Footprint is what names a VM's things on the host. Only a VM that runs can tell all but its ID.
type Footprint struct{ ID, Cgroup, NetNamespace string }

// FootprintOf returns that of a VM that runs.
func FootprintOf(t testing.TB, id string) Footprint {
	t.Helper()
	pid := VMMProcesses(t, id)[0]
	return Footprint{id, Cgroup(t, pid), Namespace(t, pid, "net")}
}

// Traces returns what the host has of a VM: processes, cgroups, mounts, files
// under dir, and whatever holds its network namespace or its files open.
func (f Footprint) Traces(t testing.TB, dir string) []string {
	t.Helper()
	named := func(text string) bool {
		return slices.ContainsFunc([]string{f.ID, f.Cgroup, f.NetNamespace}, func(name string) bool { return name != "" && strings.Contains(text, name) })
	}
	var traces []string
	for _, pid := range VMMProcesses(t, f.ID) {
		traces = append(traces, fmt.Sprintf("process %d", pid))
	}
	for _, pattern := range []string{"/proc/[0-9]*/task/*/ns/net", "/proc/[0-9]*/fd/*"} {
		for _, link := range Must(filepath.Glob(pattern))(t) {
			if target, _ := os.Readlink(link); named(target) { // it may have just closed
				traces = append(traces, link+" -> "+target)
			}
		}
	}
	for line := range strings.Lines(string(Must(os.ReadFile("/proc/self/mountinfo"))(t))) {
		if named(line) {
			traces = append(traces, "mount "+line)
		}
	}
	for _, root := range []string{dir, "/sys/fs/cgroup"} {
		_ = filepath.WalkDir(root, func(path string, _ fs.DirEntry, _ error) error { // others' files come and go
			if named(filepath.Base(path)) {
				traces = append(traces, path)
			}
			return nil
		})
	}
	return traces
}

// SocketsIn returns the sockets of a process that are in a network namespace,
// each of which keeps that in being.
func SocketsIn(t testing.TB, pid int, netNamespace string) []string {
	t.Helper()
	pidfd := Must(unix.PidfdOpen(pid, 0))(t)
	defer func() { _ = unix.Close(pidfd) }()
	var found []string
	for _, link := range Must(filepath.Glob(fmt.Sprintf("/proc/%d/fd/*", pid)))(t) {
		fd, err := unix.PidfdGetfd(pidfd, Must(strconv.Atoi(filepath.Base(link)))(t), 0)
		if err != nil {
			continue // it has just closed
		}
		if ns, err := unix.IoctlRetInt(fd, unix.SIOCGSKNS); err == nil {
			if Must(os.Readlink(fmt.Sprintf("/proc/self/fd/%d", ns)))(t) == netNamespace {
				found = append(found, link)
			}
			_ = unix.Close(ns)
		}
		_ = unix.Close(fd)
	}
	return found
}
