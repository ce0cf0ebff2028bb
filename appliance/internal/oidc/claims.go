package oidc

import (
	"bytes"
	"encoding/json"
	"maps"
	"slices"
	"strconv"
	"strings"

	"github.com/go-jose/go-jose/v4/jwt"

	"github.com/ingle-sh/ingle/appliance/api"
)

// admit holds a genuine token's claims to a trust. Anybody may have an account
// with the issuer, so a refusal shows what the token has, never what the trust wants.
func admit(spec api.OIDCTrustSpec, standard jwt.Claims, payload []byte) error {
	var claims map[string]any
	decoder := json.NewDecoder(bytes.NewReader(payload))
	decoder.UseNumber()
	if decoder.Decode(&claims) != nil {
		return refuse("the token's claims are malformed")
	}
	if !standard.Audience.Contains(spec.Audience) {
		return mismatch(claims, "aud")
	}
	if standard.Subject == "" || !matches(spec.Subject, standard.Subject) {
		return mismatch(claims, "sub")
	}
	for _, name := range slices.Sorted(maps.Keys(spec.Claims)) {
		if !slices.ContainsFunc(texts(claims[name]), func(text string) bool { return matches(spec.Claims[name], text) }) {
			return mismatch(claims, name)
		}
	}
	return nil
}

func mismatch(claims map[string]any, name string) error {
	values := texts(claims[name])
	if len(values) == 0 {
		return api.Errorf(api.CodeUnauthorized, "the trust asks for the claim %q, and the OIDC token has none that is text, a number, a boolean or a list of those", name)
	}
	return api.Errorf(api.CodeUnauthorized, "the OIDC token's claim %q is %.400q, which the trust does not admit", name, strings.Join(values, ", "))
}

// texts returns a claim's value, or each of a list's, as text. Null and objects have none.
func texts(claim any) []string {
	switch value := claim.(type) {
	case string:
		return []string{value}
	case bool:
		return []string{strconv.FormatBool(value)}
	case json.Number:
		return []string{value.String()}
	case []any:
		var all []string
		for _, element := range value {
			all = append(all, texts(element)...)
		}
		return all
	}
	return nil
}

// matches reports whether the whole of text fits a pattern in which * is any text.
func matches(pattern, text string) bool {
	parts := strings.Split(pattern, "*")
	if len(parts) == 1 {
		return pattern == text
	}
	rest, ok := strings.CutPrefix(text, parts[0])
	for i := 1; ok && i < len(parts)-1; i++ {
		_, rest, ok = strings.Cut(rest, parts[i])
	}
	return ok && strings.HasSuffix(rest, parts[len(parts)-1])
}
