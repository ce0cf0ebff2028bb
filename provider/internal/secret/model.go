package secret

import (
	"cmp"
	"reflect"

	"github.com/hashicorp/terraform-plugin-framework/types"

	"github.com/ingle-sh/ingle/appliance/api"
	"github.com/ingle-sh/ingle/provider/internal/convert"
	"github.com/ingle-sh/ingle/provider/internal/lifecycle"
	"github.com/ingle-sh/ingle/provider/internal/owner"
)

type model struct {
	lifecycle.Common
	owner.Owned
	Preset  types.String `tfsdk:"preset"`
	Hosts   []string     `tfsdk:"hosts"`
	Auth    *auth        `tfsdk:"auth"`
	PerHost []hostAuth   `tfsdk:"per_host"`
	Scope   *scope       `tfsdk:"scope"`
	Source  *source      `tfsdk:"source"`
	// Value is always null: a model is read from a plan or a state.
	Value        types.String `tfsdk:"value_wo"`
	ValueVersion types.Int64  `tfsdk:"value_wo_version"`
	Revision     types.Int64  `tfsdk:"revision"`
}

type auth struct {
	Type     types.String      `tfsdk:"type"`
	Header   types.String      `tfsdk:"header"`
	Prefix   types.String      `tfsdk:"prefix"`
	Username types.String      `tfsdk:"username"`
	Headers  map[string]string `tfsdk:"headers"`
}

type hostAuth struct {
	auth
	Hosts []string `tfsdk:"hosts"`
}

type scope struct {
	Methods      []string     `tfsdk:"methods"`
	PathPrefixes []string     `tfsdk:"path_prefixes"`
	Repositories []string     `tfsdk:"repositories"`
	Access       types.String `tfsdk:"access"`
	Regions      []string     `tfsdk:"regions"`
	Services     []string     `tfsdk:"services"`
}

type source struct {
	Type string `tfsdk:"type"`
}

func (m *model) toAPI() api.SecretSpec {
	spec := api.SecretSpec{
		Name:    m.Name.ValueString(),
		Owner:   m.Owner.ValueString(),
		Preset:  m.Preset.ValueString(),
		Hosts:   append([]string{}, m.Hosts...),
		PerHost: convert.Each(m.PerHost, func(h hostAuth) api.SecretHostAuth { return api.SecretHostAuth{Hosts: h.Hosts, SecretAuth: h.toAPI()} }),
	}
	if m.Auth != nil {
		spec.Auth = new(m.Auth.toAPI())
	}
	if s := m.Scope; s != nil && !reflect.ValueOf(*s).IsZero() {
		spec.Scope = &api.SecretScope{
			Methods: s.Methods, PathPrefixes: s.PathPrefixes,
			Repositories: s.Repositories, Access: s.Access.ValueString(),
			Regions: s.Regions, Services: s.Services,
		}
	}
	if m.Source != nil {
		spec.Source = &api.SecretSource{Type: m.Source.Type}
	}
	return spec
}

// toUpdate sets all but the value. What is unset goes as empty, since a field
// that is left out stays as it is.
func (m *model) toUpdate(state *model) api.SecretUpdate {
	spec := m.toAPI()
	return api.SecretUpdate{
		Name: &spec.Name, Preset: &spec.Preset, Hosts: &spec.Hosts, PerHost: &spec.PerHost,
		Owner:  m.HandOver(state.Owned),
		Auth:   cmp.Or(spec.Auth, &api.SecretAuth{}),
		Scope:  cmp.Or(spec.Scope, &api.SecretScope{}),
		Source: cmp.Or(spec.Source, &api.SecretSource{}),
	}
}

func (m *model) fromAPI(secret *api.Secret) {
	m.Owned = m.Refreshed(secret.Owner, secret.Ownership, m.Name)
	m.ID = types.StringValue(secret.ID)
	m.Name = types.StringValue(secret.Name)
	m.Preset = convert.String(secret.Preset)
	m.Hosts = convert.Distinct(secret.Hosts)
	m.PerHost = convert.Each(secret.PerHost, func(got api.SecretHostAuth) hostAuth {
		return hostAuth{authFromAPI(got.SecretAuth), convert.Distinct(got.Hosts)}
	})
	m.Scope = scopeFromAPI(cmp.Or(secret.Scope, &api.SecretScope{}))
	m.Auth, m.Source = nil, nil
	if secret.Auth != nil {
		m.Auth = new(authFromAPI(*secret.Auth))
	}
	if secret.Source != nil {
		m.Source = new(source(*secret.Source))
	}
	m.Revision = types.Int64Value(int64(secret.Revision))
}

func (a auth) toAPI() api.SecretAuth {
	return api.SecretAuth{
		Type: a.Type.ValueString(), Header: a.Header.ValueString(), Prefix: a.Prefix.ValueString(),
		Username: a.Username.ValueString(), Headers: a.Headers,
	}
}

func authFromAPI(got api.SecretAuth) auth {
	return auth{
		Type:     types.StringValue(got.Type),
		Header:   types.StringValue(got.Header),
		Prefix:   types.StringValue(got.Prefix),
		Username: types.StringValue(got.Username),
		Headers:  convert.Map(got.Headers),
	}
}

func scopeFromAPI(got *api.SecretScope) *scope {
	return &scope{
		Methods:      convert.Distinct(got.Methods),
		PathPrefixes: convert.Distinct(got.PathPrefixes),
		Repositories: convert.Distinct(got.Repositories),
		Access:       convert.String(got.Access),
		Regions:      convert.Distinct(got.Regions),
		Services:     convert.Distinct(got.Services),
	}
}
