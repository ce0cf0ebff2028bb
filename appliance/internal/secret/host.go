package secret

import (
	"cmp"
	"fmt"

	"golang.org/x/net/publicsuffix"

	"github.com/ingle-sh/ingle/appliance/api"
	"github.com/ingle-sh/ingle/appliance/internal/egress"
	"github.com/ingle-sh/ingle/appliance/internal/secret/sigv4"
)

// host is one entry of a list of hosts.
type host struct {
	egress.Pattern
	port  uint16 // zero for any
	field string // where it was written
}

func parseHosts(field string, texts []string) ([]host, error) {
	if len(texts) == 0 {
		return nil, api.Invalid(field, `is required; list the hosts that may receive the value, such as ["api.example.com"]`)
	}
	if len(texts) > api.MaxSecretHosts {
		return nil, api.Invalid(field, "has %d entries; use at most %d", len(texts), api.MaxSecretHosts)
	}
	hosts := make([]host, len(texts))
	for i, text := range texts {
		var err error
		if hosts[i], err = parseHost(api.Index(field, i), text); err != nil {
			return nil, err
		}
	}
	return hosts, nil
}

func parseHost(field, text string) (host, error) {
	t, err := egress.ParseTarget(field, text)
	h := host{Pattern: t.Host, port: t.ImpliedPort(), field: field}
	switch {
	case err != nil:
	case t.Network.IsValid():
		err = api.Invalid(field, "is an address, but a secret goes only to a name that a certificate proves; write the server's name")
	case h.Name == "":
		err = api.Invalid(field, `"*" would send the value to anyone; name the hosts, such as "api.example.com"`)
	case t.Scheme != "" && !t.Secure():
		err = api.Invalid(field, "starts with %s://, but a secret travels only over HTTPS; write %q", t.Scheme, h.Pattern)
	case t.Path != "" && t.Path != "/":
		err = api.Invalid(field, "has a path or a query; write %q, and put the path in scope.path_prefixes", h)
	}
	return h, err
}

func (h host) String() string {
	if h.port == 0 {
		return h.Pattern.String()
	}
	return fmt.Sprintf("%s:%d", h.Pattern, h.port)
}

// contains reports whether h covers all that inner does.
func (h host) contains(inner host) bool {
	return h.containsNames(inner) && (h.port == 0 || h.port == inner.port)
}

func (h host) overlaps(other host) bool {
	return (h.containsNames(other) || other.containsNames(h)) && (h.port == 0 || other.port == 0 || h.port == other.port)
}

func (h host) containsNames(inner host) bool {
	return h.Pattern == inner.Pattern || h.Wildcard && h.Matches(inner.Name)
}

// route is how a secret goes to one entry of its hosts.
type route struct {
	host
	auth auth
	// endpointsOnly narrows a wildcard to the names at which AWS itself answers.
	endpointsOnly bool
}

// newRoute refuses a wildcard whose names strangers can hold.
func newRoute(h host, a auth) (route, error) {
	r := route{host: h, auth: a}
	switch {
	case !h.Wildcard:
	case a.signs && sigv4.HasEndpoints(h.Name):
		r.endpointsOnly = true
	case sigv4.InAWS(h.Name) || crossesSuffix(h.Name, "x."+h.Name):
		return r, api.Invalid(h.field, "%q covers names that anyone can hold; name the hosts, or a domain of your own", h.Pattern)
	}
	return r, nil
}

func (r route) matches(d egress.Destination) bool {
	switch {
	case d.Addr.IsValid(), !r.Matches(d.Host), r.port != 0 && r.port != d.Port:
		return false
	case r.endpointsOnly:
		// AWS serves mail and MQTT under the same names.
		return sigv4.IsEndpoint(d.Host) && d.Port == cmp.Or(r.port, 443)
	}
	return !r.Wildcard || !crossesSuffix(r.Name, d.Host)
}

// crossesSuffix reports whether a public suffix lies between a domain and a name
// below it, so that the name can be a stranger's.
func crossesSuffix(domain, name string) bool {
	suffix, _ := publicsuffix.PublicSuffix(name)
	return len(suffix) >= len(domain)
}
