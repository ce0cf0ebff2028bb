package tree

import (
	"archive/tar"
	"io"
	"io/fs"
	"maps"
	"path"
	"slices"
	"strings"
	"syscall"
	"time"
)

const (
	whiteoutPrefix = ".wh."
	opaqueMarker   = ".wh..wh..opq"
	xattrRecord    = "SCHILY.xattr."
	overlayXattrs  = "trusted.overlay."

	// clockTick is longer than the step of the clock that stamps files.
	clockTick = 15 * time.Millisecond
)

// Changes exports an overlay's upper directory as a series of OCI layers, each
// with what has changed since the one before. Nothing may write to the overlay
// during a call.
type Changes struct {
	Upper string
	seen  map[string]stamp
}

// stamp differs after any change to a file's content, metadata or links.
type stamp struct {
	inode       uint64
	changed     syscall.Timespec
	dir, opaque bool
}

func stampOf(e entry) stamp {
	return stamp{e.stat.Ino, e.stat.Ctim, e.info.IsDir(), e.xattrs[overlayXattrs+"opaque"] == "y"}
}

// Skip leaves all changes so far out of the next layer.
func (c *Changes) Skip() error { return c.scan(func(entry, stamp) error { return nil }) }

func (c *Changes) scan(visit func(entry, stamp) error) error {
	now := map[string]stamp{}
	err := walk(c.Upper, func(e entry) error {
		now[e.name] = stampOf(e)
		return visit(e, now[e.name])
	})
	if err == nil {
		c.seen = now
		time.Sleep(clockTick) // so that the next change gets another stamp
	}
	return err
}

// WriteLayer writes the next layer.
func (c *Changes) WriteLayer(w io.Writer) error {
	tw, before := tar.NewWriter(w), c.seen
	// Below a directory that the layer empties, even what has not changed must be written.
	emptied, written := map[string]bool{}, map[string]bool{}
	err := c.scan(func(e entry, now stamp) error {
		empties, below := now.opaque && !before[e.name].opaque, emptied[path.Dir(e.name)]
		if now.dir && (empties || below) {
			emptied[e.name] = true
		}
		if now == before[e.name] && !below && !written[e.sameAs] {
			return nil
		}
		written[e.name] = true
		if err := writeEntry(tw, e); err != nil || !empties {
			return err
		}
		return writeMarker(tw, e.name, opaqueMarker)
	})
	if err != nil {
		return err
	}
	// What only an earlier layer had leaves no whiteout in the overlay.
	for _, name := range slices.Sorted(maps.Keys(before)) {
		if _, there := c.seen[name]; !there && c.seen[path.Dir(name)].dir {
			if err := writeMarker(tw, path.Dir(name), whiteoutPrefix+path.Base(name)); err != nil {
				return err
			}
		}
	}
	return tw.Close()
}

func writeMarker(tw *tar.Writer, dir, name string) error {
	return tw.WriteHeader(&tar.Header{Typeflag: tar.TypeReg, Name: path.Join(dir, name)})
}

func writeEntry(tw *tar.Writer, e entry) error {
	if e.info.Mode()&fs.ModeCharDevice != 0 && e.stat.Rdev == 0 {
		return writeMarker(tw, path.Dir(e.name), whiteoutPrefix+path.Base(e.name))
	}
	header, err := headerOf(e)
	if err != nil {
		return err
	}
	if err := tw.WriteHeader(header); err != nil || header.Typeflag != tar.TypeReg {
		return err
	}
	return copyContent(tw, e.path)
}

// nameless keeps the tar package from looking up the names of owners.
type nameless struct{ fs.FileInfo }

func (nameless) Uname() (string, error) { return "", nil }
func (nameless) Gname() (string, error) { return "", nil }

func headerOf(e entry) (*tar.Header, error) {
	header, err := tar.FileInfoHeader(nameless{e.info}, e.target)
	if err != nil {
		return nil, err
	}
	header.Name = e.name
	// Python compares whole seconds, so rounding up would outdate its caches.
	header.ModTime = header.ModTime.Truncate(1e9)
	if e.sameAs != "" {
		header.Typeflag, header.Linkname, header.Size = tar.TypeLink, e.sameAs, 0
	}
	for name, value := range e.xattrs {
		if !strings.HasPrefix(name, overlayXattrs) {
			if header.PAXRecords == nil {
				header.PAXRecords = map[string]string{}
			}
			header.PAXRecords[xattrRecord+name] = value
		}
	}
	return header, nil
}
