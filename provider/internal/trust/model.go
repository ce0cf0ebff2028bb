package trust

import (
	"github.com/hashicorp/terraform-plugin-framework/types"

	"github.com/ingle-sh/ingle/appliance/api"
	"github.com/ingle-sh/ingle/provider/internal/convert"
	"github.com/ingle-sh/ingle/provider/internal/lifecycle"
	"github.com/ingle-sh/ingle/provider/internal/principal"
)

type model struct {
	lifecycle.Common
	principal.Held
	Role           types.String      `tfsdk:"role"`
	Issuer         types.String      `tfsdk:"issuer"`
	Audience       types.String      `tfsdk:"audience"`
	Subject        types.String      `tfsdk:"subject"`
	Claims         map[string]string `tfsdk:"claims"`
	JWKS           types.String      `tfsdk:"jwks"`
	SessionSeconds types.Int64       `tfsdk:"session_seconds"`
}

func (m *model) toAPI() api.OIDCTrustSpec {
	return api.OIDCTrustSpec{
		Name: m.Name.ValueString(), Principal: m.Principal.ValueString(), Role: api.Role(m.Role.ValueString()),
		Issuer: m.Issuer.ValueString(), Audience: m.Audience.ValueString(), Subject: m.Subject.ValueString(),
		Claims: convert.Map(m.Claims), JWKS: m.JWKS.ValueString(), SessionSeconds: int(m.SessionSeconds.ValueInt64()),
	}
}

func (m *model) fromAPI(trust *api.OIDCTrust) {
	m.ID = types.StringValue(trust.ID)
	m.Name = types.StringValue(trust.Name)
	m.Role = types.StringValue(string(trust.Role))
	m.Issuer = types.StringValue(trust.Issuer)
	m.Audience = types.StringValue(trust.Audience)
	m.Subject = types.StringValue(trust.Subject)
	m.Claims = convert.Map(trust.Claims)
	m.JWKS = convert.String(trust.JWKS)
	m.SessionSeconds = convert.Int(trust.SessionSeconds)
}
