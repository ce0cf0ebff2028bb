package secret

import (
	"errors"
	"strings"
	"testing"

	"golang.org/x/net/http/httpguts"

	"github.com/ingle-sh/ingle/appliance/api"
)

var bearer = &api.SecretAuth{Type: api.AuthBearer}

func apiKey(header, prefix string) *api.SecretAuth {
	return &api.SecretAuth{Type: api.AuthAPIKey, Header: header, Prefix: prefix}
}

func custom(pairs ...string) *api.SecretAuth {
	a := &api.SecretAuth{Type: api.AuthCustom, Headers: map[string]string{}}
	for i := 0; i < len(pairs); i += 2 {
		a.Headers[pairs[i]] = pairs[i+1]
	}
	return a
}

func perHost(a *api.SecretAuth, hosts ...string) api.SecretHostAuth {
	return api.SecretHostAuth{Hosts: hosts, SecretAuth: *a}
}

func checkInvalid(t *testing.T, err error, field, text string) {
	t.Helper()
	e, ok := errors.AsType[*api.Error](err)
	if !ok || e.Code != api.CodeInvalid || e.Field != field || !strings.Contains(e.Message, text) {
		t.Errorf("got %v, want an invalid %s that mentions %q", err, field, text)
	}
}

func TestCheckSpecHosts(t *testing.T) {
	check := func(hosts ...string) error { return CheckSpec(api.SecretSpec{Name: "s", Hosts: hosts, Auth: bearer}) }
	if err := check("API.example.com.", "*.example.co.uk", "*.corp.internal", "github.io", "vault"); err != nil {
		t.Error(err)
	}
	checkInvalid(t, check(), "hosts", "is required")
	checkInvalid(t, check(make([]string, api.MaxSecretHosts+1)...), "hosts", "at most 16")
	for host, want := range map[string]string{
		"http://b.test": "only over HTTPS", "ssh://b.test": "only over HTTPS", "b.test/v1": "scope.path_prefixes",
		"192.0.2.1": "is an address", "192.0.2.0/24": "is an address", "*": "anyone", "https://u:p@b.test": "password",
	} {
		checkInvalid(t, check("a.test", host), "hosts[1]", want)
	}
	for _, host := range []string{"*.com", "*.CO.UK", "*.github.io", "*.compute.amazonaws.com", "*.amazonaws.com", "*.eu-west-1.amazonaws.com"} {
		checkInvalid(t, check(host), "hosts[0]", "anyone")
	}
	checkInvalid(t, CheckSpec(api.SecretSpec{}), "name", "is required")
}

func TestCheckSpecAuth(t *testing.T) {
	for _, tc := range []struct {
		auth        *api.SecretAuth
		field, text string
	}{
		{nil, "auth", "is required"},
		{&api.SecretAuth{Type: "digest"}, "auth.type", "bearer, api-key"},
		{&api.SecretAuth{Type: api.AuthBasic, Username: "a:b"}, "auth.username", "':'"},
		{&api.SecretAuth{Type: api.AuthBearer, Username: "a"}, "auth.username", "remove it"},
		{custom(), "auth.headers", "1 to 8"},
		{custom("X", "plain"), `auth.headers["X"]`, "no {{ value }}"},
		{custom("X", "{{value}}{{ other }}"), `auth.headers["X"]`, "placeholder"},
		{custom("X", "{{value}}\n"), `auth.headers["X"]`, "control"},
		{custom("X", "{{value}}", "x", "{{value}}"), `auth.headers["x"]`, "second time"},
		{custom("Host", "{{value}}"), `auth.headers["Host"]`, "cannot carry"},
		{&api.SecretAuth{Type: api.AuthBearer, Header: "X"}, "auth.header", "remove it"},
		{&api.SecretAuth{Type: api.AuthBearer, Prefix: "X"}, "auth.prefix", "remove it"},
		{apiKey("", ""), "auth.header", "is required"},
		{apiKey("X-Key:", ""), "auth.header", "no colon"},
		{apiKey("host", ""), "auth.header", "cannot carry"},
		{apiKey("CONTENT-LENGTH", ""), "auth.header", "cannot carry"},
		{apiKey("TE", ""), "auth.header", "cannot carry"},
		{apiKey(strings.Repeat("x", 129), ""), "auth.header", "at most"},
		{apiKey("X-Key", "a\r\nb"), "auth.prefix", "control"},
		{apiKey("X-Key", " a"), "auth.prefix", "starts with a space"},
		{apiKey("X-Key", strings.Repeat("x", 129)), "auth.prefix", "at most"},
	} {
		checkInvalid(t, CheckSpec(api.SecretSpec{Name: "s", Hosts: []string{"a.test"}, Auth: tc.auth}), tc.field, tc.text)
	}
}

func TestCheckValueNamesTheCauseButNotTheValue(t *testing.T) {
	const token = "tok3n"
	if err := api.SecretValue(token + " +/=é").Check(); err != nil {
		t.Error(err)
	}
	for value, want := range map[string]string{
		"":                          "is empty",
		strings.Repeat(token, 2000): "at most 8192",
		token + "\n":                "newline",
		token + "\r\n":              "newline",
		token + "\r":                "carriage return",
		token + " ":                 "ends with a space",
		" " + token:                 "starts with white space",
		"\ufeff" + token:            "byte order mark",
		token + "\nx":               "line break",
		token + "\x00x":             "control character",
		token + "\xff":              "UTF-8",
		NewStandIn():                "stand-in",
	} {
		err := api.SecretValue(value).Check()
		checkInvalid(t, err, "value", want)
		if err != nil && strings.Contains(err.Error(), token) {
			t.Errorf("the error shows the value: %v", err)
		}
	}
}

func FuzzCheckValue(f *testing.F) {
	f.Add("token")
	f.Add("a\tb\n")
	f.Fuzz(func(t *testing.T, value string) {
		if api.SecretValue(value).Check() == nil && (!httpguts.ValidHeaderFieldValue(value) || strings.TrimSpace(value) != value) {
			t.Errorf("%q would not survive in a header", value)
		}
	})
}

func TestCheckSpecAsAWhole(t *testing.T) {
	type entries = []api.SecretHostAuth
	hosts, signed := []string{"a.test", "*.b.test"}, &api.SecretAuth{Type: api.AuthAWSSigV4}
	for _, tc := range []struct {
		spec        api.SecretSpec
		field, text string
	}{
		{api.SecretSpec{Preset: "GitHub"}, "preset", "github, gitlab"},
		{api.SecretSpec{Preset: "github", Auth: bearer}, "auth", "preset"},
		{api.SecretSpec{Preset: "github", PerHost: entries{perHost(bearer, "github.com")}}, "per_host", "preset"},
		{api.SecretSpec{Preset: "github", Source: &api.SecretSource{Type: "vault"}}, "source.type", "this release"},
		{api.SecretSpec{Preset: "aws", Hosts: []string{"*.execute-api.us-east-1.amazonaws.com"}}, "hosts[0]", "anyone"},
		{api.SecretSpec{Hosts: hosts, PerHost: entries{perHost(bearer, "a.test")}}, "hosts[1]", "no form"},
		{api.SecretSpec{Hosts: hosts, PerHost: entries{perHost(bearer, "a.test:443", "*.b.test")}}, "hosts[0]", "no form"},
		{api.SecretSpec{Hosts: hosts, PerHost: entries{perHost(bearer, "b.test")}}, "per_host[0].hosts[0]", "not within"},
		{api.SecretSpec{Hosts: hosts, PerHost: entries{perHost(bearer, "x.b.test"), perHost(bearer, "*.B.test")}}, "per_host[1].hosts[0]", "overlaps"},
		{api.SecretSpec{Hosts: hosts, PerHost: entries{perHost(apiKey("", ""), "a.test")}}, "per_host[0].header", "required"},
		{api.SecretSpec{Hosts: hosts, Auth: bearer, PerHost: entries{perHost(signed, "a.test")}}, "per_host", "two secrets"},
		{api.SecretSpec{Preset: "gitlab", Scope: &api.SecretScope{Access: "read"}}, "scope.access", "github"},
		{api.SecretSpec{Preset: "aws", Scope: &api.SecretScope{Repositories: []string{"a/b"}}}, "scope.repositories", "github"},
		{api.SecretSpec{Preset: "github", Scope: &api.SecretScope{Regions: []string{"a"}}}, "scope.regions", "aws"},
		{api.SecretSpec{Preset: "github", Scope: &api.SecretScope{Access: "admin"}}, "scope.access", `"read"`},
		{api.SecretSpec{Preset: "github", Scope: &api.SecretScope{Repositories: []string{"github.com/a"}}}, "scope.repositories[0]", "OWNER/NAME"},
		{api.SecretSpec{Preset: "aws", Scope: &api.SecretScope{Services: []string{"*"}}}, "scope.services[0]", "leave the list out"},
		{api.SecretSpec{Preset: "npm", Scope: &api.SecretScope{PathPrefixes: []string{"v1"}}}, "scope.path_prefixes[0]", `"/v1"`},
	} {
		tc.spec.Name = "s"
		checkInvalid(t, CheckSpec(tc.spec), tc.field, tc.text)
	}
}

func FuzzParseHost(f *testing.F) {
	f.Add(" HTTPS://*.B\u00fccher.example.:8443/")
	f.Fuzz(func(t *testing.T, text string) {
		h, err := parseHost("f", text)
		if err != nil {
			return
		}
		if again, err := parseHost("f", h.String()); err != nil || again != h {
			t.Errorf("%q reads as %v, and that as %v, %v", text, h, again, err)
		}
	})
}
