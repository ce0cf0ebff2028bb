package egress

import (
	"cmp"
	"maps"
	"net/netip"
	"slices"
	"strings"

	"github.com/ingle-sh/ingle/appliance/api"
)

const (
	// A suggested prefix has at most this many segments, as "/repos/acme/app" does.
	suggestedDepth = 3
	maxOther       = 50
)

// Suggest judges again what a log shows as denied, and returns the rules that
// would allow the part that is still refused for want of one.
func (a Access) Suggest(events []api.NetworkEvent) (out api.EgressSuggestions) {
	connected := map[string]bool{}
	for _, e := range events {
		connected[e.Host] = connected[e.Host] || e.Kind != api.NetworkDNS
	}
	wanted := map[string]*api.EgressRule{}
	for _, e := range events {
		// A lookup does not say which port was meant, and a connection does.
		if e.Verdict != api.VerdictDenied || e.Kind == api.NetworkDNS && connected[e.Host] {
			continue
		}
		switch d := a.again(e); {
		case d.Suggestion != nil:
			merge(wanted, *d.Suggestion)
		case d.Verdict == api.VerdictDenied && len(out.Other) < maxOther && !slices.Contains(out.Other, d.Reason):
			out.Other = append(out.Other, d.Reason)
		}
	}
	for _, key := range slices.Sorted(maps.Keys(wanted)) {
		rule := *wanted[key]
		rule.PathPrefixes = outermost(rule.PathPrefixes)
		out.Allow = append(out.Allow, rule)
	}
	out.Allow = out.Allow[:min(len(out.Allow), api.MaxRules)]
	return out
}

// again returns today's decision on a denied event, as far as the rules make it.
func (a Access) again(e api.NetworkEvent) api.Decision {
	d := Destination{Host: e.Host, Port: uint16(e.Port)}
	d.Addr, _ = netip.ParseAddr(e.Host) // zero for a name
	switch {
	case e.Cause != api.CauseRule && e.Cause != api.CauseDeny && e.Cause != api.CauseCeiling,
		e.Rule != nil && e.Rule.CIDR != "" && !d.Addr.IsValid():
		return e.Decision
	case e.Kind == api.NetworkDNS:
		return a.Name(e.Host).Decision
	case e.Kind == api.NetworkConnection:
		return a.Connection(d).Decision
	}
	return a.Request(d, e.Method, CleanPath(e.Path)).Decision
}

// merge adds a rule to those that differ from it only in their paths.
func merge(wanted map[string]*api.EgressRule, rule api.EgressRule) {
	prefix := "/"
	if len(rule.PathPrefixes) > 0 {
		segments := strings.Split(strings.Trim(rule.PathPrefixes[0], "/"), "/")
		prefix += strings.Join(segments[:min(len(segments), suggestedDepth)], "/")
	}
	rule.PathPrefixes = nil
	key := cmp.Or(rule.Host, rule.CIDR) + " " + rule.String()
	if wanted[key] == nil {
		wanted[key] = &rule
	}
	wanted[key].PathPrefixes = append(wanted[key].PathPrefixes, prefix)
}

// outermost drops the prefixes that others cover. It returns none if they
// cover everything, or are too many for a rule.
func outermost(prefixes []string) (kept []string) {
	for _, prefix := range slices.Sorted(slices.Values(prefixes)) {
		if !slices.ContainsFunc(kept, func(outer string) bool { return strings.HasPrefix(prefix+"/", outer+"/") }) {
			kept = append(kept, prefix)
		}
		if prefix == "/" || len(kept) > MaxPathPrefixes {
			return nil
		}
	}
	return kept
}
