package rule

import (
	"fmt"

	"github.com/hashicorp/terraform-plugin-framework-validators/listvalidator"
	"github.com/hashicorp/terraform-plugin-framework-validators/setvalidator"
	"github.com/hashicorp/terraform-plugin-framework/attr"
	"github.com/hashicorp/terraform-plugin-framework/diag"
	"github.com/hashicorp/terraform-plugin-framework/resource/schema"
	"github.com/hashicorp/terraform-plugin-framework/schema/validator"
	"github.com/hashicorp/terraform-plugin-framework/types"

	"github.com/ingle-sh/ingle/appliance/api"
	"github.com/ingle-sh/ingle/provider/internal/check"
	"github.com/ingle-sh/ingle/provider/internal/zero"
)

// Attributes returns allow and deny, both optional.
func Attributes() map[string]schema.Attribute {
	return map[string]schema.Attribute{
		"allow": Optional("What may be reached. One matching rule is enough, in any order."),
		"deny":  Optional("What may not be reached, whichever rule allows it."),
	}
}

// Object returns an optional attribute that holds Attributes.
func Object(description string) schema.Attribute {
	return zero.Object(schema.SingleNestedAttribute{MarkdownDescription: description, Attributes: Attributes()})
}

// Optional returns a list of rules that is empty when unset.
func Optional(description string) schema.Attribute { return zero.NestedList(list(description)) }

// Required returns a list of rules that has to be given.
func Required(description string, more ...validator.List) schema.Attribute {
	a := list(description, more...)
	a.Required = true
	return a
}

// list is not a set, although order means nothing: in a set, an error could
// not name the rule at fault, nor a plan show a change to one of its fields.
func list(description string, more ...validator.List) schema.ListNestedAttribute {
	return schema.ListNestedAttribute{
		MarkdownDescription: fmt.Sprintf("%s At most %d rules, each with exactly one of `host`, `cidr` and `url`.", description, api.MaxRules),
		NestedObject:        element(),
		Validators:          append(more, listvalidator.NoNullValues(), listvalidator.SizeAtMost(api.MaxRules)),
	}
}

func element() schema.NestedAttributeObject {
	target := func(description string) schema.Attribute {
		return schema.StringAttribute{Optional: true, MarkdownDescription: description, Validators: check.NotEmpty()}
	}
	set := func(of attr.Type, validators []validator.Set, description string) schema.Attribute {
		return zero.Set(schema.SetAttribute{ElementType: of, MarkdownDescription: description, Validators: validators})
	}
	ports := []validator.Set{setvalidator.NoNullValues(), setvalidator.ValueInt64sAre(check.Between(1, 65535)...)}
	return schema.NestedAttributeObject{
		Attributes: map[string]schema.Attribute{
			"host": target("A host name, `*.domain` for every name below a domain, or `*` for every name."),
			"cidr": target("A network or one address. It allows connections made by address, and denies also the names that resolve into it."),
			"url":  target("A host, a port and a path prefix at once, such as `https://api.stripe.com/v1/`."),
			"ports": set(types.Int64Type, ports,
				"TCP ports. Unset or empty means the URL's port if there is one, and otherwise 80 and 443 in `allow` and all in `deny`."),
			"any_port": zero.Bool(schema.BoolAttribute{MarkdownDescription: "Matches every TCP port, in place of `ports`."}),
			"methods": set(types.StringType, check.Strings(),
				"Matches only HTTP requests with one of these methods. Unset or empty means any."),
			"path_prefixes": set(types.StringType, check.Strings(),
				"Matches only HTTP requests under one of these paths, by whole segments: `/a` covers `/a/b` but not `/ab`. Unset or empty means any."),
		},
		Validators: []validator.Object{
			check.ExactlyOne("Give each its own rule.", "host", "cidr", "url"),
			check.Object("must not set both ports and any_port", checkPorts),
		},
	}
}

func checkPorts(r check.Parts, diags *diag.Diagnostics) {
	if r.Values["any_port"].Equal(types.BoolValue(true)) && r.Has("ports") {
		r.Refuse("any_port", "does not go with ports; remove one of the two", diags)
	}
}
