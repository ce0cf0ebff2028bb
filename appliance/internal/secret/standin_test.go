package secret

import (
	"encoding/json"
	"fmt"
	"net/http"
	"regexp"
	"strings"
	"testing"

	"github.com/ingle-sh/ingle/appliance/api"
)

func TestNewStandIn(t *testing.T) {
	a, b := NewStandIn(), NewStandIn()
	if a == b || !regexp.MustCompile(`^ingle_standin_[a-z0-9]{26,}$`).MatchString(a) {
		t.Errorf("got %q and %q", a, b)
	}
}

func TestSwapOnlyInTheSecretsFormAndOnItsHosts(t *testing.T) {
	for _, tc := range []struct {
		auth               *api.SecretAuth
		host, header, sent string
		want               string // empty if there is no swap
	}{
		{bearer, "a.api.test", "Authorization", "Bearer STANDIN", "Bearer real"},
		{bearer, "a.api.test", "Authorization", "bearer  STANDIN", "Bearer real"},
		{apiKey("x-api-key", ""), "a.api.test", "X-Api-Key", "STANDIN", "real"},
		{apiKey("Authorization", "token "), "a.api.test", "Authorization", "token STANDIN", "token real"},

		{bearer, "api.test", "Authorization", "Bearer STANDIN", ""},
		{bearer, "a.api.test", "X-Other", "Bearer STANDIN", ""},
		{bearer, "a.api.test", "Authorization", "STANDIN", ""},
		{bearer, "a.api.test", "Authorization", "BearerSTANDIN", ""},
		{bearer, "a.api.test", "Authorization", "Basic STANDIN", ""},
		{bearer, "a.api.test", "Authorization", "Bearer xSTANDIN", ""},
		{bearer, "a.api.test", "Authorization", "Bearer STANDINx", ""},
		{apiKey("X-Api-Key", ""), "a.api.test", "X-Api-Key", "Bearer STANDIN", ""},
	} {
		grant := must(NewGrant("id", "STANDIN", api.SecretSpec{Hosts: []string{"*.API.test"}, Auth: tc.auth}, "real"))
		header := http.Header{tc.header: {tc.sent}}
		presented := grant.Presented(tc.host, header)
		grant.Swap(tc.host, header)
		want := tc.want
		if want == "" {
			want = tc.sent
		}
		if got := header.Get(tc.header); got != want || presented != (tc.want != "") {
			t.Errorf("%s: %s to %s: got %q, presented %v; want %q", tc.header, tc.sent, tc.host, got, presented, want)
		}
	}
}

func TestNewGrantChecksItsInput(t *testing.T) {
	spec := api.SecretSpec{Hosts: []string{"a.test"}, Auth: bearer}
	if _, err := NewGrant("id", "", spec, "real"); err == nil {
		t.Error("accepted an empty stand-in")
	}
	_, err := NewGrant("id", "STANDIN", spec, "")
	checkInvalid(t, err, "value", "empty")
	_, err = NewGrant("id", "STANDIN", api.SecretSpec{Auth: bearer}, "real")
	checkInvalid(t, err, "hosts", "required")
}

func TestGrantDoesNotPrintItsValue(t *testing.T) {
	const value = "the-real-value"
	grant := must(NewGrant("id", "STANDIN", api.SecretSpec{Hosts: []string{"a.test"}, Auth: bearer}, value))
	texts := []string{string(must(json.Marshal(grant)))}
	for _, verb := range []string{"%v", "%+v", "%#v", "%s", "%q"} {
		texts = append(texts, fmt.Sprintf(verb, grant), fmt.Sprintf(verb, struct{ hidden []Grant }{[]Grant{grant}}))
	}
	if all := strings.Join(texts, "\n"); strings.Contains(all, value) {
		t.Error(all)
	}
}

func must[T any](v T, err error) T {
	if err != nil {
		panic(err)
	}
	return v
}
