package egress

import (
	"strings"
	"testing"

	"github.com/ingle-sh/ingle/appliance/api"
)

func TestCompileNamesTheFieldAndTheFix(t *testing.T) {
	for _, tc := range []struct {
		rule        api.EgressRule
		field, text string
	}{
		{api.EgressRule{Ports: []int{443, 0}}, "ports[1]", "1 to 65535"},
		{api.EgressRule{Ports: []int{65536}}, "ports[0]", "1 to 65535"},
		{api.EgressRule{Ports: make([]int, MaxPorts+1)}, "ports", "at most 64"},
		{api.EgressRule{Methods: []string{"GET,POST"}}, "methods[0]", "in each entry"},
		{api.EgressRule{Methods: []string{"*"}}, "methods[0]", "leave methods out"},
		{api.EgressRule{Methods: []string{"ANY"}}, "methods[0]", "leave methods out"},
		{api.EgressRule{Methods: []string{"connect"}}, "methods[0]", "never forwarded"},
		{api.EgressRule{Methods: make([]string, MaxMethods+1)}, "methods", "at most 32"},
		{api.EgressRule{PathPrefixes: []string{""}}, "path_prefixes[0]", "is empty"},
		{api.EgressRule{PathPrefixes: []string{"v1"}}, "path_prefixes[0]", `write "/v1"`},
		{api.EgressRule{PathPrefixes: []string{"https://a.test/v1"}}, "path_prefixes[0]", "only its path"},
		{api.EgressRule{PathPrefixes: []string{"/v1/*"}}, "path_prefixes[0]", "remove the '*'"},
		{api.EgressRule{PathPrefixes: []string{"/v1?a=b"}}, "path_prefixes[0]", "query"},
		{api.EgressRule{PathPrefixes: []string{"/a//b"}}, "path_prefixes[0]", "doubled"},
		{api.EgressRule{PathPrefixes: []string{"/a/../b"}}, "path_prefixes[0]", "'..'"},
		{api.EgressRule{PathPrefixes: []string{"/50%"}}, "path_prefixes[0]", "%25"},
		{api.EgressRule{PathPrefixes: []string{"/a\x00b"}}, "path_prefixes[0]", "control"},
		{api.EgressRule{PathPrefixes: []string{strings.Repeat("/a", 600)}}, "path_prefixes[0]", "at most 1024"},
		{api.EgressRule{PathPrefixes: make([]string, MaxPathPrefixes+1)}, "path_prefixes", "at most 64"},
	} {
		tc.rule.Host = "a.test"
		_, err := Compile("allow", []api.EgressRule{{Host: "b.test"}, tc.rule}, "p")
		checkInvalid(t, err, "allow[1]."+tc.field, tc.text)
	}
	_, err := Compile("allow", []api.EgressRule{{}}, "p")
	checkInvalid(t, err, "allow[0].host", "is required")
	_, err = Compile("allow", make([]api.EgressRule, api.MaxRules+1), "p")
	checkInvalid(t, err, "allow", "at most 512")
}

func twoPolicies(t *testing.T) Rules {
	t.Helper()
	narrow, err := Compile("allow", []api.EgressRule{
		{Host: "API.test.", Methods: []string{" get "}, PathPrefixes: []string{"/repos/acme"}},
		{Host: "api.test", Methods: []string{"POST"}, PathPrefixes: []string{"/graphql"}},
		{Host: "a.cdn.test", Methods: []string{"GET"}},
	}, "narrow")
	if err != nil {
		t.Fatal(err)
	}
	wide, err := Compile("allow", []api.EgressRule{{Host: "*.cdn.test"}, {Host: "db.test", Ports: []int{5432}}}, "wide")
	if err != nil {
		t.Fatal(err)
	}
	return append(narrow, wide...)
}

// outcome is the policy that allowed something, or the refusal.
func outcome(rule Rule, err error) string {
	if err != nil {
		return err.Error()
	}
	return rule.PolicyID
}

func TestMatchConnection(t *testing.T) {
	rules := twoPolicies(t)
	for _, tc := range []struct {
		host     string
		port     uint16
		want     string
		inspects bool
	}{
		{"api.test", 443, "narrow", true},
		{"api.test", 80, "narrow", true},
		{"a.cdn.test", 443, "wide", false},
		{"db.test", 5432, "wide", false},
		{"db.test", 443, `add { host = "db.test" }`, false},
		{"api.test", 22, `add { host = "api.test", ports = [22] }`, false},
	} {
		rule, err := rules.MatchConnection(tc.host, tc.port)
		if got := outcome(rule, err); !strings.Contains(got, tc.want) || rule.Inspects() != tc.inspects {
			t.Errorf("%s:%d: got %q, inspects %v; want %q, %v", tc.host, tc.port, got, rule.Inspects(), tc.want, tc.inspects)
		}
	}
}

func TestMatchRequest(t *testing.T) {
	rules := twoPolicies(t)
	for _, tc := range []struct{ host, method, path, want string }{
		{"api.test", "GET", "/repos/acme/x", "narrow"},
		{"api.test", "POST", "/graphql", "narrow"},
		{"a.cdn.test", "PUT", "/@scope%2fname/../x", "wide"},
		{"api.test", "POST", "/repos/acme", `add { host = "api.test", methods = ["POST"], path_prefixes = ["/repos/acme"] }`},
		{"api.test", "get", "/repos/acme", "no egress rule"},
		{"api.test", "GET", "/", `add { host = "api.test", methods = ["GET"] }`},
		{"api.test", "GET", "/repos/acme/../other", "'..' segment"},
		{"other.test", "GET", "/", `add { host = "other.test" }`},
	} {
		if got := outcome(rules.MatchRequest(tc.host, 443, tc.method, tc.path)); !strings.Contains(got, tc.want) {
			t.Errorf("%s %s%s: got %q, want %q", tc.method, tc.host, tc.path, got, tc.want)
		}
	}
}

func TestMatchName(t *testing.T) {
	rules := twoPolicies(t)
	for host, want := range map[string]bool{"db.test": true, "x.y.cdn.test": true, "cdn.test": false} {
		if err := rules.MatchName(host); (err == nil) != want {
			t.Errorf("%s: got %v, want allowed = %v", host, err, want)
		}
	}
	if Rules(nil).MatchName("db.test") == nil {
		t.Error("no rules allow a name")
	}
}
