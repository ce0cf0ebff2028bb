package rootfs

import (
	"archive/tar"
	"errors"
	"fmt"
	"math"
	"strings"
	"time"
)

// inode is a file apart from its names, reduced to what ext4 can hold.
type inode struct {
	kind         byte // a tar type flag
	mode         int64
	uid, gid     int
	mtime        time.Time
	major, minor int64
	target       string            // of a symbolic link
	xattrs       map[string]string // as PAX records
	data         content
}

func impliedDirectory() *inode {
	return &inode{kind: tar.TypeDir, mode: 0o755, mtime: time.Unix(0, 0)}
}

func newInode(h *tar.Header, data content) (*inode, error) {
	in := &inode{kind: h.Typeflag, mode: h.Mode & 0o7777, uid: h.Uid, gid: h.Gid, mtime: h.ModTime}
	if !validID(h.Uid) || !validID(h.Gid) {
		return nil, fmt.Errorf("the owner %d:%d is out of range", h.Uid, h.Gid)
	}
	switch h.Typeflag {
	case tar.TypeReg, tar.TypeCont, tar.TypeGNUSparse:
		in.kind, in.data = tar.TypeReg, data
	case tar.TypeSymlink:
		if h.Linkname == "" {
			return nil, errors.New("the symbolic link has no target")
		}
		if len(h.Linkname) > maxPathBytes {
			return nil, fmt.Errorf("the symbolic link's target is longer than %d bytes", maxPathBytes)
		}
		// A header's strings can share memory with all of its PAX records.
		in.target = strings.Clone(h.Linkname)
	case tar.TypeChar, tar.TypeBlock:
		if h.Devmajor < 0 || h.Devmajor >= 1<<12 || h.Devminor < 0 || h.Devminor >= 1<<20 {
			return nil, fmt.Errorf("the device number %d:%d is out of range", h.Devmajor, h.Devminor)
		}
		in.major, in.minor = h.Devmajor, h.Devminor
	case tar.TypeDir, tar.TypeFifo:
	default:
		return nil, fmt.Errorf("tar entries of type %q are not supported", h.Typeflag)
	}
	var err error
	in.xattrs, err = keptXattrs(h.PAXRecords)
	return in, err
}

func validID(id int) bool { return id >= 0 && int64(id) < math.MaxUint32 }

// header returns the entry that makes the converter write the inode.
func (in *inode) header(name string) *tar.Header {
	stamp := ext4Time(in.mtime)
	return &tar.Header{
		Format:     tar.FormatPAX,
		Typeflag:   in.kind,
		Name:       name,
		Linkname:   in.target,
		Size:       in.data.size,
		Mode:       in.mode,
		Uid:        in.uid,
		Gid:        in.gid,
		ModTime:    stamp,
		AccessTime: stamp,
		ChangeTime: stamp,
		Devmajor:   in.major,
		Devminor:   in.minor,
		PAXRecords: in.xattrs,
	}
}

// ext4Time returns the time to give the converter so that Linux reads t. Linux
// takes the low 32 bits as signed and adds the bits above them, while the
// converter stores the seconds as they are. Times are clamped to 1901-2310.
func ext4Time(t time.Time) time.Time {
	seconds := min(max(t.Unix(), math.MinInt32), 2<<32+math.MaxInt32)
	if seconds&(1<<31) != 0 {
		seconds += 1 << 32
	}
	return time.Unix(seconds, int64(t.Nanosecond()))
}

// metadataSize bounds how much of h the tree keeps in memory.
func metadataSize(h *tar.Header) int64 {
	n := len(h.Name) + len(h.Linkname)
	for key, value := range h.PAXRecords {
		if strings.HasPrefix(key, xattrRecord) {
			n += len(key) + len(value)
		}
	}
	return int64(n)
}
