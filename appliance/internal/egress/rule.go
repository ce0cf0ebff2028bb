package egress

import (
	"math"
	"net/netip"
	"slices"
	"strings"

	"github.com/ingle-sh/ingle/appliance/api"
)

var defaultPorts = []uint16{80, 443}

// Origin says where rules come from.
type Origin struct {
	// From is one of the api.RuleFrom values.
	From                 string
	PolicyID, PolicyName string
}

func (o Origin) String() string {
	switch o.From {
	case api.RuleFromSandbox:
		return "the sandbox's own egress"
	case api.RuleFromDefault:
		return "the team's default egress policy"
	case api.RuleFromCeiling:
		return "the operator's egress ceiling"
	}
	return "egress policy " + o.PolicyName
}

// rule is an api.EgressRule in normal form.
type rule struct {
	origin  Origin
	denies  bool
	host    Pattern
	network netip.Prefix
	ports   []uint16 // empty for any
	filter  Filter
}

// Rules are compiled api.EgressRules. The zero value has none.
type Rules struct {
	allow, deny []rule
}

// Compile checks rules. Its errors are api.Invalid, about fields whose names
// start with prefix.
func Compile(prefix string, spec api.EgressRules, origin Origin) (rules Rules, err error) {
	compile := func(field string, specs []api.EgressRule, blank rule) ([]rule, error) {
		if len(specs) > api.MaxRules {
			return nil, api.Invalid(field, `has %d rules; use at most %d, with "*.domain" or a second policy for the rest`, len(specs), api.MaxRules)
		}
		return parseList(field, specs, api.MaxRules, blank.parse)
	}
	if rules.allow, err = compile(prefix+"allow", spec.Allow, rule{origin: origin}); err != nil {
		return Rules{}, err
	}
	rules.deny, err = compile(prefix+"deny", spec.Deny, rule{origin: origin, denies: true})
	return rules, err
}

// With returns the rules of both.
func (rs Rules) With(more Rules) Rules {
	return Rules{allow: slices.Concat(rs.allow, more.allow), deny: slices.Concat(rs.deny, more.deny)}
}

// parse returns r, completed from spec.
func (r rule) parse(field string, spec api.EgressRule) (rule, error) {
	where, target, err := targetOf(field, spec)
	if err != nil {
		return r, err
	}
	r.host, r.network = target.Host, target.Network
	if r.ports, err = r.portsOf(field, where, spec, target); err != nil {
		return r, err
	}
	if r.filter, err = ParseFilter(field, spec.Methods, spec.PathPrefixes); err != nil {
		return r, err
	}
	if target.Path != "" && target.Path != "/" {
		if target.Scheme != "" && !target.Secure() && !target.Plain() {
			return r, api.Invalid(where, "has a path, which only HTTP rules can match; end it after the host or port")
		}
		if len(spec.PathPrefixes) > 0 {
			return r, api.Invalid(field+".path_prefixes", "does not go with a URL that has a path; give the paths in one of the two")
		}
		prefix, err := parsePrefix(where, target.Path)
		if err != nil {
			return r, err
		}
		r.filter.prefixes = []pathPrefix{prefix}
	}
	switch {
	case r.network.IsValid() && r.denies && r.filter.Selects():
		return r, api.Invalid(where, "is an address, which a deny rule matches before any request is read; remove the methods and paths, or name the host")
	case r.network.Addr().Is6() && !r.denies:
		return r, api.Invalid(where, "is IPv6, and sandboxes connect by IPv4 addresses only; allow the host by name, which can have an IPv6 address")
	}
	return r, nil
}

// targetOf reads whichever of host, cidr and url is set, and returns its name too.
func targetOf(field string, spec api.EgressRule) (where string, t Target, err error) {
	var text string
	for _, part := range [][2]string{{".host", spec.Host}, {".cidr", spec.CIDR}, {".url", spec.URL}} {
		if part[1] == "" {
			continue
		}
		if text != "" {
			return "", t, api.Invalid(field+part[0], "does not go with %s; set one of host, cidr and url in each rule", strings.TrimPrefix(where, field+"."))
		}
		where, text = field+part[0], part[1]
	}
	if text == "" {
		return "", t, api.Invalid(field+".host", `is required; set one of host ("api.example.com"), cidr ("10.0.0.0/8") and url ("https://api.example.com/v1/")`)
	}
	if t, err = ParseTarget(where, text); err == nil && spec.CIDR != "" && !t.Network.IsValid() {
		err = api.Invalid(where, `is not an address or a network such as "10.0.0.0/8"; give a name in host`)
	}
	return where, t, err
}

func (r rule) portsOf(field, where string, spec api.EgressRule, t Target) ([]uint16, error) {
	switch listed := len(spec.Ports) > 0; {
	case spec.AnyPort && (listed || t.Port != 0):
		return nil, api.Invalid(field+".any_port", "does not go with a port; remove one of the two")
	case listed && t.Port != 0 && !slices.Equal(spec.Ports, []int{int(t.Port)}):
		return nil, api.Invalid(field+".ports", "does not go with the port %d after the host; give the ports in one place", t.Port)
	case listed:
		return parseList(field+".ports", spec.Ports, MaxPorts, parsePort)
	case spec.AnyPort:
		return nil, nil
	case t.ImpliedPort() != 0:
		return []uint16{t.ImpliedPort()}, nil
	case t.Scheme != "":
		return nil, api.Invalid(where, "has the scheme %s://, whose port is not known; add the port after the host", t.Scheme)
	case r.denies:
		return nil, nil
	}
	return defaultPorts, nil
}

func parsePort(field string, port int) (uint16, error) {
	if port < 1 || port > math.MaxUint16 {
		return 0, api.Invalid(field, "%d is not a port; use 1 to %d, or any_port = true", port, math.MaxUint16)
	}
	return uint16(port), nil
}

// spec returns the rule in normal form, without its defaults.
func (r rule) spec() *api.EgressRule {
	spec := &api.EgressRule{Host: r.host.String(), Methods: r.filter.methods, AnyPort: len(r.ports) == 0 && !r.denies}
	if r.network.IsValid() {
		spec.CIDR = r.network.String()
	}
	if r.denies || !slices.Equal(r.ports, defaultPorts) {
		for _, port := range r.ports {
			spec.Ports = append(spec.Ports, int(port))
		}
	}
	for _, prefix := range r.filter.prefixes {
		spec.PathPrefixes = append(spec.PathPrefixes, prefix.String())
	}
	return spec
}

func (r rule) hasPort(port uint16) bool { return len(r.ports) == 0 || slices.Contains(r.ports, port) }

func (r rule) reaches(d Destination) bool {
	if d.Addr.IsValid() {
		return r.network.Contains(d.Addr) && r.hasPort(d.Port)
	}
	return r.host.Matches(d.Host) && r.hasPort(d.Port)
}
