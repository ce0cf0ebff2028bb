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
	checkInvalid(t, check("a.test", "https://b.test"), "hosts[1]", "URL")
	for _, host := range []string{"*.com", "*.CO.UK", "*.github.io", "*.compute.amazonaws.com"} {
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
		{&api.SecretAuth{Type: "basic"}, "auth.type", `"bearer" or "api-key"`},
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
	if err := CheckValue(token + " +/=é"); err != nil {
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
		err := CheckValue(api.SecretValue(value))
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
		if CheckValue(api.SecretValue(value)) == nil && (!httpguts.ValidHeaderFieldValue(value) || strings.TrimSpace(value) != value) {
			t.Errorf("%q would not survive in a header", value)
		}
	})
}
