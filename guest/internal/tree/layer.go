package tree

import (
	"archive/tar"
	"io"
	"io/fs"
	"path"
	"strings"
)

// WriteLayer writes an overlay's upper directory as an OCI layer.
func WriteLayer(w io.Writer, upper string) error {
	tw := tar.NewWriter(w)
	marker := func(dir, name string) error {
		return tw.WriteHeader(&tar.Header{Typeflag: tar.TypeReg, Name: path.Join(dir, name)})
	}
	err := walk(upper, func(e entry) error {
		if e.info.Mode()&fs.ModeCharDevice != 0 && e.stat.Rdev == 0 {
			return marker(path.Dir(e.name), ".wh."+path.Base(e.name))
		}
		header, err := headerOf(e)
		if err != nil {
			return err
		}
		if err := tw.WriteHeader(header); err != nil {
			return err
		}
		switch {
		case e.xattrs["trusted.overlay.opaque"] == "y":
			return marker(e.name, ".wh..wh..opq")
		case header.Typeflag == tar.TypeReg:
			return copyContent(tw, e.path)
		}
		return nil
	})
	if err != nil {
		return err
	}
	return tw.Close()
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
		if !strings.HasPrefix(name, "trusted.overlay.") {
			if header.PAXRecords == nil {
				header.PAXRecords = map[string]string{}
			}
			header.PAXRecords["SCHILY.xattr."+name] = value
		}
	}
	return header, nil
}
