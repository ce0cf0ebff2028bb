package secret

import (
	"encoding/base64"
	"encoding/json"
	"fmt"
	"net/http"
	"reflect"
	"slices"
	"strings"
	"testing"

	"github.com/ingle-sh/ingle/appliance/api"
	"github.com/ingle-sh/ingle/appliance/internal/egress"
	"github.com/ingle-sh/ingle/appliance/internal/redact"
)

var holder = Holder{ID: "id", Variable: "TOKEN", StandIn: "STANDIN"}

func must[T any](v T, err error) T {
	if err != nil {
		panic(err)
	}
	return v
}

func basic(login string) string { return "Basic " + base64.StdEncoding.EncodeToString([]byte(login)) }

func header(lines ...string) http.Header {
	h := http.Header{}
	for _, line := range lines {
		if name, value, ok := strings.Cut(line, ": "); ok {
			h.Add(name, value)
		}
	}
	return h
}

func callTo(host, path string, h http.Header) Call {
	return Call{Destination: egress.Destination{Host: host, Port: 443}, Method: http.MethodGet, Path: path, Header: h}
}

func applied(t *testing.T, g Grant, c Call) http.Header {
	t.Helper()
	out := must(http.NewRequestWithContext(t.Context(), c.Method, "https://"+c.Host+c.Path, nil))
	out.Header = c.Header.Clone()
	if err := g.Apply(c, out); err != nil {
		t.Fatal(err)
	}
	return out.Header
}

func TestForms(t *testing.T) {
	const a = "Authorization: "
	own := func(auth *api.SecretAuth) api.SecretSpec { return api.SecretSpec{Auth: auth} }
	of := func(name string) api.SecretSpec { return api.SecretSpec{Preset: name} }
	anyUser, bot := own(&api.SecretAuth{Type: api.AuthBasic}), own(&api.SecretAuth{Type: api.AuthBasic, Username: "bot"})
	two := own(custom("x-one", "k={{value}};v=1", "X-Two", "{{  value }}/{{ value}}"))
	for _, tc := range []struct {
		spec       api.SecretSpec
		sent, want string
		presented  bool
	}{
		{own(bearer), a + "bearer  STANDIN", a + "Bearer real", true},
		{own(bearer), a + "BearerSTANDIN", a + "Bearer real", false},
		{own(bearer), a + "Bearer STANDINx", a + "Bearer real", false},
		{own(bearer), a + "STANDIN", a + "Bearer real", false},
		{own(apiKey("x-api-key", "")), "X-Api-Key: STANDIN", "X-Api-Key: real", true},
		{own(apiKey("x-api-key", "")), "X-Api-Key: Bearer STANDIN", "X-Api-Key: real", false},
		{anyUser, a + basic("me:STANDIN"), a + basic("me:real"), true},
		{anyUser, a + basic(":STANDIN"), a + basic("x:real"), true},
		{anyUser, a + basic("STANDIN:"), a + basic("real:"), true},
		{anyUser, a + basic("STANDIN:X"), a + basic("real:X"), true},
		{anyUser, a + basic("STANDIN:STANDIN"), a + basic("x:real"), true},
		{anyUser, a + basic("me:dummy"), a + basic("me:real"), false},
		{anyUser, "", a + basic("x:real"), false},
		{bot, a + basic("STANDIN:"), a + basic("bot:real"), true},
		{two, "X-One: k=STANDIN;v=1", "X-One: k=real;v=1\nX-Two: real/real", true},
		{two, "X-One: STANDIN", "X-One: k=real;v=1\nX-Two: real/real", false},
		{of("github"), a + "token STANDIN", a + "token real", true},
		{of("github"), a + basic("STANDIN:x-oauth-basic"), a + basic("x-access-token:real"), true},
		{of("gitlab"), "PRIVATE-TOKEN: STANDIN", "Private-Token: real", true},
		{of("anthropic"), a + "Bearer STANDIN\nX-Api-Key: STANDIN", a + "Bearer real\nX-Api-Key: real", true},
		{of("anthropic"), a + "Bearer dummy", "X-Api-Key: real", false},
		{of("linear"), a + "STANDIN", a + "real", true},
		{of("stripe"), a + basic("STANDIN:"), a + basic("real:"), true},
	} {
		tc.spec.Hosts = []string{"a.test"}
		g, c := must(NewGrant(holder, tc.spec, "real")), callTo("a.test", "/", header(strings.Split(tc.sent, "\n")...))
		if got := applied(t, g, c); g.Presented(c) != tc.presented || !reflect.DeepEqual(got, header(strings.Split(tc.want, "\n")...)) {
			t.Errorf("%q: got %v, presented %v; want %q", tc.sent, got, g.Presented(c), tc.want)
		}
		if c.Host = "b.test"; g.Presented(c) {
			t.Errorf("%q is presented to another host", tc.sent)
		}
	}
}

func TestGitGetsBasicWithoutAStandIn(t *testing.T) {
	g := must(NewGrant(holder, api.SecretSpec{Preset: "github"}, "real"))
	if got := applied(t, g, callTo("github.com", "/a/b/info/refs", header())).Get(authorization); got != basic("x-access-token:real") {
		t.Error(got)
	}
	if d, _ := g.Home(); d.Host != "api.github.com" || d.Port != 443 {
		t.Error(d)
	}
}

func TestPerHost(t *testing.T) {
	spec := api.SecretSpec{Hosts: []string{"*.a.test"}, Auth: bearer, PerHost: []api.SecretHostAuth{perHost(apiKey("K", ""), "k.a.test")}}
	g := must(NewGrant(holder, spec, "real"))
	for host, want := range map[string]string{"k.a.test": "K: real", "x.a.test": "Authorization: Bearer real"} {
		if got := applied(t, g, callTo(host, "/", header())); !reflect.DeepEqual(got, header(want)) {
			t.Errorf("%s: got %v", host, got)
		}
	}
}

func TestCovers(t *testing.T) {
	for _, tc := range []struct {
		entry, host string
		port        uint16
		want        bool
	}{
		{" API.Test. ", "api.test", 8443, true},
		{"https://api.test/", "api.test", 443, true},
		{"https://api.test", "api.test", 8443, false},
		{"api.test:8443", "api.test", 443, false},
		{"bücher.test", "xn--bcher-kva.test", 443, true},
		{"*.api.test", "api.test", 443, false},
		{"*.windows.net", "login.windows.net", 443, true},
		{"*.windows.net", "stranger.blob.core.windows.net", 443, false},
		{"*.amazonaws.com", "b.s3.eu-west-1.amazonaws.com", 443, true},
		{"*.s3.us-east-1.amazonaws.com", "b.s3.us-east-1.amazonaws.com", 443, true},
		{"*.amazonaws.com", "id.execute-api.eu-west-1.amazonaws.com", 443, false},
		{"id.execute-api.eu-west-1.amazonaws.com", "id.execute-api.eu-west-1.amazonaws.com", 443, true},
	} {
		g := must(NewGrant(holder, api.SecretSpec{Preset: "aws", Hosts: []string{tc.entry}}, "id:key"))
		if g.Covers(egress.Destination{Host: tc.host, Port: tc.port}) != tc.want {
			t.Errorf("%+v", tc)
		}
	}
}

func TestScopeReachesEveryKindOfSecret(t *testing.T) {
	for _, tc := range []struct {
		preset     string
		scope      api.SecretScope
		path, want string
	}{
		{"npm", api.SecretScope{Methods: []string{"get"}, PathPrefixes: []string{"/v1"}}, "/v1/x", "<nil>"},
		{"npm", api.SecretScope{Methods: []string{"put"}}, "/v1", "only PUT under /"},
		{"npm", api.SecretScope{PathPrefixes: []string{"/v1"}}, "/v1/..%2fv2", "under /v1"},
		{"github", api.SecretScope{Repositories: []string{"a/b"}}, "/api/v3/repos/a/c", "a/c is not in"},
		{"aws", api.SecretScope{}, "/", "not signed"},
	} {
		g := must(NewGrant(holder, api.SecretSpec{Preset: tc.preset, Hosts: []string{"a.test"}, Scope: &tc.scope}, "id:key"))
		if err := g.Permits(callTo("a.test", tc.path, header())); !strings.Contains(fmt.Sprint(err), tc.want) {
			t.Errorf("%+v: got %v", tc, err)
		}
	}
}

func TestEchoes(t *testing.T) {
	g := must(NewGrant(holder, api.SecretSpec{Preset: "github"}, "real"))
	got := g.Echoes(callTo("github.com", "/", header("Authorization: "+basic("me:STANDIN"))))
	want := []redact.Echo{{Text: basic("x-access-token:real")[6:], StandIn: basic("me:STANDIN")[6:]}, {Text: "real", StandIn: "STANDIN"}}
	if !slices.Equal(got, want) {
		t.Error(got)
	}
	g = must(NewGrant(holder, api.SecretSpec{Preset: "aws"}, "id:key:token"))
	got = g.Echoes(callTo("sts.amazonaws.com", "/", header()))
	for _, text := range []string{"id", "key", "token", "74 6f 6b 65 6e"} {
		if !slices.Contains(got, redact.Echo{Text: text, StandIn: "STANDIN"}) {
			t.Errorf("no echo of %q", text)
		}
	}
}

func TestEveryPresetIsValidAndItsStandInIsFound(t *testing.T) {
	if !slices.IsSorted(presetNames()) {
		t.Error("the presets are not sorted")
	}
	for _, p := range Presets() {
		standIn := standInFor(p.Name)
		marks := callTo("a.test", "/", header("Authorization: "+basic("x:"+standIn))).Marks()
		if err := CheckSpec(api.SecretSpec{Name: "s", Preset: p.Name}); err != nil || len(marks) != 1 || standIn != p.StandInPrefix+marks[0] {
			t.Errorf("%s: %v, %q, %q", p.Name, err, standIn, marks)
		}
		checkInvalid(t, api.SecretValue(standIn).Check(), "value", "stand-in")
	}
}

func TestGrantDoesNotPrintItsValue(t *testing.T) {
	grant := must(NewGrant(holder, api.SecretSpec{Preset: "aws"}, "hush:hush"))
	texts := []string{string(must(json.Marshal(grant)))}
	for _, verb := range []string{"%v", "%+v", "%#v", "%s", "%q"} {
		texts = append(texts, fmt.Sprintf(verb, grant), fmt.Sprintf(verb, struct{ hidden []Grant }{[]Grant{grant}}))
	}
	if all := strings.Join(texts, "\n"); strings.Contains(all, "hush") {
		t.Error(all)
	}
}

func FuzzForms(f *testing.F) {
	f.Add("Key {{ value }}, v=1", basic("a:STANDIN"))
	f.Fuzz(func(t *testing.T, text, line string) {
		forms := []form{basicForm{}}
		if a, err := parseAuth("auth", *custom(authorization, text)); err == nil {
			forms = append(forms, a.forms...)
		}
		for _, f := range forms {
			h := http.Header{authorization: {line}}
			if f.set(h, "STANDIN", "VALUE"); !f.holds(h, "VALUE") {
				t.Errorf("%v does not find the value in %v", f, h)
			}
		}
	})
}
