package redact

import (
	"bytes"
	"io"
	"net/http"
	"strconv"
	"strings"
	"time"
)

const (
	// maxShort is the longest body that is read whole to learn its new length.
	maxShort = 256 << 10
	// shortWait bounds the wait for it. The upstream may be waiting in turn, for
	// a guest that sends more only once it has seen part of the response.
	shortWait = time.Second
)

// body takes the place of a response's body.
type body struct {
	from     io.Reader
	original io.Closer
	atEOF    func()
	release  func() // nil unless decoders hold a share of the memory for them
}

func (b *body) Read(p []byte) (int, error) {
	n, err := b.from.Read(p)
	if err == io.EOF && b.atEOF != nil {
		b.atEOF()
		b.atEOF = nil
	}
	return n, err
}

func (b *body) Close() error {
	if b.release != nil {
		b.release()
	}
	return b.original.Close()
}

// rewrite makes b, the body of res, free of echoes, and makes res describe it.
func (r *Redactor) rewrite(res *http.Response, b *body) error {
	m := r.matcher
	switch {
	case r.opts.SpareObjects && res.StatusCode/100 == 2 && res.Header.Get("Etag") != "":
		return nil
	case res.ContentLength == 0 || res.Request.Method == http.MethodHead ||
		res.StatusCode == http.StatusNoContent || res.StatusCode == http.StatusNotModified:
		b.from = m.reader(b.from, sameLength) // there should be nothing to read
		return nil
	case isPartial(res) && len(messageCodings(res.Header)) > 0:
		return errCompressedMessages
	case isPartial(res):
		return r.trim(res, b)
	}
	if err := decode(res, b); err != nil {
		return err
	}
	if err := inflate(res, b); err != nil {
		return err
	}

	switch kind := kindOf(res.Header); {
	case kind == kindMessages:
		b.from = &reader{matcher: m, from: b.from, by: sameLength, messages: &messages{}}
	case kind == kindBinary:
		b.from = m.reader(b.from, sameLength)
	case kind == kindText && res.ContentLength > 0 && res.ContentLength <= maxShort:
		r.measure(res, b)
	case kind == kindText && res.ContentLength > 0 && strings.EqualFold(res.Header.Get("Accept-Ranges"), "bytes"):
		// A download, whose offsets must agree with those of its ranges.
		b.from = m.reader(b.from, sameLength)
	default:
		b.from = m.reader(b.from, wholeStandIn)
		setLength(res, -1)
	}
	return nil
}

// measure gives a short body the whole stand-in and its new length. One that
// is slow or breaks off keeps its length instead.
func (r *Redactor) measure(res *http.Response, b *body) {
	content, rest := gather(b.from, res.ContentLength)
	if rest != nil {
		b.from = r.matcher.reader(io.MultiReader(bytes.NewReader(content), rest), sameLength)
		return
	}
	// The result is counted, not kept: it can be many times as long.
	length, _ := io.Copy(io.Discard, r.matcher.reader(bytes.NewReader(content), wholeStandIn)) // memory does not fail
	b.from = r.matcher.reader(bytes.NewReader(content), wholeStandIn)
	setLength(res, length)
}

// gather reads a body of a known length for up to shortWait. If it did not reach
// the end, rest gives what follows content, or the error. A read that is still
// under way ends when the body is closed.
func gather(from io.Reader, length int64) (content []byte, rest io.Reader) {
	type result struct {
		data []byte
		err  error
	}
	timeout := time.NewTimer(shortWait)
	defer timeout.Stop()
	results := make(chan result, 1)
	content = make([]byte, 0, length+1) // with room to ask for the end
	for len(content) < cap(content) {
		free := content[len(content):cap(content)]
		go func() {
			n, err := from.Read(free)
			results <- result{free[:n], err}
		}()
		select {
		case got := <-results:
			content = content[:len(content)+len(got.data)]
			if got.err == io.EOF { //nolint:errorlint // a wrapped EOF is a stream that broke
				return content, nil
			} else if got.err != nil {
				return content, failing(got.err)
			}
		case <-timeout.C:
			return content, lazily(func() (io.Reader, error) {
				got := <-results
				if got.err != nil {
					from = failing(got.err)
				}
				return io.MultiReader(bytes.NewReader(got.data), from), nil
			})
		}
	}
	return content, from
}

func failing(err error) io.Reader {
	return readerFunc(func([]byte) (int, error) { return 0, err })
}

// setLength sets the length of res, which is unknown if negative.
func setLength(res *http.Response, length int64) {
	res.ContentLength = length
	if length < 0 {
		res.Header.Del("Content-Length")
	} else {
		res.Header.Set("Content-Length", strconv.FormatInt(length, 10))
	}
}

// dropDigests removes the checksums of a body that was decoded or trimmed.
func dropDigests(h http.Header) {
	for _, name := range []string{"Content-Md5", "Content-Digest", "X-Amz-Crc32", "X-Ms-Content-Crc64"} {
		h.Del(name)
	}
}

// kind is what a body's type says about how it can be changed.
type kind int

const (
	kindBinary   kind = iota // may count its own bytes, as protobuf, tar and git do
	kindMessages             // binary, and made of messages as gRPC is
	kindText
	kindEvents // text that must not wait
)

func kindOf(h http.Header) kind {
	media, _, _ := strings.Cut(h.Get("Content-Type"), ";")
	media = strings.ToLower(strings.TrimSpace(media))
	switch {
	case strings.HasPrefix(media, "application/grpc"), strings.HasPrefix(media, "application/connect+"):
		return kindMessages
	case media == "text/event-stream":
		return kindEvents
	case media == "", strings.HasPrefix(media, "text/"), strings.Contains(media, "json"),
		strings.HasSuffix(media, "xml"), strings.HasSuffix(media, "yaml"), strings.HasSuffix(media, "javascript"),
		media == "application/x-www-form-urlencoded":
		return kindText
	default:
		return kindBinary
	}
}
