//nolint:bodyclose // receive closes the responses
package redact

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"
	"time"
)

var (
	gap      = strings.Repeat("-=.", 30)
	document = value + gap + value + gap + value
	shown    = strings.ReplaceAll(document, value, inPlace)
)

func serve(content string) http.HandlerFunc {
	return func(w http.ResponseWriter, req *http.Request) {
		w.Header().Set("ETag", `"1"`)
		w.Header().Set("Content-Type", "application/octet-stream")
		http.ServeContent(w, req, "", time.Time{}, strings.NewReader(content))
	}
}

func TestRanges(t *testing.T) {
	size := len(document)
	eachProtocol(t, serve(document), func(t *testing.T, fetch fetcher) {
		for i := range size {
			fetch("GET", fmt.Sprintf("Range: bytes=%d-%d", i, i)).check(t, 206, shown[i:i+1])
		}
		for spec, first := range map[string]int{"0-": 0, "5-": 5, "115-": 115, "115-9999": 115, "115-18446744073709551615": 115, "-3": size - 3, "-9999": 0} {
			got := fetch("GET", "Range: bytes="+spec, `If-Range: "1"`)
			got.check(t, 206, shown[first:])
			if want := fmt.Sprintf("bytes %d-%d/%d", first, size-1, size); got.Header.Get("Content-Range") != want {
				t.Errorf("%s: got %v, want %s", spec, got.Header, want)
			}
		}
		for _, spec := range []string{fmt.Sprint(size, "-"), fmt.Sprint(size+1, "-", size+2), "9999-", "-0"} {
			if got := fetch("GET", "Range: bytes="+spec); got.StatusCode != http.StatusRequestedRangeNotSatisfiable || got.Header.Get("Content-Range") != fmt.Sprint("bytes */", size) {
				t.Errorf("%s: got %d %v", spec, got.StatusCode, got.Header)
			}
		}
		fetch("GET", "Range: bytes=5-", `If-Range: "old"`).check(t, 200, shown)
		fetch("GET", "Range: bytes=1-", "Range: bytes=2-").check(t, 200, shown)
		fetch("POST", "Range: bytes=1-").check(t, 200, shown)
		for _, dropped := range []string{"bytes=1-2,4-5", "bytes=5-1", "bytes=-", "bytes=+1-2", "items=1-2"} {
			fetch("GET", "Range: "+dropped).check(t, 200, shown)
		}
	})
}

func TestARangeOtherThanTheOneAskedFor(t *testing.T) {
	margin := int(redactorFor(value).matcher.margin())
	answer := func(status, first, last int, header ...string) outcome {
		r := redactorFor(value)
		r.Request(request("Range: bytes=100-119"))
		return receive(t, r, response(status, strings.NewReader(document[first:last+1]), header...))
	}
	span := func(first, last int) string {
		return fmt.Sprintf("Content-Range: bytes %d-%d/%d", first, last, len(document))
	}

	answer(206, 0, 239, span(0, 239)).check(t, 206, shown[100:120])
	answer(206, 0, 199, "Content-Range: bytes 0-199/*").check(t, 206, shown[100:120])
	answer(200, 10, 199, span(10, 199)).check(t, 206, shown[100:120])
	answer(206, 0, 114+margin, span(0, 114+margin)).check(t, 206, shown[100:115])
	answer(206, 101-margin, 239, span(101-margin, 239)).checkWithheld(t, "not the range")
	answer(206, 0, 119, span(0, 119)).checkWithheld(t, "not the range")
	answer(206, 0, 239, span(0, 239), "Content-Encoding: gzip").checkWithheld(t, "compressed")
	answer(206, 0, 239, span(0, 239), "Content-Length: 5").checkWithheld(t, "not valid")
	answer(206, 0, 239, "Content-Type: multipart/byteranges").checkWithheld(t, "missing")
	if got := answer(206, 0, 119, span(0, 239)); got.broken == nil || got.content != shown[100:110] {
		t.Errorf("a body that ends within an echo gave %q, %v", got.content, got.broken)
	}
	for _, status := range []int{200, 206} {
		receive(t, redactorFor(value), response(status, strings.NewReader(value[1:]), span(1, 19))).checkWithheld(t, "did not ask")
	}
}

// FuzzRange checks that a range is what a server of the redacted content would give.
func FuzzRange(f *testing.F) {
	for _, spec := range []string{"bytes=3-115", "bytes=-7", "bytes=240-", "bytes=1-2,3-4"} {
		f.Add(spec)
	}
	f.Fuzz(func(t *testing.T, spec string) {
		out, r := request("Range: "+spec), redactorFor(value)
		r.Request(out)
		upstream := httptest.NewRecorder()
		serve(document)(upstream, out)
		res := upstream.Result()
		res.Request = out
		got := receive(t, r, res)
		part, ok := parseContentRange(got.Header["Content-Range"])
		switch {
		case out.Header.Get("Range") == "":
			got.check(t, 200, shown)
		case ok:
			got.check(t, 206, shown[part.first:part.last+1])
			direct := httptest.NewRecorder()
			serve(shown)(direct, request("Range: "+spec))
			if direct.Code == 206 && direct.Body.String() != got.content {
				t.Errorf("got %q, want %q", got.content, direct.Body)
			}
		case got.StatusCode != http.StatusRequestedRangeNotSatisfiable:
			t.Errorf("got %d, %v", got.StatusCode, got.withheld)
		}
	})
}
