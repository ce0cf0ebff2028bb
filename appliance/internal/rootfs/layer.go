package rootfs

import (
	"archive/tar"
	"context"
	"errors"
	"fmt"
	"io"
	"math"
	"os"
	"strings"
)

const tarBlock = 512

var errTruncated = errors.New("the tar file is truncated")

// content says where in a layer a regular file's data is.
type content struct {
	layer *os.File
	// offset is that of the data or, for a sparse file, of its first header:
	// only archive/tar knows the map of its holes.
	offset int64
	size   int64
	sparse bool
}

func (c content) open() (io.Reader, error) {
	if !c.sparse {
		return io.NewSectionReader(c.layer, c.offset, c.size), nil
	}
	r := tar.NewReader(io.NewSectionReader(c.layer, c.offset, math.MaxInt64-c.offset))
	if _, err := r.Next(); err != nil && !errors.Is(err, tar.ErrInsecurePath) {
		return nil, err
	}
	return r, nil
}

// addLayer applies the entries of one tar file over what the tree holds. It
// seeks over file data.
func (t *tree) addLayer(ctx context.Context, f *os.File) error {
	info, err := f.Stat()
	if err != nil {
		return err
	}
	t.layer++
	// Unlike the file, a section seeks without a system call.
	section := io.NewSectionReader(f, 0, info.Size())
	position := func() int64 {
		n, _ := section.Seek(0, io.SeekCurrent) // cannot fail
		return n
	}
	r := tar.NewReader(section)
	for start := int64(0); ; {
		if err := ctx.Err(); err != nil {
			return err
		}
		h, err := r.Next()
		switch {
		case errors.Is(err, io.EOF) && isEndMarker(f, start):
			return nil
		case errors.Is(err, io.EOF), errors.Is(err, io.ErrUnexpectedEOF):
			// A file cut between two entries lacks only the end marker.
			return errTruncated
		case errors.Is(err, tar.ErrHeader):
			return fmt.Errorf("no valid tar header at byte %d: the file is damaged or not an uncompressed tar file", start)
		case err != nil && !errors.Is(err, tar.ErrInsecurePath):
			return fmt.Errorf("read header at byte %d: %w", start, err)
		}

		data := content{layer: f, offset: position(), size: h.Size}
		if isSparse(h) {
			data.offset, data.sparse = start, true
		}
		if err := t.add(h, data); err != nil {
			return fmt.Errorf("entry %.300q: %w", h.Name, err)
		}

		end := position()
		if data.sparse {
			// The header does not say how much of the layer the entry takes.
			if err := drain(ctx, r); err != nil {
				return fmt.Errorf("entry %.300q: %w", h.Name, err)
			}
			end = position()
		} else if hasData(h) {
			end += h.Size
		}
		start = end + padding(end)
	}
}

func isEndMarker(f *os.File, offset int64) bool {
	var block [tarBlock]byte
	_, err := f.ReadAt(block[:], offset)
	return err == nil && block == zeroBlock
}

func drain(ctx context.Context, r io.Reader) error {
	for ctx.Err() == nil {
		switch _, err := io.CopyN(io.Discard, r, 16<<20); {
		case errors.Is(err, io.EOF):
			return nil
		case errors.Is(err, io.ErrUnexpectedEOF):
			return errTruncated
		case err != nil:
			return err
		}
	}
	return ctx.Err()
}

func isSparse(h *tar.Header) bool {
	if !hasData(h) {
		return false
	}
	for key := range h.PAXRecords {
		if strings.HasPrefix(key, "GNU.sparse.") {
			return true
		}
	}
	return h.Typeflag == tar.TypeGNUSparse
}

// hasData reports whether h.Size bytes follow the header.
func hasData(h *tar.Header) bool {
	switch h.Typeflag {
	case tar.TypeLink, tar.TypeSymlink, tar.TypeChar, tar.TypeBlock, tar.TypeDir, tar.TypeFifo:
		return false
	}
	return true
}

// padding returns how many bytes round n up to a whole tar block.
func padding(n int64) int64 { return -n & (tarBlock - 1) }
