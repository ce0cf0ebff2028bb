package broker

import (
	"errors"
	"fmt"
	"net/netip"
	"strings"
	"testing"

	"github.com/ingle-sh/ingle/appliance/api"
)

func TestCheckExplainsAndSendsNothing(t *testing.T) {
	spec := api.SecretSpec{Hosts: []string{"api.test"}, Scope: &api.SecretScope{PathPrefixes: []string{"/allowed/mine"}}}
	grants := withSpec(allow(readOnly, api.EgressRule{Host: "*.open.test", AnyPort: true}, api.EgressRule{CIDR: "10.0.0.0/8"}), spec, realValue)
	r := newRig(t, grants, func(b *Broker, _ *Guest) {
		b.cfg.Hosts = map[string]netip.Addr{"fixed.open.test": upstreamAddr}
	})
	for question, want := range map[string]string{
		"A.open.test":                               "allowed a.open.test:443 GET / main",
		"http://a.open.test?q=1":                    "allowed a.open.test:80 GET / main read",
		"a.open.test:5432":                          "allowed a.open.test:5432 main",
		"fixed.open.test":                           "allowed fixed.open.test:443 GET / main checked",
		"https://api.test/x/../allowed/mine#part":   "allowed api.test:443 GET /allowed/mine main read TOKEN=true",
		"https://api.test/allowed/theirs":           "allowed api.test:443 GET /allowed/theirs main read TOKEN=false",
		"http://api.test/allowed/mine":              "allowed api.test:80 GET /allowed/mine main read TOKEN=false",
		"http://broker.internal/TOKEN/allowed/mine": "allowed api.test:443 GET /allowed/mine main read TOKEN=true",
		"http://broker.internal/TOKEN/allowed":      "denied secret api.test:443 GET /allowed TOKEN=false",
		"api.test/allowed post":                     "denied rule api.test:443 POST /allowed TOKEN=false",
		"tcp://api.test:443":                        "denied protocol api.test:443",
		"ssh://other.test":                          "denied rule other.test:22",
		"10.1.2.3":                                  "denied address 10.1.2.3:443 GET / checked",
	} {
		target, method, _ := strings.Cut(question, " ")
		v := must(r.broker.Check(grants, target, method))
		words := []string{v.Verdict, v.Cause, fmt.Sprint(v.Host, ":", v.Port), v.Method, v.Path, v.PolicyName}
		if v.Inspected {
			words = append(words, "read")
		}
		if v.AddressChecked {
			words = append(words, "checked")
		}
		for _, s := range v.Secrets {
			words = append(words, fmt.Sprint(s.Variable, "=", s.Usable))
		}
		if got := strings.Join(strings.Fields(strings.Join(words, " ")), " "); got != want {
			t.Errorf("%s: got %q, want %q (%s)", question, got, want, v.Reason)
		}
	}
	for question, field := range map[string]string{"": "target", "*.test": "target", "10.0.0.0/8": "target", "a.test/%zz": "target", "amqp://a.test": "target", "a.test G,T": "method", "ssh://a.test GET": "method"} {
		target, method, _ := strings.Cut(question, " ")
		_, err := r.broker.Check(grants, target, method)
		if e, ok := errors.AsType[*api.Error](err); !ok || e.Field != field {
			t.Errorf("%q: got %v", question, err)
		}
	}
	r.checkNothingLeft()
}

// FuzzRoute checks that no path at InternalHost takes a secret to another host.
func FuzzRoute(f *testing.F) {
	for _, seed := range []string{"/token/x", "/TOKEN@api.test:8443/x", "/token@u@other.test", "/token@api.test%2f@x/"} {
		f.Add(seed)
	}
	grants := withSecret(allow(anyUse), realValue)
	f.Fuzz(func(t *testing.T, path string) {
		var c call
		c.Host, c.Path = InternalHost, path
		if routed, r := grants.route(c); r == nil && (routed.Host != "api.test" || !routed.secure || routed.Path[0] != '/') {
			t.Errorf("%q goes to %+v", path, routed)
		}
	})
}
