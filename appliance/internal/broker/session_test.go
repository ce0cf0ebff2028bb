package broker

import (
	"bytes"
	"fmt"
	"io"
	"net"
	"net/http"
	"runtime/pprof"
	"strings"
	"testing"
	"time"
	"unicode"
	"unicode/utf8"

	"github.com/ingle-sh/ingle/appliance/api"
)

// streamForever sends a first line and keeps the response open.
func streamForever(w http.ResponseWriter, req *http.Request) {
	fmt.Fprint(w, "first\n")
	w.(http.Flusher).Flush()
	<-req.Context().Done()
}

func openStream(t *testing.T, client *http.Client, url string, header ...string) io.Reader {
	t.Helper()
	res := must(client.Do(request(http.MethodGet, url, nil, header...))) //nolint:bodyclose // closed by the cleanup
	t.Cleanup(func() { hangUp(res.Body) })
	expect(t, res.Body, "first\n")
	return res.Body
}

func (r *rig) openTunnel(host string) net.Conn {
	r.t.Helper()
	conn := r.connect(host, 22)
	fmt.Fprint(conn, "ping")
	expect(r.t, conn, "ping")
	return conn
}

func TestUpdateHoldsOnAKeptAliveConnection(t *testing.T) {
	eachProtocol(t, func(t *testing.T, protocol string) {
		r := newRig(t, withSecret(allow(readOnly), "first-value"))
		seen := make(chan string, 1)
		r.serveWeb(func(_ http.ResponseWriter, req *http.Request) { seen <- req.Header.Get("Authorization") })
		client := r.client(protocol)
		for _, step := range []struct {
			grants Grants
			want   string
		}{
			{withSecret(allow(readOnly), "first-value"), "first-value"},
			{withSecret(allow(readOnly), "second-value"), "second-value"},
		} {
			r.session.Update(step.grants)
			get(t, client, "https://api.test/allowed", bearer).check(t, "")
			if got := <-seen; got != "Bearer "+step.want {
				t.Errorf("the upstream got %q, want %q", got, step.want)
			}
		}
		r.session.Update(allow(readOnly))
		get(t, client, "https://api.test/allowed", bearer).checkRefused(t, http.StatusForbidden, api.CauseSecret, "detached or deleted")
		r.session.Update(withSecret(Grants{}, realValue))
		get(t, client, "https://api.test/allowed", bearer).checkRefused(t, http.StatusForbidden, api.CauseRule, "no egress rule")

		r.session.Close()
		if connections := r.logged(api.NetworkConnection); len(connections) != 1 || r.dials() != 1 {
			t.Errorf("used %d guest and %d upstream connections, want one of each", len(connections), r.dials())
		}
	})
}

func TestUpdateCutsOnlyTheTunnelsItAffects(t *testing.T) {
	kept := api.EgressRule{Host: "kept.test", Ports: []int{22}}
	for reason, grants := range map[string]Grants{
		"no egress rule":        allow(kept),
		"allow only HTTP":       allow(kept, api.EgressRule{Host: "api.test", Ports: []int{22}, Methods: []string{"GET"}}),
		"of egress policy main": denying(allow(anyUse), api.EgressRule{Host: "api.test"}),
	} {
		r := newRig(t, allow(anyUse))
		r.serveTCP(22, echoBytes)
		cut, other := r.openTunnel("api.test"), r.openTunnel("kept.test")
		r.session.Update(grants)

		checkBroken(t, cut)
		if e := r.event(api.NetworkConnection, api.VerdictDenied, reason); e.Host != "api.test" || e.BytesSent != 4 {
			t.Errorf("logged %+v", e)
		}
		fmt.Fprint(other, "still")
		expect(t, other, "still")
	}
}

func TestANewSecretCutsTheTLSThatItNeedsRead(t *testing.T) {
	r := newRig(t, allow(anyUse))
	r.serveWeb(streamForever)
	r.serveTCP(22, echoBytes)
	body, ssh := openStream(t, r.client("h2"), "https://api.test"), r.openTunnel("api.test")
	r.session.Update(withSecret(allow(anyUse), realValue))
	checkBroken(t, body)
	r.event(api.NetworkConnection, api.VerdictDenied, "a secret is now bound")
	fmt.Fprint(ssh, "still")
	expect(t, ssh, "still")
}

func TestDenyingANetworkCutsTheNamesInIt(t *testing.T) {
	eachProtocol(t, func(t *testing.T, protocol string) {
		r := newRig(t, withSecret(allow(anyUse), realValue))
		r.serveWeb(streamForever, protocol)
		r.serveTCP(22, echoBytes)
		client := r.client(protocol)
		body, ssh := openStream(t, client, "https://api.test"), r.openTunnel("git.test")
		r.session.Update(denying(withSecret(allow(anyUse), realValue), api.EgressRule{CIDR: "192.0.2.0/28"}))
		checkBroken(t, body)
		checkBroken(t, ssh)
		r.event(api.NetworkConnection, api.VerdictDenied, "the address of git.test")
		r.event(api.NetworkRequest, api.VerdictDenied, "the address of api.test")
		get(t, client, "https://api.test").checkRefused(t, http.StatusForbidden, api.CauseDeny, "192.0.2.0/28")
	})
}

func TestUpdateCutsAResponseInProgress(t *testing.T) {
	eachProtocol(t, func(t *testing.T, protocol string) {
		for reason, grants := range map[string]Grants{"no egress rule": {}, "no longer bound": allow(readOnly)} {
			r := newRig(t, withSecret(allow(readOnly), realValue))
			r.serveWeb(streamForever)
			body := openStream(t, r.client(protocol), "https://api.test/allowed", bearer)
			r.session.Update(grants)
			checkBroken(t, body)
			r.event(api.NetworkRequest, api.VerdictDenied, reason)
		}
	})
}

func TestCloseEndsAndLogsEverything(t *testing.T) {
	r := newRig(t, withSecret(allow(anyUse), realValue))
	r.serveTCP(22, echoBytes)
	r.serveWeb(streamForever)
	open := []io.Reader{
		r.connect("silent.test", 443),
		r.openTunnel("git.test"),
		openStream(t, r.client("h2"), "https://api.test", bearer),
		openStream(t, r.client("http/1.1"), "http://api.test"),
	}
	r.session.Close()

	if connections, requests := r.logged(api.NetworkConnection), r.logged(api.NetworkRequest); len(connections) != 4 || len(requests) != 2 {
		t.Errorf("logged %+v and %+v", connections, requests)
	}
	for _, stream := range open {
		checkBroken(t, stream)
	}
	if r.tcp.Close() == nil || r.dns.Close() == nil {
		t.Error("a listener was still open")
	}
	// A goroutine takes a moment to go after it reports that it is done.
	for deadline := time.Now().Add(patience); ; time.Sleep(time.Millisecond) {
		var stacks bytes.Buffer
		if err := pprof.Lookup("goroutine").WriteTo(&stacks, 1); err != nil {
			t.Fatal(err)
		}
		if text := stacks.String(); !strings.Contains(text, "broker.(*Session)") && !strings.Contains(text, "broker.(*connection)") && !strings.Contains(text, "broker.(*socket)") {
			break
		} else if time.Now().After(deadline) {
			t.Fatalf("goroutines are left:\n%s", text)
		}
	}
}

func TestWhatStaysOpenIsLoggedEarly(t *testing.T) {
	r := newRig(t, allow(anyUse), func(b *Broker, _ *Guest) { b.limits.lingering = 10 * time.Millisecond })
	r.serveTCP(22, echoBytes)
	r.openTunnel("git.test")
	early := r.event(api.NetworkConnection, api.VerdictAllowed, "")
	r.session.Close()
	events := r.logged(api.NetworkConnection)
	if len(events) != 2 || early.DurationMS != 0 || events[1].BytesSent != 4 || events[1].DurationMS == 0 || !events[1].Time.Equal(early.Time) {
		t.Errorf("logged %+v", events)
	}
}

func TestSessionsShareNoUpstreamConnection(t *testing.T) {
	r := newRig(t, allow(readOnly))
	r.serveWeb(sayOK)
	get(t, r.client("h2"), "https://api.test/allowed").check(t, "ok")
	get(t, r.client("http/1.1"), "https://api.test/allowed").check(t, "ok")
	first := r.session
	defer first.Close()
	r.attach(allow(readOnly))
	get(t, r.client("h2"), "https://api.test/allowed").check(t, "ok")
	if r.dials() != 2 {
		t.Errorf("dialled %d times, want once for each session", r.dials())
	}
}

func TestStalledHandshakesTimeOut(t *testing.T) {
	for name, tc := range map[string]struct {
		port uint16
		sent string
	}{
		"nothing":          {443, ""},
		"part of a hello":  {443, "\x16\x03\x01"},
		"only a hello":     {443, string(helloFor("api.test"))},
		"part of a header": {80, "GET /allowed HTTP/1.1\r\n"},
	} {
		r := newRig(t, allow(readOnly), func(b *Broker, _ *Guest) { b.limits.handshake = 200 * time.Millisecond })
		conn := r.connect("api.test", tc.port)
		fmt.Fprint(conn, tc.sent)
		if _, err := io.ReadAll(conn); strings.Contains(fmt.Sprint(err), "timeout") {
			t.Errorf("%s: the connection stayed open", name)
		}
		r.checkNothingLeft()
	}
}

func FuzzPrintable(f *testing.F) {
	f.Add("plain")
	f.Add("\x1b[2J\xff\u202e\n")
	f.Add(strings.Repeat("é", 20))
	f.Fuzz(func(t *testing.T, text string) {
		if got := printable(text, 16); len(got) > 16 || !utf8.ValidString(got) || strings.ContainsFunc(got, unicode.IsControl) {
			t.Errorf("got %q", got)
		}
	})
}
