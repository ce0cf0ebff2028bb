package harness

import (
	"net"
	"net/http"
	"net/netip"
	"os"
	"path/filepath"
	"slices"
	"sync"
	"testing"

	"github.com/ingle-sh/ingle/appliance/test/upstream"
)

// The names that every appliance resolves to the local upstream. The operator
// consents to all but Unconsented.
const (
	GitHub      = "api.github.com"
	GitHubGit   = "github.com"
	Bucket      = "bucket.s3.eu-west-1.amazonaws.com"
	Anthropic   = "api.anthropic.com"
	OpenAI      = "api.openai.com"
	Service     = "service.example.com"
	Other       = "other.example.com"
	Packages    = "packages.example.com"
	Unconsented = "intranet.example.com"
	// WrongCert is missing from the upstream's certificate.
	WrongCert = "impostor.example.com"
)

// certified are the names in the upstream's certificate.
var certified = []string{GitHub, GitHubGit, Bucket, Anthropic, OpenAI, Service, Other, Packages, Unconsented, IssuerHost}

var handlers sync.Map // by host name

var localUpstream = sync.OnceValues(func() (*upstream.Server, error) {
	return upstream.Start(netip.MustParsePrefix("10.213.0.0/30"), certified, http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if handler, ok := handlers.Load(r.Host); ok {
			handler.(http.Handler).ServeHTTP(w, r)
		} else {
			http.Error(w, "no test serves "+r.Host, http.StatusMisdirectedRequest)
		}
	}))
})

func upstreamFlags() ([]string, error) {
	if os.Getenv(envIsolated) == "" {
		return nil, nil
	}
	server, err := localUpstream()
	if err != nil {
		return nil, err
	}
	caFile := filepath.Join(os.Getenv(envDir), "upstream.pem")
	flags := []string{"--upstream-ca-file", caFile}
	for _, host := range append([]string{WrongCert}, certified...) {
		flags = append(flags, "--upstream-host", host+"="+server.Addr.String())
		if host != Unconsented {
			flags = append(flags, "--allow-private", host)
		}
	}
	return flags, os.WriteFile(caFile, server.CertPEM, 0o644)
}

// Recorder holds the requests that a host has received.
type Recorder struct {
	mu       sync.Mutex
	requests []*http.Request
}

// Requests returns the requests so far, without their bodies.
func (r *Recorder) Requests() []*http.Request {
	r.mu.Lock()
	defer r.mu.Unlock()
	return slices.Clone(r.requests)
}

// Serve answers for one of the upstream's names until the test ends.
func Serve(t testing.TB, host string, handler http.HandlerFunc) *Recorder {
	t.Helper()
	recorder := &Recorder{}
	if _, taken := handlers.LoadOrStore(host, http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		recorder.mu.Lock()
		recorder.requests = append(recorder.requests, r.Clone(t.Context()))
		recorder.mu.Unlock()
		handler(w, r)
	})); taken {
		t.Fatalf("another test is serving %s", host)
	}
	t.Cleanup(func() { handlers.Delete(host) })
	return recorder
}

// Listen opens a TCP port at the upstream's address until the test ends.
func Listen(t testing.TB, port uint16) net.Listener {
	t.Helper()
	listener := Must(Must(localUpstream())(t).Listen(port))(t)
	t.Cleanup(func() { _ = listener.Close() })
	return listener
}

// ListenTLS is Listen with the upstream's certificate.
func ListenTLS(t testing.TB, port uint16) net.Listener {
	t.Helper()
	listener := Must(Must(localUpstream())(t).ListenTLS(port))(t)
	t.Cleanup(func() { _ = listener.Close() })
	return listener
}
