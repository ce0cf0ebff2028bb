package broker

import (
	"bufio"
	"crypto/tls"
	"fmt"
	"io"
	"maps"
	"net/http"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/ingle-sh/ingle/appliance/api"
)

var anyRequest = api.EgressRule{Host: "api.test", PathPrefixes: []string{"/"}}

func TestRefusedRequestsReachNothing(t *testing.T) {
	eachProtocol(t, func(t *testing.T, protocol string) {
		r := newRig(t, withSecret(allow(readOnly, api.EgressRule{Host: "other.test"}), realValue))
		client := r.client(protocol)
		for _, tc := range []struct{ method, url, header, cause, text string }{
			{"POST", "https://api.test/allowed", bearer, api.CauseRule, `methods = ["POST"], path_prefixes = ["/allowed"]`},
			{"GET", "https://api.test/allowedx?key=1", bearer, api.CauseRule, `path_prefixes = ["/allowedx"]`},
			{"GET", "https://api.test/allowed/../other", bearer, api.CauseRule, `["/other"]`},
			{"GET", "https://api.test/allowed?%5Fmethod=PATCH" + strings.Repeat("&", 20000), bearer, api.CauseRule, `["PATCH"]`},
			{"GET", "https://api.test/allowed", "X_HTTP_Method_Override: lock", api.CauseRule, `["LOCK"]`},
			{"GET", "https://api.test/allowed/" + strings.Repeat("%41", 6000), bearer, api.CauseProtocol, "16 KiB"},
			{"GET", "https://api.test/allowed?_method=put", bearer, api.CauseRule, `["PUT"]`},
			{"GET", "https://api.test/allowed/%2e%2e%2fother", bearer, api.CauseRule, "'..'"},
			{"GET", "https://api.test/allowed/..;/other", bearer, api.CauseRule, "'..'"},
			{"GET", "https://api.test/allowed", "X-HTTP-Method-Override: delete", api.CauseRule, `["DELETE"]`},
			{"GET", "https://api.test/allowed", "Host: other.test", api.CauseHost, "other.test"},
			{"GET", "https://api.test/allowed", "Host: api.test:8443", api.CauseHost, "8443"},
			{"GET", "http://other.test/", "Host: api.test", api.CauseHost, "api.test"},
			{"GET", "http://api.test/allowed", bearer, api.CausePlainHTTP, "use https://api.test"},
		} {
			fetch(t, client, request(tc.method, tc.url, nil, tc.header)).checkRefused(t, http.StatusForbidden, tc.cause, tc.text)
			if e := r.event(api.NetworkRequest, api.VerdictDenied, tc.text); e.Status != http.StatusForbidden || len(e.SecretIDs) > 0 {
				t.Errorf("logged %+v", e)
			}
		}
		r.checkNothingLeft()
	})
}

func TestUnusualRequestLines(t *testing.T) {
	r := newRig(t, allow(anyUse))
	for text, cause := range map[string]string{
		"CONNECT api.test:80 HTTP/1.1\r\nHost: api.test\r\n\r\n":    api.CauseProtocol,
		"GET http:opaque HTTP/1.1\r\nHost: api.test\r\n\r\n":        api.CauseProtocol,
		"GET http://other.test/ HTTP/1.1\r\nHost: api.test\r\n\r\n": api.CauseHost,
		"get / HTTP/1.1\r\nHost: other.test\r\n\r\n":                api.CauseHost,
	} {
		rawRequest(t, r.connect("api.test", 80), text).checkRefused(t, http.StatusForbidden, cause, "")
	}
	r.checkNothingLeft()

	r.serveWeb(func(w http.ResponseWriter, req *http.Request) { fmt.Fprint(w, req.Host, req.RequestURI, req.Header) })
	for _, text := range []string{
		"GET / HTTP/1.0\r\n\r\n",
		"GET http://api.test HTTP/1.1\r\nHost: api.test\r\n\r\n",
		"GET / HTTP/1.1\r\nHost: API.test.\r\nConnection: Upgrade, HTTP2-Settings\r\nUpgrade: h2c\r\nHTTP2-Settings: AA\r\n\r\n",
	} {
		rawRequest(t, r.connect("api.test", 80), text).check(t, "api.test/map[]")
	}
}

func TestAGuestThatEndsItsSideIsAnsweredForAWhile(t *testing.T) {
	r := newRig(t, allow(anyUse), func(b *Broker, _ *Guest) { b.limits.farewell = 2 * time.Second })
	r.serveWeb(streamForever)
	conn := r.connect("api.test", 80)
	fmt.Fprint(conn, "GET / HTTP/1.0\r\n\r\n")
	if err := conn.CloseWrite(); err != nil {
		t.Fatal(err)
	}
	if got, _ := io.ReadAll(conn); !strings.HasSuffix(string(got), "first\n") {
		t.Errorf("got %q", got)
	}
	r.event(api.NetworkRequest, api.VerdictAllowed, "")
}

func TestDotSegmentsAreResolvedOnlyWhereARuleReadsPaths(t *testing.T) {
	r := newRig(t, allow(readOnly, api.EgressRule{Host: "s3.test"}))
	r.serveWeb(func(w http.ResponseWriter, req *http.Request) {
		fmt.Fprint(w, req.RequestURI, req.Header["X_original_url"])
	})
	client := r.client("h2")
	get(t, client, "https://api.test/other/%2e%2e/allowed/./x", "X_Original_URL: /other").check(t, "/allowed/x[]")
	get(t, client, "http://s3.test/bucket/../key").check(t, "/bucket/../key[]")
	rawRequest(t, r.connect("s3.test", 80), "GET /g%2Fp/a|b\xff HTTP/1.1\r\nHost: s3.test\r\n\r\n").check(t, "/g%2Fp/a%7Cb%FF[]")
}

func TestRequestsAndResponsesPassUnchanged(t *testing.T) {
	eachProtocol(t, func(t *testing.T, protocol string) {
		const target = "/@scope%2fname?b=2;c&a=%zz&token=hush"
		r := newRig(t, allow(anyRequest))
		r.serveWeb(func(w http.ResponseWriter, req *http.Request) {
			w.Header()["Content-Type"] = nil
			w.Header().Set("Location", "https://elsewhere.example/")
			w.Header().Set("Content-Encoding", "br")
			w.Header().Set(HeaderRefusal, "forged")
			w.WriteHeader(http.StatusFound)
			fmt.Fprintln(w, req.Host, req.RequestURI, slices.Sorted(maps.Keys(req.Header)), string(must(io.ReadAll(req.Body))))
		}, protocol)

		got := fetch(t, r.client(protocol), request("PUT", "https://api.test"+target, strings.NewReader("body"), "User-Agent: ", "Range: bytes=1-"))
		want := "api.test " + target + " [Content-Length Range] body\n"
		if got.StatusCode != http.StatusFound || got.body != want || got.ContentLength != int64(len(want)) || got.TLS.NegotiatedProtocol == "h2" != (protocol == "h2") {
			t.Errorf("got %s %d %q", got.Proto, got.StatusCode, got.body)
		}
		if names := slices.Sorted(maps.Keys(got.Header)); !slices.Equal(names, []string{"Content-Encoding", "Content-Length", "Date", "Location"}) {
			t.Errorf("got the header %v", got.Header)
		}
		e := r.event(api.NetworkRequest, api.VerdictAllowed, "")
		if e.Method != http.MethodPut || e.Path != "/@scope%2fname" || e.Status != http.StatusFound || e.PolicyID != "policy" || e.BytesSent != 4 || e.BytesReceived != int64(len(want)) {
			t.Errorf("logged %+v", e)
		}
	})
}

func TestBodiesStreamBothWays(t *testing.T) {
	eachProtocol(t, func(t *testing.T, protocol string) {
		r := newRig(t, withSecret(allow(anyUse), realValue))
		r.serveWeb(func(w http.ResponseWriter, req *http.Request) {
			control := http.NewResponseController(w)
			_ = control.EnableFullDuplex()
			_ = control.Flush()
			for lines := bufio.NewScanner(req.Body); lines.Scan(); _ = control.Flush() {
				fmt.Fprintf(w, "data: %s\n\n", lines.Text())
			}
			w.Header().Set(http.TrailerPrefix+"X-Sum", req.Trailer.Get("X-Sum"))
		}, protocol)

		body, send := io.Pipe()
		req := request("POST", "https://api.test", body, bearer)
		req.Trailer = http.Header{"X-Sum": {"42"}}
		res, err := r.client(protocol).Do(req)
		if err != nil {
			t.Fatal(err)
		}
		defer res.Body.Close()
		for _, line := range []string{"one", "two"} {
			fmt.Fprintln(send, line)
			expect(t, res.Body, "data: "+line+"\n\n")
		}
		hangUp(send)
		if rest := must(io.ReadAll(res.Body)); len(rest) > 0 || res.Trailer.Get("X-Sum") != "42" {
			t.Errorf("got %q and the trailer %v", rest, res.Trailer)
		}
	})
}

func TestLargeUploadsAndEarlyAnswers(t *testing.T) {
	eachProtocol(t, func(t *testing.T, protocol string) {
		r := newRig(t, allow(anyRequest))
		r.serveWeb(func(w http.ResponseWriter, req *http.Request) {
			if req.URL.Path == "/early" {
				fmt.Fprint(w, "unread")
				return
			}
			fmt.Fprint(w, must(io.Copy(io.Discard, req.Body)))
		}, protocol)
		client, large := r.client(protocol), strings.Repeat("x", 4<<20)
		for range 2 {
			fetch(t, client, request("PUT", "https://api.test/", strings.NewReader(large), "Expect: 100-continue")).check(t, fmt.Sprint(len(large)))
			fetch(t, client, request("PUT", "https://api.test/early", strings.NewReader(large), "Expect: 100-continue")).check(t, "unread")
		}
	})
}

func TestABrokenBodyIsNotBlamedOnTheUpstream(t *testing.T) {
	r := newRig(t, allow(anyUse))
	r.serveWeb(func(_ http.ResponseWriter, req *http.Request) { _, _ = io.Copy(io.Discard, req.Body) })
	rawRequest(t, r.connect("api.test", 80), "POST / HTTP/1.1\r\nHost: api.test\r\nTransfer-Encoding: chunked\r\n\r\nxyz\r\n").
		checkRefused(t, http.StatusForbidden, api.CauseProtocol, "chunk")
}

func TestUpstreamFailures(t *testing.T) {
	eachProtocol(t, func(t *testing.T, protocol string) {
		r := newRig(t, withSecret(allow(anyUse), realValue), func(b *Broker, _ *Guest) { b.cfg.Roots = poolOf(b.cfg.CA) })
		client := r.client(protocol)
		get(t, client, "https://api.test").checkRefused(t, http.StatusBadGateway, api.CauseUpstream, "cannot connect")
		get(t, client, "https://tunnel.test").checkRefused(t, http.StatusBadGateway, api.CauseUpstream, "cannot connect")
		r.event(api.NetworkConnection, api.VerdictFailed, "cannot connect")

		r.serveWeb(func(http.ResponseWriter, *http.Request) { t.Error("an untrusted upstream got a request") })
		get(t, client, "https://api.test", bearer).checkRefused(t, http.StatusBadGateway, api.CauseUpstream, "--upstream-ca-file")
		if e := r.event(api.NetworkRequest, api.VerdictFailed, "not trusted"); len(e.SecretIDs) > 0 {
			t.Errorf("logged a secret that was not sent: %+v", e)
		}
	})
}

func TestABrokenResponseDoesNotLookComplete(t *testing.T) {
	eachProtocol(t, func(t *testing.T, protocol string) {
		r := newRig(t, allow(anyRequest))
		fail := make(chan struct{})
		r.serveWeb(func(w http.ResponseWriter, _ *http.Request) {
			fmt.Fprint(w, "first\n")
			w.(http.Flusher).Flush()
			<-fail
			panic(http.ErrAbortHandler)
		}, protocol)
		body := openStream(t, r.client(protocol), "https://api.test")
		close(fail)
		checkBroken(t, body)
		r.event(api.NetworkRequest, api.VerdictFailed, "")
	})
}

func TestAShortResponseThatBreaksAfterItsHeaderStillHasThat(t *testing.T) {
	r := newRig(t, allow(anyRequest))
	r.serveWeb(func(w http.ResponseWriter, _ *http.Request) {
		w.Header().Set("Content-Length", "500")
		w.(http.Flusher).Flush()
		panic(http.ErrAbortHandler)
	}, "http/1.1")
	res, err := r.client("http/1.1").Post("https://api.test", "text/plain", strings.NewReader("once"))
	if err != nil {
		t.Fatal(err)
	}
	defer res.Body.Close()
	checkBroken(t, res.Body)
}

func TestLoggedTextIsBounded(t *testing.T) {
	r := newRig(t, allow(readOnly))
	conn := tls.Client(r.connect("api.test", 443), r.guestTLS("api.test"))
	rawRequest(t, conn, strings.Repeat("M", 1000)+" /"+strings.Repeat("\xff", 3000)+"?token=hush HTTP/1.1\r\nHost: api.test\r\n\r\n")
	e := r.event(api.NetworkRequest, api.VerdictDenied, "")
	if len(e.Method) != maxMethodBytes || len(e.Path) != maxPathBytes || len(e.Reason) > maxReasonBytes || strings.Contains(fmt.Sprint(e), "hush") {
		t.Errorf("logged %+v", e)
	}
}
