//nolint:bodyclose // receive closes the responses
package redact

import (
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"reflect"
	"strconv"
	"strings"
	"testing"
	"testing/iotest"
	"testing/synctest"
)

func headerOf(lines ...string) http.Header {
	h := http.Header{}
	for _, line := range lines {
		name, text, _ := strings.Cut(line, ": ")
		h.Add(name, text)
	}
	return h
}

func request(header ...string) *http.Request {
	return &http.Request{Method: http.MethodGet, Header: headerOf(header...)}
}

// response makes up an upstream's response to a GET.
func response(status int, content io.Reader, header ...string) *http.Response {
	res := &http.Response{StatusCode: status, Header: headerOf(header...), Body: io.NopCloser(content), ContentLength: -1, Request: request()}
	if length := res.Header.Get("Content-Length"); length != "" {
		res.ContentLength = must(strconv.ParseInt(length, 10, 64))
	}
	return res
}

// outcome is what a guest gets.
type outcome struct {
	*http.Response
	content          string
	withheld, broken error
}

func receive(t *testing.T, r *Redactor, res *http.Response) outcome {
	t.Helper()
	defer func() { _ = res.Body.Close() }()
	if err := r.Response(res); err != nil {
		return outcome{Response: res, withheld: err}
	}
	content, err := io.ReadAll(res.Body)
	stated := res.Header.Get("Content-Length")
	if stated != "" && err == nil && res.Request.Method != http.MethodHead && (stated != strconv.Itoa(len(content)) || res.ContentLength != int64(len(content))) {
		t.Errorf("%d bytes came with the lengths %s and %d", len(content), stated, res.ContentLength)
	}
	return outcome{Response: res, content: string(content), broken: err}
}

func (o outcome) check(t *testing.T, status int, content string) {
	t.Helper()
	if o.withheld != nil || o.broken != nil || o.StatusCode != status || o.content != content {
		t.Errorf("got %d %.200q (%v, %v), want %d %.200q", o.StatusCode, o.content, o.withheld, o.broken, status, content)
	}
}

func (o outcome) checkWithheld(t *testing.T, reason string) {
	t.Helper()
	if o.withheld == nil || !strings.Contains(o.withheld.Error(), reason) || strings.Contains(o.withheld.Error(), value) {
		t.Errorf("got %q and %v, want it withheld for %q", o.content, o.withheld, reason)
	}
}

// fetcher sends a request through a Redactor for value, to a real server.
type fetcher func(method string, header ...string) outcome

func eachProtocol(t *testing.T, handler http.HandlerFunc, test func(*testing.T, fetcher)) {
	for _, protocol := range []string{"http1", "http2"} {
		t.Run(protocol, func(t *testing.T) {
			server := httptest.NewUnstartedServer(handler)
			server.EnableHTTP2 = protocol == "http2"
			server.StartTLS()
			defer server.Close()
			test(t, func(method string, header ...string) outcome {
				out, r := must(http.NewRequest(method, server.URL, nil)), redactorFor(value)
				out.Header = headerOf(header...)
				r.Request(out)
				return receive(t, r, must(server.Client().Do(out)))
			})
		})
	}
}

func TestLengths(t *testing.T) {
	eachProtocol(t, func(w http.ResponseWriter, req *http.Request) {
		content := strings.Repeat(".", must(strconv.Atoi(req.Header.Get("Size")))-len(value)) + value
		w.Header()["Content-Type"], w.Header()["Accept-Ranges"] = req.Header["Type"], req.Header["Ranges"]
		w.Header().Set("Content-Length", strconv.Itoa(len(content)))
		fmt.Fprint(w, content)
	}, func(t *testing.T, fetch fetcher) {
		for _, tc := range []struct {
			size       int
			header, by string
			hasLength  bool
		}{
			{100, "Type: application/json; charset=utf-8", standIn, true},
			{100, "Ranges: bytes", standIn, true},
			{maxShort, "Type: application/problem+xml", standIn, true},
			{maxShort + 1, "Type: Text/Plain", standIn, false},
			{maxShort + 1, "Ranges: none", standIn, false},
			{maxShort + 1, "Ranges: bytes", inPlace, true},
			{100, "Type: text/event-stream", standIn, false},
			{100, "Type: application/x-protobuf", inPlace, true},
			{100, "Type: application/grpc+json", inPlace, true},
			{4 * maxShort, "Type: application/octet-stream", inPlace, true},
		} {
			got := fetch("GET", fmt.Sprint("Size: ", tc.size), tc.header)
			got.check(t, 200, strings.Repeat(".", tc.size-len(value))+tc.by)
			if (got.Header.Get("Content-Length") != "") != tc.hasLength || (got.ContentLength >= 0) != tc.hasLength {
				t.Errorf("%+v: got %v", tc, got.Header)
			}
		}
		if got := fetch("HEAD", "Size: 100"); got.ContentLength != 100 || got.Header.Get("Content-Length") != "100" {
			t.Errorf("HEAD got %v", got.Header)
		}
	})
}

func TestHeadersAndTrailers(t *testing.T) {
	eachProtocol(t, func(w http.ResponseWriter, req *http.Request) {
		w.Header().Set("X-Echo", "<"+value+">")
		w.Header().Set("Content-Encoding", req.Header.Get("Coding"))
		must(w.Write(compress(req.Header.Get("Coding"), []byte(value))))
		w.(http.Flusher).Flush()
		w.Header().Set(http.TrailerPrefix+"X-Late", value)
	}, func(t *testing.T, fetch fetcher) {
		for _, coding := range append([]string{"identity"}, allCodings...) {
			got := fetch("GET", "Coding: "+coding, "Accept-Encoding: br")
			if got.Header.Get("X-Echo") != "<"+standIn+">" || got.Trailer.Get("X-Late") != standIn || got.broken != nil {
				t.Errorf("%s: got %v and %v, %v", coding, got.Header, got.Trailer, got.broken)
			}
		}
	})
}

func TestASlowShortBodyIsNotWaitedFor(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		from, send := io.Pipe()
		res := response(200, from, fmt.Sprint("Content-Length: ", len("first "+value)))
		defer res.Body.Close()
		go fmt.Fprint(send, "first "+value[:5])
		if err := redactorFor(value).Response(res); err != nil {
			t.Fatal(err)
		}
		expect(t, res.Body, "first ")
		go func() {
			fmt.Fprint(send, value[5:])
			send.CloseWithError(nil)
		}()
		if rest := string(must(io.ReadAll(res.Body))); rest != inPlace || res.ContentLength != int64(len("first "+value)) {
			t.Errorf("got %q of %d", rest, res.ContentLength)
		}
	})
}

func TestAShortBodyThatBreaksOff(t *testing.T) {
	content := io.MultiReader(strings.NewReader("a "+value[:9]), iotest.ErrReader(io.ErrUnexpectedEOF))
	res := response(200, content, "Content-Length: 100")
	if got := receive(t, redactorFor(value), res); got.content != "a " || !errors.Is(got.broken, io.ErrUnexpectedEOF) {
		t.Errorf("got %q, %v", got.content, got.broken)
	}
}

func expect(t *testing.T, from io.Reader, want string) {
	t.Helper()
	got := make([]byte, len(want))
	if _, err := io.ReadFull(from, got); err != nil || string(got) != want {
		t.Errorf("got %q, %v, want %q", got, err, want)
	}
}

func message(flags byte, payload string) string {
	return string(binary.BigEndian.AppendUint32([]byte{flags}, uint32(len(payload)))) + payload
}

func TestGRPCMessagesArriveWholeAndAtOnce(t *testing.T) {
	for _, cut := range []func(io.Reader) io.Reader{iotest.OneByteReader, iotest.HalfReader} {
		synctest.Test(t, func(t *testing.T) {
			from, send := io.Pipe()
			res := response(200, cut(from), "Content-Type: application/grpc")
			defer res.Body.Close()
			if err := redactorFor(value).Response(res); err != nil {
				t.Fatal(err)
			}
			for _, sent := range []string{
				message(0, "ends as an echo begins: "+value[:2]),
				message(0, ""),
				message(0, "<"+value+">") + message(0x80, value[:1]),
			} {
				go fmt.Fprint(send, sent)
				expect(t, res.Body, strings.ReplaceAll(sent, value, inPlace))
			}
		})
	}
}

func TestMessagesInOtherCodingsAreRefused(t *testing.T) {
	for _, field := range []string{"Grpc-Encoding: snappy", "Connect-Content-Encoding: br"} {
		receive(t, redactorFor(value), response(200, strings.NewReader("x"), "Content-Type: application/grpc", field)).checkWithheld(t, "compressed")
	}
	content := strings.NewReader(message(0, "plain") + message(1, "zipped"))
	got := receive(t, redactorFor(value), response(200, content, "Content-Type: application/grpc"))
	if got.content != message(0, "plain") || got.broken == nil {
		t.Errorf("got %q, %v", got.content, got.broken)
	}
}

func TestRequest(t *testing.T) {
	sent := []string{"Accept-Encoding: br", "Grpc-Accept-Encoding: gzip", "Sec-WebSocket-Extensions: x", "Range: bytes=1-2,4-5", "If-Range: x", "Other: 1"}
	out := request(sent...)
	New([]Echo{{value, standIn}}, Options{SpareObjects: true}).Request(out)
	if !reflect.DeepEqual(out.Header, headerOf(sent...)) {
		t.Errorf("a signed request became %v", out.Header)
	}
	redactorFor(value).Request(out)
	if !reflect.DeepEqual(out.Header, headerOf("Accept-Encoding: identity", "Other: 1")) {
		t.Errorf("got %v", out.Header)
	}
}

func TestSpareObjects(t *testing.T) {
	spare := func(status int, header ...string) outcome {
		return receive(t, New([]Echo{{value, standIn}}, Options{SpareObjects: true}), response(status, strings.NewReader(value), header...))
	}
	got := spare(206, `ETag: "1"`, "Content-Encoding: other", fmt.Sprint("Content-Length: ", len(value)), "X-Echo: "+value)
	got.check(t, 206, value)
	if got.Header.Get("X-Echo") != standIn || got.Header.Get("Content-Encoding") != "other" || got.ContentLength < 0 {
		t.Errorf("got %v", got.Header)
	}
	spare(200).check(t, 200, standIn)
	spare(403, `ETag: "1"`).check(t, 403, standIn)
	spare(206, "Content-Range: bytes 1-20/30").checkWithheld(t, "did not ask")
	receive(t, redactorFor(value), response(200, strings.NewReader(value), `ETag: "1"`)).check(t, 200, standIn)
}

func TestSwitchingProtocols(t *testing.T) {
	res := response(101, strings.NewReader(""), "X-Echo: "+value)
	conn := res.Body
	if err := redactorFor(value).Response(res); err != nil || res.Body != conn || res.Header.Get("X-Echo") != standIn {
		t.Errorf("got %v, %v", res.Header, err)
	}
	receive(t, redactorFor(value), response(101, nil, "Sec-WebSocket-Extensions: "+value)).checkWithheld(t, "extension")
}
