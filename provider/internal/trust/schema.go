package trust

import (
	"fmt"

	"github.com/hashicorp/terraform-plugin-framework-validators/mapvalidator"
	"github.com/hashicorp/terraform-plugin-framework/resource/schema"
	"github.com/hashicorp/terraform-plugin-framework/schema/validator"
	"github.com/hashicorp/terraform-plugin-framework/types"

	"github.com/ingle-sh/ingle/appliance/api"
	"github.com/ingle-sh/ingle/provider/internal/check"
	"github.com/ingle-sh/ingle/provider/internal/lifecycle"
	"github.com/ingle-sh/ingle/provider/internal/principal"
	"github.com/ingle-sh/ingle/provider/internal/zero"
)

func kind() lifecycle.Kind {
	required := func(description string, rule func(string) error) schema.Attribute {
		return schema.StringAttribute{Required: true, MarkdownDescription: description, Validators: check.Text("must suit an OIDC trust", rule)}
	}
	return lifecycle.Kind{
		Type:        "ingle_oidc_trust",
		Noun:        "OIDC trust",
		Description: "Says which OIDC tokens can sign in as a principal, so that a pipeline needs no stored key.",
		Attributes: principal.With("trust", map[string]schema.Attribute{
			"role":     principal.Role(),
			"issuer":   required("An https URL, which must equal a token's `iss`.", api.CheckIssuer),
			"audience": required("It must be among a token's `aud`.", api.CheckAudience),
			"subject":  required("A pattern that a token's `sub` must match. `*` stands for any text.", api.CheckSubject),
			"claims": zero.Map(schema.MapAttribute{
				ElementType:         types.StringType,
				MarkdownDescription: "Maps the name of another claim to a pattern that it must match.",
				Validators:          []validator.Map{mapvalidator.NoNullValues()},
			}),
			"jwks": schema.StringAttribute{
				Optional:            true,
				MarkdownDescription: "The issuer's public keys as JSON, for an appliance that cannot reach it. Unset finds them by OIDC discovery.",
				Validators:          check.NotEmpty(),
			},
			"session_seconds": schema.Int64Attribute{
				Optional:            true,
				MarkdownDescription: fmt.Sprintf("How long a sign-in lasts, from %d to %d. Defaults to %d.", api.MinTrustSessionSeconds, api.MaxSessionSeconds, api.DefaultSessionSeconds),
				Validators:          check.Between(api.MinTrustSessionSeconds, api.MaxSessionSeconds),
			},
		}),
	}
}
