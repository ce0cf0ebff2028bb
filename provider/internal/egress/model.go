package egress

import (
	"github.com/hashicorp/terraform-plugin-framework/types"

	"github.com/ingle-sh/ingle/appliance/api"
	"github.com/ingle-sh/ingle/provider/internal/lifecycle"
	"github.com/ingle-sh/ingle/provider/internal/rule"
)

type model struct {
	lifecycle.Common
	rule.Lists
}

func (m *model) toAPI() api.EgressPolicySpec {
	rules := m.ToAPI()
	return api.EgressPolicySpec{Name: m.Name.ValueString(), Allow: rules.Allow, Deny: rules.Deny}
}

func (m *model) fromAPI(policy *api.EgressPolicy) {
	m.ID = types.StringValue(policy.ID)
	m.Name = types.StringValue(policy.Name)
	m.Lists = *rule.FromAPI(&api.EgressRules{Allow: policy.Allow, Deny: policy.Deny})
}
