package sparse

import (
	"errors"
	"math"
	"os"
	"unsafe"

	"golang.org/x/sys/unix"
)

// Reflink creates dst as a durable, read-only copy of src that shares all its
// blocks. It reports false, and creates nothing, where that cannot be done.
func Reflink(dst string, src *os.File) bool {
	out, err := Create(dst, 0, 0o444)
	if err != nil {
		return false
	}
	if errors.Join(unix.IoctlFileClone(int(out.Fd()), int(src.Fd())), out.Sync(), out.Close()) != nil {
		_ = os.Remove(dst)
		return false
	}
	return true
}

// HasReflinks reports whether dir's file system can share blocks between files.
func HasReflinks(dir string) bool {
	var files [2]*os.File
	for i := range files {
		var err error
		if files[i], err = os.OpenFile(dir, os.O_RDWR|unix.O_TMPFILE, 0o600); err != nil {
			return false
		}
		defer files[i].Close()
	}
	_, err := files[0].Write(make([]byte, PageSize))
	return err == nil && unix.IoctlFileClone(int(files[1].Fd()), int(files[0].Fd())) == nil
}

// Differences calls visit for the ranges in which f may differ from an earlier
// Reflink of it. It reads no data: blocks that the two still share are equal.
func Differences(f, earlier *os.File, visit func(offset, length int64)) error {
	a, err := blockMap(f)
	if err != nil {
		return err
	}
	b, err := blockMap(earlier)
	if err != nil {
		return err
	}
	for at := uint64(0); len(a) > 0 || len(b) > 0; {
		var x, y placement
		x, a = locate(a, at)
		y, b = locate(b, at)
		end := min(x.end, y.end)
		if (x.mapped || y.mapped) && (!x.exact || !y.exact || x.physical != y.physical) {
			visit(int64(at), int64(end-at))
		}
		at = end
	}
	return nil
}

// extent is the kernel's struct fiemap_extent.
type extent struct {
	logical, physical, length uint64
	_                         [2]uint64
	flags                     uint32
	_                         [3]uint32
}

// placement says where a file's bytes are, from some offset up to end.
type placement struct {
	end, physical uint64
	// mapped is false for a hole. exact is true if physical identifies the content.
	mapped, exact bool
}

// locate places an offset, and drops the extents that end before it.
func locate(extents []extent, at uint64) (placement, []extent) {
	for len(extents) > 0 && extents[0].logical+extents[0].length <= at {
		extents = extents[1:]
	}
	if len(extents) == 0 {
		return placement{end: math.MaxUint64}, nil
	}
	e := extents[0]
	if e.logical > at {
		return placement{end: e.logical}, extents
	}
	const last, merged, shared = 0x1, 0x1000, 0x2000
	return placement{end: e.logical + e.length, physical: e.physical + at - e.logical, mapped: true, exact: e.flags&^(last|merged) == shared}, extents
}

func blockMap(f *os.File) ([]extent, error) {
	const fiemap, syncFirst = 0xc020660b, 0x1
	var all []extent
	for at := uint64(0); ; {
		request := struct {
			start, length           uint64
			flags, mapped, count, _ uint32
			extents                 [256]extent
		}{start: at, length: math.MaxInt64 - at, flags: syncFirst, count: 256}
		if _, _, errno := unix.Syscall(unix.SYS_IOCTL, f.Fd(), fiemap, uintptr(unsafe.Pointer(&request))); errno != 0 {
			return nil, &os.PathError{Op: "map blocks", Path: f.Name(), Err: errno}
		}
		if request.mapped == 0 {
			return all, nil
		}
		all = append(all, request.extents[:request.mapped]...)
		at = all[len(all)-1].logical + all[len(all)-1].length
	}
}
