package egress

import (
	"fmt"
	"net/netip"
	"slices"

	"github.com/ingle-sh/ingle/appliance/api"
)

// Access is all that decides where one guest may go. The zero value allows nothing.
type Access struct {
	Rules Rules
	// Ceiling limits what Rules allow, unless it has no rule that allows.
	Ceiling Rules
}

// Verdict is a decision by the rules alone.
type Verdict struct {
	api.Decision
	// Inspect is true if a connection is allowed only for requests that are read.
	Inspect bool
}

// Allowed reports whether the verdict is api.VerdictAllowed.
func (v Verdict) Allowed() bool { return v.Verdict == api.VerdictAllowed }

func (r rule) verdict(verdict string) Verdict {
	return Verdict{Decision: api.Decision{Verdict: verdict, Rule: r.spec(), RuleFrom: r.origin.From, PolicyID: r.origin.PolicyID}}
}

func (r rule) denial(what string) Verdict {
	v := r.verdict(api.VerdictDenied)
	v.Cause, v.Reason = api.CauseDeny, fmt.Sprintf("%s is denied by the rule %s of %s, and no rule that allows can change that", what, v.Rule, r.origin)
	if r.origin.From == api.RuleFromCeiling {
		v.Cause = api.CauseCeiling
	}
	return v
}

// matcher returns a rule that matches, cut down to the part that does.
type matcher func(rule) (rule, bool)

func where(matches func(rule) bool) matcher {
	return func(r rule) (rule, bool) { return r, matches(r) }
}

func (m matcher) first(lists ...[]rule) (rule, bool) {
	for _, list := range lists {
		for _, r := range list {
			if part, ok := m(r); ok {
				return part, true
			}
		}
	}
	return rule{}, false
}

func (m matcher) any(lists ...[]rule) bool {
	_, ok := m.first(lists...)
	return ok
}

func (a Access) underCeiling(m matcher) bool {
	return len(a.Ceiling.allow) == 0 || m.any(a.Ceiling.allow)
}

// decide puts deny before the ceiling and both before allow, so that a rule is
// suggested only where adding it would help.
func (a Access) decide(what string, denies, allows matcher, suggestion api.EgressRule) Verdict {
	if r, ok := denies.first(a.Ceiling.deny, a.Rules.deny); ok {
		return r.denial(what)
	}
	if !a.underCeiling(allows) {
		return Verdict{Decision: api.Decision{
			Verdict: api.VerdictDenied, Cause: api.CauseCeiling, RuleFrom: api.RuleFromCeiling,
			Reason: fmt.Sprintf("%s is outside the operator's egress ceiling; ask the operator to add %s to it", what, suggestion),
		}}
	}
	if r, ok := allows.first(a.Rules.allow); ok {
		return r.verdict(api.VerdictAllowed)
	}
	return Verdict{Decision: api.Decision{
		Verdict: api.VerdictDenied, Cause: api.CauseRule, Suggestion: &suggestion,
		Reason: fmt.Sprintf("no egress rule allows %s; add %s to an egress policy of this sandbox", what, suggestion),
	}}
}

// Name judges a lookup of host, which is allowed if any connection to it could be.
func (a Access) Name(host string) Verdict {
	return a.decide(host,
		where(func(r rule) bool { return r.host.Matches(host) && len(r.ports) == 0 && !r.filter.Selects() }),
		where(func(r rule) bool { return r.host.Matches(host) }),
		api.EgressRule{Host: host})
}

// anyOf matches the rules that hold for some of the traffic to d.
func anyOf(d Destination) matcher {
	return where(func(r rule) bool { return r.reaches(d) })
}

// wholeOf matches the rules that hold for all of it.
func wholeOf(d Destination) matcher {
	return where(func(r rule) bool { return r.reaches(d) && !r.filter.Selects() })
}

// Connection judges a TCP connection.
func (a Access) Connection(d Destination) Verdict {
	whole, reaching := wholeOf(d), anyOf(d)
	v := a.decide(fmt.Sprintf("port %d of %s", d.Port, d.Host), whole, reaching, ruleFor(d))
	if !v.Allowed() {
		return v
	}
	r, open := whole.first(a.Rules.allow)
	if open {
		v = r.verdict(api.VerdictAllowed)
	} else {
		v.Rule = nil // each request has its own
	}
	v.Inspect = !open || !a.underCeiling(whole) || reaching.any(a.Ceiling.deny, a.Rules.deny)
	return v
}

// Request judges an HTTP request. path has no query and is escaped exactly as
// the upstream will get it.
func (a Access) Request(d Destination, method, path string) Verdict {
	if v := a.Connection(d); !v.Allowed() || !v.Inspect {
		return v
	}
	sent := read(path)
	by := func(match func(Filter, string, reading) (Filter, bool)) matcher {
		return func(r rule) (_ rule, ok bool) {
			if r.reaches(d) {
				r.filter, ok = match(r.filter, method, sent)
			}
			return r, ok
		}
	}
	suggestion := ruleFor(d)
	if method, err := parseMethod("", method); err == nil {
		suggestion.Methods = []string{method}
	}
	if prefix := suggestPrefix(path); prefix != "" {
		suggestion.PathPrefixes = []string{prefix}
	}
	v := a.decide("this method and path on "+d.Host, by(Filter.possibly), by(Filter.surely), suggestion)
	if !v.Allowed() && sent.climbs {
		// Only a rule for the whole host would allow it, which is no advice to give.
		v.Suggestion, v.Reason = nil, fmt.Sprintf("no egress rule for %s can vouch for a path with a '.' or '..' segment, or an encoding that could hide one; send the path that it stands for", d.Host)
	}
	v.Inspect = true
	return v
}

// Tunnel judges a connection whose bytes are not read as HTTP.
func (a Access) Tunnel(d Destination) Verdict {
	v := a.Connection(d)
	if !v.Allowed() || !v.Inspect {
		return v
	}
	open := ruleFor(d)
	open.Ports = []int{int(d.Port)}
	fix := fmt.Sprintf("add %s to an egress policy of this sandbox", open)
	if r, ok := anyOf(d).first(a.Ceiling.deny, a.Rules.deny); ok {
		fix = fmt.Sprintf("give the deny rules for it in %s the ports on which it serves HTTP", r.origin)
	} else if !a.underCeiling(wholeOf(d)) {
		fix = fmt.Sprintf("ask the operator to add %s to the egress ceiling", open)
	}
	return Verdict{Decision: api.Decision{Verdict: api.VerdictDenied, Cause: api.CauseProtocol, Reason: fmt.Sprintf(
		"rules with methods or path_prefixes hold for port %d of %s, and so allow only HTTP; for another protocol, %s", d.Port, d.Host, fix)}}
}

// Address judges the address that host has resolved to. Only rules that deny have a say.
func (a Access) Address(host string, to netip.AddrPort) Verdict {
	forms := formsOf(to.Addr())
	denies := where(func(r rule) bool { return r.hasPort(to.Port()) && slices.ContainsFunc(forms, r.network.Contains) })
	if r, ok := denies.first(a.Ceiling.deny, a.Rules.deny); ok {
		return r.denial(fmt.Sprintf("%s, the address of %s,", forms[0], host))
	}
	return Verdict{Decision: api.Decision{Verdict: api.VerdictAllowed}}
}

// PolicyName returns the name of the policy that a decision gives the ID of.
func (a Access) PolicyName(id string) string {
	r, _ := where(func(r rule) bool { return r.origin.PolicyID == id }).first(a.Rules.allow, a.Rules.deny)
	return r.origin.PolicyName
}

// ruleFor returns the narrowest usual rule that reaches d.
func ruleFor(d Destination) api.EgressRule {
	spec := api.EgressRule{Host: d.Host}
	if d.Addr.IsValid() {
		spec = api.EgressRule{CIDR: netip.PrefixFrom(d.Addr, d.Addr.BitLen()).String()}
	}
	if !slices.Contains(defaultPorts, d.Port) {
		spec.Ports = []int{int(d.Port)}
	}
	return spec
}
