package redact

import (
	"errors"
	"fmt"
	"io"
	"math"
	"net/http"
	"strconv"
	"strings"
)

// far stands for the end of an open range, and for a size that is not known.
// Offsets stay below it, so that adding to one cannot overflow.
const far = math.MaxInt64 / 2

// byteRange is a Range of one part.
type byteRange struct {
	first, last int64
	suffix      int64 // if not negative, the range is this many bytes at the end
}

// parseRange reports false for all but one valid range of bytes.
func parseRange(lines []string) (byteRange, bool) {
	if len(lines) != 1 {
		return byteRange{}, false
	}
	spec, isBytes := strings.CutPrefix(strings.ToLower(lines[0]), "bytes=")
	from, to, hasDash := strings.Cut(strings.TrimSpace(spec), "-")
	first, firstOK := parseOffset(from)
	last, lastOK := parseOffset(to)
	switch {
	case !isBytes || !hasDash:
		return byteRange{}, false
	case from == "":
		return byteRange{suffix: last}, lastOK
	case to == "":
		return byteRange{first, far, -1}, firstOK
	default:
		return byteRange{first, last, -1}, firstOK && lastOK && first <= last
	}
}

func parseOffset(s string) (int64, bool) {
	n, err := strconv.ParseUint(s, 10, 64)
	return int64(min(n, far)), err == nil
}

// widened returns the Range for b and margin more bytes on each side.
func (b byteRange) widened(margin int64) string {
	switch {
	case b.suffix >= 0:
		return fmt.Sprintf("bytes=-%d", b.suffix+margin)
	case b.last == far:
		return fmt.Sprintf("bytes=%d-", max(0, b.first-margin))
	default:
		return fmt.Sprintf("bytes=%d-%d", max(0, b.first-margin), b.last+margin)
	}
}

// contentRange is a Content-Range of bytes.
type contentRange struct{ first, last, size int64 }

func parseContentRange(lines []string) (contentRange, bool) {
	if len(lines) != 1 {
		return contentRange{}, false
	}
	spec, isBytes := strings.CutPrefix(strings.ToLower(lines[0]), "bytes ")
	span, total, _ := strings.Cut(spec, "/")
	from, to, _ := strings.Cut(span, "-")
	first, firstOK := parseOffset(from)
	last, lastOK := parseOffset(to)
	size, sizeOK := parseOffset(total)
	if total == "*" {
		size, sizeOK = far, true
	}
	return contentRange{first, last, size}, isBytes && firstOK && lastOK && sizeOK && first <= last && last < size
}

func (c contentRange) length() int64 { return c.last - c.first + 1 }

func (c contentRange) String() string {
	if c.size == far {
		return fmt.Sprintf("bytes %d-%d/*", c.first, c.last)
	}
	return fmt.Sprintf("bytes %d-%d/%d", c.first, c.last, c.size)
}

// isPartial reports whether res holds a range, which some servers send with a 200.
func isPartial(res *http.Response) bool {
	if res.StatusCode == http.StatusOK && res.Request.Method == http.MethodGet {
		got, ok := parseContentRange(res.Header["Content-Range"])
		return ok && got.length() < got.size
	}
	return res.StatusCode == http.StatusPartialContent
}

// trim cuts a partial response down to what the guest asked for. It passes a
// byte only if every echo that could cover it lies wholly in the response.
func (r *Redactor) trim(res *http.Response, b *body) error {
	got, ok := parseContentRange(res.Header["Content-Range"])
	switch {
	case r.asked == nil:
		return errors.New("it is a range of the content, which the broker did not ask for")
	case len(codings(res.Header, "Content-Encoding")) > 0:
		return errors.New("it is a range of compressed content")
	case !ok || res.ContentLength >= 0 && res.ContentLength != got.length():
		return errors.New("its Content-Range is missing or not valid")
	}
	margin := r.matcher.margin()
	want := contentRange{r.asked.first, r.asked.last, got.size}
	if r.asked.suffix >= 0 {
		want.first, want.last = max(0, got.size-r.asked.suffix), far
	}
	if got.last == got.size-1 {
		want.last = min(want.last, got.last)
	} else {
		want.last = min(want.last, got.last-margin)
	}
	dropDigests(res.Header)

	switch {
	case want.first >= got.size && got.size != far:
		// Only the margin was within the content.
		setStatus(res, http.StatusRequestedRangeNotSatisfiable)
		res.Header.Set("Content-Range", fmt.Sprintf("bytes */%d", got.size))
		setLength(res, 0)
		b.from = http.NoBody
		return nil
	case want.first > want.last || got.first > max(0, want.first-margin):
		return errors.New("it is not the range that was asked for")
	}
	setStatus(res, http.StatusPartialContent)
	res.Header.Set("Content-Range", want.String())
	setLength(res, want.length())

	redacted := r.matcher.reader(exactly(b.from, got.length()), sameLength)
	b.from = lazily(func() (io.Reader, error) {
		if _, err := io.CopyN(io.Discard, redacted, want.first-got.first); err != nil {
			return nil, err
		}
		return io.MultiReader(io.LimitReader(redacted, want.length()), readerFunc(func([]byte) (int, error) {
			// Reading to the end saves the connection. The guest needs none of it.
			_, _ = io.CopyN(io.Discard, redacted, margin+1)
			return 0, io.EOF
		})), nil
	})
	return nil
}

func setStatus(res *http.Response, code int) {
	res.StatusCode, res.Status = code, fmt.Sprintf("%d %s", code, http.StatusText(code))
}

// exactly fails if from ends before length bytes, which could cut an echo short.
func exactly(from io.Reader, length int64) io.Reader {
	return readerFunc(func(p []byte) (int, error) {
		n, err := from.Read(p)
		if length -= int64(n); length > 0 && err == io.EOF {
			err = io.ErrUnexpectedEOF
		}
		return n, err
	})
}
