package secret

import (
	"crypto/rand"
	"errors"
	"net/http"
	"slices"
	"strings"

	"github.com/ingle-sh/ingle/appliance/api"
	"github.com/ingle-sh/ingle/appliance/internal/egress"
)

// StandInPrefix starts every stand-in.
const StandInPrefix = "ingle_standin_"

// NewStandIn returns a random token for a guest to hold in place of a secret.
// It needs no escaping in a header, a URL, JSON or a shell.
func NewStandIn() string { return StandInPrefix + strings.ToLower(rand.Text()) }

// Grant lets one stand-in be swapped for one secret. Printing or encoding a
// Grant never shows the value.
type Grant struct {
	// ID is the secret's.
	ID      string
	StandIn string

	hosts []egress.Pattern
	form  headerForm
	// value is a pointer because fmt prints an unexported field by reflection,
	// without asking its String method.
	value *api.SecretValue
}

// NewGrant returns the grant of a secret to whoever holds standIn. The spec's
// name plays no part.
func NewGrant(id, standIn string, spec api.SecretSpec, value api.SecretValue) (Grant, error) {
	if standIn == "" {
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
	return Grant{ID: id, StandIn: standIn, hosts: hosts, form: form, value: &value}, nil
}

// Covers reports whether the value may be sent to host, which is in normal form.
func (g Grant) Covers(host string) bool {
	return slices.ContainsFunc(g.hosts, func(p egress.Pattern) bool { return p.Matches(host) })
}

// Value returns the real credential.
func (g Grant) Value() api.SecretValue { return *g.value }

// Presented reports whether a request to host asks for the secret: the host is
// covered, and the header holds the stand-in in the secret's form.
func (g Grant) Presented(host string, header http.Header) bool {
	return g.Covers(host) && slices.ContainsFunc(header[g.form.header], g.isStandIn)
}

// Swap puts the value wherever Presented finds the stand-in. The caller sees to
// it that the request then travels only over verified TLS.
func (g Grant) Swap(host string, header http.Header) {
	if !g.Covers(host) {
		return
	}
	for i, line := range header[g.form.header] {
		if g.isStandIn(line) {
			header[g.form.header][i] = g.form.prefix + string(*g.value)
		}
	}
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
