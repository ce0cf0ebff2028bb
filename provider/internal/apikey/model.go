package apikey

import (
	"github.com/hashicorp/terraform-plugin-framework/types"

	"github.com/ingle-sh/ingle/appliance/api"
	"github.com/ingle-sh/ingle/provider/internal/convert"
	"github.com/ingle-sh/ingle/provider/internal/lifecycle"
	"github.com/ingle-sh/ingle/provider/internal/principal"
)

// imported is sha256 after an import, which cannot know whether the configuration
// keeps the digest out of the state. Unlike null, a plan can leave it in place of
// the configuration's digest, and so be empty.
const imported = "(imported)"

type model struct {
	lifecycle.Common
	principal.Held
	Role      types.String `tfsdk:"role"`
	ExpiresAt types.String `tfsdk:"expires_at"`
	SHA256    types.String `tfsdk:"sha256"`
	// Key is null unless the model is read from a configuration.
	Key        types.String `tfsdk:"key_wo"`
	KeyVersion types.Int64  `tfsdk:"key_wo_version"`
}

// digest returns that of the model's key, or "" if the model cannot tell.
func (m *model) digest() string {
	if key := m.Key.ValueString(); key != "" {
		return api.KeyDigest(api.SecretValue(key))
	}
	if digest := m.SHA256.ValueString(); digest != imported {
		return digest
	}
	return ""
}

// fromAPI leaves out the digest, which never changes.
func (m *model) fromAPI(op *lifecycle.Operation, key *api.APIKey) {
	if importing := m.Name.IsNull(); importing {
		m.SHA256 = types.StringValue(imported)
	}
	m.ID = types.StringValue(key.ID)
	m.Name = types.StringValue(key.Name)
	m.Role = types.StringValue(string(key.Role))
	m.ExpiresAt = convert.String(key.ExpiresAt)
	m.Bind(op, key.PrincipalID)
}

// keyArgument names the argument by which a configuration gives its key.
func (m *model) keyArgument() string {
	if m.SHA256.IsNull() {
		return "key_wo"
	}
	return "sha256"
}
