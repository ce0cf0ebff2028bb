package broker

import (
	"cmp"
	"net/netip"
	"net/url"
	"slices"
	"strings"

	"github.com/ingle-sh/ingle/appliance/api"
	"github.com/ingle-sh/ingle/appliance/internal/egress"
	"github.com/ingle-sh/ingle/appliance/internal/secret"
)

// methodHeaders make many servers act on a method other than the request's.
var methodHeaders = []string{"X-Http-Method-Override", "X-Http-Method", "X-Method-Override"}

// maxMethods is how many a request may name: its own, and one override.
const maxMethods = 2

// call is an HTTP request as it would be forwarded.
type call struct {
	secret.Call
	// secure is true if it would travel over TLS.
	secure bool
	// named is the secret's ID in a call through InternalHost.
	named string
}

// permit is what the grants say of an allowed call.
type permit struct {
	egress.Verdict
	// used has one grant of each secret that the call asks for.
	used []secret.Grant
	// bound are all the secrets for the call's destination.
	bound []secret.Grant
}

func (p permit) secretIDs() (ids []string) {
	for _, grant := range p.used {
		ids = append(ids, grant.ID)
	}
	slices.Sort(ids)
	return ids
}

func (p permit) uses(id string) bool {
	return slices.ContainsFunc(p.used, func(g secret.Grant) bool { return g.ID == id })
}

// judgeConnection returns what the grants say of a connection. The rule to add
// is not named for an address that no rule could reach.
func (b *Broker) judgeConnection(g Grants, d egress.Destination) egress.Verdict {
	if d.Host == InternalHost {
		return egress.Verdict{Decision: api.Decision{Verdict: api.VerdictAllowed}, Inspect: true}
	}
	v := g.Access.Connection(d)
	if v.Cause == api.CauseRule && d.Addr.IsValid() {
		if r := b.checkAddress(g, d.Host, netip.AddrPortFrom(d.Addr, d.Port)); r != nil {
			return egress.Verdict{Decision: r.Decision}
		}
	}
	return v
}

// normalised returns the call with its dot segments resolved, unless it is
// allowed as it is: to some servers, such as S3, they are part of a name.
func (g Grants) normalised(c call) call {
	if clean := egress.CleanPath(c.Path); clean != c.Path {
		if _, r := g.judge(c); r != nil {
			c.Path = clean
		}
	}
	return c
}

// judge returns what the grants allow a call. It does not block.
func (g Grants) judge(c call) (permit, *refusal) {
	p := permit{bound: g.secretsFor(c.Destination)}
	for _, grant := range p.bound {
		if !p.uses(grant.ID) && (grant.ID == c.named || grant.Presented(c.Call)) {
			p.used = append(p.used, grant)
		}
	}
	methods := methodsOf(c.Call)
	if len(methods) > maxMethods {
		return permit{}, refuse(api.CauseProtocol, "the request has overrides for several methods; send at most one")
	}
	// The request's own method comes last, so that its rule is the permit's.
	for i, method := range slices.Backward(methods) {
		c.Method = method
		p.Verdict = g.Access.Request(c.Destination, method, c.Path)
		if r := cmp.Or(refusalOf(p.Verdict), p.checkScopes(c)); r != nil {
			if i > 0 {
				r = r.withContext("the request asks for another method by an override")
			}
			return permit{}, r.about(p.secretIDs()...)
		}
	}
	if len(p.used) > 0 && !c.secure {
		return permit{}, refuse(api.CausePlainHTTP, "the request carries a secret's stand-in over plain HTTP, where the secret would travel unencrypted; use https://%s", c.Host).about(p.secretIDs()...)
	}
	if c.named != "" && !p.uses(c.named) {
		return permit{}, refuse(api.CauseSecret, "the secret is no longer bound for %s", c.Host).about(c.named)
	}
	return p, g.checkStandIns(c, p)
}

// methodsOf returns the call's method, and then any that a server might take instead.
func methodsOf(c secret.Call) []string {
	var overrides []string
	for name, values := range c.Header {
		if slices.Contains(methodHeaders, secret.FoldHeader(name)) {
			overrides = append(overrides, values...)
		}
	}
	// url.ParseQuery gives nothing at all for a query with many parameters.
	for pair := range strings.FieldsFuncSeq(c.Query, func(r rune) bool { return r == '&' || r == ';' }) {
		name, value, _ := strings.Cut(pair, "=")
		// PHP reads a dot or a space in a name as an underscore.
		if name, _ = url.QueryUnescape(name); len(name) == len("_method") && strings.Trim(name[:1], "_. ") == "" && name[1:] == "method" {
			decoded, _ := url.QueryUnescape(value)
			overrides = append(overrides, cmp.Or(decoded, value))
		}
	}
	methods := []string{c.Method}
	for _, method := range overrides {
		if method = strings.ToUpper(method); !slices.Contains(methods, method) && len(methods) <= maxMethods {
			methods = append(methods, method)
		}
	}
	return methods
}

func (p permit) checkScopes(c call) *refusal {
	for _, grant := range p.used {
		if err := grant.Permits(c.Call); err != nil {
			return refuse(api.CauseSecret, "%v", err)
		}
	}
	return nil
}

// checkStandIns refuses a call with a stand-in that would not be swapped. The
// upstream could only reject it, and without saying why.
func (g Grants) checkStandIns(c call, p permit) *refusal {
	for _, mark := range c.Marks() {
		i := slices.IndexFunc(g.Secrets, func(s secret.Grant) bool { return strings.HasSuffix(s.StandIn, mark) })
		if i < 0 {
			return refuse(api.CauseSecret, "the request carries a stand-in that this sandbox does not have: it is another sandbox's, or its secret was detached or deleted")
		}
		switch s := g.Secrets[i]; {
		case p.uses(s.ID):
		case s.Covers(c.Destination):
			return refuse(api.CauseSecret, "the stand-in of secret %s is not where the secret goes; send it as %s", s.Name, s.Form(c.Destination)).about(s.ID)
		default:
			return refuse(api.CauseSecret, "the request carries the stand-in of secret %s, which is for %s and not for port %d of %s",
				s.Name, strings.Join(s.Hosts(), ", "), c.Port, c.Host).about(s.ID)
		}
	}
	return nil
}
