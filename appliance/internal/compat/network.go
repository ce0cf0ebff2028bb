package compat

import (
	"cmp"
	"net/netip"
	"reflect"
	"slices"
	"strings"

	"github.com/ingle-sh/ingle/appliance/api"
)

const (
	everywhere = "0.0.0.0/0"
	everyName  = "*"
)

// network is the vendor's rules, in which allow beats deny.
type network struct {
	AllowOut []string `json:"allow_out,omitempty"`
	DenyOut  []string `json:"deny_out,omitempty"`
}

// parseRange reads a network or one address.
func parseRange(entry string) (netip.Prefix, bool) {
	if addr, err := netip.ParseAddr(entry); err == nil {
		return netip.PrefixFrom(addr, addr.BitLen()), true
	}
	prefix, err := netip.ParsePrefix(entry)
	return prefix, err == nil
}

// rules translates to rules in which deny beats allow. They allow no more than
// n does, but for the private addresses that the operator has consented to.
func (n network) rules() (*api.EgressRules, error) {
	rules := &api.EgressRules{}
	for i, entry := range n.AllowOut {
		switch prefix, isRange := parseRange(entry); {
		case isRange && prefix.Bits() == 0 && prefix.Addr().Is4():
			rules.Allow = append(rules.Allow, api.EgressRule{CIDR: everywhere, AnyPort: true}, api.EgressRule{Host: everyName, AnyPort: true})
		case isRange:
			rules.Allow = append(rules.Allow, api.EgressRule{CIDR: entry, AnyPort: true})
		case entry == "" || strings.TrimSpace(entry) == everyName || strings.ContainsAny(entry, "/:"):
			return nil, api.Invalid(api.Index("network.allow_out", i), "%.80q is not a name, *.domain, an address or a network", entry)
		default:
			rules.Allow = append(rules.Allow, api.EgressRule{Host: entry})
		}
	}
	for i, entry := range n.DenyOut {
		field := api.Index("network.deny_out", i)
		switch prefix, isRange := parseRange(entry); {
		case !isRange:
			return nil, api.Invalid(field, "%.80q is not an address or a network; to limit names, list the others in allow_out", entry)
		case prefix.Bits() == 0 && len(n.AllowOut) > 0:
			// "All the rest", which rules that allow deny by themselves.
		case prefix.Bits() == 0 && prefix.Addr().Is4():
			rules.Deny = append(rules.Deny, api.EgressRule{CIDR: everywhere}, api.EgressRule{Host: everyName})
		case slices.ContainsFunc(n.AllowOut, func(allowed string) bool { return covers(prefix, allowed) }):
			return nil, api.Invalid(field, "%s covers an entry of allow_out, and in Ingle deny beats allow; leave it out, since all that allow_out lacks is denied", entry)
		default:
			rules.Deny = append(rules.Deny, api.EgressRule{CIDR: entry})
		}
	}
	return rules, nil
}

func covers(outer netip.Prefix, entry string) bool {
	inner, isRange := parseRange(entry)
	return isRange && outer.Bits() <= inner.Bits() && outer.Contains(inner.Addr())
}

// showNetwork returns a sandbox's own rules as nearly as the vendor's form can.
func showNetwork(sb *api.Sandbox) *network {
	if sb.Egress.IsEmpty() {
		return nil
	}
	n := &network{AllowOut: entries(sb.Egress.Allow), DenyOut: entries(sb.Egress.Deny)}
	if len(n.AllowOut) > 0 && len(sb.EgressPolicies) == 0 && !slices.Contains(n.AllowOut, everywhere) {
		n.DenyOut = append(n.DenyOut, everywhere)
	}
	return n
}

func entries(rules []api.EgressRule) (list []string) {
	for _, rule := range rules {
		if rule.Host != everyName || !slices.Contains(list, everywhere) {
			list = append(list, cmp.Or(rule.Host, rule.CIDR, rule.URL))
		}
	}
	return list
}

// fitsNetwork reports whether showNetwork tells all about a sandbox's egress.
// If it does not, a client that sends back what it has read would widen it.
func fitsNetwork(sb *api.Sandbox) bool {
	if len(sb.EgressPolicies) > 0 || sb.Egress.IsEmpty() {
		return len(sb.EgressPolicies) == 0
	}
	again, err := showNetwork(sb).rules()
	return err == nil && reflect.DeepEqual(again, sb.Egress)
}
