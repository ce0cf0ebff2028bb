package sparse

import (
	"io"
	"os"
)

// Pages is a set of a file's pages, a bit each. Unlike holes, it means the same
// on any file system and after any copy.
type Pages []byte

// Add adds the pages that a range touches.
func (p *Pages) Add(offset, length int64) {
	for page := offset / PageSize; length > 0 && page*PageSize < offset+length; page++ {
		if missing := int(page/8) + 1 - len(*p); missing > 0 {
			*p = append(*p, make([]byte, missing)...)
		}
		(*p)[page/8] |= 1 << (page % 8)
	}
}

// Allocated returns the pages of f, up to a size, that are not holes.
func Allocated(f *os.File, size int64) (p Pages, _ error) {
	err := Extents(f, func(offset, length int64) error {
		p.Add(offset, min(length, size-offset))
		return nil
	})
	return p, err
}

// Copy writes these pages of src to the same offsets of dst.
func (p Pages) Copy(dst io.WriterAt, src io.ReaderAt) error {
	buf, count := make([]byte, 1<<20), int64(len(p))*8
	for first := int64(0); first < count; {
		end := first
		for end < count && p[end/8]&(1<<(end%8)) != 0 && (end-first)*PageSize < int64(len(buf)) {
			end++
		}
		if end == first {
			first++
			continue
		}
		run := buf[:(end-first)*PageSize]
		if _, err := src.ReadAt(run, first*PageSize); err != nil {
			return err
		}
		if _, err := dst.WriteAt(run, first*PageSize); err != nil {
			return err
		}
		first = end
	}
	return nil
}

// Recorder is a file that notes which of its pages are written.
type Recorder struct {
	File    io.WriterAt
	Written Pages
}

// WriteAt implements io.WriterAt.
func (r *Recorder) WriteAt(p []byte, offset int64) (int, error) {
	n, err := r.File.WriteAt(p, offset)
	r.Written.Add(offset, int64(n))
	return n, err
}
