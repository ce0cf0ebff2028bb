package qemu

import (
	"encoding/binary"
	"fmt"
	"io"
	"os"
	"strconv"
	"strings"
	"syscall"

	"github.com/ingle-sh/ingle/appliance/internal/sparse"
)

// Bits of an entry in /proc/PID/pagemap.
const (
	pagePresent    = 1 << 63
	pageSwapped    = 1 << 62
	pageFileBacked = 1 << 61
)

// mapping is a part of a file in a process's address space.
type mapping struct {
	address, offset, size int64
}

// copyPrivatePages writes the pages that a process has changed in its private
// mapping of a file, at their offsets in that file.
func copyPrivatePages(dst io.WriterAt, pid int, file string) error {
	mappings, err := findMappings(pid, file)
	if err != nil {
		return err
	}
	pagemap, err := os.Open(fmt.Sprintf("/proc/%d/pagemap", pid))
	if err != nil {
		return err
	}
	defer pagemap.Close()
	memory, err := os.Open(fmt.Sprintf("/proc/%d/mem", pid))
	if err != nil {
		return err
	}
	defer memory.Close()

	const batch = 1024 // pages
	entries, pages := make([]byte, 8*batch), make([]byte, sparse.PageSize*batch)
	private := func(i int64) bool {
		entry := binary.LittleEndian.Uint64(entries[8*i:])
		return entry&(pagePresent|pageSwapped) != 0 && entry&pageFileBacked == 0
	}
	for _, m := range mappings {
		for done := int64(0); done < m.size; done += sparse.PageSize * batch {
			count := min(batch, (m.size-done)/sparse.PageSize)
			if _, err := pagemap.ReadAt(entries[:8*count], 8*((m.address+done)/sparse.PageSize)); err != nil {
				return err
			}
			for first := int64(0); first < count; first++ {
				end := first
				for end < count && private(end) {
					end++
				}
				run, at := pages[:(end-first)*sparse.PageSize], done+first*sparse.PageSize
				if _, err := memory.ReadAt(run, m.address+at); err != nil {
					return err
				}
				if _, err := dst.WriteAt(run, m.offset+at); err != nil {
					return err
				}
				first = end
			}
		}
	}
	return nil
}

// findMappings fails unless the whole file is mapped exactly once.
func findMappings(pid int, file string) ([]mapping, error) {
	info, err := os.Stat(file)
	if err != nil {
		return nil, err
	}
	inode := strconv.FormatUint(info.Sys().(*syscall.Stat_t).Ino, 10)
	maps, err := os.ReadFile(fmt.Sprintf("/proc/%d/maps", pid))
	if err != nil {
		return nil, err
	}
	var found []mapping
	var total int64
	for line := range strings.Lines(string(maps)) {
		var m mapping
		var end int64
		var perms, device, ino string
		_, err := fmt.Sscanf(line, "%x-%x %s %x %s %s", &m.address, &end, &perms, &m.offset, &device, &ino)
		if err == nil && ino == inode && perms == "rw-p" && strings.HasSuffix(line, "/"+memoryFile+"\n") {
			m.size = end - m.address
			found, total = append(found, m), total+m.size
		}
	}
	if total != info.Size() {
		return nil, fmt.Errorf("process %d maps %d of the guest's %d bytes", pid, total, info.Size())
	}
	return found, nil
}
