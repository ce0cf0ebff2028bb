package grant

import (
	"strings"

	"github.com/hashicorp/terraform-plugin-framework/types"

	"github.com/ingle-sh/ingle/appliance/api"
	"github.com/ingle-sh/ingle/provider/internal/lifecycle"
	"github.com/ingle-sh/ingle/provider/internal/principal"
)

var _ lifecycle.Placed = model{}

type model struct {
	lifecycle.Unnamed
	principal.Held
	Sandbox  types.String `tfsdk:"sandbox"`
	Snapshot types.String `tfsdk:"snapshot"`
	Secret   types.String `tfsdk:"secret"`
	ObjectID types.String `tfsdk:"object_id"`
}

// Place is PRINCIPAL/KIND/OBJECT.
func (m model) Place() types.String {
	kind, ref := m.object()
	if ref == nil {
		return types.StringNull()
	}
	return types.StringValue(strings.Join([]string{m.Principal.ValueString(), kind, ref.ValueString()}, "/"))
}

func (m *model) objects() map[string]*types.String {
	return map[string]*types.String{"sandbox": &m.Sandbox, "snapshot": &m.Snapshot, "secret": &m.Secret}
}

// object returns the argument that says what is granted. In an import, ref is nil.
func (m *model) object() (kind string, ref *types.String) {
	for kind, ref := range m.objects() {
		if !ref.IsNull() {
			return kind, ref
		}
	}
	return "", nil
}

func (m *model) toAPI() api.GrantSpec {
	return api.GrantSpec{Principal: m.Principal.ValueString(), Sandbox: m.Sandbox.ValueString(), Snapshot: m.Snapshot.ValueString(), Secret: m.Secret.ValueString()}
}

func (m *model) fromAPI(op *lifecycle.Operation, g *api.Grant) {
	m.ID, m.ObjectID = types.StringValue(g.ID), types.StringValue(g.ObjectID)
	m.Bind(op, g.PrincipalID)
	if _, ref := m.object(); ref == nil {
		*m.objects()[kindOf(g)] = m.ObjectID
	}
}

func kindOf(g *api.Grant) string {
	switch {
	case g.Sandbox != "":
		return "sandbox"
	case g.Snapshot != "":
		return "snapshot"
	}
	return "secret"
}
