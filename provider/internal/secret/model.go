package secret

import (
	"github.com/hashicorp/terraform-plugin-framework/types"

	"github.com/ingle-sh/ingle/appliance/api"
	"github.com/ingle-sh/ingle/provider/internal/convert"
	"github.com/ingle-sh/ingle/provider/internal/lifecycle"
)

type model struct {
	lifecycle.Common
	Hosts []string `tfsdk:"hosts"`
	Auth  *auth    `tfsdk:"auth"`
	// Value is always null: a model is read from a plan or a state.
	Value        types.String `tfsdk:"value_wo"`
	ValueVersion types.Int64  `tfsdk:"value_wo_version"`
	Revision     types.Int64  `tfsdk:"revision"`
}

type auth struct {
	Type   types.String `tfsdk:"type"`
	Header types.String `tfsdk:"header"`
	Prefix types.String `tfsdk:"prefix"`
}

func (m *model) toAPI() api.SecretSpec {
	spec := api.SecretSpec{Name: m.Name.ValueString(), Hosts: m.Hosts}
	if a := m.Auth; a != nil {
		spec.Auth = &api.SecretAuth{Type: a.Type.ValueString(), Header: a.Header.ValueString(), Prefix: a.Prefix.ValueString()}
	}
	return spec
}

func (m *model) fromAPI(secret *api.Secret) {
	m.ID = types.StringValue(secret.ID)
	m.Name = types.StringValue(secret.Name)
	m.Hosts = convert.Set(m.Hosts, secret.Hosts)
	m.Revision = types.Int64Value(int64(secret.Revision))

	var prior auth
	if m.Auth != nil {
		prior, m.Auth = *m.Auth, nil
	}
	if got := secret.Auth; got != nil {
		m.Auth = &auth{
			Type:   types.StringValue(got.Type),
			Header: convert.String(prior.Header, got.Header),
			Prefix: convert.String(prior.Prefix, got.Prefix),
		}
	}
}
