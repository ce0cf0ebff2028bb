package sigv4

import (
	"cmp"
	"errors"
	"fmt"
	"net/url"
	"slices"
	"strings"

	"github.com/ingle-sh/ingle/appliance/api"
)

const maxNames = 64

// Scope is the regions and services that may be signed for. The zero Scope has all.
type Scope struct{ regions, services []string }

// ParseScope reads a scope. Its error is an api.Invalid.
func ParseScope(regions, services []string) (s Scope, err error) {
	if s.regions, err = parseNames("scope.regions", regions, `a region, such as "eu-west-1"`); err != nil {
		return Scope{}, err
	}
	s.services, err = parseNames("scope.services", services, `a service's signing name, such as "s3"`)
	return s, err
}

func parseNames(field string, texts []string, want string) (names []string, _ error) {
	if len(texts) > maxNames {
		return nil, api.Invalid(field, "has %d entries; use at most %d", len(texts), maxNames)
	}
	for i, text := range texts {
		name := strings.ToLower(strings.TrimSpace(text))
		if !namePattern.MatchString(name) {
			return nil, api.Invalid(api.Index(field, i), "%.40q is not %s; write one in each entry, or leave the list out to allow all", text, want)
		}
		names = append(names, name)
	}
	slices.Sort(names)
	return slices.Compact(names), nil
}

// Permits returns nil if a call may be signed, as far as that shows without the body.
func (s Scope) Permits(c Call) error {
	_, _, err := s.admit(c)
	return err
}

// admit returns what to sign a permitted call for, and its query.
func (s Scope) admit(c Call) (claim, url.Values, error) {
	query, err := parseQuery(c.Query)
	if err != nil {
		return claim{}, nil, errors.New("its query has a '%' that starts no escape, or too many parameters")
	}
	cl, err := parseClaim(c.Header, query)
	if err == nil && !cl.signed {
		cl, err = s.infer(c.Host)
	}
	if err != nil {
		return claim{}, nil, err
	}
	return cl, query, cmp.Or(
		checkName("region", cl.region, s.regions), checkName("service", cl.service, s.services),
		checkPayloadMode(c.Header), checkPurpose(c, cl, query),
	)
}

func checkName(kind, name string, allowed []string) error {
	if len(allowed) > 0 && !slices.Contains(allowed, strings.ToLower(name)) {
		return fmt.Errorf("it is for %s %q, and scope.%[1]ss has only %[3]s", kind, name, strings.Join(allowed, ", "))
	}
	return nil
}

// infer returns what to sign an unsigned call for. What the host shows comes
// first, so that a call outside the scope is refused as such.
func (s Scope) infer(host string) (claim, error) {
	e, ok := parseEndpoint(host)
	if !ok || e.prefixed && !IsEndpoint(host) && e.service != "execute-api" {
		e.service = ""
	}
	cl := claim{region: cmp.Or(e.region, only(s.regions)), service: cmp.Or(signingNames[e.service], e.service)}
	if !slices.Contains(s.services, cl.service) && e.service != "s3" {
		cl.service = cmp.Or(only(s.services), cl.service) // a host need not show the signing name
	}
	if cl.region == "" && e.service != "" {
		cl.region = globalRegion
	}
	if cl.region == "" || cl.service == "" {
		return claim{}, fmt.Errorf("it is not signed, and %s does not show a region and a service; sign it with any keys, or give the secret one entry each in scope.regions and scope.services", host)
	}
	return cl, nil
}

func only(names []string) string {
	if len(names) != 1 {
		return ""
	}
	return names[0]
}
