package broker

import (
	"bytes"
	"compress/gzip"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"slices"
	"strings"
	"testing"
	"testing/iotest"
	"time"

	"github.com/ingle-sh/ingle/appliance/api"
	"github.com/ingle-sh/ingle/appliance/internal/secret"
)

func redactorFor(value api.SecretValue) *redactor {
	return newRedactor(withSecret(Grants{}, value).Secrets)
}

func TestStandInIsSwappedOnlyInItsPlace(t *testing.T) {
	eachProtocol(t, func(t *testing.T, protocol string) {
		r := newRig(t, withSecret(allow(api.EgressRule{Host: "*.test", Methods: []string{"POST"}}), realValue))
		seen := make(chan string, 1)
		r.serveWeb(func(_ http.ResponseWriter, req *http.Request) {
			seen <- fmt.Sprint(req.RequestURI, req.Header, string(must(io.ReadAll(req.Body))))
		})
		client := r.client(protocol)
		for _, tc := range []struct {
			url, header string
			swaps       int
		}{
			{"https://api.test", bearer, 1},
			{"https://api.test", "X-Api-Key: " + standIn, 0},
			{"https://api.test", "Authorization: Bearer " + secret.NewStandIn(), 0},
			{"https://other.test", bearer, 0},
			{"http://other.test", bearer, 0},
		} {
			fetch(t, client, request("POST", tc.url+"/"+standIn+"?q="+standIn, strings.NewReader(standIn), tc.header)).check(t, "")
			if got := <-seen; strings.Count(got, realValue) != tc.swaps || strings.Count(got, "Authorization:[Bearer "+realValue+"]") != tc.swaps {
				t.Errorf("%s with %s: the upstream got %s", tc.url, tc.header, got)
			}
		}
		r.session.Close()
		var used []string
		for _, e := range r.logged(api.NetworkRequest) {
			used = append(used, e.SecretIDs...)
		}
		if !slices.Equal(used, []string{"secret"}) {
			t.Errorf("logged the secrets %v", used)
		}
	})
}

// echoSecret sends a request's secret back in the way that the path names.
func echoSecret(w http.ResponseWriter, req *http.Request) {
	value := strings.TrimPrefix(req.Header.Get("Authorization"), "Bearer ")
	switch req.URL.Path {
	case "/plain":
		w.Header().Set("Link", "</early?"+value+">")
		w.WriteHeader(http.StatusEarlyHints)
		w.Header().Set("Trailer", "X-Late")
		w.Header().Set("X-Echo", "<"+value+">")
		fmt.Fprint(w, value)
		w.Header().Set("X-Late", value)
	case "/split":
		for i := range value {
			fmt.Fprint(w, value[i:i+1])
			w.(http.Flusher).Flush()
		}
	case "/json":
		fmt.Fprint(w, strings.ReplaceAll(value, "/", `\/`))
	case "/url":
		fmt.Fprint(w, url.QueryEscape(value))
	case "/range":
		http.ServeContent(w, req, "", time.Time{}, strings.NewReader(value))
	case "/negotiated":
		if req.Header.Get("Accept-Encoding") != "identity" {
			w.Header().Set("Content-Encoding", "br")
		}
		fmt.Fprint(w, value)
	case "/gzip":
		w.Header().Set("Content-Encoding", "GZip")
		zipped := gzip.NewWriter(w)
		fmt.Fprint(zipped, value)
		hangUp(zipped)
	case "/brotli":
		w.Header().Set("Content-Encoding", "br")
		fmt.Fprint(w, value)
	case "/twice":
		w.Header()["Content-Encoding"] = []string{"gzip", "gzip"}
		fmt.Fprint(w, value)
	case "/partial":
		w.WriteHeader(http.StatusPartialContent)
		fmt.Fprint(w, value[1:])
	case "/malformed":
		conn, _, err := http.NewResponseController(w).Hijack()
		if err == nil {
			fmt.Fprintf(conn, "%s\r\n\r\n", value)
			hangUp(conn)
		}
	}
}

func TestAnEchoNeverReachesTheGuest(t *testing.T) {
	eachProtocol(t, func(t *testing.T, protocol string) {
		r := newRig(t, withSecret(allow(anyUse), realValue))
		r.serveWeb(echoSecret, protocol)
		client := r.client(protocol)
		for _, path := range []string{"/plain", "/split", "/json", "/url", "/range", "/negotiated", "/gzip"} {
			got := get(t, client, "https://api.test"+path, bearer, "Range: bytes=1-", "Accept-Encoding: br")
			got.check(t, standIn)
			if strings.Contains(fmt.Sprint(got.Header, got.Trailer), realValue) || got.Header.Get("Content-Encoding") != "" {
				t.Errorf("%s: got %v and %v", path, got.Header, got.Trailer)
			}
			if path == "/plain" && (got.Header.Get("X-Echo") != "<"+standIn+">" || got.Trailer.Get("X-Late") != standIn) {
				t.Errorf("got %v and %v", got.Header, got.Trailer)
			}
		}
		for _, path := range []string{"/brotli", "/twice", "/partial"} {
			get(t, client, "https://api.test"+path, bearer).checkRefused(t, http.StatusBadGateway, api.CauseUpstream, "withheld")
		}
		if got := fetch(t, client, request("HEAD", "https://api.test/range", nil, bearer)); got.ContentLength != int64(len(realValue)) {
			t.Errorf("HEAD got the length %d", got.ContentLength)
		}
	})
}

func TestAnErrorDoesNotQuoteTheUpstream(t *testing.T) {
	r := newRig(t, withSecret(allow(anyUse), realValue))
	r.serveWeb(echoSecret, "http/1.1")
	got := get(t, r.client("h2"), "https://api.test/malformed", bearer)
	got.checkRefused(t, http.StatusBadGateway, api.CauseUpstream, "valid HTTP")
	if shown := fmt.Sprint(got.body, r.event(api.NetworkRequest, api.VerdictFailed, "")); strings.Contains(shown, realValue) {
		t.Error(shown)
	}
}

func TestOnlyAPossibleEchoIsHeldBack(t *testing.T) {
	from, send := io.Pipe()
	body := redactorFor("secret").reader(from)
	for _, step := range [][2]string{
		{"data: 1\n\n", "data: 1\n\n"},
		{"a sec", "a "},
		{"ond sec", "second "},
		{"ret.secre", standIn + "."},
	} {
		go fmt.Fprint(send, step[0])
		buf := make([]byte, 100)
		if got := string(buf[:must(body.Read(buf))]); got != step[1] {
			t.Errorf("after %q got %q, want %q", step[0], got, step[1])
		}
	}
	send.CloseWithError(io.ErrUnexpectedEOF)
	if rest, err := io.ReadAll(body); len(rest) > 0 || err == nil {
		t.Errorf("a broken stream gave %q, %v", rest, err)
	}
}

func TestTheLongerOfTwoSecretsWins(t *testing.T) {
	redact := newRedactor(withSecret(withSecret(Grants{}, "abc"), "abcdef").Secrets)
	got := must(io.ReadAll(redact.reader(iotest.OneByteReader(strings.NewReader("abcdef abcde")))))
	if want := standIn + " " + standIn + "de"; string(got) != want {
		t.Errorf("got %q, want %q", got, want)
	}
}

func TestAnEchoInAHeadersNameIsDropped(t *testing.T) {
	header := http.Header{"X-Secretvalue": {"1"}, "X-Other": {"2"}}
	redactorFor("SecretValue").header(header)
	if len(header) != 1 || header.Get("X-Other") != "2" {
		t.Errorf("got %v", header)
	}
}

// FuzzRedactingReader checks that how a stream is cut up makes no difference.
func FuzzRedactingReader(f *testing.F) {
	f.Add([]byte("aabaabaabaab aaba"), uint8(3))
	f.Add([]byte("aaabaab"), uint8(0))
	const value = "aabaab"
	redact := redactorFor(value)
	f.Fuzz(func(t *testing.T, body []byte, size uint8) {
		var parts []io.Reader
		for part := range slices.Chunk(body, int(size)+1) {
			parts = append(parts, bytes.NewReader(part))
		}
		got := must(io.ReadAll(redact.reader(iotest.DataErrReader(io.MultiReader(parts...)))))
		if want := bytes.ReplaceAll(body, []byte(value), []byte(standIn)); !bytes.Equal(got, want) {
			t.Errorf("got %q, want %q", got, want)
		}
	})
}
