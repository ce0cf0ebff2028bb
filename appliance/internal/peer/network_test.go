package peer

import (
	"bytes"
	"crypto/ed25519"
	"crypto/tls"
	"encoding/hex"
	"errors"
	"fmt"
	"io"
	"log"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/ingle-sh/ingle/appliance/internal/store"
)

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

func newNetwork(t *testing.T, secret byte, id string) *Network {
	n := must(New(bytes.Repeat([]byte{secret}, minSecret), id))
	n.pingEvery, n.pingTimeout = 20*time.Millisecond, 500*time.Millisecond
	t.Cleanup(n.Close)
	return n
}

// host is a network's listener. Once it is frozen it answers no ping.
type host struct {
	store.Host
	network *Network
	frozen  atomic.Bool
	pings   atomic.Int64
}

func newHost(t *testing.T, public http.HandlerFunc) *host {
	h := &host{network: newNetwork(t, 1, "b")}
	accept := h.network.Accept(h.network.Mount(public))
	server := httptest.NewUnstartedServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if r.URL.Path == pingPath {
			if h.pings.Add(1); h.frozen.Load() {
				<-r.Context().Done()
			}
		}
		accept.ServeHTTP(w, r)
	}))
	server.Listener, server.Config.ErrorLog = h.network.Listener(server.Listener), log.New(io.Discard, "", 0)
	server.Start()
	t.Cleanup(server.Close)
	h.ID, h.Name, h.Address = "b", "bee", server.Listener.Addr().String()
	return h
}

func text(resp *http.Response, err error) string {
	if err != nil {
		return err.Error()
	}
	defer resp.Body.Close()
	return string(must(io.ReadAll(resp.Body)))
}

func get(path string) *http.Request { return must(http.NewRequest(http.MethodGet, path, nil)) }

func TestOnlyHostsOfOneFleetMeetAndOnlyTheOneThatIsMeant(t *testing.T) {
	b := newHost(t, nil)
	b.network.Handle("GET /peer/v1/who", http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		fmt.Fprint(w, r.TLS.PeerCertificates[0].DNSNames, tls.VersionName(r.TLS.Version), " ", r.RemoteAddr)
	}))
	a := newNetwork(t, 1, "a")
	first := text(a.Do(&b.Host, get("/peer/v1/who")))
	if !strings.HasPrefix(first, "[a"+nameSuffix+"]TLS 1.3") {
		t.Fatalf("got %s", first)
	}
	if again := text(a.Do(&b.Host, get("/peer/v1/who"))); again != first {
		t.Errorf("the connection is not used again: %s, then %s", first, again)
	}

	other := b.Host
	other.ID = "c"
	if resp, err := a.Do(&other, get("/peer/v1/who")); !errors.Is(err, ErrUnreached) {
		t.Errorf("another host at the address: %s", text(resp, err))
	}
	stranger := newNetwork(t, 2, "a")
	if resp, err := stranger.Do(&b.Host, get("/peer/v1/who")); !errors.Is(err, ErrUnreached) {
		t.Errorf("a host of another fleet: %s", text(resp, err))
	}
	for name, certificates := range map[string][]tls.Certificate{"no certificate": nil, "another fleet's": stranger.tls.Certificates} {
		trusting := &http.Transport{TLSClientConfig: &tls.Config{RootCAs: a.tls.RootCAs, Time: always, ServerName: "b" + nameSuffix, Certificates: certificates}}
		if resp, err := trusting.RoundTrip(get("https://" + b.Address + "/peer/v1/who")); err == nil {
			t.Errorf("with %s: %s", name, text(resp, nil))
		}
	}
}

// A change of this key would part hosts of different versions.
func TestTheAuthorityIsTheSameInEveryVersion(t *testing.T) {
	own := newNetwork(t, 1, "a").tls.Certificates[0].Leaf
	key := must(hex.DecodeString("951362e55f33553618ec2a0fca35caaef222992378fbefd8c6a95f9284377774"))
	if own.Issuer.String() != "CN=Ingle fleet 1" || !ed25519.Verify(key, own.RawTBSCertificate, own.Signature) {
		t.Errorf("the certificate is from another authority, named %s", own.Issuer)
	}
}

// front returns a client's way to a host, through another that forwards all.
func front(t *testing.T, to *host) *httptest.Server {
	a := newNetwork(t, 1, "a")
	server := httptest.NewUnstartedServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		x := &Exchange{Origin: Origin{RequestID: "id", Visit: true}, Writer: w, Request: r, Inspect: func(*http.Response) error { return nil }}
		x.Keep(16)
		if err := a.Forward(&to.Host, x); err != nil {
			w.Header().Set("Connection", "close")
			http.Error(w, fmt.Sprint("failed; unreached: ", errors.Is(err, ErrUnreached)), http.StatusBadGateway)
		}
	}))
	server.Start()
	t.Cleanup(server.Close)
	return server
}

func TestAClientChoosesNothingThatAHostIsTrustedFor(t *testing.T) {
	b := newHost(t, func(w http.ResponseWriter, r *http.Request) {
		origin, forwarded := Forwarded(r.Context())
		fmt.Fprint(w, origin, forwarded, " ", r.Host, r.RequestURI, " ", r.RemoteAddr[:10], r.Header[headerClient])
	})
	b.network.Handle("/peer/v1/own", http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) { fmt.Fprint(w, "for hosts") }))
	req := get(front(t, b).URL + "/peer/v1/own?a=;%zz")
	req.Host = "name.test"
	req.Header = http.Header{headerClient: {"192.0.2.1:1"}, headerRequestID: {"mine"}, headerVisit: {"false"}, "Connection": {headerClient}}
	if got := text(http.DefaultClient.Do(req)); got != "{id true} true name.test/peer/v1/own?a=;%zz 127.0.0.1:[]" {
		t.Errorf("got %s", got)
	}
}

func TestAStreamGoesBothWaysAtOnceAndKeepsItsTrailers(t *testing.T) {
	b := newHost(t, func(w http.ResponseWriter, r *http.Request) {
		control := http.NewResponseController(w)
		_ = control.EnableFullDuplex()
		for one := make([]byte, 1); control.Flush() == nil; {
			if _, err := io.ReadFull(r.Body, one); err != nil {
				break
			}
			_, _ = w.Write(one)
		}
		w.Header().Set(http.TrailerPrefix+"Outcome", "done")
	})
	body, send := io.Pipe()
	resp, err := http.Post(front(t, b).URL, "", body)
	if err != nil {
		t.Fatal(err)
	}
	for _, sent := range []byte("more than is kept of it") {
		must(send.Write([]byte{sent}))
		if got := must(io.ReadAll(io.LimitReader(resp.Body, 1))); got[0] != sent {
			t.Fatalf("got %q for %q", got, sent)
		}
	}
	_ = send.Close()
	if rest := text(resp, nil); rest != "" || resp.Trailer.Get("Outcome") != "done" {
		t.Errorf("the end is %q, %v", rest, resp.Trailer)
	}
}

func TestAnAnswerThatBreaksOffDoesNotPassForWhole(t *testing.T) {
	b := newHost(t, func(w http.ResponseWriter, _ *http.Request) {
		fmt.Fprint(w, "part")
		_ = http.NewResponseController(w).Flush()
		panic(http.ErrAbortHandler)
	})
	resp, err := http.Get(front(t, b).URL)
	if err != nil {
		t.Fatal(err)
	}
	defer resp.Body.Close()
	if got, err := io.ReadAll(resp.Body); string(got) != "part" || err == nil {
		t.Errorf("got %q, %v", got, err)
	}
}

func TestQuietRequestsLastUntilTheirHostStopsAnswering(t *testing.T) {
	arrived := make(chan struct{})
	b := newHost(t, func(w http.ResponseWriter, r *http.Request) {
		arrived <- struct{}{}
		if r.URL.Path == "/upgrade" {
			conn, _, _ := http.NewResponseController(w).Hijack()
			defer conn.Close()
			fmt.Fprint(conn, "HTTP/1.1 101 Switching Protocols\r\nConnection: Upgrade\r\nUpgrade: raw\r\n\r\n")
			_, _ = io.Copy(io.Discard, conn)
			return
		}
		if r.URL.Path == "/stream" {
			_ = http.NewResponseController(w).Flush()
		}
		_, _ = io.Copy(io.Discard, r.Body)
		<-r.Context().Done()
	})
	url := front(t, b).URL
	stalled, unstall := io.Pipe()
	defer unstall.Close()
	upgrade := get(url + "/upgrade")
	upgrade.Header = http.Header{"Connection": {"Upgrade"}, "Upgrade": {"raw"}}
	var requests sync.WaitGroup
	for req, want := range map[*http.Request]string{
		get(url + "/stream"): "200  unexpected EOF", upgrade: "101  <nil>", get(url + "/wait"): "502 failed; unreached: false\n <nil>",
		must(http.NewRequest(http.MethodPut, url+"/upload", stalled)): "502 failed; unreached: false\n <nil>",
	} {
		requests.Go(func() {
			resp, err := http.DefaultClient.Do(req)
			if err != nil {
				t.Error(err)
				return
			}
			defer resp.Body.Close()
			body, err := io.ReadAll(resp.Body)
			if got := fmt.Sprintf("%d %s %v", resp.StatusCode, body, err); got != want || !b.frozen.Load() {
				t.Errorf("%s: got %q; frozen: %v", req.URL.Path, got, b.frozen.Load())
			}
		})
		<-arrived
	}
	for tick, enough := time.Tick(10*time.Millisecond), b.pings.Load()+3*missesAllowed; b.pings.Load() < enough; {
		<-tick
	}
	b.frozen.Store(true)
	requests.Wait()
}

func TestARewindLosesNothingOfAReadUnderWay(t *testing.T) {
	source, send := io.Pipe()
	reading := make(chan struct{}, 8)
	b := &body{keep: 4, source: readerFunc(func(p []byte) (int, error) { reading <- struct{}{}; return source.Read(p) })}
	old, ended := b.rewind(), make(chan error)
	go func() { _, err := io.ReadAll(old); ended <- err }()
	<-reading
	again := b.rewind()
	must(send.Write([]byte("past the limit")))
	if err := <-ended; !errors.Is(err, errRewound) {
		t.Errorf("the first reader ends with %v", err)
	}
	go func() { must(send.Write([]byte(", and on"))); _ = send.Close() }()
	if got := string(must(io.ReadAll(again))); got != "past the limit, and on" || b.rewind() != nil {
		t.Errorf("got %q, or a rewind of what is not kept", got)
	}
}

type readerFunc func([]byte) (int, error)

func (f readerFunc) Read(p []byte) (int, error) { return f(p) }
