// Package egress decides what a sandbox may reach: rules over names, ports and
// HTTP requests, and a guard over the addresses that names resolve to.
package egress

import (
	"errors"
	"fmt"
	"net/netip"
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

// Pattern is one host name, every name below a domain, or every name. The zero
// Pattern matches nothing.
type Pattern struct {
	// Name is in normal form.
	Name string
	// Wildcard covers the names at any depth below Name, but not Name itself.
	// With no Name it covers all.
	Wildcard bool
}

// ParsePattern reads a name, "*.domain" or "*". Its error is an api.Invalid about field.
func ParsePattern(field, text string) (Pattern, error) {
	const example = `such as "api.example.com" or "*.example.com"`
	if len(text) > maxHostText {
		return Pattern{}, api.Invalid(field, "is %d bytes long; a host name has at most %d", len(text), maxNameBytes)
	}
	text = strings.TrimSpace(text)
	domain, wildcard := strings.CutPrefix(text, "*.")
	name, err := NormalHost(domain)
	switch {
	case err == nil:
		return Pattern{Name: name, Wildcard: wildcard}, nil
	case text == "*":
		return Pattern{Wildcard: true}, nil
	case text == "":
		return Pattern{}, api.Invalid(field, "has no host; write a name %s", example)
	case errors.Is(err, errAddress):
		return Pattern{}, api.Invalid(field, `%q is neither a name nor an address in the usual form, such as "10.0.0.1" or "10.0.0.0/8"`, text)
	case strings.Contains(domain, "*"):
		return Pattern{}, api.Invalid(field, `%q has a misplaced '*'; it can only be the whole first label, as in "*.example.com"`, text)
	case strings.HasPrefix(text, "."):
		return Pattern{}, api.Invalid(field, "%q starts with a dot; for the names below a domain write %q", text, "*"+text)
	case strings.ContainsAny(text, ", "):
		return Pattern{}, api.Invalid(field, "%q has a comma or a space; write one host in each entry", text)
	}
	return Pattern{}, api.Invalid(field, "%q %v; write a name %s", text, err, example)
}

// Matches reports whether the pattern covers host, which is a name in normal form.
func (p Pattern) Matches(host string) bool {
	switch {
	case p.Name == "":
		return p.Wildcard
	case p.Wildcard:
		return strings.HasSuffix(host, "."+p.Name)
	}
	return host == p.Name
}

func (p Pattern) String() string {
	if p.Wildcard {
		return strings.TrimSuffix("*."+p.Name, ".")
	}
	return p.Name
}
