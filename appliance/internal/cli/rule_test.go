package cli

import (
	"reflect"
	"slices"
	"strings"
	"testing"

	"github.com/ingle-sh/ingle/appliance/api"
)

var writtenRules = map[string]api.EgressRule{
	"*.example.com":                 {Host: "*.example.com"},
	"*:*":                           {Host: "*", AnyPort: true},
	"Bücher.Example.":               {Host: "Bücher.Example."},
	"db.example.com:5432,6432":      {Host: "db.example.com", Ports: []int{5432, 6432}},
	"GET,HEAD a.test:443/x:y,z":     {Host: "a.test", Ports: []int{443}, Methods: []string{"GET", "HEAD"}, PathPrefixes: []string{"/x:y,z"}},
	"cafe/8":                        {Host: "cafe", PathPrefixes: []string{"/8"}},
	"10.1.2.3":                      {CIDR: "10.1.2.3"},
	"10.1.2.3/v1":                   {CIDR: "10.1.2.3", PathPrefixes: []string{"/v1"}},
	"10.1.2.3:80/8":                 {CIDR: "10.1.2.3", Ports: []int{80}, PathPrefixes: []string{"/8"}},
	"10.0.0.0/8":                    {CIDR: "10.0.0.0/8"},
	"10.0.0.0/8:22,5432":            {CIDR: "10.0.0.0/8", Ports: []int{22, 5432}},
	"10.0.0.0/8:*":                  {CIDR: "10.0.0.0/8", AnyPort: true},
	"fd00::/8":                      {CIDR: "fd00::/8"},
	"2001:db8::1":                   {CIDR: "2001:db8::1"},
	"[fd00::/8]:443":                {CIDR: "fd00::/8", Ports: []int{443}},
	"HTTPS://A.test:443/v1/":        {URL: "HTTPS://A.test:443/v1/"},
	"POST https://a.test/v1/":       {URL: "https://a.test/v1/", Methods: []string{"POST"}},
	"https://a.test:443,8443/v1":    {URL: "https://a.test/v1", Ports: []int{443, 8443}},
	"ssh://a.test:*":                {URL: "ssh://a.test", AnyPort: true},
	"http://10.1.2.3/8":             {URL: "http://10.1.2.3/8"},
	"https://[2001:db8::1]:8443/v1": {URL: "https://[2001:db8::1]:8443/v1"},
}

func TestParseRule(t *testing.T) {
	for text, want := range writtenRules {
		got, err := parseRule(" " + text + "\n")
		if err != nil || !reflect.DeepEqual(got, want) {
			t.Errorf("parseRule(%q) = %+v, %v; want %+v", text, got, err, want)
		}
		if back := formatRule(want); !slices.Equal(back, []string{text}) {
			t.Errorf("formatRule gave %q, want %q", back, text)
		}
	}
	for _, text := range []string{
		"", "https://", "a.test b.test", "GET, a.test", "GET a b", "/x", "[]", "a.test:", "a.test:0", "a.test:65536", "a.test:80,*", "[::1]80",
	} {
		if rule, err := parseRule(text); err == nil {
			t.Errorf("parseRule(%q) = %+v, want an error", text, rule)
		}
	}
}

func TestFormatRuleFromTheAPI(t *testing.T) {
	for want, rule := range map[string]api.EgressRule{
		"GET a.test/x|GET a.test/y": {Host: "a.test", Methods: []string{"GET"}, PathPrefixes: []string{"/x", "/y"}},
		"a.test:22":                 {Host: " a.test:22 ", Ports: []int{22}},
		"https://a.test:8443/x":     {Host: "https://a.test/", Ports: []int{8443}, PathPrefixes: []string{"/x"}},
		"10.1.2.3/32/8":             {CIDR: "10.1.2.3", PathPrefixes: []string{"/8"}},
	} {
		if got := strings.Join(formatRule(rule), "|"); got != want {
			t.Errorf("%v is shown as %q, want %q", rule, got, want)
		}
	}
}

// A rule that was given to --allow can be given to --unset-allow.
func FuzzParseRule(f *testing.F) {
	for text := range writtenRules {
		f.Add(text)
	}
	f.Fuzz(func(t *testing.T, text string) {
		rule, err := parseRule(text)
		if err != nil {
			return
		}
		if rule.Host+rule.CIDR+rule.URL == "" {
			t.Fatalf("%q gave a rule with no target", text)
		}
		rules := []api.EgressRule{rule}
		if left, err := editRules("allow", rules, nil, rules); err != nil || len(left) > 0 {
			t.Fatalf("unsetting %q left %v, %v", text, left, err)
		}
	})
}
