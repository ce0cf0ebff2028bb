package broker

import (
	"net/http"
	"net/netip"
	"testing"
	"time"

	"github.com/ingle-sh/ingle/appliance/api"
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
