package buckettest

import (
	"io"
	"log"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"strings"
	"sync/atomic"
	"testing"
)

// Fault sees a request before the server does, and reports whether it has dealt with it.
type Fault func(http.ResponseWriter, *http.Request) bool

// Proxy is a way to the server, on loopback, that can be made to fail.
type Proxy struct {
	Endpoint string
	fault    atomic.Pointer[Fault]
}

// Proxy starts one that lasts as long as the test.
func (s *Server) Proxy(t testing.TB) *Proxy {
	transport := &http.Transport{DisableCompression: true, MaxIdleConnsPerHost: 32}
	forward := &httputil.ReverseProxy{
		// The Host header is signed, and stays.
		Rewrite: func(r *httputil.ProxyRequest) {
			r.Out.URL.Scheme, r.Out.URL.Host, r.Out.Host = "http", strings.TrimPrefix(s.Endpoint, "http://"), r.In.Host
		},
		Transport: transport, ErrorLog: log.New(io.Discard, "", 0),
	}
	p := &Proxy{}
	p.Set(nil)
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if fault := *p.fault.Load(); fault == nil || !fault(w, r) {
			forward.ServeHTTP(w, r)
		}
	}))
	t.Cleanup(func() {
		server.CloseClientConnections()
		server.Close()
		transport.CloseIdleConnections()
	})
	p.Endpoint = server.URL
	return p
}

// Set replaces the fault. With nil, every request passes.
func (p *Proxy) Set(fault Fault) { p.fault.Store(&fault) }

// Silence is a Fault that never answers.
func Silence(_ http.ResponseWriter, r *http.Request) bool {
	_, _ = io.Copy(io.Discard, r.Body) // only then is a closed connection noticed
	<-r.Context().Done()
	return true
}

// Refusal returns a Fault that answers with an S3 error.
func Refusal(status int, code string) Fault {
	return func(w http.ResponseWriter, r *http.Request) bool {
		_, _ = io.Copy(io.Discard, r.Body)
		w.WriteHeader(status)
		_, _ = io.WriteString(w, "<Error><Code>"+code+"</Code></Error>")
		return true
	}
}
