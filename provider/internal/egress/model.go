package egress

import (
	"github.com/hashicorp/terraform-plugin-framework/types"

	"github.com/ingle-sh/ingle/appliance/api"
	"github.com/ingle-sh/ingle/provider/internal/convert"
	"github.com/ingle-sh/ingle/provider/internal/lifecycle"
)

type model struct {
	lifecycle.Common
	Allow []rule `tfsdk:"allow"`
}

type rule struct {
	Host         types.String `tfsdk:"host"`
	Ports        []int        `tfsdk:"ports"`
	Methods      []string     `tfsdk:"methods"`
	PathPrefixes []string     `tfsdk:"path_prefixes"`
}

// toAPI never returns nil rules, which an update would take for "no change".
func (m *model) toAPI() api.EgressPolicySpec {
	allow := make([]api.EgressRule, len(m.Allow))
	for i, r := range m.Allow {
		allow[i] = api.EgressRule{Host: r.Host.ValueString(), Ports: r.Ports, Methods: r.Methods, PathPrefixes: r.PathPrefixes}
	}
	return api.EgressPolicySpec{Name: m.Name.ValueString(), Allow: allow}
}

func (m *model) fromAPI(policy *api.EgressPolicy) {
	m.ID = types.StringValue(policy.ID)
	m.Name = types.StringValue(policy.Name)
	m.Allow = convert.List(m.Allow, policy.Allow, func(prior rule, got api.EgressRule) rule {
		return rule{
			Host:         convert.String(prior.Host, got.Host),
			Ports:        convert.Set(prior.Ports, got.Ports),
			Methods:      convert.Set(prior.Methods, got.Methods),
			PathPrefixes: convert.Set(prior.PathPrefixes, got.PathPrefixes),
		}
	})
}
