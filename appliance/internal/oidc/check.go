package oidc

import (
	"cmp"
	"net/url"

	"github.com/ingle-sh/ingle/appliance/api"
)

// Check checks all of a trust but its name, principal and role.
func Check(spec api.OIDCTrustSpec) error {
	if err := cmp.Or(api.CheckIssuer(spec.Issuer), api.CheckAudience(spec.Audience), api.CheckSubject(spec.Subject), api.CheckClaims(spec.Claims)); err != nil {
		return err
	}
	if spec.JWKS != "" {
		if _, err := parseKeys([]byte(spec.JWKS)); err != nil {
			return api.Invalid("jwks", "%v; give the document at the issuer's jwks_uri", err)
		}
	}
	if s := spec.SessionSeconds; s != 0 && (s < api.MinTrustSessionSeconds || s > api.MaxSessionSeconds) {
		return api.Invalid("session_seconds", "is %d; use %d to %d, or leave it out for %d", s, api.MinTrustSessionSeconds, api.MaxSessionSeconds, api.DefaultSessionSeconds)
	}
	return nil
}

func isHTTPS(u *url.URL) bool { return u.Scheme == "https" && u.Hostname() != "" && u.User == nil }
