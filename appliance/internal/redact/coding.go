package redact

import (
	"bufio"
	"compress/flate"
	"compress/gzip"
	"compress/zlib"
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"slices"
	"strings"
	"sync"

	"github.com/andybalholm/brotli"
	"github.com/klauspost/compress/zstd"
	"golang.org/x/sync/semaphore"
)

const (
	maxCodings = 3
	// maxZstdWindow is the most that HTTP allows (RFC 9659). The format of br
	// limits its window to 16 MiB, and that of gzip and deflate to 32 KiB.
	maxZstdWindow = 8 << 20
	// maxLargeDecoders bounds how many decoders of br and zstd the process holds.
	maxLargeDecoders = 32
)

var largeDecoders = semaphore.NewWeighted(maxLargeDecoders)

type decoder struct {
	open  func(*bufio.Reader) (io.Reader, error)
	large bool
}

var decoders = map[string]decoder{
	"gzip":    {open: openGzip},
	"x-gzip":  {open: openGzip},
	"deflate": {open: openDeflate},
	"br":      {open: openBrotli, large: true},
	"zstd":    {open: openZstd, large: true},
}

func openGzip(from *bufio.Reader) (io.Reader, error)   { return gzip.NewReader(from) }
func openBrotli(from *bufio.Reader) (io.Reader, error) { return brotli.NewReader(from), nil }

// openDeflate takes zlib, as HTTP specifies, and the bare stream that some
// servers send instead.
func openDeflate(from *bufio.Reader) (io.Reader, error) {
	head, err := from.Peek(2)
	if err == io.EOF {
		return nil, io.ErrUnexpectedEOF
	} else if err != nil {
		return nil, err
	}
	if head[0]&0x8f == 8 && (int(head[0])<<8|int(head[1]))%31 == 0 { // RFC 1950, section 2.2
		return zlib.NewReader(from)
	}
	return flate.NewReader(from), nil
}

func openZstd(from *bufio.Reader) (io.Reader, error) {
	// With a concurrency of 1 the decoder starts no goroutine, and needs no Close.
	return zstd.NewReader(from, zstd.WithDecoderConcurrency(1), zstd.WithDecoderLowmem(true),
		zstd.WithDecoderMaxWindow(maxZstdWindow), zstd.WithDecoderMaxMemory(maxZstdWindow))
}

// decode undoes the content codings of res, whose body is b.
func decode(res *http.Response, b *body) error {
	names := codings(res.Header, "Content-Encoding")
	if len(names) == 0 {
		return nil
	}
	if len(names) > maxCodings {
		return fmt.Errorf("its Content-Encoding has more than %d codings", maxCodings)
	}
	var large int64
	for _, name := range slices.Backward(names) {
		d, ok := decoders[name]
		if !ok {
			return errors.New("its Content-Encoding is not gzip, deflate, br or zstd")
		}
		if d.large {
			large++
		}
		b.from = d.reader(b.from)
	}
	if large > 0 {
		if !largeDecoders.TryAcquire(large) {
			return fmt.Errorf("it is in br or zstd, and the broker is decoding %d such streams, which is the limit; try again", maxLargeDecoders)
		}
		b.release = sync.OnceFunc(func() { largeDecoders.Release(large) })
		context.AfterFunc(res.Request.Context(), b.release)
	}
	res.Header.Del("Content-Encoding")
	res.Header.Del("Accept-Ranges") // its ranges are of the coded bytes
	res.Header.Del("Repr-Digest")
	res.Header.Del("Digest")
	dropDigests(res.Header)
	setLength(res, -1)
	return nil
}

// reader decodes from. It ends only where from does, so a trailer has arrived by then.
func (d decoder) reader(from io.Reader) io.Reader {
	return lazily(func() (io.Reader, error) {
		coded := bufio.NewReader(from)
		if _, err := coded.Peek(1); err != nil {
			return nil, err // an empty body is empty in any coding
		}
		plain, err := d.open(coded)
		if err != nil {
			return nil, err
		}
		return io.MultiReader(plain, readerFunc(func([]byte) (int, error) {
			if _, err := coded.Peek(1); err != nil {
				return 0, err
			}
			return 0, errors.New("data after the end of the compressed body")
		})), nil
	})
}

// codings returns the codings that a field lists, in lower case and without "identity".
func codings(h http.Header, field string) []string {
	list := strings.FieldsFunc(strings.ToLower(strings.Join(h[field], ",")), func(c rune) bool { return c == ',' || c == ' ' || c == '\t' })
	return slices.DeleteFunc(list, func(coding string) bool { return coding == "identity" })
}
