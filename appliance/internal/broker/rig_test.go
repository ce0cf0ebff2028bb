package broker

import (
	"context"
	"crypto/tls"
	"crypto/x509"
	"errors"
	"fmt"
	"io"
	"log"
	"net"
	"net/http"
	"net/http/httptest"
	"net/netip"
	"slices"
	"strconv"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/miekg/dns"

	"github.com/ingle-sh/ingle/appliance/api"
	"github.com/ingle-sh/ingle/appliance/internal/egress"
	"github.com/ingle-sh/ingle/appliance/internal/secret"
)

const (
	patience  = 20 * time.Second
	realValue = "sk-real/Value+0123456789"
	standIn   = secret.StandInPrefix + "abcdefghijklmnopqrstuvwxyz"
)

// upstreamAddr is what every name resolves to. It is never really dialled.
var upstreamAddr = netip.MustParseAddr("192.0.2.10")

func must[T any](v T, err error) T {
	if err != nil {
		panic(err)
	}
	return v
}

// rig is a session between a pretend guest and upstreams on loopback. Its
// resolver and dialer record, and reach only servers that the test started.
type rig struct {
	t          *testing.T
	broker     *Broker
	session    *Session
	upstreamCA *CA
	tcp        *guestListener
	dns        net.PacketConn

	mu       sync.Mutex
	servers  map[uint16]string // by the port that the broker asks for
	resolved []string
	dialled  []netip.AddrPort
	events   []api.NetworkEvent
}

// option adjusts a rig before its guest is attached.
type option func(*Broker, *Guest)

func newRig(t *testing.T, grants Grants, options ...option) *rig {
	t.Helper()
	r := &rig{t: t, upstreamCA: must(NewCA()), servers: map[uint16]string{}}
	r.broker = must(New(Config{
		CA:      must(NewCA()),
		Guard:   must(egress.NewGuard([]string{"192.0.2.0/24"}, nil)),
		Roots:   poolOf(r.upstreamCA),
		Resolve: r.resolve,
		Dial:    r.dial,
	}))
	// Only tests of these limits should meet them on a busy machine.
	r.broker.limits.lingering, r.broker.limits.silence, r.broker.limits.glance = time.Hour, patience, patience
	r.attach(grants, options...)
	return r
}

func (r *rig) attach(grants Grants, options ...option) {
	r.tcp = &guestListener{Listener: must(net.Listen("tcp", "127.0.0.1:0")), dests: make(chan netip.AddrPort, 1024), patience: patience}
	r.dns = must(net.ListenPacket("udp", "127.0.0.1:0"))
	guest := Guest{TCP: r.tcp, DNS: r.dns, Grants: grants, Record: func(e api.NetworkEvent) {
		r.mu.Lock()
		defer r.mu.Unlock()
		r.events = append(r.events, e)
	}}
	for _, adjust := range options {
		adjust(r.broker, &guest)
	}
	r.session = r.broker.Attach(guest)
	r.t.Cleanup(r.session.Close)
}

func poolOf(ca *CA) *x509.CertPool {
	pool := x509.NewCertPool()
	pool.AppendCertsFromPEM(ca.CertPEM())
	return pool
}

func allow(rules ...api.EgressRule) Grants {
	return Grants{Access: egress.Access{Rules: compile(api.EgressRules{Allow: rules})}}
}

func compile(rules api.EgressRules) egress.Rules {
	return must(egress.Compile("", rules, egress.Origin{From: api.RuleFromPolicy, PolicyID: "policy", PolicyName: "main"}))
}

func denying(g Grants, rules ...api.EgressRule) Grants {
	g.Access.Rules = g.Access.Rules.With(compile(api.EgressRules{Deny: rules}))
	return g
}

var (
	anyUse   = api.EgressRule{Host: "*.test", Ports: []int{80, 443, 22, 8443}}
	readOnly = api.EgressRule{Host: "api.test", Methods: []string{"GET"}, PathPrefixes: []string{"/allowed"}}
)

// withSecret binds a bearer secret for api.test.
func withSecret(g Grants, value api.SecretValue) Grants {
	return withSpec(g, api.SecretSpec{Hosts: []string{"api.test"}}, value)
}

func withSpec(g Grants, spec api.SecretSpec, value api.SecretValue) Grants {
	spec.Name, spec.Auth = "token", &api.SecretAuth{Type: api.AuthBearer}
	g.Secrets = append(g.Secrets, must(secret.NewGrant(secret.Holder{ID: "secret", Variable: "TOKEN", StandIn: standIn}, spec, value)))
	return g
}

func (r *rig) resolve(_ context.Context, host string) ([]netip.Addr, error) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.resolved = append(r.resolved, host)
	return []netip.Addr{upstreamAddr}, nil
}

func (r *rig) dial(ctx context.Context, dest netip.AddrPort) (net.Conn, error) {
	r.mu.Lock()
	r.dialled = append(r.dialled, dest)
	server, ok := r.servers[dest.Port()]
	r.mu.Unlock()
	if !ok || dest.Addr() != upstreamAddr {
		return nil, errors.New("nothing listens there")
	}
	return new(net.Dialer).DialContext(ctx, "tcp", server)
}

func (r *rig) dials() int {
	r.mu.Lock()
	defer r.mu.Unlock()
	return len(r.dialled)
}

func (r *rig) checkNothingLeft() {
	r.t.Helper()
	r.mu.Lock()
	defer r.mu.Unlock()
	if len(r.resolved)+len(r.dialled) > 0 {
		r.t.Errorf("resolved %v and dialled %v", r.resolved, r.dialled)
	}
}

func (r *rig) route(port uint16, l net.Listener) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.servers[port] = l.Addr().String()
}

// serveWeb starts a plain upstream on port 80, and a TLS one on 443 and 8443
// that offers protocols, or HTTP/2 and HTTP/1.1 if there are none.
func (r *rig) serveWeb(handler http.HandlerFunc, protocols ...string) {
	plain, secure := httptest.NewUnstartedServer(handler), httptest.NewUnstartedServer(handler)
	plain.Config.Protocols = new(http.Protocols)
	plain.Config.Protocols.SetHTTP1(true)
	plain.Config.Protocols.SetUnencryptedHTTP2(true)
	plain.Start()
	if len(protocols) == 0 {
		protocols = []string{"h2", "http/1.1"}
	}
	secure.EnableHTTP2 = true
	secure.Config.ErrorLog = log.New(io.Discard, "", 0)
	secure.TLS = &tls.Config{
		NextProtos: protocols,
		// This one is for clients that name no server.
		Certificates:   []tls.Certificate{*must(r.upstreamCA.leaf(upstreamAddr.String()))},
		GetCertificate: func(h *tls.ClientHelloInfo) (*tls.Certificate, error) { return r.upstreamCA.leaf(h.ServerName) },
	}
	secure.StartTLS()
	r.route(80, plain.Listener)
	r.route(443, secure.Listener)
	r.route(8443, secure.Listener)
	r.t.Cleanup(func() {
		r.session.Close()
		plain.Close()
		secure.Close()
	})
}

func (r *rig) serveTCP(port uint16, handle func(*net.TCPConn)) {
	l := must(net.Listen("tcp", "127.0.0.1:0"))
	r.t.Cleanup(func() { hangUp(l) })
	r.route(port, l)
	go func() {
		for {
			conn, err := l.Accept()
			if err != nil {
				return
			}
			go func() {
				defer conn.Close()
				handle(conn.(*net.TCPConn))
			}()
		}
	}()
}

func echoBytes(c *net.TCPConn) { _, _ = io.Copy(c, c) }

func sayOK(w http.ResponseWriter, _ *http.Request) { fmt.Fprint(w, "ok") }

// guestListener reports the address that the guest meant to dial as the local
// address of each connection, as TPROXY does.
type guestListener struct {
	net.Listener
	dialing sync.Mutex // keeps dests in the order of the accept queue
	dests   chan netip.AddrPort
	// patience is the life of each connection.
	patience time.Duration
}

type redirected struct {
	*net.TCPConn
	dest netip.AddrPort
}

func (c redirected) LocalAddr() net.Addr { return net.TCPAddrFromAddrPort(c.dest) }

func (l *guestListener) Accept() (net.Conn, error) {
	conn, err := l.Listener.Accept()
	if err != nil {
		return nil, err
	}
	return redirected{conn.(*net.TCPConn), <-l.dests}, nil
}

func (l *guestListener) dial(dest netip.AddrPort) (*net.TCPConn, error) {
	l.dialing.Lock()
	defer l.dialing.Unlock()
	l.dests <- dest
	conn, err := net.DialTCP("tcp", nil, l.Addr().(*net.TCPAddr))
	if err != nil {
		return nil, err
	}
	return conn, conn.SetDeadline(time.Now().Add(l.patience))
}

func (r *rig) query(name string, qtype uint16) *dns.Msg {
	client := dns.Client{Timeout: patience}
	reply, _, err := client.Exchange(new(dns.Msg).SetQuestion(dns.Fqdn(name), qtype), r.dns.LocalAddr().String())
	return must(reply, err)
}

// lookup returns the zero address if the name has none.
func (r *rig) lookup(name string) netip.Addr {
	if addr, err := netip.ParseAddr(name); err == nil {
		return addr
	}
	for _, answer := range r.query(name, dns.TypeA).Answer {
		return netip.MustParseAddr(answer.(*dns.A).A.String())
	}
	return netip.Addr{}
}

func (r *rig) connect(host string, port uint16) *net.TCPConn {
	conn := must(r.tcp.dial(netip.AddrPortFrom(r.lookup(host), port)))
	r.t.Cleanup(func() { hangUp(conn) })
	return conn
}

// checkReset checks that a connection to dest is reset, which can come soon
// enough to fail the dial.
func (r *rig) checkReset(dest netip.AddrPort) {
	r.t.Helper()
	conn, err := r.tcp.dial(dest)
	if err == nil {
		defer conn.Close()
		_, err = conn.Read(make([]byte, 1))
	}
	if !strings.Contains(fmt.Sprint(err), "reset") {
		r.t.Errorf("a connection to %v got %v, want a reset", dest, err)
	}
}

func (r *rig) guestTLS(serverName string) *tls.Config {
	roots := poolOf(r.broker.cfg.CA)
	roots.AppendCertsFromPEM(r.upstreamCA.CertPEM())
	return &tls.Config{RootCAs: roots, ServerName: serverName}
}

func (r *rig) guestDial(address string) (net.Conn, error) {
	host, port, _ := strings.Cut(address, ":")
	return r.tcp.dial(netip.AddrPortFrom(r.lookup(host), uint16(must(strconv.Atoi(port)))))
}

// client returns a guest's HTTP client, which follows no redirect and decodes
// nothing. It speaks HTTP/2 over TLS if protocol is "h2".
func (r *rig) client(protocol string) *http.Client {
	transport := &http.Transport{
		DialContext: func(_ context.Context, _, address string) (net.Conn, error) {
			return r.guestDial(address)
		},
		TLSClientConfig:       r.guestTLS(""),
		ForceAttemptHTTP2:     protocol == "h2",
		DisableCompression:    true,
		ExpectContinueTimeout: patience,
	}
	r.t.Cleanup(transport.CloseIdleConnections)
	return &http.Client{
		Transport: transport, Timeout: patience,
		CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse },
	}
}

// eachProtocol runs a test with HTTP/1.1 and with HTTP/2.
func eachProtocol(t *testing.T, test func(t *testing.T, protocol string)) {
	for name, protocol := range map[string]string{"http1": "http/1.1", "http2": "h2"} {
		t.Run(name, func(t *testing.T) { test(t, protocol) })
	}
}

// request makes a request whose header is given as "Name: value" lines.
func request(method, url string, body io.Reader, header ...string) *http.Request {
	req := must(http.NewRequest(method, url, body))
	for _, line := range header {
		name, value, _ := strings.Cut(line, ": ")
		req.Header.Add(name, value)
	}
	req.Host = req.Header.Get("Host")
	return req
}

const bearer = "Authorization: Bearer " + standIn

// reply is a response that has been read to its end.
type reply struct {
	*http.Response
	body string
}

func fetch(t *testing.T, client *http.Client, req *http.Request) reply {
	t.Helper()
	res, err := client.Do(req)
	if err != nil {
		t.Fatal(err)
	}
	defer res.Body.Close()
	return reply{res, string(must(io.ReadAll(res.Body)))}
}

func get(t *testing.T, client *http.Client, url string, header ...string) reply {
	t.Helper()
	return fetch(t, client, request(http.MethodGet, url, nil, header...))
}

func (p reply) check(t *testing.T, body string) {
	t.Helper()
	if p.StatusCode != http.StatusOK || p.body != body {
		t.Errorf("got %d %.300q, want 200 %.300q", p.StatusCode, p.body, body)
	}
}

func (p reply) checkRefused(t *testing.T, status int, cause, text string) {
	t.Helper()
	if got := p.Header.Get(HeaderRefusal); p.StatusCode != status || got != cause || !strings.Contains(p.body+p.Header.Get(HeaderReason), text) {
		t.Errorf("got %d (%s) %q, want %d (%s) with %q", p.StatusCode, got, p.body, status, cause, text)
	}
}

func expect(t *testing.T, from io.Reader, want string) {
	t.Helper()
	got := make([]byte, len(want))
	if _, err := io.ReadFull(from, got); err != nil || string(got) != want {
		t.Fatalf("read %q, %v; want %q", got, err, want)
	}
}

func checkBroken(t *testing.T, from io.Reader) {
	t.Helper()
	rest, err := io.ReadAll(from)
	if timeout, ok := errors.AsType[net.Error](err); err == nil || ok && timeout.Timeout() {
		t.Errorf("read %q, %v; want the stream to break", rest, err)
	}
}

func (r *rig) logged(kind string) []api.NetworkEvent {
	r.mu.Lock()
	defer r.mu.Unlock()
	return slices.DeleteFunc(slices.Clone(r.events), func(e api.NetworkEvent) bool { return e.Kind != kind })
}

// event waits for the first event with a kind, a verdict and a part of a reason.
func (r *rig) event(kind, verdict, reason string) api.NetworkEvent {
	r.t.Helper()
	for deadline := time.Now().Add(patience); time.Now().Before(deadline); time.Sleep(time.Millisecond) {
		for _, e := range r.logged(kind) {
			if e.Verdict == verdict && strings.Contains(e.Reason, reason) {
				return e
			}
		}
	}
	r.t.Fatalf("no %s event is %s with %q among %+v", kind, verdict, reason, r.logged(kind))
	return api.NetworkEvent{}
}
