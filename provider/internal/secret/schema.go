package secret

import (
	"github.com/hashicorp/terraform-plugin-framework-validators/setvalidator"
	"github.com/hashicorp/terraform-plugin-framework-validators/stringvalidator"
	"github.com/hashicorp/terraform-plugin-framework/resource/schema"
	"github.com/hashicorp/terraform-plugin-framework/schema/validator"
	"github.com/hashicorp/terraform-plugin-framework/types"

	"github.com/ingle-sh/ingle/appliance/api"
	"github.com/ingle-sh/ingle/provider/internal/check"
	"github.com/ingle-sh/ingle/provider/internal/lifecycle"
)

func kind() lifecycle.Kind {
	return lifecycle.Kind{
		Type:        "ingle_secret",
		Noun:        "secret",
		Description: "A credential that sandboxes use without holding it. The guest gets a stand-in, which the appliance swaps for the value on the secret's hosts only.",
		Aliases:     map[string]string{"value": "value_wo"},
		Attributes: map[string]schema.Attribute{
			"hosts": schema.SetAttribute{
				Required:    true,
				ElementType: types.StringType,
				MarkdownDescription: "The only places the value is sent: host names, or `*.domain`. " +
					"A sandbox still needs an egress policy to reach them.",
				Validators: check.Strings(setvalidator.SizeBetween(1, api.MaxSecretHosts)),
			},
			"auth": schema.SingleNestedAttribute{
				Required:            true,
				MarkdownDescription: "Where in a request the value goes.",
				Attributes:          authAttributes(),
			},
			"value_wo": schema.StringAttribute{
				Required:  true,
				Sensitive: true,
				WriteOnly: true,
				MarkdownDescription: "The credential. Terraform stores it nowhere and so cannot see it change: " +
					"change `value_wo_version` with it.",
				Validators: check.NotEmpty(),
			},
			"value_wo_version": schema.Int64Attribute{
				Optional:            true,
				MarkdownDescription: "Any change of this number sends `value_wo` again.",
			},
			"revision": schema.Int64Attribute{
				Computed:            true,
				MarkdownDescription: "Starts at 1 and rises each time the value changes, whoever changes it.",
			},
		},
	}
}

func authAttributes() map[string]schema.Attribute {
	return map[string]schema.Attribute{
		"type": schema.StringAttribute{
			Required:            true,
			MarkdownDescription: "`bearer` for `Authorization: Bearer VALUE`, or `api-key` for `HEADER: PREFIXVALUE`.",
			Validators:          []validator.String{stringvalidator.OneOf(api.AuthBearer, api.AuthAPIKey)},
		},
		"header": schema.StringAttribute{
			Optional:            true,
			MarkdownDescription: "The header that holds the value. Required for `api-key`, and only for it.",
		},
		"prefix": schema.StringAttribute{
			Optional:            true,
			MarkdownDescription: "Text before the value, such as `\"Token \"`. Only for `api-key`.",
		},
	}
}
