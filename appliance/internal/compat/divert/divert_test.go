package divert

import (
	"crypto/tls"
	"crypto/x509"
	"encoding/json"
	"encoding/pem"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"net/url"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/ingle-sh/ingle/appliance/api"
	"github.com/ingle-sh/ingle/appliance/client"
)

func must[T any](value T, err error) func(*testing.T) T {
	return func(t *testing.T) T {
		t.Helper()
		if err != nil {
			t.Fatal(err)
		}
		return value
	}
}

func serve(t *testing.T, handler http.HandlerFunc) *httptest.Server {
	server := httptest.NewServer(handler)
	t.Cleanup(server.Close)
	return server
}

// program is a client with the environment that a proxy gives.
type program struct {
	t     *testing.T
	env   environment
	proxy *url.URL
	roots *x509.CertPool
}

// start starts a proxy to an appliance that answers with the credentials that it got.
func start(t *testing.T, environ ...string) *program {
	appliance := serve(t, func(w http.ResponseWriter, r *http.Request) {
		w.Header().Set(api.HeaderInstallation, "test")
		switch r.URL.Path {
		case "/v1/sandboxes/id/previews/8000":
			fmt.Fprint(w, `{"url": "http://8000-id.localhost"}`)
		case "/sandboxes":
			fmt.Fprint(w, `{"access_token": "real-token"}`)
		default:
			fmt.Fprint(w, "appliance", r.Header["X-Api-Key"], r.Header["X-Access-Token"], r.Header["X-Superserve-Sandbox-Id"], r.Host)
		}
	})
	proxy := must(Start(client.Config{Endpoint: appliance.URL, APIKey: "real-key"}, environ))(t)
	t.Cleanup(func() { must(0, proxy.Close())(t) })
	p := &program{t: t, env: parseEnv(proxy.Env), roots: x509.NewCertPool()}
	p.proxy = must(url.Parse(p.env["HTTPS_PROXY"]))(t)
	p.roots.AppendCertsFromPEM(must(os.ReadFile(p.env["SSL_CERT_FILE"]))(t))
	return p
}

// post returns the body of the answer, or the error. It dials only the proxy.
func (p *program) post(target string, header http.Header) string {
	transport := &http.Transport{Proxy: http.ProxyURL(p.proxy), TLSClientConfig: &tls.Config{RootCAs: p.roots}, DisableKeepAlives: true}
	req := must(http.NewRequestWithContext(p.t.Context(), http.MethodPost, target, nil))(p.t)
	if header != nil {
		req.Header = header
	}
	resp, err := transport.RoundTrip(req)
	if err != nil {
		return err.Error()
	}
	defer resp.Body.Close()
	return string(must(io.ReadAll(resp.Body))(p.t))
}

func (p *program) expect(target string, header http.Header, want string) {
	p.t.Helper()
	if got := p.post(target, header); !strings.Contains(got, want) {
		p.t.Errorf("%s: got %q, want %q", target, got, want)
	}
}

// companyProxy stands for the proxy that a program had before. It dials nothing:
// it serves each tunnel itself, as example.com.
func companyProxy(t *testing.T) (proxyURL, caFile string) {
	site := httptest.NewTLSServer(nil)
	site.Close()
	caFile = filepath.Join(t.TempDir(), "company.pem")
	must(0, os.WriteFile(caFile, encodeCertificate(site.Certificate().Raw), 0o600))(t)
	proxy := serve(t, func(w http.ResponseWriter, r *http.Request) {
		answer := fmt.Sprint("company ", r.Host, " ", r.Header.Get("Proxy-Authorization"))
		if r.Method != http.MethodConnect {
			fmt.Fprint(w, answer)
		} else if conn, err := accept(w); err == nil {
			inner := newServer(t.Context(), http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) { fmt.Fprint(w, answer) }))
			_ = inner.Serve(&oneConn{ctx: t.Context(), conn: tls.Server(conn, site.TLS), addr: conn.LocalAddr()})
		}
	})
	return strings.Replace(proxy.URL, "//", "//me:pw@", 1), caFile
}

func TestOnlyTheVendorsHostsAreDiverted(t *testing.T) {
	company, caFile := companyProxy(t)
	p := start(t, "ALL_PROXY="+company, "SSL_CERT_FILE="+caFile)
	for _, target := range []string{
		p.env["SUPERSERVE_BASE_URL"], "https://api-usw.superserve.ai", "https://SANDBOX.superserve.ai.:8443", "http://superserve.ai",
	} {
		p.expect(target, nil, "appliance")
	}
	p.expect("https://example.com", nil, "company example.com:443 Basic bWU6cHc=")
	p.expect("http://notsuperserve.example", nil, "company notsuperserve.example Basic bWU6cHc=")
	p.expect(serve(t, func(w http.ResponseWriter, _ *http.Request) { fmt.Fprint(w, "direct") }).URL, nil, "direct")
}

func TestCredentialsWorkOnlyThroughTheProxy(t *testing.T) {
	p := start(t, "SUPERSERVE_API_KEY=the-vendors-key")
	var created struct {
		Token string `json:"access_token"`
	}
	must(0, json.Unmarshal([]byte(p.post(p.env["SUPERSERVE_BASE_URL"]+"/sandboxes", nil)), &created))(t)
	held := http.Header{"X-Api-Key": {p.env["SUPERSERVE_API_KEY"]}, "X-Access-Token": {created.Token}}
	if text := fmt.Sprint(held); strings.Contains(text, "real-") || strings.Contains(text, "vendors") {
		t.Errorf("the program holds %s", text)
	}
	p.expect("https://boxd-id.sandbox.superserve.ai/exec", held, "[real-key] [real-token] [id]")
	p.expect("https://api.superserve.ai/exec", http.Header{"X-Api-Key": {"own"}}, "[own]")
	start(t).expect("https://sandbox.superserve.ai/exec", held, fmt.Sprint(held["X-Api-Key"], held["X-Access-Token"]))
	// A guest reads what is sent to a preview.
	p.expect("https://8000-id.sandbox.superserve.ai/", held, fmt.Sprint(held["X-Api-Key"], held["X-Access-Token"], " []8000-id.localhost"))
}

func TestOthersCannotUseTheProxy(t *testing.T) {
	p := start(t)
	var node struct {
		Port     int
		Password string
	}
	must(0, json.Unmarshal([]byte(p.env["INGLE_COMPAT_NODE"]), &node))(t)
	for _, password := range []string{node.Password, "guess"} {
		config := &tls.Config{RootCAs: p.roots, ServerName: controlHost, NextProtos: []string{"http/1.1", password}}
		conn, err := tls.Dial("tcp", fmt.Sprint("127.0.0.1:", node.Port), config)
		if err == nil {
			must(0, conn.Close())(t)
		}
		if (err == nil) != (password == node.Password) {
			t.Errorf("Node's port, with the password %q: %v", password, err)
		}
	}
	for _, p.proxy.User = range []*url.Userinfo{nil, url.UserPassword(proxyUser, "guess")} {
		p.expect("https://"+controlHost, nil, "Proxy Authentication Required")
		p.expect("http://"+p.proxy.Host, nil, "serves only the program")
	}
}

func TestExemptions(t *testing.T) {
	const kept = "localhost,.corp.example,10.0.0.0/8,::1,openai.ai"
	for _, entry := range []string{"*", ".ai", "serve.ai", "*.SuperServe.ai", "sandbox.superserve.ai:443", "superserve.ai.", "https://", "all://*.ai", "invalid"} {
		env := parseEnv([]string{"NO_PROXY=" + entry + ", " + kept, "HTTP_PROXY=http://company.example", "socks_proxy=x"})
		others := newUpstream(env)
		env.useProxy("ours")
		if env["NO_PROXY"] != kept || env.either("http_proxy") != "ours" || env.either("wss_proxy") != "ours" {
			t.Errorf("%s: got %v", entry, env)
		}
		// The proxy honours what the program no longer does.
		if via := must(others.proxyFor(&url.URL{Scheme: "http", Host: "x.ai"}))(t); (via == nil) != slices.Contains([]string{"*", ".ai"}, entry) {
			t.Errorf("%s: x.ai goes by %v", entry, via)
		}
	}
	env := parseEnv([]string{"no_proxy=" + kept, "http_proxy=theirs"})
	if env.useProxy("ours"); env["no_proxy"] != kept || env["http_proxy"] != "theirs" {
		t.Errorf("got %v", env)
	}
}

func TestTheCAIsConstrainedAndItsKeyIsInNoFile(t *testing.T) {
	p := start(t, "REQUESTS_CA_BUNDLE="+os.DevNull, "PYTHONPATH=theirs", "NODE_OPTIONS=--theirs")
	block, _ := pem.Decode(must(os.ReadFile(p.env["REQUESTS_CA_BUNDLE"]))(t))
	ca := must(x509.ParseCertificate(block.Bytes))(t)
	if !slices.Equal(ca.PermittedDNSDomains, domains) || !ca.PermittedDNSDomainsCritical || len(ca.ExcludedIPRanges) != 2 ||
		time.Until(ca.NotAfter) > certificateLife {
		t.Errorf("the CA permits %v, excludes %v and lasts until %v", ca.PermittedDNSDomains, ca.ExcludedIPRanges, ca.NotAfter)
	}
	if n := strings.Count(string(must(os.ReadFile(p.env["SSL_CERT_FILE"]))(t)), "BEGIN CERTIFICATE"); n < 50 {
		t.Errorf("the program trusts only %d CAs", n)
	}
	if !strings.HasSuffix(p.env["PYTHONPATH"], "theirs") || !strings.HasSuffix(p.env["NODE_OPTIONS"], " --theirs") || p.env["CURL_CA_BUNDLE"] != "" {
		t.Errorf("the environment is %v", p.env)
	}
	for _, path := range must(filepath.Glob(filepath.Join(filepath.Dir(p.env["SSL_CERT_FILE"]), "*.*")))(t) {
		if content := string(must(os.ReadFile(path))(t)); strings.Contains(content, "PRIVATE KEY") || strings.Contains(content, "real-key") {
			t.Errorf("%s holds a key", path)
		}
	}
}

func TestADirectoryOfCAsAddsToTheSystems(t *testing.T) {
	dir := t.TempDir()
	must(0, os.WriteFile(filepath.Join(dir, "0123abcd.0"), []byte("the company's"), 0o600))(t)
	roots := string(environment{"SSL_CERT_DIR": dir}.defaultRoots())
	if !strings.Contains(roots, "the company's") || !strings.Contains(roots, string(environment{}.defaultRoots())) {
		t.Errorf("the program trusts %d CAs, starting with %.40q", strings.Count(roots, "BEGIN CERTIFICATE"), roots)
	}
}
