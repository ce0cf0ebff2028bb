package egress

import (
	"github.com/hashicorp/terraform-plugin-framework-validators/listvalidator"
	"github.com/hashicorp/terraform-plugin-framework-validators/setvalidator"
	"github.com/hashicorp/terraform-plugin-framework/resource/schema"
	"github.com/hashicorp/terraform-plugin-framework/schema/validator"
	"github.com/hashicorp/terraform-plugin-framework/types"

	"github.com/ingle-sh/ingle/appliance/api"
	"github.com/ingle-sh/ingle/provider/internal/check"
	"github.com/ingle-sh/ingle/provider/internal/lifecycle"
)

func kind() lifecycle.Kind {
	return lifecycle.Kind{
		Type:        "ingle_egress_policy",
		Noun:        "egress policy",
		Description: "A named set of rules that say what a sandbox or a template's build may reach.",
		Attributes: map[string]schema.Attribute{
			// A list although order means nothing: in a set, an error could not name
			// the rule at fault, nor a plan show a change to one of its fields.
			"allow": schema.ListNestedAttribute{
				Optional:            true,
				MarkdownDescription: "What may be reached. One matching rule is enough, in any order. A policy with no rules allows nothing.",
				NestedObject:        schema.NestedAttributeObject{Attributes: ruleAttributes()},
				Validators:          []validator.List{listvalidator.NoNullValues(), listvalidator.SizeAtMost(api.MaxRules)},
			},
		},
	}
}

func ruleAttributes() map[string]schema.Attribute {
	return map[string]schema.Attribute{
		"host": schema.StringAttribute{
			Required:            true,
			MarkdownDescription: "A host name, or `*.domain` for every name below a domain.",
			Validators:          check.NotEmpty(),
		},
		"ports": schema.SetAttribute{
			Optional:            true,
			ElementType:         types.Int64Type,
			MarkdownDescription: "TCP ports. Unset or empty means 80 and 443.",
			Validators:          []validator.Set{setvalidator.NoNullValues(), setvalidator.ValueInt64sAre(check.Between(1, 65535)...)},
		},
		"methods": schema.SetAttribute{
			Optional:            true,
			ElementType:         types.StringType,
			MarkdownDescription: "Allows only HTTP requests with one of these methods. Unset or empty means any.",
			Validators:          check.Strings(),
		},
		"path_prefixes": schema.SetAttribute{
			Optional:    true,
			ElementType: types.StringType,
			MarkdownDescription: "Allows only HTTP requests under one of these paths. A prefix matches whole segments: " +
				"`/a` covers `/a/b` but not `/ab`. Unset or empty means any.",
			Validators: check.Strings(),
		},
	}
}
