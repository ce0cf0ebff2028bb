package preview

import (
	"github.com/hashicorp/terraform-plugin-framework-validators/stringvalidator"
	"github.com/hashicorp/terraform-plugin-framework/resource/schema"
	"github.com/hashicorp/terraform-plugin-framework/resource/schema/planmodifier"
	"github.com/hashicorp/terraform-plugin-framework/resource/schema/stringdefault"
	"github.com/hashicorp/terraform-plugin-framework/resource/schema/stringplanmodifier"
	"github.com/hashicorp/terraform-plugin-framework/schema/validator"

	"github.com/ingle-sh/ingle/appliance/api"
	"github.com/ingle-sh/ingle/provider/internal/check"
	"github.com/ingle-sh/ingle/provider/internal/lifecycle"
	"github.com/ingle-sh/ingle/provider/internal/zero"
)

func kind() lifecycle.Kind {
	kept := []planmodifier.String{stringplanmodifier.UseStateForUnknown()}
	return lifecycle.Kind{
		Type:        "ingle_preview",
		Noun:        "preview",
		Scope:       lifecycle.Owned,
		Description: "A URL for one port of a sandbox, which is private unless it is declared public.",
		PlaceID:     "The sandbox's ID and the port, as `SANDBOX/PORT`. An import also takes the sandbox's name.",
		Attributes: map[string]schema.Attribute{
			"sandbox": schema.StringAttribute{
				Required: true,
				MarkdownDescription: "The sandbox's name or ID. " +
					"A different sandbox replaces the preview; another way to refer to the same one does not.",
				Validators: check.NotEmpty(),
			},
			"port": schema.Int64Attribute{
				Required:            true,
				MarkdownDescription: "The TCP port of an HTTP server in the sandbox, which may listen on loopback alone. A change replaces the preview.",
				Validators:          check.Port(),
			},
			"access": schema.StringAttribute{
				Optional: true, Computed: true, Default: stringdefault.StaticString(api.PreviewPrivate),
				MarkdownDescription: "`private`, the default, demands a token of each request. `public` serves anyone who has the URL.",
				Validators:          []validator.String{stringvalidator.OneOf(api.PreviewPrivate, api.PreviewPublic)},
			},
			"rewrite_host": zero.Bool(schema.BoolAttribute{
				MarkdownDescription: "Presents requests as made to `http://localhost:PORT`, for a server that refuses other names.",
			}),
			"sandbox_id": schema.StringAttribute{
				Computed: true, PlanModifiers: kept,
				MarkdownDescription: "The ID of the sandbox that `sandbox` was bound to.",
			},
			"url": schema.StringAttribute{
				Computed: true, PlanModifiers: kept,
				MarkdownDescription: "The preview's origin, with no token and no slash at the end.",
			},
		},
	}
}
