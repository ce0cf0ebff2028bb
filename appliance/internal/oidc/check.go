package oidc

import (
	"fmt"
	"maps"
	"net/url"
	"slices"
	"strings"
	"unicode"
	"unicode/utf8"

	"github.com/ingle-sh/ingle/appliance/api"
)

// The limits of a trust.
const (
	maxTextBytes      = 1024
	maxClaims         = 32
	minSessionSeconds = 60
)

// Check checks all of a trust but its name, principal and role.
func Check(spec api.OIDCTrustSpec) error {
	if err := checkIssuer(spec.Issuer); err != nil {
		return err
	}
	if err := checkText("audience", spec.Audience, "the aud that tokens have, such as the appliance's URL"); err != nil {
		return err
	}
	if err := checkSubject(spec.Subject); err != nil {
		return err
	}
	if err := checkClaims(spec.Claims); err != nil {
		return err
	}
	if spec.JWKS != "" {
		if _, err := parseKeys([]byte(spec.JWKS)); err != nil {
			return api.Invalid("jwks", "%v; give the document at the issuer's jwks_uri", err)
		}
	}
	if s := spec.SessionSeconds; s != 0 && (s < minSessionSeconds || s > api.MaxSessionSeconds) {
		return api.Invalid("session_seconds", "is %d; use %d to %d, or leave it out for %d", s, minSessionSeconds, api.MaxSessionSeconds, api.DefaultSessionSeconds)
	}
	return nil
}

func checkText(field, text, wanted string) error {
	switch {
	case text == "":
		return api.Invalid(field, "is empty; give %s", wanted)
	case len(text) > maxTextBytes:
		return api.Invalid(field, "is %d bytes long; use at most %d", len(text), maxTextBytes)
	case !utf8.ValidString(text) || strings.ContainsFunc(text, unicode.IsControl) || text != strings.TrimSpace(text):
		return api.Invalid(field, "%.80q has a control character, or space at an end; remove it", text)
	}
	return nil
}

func checkIssuer(issuer string) error {
	const wanted = "the iss that tokens have, such as https://token.actions.githubusercontent.com"
	if err := checkText("issuer", issuer, wanted); err != nil {
		return err
	}
	if u, err := url.Parse(issuer); err != nil || !isHTTPS(u) || strings.ContainsAny(issuer, "?#* ") {
		return api.Invalid("issuer", "is not an https URL with no user, query, fragment or *; give %s", wanted)
	}
	return nil
}

func isHTTPS(u *url.URL) bool { return u.Scheme == "https" && u.Hostname() != "" && u.User == nil }

func checkSubject(subject string) error {
	const wanted = "the sub that tokens have, such as repo:acme/infra:ref:refs/heads/main"
	if err := checkText("subject", subject, wanted); err != nil {
		return err
	}
	if !strings.ContainsFunc(subject, func(r rune) bool { return unicode.IsLetter(r) || unicode.IsDigit(r) }) {
		return api.Invalid("subject", "%.80q would admit anybody who can get a token from the issuer; give %s", subject, wanted)
	}
	return nil
}

func checkClaims(claims map[string]string) error {
	if len(claims) > maxClaims {
		return api.Invalid("claims", "has %d entries; use at most %d", len(claims), maxClaims)
	}
	for _, name := range slices.Sorted(maps.Keys(claims)) {
		field := fmt.Sprintf("claims[%.80q]", name)
		if err := checkText(field, name, "the name of a claim"); err != nil {
			return err
		}
		if err := checkText(field, claims[name], "the claim's value, in which * stands for any text"); err != nil {
			return err
		}
	}
	return nil
}
