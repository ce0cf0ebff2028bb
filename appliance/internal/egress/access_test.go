package egress

import (
	"fmt"
	"net/netip"
	"slices"
	"strings"
	"testing"

	"github.com/ingle-sh/ingle/appliance/api"
)

type rules = []api.EgressRule

func compiled(t *testing.T, origin Origin, allow, deny rules) Rules {
	t.Helper()
	out, err := Compile("", api.EgressRules{Allow: allow, Deny: deny}, origin)
	if err != nil {
		t.Fatal(err)
	}
	return out
}

func policy(name string) Origin {
	return Origin{From: api.RuleFromPolicy, PolicyID: name, PolicyName: name}
}

func twoPolicies(t *testing.T) Access {
	return Access{Rules: compiled(t, policy("narrow"), rules{
		{Host: "API.test.", Methods: []string{" get "}, PathPrefixes: []string{"/user", "/repos/acme"}},
		{Host: "a.cdn.test", Methods: []string{"GET"}},
	}, rules{
		{Host: "bad.cdn.test"}, {Host: "ssh.cdn.test", Ports: []int{80}}, {URL: "https://admin.cdn.test/admin", Methods: []string{"DELETE"}}, {CIDR: "10.9.0.0/16"},
	}).With(compiled(t, policy("wide"), rules{{Host: "*.cdn.test"}, {Host: "db.test", Ports: []int{5432}}, {CIDR: "10.0.0.0/8", AnyPort: true}}, nil))}
}

// ask judges "HOST", "HOST:PORT" or "HOST:PORT METHOD PATH", and sums the verdict up.
func ask(a Access, question string) string {
	words := strings.Fields(question)
	t, _ := ParseTarget("", words[0])
	d := Destination{Host: t.Host.Name, Port: t.Port}
	if t.Network.IsValid() {
		d = ByAddress(netip.AddrPortFrom(t.Network.Addr(), t.Port))
	}
	v := a.Connection(d)
	if t.Port == 0 {
		v = a.Name(d.Host)
	} else if len(words) > 1 {
		v = a.Request(d, words[1], words[2])
	}
	switch {
	case v.Suggestion != nil:
		return fmt.Sprint("add ", v.Suggestion)
	case !v.Allowed():
		return strings.TrimSpace(v.Cause + " " + v.PolicyID)
	case v.Inspect:
		return "read " + v.PolicyID
	}
	return "pass " + v.PolicyID
}

func checkAnswers(t *testing.T, a Access, want map[string]string) {
	t.Helper()
	for question, want := range want {
		if got := ask(a, question); got != want {
			t.Errorf("%s: got %q, want %q", question, got, want)
		}
	}
}

func TestDenyBeatsAllowAcrossPolicies(t *testing.T) {
	checkAnswers(t, twoPolicies(t), map[string]string{
		"x.y.cdn.test": "pass wide",
		"cdn.test":     `add { host = "cdn.test" }`,
		"bad.cdn.test": "deny narrow",
		"ssh.cdn.test": "pass wide",

		"api.test:443":       "read narrow",
		"a.cdn.test:443":     "pass wide",
		"db.test:5432":       "pass wide",
		"db.test:443":        `add { host = "db.test" }`,
		"api.test:22":        `add { host = "api.test", ports = [22] }`,
		"bad.cdn.test:22":    "deny narrow",
		"ssh.cdn.test:80":    "deny narrow",
		"ssh.cdn.test:443":   "pass wide",
		"admin.cdn.test:443": "read wide",
		"admin.cdn.test:80":  "pass wide",
		"10.1.2.3:7":         "pass wide",
		"10.9.2.3:7":         "deny narrow",
		"11.1.2.3:7":         `add { cidr = "11.1.2.3/32", ports = [7] }`,

		"api.test:443 GET /repos/acme/x":        "read narrow",
		"api.test:443 POST /repos/acme":         `add { host = "api.test", methods = ["POST"], path_prefixes = ["/repos/acme"] }`,
		"api.test:443 GET /":                    `add { host = "api.test", methods = ["GET"] }`,
		"api.test:443 GET /repos/acme/..;/x":    "rule",
		"a.cdn.test:443 PUT /@scope%2fname/../": "pass wide",
		"admin.cdn.test:443 GET /admin":         "read wide",
		"admin.cdn.test:443 delete //Admin/1":   "deny narrow",
	})
	checkAnswers(t, Access{}, map[string]string{"a.test": `add { host = "a.test" }`})
}

func TestTheCeilingOnlyNarrows(t *testing.T) {
	a := twoPolicies(t)
	a.Ceiling = compiled(t, Origin{From: api.RuleFromCeiling},
		rules{{Host: "*.cdn.test", Methods: []string{"GET"}}, {Host: "open.cdn.test"}, {Host: "more.test"}}, rules{{Host: "a.cdn.test"}})
	checkAnswers(t, a, map[string]string{
		"db.test":              "ceiling",
		"a.cdn.test":           "ceiling",
		"10.1.2.3:443":         "ceiling",
		"none.test:443":        "ceiling",
		"more.test:443":        `add { host = "more.test" }`,
		"open.cdn.test:443":    "pass wide",
		"b.cdn.test:443":       "read wide",
		"b.cdn.test:443 GET /": "read wide",
		"b.cdn.test:443 PUT /": "ceiling",
	})
}

func TestADecisionNamesThePartOfTheRuleThatMatched(t *testing.T) {
	v := twoPolicies(t).Request(Destination{Host: "api.test", Port: 443}, "GET", "/repos/acme/app")
	if want := `{ host = "api.test", methods = ["GET"], path_prefixes = ["/repos/acme"] }`; v.Rule.String() != want || v.RuleFrom != api.RuleFromPolicy {
		t.Errorf("got %+v", v)
	}
}

func TestADeniedNetworkHoldsForEveryFormOfAnAddress(t *testing.T) {
	a := twoPolicies(t)
	for addr, want := range map[string]bool{"10.8.0.1": true, "10.9.0.1": false, "::ffff:10.9.0.1": false, "64:ff9b::a09:1": false} {
		if v := a.Address("a.test", netip.AddrPortFrom(netip.MustParseAddr(addr), 443)); v.Allowed() != want {
			t.Errorf("%s: got %+v", addr, v)
		}
	}
}

func TestSuggest(t *testing.T) {
	denied := func(kind, cause, host string, port int, request ...string) api.NetworkEvent {
		e := api.NetworkEvent{Kind: kind, Host: host, Port: port, Decision: api.Decision{Verdict: api.VerdictDenied, Cause: cause, Reason: "then"}}
		if len(request) > 0 {
			e.Method, e.Path = request[0], request[1]
		}
		return e
	}
	events := []api.NetworkEvent{
		denied(api.NetworkDNS, api.CauseRule, "looked.test", 0),
		denied(api.NetworkDNS, api.CauseRule, "git.test", 0),
		denied(api.NetworkConnection, api.CauseRule, "git.test", 22),
		denied(api.NetworkConnection, api.CauseRule, "web.test", 443),
		denied(api.NetworkRequest, api.CauseRule, "web.test", 443, "GET", "/x"),
		denied(api.NetworkConnection, api.CauseRule, "since.cdn.test", 443),
		denied(api.NetworkRequest, api.CauseRule, "api.test", 443, "POST", "/repos/acme/app/issues"),
		denied(api.NetworkRequest, api.CauseRule, "api.test", 443, "POST", "/repos/acme/app/pulls/1"),
		denied(api.NetworkRequest, api.CauseRule, "api.test", 443, "POST", "/gists/1"),
		denied(api.NetworkRequest, api.CauseRule, "api.test", 443, "POST", "/gists"),
		denied(api.NetworkConnection, api.CauseRule, "bad.cdn.test", 443),
		denied(api.NetworkConnection, api.CauseAddress, "inner.cdn.test", 443),
		denied(api.NetworkConnection, api.CauseAddress, "inner.cdn.test", 443),
	}
	a := twoPolicies(t)
	got := a.Suggest(events)
	want := `[{ host = "api.test", methods = ["POST"], path_prefixes = ["/gists", "/repos/acme/app"] } { host = "git.test", ports = [22] } { host = "looked.test" } { host = "web.test" }]`
	if fmt.Sprint(got.Allow) != want || len(got.Other) != 2 || !strings.Contains(got.Other[0], "bad.cdn.test") || !slices.Contains(got.Other, "then") {
		t.Errorf("got %v", got)
	}
	a.Rules = a.Rules.With(compiled(t, policy("suggested"), got.Allow, nil))
	if again := a.Suggest(events); len(again.Allow) > 0 {
		t.Errorf("with the suggestions added, got %v", again.Allow)
	}
}
