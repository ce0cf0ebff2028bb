package broker

import (
	"compress/gzip"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/ingle-sh/ingle/appliance/api"
)

func TestAStandInIsSwappedOnlyInItsPlace(t *testing.T) {
	eachProtocol(t, func(t *testing.T, protocol string) {
		r := newRig(t, withSecret(allow(anyUse), realValue))
		seen := make(chan string, 1)
		r.serveWeb(func(_ http.ResponseWriter, req *http.Request) {
			seen <- fmt.Sprint(req.RequestURI, " ", req.Header["Authorization"], req.Header["X-Other"], string(must(io.ReadAll(req.Body))))
		})
		client := r.client(protocol)
		fetch(t, client, request("POST", "https://api.test/?q="+standIn, strings.NewReader(standIn), bearer, "X-Other: "+standIn)).check(t, "")
		if got, want := <-seen, fmt.Sprintf("/?q=%s [Bearer %s] [%[1]s]%[1]s", standIn, realValue); got != want {
			t.Errorf("the upstream got %s, want %s", got, want)
		}
		if e := r.event(api.NetworkRequest, api.VerdictAllowed, ""); !slices.Equal(e.SecretIDs, []string{"secret"}) || e.Address == "" || e.LatencyMS == 0 {
			t.Errorf("logged %+v", e)
		}

		// An agent may well send its environment to a model.
		fetch(t, client, request("POST", "https://api.test/", strings.NewReader(standIn))).check(t, "")
		if got := <-seen; got != "/ [] []"+standIn {
			t.Errorf("the upstream got %s", got)
		}
	})
}

func TestASecretFollowsNoRedirect(t *testing.T) {
	r := newRig(t, withSecret(allow(anyUse), realValue))
	r.serveWeb(func(w http.ResponseWriter, req *http.Request) {
		if req.Host == "api.test" {
			http.Redirect(w, req, req.URL.Query().Get("to"), http.StatusTemporaryRedirect)
		} else {
			fmt.Fprint(w, req.Header.Get("Authorization"))
		}
	})
	client := r.client("h2")
	client.CheckRedirect = func(next *http.Request, via []*http.Request) error {
		next.Header = via[0].Header
		return nil
	}
	get(t, client, "https://api.test/?to=https://other.test", bearer).check(t, "Bearer "+standIn)
	get(t, client, "https://api.test/?to=http://api.test", bearer).checkRefused(t, http.StatusForbidden, api.CausePlainHTTP, "unencrypted")
}

func TestWhatOneRequestLeftIsRedactedForTheNext(t *testing.T) {
	r := newRig(t, withSecret(allow(anyUse), realValue))
	r.serveWeb(func(w http.ResponseWriter, _ *http.Request) { fmt.Fprint(w, "last seen: ", realValue) })
	for _, url := range []string{"https://api.test", "http://api.test"} {
		get(t, r.client("h2"), url).check(t, "last seen: "+standIn)
	}
}

func TestTheInternalHostMakesTheSameCall(t *testing.T) {
	spec := api.SecretSpec{Hosts: []string{"*.files.test", "api.test"}, Scope: &api.SecretScope{Methods: []string{"GET"}}}
	r := newRig(t, withSpec(denying(allow(anyUse), api.EgressRule{URL: "api.test/admin"}), spec, realValue))
	client := r.client("http/1.1")
	for _, tc := range []struct{ method, path, cause, text string }{
		{"GET", "/", api.CauseSecret, "/SECRET/PATH"},
		{"GET", "/other/x", api.CauseSecret, "/SECRET/PATH"},
		{"GET", "/token@other.test/x", api.CauseSecret, "is for *.files.test, api.test"},
		{"GET", "/token@*.files.test/x", api.CauseSecret, "name one such host"},
		{"GET", "/token@api.test:9/x", api.CauseRule, "ports = [9]"},
		{"GET", "/token/x/../admin", api.CauseDeny, "/admin"},
		{"POST", "/token/x", api.CauseSecret, "token"},
	} {
		fetch(t, client, request(tc.method, "http://"+InternalHost+tc.path, nil)).checkRefused(t, http.StatusForbidden, tc.cause, tc.text)
	}
	for _, header := range []string{"Origin: http://page.test", "Origin: null", "Referer: http://page.test/"} {
		get(t, client, "http://broker.internal/token/x", header).checkRefused(t, http.StatusForbidden, api.CauseSecret, "web page")
	}
	r.checkNothingLeft()

	r.serveWeb(func(w http.ResponseWriter, req *http.Request) {
		if req.TLS == nil || req.Header.Get("Authorization") != "Bearer "+realValue {
			t.Errorf("the upstream got %v, with TLS %v", req.Header, req.TLS != nil)
		}
		w.Header()["Location"] = []string{"/next", "https://api.test/next", "https://api.test.example/", "//other.test/"}
		w.Header().Set("Link", `<https://api.test/?page=2>; rel="next"`)
		fmt.Fprint(w, req.Host, req.RequestURI, " ", realValue)
	})
	get(t, client, "http://broker.internal/TOKEN", bearer, "Origin: http://page.test").check(t, "api.test/ "+standIn)
	get(t, client, "https://broker.internal/token@A.files.test:8443/x").check(t, "a.files.test:8443/x "+standIn)
	got := get(t, client, "http://broker.internal/token/a%2Fb?q=1", "Authorization: Bearer anything")
	got.check(t, "api.test/a%2Fb?q=1 "+standIn)
	const next = "http://broker.internal/token/next"
	if !slices.Equal(got.Header["Location"], []string{next, next, "https://api.test.example/", "//other.test/"}) ||
		got.Header.Get("Link") != `<http://broker.internal/token/?page=2>; rel="next"` {
		t.Errorf("got %v", got.Header)
	}
	if e := r.event(api.NetworkRequest, api.VerdictAllowed, ""); e.Host != "api.test" || e.Port != 443 || e.Path != "/" || len(e.SecretIDs) != 1 {
		t.Errorf("logged %+v", e)
	}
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
	case "/unknown":
		w.Header().Set("Content-Encoding", "compress")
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
		for _, path := range []string{"/plain", "/split", "/json", "/url", "/negotiated", "/gzip"} {
			got := get(t, client, "https://api.test"+path, bearer, "Accept-Encoding: br")
			got.check(t, standIn)
			if strings.Contains(fmt.Sprint(got.Header, got.Trailer), realValue) || got.Header.Get("Content-Encoding") != "" {
				t.Errorf("%s: got %v and %v", path, got.Header, got.Trailer)
			}
			if path == "/plain" && (got.Header.Get("X-Echo") != "<"+standIn+">" || got.Trailer.Get("X-Late") != standIn) {
				t.Errorf("got %v and %v", got.Header, got.Trailer)
			}
		}
		for _, path := range []string{"/unknown", "/partial"} {
			get(t, client, "https://api.test"+path, bearer).checkRefused(t, http.StatusBadGateway, api.CauseUpstream, "withheld")
		}
		if got := get(t, client, "https://api.test/range", bearer, "Range: bytes=2-9"); got.StatusCode != http.StatusPartialContent || got.body != standIn[2:10] {
			t.Errorf("a range got %d %q", got.StatusCode, got.body)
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
