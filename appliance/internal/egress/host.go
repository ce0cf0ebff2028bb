// Package egress decides what a sandbox may reach: rules over names, ports and
// HTTP requests, and a guard over the addresses that names resolve to.
package egress

import (
	"errors"
	"fmt"
	"net"
	"net/netip"
	"net/url"
	"regexp"
	"strings"
	"unicode/utf8"

	"golang.org/x/net/idna"

	"github.com/ingle-sh/ingle/appliance/api"
)

const (
	maxNameBytes  = 253
	maxLabelBytes = 63
	// maxHostText bounds a host as typed, which can be longer than its ASCII form.
	maxHostText = 1024
)

var (
	// Names in real use have underscores and doubled hyphens, which the
	// standard lookup profile refuses.
	idnaProfile = idna.New(idna.MapForLookup(), idna.BidiRule(), idna.StrictDomainName(false), idna.CheckHyphens(false))

	labelPattern = regexp.MustCompile(`^[a-z0-9_-]+$`)
	// A resolver reads a name that ends in a number, such as 127.1 or
	// 0x7f000001, as an address.
	numberPattern = regexp.MustCompile(`^([0-9]+|0x[0-9a-f]*)$`)

	errAddress = errors.New("is an IP address")
)

// NormalHost returns a name in the form in which names are compared: ASCII,
// lower case, with no surrounding spaces or trailing dot. It refuses addresses
// and anything else that is not a host name, with an error that reads on from
// the name.
func NormalHost(name string) (string, error) {
	if len(name) > maxHostText {
		return "", fmt.Errorf("is longer than %d bytes", maxNameBytes)
	}
	name = strings.TrimSpace(name)
	if _, err := netip.ParseAddr(strings.Trim(name, "[]")); err == nil {
		return "", errAddress
	}
	if strings.ContainsFunc(name, func(r rune) bool { return r >= utf8.RuneSelf }) {
		ascii, err := idnaProfile.ToASCII(name)
		if err != nil || !utf8.ValidString(name) {
			return "", errors.New("is not a valid international name")
		}
		name = ascii
	}
	name = strings.ToLower(strings.TrimSuffix(name, "."))
	if len(name) > maxNameBytes {
		return "", fmt.Errorf("is longer than %d bytes", maxNameBytes)
	}
	labels := strings.Split(name, ".")
	for _, label := range labels {
		switch {
		case label == "":
			return "", errors.New("has an empty label")
		case len(label) > maxLabelBytes:
			return "", fmt.Errorf("has a label longer than %d bytes", maxLabelBytes)
		case !labelPattern.MatchString(label):
			return "", errors.New("has a character other than letters, digits, '-', '_' and '.'")
		}
	}
	if numberPattern.MatchString(labels[len(labels)-1]) {
		return "", errAddress
	}
	return name, nil
}

// Pattern is one host name, or every name below a domain. The zero Pattern
// matches nothing.
type Pattern struct {
	// Name is in normal form.
	Name string
	// Wildcard covers the names at any depth below Name, but not Name itself.
	Wildcard bool
}

// ParsePattern reads a name or "*.domain". Its error is an api.Invalid about field.
func ParsePattern(field, text string) (Pattern, error) {
	if len(text) > maxHostText {
		return Pattern{}, api.Invalid(field, "is %d bytes long; a host name has at most %d", len(text), maxNameBytes)
	}
	text = strings.TrimSpace(text)
	domain, wildcard := strings.CutPrefix(text, "*.")
	name, err := NormalHost(domain)
	if err == nil {
		return Pattern{Name: name, Wildcard: wildcard}, nil
	}
	return Pattern{}, explainPattern(field, text, err)
}

// explainPattern recognises the usual mistakes and says what to write instead.
func explainPattern(field, text string, cause error) error {
	const example = `such as "api.example.com" or "*.example.com"`
	_, notCIDR := netip.ParsePrefix(text)
	switch {
	case text == "":
		return api.Invalid(field, "is required; write a name %s", example)
	case text == "*" || text == "*.":
		return api.Invalid(field, "%q would cover every host; write a name %s", text, example)
	case errors.Is(cause, errAddress) || notCIDR == nil:
		return api.Invalid(field, "%q is an IP address; write the host's name (the operator can give an address one with --upstream-host NAME=ADDRESS)", text)
	case strings.Contains(text, "/"):
		if host := hostOfURL(text); host != "" {
			return api.Invalid(field, "is a URL; write only the name, %q (an egress rule takes the rest in ports and path_prefixes)", host)
		}
		return api.Invalid(field, "is a URL or a path; write only a name %s", example)
	}
	if host, port, err := net.SplitHostPort(text); err == nil && numberPattern.MatchString(port) {
		if _, err := NormalHost(host); errors.Is(err, errAddress) {
			return explainPattern(field, host, err)
		}
		return api.Invalid(field, "%q has a port; write only the name, %q (an egress rule takes ports = [%s])", text, host, port)
	}
	if strings.Contains(strings.TrimPrefix(text, "*."), "*") {
		return api.Invalid(field, `%q has a misplaced '*'; it can only be the whole first label, as in "*.example.com"`, text)
	}
	return api.Invalid(field, "%q %v; write a name %s", text, cause, example)
}

func hostOfURL(text string) string {
	if !strings.Contains(text, "://") {
		text = "//" + text
	}
	u, err := url.Parse(text)
	if err != nil {
		return ""
	}
	return u.Hostname()
}

// Matches reports whether the pattern covers host, which is in normal form.
func (p Pattern) Matches(host string) bool {
	if p.Name == "" {
		return false
	}
	if p.Wildcard {
		return strings.HasSuffix(host, "."+p.Name)
	}
	return host == p.Name
}

func (p Pattern) String() string {
	if p.Wildcard {
		return "*." + p.Name
	}
	return p.Name
}
