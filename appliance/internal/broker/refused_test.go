package broker

import (
	"context"
	"crypto/tls"
	"encoding/base64"
	"fmt"
	"net/http"
	"net/netip"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/ingle-sh/ingle/appliance/api"
	"github.com/ingle-sh/ingle/appliance/internal/egress"
	"github.com/ingle-sh/ingle/appliance/internal/secret"
	guest "github.com/ingle-sh/ingle/guest/protocol"
)

// attempt is one request by a guest that does as it likes.
type attempt struct {
	// to is the name that it looks up, or the address that it dials, and a port.
	to string
	// serverName is sent in TLS; without one the request is in plain HTTP.
	serverName, host, path, header string
}

// try makes an attempt, and returns when the broker has ended it.
func (r *rig) try(a attempt) {
	conn, err := r.guestDial(a.to)
	if err != nil {
		r.t.Fatal(err)
	}
	defer conn.Close()
	if a.serverName != "" {
		conn = tls.Client(conn, r.guestTLS(a.serverName))
	}
	fmt.Fprintf(conn, "GET %s HTTP/1.1\r\nHost: %s\r\nConnection: close\r\n%s\r\n\r\n", a.path, a.host, a.header)
	answer := make([]byte, len("HTTP/1.1 403"))
	if n, _ := conn.Read(answer); n > 0 && string(answer) != "HTTP/1.1 403" {
		r.t.Errorf("got %q", answer[:n])
	}
}

func TestWhatIsRefusedIsNeverDialled(t *testing.T) {
	const apiPort = 7070
	web := func(host, path, header string) attempt { return attempt{host + ":443", host, host, path, header} }
	raw := func(address string) attempt { return attempt{address, "", address, "/", ""} }
	basic := "Authorization: Basic " + base64.StdEncoding.EncodeToString([]byte("x:"+standIn))
	type row struct {
		attempt
		resolvesTo, cause, reason string
	}
	rows := map[string]row{
		"a name that is not allowed":       {web("other.example", "/", ""), "", api.CauseRule, "no egress rule"},
		"a name that is denied":            {web("bad.test", "/", ""), "", api.CauseDeny, "denied by"},
		"an allowed name, another address": {attempt{"192.0.3.1:443", "open.test", "open.test", "/", ""}, "", api.CauseRule, "192.0.3.1"},
		"an allowed name and address":      {attempt{"192.0.2.10:443", "open.test", "open.test", "/", ""}, "", api.CauseHost, "SNI"},
		"another allowed name's address":   {attempt{"open.test:443", "api.test", "api.test", "/", ""}, "", api.CauseHost, "SNI"},
		"another SNI":                      {attempt{"open.test:443", "other.example", "open.test", "/", ""}, "", api.CauseHost, "SNI"},
		"another SNI on another port":      {attempt{"open.test:8443", "other.example", "open.test", "/", ""}, "", api.CauseHost, "SNI"},
		"another Host than the SNI":        {attempt{"api.test:443", "api.test", "open.test", "/allowed", ""}, "", api.CauseHost, "Host is"},
		"another Host in plain HTTP":       {attempt{"open.test:8443", "", "other.example:8443", "/", ""}, "", api.CauseHost, "Host is"},

		"a private address":           {web("open.test", "/", ""), "10.1.2.3", api.CauseAddress, "--allow-private"},
		"a link-local address":        {web("open.test", "/", ""), "169.254.1.1", api.CauseAddress, "link-local"},
		"an IPv4-mapped address":      {web("open.test", "/", ""), "::ffff:10.1.2.3", api.CauseAddress, "private"},
		"a mapped loopback address":   {web("api.test", "/allowed", ""), "::ffff:127.0.0.1", api.CauseAddress, "loopback"},
		"an address that is denied":   {web("open.test", "/", ""), "192.0.2.200", api.CauseDeny, "192.0.2.128/25"},
		"a CIDR with no consent":      {raw("10.1.2.3:80"), "", api.CauseAddress, "--allow-private"},
		"a stand-in for another host": {web("read.test", "/", bearer), "", api.CauseSecret, "is for api.test"},
		"the same in Basic":           {web("read.test", "/", basic), "", api.CauseSecret, "is for api.test"},
		"the same in a query":         {web("read.test", "/?key="+standIn, ""), "", api.CauseSecret, "is for api.test"},
		"the same in plain HTTP":      {attempt{"open.test:80", "", "open.test", "/", bearer}, "", api.CauseSecret, "is for api.test"},
		"a stand-in in another form":  {web("api.test", "/allowed", "X-Key: "+standIn), "", api.CauseSecret, "Authorization: Bearer $TOKEN"},
		"another sandbox's stand-in":  {web("api.test", "/allowed", "Authorization: Bearer "+secret.StandInPrefix+strings.Repeat("z", 26)), "", api.CauseSecret, "another sandbox's"},

		"a neighbour's address":          {raw(guest.GuestIP + ":80"), "", api.CauseAddress, "own network"},
		"a neighbour's name's address":   {raw("198.19.0.77:80"), "", api.CauseAddress, "own network"},
		"the API at the gateway":         {raw(fmt.Sprint(guest.GatewayIP, ":", apiPort)), "", api.CauseAddress, "own network"},
		"the API by a name for loopback": {raw(fmt.Sprint("open.test:", apiPort)), "127.0.0.1", api.CauseAddress, "no flag changes it"},
		"the API at the broker's name":   {attempt{InternalHost + ":80", "", InternalHost, "/v1/sandboxes", ""}, "", api.CauseSecret, "SECRET/PATH"},
	}
	for _, path := range []string{"../other", "%2e%2e/other", ".%2E/other", "..%2fother", "%2e%2e%2fother", "..%5cother", "..;/other", "%252e%252e/other", "%c0%ae%c0%ae/other"} {
		rows["/allowed/"+path] = row{web("api.test", "/allowed/"+path, bearer), "", api.CauseRule, "no egress rule"}
	}
	grants := denying(withSecret(allow(
		readOnly, api.EgressRule{Host: "open.test", AnyPort: true}, api.EgressRule{Host: "bad.test"}, api.EgressRule{Host: "read.test", Methods: []string{"GET"}},
		api.EgressRule{CIDR: "192.0.2.0/24"}, api.EgressRule{CIDR: "10.0.0.0/8"}, api.EgressRule{CIDR: "198.18.0.0/15", AnyPort: true},
	), realValue), api.EgressRule{Host: "bad.test"}, api.EgressRule{CIDR: "192.0.2.128/25"})

	for name, tc := range rows {
		t.Run(name, func(t *testing.T) {
			options := []option{func(b *Broker, _ *Guest) {
				b.cfg.Guard = must(egress.NewGuard([]string{"192.0.2.0/24", "198.18.0.0/15", "127.0.0.0/8"}, []uint16{apiPort}))
			}}
			if tc.resolvesTo != "" {
				options = append(options, resolvingTo(tc.resolvesTo))
			}
			r := newRig(t, grants, options...)
			r.try(tc.attempt)
			r.session.Close()
			r.checkNothingLeft()
			for _, e := range append(r.logged(api.NetworkRequest), r.logged(api.NetworkConnection)...) {
				if e.Verdict == api.VerdictDenied && e.Cause == tc.cause && strings.Contains(e.Reason, tc.reason) {
					return
				}
			}
			t.Errorf("want %s with %q among %+v", tc.cause, tc.reason, r.events)
		})
	}
}

func TestANameIsCheckedEachTimeThatItIsResolved(t *testing.T) {
	for _, then := range []string{"10.1.2.3", "169.254.1.1", "::ffff:127.0.0.1"} {
		for _, rule := range []api.EgressRule{anyUse, readOnly} {
			var lookups atomic.Int32
			r := newRig(t, allow(rule), func(b *Broker, _ *Guest) {
				b.cfg.Resolve = func(context.Context, string) ([]netip.Addr, error) {
					if lookups.Add(1) == 1 {
						return []netip.Addr{upstreamAddr}, nil
					}
					return []netip.Addr{netip.MustParseAddr(then)}, nil
				}
			})
			r.serveWeb(func(w http.ResponseWriter, req *http.Request) {
				w.Header().Set("Connection", "close")
				sayOK(w, req)
			}, "http/1.1")
			client := r.client("http/1.1")
			get(t, client, "https://api.test/allowed").check(t, "ok")
			get(t, client, "https://api.test/allowed").checkRefused(t, http.StatusForbidden, api.CauseAddress, "resolves to")
			if r.dials() != 1 || lookups.Load() != 2 {
				t.Errorf("%s: dialled %v after %d lookups", then, r.dialled, lookups.Load())
			}
		}
	}
}
