package image

import (
	"bufio"
	"bytes"
	"compress/bzip2"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"sync/atomic"

	"github.com/klauspost/compress/gzip"
	"github.com/klauspost/compress/zstd"
	"github.com/ulikunitz/xz"
)

const tarBlock = 512

var errTooLarge = fmt.Errorf("it is larger than %d GiB when decompressed", MaxBytes>>30)

// compression names the format of data that starts with head, or is "" for none.
func compression(head []byte) string {
	switch {
	case len(head) >= tarBlock && bytes.HasPrefix(head[257:], []byte("ustar")):
		return "" // a tar file starts with a name, which can look like any magic number
	case bytes.HasPrefix(head, []byte("\x1f\x8b")):
		return "gzip"
	case bytes.HasPrefix(head, []byte("\x28\xb5\x2f\xfd")),
		len(head) > 0 && head[0]&0xf0 == 0x50 && bytes.HasPrefix(head[1:], []byte("\x2a\x4d\x18")): // a skippable frame
		return "zstd"
	case bytes.HasPrefix(head, []byte("\xfd7zXZ\x00")):
		return "xz"
	case bytes.HasPrefix(head, []byte("BZh")):
		return "bzip2"
	}
	return ""
}

func decompressor(format string, r io.Reader) (io.ReadCloser, error) {
	switch format {
	case "gzip":
		return gzip.NewReader(r)
	case "zstd":
		// Without concurrency the decoder reads r only from within Read.
		d, err := zstd.NewReader(r, zstd.WithDecoderConcurrency(1))
		if err != nil {
			return nil, err
		}
		return d.IOReadCloser(), nil
	case "xz":
		d, err := xz.NewReader(r)
		return io.NopCloser(d), err
	case "bzip2":
		return io.NopCloser(bzip2.NewReader(r)), nil
	}
	return io.NopCloser(r), nil
}

// quota is how many more bytes may be written. Goroutines can share one.
type quota struct{ left atomic.Int64 }

func newQuota(size int64) *quota {
	q := new(quota)
	q.left.Store(size)
	return q
}

// expand copies src to dst, decompressing it if it is compressed. On success
// it has read src to its end.
func (q *quota) expand(ctx context.Context, dst io.Writer, src io.Reader) error {
	buffered := bufio.NewReaderSize(contextReader{ctx, src}, 256<<10)
	head, err := buffered.Peek(tarBlock)
	if err != nil && !errors.Is(err, io.EOF) {
		return err
	}
	format := compression(head)
	explain := func(err error) error {
		switch {
		case ctx.Err() != nil:
			return ctx.Err()
		case format == "":
			return err
		case errors.Is(err, io.ErrUnexpectedEOF):
			return fmt.Errorf("the %s data is truncated", format)
		}
		return fmt.Errorf("read %s data: %w", format, err)
	}
	r, err := decompressor(format, buffered)
	if err != nil {
		return explain(err)
	}
	defer r.Close()

	for buf := make([]byte, 256<<10); ctx.Err() == nil; {
		n, err := r.Read(buf)
		if q.left.Add(-int64(n)) < 0 {
			return errTooLarge
		}
		if _, err := dst.Write(buf[:n]); err != nil {
			return err
		}
		if errors.Is(err, io.EOF) {
			_, err := io.Copy(io.Discard, buffered)
			return err
		}
		if err != nil {
			return explain(err)
		}
	}
	return ctx.Err()
}

// writeFile makes a new file with what fill writes.
func writeFile(name string, fill func(io.Writer) error) error {
	f, err := os.OpenFile(name, os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o600)
	if err != nil {
		return err
	}
	return errors.Join(fill(f), f.Close())
}

type contextReader struct {
	ctx context.Context
	r   io.Reader
}

func (c contextReader) Read(p []byte) (int, error) {
	if err := c.ctx.Err(); err != nil {
		return 0, err
	}
	return c.r.Read(p)
}
