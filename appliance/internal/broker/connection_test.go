package broker

import (
	"bufio"
	"context"
	"crypto/tls"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/netip"
	"strings"
	"testing"
	"testing/iotest"
	"time"

	"github.com/ingle-sh/ingle/appliance/api"
)

func impatient(b *Broker, _ *Guest) {
	b.limits.silence, b.limits.glance = 20*time.Millisecond, 20*time.Millisecond
}

func resolvingTo(addrs ...string) option {
	return func(b *Broker, _ *Guest) {
		b.cfg.Resolve = func(context.Context, string) (parsed []netip.Addr, _ error) {
			for _, addr := range addrs {
				parsed = append(parsed, netip.MustParseAddr(addr))
			}
			return parsed, nil
		}
	}
}

// rawRequest sends text as it is, and reads one response.
func rawRequest(t *testing.T, conn net.Conn, text string) reply {
	t.Helper()
	fmt.Fprint(conn, text)
	res, err := http.ReadResponse(bufio.NewReader(conn), nil)
	if err != nil {
		t.Fatalf("%q: %v", text, err)
	}
	defer res.Body.Close()
	return reply{res, string(must(io.ReadAll(res.Body)))}
}

func TestTunnelCarriesAnyProtocolAndHalfCloses(t *testing.T) {
	for _, port := range []uint16{22, 80, 443} {
		t.Run(fmt.Sprint(port), func(t *testing.T) {
			r := newRig(t, allow(anyUse), impatient)
			r.serveTCP(port, func(c *net.TCPConn) {
				fmt.Fprint(c, "hello\n")
				all, _ := io.ReadAll(c)
				fmt.Fprintf(c, "got %s", all)
			})
			conn := r.connect("git.test", port)
			expect(t, conn, "hello\n")
			fmt.Fprint(conn, "abc")
			if err := conn.CloseWrite(); err != nil {
				t.Fatal(err)
			}
			if rest, err := io.ReadAll(conn); err != nil || string(rest) != "got abc" {
				t.Errorf("got %q, %v", rest, err)
			}
			e := r.event(api.NetworkConnection, api.VerdictAllowed, "")
			if e.Host != "git.test" || e.Port != int(port) || e.PolicyID != "policy" || e.BytesSent != 3 || e.BytesReceived != 13 || e.DurationMS == 0 ||
				e.LatencyMS == 0 || e.Address != upstreamAddr.String() || e.Rule.Host != "*.test" {
				t.Errorf("logged %+v", e)
			}
		})
	}
}

func TestTunnelPassesOnAReset(t *testing.T) {
	r := newRig(t, allow(anyUse))
	r.serveTCP(22, func(c *net.TCPConn) {
		_, _ = c.Read(make([]byte, 1))
		_ = c.SetLinger(0)
	})
	conn := r.connect("git.test", 22)
	fmt.Fprint(conn, "x")
	checkBroken(t, conn)
}

func TestTLSIsTerminatedOnlyWhereItMustBe(t *testing.T) {
	r := newRig(t, withSecret(allow(anyUse, api.EgressRule{Host: "ruled.example", Methods: []string{"GET"}}), realValue))
	r.serveWeb(sayOK)
	for url, issuer := range map[string]*CA{
		"https://other.test":      r.upstreamCA,
		"https://other.test:8443": r.upstreamCA,
		"https://api.test":        r.broker.cfg.CA,
		"https://api.test:8443":   r.broker.cfg.CA,
		"https://ruled.example":   r.broker.cfg.CA,
	} {
		got := get(t, r.client("h2"), url)
		got.check(t, "ok")
		if err := got.TLS.PeerCertificates[0].CheckSignatureFrom(issuer.cert); err != nil {
			t.Errorf("%s has the wrong issuer: %v", url, err)
		}
	}
}

func TestOtherProtocolsPassBesideASecretButNotUnderAnHTTPRule(t *testing.T) {
	const banner = "SSH-2.0-client 1.0\r\n"
	r := newRig(t, withSecret(allow(anyUse), realValue))
	r.serveTCP(22, echoBytes)
	conn := r.connect("api.test", 22)
	fmt.Fprint(conn, banner)
	expect(t, conn, banner)

	r = newRig(t, allow(readOnly))
	conn = r.connect("api.test", 443)
	fmt.Fprint(conn, banner)
	expect(t, conn, "SSH-2.0-ingle")
	r.event(api.NetworkConnection, api.VerdictDenied, `allow only HTTP; for another protocol, add { host = "api.test", ports = [443] }`)
	r.session.Update(denying(allow(anyUse), api.EgressRule{Host: "api.test", Methods: []string{"PUT"}}))
	conn = r.connect("api.test", 22)
	fmt.Fprint(conn, "anything else")
	checkBroken(t, conn)
	r.event(api.NetworkConnection, api.VerdictDenied, "give the deny rules for it in egress policy main the ports")
	r.checkNothingLeft()
}

func TestAnAddressNeedsACIDRRule(t *testing.T) {
	const url = "https://192.0.2.10"
	r := newRig(t, allow(anyUse, api.EgressRule{Host: "*", AnyPort: true}))
	client := r.client("h2")
	get(t, client, url).checkRefused(t, http.StatusForbidden, api.CauseRule, `add { cidr = "192.0.2.10/32" }`)
	r.checkNothingLeft()

	r.serveWeb(sayOK)
	for issuer, rule := range map[*CA]api.EgressRule{r.upstreamCA: {CIDR: "192.0.2.0/24"}, r.broker.cfg.CA: {URL: url + "/v1"}} {
		r.session.Update(allow(rule))
		got := get(t, r.client("h2"), url+"/v1")
		got.check(t, "ok")
		if err := got.TLS.PeerCertificates[0].CheckSignatureFrom(issuer.cert); err != nil {
			t.Errorf("%s has the wrong issuer: %v", rule, err)
		}
	}
}

func TestOtherProtocolsAreNotMistaken(t *testing.T) {
	r := newRig(t, withSecret(allow(anyUse), realValue))
	r.serveTCP(22, echoBytes)
	for _, first := range []string{"GET /key\r\n", "OPTIONS * RTSP/1.0\r\n", "\x16\x00\x00\x00"} {
		conn := r.connect("api.test", 22)
		fmt.Fprint(conn, first)
		expect(t, conn, first)
	}

	r.serveWeb(sayOK, "postgresql")
	config := r.guestTLS("api.test")
	config.RootCAs, config.NextProtos = poolOf(r.upstreamCA), []string{"postgresql"}
	if err := tls.Client(r.connect("api.test", 8443), config).Handshake(); err != nil {
		t.Errorf("TLS that is not for HTTP was not passed through: %v", err)
	}
}

func TestAGuestThatOnlyListens(t *testing.T) {
	r := newRig(t, allow(anyUse))
	r.serveTCP(22, func(c *net.TCPConn) { fmt.Fprint(c, "banner") })
	conn := r.connect("git.test", 22)
	if err := conn.CloseWrite(); err != nil {
		t.Fatal(err)
	}
	expect(t, conn, "banner")
}

func TestASilentConnectionIsDialledOnceAndCanBeCut(t *testing.T) {
	r := newRig(t, allow(anyUse), impatient)
	dialled := make(chan struct{}, 2)
	r.serveTCP(22, func(c *net.TCPConn) {
		dialled <- struct{}{}
		echoBytes(c)
	})
	late, silent := r.connect("git.test", 22), r.connect("git.test", 22)
	<-dialled
	<-dialled
	fmt.Fprint(late, "late")
	expect(t, late, "late")
	r.session.Update(Grants{})
	checkBroken(t, silent)
	if r.dials() != 2 {
		t.Errorf("dialled %d times", r.dials())
	}
}

func TestAPortWithNoRuleIsRefused(t *testing.T) {
	r := newRig(t, allow(readOnly))
	const fix = `add { host = "api.test", ports = [8443] }`
	for _, scheme := range []string{"http", "https"} {
		get(t, r.client("h2"), scheme+"://api.test:8443/allowed").checkRefused(t, http.StatusForbidden, api.CauseRule, fix)
	}
	r.event(api.NetworkConnection, api.VerdictDenied, fix)
	conn := r.connect("api.test", 22)
	fmt.Fprint(conn, "anything else")
	checkBroken(t, conn)
	r.checkNothingLeft()
}

func TestServerNameMustAgree(t *testing.T) {
	for _, rule := range []api.EgressRule{anyUse, readOnly} {
		for serverName, reason := range map[string]string{"other.test": `is "other.test"`, "": "names no server"} {
			r := newRig(t, allow(rule))
			conn := tls.Client(r.connect("api.test", 443), &tls.Config{ServerName: serverName, InsecureSkipVerify: true})
			if conn.Handshake() == nil {
				t.Errorf("the handshake for %q succeeded", serverName)
			}
			r.event(api.NetworkConnection, api.VerdictDenied, reason)
			r.checkNothingLeft()
		}
	}
}

func TestWaitingDoesNotAvoidTheChecks(t *testing.T) {
	r := newRig(t, allow(anyUse), impatient)
	dialled, received := make(chan struct{}, 2), make(chan []byte, 2)
	listen := func(c *net.TCPConn) {
		dialled <- struct{}{}
		all, _ := io.ReadAll(c)
		received <- all
	}
	r.serveTCP(80, listen)
	for _, port := range []uint16{443, 8443} {
		r.serveTCP(port, listen)
		conn := r.connect("api.test", port)
		<-dialled
		if tls.Client(conn, r.guestTLS("other.test")).Handshake() == nil || len(<-received) > 0 {
			t.Errorf("the handshake on port %d reached the upstream", port)
		}
	}
	r.event(api.NetworkConnection, api.VerdictDenied, "SNI")

	conn := r.connect("api.test", 80)
	<-dialled
	rawRequest(t, conn, "GET / HTTP/1.1\r\nHost: other.test\r\n\r\n").checkRefused(t, http.StatusForbidden, api.CauseHost, "other.test")
	if all := <-received; len(all) > 0 {
		t.Errorf("the upstream got %q", all)
	}
}

func TestGuardedAddressesAreNotDialled(t *testing.T) {
	for addr, text := range map[string]string{
		"10.1.2.3":         "--allow-private api.test",
		"127.0.0.1":        "loopback",
		"::ffff:127.0.0.1": "loopback",
	} {
		for _, rule := range []api.EgressRule{anyUse, readOnly} {
			r := newRig(t, allow(rule), resolvingTo(addr))
			for _, url := range []string{"http://api.test/allowed", "https://api.test/allowed"} {
				get(t, r.client("h2"), url).checkRefused(t, http.StatusForbidden, api.CauseAddress, text)
			}
			r.event(api.NetworkRequest, api.VerdictDenied, text)
			r.checkNothingLeft()
		}
	}
}

func TestEachPermittedAddressIsTried(t *testing.T) {
	r := newRig(t, allow(anyUse), resolvingTo("10.1.2.3", "192.0.2.9", "192.0.2.10"))
	r.serveWeb(sayOK)
	get(t, r.client("h2"), "https://api.test").check(t, "ok")
	if r.dials() != 2 {
		t.Errorf("dialled %v", r.dialled)
	}
}

func TestStaticHostsReplaceTheLookupButNotTheGuard(t *testing.T) {
	r := newRig(t, allow(anyUse), func(b *Broker, _ *Guest) {
		cfg := b.cfg
		cfg.Hosts = map[string]netip.Addr{"API.test.": upstreamAddr, "inner.test": netip.MustParseAddr("10.1.2.3")}
		b.cfg = must(New(cfg)).cfg
	}, resolvingTo())
	r.serveWeb(sayOK)
	client := r.client("h2")
	get(t, client, "https://api.test").check(t, "ok")
	get(t, client, "https://inner.test").checkRefused(t, http.StatusForbidden, api.CauseAddress, "--allow-private")
	get(t, client, "https://other.test").checkRefused(t, http.StatusBadGateway, api.CauseUpstream, "cannot resolve other.test")
}

func TestNewChecksItsConfig(t *testing.T) {
	good := newRig(t, Grants{}).broker.cfg
	for name, cfg := range map[string]Config{
		"no guard":      {CA: good.CA},
		"no CA":         {Guard: good.Guard},
		"bad name":      {CA: good.CA, Guard: good.Guard, Hosts: map[string]netip.Addr{"a b": upstreamAddr}},
		"two addresses": {CA: good.CA, Guard: good.Guard, Hosts: map[string]netip.Addr{"a": upstreamAddr, "A": upstreamAddr.Next()}},
	} {
		if _, err := New(cfg); err == nil {
			t.Errorf("%s: accepted", name)
		}
	}
}

func TestAGuestThatDistrustsTheCAIsLogged(t *testing.T) {
	r := newRig(t, allow(readOnly))
	if tls.Client(r.connect("api.test", 443), &tls.Config{ServerName: "api.test", RootCAs: poolOf(r.upstreamCA)}).Handshake() == nil {
		t.Error("the handshake succeeded")
	}
	r.event(api.NetworkConnection, api.VerdictDenied, "must trust")
}

// scripted is a connection that only yields bytes.
type scripted struct {
	net.Conn
	from io.Reader
}

func (s scripted) Read(p []byte) (int, error) { return s.from.Read(p) }

func helloFor(serverName string) []byte {
	client, server := net.Pipe()
	defer server.Close()
	go func() { _ = tls.Client(client, &tls.Config{ServerName: serverName}).Handshake() }()
	hello := make([]byte, 16<<10)
	return hello[:must(server.Read(hello))]
}

func TestServerNameReadsAHelloSentByteByByte(t *testing.T) {
	s := &socket{Conn: scripted{from: iotest.OneByteReader(strings.NewReader(string(helloFor("api.test"))))}}
	if hello, err := clientHello(s); err != nil || hello.ServerName != "api.test" {
		t.Errorf("got %+v, %v", hello, err)
	}
}

func FuzzSniffingConsumesNothing(f *testing.F) {
	f.Add(string(helloFor("api.test")) + "more")
	f.Add("GET / HTTP/1.1\r\n")
	f.Fuzz(func(t *testing.T, sent string) {
		s := &socket{Conn: scripted{from: strings.NewReader(sent)}}
		if s.await() != nil {
			return
		}
		sniffed := sniff(s.ahead, 443)
		if _, err := clientHello(s); err == nil && sniffed != protocolTLS {
			t.Error("a ClientHello was not taken for TLS")
		}
		if got := string(must(io.ReadAll(s))); got != sent {
			t.Errorf("read back %q", got)
		}
	})
}
