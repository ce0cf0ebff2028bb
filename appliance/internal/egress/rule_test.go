package egress

import (
	"cmp"
	"reflect"
	"strings"
	"testing"

	"github.com/ingle-sh/ingle/appliance/api"
)

func TestCompileNamesTheFieldAndTheFix(t *testing.T) {
	for _, tc := range []struct {
		rule        api.EgressRule
		field, text string
	}{
		{api.EgressRule{URL: "https://a.test"}, "url", "does not go with host"},
		{api.EgressRule{AnyPort: true, Ports: []int{1}}, "any_port", "remove one"},
		{api.EgressRule{Host: "a.test:1", Ports: []int{2}}, "ports", "one place"},
		{api.EgressRule{Host: "a.test/x", PathPrefixes: []string{"/y"}}, "path_prefixes", "one of the two"},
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
		tc.rule.Host = cmp.Or(tc.rule.Host, "a.test")
		_, err := compileAllow(api.EgressRule{Host: "b.test"}, tc.rule)
		checkInvalid(t, err, "allow[1]."+tc.field, tc.text)
	}
	_, err := compileAllow(api.EgressRule{})
	checkInvalid(t, err, "allow[0].host", "is required")
	_, err = compileAllow(make([]api.EgressRule, api.MaxRules+1)...)
	checkInvalid(t, err, "allow", "at most 512")
}

func compileAllow(rules ...api.EgressRule) (Rules, error) {
	return Compile("", api.EgressRules{Allow: rules}, Origin{})
}

func TestRulesAsPeopleTypeThem(t *testing.T) {
	for want, typed := range map[string][]string{
		`{ host = "api.stripe.com" }`:                                         {"api.stripe.com", " API.Stripe.com. ", "\ufeffapi.stripe.com\r\n", "api.stripe.com/", "ａpi.stripe。com"},
		`{ host = "api.stripe.com", ports = [443] }`:                          {"https://api.stripe.com", "HTTPS://API.stripe.com.:443/", "api.stripe.com:443", "wss://api.stripe.com"},
		`{ host = "api.stripe.com", ports = [443], path_prefixes = ["/v1"] }`: {"https://api.stripe.com/v1/", "https://api.stripe.com:443/v1", " https://api.stripe.com/%76%31 "},
		`{ host = "xn--bcher-kva.example", ports = [80] }`:                    {"http://Bücher.example", "bücher.example:80", "http://xn--bcher-kva.example/"},
		`{ host = "*.example.com", ports = [8443] }`:                          {"https://*.Example.com:8443"},
		`{ host = "npm.test", path_prefixes = ["/@scope"] }`:                  {"npm.test/@scope/"},
		`{ host = "github.com", ports = [22] }`:                               {"ssh://github.com", "github.com:22"},
		`{ host = "db.test", ports = [5432] }`:                                {"postgres://db.test", "tcp://db.test:5432"},
		`{ host = "*" }`:                                                      {"*"},
		`{ cidr = "10.0.0.0/8" }`:                                             {" 10.0.0.0/8 ", "::ffff:10.0.0.0/104"},
		`{ cidr = "10.1.2.3/32" }`:                                            {"10.1.2.3", "[::ffff:10.1.2.3]"},
		`{ cidr = "10.1.2.3/32", ports = [443], path_prefixes = ["/8"] }`:     {"https://10.1.2.3/8"},
	} {
		for _, text := range typed {
			rules, err := compileAllow(api.EgressRule{Host: text}, api.EgressRule{URL: text})
			if err != nil {
				t.Errorf("%q: %v", text, err)
			} else if got := rules.allow[0].spec().String(); got != want || !reflect.DeepEqual(rules.allow[0], rules.allow[1]) {
				t.Errorf("%q is %s, want %s in both host and url", text, got, want)
			}
		}
	}
}

func TestMistypedTargetsNameTheFix(t *testing.T) {
	for text, want := range map[string]string{
		" ":                               "has no host",
		"*.*":                             "misplaced",
		"api*.example.com":                "misplaced",
		"127.1":                           "usual form",
		"0x7f000001":                      "usual form",
		"10.0.0.5/8":                      `write "10.0.0.0/8" for the network`,
		"10.0.0.0/33":                     "at most 32",
		"[2001:db8::1]:443":               "IPv6",
		"https://u:hush@api.example.com":  "a password",
		"https://u:hu/sh@api.example.com": "a password",
		"git@github.com:acme/app.git":     "ssh://github.com",
		"https://a.test/v1?key=hush":      "query",
		"https://a.test/v1/*":             "remove the '*'",
		"https://a.test/v1/../x":          "'..'",
		"https:/a.test":                   "https://",
		"a.test:70000":                    "no port from 1",
		"amqp://a.test":                   "add the port",
		"postgres://a.test/db":            "only HTTP rules",
		".example.com":                    `write "*.example.com"`,
		"a.test, b.test":                  "one host in each entry",
		"example.com..":                   "empty label",
		"a\xff.example.com":               "international",
		strings.Repeat("a", 64) + ".com":  "label longer",
		strings.Repeat("a.", 127) + "com": "longer than 253",
		strings.Repeat("a", 5000):         "5000 bytes",
	} {
		_, err := compileAllow(api.EgressRule{Host: text})
		checkInvalid(t, err, "allow[0].host", want)
		if err != nil && (strings.Contains(err.Error(), "hush") || strings.Contains(err.Error(), ":hu")) {
			t.Errorf("the error repeats a password: %v", err)
		}
	}
	_, err := compileAllow(api.EgressRule{CIDR: "a.test"})
	checkInvalid(t, err, "allow[0].cidr", "give a name in host")
	_, err = Compile("egress.", api.EgressRules{Deny: []api.EgressRule{{CIDR: "10.0.0.0/8", Methods: []string{"GET"}}}}, Origin{})
	checkInvalid(t, err, "egress.deny[0].cidr", "before any request is read")
}

// FuzzRule checks that the normal form of any rule compiles to the same rule.
func FuzzRule(f *testing.F) {
	for _, seed := range []string{"https://*.Example.com.:443/a%2Fb/", "10.0.0.0/8", "[::ffff:1.2.3.4]:80", "u:p@a/b", "a/%2A/é"} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, text string) {
		rules, err := compileAllow(api.EgressRule{URL: text})
		if err != nil {
			if !api.HasCode(err, api.CodeInvalid) {
				t.Errorf("%q: %v", text, err)
			}
			return
		}
		spec := *rules.allow[0].spec()
		if again, err := compileAllow(spec); len(text) < maxPrefixBytes/3 && (err != nil || !reflect.DeepEqual(again, rules)) {
			t.Errorf("%q is %s, which gives %+v, %v", text, spec, again, err)
		}
	})
}
