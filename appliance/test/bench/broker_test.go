package bench

import (
	"context"
	"crypto/rand"
	"crypto/tls"
	"crypto/x509"
	"errors"
	"fmt"
	"io"
	"log"
	"net"
	"net/http"
	"os"
	"strings"
	"testing"

	"github.com/ingle-sh/ingle/appliance/api"
	"github.com/ingle-sh/ingle/appliance/internal/network"
	"github.com/ingle-sh/ingle/appliance/test/harness"
	"github.com/ingle-sh/ingle/guest/protocol"
)

const (
	upstreamPort = 8443
	answerBytes  = 1 << 10
	bulkBytes    = 1 << 30
)

// course is an upstream, the proxies before it, and a native client that has the place of a guest.
type course struct {
	client *network.Namespace
	roots  *x509.CertPool
	// header carries the stand-in. Each proxy must replace it.
	header string
}

func newCourse(t *testing.T) course {
	listener, value := harness.Listen(t, upstreamPort), rand.Text()
	creds := newCredentials(t, listener.Addr().(*net.TCPAddr).IP)
	upstream := &http.Server{Handler: answers("Bearer " + value), ErrorLog: log.New(io.Discard, "", 0)}
	go func() {
		_ = upstream.Serve(tls.NewListener(listener, &tls.Config{Certificates: []tls.Certificate{creds.Certificate}}))
	}()

	r := newRig(t, "--upstream-ca-file", creds.certFile, "--max-requests-per-second", "0")
	secret := must(r.c.CreateSecret(t.Context(), api.SecretCreate{
		SecretSpec: api.SecretSpec{Name: "token", Hosts: []string{harness.Service}, Auth: &api.SecretAuth{Type: "bearer"}}, Value: api.SecretValue(value),
	}))(t)
	id := r.Sandbox(t, api.SandboxSpec{Secrets: map[string]string{"TOKEN": secret.ID}, Egress: &api.EgressRules{Allow: []api.EgressRule{
		{Host: harness.Service, Ports: []int{upstreamPort}}, {Host: harness.Other, Ports: []int{upstreamPort}},
	}}}).ID
	c := course{client: must(network.NewEmpty())(t), roots: x509.NewCertPool(), header: "Bearer " + r.Sh(t, id, "echo $TOKEN")}
	t.Cleanup(func() { check(t, c.client.Close()) })
	c.roots.AppendCertsFromPEM([]byte(r.Sh(t, id, "cat /etc/ingle/ca.pem")))

	joinSandbox(t, c.client, harness.VMMProcesses(t, id)[0])
	link(t, c.client, os.Getpid(), "proxies", toProxies)
	startNginx(t, creds, listener.Addr().String(), "Bearer "+value)
	startMitmproxy(t, creds, listener.Addr().String(), "Bearer "+value)
	return c
}

func answers(header string) http.HandlerFunc {
	block := []byte(strings.Repeat("an answer. ", 1<<17))[:1<<20]
	return func(w http.ResponseWriter, r *http.Request) {
		switch {
		case r.URL.Path == "/bulk":
			w.Header().Set("Content-Length", fmt.Sprint(bulkBytes))
			for range bulkBytes / len(block) {
				_, _ = w.Write(block) // the client counts what it gets
			}
		case r.Header.Get("Authorization") == header:
			_, _ = w.Write(block[:answerBytes])
		default:
			w.WriteHeader(http.StatusUnauthorized)
		}
	}
}

func (c course) dial(ctx context.Context, network, address string) (conn net.Conn, err error) {
	err = c.client.Do(func() (err error) {
		conn, err = new(net.Dialer).DialContext(ctx, network, address)
		return err
	})
	return conn, err
}

// broker returns the address at which the broker answers for a host.
func (c course) broker(t *testing.T, host string) string {
	resolver := net.Resolver{PreferGo: true, Dial: func(ctx context.Context, _, _ string) (net.Conn, error) {
		return c.dial(ctx, "udp4", protocol.GatewayIP+":53")
	}}
	return fmt.Sprintf("%s:%d", must(resolver.LookupNetIP(t.Context(), "ip4", host+"."))(t)[0], upstreamPort)
}

// load is some requests, each after the last.
type load struct {
	host, path   string
	count, bytes int
	// connectEach makes a connection for each.
	connectEach bool
}

// through returns a side that gives the milliseconds of each request of a load.
func (c course) through(t *testing.T, address string, l load) func() float64 {
	transport := &http.Transport{
		DialContext: func(ctx context.Context, _, _ string) (net.Conn, error) { return c.dial(ctx, "tcp4", address) },
		// Not every proxy has the post-quantum exchange that Go prefers.
		TLSClientConfig:   &tls.Config{RootCAs: c.roots, CurvePreferences: []tls.CurveID{tls.X25519}},
		DisableKeepAlives: l.connectEach, DisableCompression: true,
	}
	buffer := make([]byte, 256<<10)
	get := func() {
		req := must(http.NewRequestWithContext(t.Context(), http.MethodGet, fmt.Sprintf("https://%s:%d%s", l.host, upstreamPort, l.path), nil))(t)
		req.Header.Set("Authorization", c.header)
		resp, err := transport.RoundTrip(req)
		check(t, err)
		n, err := io.CopyBuffer(struct{ io.Writer }{io.Discard}, resp.Body, buffer)
		if check(t, errors.Join(err, resp.Body.Close())); resp.StatusCode != http.StatusOK || n != int64(l.bytes) {
			t.Fatalf("%s gave %s and %d bytes: %.300s", address, resp.Status, n, buffer)
		}
	}
	return func() float64 {
		defer transport.CloseIdleConnections()
		return timed(t, func() {
			for range l.count {
				get()
			}
		}) / float64(l.count)
	}
}

// These loads last long enough to pay for the writing of their logs.
func TestHostBrokerKeptAlive(t *testing.T) { requests(t, "kept_alive", load{count: 4000}) }
func TestHostBrokerNewConnection(t *testing.T) {
	requests(t, "new_connection", load{count: 500, connectEach: true})
}

func requests(t *testing.T, variant string, l load) {
	c := newCourse(t)
	l.host, l.path, l.bytes = harness.Service, "/", answerBytes
	short := l
	short.count /= 10
	samples := interleave(*runs, c.through(t, c.broker(t, l.host), l), c.through(t, nginxHTTPS, l), c.through(t, mitmproxy.String(), short))
	row("broker_nginx", variant, 1.5).report(t, samples[0], samples[1])
	row("broker_mitmproxy", variant, 0.1).report(t, samples[0], samples[2])
}

func TestHostTunnel(t *testing.T) {
	c, l := newCourse(t), load{host: harness.Other, path: "/bulk", count: 1, bytes: bulkBytes}
	row("tunnel", "", 1.15).compare(t, c.through(t, c.broker(t, l.host), l), c.through(t, nginxStream, l))
}
