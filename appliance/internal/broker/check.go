package broker

import (
	"cmp"
	"net/http"
	"net/netip"
	"net/url"
	"strings"

	"golang.org/x/net/http/httpguts"

	"github.com/ingle-sh/ingle/appliance/api"
	"github.com/ingle-sh/ingle/appliance/internal/egress"
)

// Check returns what a session with these grants would do with a target, as
// api.EgressCheck describes it. It resolves and sends nothing.
func (b *Broker) Check(g Grants, target, method string) (api.EgressVerdict, error) {
	c, isHTTP, err := parseCheck(target, method)
	if err != nil {
		return api.EgressVerdict{}, err
	}
	var out api.EgressVerdict
	v := b.judgeConnection(g, c.Destination)
	r := refusalOf(v)
	switch {
	case r != nil:
	case isHTTP:
		if c, r = g.route(c); r == nil {
			c = g.normalised(c)
			var p permit
			p, r = g.judge(c)
			out.Inspected = v.Inspect || !c.secure || len(p.bound) > 0
			v = p.Verdict
		}
	case v.Inspect:
		r = refusalOf(g.Access.Tunnel(c.Destination))
	}
	if addr, fixed := b.fixedAddress(c.Destination); fixed && r == nil {
		r, out.AddressChecked = b.checkAddress(g, c.Host, netip.AddrPortFrom(addr, c.Port)), true
	}

	out.Decision, out.Host, out.Port = v.Decision, c.Host, int(c.Port)
	if r != nil {
		out.Decision, out.Inspected = r.Decision, false
	}
	out.PolicyName = g.Access.PolicyName(out.PolicyID)
	if isHTTP {
		out.Method, out.Path = c.Method, c.Path
		out.Secrets = g.secretVerdicts(c)
	}
	return out, nil
}

func (g Grants) secretVerdicts(c call) (verdicts []api.SecretVerdict) {
	for _, grant := range g.secretsFor(c.Destination) {
		c.named = grant.ID
		v := api.SecretVerdict{Variable: grant.Variable, SecretID: grant.ID, SecretName: grant.Name, Usable: true}
		if _, r := g.judge(g.normalised(c)); r != nil {
			v.Usable, v.Reason = false, r.Reason
		}
		verdicts = append(verdicts, v)
	}
	return verdicts
}

func parseCheck(target, method string) (c call, isHTTP bool, _ error) {
	const field = "target"
	t, err := egress.ParseTarget(field, target)
	if err != nil {
		return c, false, err
	}
	if t.Scheme == "" && (t.Port == 0 || t.Port == 443 || t.Port != 80 && (t.Path != "" || method != "")) {
		t.Scheme = "https"
	} else if t.Scheme == "" && t.Port == 80 {
		t.Scheme = "http"
	}
	c.Destination = egress.Destination{Host: t.Host.Name, Port: t.ImpliedPort()}
	if t.Network.IsValid() {
		c.Destination = egress.ByAddress(netip.AddrPortFrom(t.Network.Addr(), c.Port))
	}
	c.secure, isHTTP = t.Secure(), t.Secure() || t.Plain()
	c.Method = cmp.Or(strings.ToUpper(strings.TrimSpace(method)), http.MethodGet)
	rest, _, _ := strings.Cut(t.Path, "#")
	u, err := url.ParseRequestURI("/" + strings.TrimPrefix(rest, "/"))
	switch {
	case t.Host.Wildcard, t.Network.IsValid() && !t.Network.IsSingleIP():
		return c, false, api.Invalid(field, "stands for many hosts; give one")
	case c.Port == 0:
		return c, false, api.Invalid(field, "has the scheme %s://, whose port is not known; add the port after the host", t.Scheme)
	case err != nil:
		return c, false, api.Invalid(field, "has a path that is not valid; percent-encode it")
	case !httpguts.ValidHeaderFieldName(c.Method):
		return c, false, api.Invalid("method", "%.40q is not an HTTP method; write one such as GET", method)
	case method != "" && !isHTTP:
		return c, false, api.Invalid("method", "goes only with an http or https URL")
	}
	c.Path, c.Query = pathOf(u), u.RawQuery
	return c, isHTTP, nil
}
