package oidc

import (
	"crypto/ed25519"
	"crypto/rand"
	"crypto/rsa"
	"errors"
	"fmt"
	"strings"
	"testing"

	"github.com/ingle-sh/ingle/appliance/api"
)

func TestCheck(t *testing.T) {
	type spec = api.OIDCTrustSpec
	private := ed25519.NewKeyFromSeed(make([]byte, ed25519.SeedSize))
	public := jwks(private.Public())
	many := map[string]string{}
	for i := range api.MaxTrustClaims + 1 {
		many[fmt.Sprint(i)] = "x"
	}
	// expect checks each value as one field of a sound trust. With no field, each must pass.
	expect := func(field string, set func(*spec, string), values ...string) {
		t.Helper()
		for _, value := range values {
			s := spec{Issuer: "https://issuer.example.com", Audience: audience, Subject: subject}
			set(&s, value)
			err := Check(s)
			got, _ := errors.AsType[*api.Error](err)
			if (err == nil) != (field == "") || err != nil && (got.Code != api.CodeInvalid || got.Field != field || strings.Contains(got.Message, "hunter2")) {
				t.Errorf("%.80q: got %v, want the field %q", value, err, field)
			}
		}
	}
	issuer, subject, keys := func(s *spec, v string) { s.Issuer = v }, func(s *spec, v string) { s.Subject = v }, func(s *spec, v string) { s.JWKS = v }
	expect("", issuer, "https://a.example.com/", "https://a.example.com:8443/tenant/v2.0")
	expect("issuer", issuer, "", "a.example.com", "http://a.example.com", "https://", "https://u:hunter2@a.example.com",
		"https://a.example.com?", "https://a.example.com#x", "https://*.example.com", "https://a.example.com\n")
	expect("audience", func(s *spec, v string) { s.Audience = v }, "", " a", "a\x00b", "\xff", strings.Repeat("a", api.MaxTrustTextBytes+1))
	expect("", subject, "repo:acme/*", "*@acme.com", "1234")
	expect("subject", subject, "", "*", "**", "*:*/*", "*@*.*", "* *")
	expect("", keys, public, strings.Replace(public, "[", `[{"kty": "future"},`, 1))
	expect("jwks", keys, "hunter2", "{}", `{"keys": []}`, `{"keys": ["hunter2"]}`, `{"keys": [{"kty": "oct", "k": "hunter2"}]}`,
		jwks(private.Public(), private), jwks(must(rsa.GenerateKey(rand.Reader, 1024)).Public()),
		strings.Replace(public, `"kty"`, `"use": "enc", "kty"`, 1), public+strings.Repeat(" ", maxDocumentBytes),
		strings.Replace(public, "[", "["+strings.Repeat("{},", maxKeys), 1))
	expect(`claims["a"]`, func(s *spec, v string) { s.Claims = map[string]string{"a": v} }, "", "x\n")
	expect(`claims[""]`, func(s *spec, v string) { s.Claims = map[string]string{v: "x"} }, "")
	expect("claims", func(s *spec, _ string) { s.Claims = many }, "too many")
	seconds := func(s *spec, v string) { must(fmt.Sscan(v, &s.SessionSeconds)) }
	expect("", seconds, "0", "60", "43200")
	expect("session_seconds", seconds, "-1", "59", "43201")
}
