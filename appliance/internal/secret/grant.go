package secret

import (
	"cmp"
	"errors"
	"fmt"
	"net/http"
	"slices"
	"strings"
	"time"

	"github.com/ingle-sh/ingle/appliance/api"
	"github.com/ingle-sh/ingle/appliance/internal/egress"
	"github.com/ingle-sh/ingle/appliance/internal/redact"
	"github.com/ingle-sh/ingle/appliance/internal/secret/github"
	"github.com/ingle-sh/ingle/appliance/internal/secret/sigv4"
)

// Call is an HTTP request as the broker is about to forward it, with its
// stand-ins still in place.
type Call struct {
	egress.Destination
	Method string
	// Path and Query are escaped as the upstream will get them.
	Path, Query string
	Header      http.Header
}

// Holder is one variable of a guest, and the secret that it is bound to.
type Holder struct {
	// ID is the secret's.
	ID       string
	Variable string
	StandIn  string
}

// Grant lets one stand-in be swapped for one secret. It is safe for concurrent
// use, and printing or encoding it never shows the value. The errors of its
// methods are shown to the guest and logged.
type Grant struct {
	Holder
	// Name is the secret's.
	Name string

	plan plan
	// value is a pointer because fmt prints an unexported field by reflection,
	// without asking its String method.
	value *api.SecretValue
}

// NewGrant returns the grant of a secret to a holder.
func NewGrant(holder Holder, spec api.SecretSpec, value api.SecretValue) (Grant, error) {
	if holder.StandIn == "" {
		return Grant{}, errors.New("a grant needs a stand-in")
	}
	p, err := parseSpec(spec)
	if err != nil {
		return Grant{}, err
	}
	if err := p.checkValue(value); err != nil {
		return Grant{}, err
	}
	return Grant{Holder: holder, Name: spec.Name, plan: p, value: &value}, nil
}

// authAt returns how the secret goes to a destination, and false if it does not.
func (g Grant) authAt(d egress.Destination) (auth, bool) {
	i := slices.IndexFunc(g.plan.routes, func(r route) bool { return r.matches(d) })
	if i < 0 {
		return auth{}, false
	}
	return g.plan.routes[i].auth, true
}

// Covers reports whether the value may be sent to a destination.
func (g Grant) Covers(d egress.Destination) bool {
	_, ok := g.authAt(d)
	return ok
}

// Hosts returns the secret's hosts in normal form, for messages.
func (g Grant) Hosts() (hosts []string) {
	for _, h := range g.plan.hosts {
		text := h.String()
		if h.Wildcard && sigv4.InAWS(h.Name) {
			text += " (AWS's own endpoints only)"
		}
		hosts = append(hosts, text)
	}
	return hosts
}

// Home returns where a call goes that names the secret but no host.
func (g Grant) Home() (egress.Destination, bool) {
	i := slices.IndexFunc(g.plan.hosts, func(h host) bool { return !h.Wildcard })
	if i < 0 {
		return egress.Destination{}, false
	}
	h := g.plan.hosts[i]
	return egress.Destination{Host: h.Name, Port: cmp.Or(h.port, 443)}, true
}

// Form says how to present the stand-in to a covered destination, as in
// "Authorization: Bearer $TOKEN".
func (g Grant) Form(d egress.Destination) string {
	a, _ := g.authAt(d)
	return strings.Join(a.describe("$"+g.Variable), ", or ")
}

// Signs reports whether requests to a covered destination are signed with the
// secret, which then does not travel itself.
func (g Grant) Signs(d egress.Destination) bool {
	a, _ := g.authAt(d)
	return a.signs
}

// Presented reports whether a call asks for the secret: its destination is
// covered, and it holds the stand-in in the secret's form. It does not block.
func (g Grant) Presented(c Call) bool {
	a, _ := g.authAt(c.Destination)
	if a.signs {
		return c.forAWS().Names(g.StandIn)
	}
	return len(a.presented(c, g.StandIn)) > 0
}

// Permits returns nil if a call to a covered destination is within the
// secret's scope, as far as that shows without the body. It does not block.
func (g Grant) Permits(c Call) error {
	s := g.plan.scope
	if !s.filter.Admits(c.Method, c.Path) {
		return g.refusal(fmt.Errorf("its scope allows only %s", s.filterText))
	}
	if err := g.checkOtherPaths(c); err != nil {
		return g.refusal(err)
	}
	if g.Signs(c.Destination) {
		return g.refusal(s.aws.Permits(c.forAWS()))
	}
	return g.refusal(s.github.Permits(c.forGitHub()))
}

// Echoes returns what the response to a call to a covered destination must not
// show, whether or not the call presents the secret.
func (g Grant) Echoes(c Call) []redact.Echo {
	value := string(*g.value)
	a, _ := g.authAt(c.Destination)
	var echoes []redact.Echo
	for _, f := range a.forms {
		if b, ok := f.(basicForm); ok {
			echoes = append(echoes, b.echo(c.Header, g.StandIn, value))
		}
	}
	if a.signs {
		keys, _ := sigv4.ParseKeys(value) // NewGrant checked it
		for _, text := range keys.Texts() {
			echoes = append(echoes, redact.Echo{Text: text, StandIn: g.StandIn})
		}
		return echoes
	}
	return append(echoes, redact.Echo{Text: value, StandIn: g.StandIn})
}

// Holds returns how many bytes of a body Apply may keep until the request is
// sent. length is negative if it is not known.
func (g Grant) Holds(c Call, length int64) int64 {
	if !g.Signs(c.Destination) {
		return 0
	}
	return sigv4.Spooled(c.Header, length)
}

// Apply puts the credential into out, the request that is sent for a permitted
// call, in place of whatever stands in the secret's form: the stand-in need not
// be there. It may read and replace the body. The caller sees to it that the
// request then travels only over verified TLS.
func (g Grant) Apply(c Call, out *http.Request) error {
	value := string(*g.value)
	a, ok := g.authAt(c.Destination)
	if !ok {
		return g.refusal(fmt.Errorf("it is not for %s", c.Host))
	}
	if a.signs {
		keys, _ := sigv4.ParseKeys(value) // NewGrant checked it
		return g.refusal(g.plan.scope.aws.Sign(c.forAWS(), out, keys, time.Now()))
	}
	if err := g.plan.scope.github.CheckBody(c.forGitHub(), out); err != nil {
		return g.refusal(err)
	}
	forms := a.presented(c, g.StandIn)
	if len(forms) == 0 {
		// A placeholder that a client insists on sending could win over the credential.
		for _, f := range a.forms {
			f.clear(out.Header)
		}
		forms = []form{a.usual(c.Path)}
		if _, basic := forms[0].(basicForm); basic {
			out.Header[authorization] = slices.Clone(c.Header[authorization]) // for its user name
		}
	}
	for _, f := range forms {
		f.set(out.Header, g.StandIn, value)
	}
	return nil
}

// refusal names the secret in err, unless that is nil.
func (g Grant) refusal(err error) error {
	if err == nil {
		return nil
	}
	return fmt.Errorf("secret %s cannot be used for this request: %w", g.Name, err)
}

func (c Call) forAWS() sigv4.Call {
	return sigv4.Call{Host: c.Host, Method: c.Method, Path: c.Path, Query: c.Query, Header: c.Header}
}

func (c Call) forGitHub() github.Call {
	return github.Call{Host: c.Host, Method: c.Method, Path: c.Path, Query: c.Query}
}
