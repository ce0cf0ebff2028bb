package broker

import (
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"net/netip"
	"strconv"
	"strings"
	"testing"

	"github.com/ingle-sh/ingle/appliance/api"
)

// viaProxy starts a proxy that reaches only the rig's servers, and returns a rig
// whose broker uses it. asked gets the method and target of each request to it.
func viaProxy(t *testing.T, scheme, password string, opts ProxyOptions, more ...option) (r *rig, asked chan string) {
	asked = make(chan string, 16)
	server := httptest.NewUnstartedServer(http.HandlerFunc(func(w http.ResponseWriter, req *http.Request) {
		asked <- req.Method + " " + req.RequestURI
		req.Header.Set("Authorization", req.Header.Get("Proxy-Authorization"))
		if _, got, _ := req.BasicAuth(); got != "p@ss" {
			w.WriteHeader(http.StatusProxyAuthRequired)
			return
		}
		if req.Method != http.MethodConnect {
			w.Header().Set("X-Quoted", req.Header.Get("Proxy-Authorization"))
			sayOK(w, req)
			return
		}
		_, port, _ := net.SplitHostPort(req.Host)
		r.mu.Lock()
		address := r.servers[uint16(must(strconv.Atoi(port)))]
		r.mu.Unlock()
		if address == "" {
			w.WriteHeader(http.StatusForbidden)
			return
		}
		up := must(net.Dial("tcp", address))
		defer up.Close()
		conn, _, _ := http.NewResponseController(w).Hijack()
		defer conn.Close()
		fmt.Fprint(conn, "HTTP/1.1 200 OK\r\n\r\n")
		if port == "22" {
			fmt.Fprint(conn, "banner")
		}
		go func() { _, _ = io.Copy(up, conn) }()
		_, _ = io.Copy(conn, up)
	}))
	t.Cleanup(server.Close)
	opts.URL = scheme + "://user:" + password + "@" + server.Listener.Addr().String()
	r = newRig(t, withSecret(allow(anyUse), realValue), append(more, impatient, func(b *Broker, _ *Guest) { b.cfg.Proxy = must(NewProxy(opts)) })...)
	r.broker.limits.silence = patience
	if scheme == "https" {
		server.TLS = &tls.Config{Certificates: []tls.Certificate{*must(r.upstreamCA.leaf("127.0.0.1"))}}
		server.StartTLS()
	} else {
		server.Start()
	}
	r.serveWeb(sayOK)
	r.serveTCP(22, echoBytes)
	return r, asked
}

func checkAsked(t *testing.T, asked chan string, want ...string) {
	t.Helper()
	var got []string
	for len(asked) > 0 {
		got = append(got, <-asked)
	}
	if fmt.Sprint(got) != fmt.Sprint(want) {
		t.Errorf("the proxy was asked %q, want %q", got, want)
	}
}

func TestAProxyIsToldCheckedAddresses(t *testing.T) {
	for _, scheme := range []string{"http", "https"} {
		r, asked := viaProxy(t, scheme, "p%40ss", ProxyOptions{Direct: []string{".inside.test"}})
		for _, url := range []string{"https://api.test", "https://other.test", "http://other.test", "https://a.inside.test"} {
			get(t, r.client("h2"), url).check(t, "ok")
		}
		expect(t, r.connect("git.test", 22), "banner")
		checkAsked(t, asked, "CONNECT 192.0.2.10:443", "CONNECT 192.0.2.10:443", "CONNECT 192.0.2.10:80", "CONNECT 192.0.2.10:22")
		if r.dials() != 1 {
			t.Errorf("dialled %v", r.dialled)
		}
	}
}

func TestAProxyThatResolvesIsToldNames(t *testing.T) {
	r, asked := viaProxy(t, "http", "p%40ss", ProxyOptions{Resolves: true}, func(b *Broker, _ *Guest) {
		b.cfg.Resolve = func(_ context.Context, host string) ([]netip.Addr, error) {
			if host == "private.test" {
				return []netip.Addr{netip.MustParseAddr("10.1.2.3")}, nil
			}
			return nil, errors.New("no such host")
		}
	})
	r.session.Update(withSecret(allow(api.EgressRule{Host: "*"}), realValue))
	client := r.client("h2")
	for _, url := range []string{"https://api.test", "http://other.test/x"} {
		get(t, client, url).check(t, "ok")
	}
	for _, url := range []string{"https://private.test", "http://private.test", "http://a.localhost", "http://a.internal"} {
		get(t, client, url).checkRefused(t, http.StatusForbidden, api.CauseAddress, "")
	}
	checkAsked(t, asked, "CONNECT api.test:443", "GET http://other.test/x")
	if quoted := get(t, client, "http://other.test").Header.Get("X-Quoted"); quoted != "Basic redacted" {
		t.Errorf("the proxy's login came back as %q", quoted)
	}
	fetch(t, client, request("TRACE", "http://other.test", nil)).checkRefused(t, http.StatusForbidden, api.CauseProtocol, "TRACE")
}

func TestAProxysRefusalsAreExplained(t *testing.T) {
	for _, resolves := range []bool{false, true} {
		r, _ := viaProxy(t, "http", "hush", ProxyOptions{Resolves: resolves})
		for _, url := range []string{"https://api.test", "http://api.test"} {
			got := get(t, r.client("h2"), url)
			got.checkRefused(t, http.StatusBadGateway, api.CauseUpstream, "another user or password")
			if strings.Contains(got.body, "hush") {
				t.Error(got.body)
			}
		}
	}
	r, _ := viaProxy(t, "http", "p%40ss", ProxyOptions{})
	r.session.Update(allow(api.EgressRule{Host: "a.test:9"}))
	get(t, r.client("h2"), "https://a.test:9").checkRefused(t, http.StatusBadGateway, api.CauseUpstream, "answered 403; if the upstream proxy must be told names")
}

func TestNewProxyChecksItsFlags(t *testing.T) {
	for _, opts := range []ProxyOptions{
		{Resolves: true}, {URL: "socks5://u:hush@a"}, {URL: "http://u:hush/x@a"}, {URL: "http://a", Direct: []string{"b:80"}},
	} {
		if _, err := NewProxy(opts); err == nil || strings.Contains(err.Error(), "hush") {
			t.Errorf("%+v: got %v", opts, err)
		}
	}
}
