package broker

import (
	"errors"
	"fmt"
	"net/http"
	"net/netip"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/miekg/dns"

	"github.com/ingle-sh/ingle/appliance/api"
)

func TestDNSAnswersOnlyAllowedNamesAndAsksNobody(t *testing.T) {
	r := newRig(t, allow(anyUse))
	a, b := r.lookup("a.test"), r.lookup("b.test")
	if !synthetic.Contains(a) || !synthetic.Contains(b) || a == b || r.lookup("A.Test") != a {
		t.Errorf("got %v and %v", a, b)
	}
	if longest := strings.Repeat("a.", 124) + "test"; !r.lookup(longest).IsValid() {
		t.Error("no answer for a long name")
	}
	for _, qtype := range []uint16{dns.TypeAAAA, dns.TypeTXT, dns.TypeHTTPS} {
		if reply := r.query("a.test", qtype); reply.Rcode != dns.RcodeSuccess || len(reply.Answer) > 0 {
			t.Errorf("type %d: got %v", qtype, reply)
		}
	}
	for _, name := range []string{"printer", "1.0.0.10.in-addr.arpa", `a\.b\027.test`} {
		for _, qtype := range []uint16{dns.TypeA, dns.TypeAAAA} {
			if reply := r.query(name, qtype); reply.Rcode != dns.RcodeNameError {
				t.Errorf("%s: got %v", name, reply)
			}
		}
	}
	if addr := r.lookup("other.example"); !deadEnds.Contains(addr) || r.query("other.example", dns.TypeAAAA).Rcode != dns.RcodeSuccess {
		t.Errorf("a refused name got %v", addr)
	}
	if e := r.event(api.NetworkDNS, api.VerdictDenied, `add { host = "other.example" }`); e.Host != "other.example" || e.Time.IsZero() {
		t.Errorf("logged %+v", e)
	}
	if events := r.logged(api.NetworkDNS); len(events) != 4 {
		t.Errorf("want one event for each refused name, got %+v", events)
	}

	r.session.Update(withSecret(Grants{}, realValue))
	if synthetic.Contains(r.lookup("a.test")) || synthetic.Contains(r.lookup("api.test")) {
		t.Error("a name resolves with no rule for it")
	}
	r.checkNothingLeft()
}

func TestARefusedNameIsToldTheRuleAndNeverConnects(t *testing.T) {
	r := newRig(t, Grants{}, func(_ *Broker, g *Guest) {
		g.SaveName = func(string, netip.Addr) error { return errors.New("a refused name is not to be saved") }
	})
	for _, url := range []string{"http://a.test", "https://a.test"} {
		get(t, r.client("h2"), url).checkRefused(t, http.StatusForbidden, api.CauseRule, `add { host = "a.test" }`)
	}
	stale := r.lookup("a.test")
	r.session.Update(allow(anyUse))
	conn := must(r.tcp.dial(netip.AddrPortFrom(stale, 80)))
	defer conn.Close()
	rawRequest(t, conn, "GET / HTTP/1.1\r\nHost: a.test\r\n\r\n").checkRefused(t, http.StatusForbidden, api.CauseRule, "try again")
	r.checkNothingLeft()
}

func TestSavedNamesNeedNoLookup(t *testing.T) {
	saved := netip.MustParseAddr("198.19.0.1")
	r := newRig(t, allow(anyUse), func(_ *Broker, g *Guest) {
		g.Names = map[string]netip.Addr{"old.test": saved, "stray.test": upstreamAddr}
	})
	r.serveTCP(22, echoBytes)
	conn := must(r.tcp.dial(netip.AddrPortFrom(saved, 22)))
	defer conn.Close()
	fmt.Fprint(conn, "hello")
	expect(t, conn, "hello")
	if r.lookup("new.test") == saved || r.lookup("old.test") != saved || !synthetic.Contains(r.lookup("stray.test")) {
		t.Error("the saved names are not kept apart from new ones")
	}
}

func TestAnAddressIsNotAnsweredUntilItIsSaved(t *testing.T) {
	var saves atomic.Int32
	r := newRig(t, allow(anyUse), func(_ *Broker, g *Guest) {
		g.SaveName = func(string, netip.Addr) error {
			if saves.Add(1) == 1 {
				return errors.New("disk full")
			}
			return nil
		}
	})
	if reply := r.query("a.test", dns.TypeA); reply.Rcode != dns.RcodeServerFailure || len(reply.Answer) > 0 {
		t.Errorf("got %v", reply)
	}
	r.event(api.NetworkDNS, api.VerdictFailed, "could not save")
	if first := r.lookup("a.test"); !first.IsValid() || r.lookup("a.test") != first || saves.Load() != 2 {
		t.Errorf("got %v after %d saves", first, saves.Load())
	}
}

func TestNameTableRecyclesTheLeastRecentlyUsed(t *testing.T) {
	const limit = 600
	saved := map[netip.Addr]string{}
	table := newNameTable(synthetic, limit, nil, func(name string, addr netip.Addr) error {
		saved[addr] = name
		return nil
	})
	var addrs []netip.Addr
	for i := range limit {
		addrs = append(addrs, must(table.address(fmt.Sprintf("n%d.test", i))))
		if last := addrs[i].As4()[3]; last == 0 || last == 255 {
			t.Errorf("gave out %v", addrs[i])
		}
	}
	table.name(addrs[0])
	must(table.address("n1.test"))

	if got := must(table.address("new.test")); got != addrs[2] || saved[got] != "new.test" {
		t.Errorf("got %v, saved as %q; want %v", got, saved[got], addrs[2])
	}
	if name, _ := table.name(addrs[2]); name != "new.test" {
		t.Errorf("the recycled address is for %q", name)
	}
	if got := must(table.address("n2.test")); got != addrs[3] || len(saved) != limit {
		t.Errorf("the evicted name got %v, with %d addresses in use", got, len(saved))
	}
}

func FuzzRespond(f *testing.F) {
	f.Add(must(new(dns.Msg).SetQuestion("a.test.", dns.TypeA).Pack()))
	f.Add(must(new(dns.Msg).SetQuestion("a.example.", dns.TypeAAAA).SetEdns0(4096, true).Pack()))
	f.Add(must(new(dns.Msg).SetNotify("a.test.").Pack()))
	f.Add(make([]byte, 12))
	f.Fuzz(func(t *testing.T, packet []byte) {
		session := &Session{grants: allow(anyUse), names: newNameTable(synthetic, 1, nil, nil), refusedNames: newNameTable(deadEnds, 1, nil, nil)}
		packed := nameServer{session: session, logged: map[string]time.Time{}}.respond(packet)
		if packed == nil {
			return
		}
		var reply dns.Msg
		if err := reply.Unpack(packed); err != nil || !reply.Response || len(packed) > dns.MinMsgSize {
			t.Fatalf("replied with %d bytes: %v, %v", len(packed), &reply, err)
		}
		for _, answer := range reply.Answer {
			addr, _ := netip.AddrFromSlice(answer.(*dns.A).A.To4())
			if synthetic.Contains(addr) && !strings.HasSuffix(strings.ToLower(answer.Header().Name), ".test.") {
				t.Errorf("answered %v", answer)
			}
		}
	})
}
