package broker

import (
	"bytes"
	"fmt"
	"net/http"
	"net/netip"
	"testing"
	"time"

	"golang.org/x/net/http2"
	"golang.org/x/net/http2/hpack"

	"github.com/ingle-sh/ingle/appliance/api"
	"github.com/ingle-sh/ingle/appliance/internal/secret"
)

func operatorQuota(q Quota) option { return func(b *Broker, _ *Guest) { b.cfg.Quota = q } }

func withQuota(g Grants, q Quota) Grants {
	g.Quota = q
	return g
}

func TestTheLowerConnectionLimitHolds(t *testing.T) {
	for _, limits := range [][2]int{{1, 0}, {1, 5}, {5, 1}, {0, 1}} {
		r := newRig(t, withQuota(allow(anyUse), Quota{Connections: limits[0]}), operatorQuota(Quota{Connections: limits[1]}))
		r.serveTCP(22, echoBytes)
		first := r.openTunnel("git.test")
		r.checkReset(netip.AddrPortFrom(r.lookup("git.test"), 22))
		r.event(api.NetworkConnection, api.VerdictDenied, "1 connections open")

		hangUp(first)
		r.event(api.NetworkConnection, api.VerdictAllowed, "")
		r.openTunnel("git.test")
	}
}

func TestRequestAndUpstreamLimits(t *testing.T) {
	for text, limit := range map[string]func(*Session) *gauge{
		"1 requests in progress": func(s *Session) *gauge { return &s.requests },
		"1 upstream connections": func(s *Session) *gauge { return &s.upstreams },
	} {
		r := newRig(t, allow(readOnly))
		limit(r.session).limit.Store(1)
		r.serveWeb(streamForever, "http/1.1")
		client := r.client("h2")
		openStream(t, client, "https://api.test/allowed")
		get(t, client, "https://api.test/allowed").checkRefused(t, http.StatusTooManyRequests, api.CauseLimit, text)
	}
}

func TestRefusalsThatAreNotReadCountAsInProgress(t *testing.T) {
	r := newRig(t, Grants{}, operatorQuota(Quota{Connections: 4}))
	conn := r.connect(InternalHost, 80)
	fmt.Fprint(conn, http2.ClientPreface)
	framer := http2.NewFramer(conn, conn)
	var block bytes.Buffer
	for encoder, field := hpack.NewEncoder(&block), 0; field < 4; field++ {
		_ = encoder.WriteField(hpack.HeaderField{Name: []string{":method", ":scheme", ":authority", ":path"}[field], Value: []string{"GET", "http", InternalHost, "/"}[field], Sensitive: true})
	}
	_ = framer.WriteSettings(http2.Setting{ID: http2.SettingInitialWindowSize, Val: 0})
	for stream := range uint32(20) {
		_ = framer.WriteHeaders(http2.HeadersFrameParam{StreamID: 2*stream + 1, BlockFragment: block.Bytes(), EndHeaders: true, EndStream: true})
	}
	for ended := 0; ended < 16; {
		if headers, ok := must(framer.ReadFrame()).(*http2.HeadersFrame); ok && headers.StreamEnded() {
			ended++
		}
	}
	if held := r.session.requests.count.Load(); held < 4 {
		t.Errorf("%d are counted", held)
	}
}

func TestBodiesWaitForRoomToBeSigned(t *testing.T) {
	spec := api.SecretSpec{Hosts: []string{"api.test"}, Auth: &api.SecretAuth{Type: api.AuthAWSSigV4}, Scope: &api.SecretScope{Regions: []string{"us-east-1"}, Services: []string{"lambda"}}}
	g := allow(anyUse)
	g.Secrets = append(g.Secrets, must(secret.NewGrant(secret.Holder{ID: "id", Variable: "AWS", StandIn: standIn}, spec, "AKIDEXAMPLE000000000:secret0000000000000000000000000000000000")))
	r := newRig(t, g)
	r.serveWeb(sayOK)
	client := r.client("http/1.1")
	post := func(size int) *http.Request {
		return request("POST", "http://broker.internal/AWS/", bytes.NewReader(make([]byte, size)))
	}
	fetch(t, client, post(1<<20)).check(t, "ok")
	if err := r.session.held.Acquire(t.Context(), maxHeldBytes); err != nil {
		t.Fatal(err)
	}
	fetch(t, client, post(100)).check(t, "ok")
	client.Timeout = 300 * time.Millisecond
	if res, err := client.Do(post(1 << 20)); err == nil {
		defer res.Body.Close()
		t.Error("a long body was taken with no room for it")
	}
}

func TestRequestsWaitTheirTurn(t *testing.T) {
	const perSecond = 20
	r := newRig(t, withQuota(allow(readOnly), Quota{RequestsPerSecond: perSecond}))
	r.serveWeb(sayOK)
	client, start := r.client("h2"), time.Now()
	for range perSecond + 11 {
		get(t, client, "https://api.test/allowed").check(t, "ok")
	}
	if took := time.Since(start); took < 500*time.Millisecond {
		t.Errorf("took only %v", took)
	}
}

func TestAGuestOverItsLimitLeavesOthersAlone(t *testing.T) {
	r := newRig(t, withQuota(allow(readOnly), Quota{RequestsPerSecond: 1}), func(b *Broker, _ *Guest) { b.limits.queue = time.Millisecond })
	r.serveWeb(sayOK)
	greedy, session, refused := r.client("h2"), r.session, 0
	defer session.Close()
	start := time.Now()
	for range 200 {
		if got := get(t, greedy, "https://api.test/allowed"); got.StatusCode == http.StatusTooManyRequests && got.Header.Get("Retry-After") == "1" {
			refused++
		}
	}
	seconds := int(time.Since(start).Seconds()) + 2
	if logged := len(r.logged(api.NetworkRequest)); refused < 200-seconds || logged > 11*seconds {
		t.Errorf("%d were refused and %d logged", refused, logged)
	}

	r.attach(allow(readOnly))
	get(t, r.client("h2"), "https://api.test/allowed").check(t, "ok")
	session.Update(allow(readOnly))
	get(t, greedy, "https://api.test/allowed").check(t, "ok")
}
