package api

import (
	"fmt"
	"maps"
	"net/url"
	"slices"
	"strings"
	"unicode"
	"unicode/utf8"
)

// The limits of an OIDC trust.
const (
	MaxTrustTextBytes      = 1024
	MaxTrustClaims         = 32
	MinTrustSessionSeconds = 60
)

func checkTrustText(field, text, wanted string) error {
	switch {
	case text == "":
		return Invalid(field, "is empty; give %s", wanted)
	case len(text) > MaxTrustTextBytes:
		return Invalid(field, "is %d bytes long; use at most %d", len(text), MaxTrustTextBytes)
	case !utf8.ValidString(text) || strings.ContainsFunc(text, unicode.IsControl) || text != strings.TrimSpace(text):
		return Invalid(field, "%.80q has a control character, or space at an end; remove it", text)
	}
	return nil
}

// CheckIssuer checks an OIDC trust's issuer.
func CheckIssuer(issuer string) error {
	const wanted = "the iss that tokens have, such as https://token.actions.githubusercontent.com"
	if err := checkTrustText("issuer", issuer, wanted); err != nil {
		return err
	}
	if u, err := url.Parse(issuer); err != nil || u.Scheme != "https" || u.Hostname() == "" || u.User != nil || strings.ContainsAny(issuer, "?#* ") {
		return Invalid("issuer", "is not an https URL with no user, query, fragment or *; give %s", wanted)
	}
	return nil
}

// CheckAudience checks an OIDC trust's audience.
func CheckAudience(audience string) error {
	return checkTrustText("audience", audience, "the aud that tokens have, such as the appliance's URL")
}

// CheckSubject checks an OIDC trust's subject.
func CheckSubject(subject string) error {
	const wanted = "the sub that tokens have, such as repo:acme/infra:ref:refs/heads/main"
	if err := checkTrustText("subject", subject, wanted); err != nil {
		return err
	}
	if !strings.ContainsFunc(subject, func(r rune) bool { return unicode.IsLetter(r) || unicode.IsDigit(r) }) {
		return Invalid("subject", "%.80q would admit anybody who can get a token from the issuer; give %s", subject, wanted)
	}
	return nil
}

// CheckClaims checks an OIDC trust's claims.
func CheckClaims(claims map[string]string) error {
	if len(claims) > MaxTrustClaims {
		return Invalid("claims", "has %d entries; use at most %d", len(claims), MaxTrustClaims)
	}
	for _, name := range slices.Sorted(maps.Keys(claims)) {
		field := fmt.Sprintf("claims[%.80q]", name)
		if err := checkTrustText(field, name, "the name of a claim"); err != nil {
			return err
		}
		if err := checkTrustText(field, claims[name], "the claim's value, in which * stands for any text"); err != nil {
			return err
		}
	}
	return nil
}
