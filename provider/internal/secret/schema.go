package secret

import (
	"github.com/hashicorp/terraform-plugin-framework-validators/listvalidator"
	"github.com/hashicorp/terraform-plugin-framework-validators/mapvalidator"
	"github.com/hashicorp/terraform-plugin-framework-validators/setvalidator"
	"github.com/hashicorp/terraform-plugin-framework-validators/stringvalidator"
	"github.com/hashicorp/terraform-plugin-framework/resource/schema"
	"github.com/hashicorp/terraform-plugin-framework/schema/validator"
	"github.com/hashicorp/terraform-plugin-framework/types"

	"github.com/ingle-sh/ingle/appliance/api"
	"github.com/ingle-sh/ingle/provider/internal/check"
	"github.com/ingle-sh/ingle/provider/internal/lifecycle"
	"github.com/ingle-sh/ingle/provider/internal/owner"
	"github.com/ingle-sh/ingle/provider/internal/zero"
)

func kind() lifecycle.Kind {
	return lifecycle.Kind{
		Type:        "ingle_secret",
		Noun:        "secret",
		Scope:       lifecycle.Owned,
		Description: "A credential that sandboxes use without holding it. The guest gets a stand-in, which the appliance swaps for the value on the secret's hosts only.",
		Aliases:     map[string]string{"value": "value_wo"},
		Attributes: owner.With(map[string]schema.Attribute{
			"preset": schema.StringAttribute{
				Optional: true,
				MarkdownDescription: "A well-known service, such as `github`, which gives the hosts and where the value goes, " +
					"in place of `auth` and `per_host`.",
				Validators: check.NotEmpty(),
			},
			"hosts": schema.SetAttribute{
				Optional:    true,
				ElementType: types.StringType,
				MarkdownDescription: "The only places the value is sent: host names or `*.domain`, each on any port unless it gives one. " +
					"Required without `preset`; with one, they replace its hosts. A sandbox still needs an egress rule to reach them.",
				Validators: hostValidators(),
			},
			"auth": schema.SingleNestedAttribute{
				Optional:            true,
				MarkdownDescription: "Where in a request the value goes, on the hosts that `per_host` does not name.",
				Attributes:          authAttributes(),
				Validators:          authValidators(),
			},
			"per_host": perHostAttribute(),
			"scope":    scopeAttribute(),
			"source": schema.SingleNestedAttribute{
				Optional:            true,
				MarkdownDescription: "Where the value comes from. Unset means `static`.",
				Attributes: map[string]schema.Attribute{"type": schema.StringAttribute{
					Required:            true,
					MarkdownDescription: "`static`, the only type: the value is `value_wo`, and the appliance stores it.",
					Validators:          []validator.String{stringvalidator.OneOf(api.SourceStatic)},
				}},
			},
			"value_wo": schema.StringAttribute{
				Optional:  true,
				Sensitive: true,
				WriteOnly: true,
				MarkdownDescription: "The credential. Terraform stores it nowhere and so cannot see it change: " +
					"change `value_wo_version` with it. It is needed to create the secret; without it, the value is left as it is.",
				Validators: []validator.String{usableValue{"must be fit for an HTTP header"}},
			},
			"value_wo_version": schema.Int64Attribute{
				Optional:            true,
				MarkdownDescription: "Any change of this number sends `value_wo` again.",
			},
			"revision": schema.Int64Attribute{
				Computed:            true,
				MarkdownDescription: "Starts at 1 and rises each time the value changes, whoever changes it.",
			},
		}),
	}
}

func hostValidators() []validator.Set {
	return check.Strings(setvalidator.SizeBetween(1, api.MaxSecretHosts))
}

func authValidators() []validator.Object {
	return []validator.Object{check.Object("must have only the parts that suit its type", checkAuth)}
}

func authAttributes() map[string]schema.Attribute {
	return map[string]schema.Attribute{
		"type": schema.StringAttribute{
			Required:            true,
			MarkdownDescription: "`bearer`, `api-key`, `basic`, `custom` or `aws-sigv4`.",
			Validators: []validator.String{
				stringvalidator.OneOf(api.AuthBearer, api.AuthAPIKey, api.AuthBasic, api.AuthCustom, api.AuthAWSSigV4),
			},
		},
		"header": zero.String(schema.StringAttribute{
			MarkdownDescription: "The header that holds the value. Required for `api-key`, and only for it.",
		}),
		"prefix": zero.String(schema.StringAttribute{
			MarkdownDescription: "Text before the value, such as `\"Token \"`. Only for `api-key`.",
		}),
		"username": zero.String(schema.StringAttribute{
			MarkdownDescription: "The user whose password the value is. Unset keeps the caller's. Only for `basic`.",
		}),
		"headers": zero.Map(schema.MapAttribute{
			ElementType:         types.StringType,
			MarkdownDescription: "Maps a header to its text, with `{{ value }}` where the value goes. Required for `custom`, and only for it.",
			Validators:          []validator.Map{mapvalidator.NoNullValues()},
		}),
	}
}

func perHostAttribute() schema.Attribute {
	attributes := authAttributes()
	attributes["hosts"] = schema.SetAttribute{
		Required:            true,
		ElementType:         types.StringType,
		MarkdownDescription: "Those of the secret's hosts that take this form.",
		Validators:          hostValidators(),
	}
	return zero.NestedList(schema.ListNestedAttribute{
		MarkdownDescription: "Where the value goes on some of the hosts, in place of `auth`.",
		NestedObject:        schema.NestedAttributeObject{Attributes: attributes, Validators: authValidators()},
		Validators:          []validator.List{listvalidator.NoNullValues(), listvalidator.SizeAtMost(api.MaxSecretHosts)},
	})
}

func scopeAttribute() schema.Attribute {
	// The API takes an empty list for no limit, so an expression that yields
	// nothing would widen the secret.
	limit := func(description string) schema.Attribute {
		return schema.SetAttribute{
			Optional:            true,
			ElementType:         types.StringType,
			MarkdownDescription: description,
			Validators:          check.Strings(setvalidator.SizeAtLeast(1)),
		}
	}
	return zero.Object(schema.SingleNestedAttribute{
		MarkdownDescription: "Narrows the requests that may use the secret. Every part that is set must match. " +
			"An empty list is an error; leave a part out to allow any.",
		Attributes: map[string]schema.Attribute{
			"methods":       limit("HTTP methods."),
			"path_prefixes": limit("Paths, matched by whole segments."),
			"repositories":  limit("`OWNER/NAME` or `OWNER/*`, for the API and git alike. Only for the `github` preset."),
			"access": schema.StringAttribute{
				Optional:            true,
				MarkdownDescription: "`read` or `write`, for the API and git alike. Only for the `github` preset.",
				Validators:          []validator.String{stringvalidator.OneOf(api.AccessRead, api.AccessWrite)},
			},
			"regions":  limit("AWS regions, such as `eu-west-1`. Only for the `aws` preset and `aws-sigv4`."),
			"services": limit("AWS services, such as `s3`. Only for the `aws` preset and `aws-sigv4`."),
		},
	})
}
