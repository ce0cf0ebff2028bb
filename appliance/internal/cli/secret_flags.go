package cli

import (
	"cmp"
	"reflect"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/ingle-sh/ingle/appliance/api"
)

const formHelp = "The --auth flags give the form in which the value is sent. Those that follow\n" +
	"--per-host give it for that host, or for several named in a row."

// secretFlags collects what create and update share.
type secretFlags struct {
	owner   string
	preset  string
	hosts   []string
	auth    api.SecretAuth
	perHost []api.SecretHostAuth
	scope   api.SecretScope
}

func (f *secretFlags) add(cmd *cobra.Command) {
	flags := cmd.Flags()
	addOwnerFlag(cmd, &f.owner)
	flags.Var(refFlag(&f.preset), "preset", "take the hosts and forms of the service `NAME`; see ingle secret presets")
	flags.Var(listFlag(&f.hosts), "host", "send the value to `HOST`, a name or *.domain with an optional :PORT (repeatable)")

	// Each of these sets a field of the form that is current when it is read.
	form := func(name, usage string, flag func(*api.SecretAuth) flagFunc) {
		flags.Var(flagFunc(func(value string) error { return flag(f.currentForm())(value) }), name, usage)
	}
	types := []string{api.AuthBearer, api.AuthAPIKey, api.AuthBasic, api.AuthCustom, api.AuthAWSSigV4}
	flags.Var(choices{func(value string) error { return choiceFlag(&f.currentForm().Type, types...).Set(value) }, types},
		"auth-type", "`TYPE` bearer, api-key, basic, custom or aws-sigv4 (default: what the other --auth flags imply, else bearer)")
	form("auth-header", "send the value in `HEADER` (api-key)", func(auth *api.SecretAuth) flagFunc { return refFlag(&auth.Header) })
	form("auth-prefix", "put `TEXT` before the value in that header (api-key)", func(auth *api.SecretAuth) flagFunc { return refFlag(&auth.Prefix) })
	form("auth-username", "send the value as the password of `USER` (basic; default: the caller's)", func(auth *api.SecretAuth) flagFunc { return refFlag(&auth.Username) })
	form("auth-custom-header", "send a header with {{ value }} in it, as `NAME=TEMPLATE` (custom; repeatable)", func(auth *api.SecretAuth) flagFunc { return pairFlag(&auth.Headers) })
	flags.Var(flagFunc(f.addPerHost), "per-host", "make the --auth flags that follow hold for `HOST` (repeatable)")

	flags.Var(listFlag(&f.scope.Methods), "scope-method", "only for requests with `METHOD` (repeatable)")
	flags.Var(listFlag(&f.scope.PathPrefixes), "scope-path-prefix", "only for requests at or below `PATH` (repeatable)")
	flags.Var(listFlag(&f.scope.Repositories), "scope-repository", "only for the repository `OWNER/NAME`, or OWNER/* (github preset; repeatable)")
	flags.Var(choiceFlag(&f.scope.Access, api.AccessRead, api.AccessWrite), "scope-access", "only for `ACCESS` read or write (github preset)")
	flags.Var(listFlag(&f.scope.Regions), "scope-region", "only for the AWS `REGION` (aws-sigv4; repeatable)")
	flags.Var(listFlag(&f.scope.Services), "scope-service", "only for the AWS `SERVICE` (aws-sigv4; repeatable)")
}

func (f *secretFlags) currentForm() *api.SecretAuth {
	if len(f.perHost) == 0 {
		return &f.auth
	}
	return &f.perHost[len(f.perHost)-1].SecretAuth
}

func (f *secretFlags) addPerHost(host string) error {
	if len(f.perHost) == 0 || !isZero(*f.currentForm()) {
		f.perHost = append(f.perHost, api.SecretHostAuth{})
	}
	return listFlag(&f.perHost[len(f.perHost)-1].Hosts)(host)
}

func isZero(value any) bool { return reflect.ValueOf(value).IsZero() }

// spec returns the fields that flags gave, and no others.
func (f *secretFlags) spec() (api.SecretSpec, error) {
	spec := api.SecretSpec{Owner: f.owner, Preset: f.preset, Hosts: f.hosts}
	if !isZero(f.auth) {
		spec.Auth = new(withType(f.auth))
	}
	for _, form := range f.perHost {
		if isZero(form.SecretAuth) {
			return spec, usagef("no form follows the last --per-host; put its --auth flags after it, as in --per-host HOST --auth-type basic")
		}
		spec.PerHost = append(spec.PerHost, api.SecretHostAuth{Hosts: form.Hosts, SecretAuth: withType(form.SecretAuth)})
	}
	if !isZero(f.scope) {
		spec.Scope = &f.scope
	}
	return spec, nil
}

// withType gives a form the type that its fields imply, unless it has one.
func withType(auth api.SecretAuth) api.SecretAuth {
	switch {
	case auth.Type != "":
	case auth.Headers != nil:
		auth.Type = api.AuthCustom
	case auth.Username != "":
		auth.Type = api.AuthBasic
	default:
		auth.Type = api.AuthAPIKey
	}
	return auth
}

// unsetters remove each field that --unset takes, under its name in the API.
var unsetters = map[string]func(*api.SecretUpdate){
	"preset":              func(u *api.SecretUpdate) { u.Preset = new("") },
	"hosts":               func(u *api.SecretUpdate) { u.Hosts = &[]string{} },
	"auth":                func(u *api.SecretUpdate) { u.Auth = &api.SecretAuth{} },
	"per_host":            func(u *api.SecretUpdate) { u.PerHost = &[]api.SecretHostAuth{} },
	"scope":               func(u *api.SecretUpdate) { u.Scope = &api.SecretScope{} },
	"scope.methods":       func(u *api.SecretUpdate) { u.Scope.Methods = nil },
	"scope.path_prefixes": func(u *api.SecretUpdate) { u.Scope.PathPrefixes = nil },
	"scope.repositories":  func(u *api.SecretUpdate) { u.Scope.Repositories = nil },
	"scope.access":        func(u *api.SecretUpdate) { u.Scope.Access = "" },
	"scope.regions":       func(u *api.SecretUpdate) { u.Scope.Regions = nil },
	"scope.services":      func(u *api.SecretUpdate) { u.Scope.Services = nil },
}

// secretUpdate returns the update that unsets fields of current and then sets
// those of set. The API replaces a scope whole, so the parts that stay are sent again.
func secretUpdate(current, set api.SecretSpec, unset []string) api.SecretUpdate {
	update := api.SecretUpdate{Name: ifSet(set.Name), Owner: ifSet(set.Owner)}
	if set.Scope != nil || slices.ContainsFunc(unset, func(field string) bool { return strings.HasPrefix(field, "scope.") }) {
		update.Scope = new(*cmp.Or(current.Scope, &api.SecretScope{}))
	}
	for _, field := range unset {
		unsetters[field](&update)
	}
	update.Preset, update.Auth = cmp.Or(ifSet(set.Preset), update.Preset), cmp.Or(set.Auth, update.Auth)
	if set.Hosts != nil {
		update.Hosts = &set.Hosts
	}
	if set.PerHost != nil {
		update.PerHost = &set.PerHost
	}
	if from, to := set.Scope, update.Scope; from != nil {
		replace := func(list *[]string, with []string) {
			if with != nil {
				*list = with
			}
		}
		replace(&to.Methods, from.Methods)
		replace(&to.PathPrefixes, from.PathPrefixes)
		replace(&to.Repositories, from.Repositories)
		replace(&to.Regions, from.Regions)
		replace(&to.Services, from.Services)
		to.Access = cmp.Or(from.Access, to.Access)
	}
	return update
}
