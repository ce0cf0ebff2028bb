package secret

import (
	"cmp"
	"slices"
	"strings"

	"github.com/ingle-sh/ingle/appliance/api"
	"github.com/ingle-sh/ingle/appliance/internal/egress"
	"github.com/ingle-sh/ingle/appliance/internal/secret/github"
	"github.com/ingle-sh/ingle/appliance/internal/secret/sigv4"
)

// plan is a spec in the form that requests are matched against.
type plan struct {
	hosts []host
	// routes are tried in order.
	routes []route
	scope  scope
}

type scope struct {
	filter     egress.Filter
	filterText string
	github     github.Scope
	aws        sigv4.Scope
}

// CheckSpec checks all of a secret but its value. Its error is an api.Invalid.
func CheckSpec(spec api.SecretSpec) error {
	if err := api.CheckName(spec.Name); err != nil {
		return err
	}
	_, err := parseSpec(spec)
	return err
}

// Check checks a secret, and that its value suits its forms. Its error is an
// api.Invalid that holds no part of the value.
func Check(spec api.SecretSpec, value api.SecretValue) error {
	if err := api.CheckName(spec.Name); err != nil {
		return err
	}
	p, err := parseSpec(spec)
	if err != nil {
		return err
	}
	return p.checkValue(value)
}

func (p plan) signs() bool {
	return slices.ContainsFunc(p.routes, func(r route) bool { return r.auth.signs })
}

func (p plan) checkValue(value api.SecretValue) error {
	if err := value.Check(); err != nil || !p.signs() {
		return err
	}
	_, err := sigv4.ParseKeys(string(value))
	return err
}

func parseSpec(spec api.SecretSpec) (p plan, err error) {
	if spec.Source != nil && spec.Source.Type != api.SourceStatic {
		return plan{}, api.Invalid("source.type", "%.40q is not a source: this release fetches and mints no values; use %q and give the value", spec.Source.Type, api.SourceStatic)
	}
	if spec.Preset != "" {
		err = p.fromPreset(spec)
	} else {
		err = p.fromAuth(spec)
	}
	if err == nil && spec.Scope != nil {
		err = p.parseScope(spec.Preset, *spec.Scope)
	}
	return p, err
}

func (p *plan) fromPreset(spec api.SecretSpec) (err error) {
	known, ok := findPreset(spec.Preset)
	switch {
	case !ok:
		return api.Invalid("preset", "%.40q is not a preset; use one of %s, or set hosts and auth", spec.Preset, strings.Join(presetNames(), ", "))
	case spec.Auth != nil:
		return api.Invalid("auth", "does not go with a preset, which has its own forms; remove one of the two")
	case len(spec.PerHost) > 0:
		return api.Invalid("per_host", "does not go with a preset, which has its own forms; remove one of the two")
	}
	hosts := spec.Hosts
	if len(hosts) == 0 {
		hosts = known.hosts
	}
	if p.hosts, err = parseHosts("hosts", hosts); err != nil {
		return err
	}
	return p.addRoutes(p.hosts, known.auth)
}

func (p *plan) fromAuth(spec api.SecretSpec) (err error) {
	if p.hosts, err = parseHosts("hosts", spec.Hosts); err != nil {
		return err
	}
	if len(spec.PerHost) > api.MaxSecretHosts {
		return api.Invalid("per_host", "has %d entries; use at most %d", len(spec.PerHost), api.MaxSecretHosts)
	}
	for i, entry := range spec.PerHost {
		if err := p.addPerHost(api.Index("per_host", i), entry); err != nil {
			return err
		}
	}
	rest := slices.DeleteFunc(slices.Clone(p.hosts), func(h host) bool {
		return slices.ContainsFunc(p.routes, func(r route) bool { return r.contains(h) })
	})
	switch {
	case spec.Auth != nil:
		a, err := parseAuth("auth", *spec.Auth)
		if err != nil {
			return err
		}
		return p.addRoutes(rest, a)
	case len(spec.PerHost) == 0:
		return api.Invalid("auth", `is required without a preset; use { type = %q } or { type = %q, header = "X-Api-Key" }`, api.AuthBearer, api.AuthAPIKey)
	case len(rest) > 0:
		return api.Invalid(rest[0].field, "%q has no form; name it in a per_host entry, or set auth for the hosts that per_host leaves out", rest[0])
	}
	return nil
}

func (p *plan) addPerHost(field string, entry api.SecretHostAuth) error {
	hosts, err := parseHosts(field+".hosts", entry.Hosts)
	if err != nil {
		return err
	}
	for _, h := range hosts {
		if !slices.ContainsFunc(p.hosts, func(outer host) bool { return outer.contains(h) }) {
			return api.Invalid(h.field, "%q is not within the secret's hosts; add it there too", h)
		}
		if i := slices.IndexFunc(p.routes, func(r route) bool { return r.overlaps(h) }); i >= 0 {
			return api.Invalid(h.field, "%q overlaps %q in %s; give each host one form", h, p.routes[i].host, p.routes[i].field)
		}
	}
	a, err := parseAuth(field, entry.SecretAuth)
	if err != nil {
		return err
	}
	return p.addRoutes(hosts, a)
}

func (p *plan) addRoutes(hosts []host, a auth) error {
	for _, h := range hosts {
		r, err := newRoute(h, a)
		if err != nil {
			return err
		}
		if len(p.routes) > 0 && p.signs() != a.signs {
			return api.Invalid("per_host", "mixes type %q with another, which would send the AWS keys themselves; use two secrets", api.AuthAWSSigV4)
		}
		p.routes = append(p.routes, r)
	}
	return nil
}

func (p *plan) parseScope(presetName string, s api.SecretScope) (err error) {
	const (
		onlyGitHub = `goes only with preset "` + presetGitHub + `"; use that, or narrow this secret with methods and path_prefixes`
		onlyAWS    = `goes only with preset "aws" or type "` + api.AuthAWSSigV4 + `"; remove it`
	)
	switch {
	case presetName != presetGitHub && len(s.Repositories) > 0:
		return api.Invalid("scope.repositories", onlyGitHub)
	case presetName != presetGitHub && s.Access != "":
		return api.Invalid("scope.access", onlyGitHub)
	case !p.signs() && len(s.Regions) > 0:
		return api.Invalid("scope.regions", onlyAWS)
	case !p.signs() && len(s.Services) > 0:
		return api.Invalid("scope.services", onlyAWS)
	}
	if p.scope.filter, err = egress.ParseFilter("scope", s.Methods, s.PathPrefixes); err != nil {
		return err
	}
	p.scope.filterText = cmp.Or(strings.ToUpper(strings.Join(s.Methods, ", ")), "requests") +
		" under " + cmp.Or(strings.Join(s.PathPrefixes, ", "), "/")
	if p.scope.github, err = github.ParseScope(s.Repositories, s.Access); err != nil {
		return err
	}
	p.scope.aws, err = sigv4.ParseScope(s.Regions, s.Services)
	return err
}
