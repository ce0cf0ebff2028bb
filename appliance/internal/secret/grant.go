package secret

import (
	"errors"
	"fmt"
	"net/http"
	"slices"
	"strings"

	"github.com/ingle-sh/ingle/appliance/api"
	"github.com/ingle-sh/ingle/appliance/internal/egress"
	"github.com/ingle-sh/ingle/appliance/internal/redact"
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

	hosts []egress.Pattern
	form  headerForm
	// value is a pointer because fmt prints an unexported field by reflection,
	// without asking its String method.
	value *api.SecretValue
}

// NewGrant returns the grant of a secret to a holder.
func NewGrant(holder Holder, spec api.SecretSpec, value api.SecretValue) (Grant, error) {
	if holder.StandIn == "" {
		return Grant{}, errors.New("a grant needs a stand-in")
	}
	hosts, err := parseHosts(spec.Hosts)
	if err != nil {
		return Grant{}, err
	}
	form, err := parseAuth(spec.Auth)
	if err != nil {
		return Grant{}, err
	}
	if err := CheckValue(value); err != nil {
		return Grant{}, err
	}
	return Grant{Holder: holder, Name: spec.Name, hosts: hosts, form: form, value: &value}, nil
}

// Covers reports whether the value may be sent to a destination.
func (g Grant) Covers(d egress.Destination) bool {
	return !d.Addr.IsValid() && slices.ContainsFunc(g.hosts, func(p egress.Pattern) bool { return p.Matches(d.Host) })
}

// Hosts returns the secret's hosts in normal form, for messages.
func (g Grant) Hosts() (hosts []string) {
	for _, p := range g.hosts {
		hosts = append(hosts, p.String())
	}
	return hosts
}

// Home returns where a call goes that names the secret but no host.
func (g Grant) Home() (egress.Destination, bool) {
	i := slices.IndexFunc(g.hosts, func(p egress.Pattern) bool { return !p.Wildcard })
	if i < 0 {
		return egress.Destination{}, false
	}
	return egress.Destination{Host: g.hosts[i].Name, Port: 443}, true
}

// Form says how to present the stand-in to a covered destination, as in
// "Authorization: Bearer $TOKEN".
func (g Grant) Form(egress.Destination) string {
	return fmt.Sprintf("%s: %s$%s", g.form.header, g.form.prefix, g.Variable)
}

// Signs reports whether requests to a covered destination are signed with the
// secret, which then does not travel itself.
func (g Grant) Signs(egress.Destination) bool { return false }

// Presented reports whether a call asks for the secret: its destination is
// covered, and it holds the stand-in in the secret's form. It does not block.
func (g Grant) Presented(c Call) bool {
	return g.Covers(c.Destination) && slices.ContainsFunc(c.Header[g.form.header], g.isStandIn)
}

// Permits returns nil if a call to a covered destination is within the
// secret's scope, as far as that shows without the body. It does not block.
func (g Grant) Permits(Call) error { return nil }

// Echoes returns what the response to a call to a covered destination must not
// show, whether or not the call presents the secret.
func (g Grant) Echoes(Call) []redact.Echo {
	return []redact.Echo{{Text: string(*g.value), StandIn: g.StandIn}}
}

// Apply puts the credential into out, the request that is sent for a permitted
// call, in place of whatever stands in the secret's form: the stand-in need not
// be there. It may read and replace the body. The caller sees to it that the
// request then travels only over verified TLS.
func (g Grant) Apply(_ Call, out *http.Request) error {
	out.Header.Set(g.form.header, g.form.prefix+string(*g.value))
	return nil
}

func (g Grant) isStandIn(line string) bool {
	prefix, ok := strings.CutSuffix(line, g.StandIn)
	if !ok {
		return false
	}
	if g.form.scheme {
		return strings.HasSuffix(prefix, " ") && strings.EqualFold(strings.TrimRight(prefix, " ")+" ", g.form.prefix)
	}
	return prefix == g.form.prefix
}
