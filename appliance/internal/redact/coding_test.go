//nolint:bodyclose // receive closes the responses
package redact

import (
	"bytes"
	"compress/flate"
	"compress/gzip"
	"compress/zlib"
	"fmt"
	"io"
	"net/http"
	"strings"
	"testing"
	"testing/synctest"

	"github.com/andybalholm/brotli"
	"github.com/klauspost/compress/zstd"
)

var allCodings = []string{"gzip", "deflate", "br", "zstd"}

type compressor interface {
	io.WriteCloser
	Flush() error
}

func newCompressor(coding string, to io.Writer) compressor {
	switch coding {
	case "gzip":
		return gzip.NewWriter(to)
	case "deflate":
		return zlib.NewWriter(to)
	case "bare deflate":
		return must(flate.NewWriter(to, flate.DefaultCompression))
	case "br":
		return brotli.NewWriter(to)
	default:
		return must(zstd.NewWriter(to, zstd.WithEncoderConcurrency(1)))
	}
}

func compress(coding string, plain []byte) []byte {
	if coding == "identity" {
		return plain
	}
	var out bytes.Buffer
	w := newCompressor(coding, &out)
	must(w.Write(plain))
	must(0, w.Close())
	return out.Bytes()
}

func receiveCoded(t *testing.T, field string, coded []byte) outcome {
	t.Helper()
	res := response(200, bytes.NewReader(coded), "Content-Encoding: "+field, "Content-MD5: x")
	if len(coded) > 0 {
		setLength(res, int64(len(coded)))
	}
	return receive(t, redactorFor(value), res)
}

func TestCodings(t *testing.T) {
	for field, applied := range map[string][]string{
		"GZip": {"gzip"}, "x-gzip": {"gzip"}, "deflate": {"deflate"}, "Deflate": {"bare deflate"}, "br": {"br"}, "zstd": {"zstd"},
		"br, identity,gzip, zstd": {"br", "gzip", "zstd"},
	} {
		t.Run(field, func(t *testing.T) {
			coded := []byte("<" + value + ">")
			for _, coding := range applied {
				coded = compress(coding, coded)
			}
			got := receiveCoded(t, field, coded)
			got.check(t, 200, "<"+standIn+">")
			if len(got.Header) > 0 {
				t.Errorf("got %v", got.Header)
			}
			receiveCoded(t, field, nil).check(t, 200, "")
			for n := 1; n < len(coded); n++ {
				if got := receiveCoded(t, field, coded[:n]); got.broken == nil || !strings.HasPrefix("<"+standIn+">", got.content) {
					t.Errorf("the first %d bytes gave %q, %v", n, got.content, got.broken)
				}
			}
			if got := receiveCoded(t, field, append(coded, value...)); got.broken == nil || strings.Contains(got.content, value) {
				t.Errorf("bytes after the end gave %q, %v", got.content, got.broken)
			}
		})
	}
	receiveCoded(t, value, []byte("x")).checkWithheld(t, "not gzip")
	receiveCoded(t, "gzip,gzip,gzip,gzip", []byte("x")).checkWithheld(t, "more than 3")
}

func TestCompressedEventsAreNotDelayed(t *testing.T) {
	for _, coding := range allCodings {
		synctest.Test(t, func(t *testing.T) {
			from, send := io.Pipe()
			res := response(200, from, "Content-Type: text/event-stream", "Content-Encoding: "+coding)
			if err := redactorFor(value).Response(res); err != nil {
				t.Fatal(err)
			}
			defer res.Body.Close()
			w := newCompressor(coding, send)
			for range 2 {
				go func() {
					fmt.Fprintf(w, "data: %s\n\n", value)
					must(0, w.Flush())
				}()
				expect(t, res.Body, "data: "+standIn+"\n\n")
				synctest.Wait()
			}
		})
	}
}

func TestDecodersAreBounded(t *testing.T) {
	// A frame whose window is 16 MiB, with one raw block of one byte.
	wide := []byte{0x28, 0xb5, 0x2f, 0xfd, 0, 14 << 3, 9, 0, 0, 'x'}
	if got := receiveCoded(t, "zstd", wide); got.broken == nil {
		t.Errorf("a wide window gave %q", got.content)
	}
	wide[5] = 13 << 3
	receiveCoded(t, "zstd", wide).check(t, 200, "x")

	var last *http.Response
	for range maxLargeDecoders {
		last = response(200, strings.NewReader(""), "Content-Encoding: br")
		must(0, redactorFor(value).Response(last))
		defer last.Body.Close()
	}
	receiveCoded(t, "zstd", wide).checkWithheld(t, "limit")
	receiveCoded(t, "gzip", nil).check(t, 200, "")
	must(0, last.Body.Close())
	receiveCoded(t, "zstd", wide).check(t, 200, "x")
}

// FuzzResponse checks that no response shows the value or misstates its length.
func FuzzResponse(f *testing.F) {
	f.Add("application/grpc", "", []byte(message(0, value)+value))
	f.Add("application/grpc", "", []byte("\x00"+value))
	f.Add("text/plain", "", []byte(value+value[:4]))
	for _, coding := range allCodings {
		f.Add("", coding, compress(coding, []byte(value)))
	}
	f.Fuzz(func(t *testing.T, media, coding string, content []byte) {
		res := response(200, bytes.NewReader(content), "Content-Type: "+media, "Content-Encoding: "+coding)
		setLength(res, int64(len(content)))
		if got := receive(t, redactorFor(value), res); strings.Contains(fmt.Sprint(got.content, got.broken), value) {
			t.Errorf("got %q, %v", got.content, got.broken)
		}
	})
}
