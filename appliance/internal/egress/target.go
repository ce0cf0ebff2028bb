package egress

import (
	"math"
	"net/netip"
	"regexp"
	"strconv"
	"strings"

	"github.com/ingle-sh/ingle/appliance/api"
)

const maxTargetText = maxHostText + maxPrefixBytes

var (
	schemePattern = regexp.MustCompile(`^([A-Za-z][A-Za-z0-9+.-]{0,31})://`)
	schemePorts   = map[string]uint16{
		"http": 80, "https": 443, "ws": 80, "wss": 443, "ssh": 22, "sftp": 22, "git": 9418,
		"postgres": 5432, "postgresql": 5432, "mysql": 3306, "redis": 6379, "rediss": 6379, "mongodb": 27017,
	}
)

// Target is a destination as people write one: [SCHEME://]HOST[:PORT][/PATH],
// or a network.
type Target struct {
	// Scheme is in lower case, and may be empty.
	Scheme string
	// Host is zero if Network is valid.
	Host    Pattern
	Network netip.Prefix
	// Port is the one that was written, or zero.
	Port uint16
	// Path is all that follows the host and port, as it was written.
	Path string
}

// ImpliedPort returns the port that was written, or the scheme's, or zero.
func (t Target) ImpliedPort() uint16 {
	if t.Port != 0 {
		return t.Port
	}
	return schemePorts[t.Scheme]
}

// Secure reports whether the scheme is HTTP inside TLS.
func (t Target) Secure() bool { return t.Scheme == "https" || t.Scheme == "wss" }

// Plain reports whether the scheme is HTTP without TLS.
func (t Target) Plain() bool { return t.Scheme == "http" || t.Scheme == "ws" }

// ParseTarget reads a target. Its error is an api.Invalid about field that
// repeats neither a password nor a query.
func ParseTarget(field, text string) (t Target, err error) {
	if len(text) > maxTargetText {
		return t, api.Invalid(field, "is %d bytes long; use at most %d", len(text), maxTargetText)
	}
	text = strings.TrimSpace(strings.TrimPrefix(text, "\ufeff"))
	if network, ok := parseNetwork(text); ok {
		if network != network.Masked() {
			return t, api.Invalid(field, "%q has address bits beyond its prefix; write %q for the network, or %q for the one address", text, network.Masked(), network.Addr())
		}
		return Target{Network: network}, nil
	}
	if match := schemePattern.FindStringSubmatch(text); match != nil {
		t.Scheme, text = strings.ToLower(match[1]), text[len(match[0]):]
	}
	authority := text
	if end := strings.IndexAny(text, "/?#"); end >= 0 {
		authority, t.Path = text[:end], text[end:]
	}
	// A password can hold a slash, which then seems to end the host.
	if strings.Contains(authority, "@") || strings.Contains(t.Path, "@") && !portIsNumber(authority) {
		return t, api.Invalid(field, `has a user name or a password; write only what follows the '@', as in "ssh://github.com" or "https://api.example.com"`)
	}
	host := authority
	if colon := strings.LastIndexByte(authority, ':'); colon > strings.LastIndexByte(authority, ']') {
		port, err := strconv.ParseUint(authority[colon+1:], 10, 16)
		if err != nil || port == 0 {
			return t, api.Invalid(field, "has no port from 1 to %d after its ':'; write HOST:PORT, or a URL that starts like https://", math.MaxUint16)
		}
		host, t.Port = authority[:colon], uint16(port)
	}
	if addr, err := netip.ParseAddr(strings.Trim(host, "[]")); err == nil {
		if t.Scheme == "" && t.Port == 0 && numberPattern.MatchString(strings.TrimPrefix(t.Path, "/")) {
			return t, api.Invalid(field, "%q is not a network; its prefix length is at most %d", text, addr.BitLen())
		}
		t.Network, _ = parseNetwork(addr.WithZone("").String())
		return t, nil
	}
	t.Host, err = ParsePattern(field, host)
	return t, err
}

// portIsNumber reports whether an authority has no port, or one made of digits.
func portIsNumber(authority string) bool {
	_, port, _ := strings.Cut(authority[strings.LastIndexByte(authority, ']')+1:], ":")
	return strings.Trim(port, "0123456789") == ""
}

// Destination is where a connection goes.
type Destination struct {
	// Host is a name in normal form, or the text of Addr.
	Host string
	// Addr is valid only if the guest connected by address.
	Addr netip.Addr
	Port uint16
}

// ByAddress returns the destination of a connection that names no host.
func ByAddress(to netip.AddrPort) Destination {
	addr := to.Addr().Unmap()
	return Destination{Host: addr.String(), Addr: addr, Port: to.Port()}
}

// Is reports whether text, such as a TLS server name, names the destination's host.
func (d Destination) Is(text string) bool {
	if d.Addr.IsValid() {
		return text == d.Host
	}
	name, err := NormalHost(text)
	return err == nil && name == d.Host
}
