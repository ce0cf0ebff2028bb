// Package rule is the allow and deny lists, for every resource that has them.
package rule

import (
	"cmp"
	"reflect"

	"github.com/hashicorp/terraform-plugin-framework/types"

	"github.com/ingle-sh/ingle/appliance/api"
	"github.com/ingle-sh/ingle/provider/internal/convert"
)

// Lists is the model of Attributes and of Object.
type Lists struct {
	Allow []rule `tfsdk:"allow"`
	Deny  []rule `tfsdk:"deny"`
}

type rule struct {
	Host         types.String `tfsdk:"host"`
	CIDR         types.String `tfsdk:"cidr"`
	URL          types.String `tfsdk:"url"`
	Ports        []int        `tfsdk:"ports"`
	AnyPort      types.Bool   `tfsdk:"any_port"`
	Methods      []string     `tfsdk:"methods"`
	PathPrefixes []string     `tfsdk:"path_prefixes"`
}

// ToAPI never returns a nil list, which an update would take for "no change".
// l may be nil.
func (l *Lists) ToAPI() api.EgressRules {
	l = cmp.Or(l, &Lists{})
	return api.EgressRules{Allow: convert.Each(l.Allow, rule.toAPI), Deny: convert.Each(l.Deny, rule.toAPI)}
}

// FromAPI returns the rules as they were typed. got may be nil.
func FromAPI(got *api.EgressRules) *Lists {
	got = cmp.Or(got, &api.EgressRules{})
	return &Lists{Allow: convert.Each(got.Allow, fromAPI), Deny: convert.Each(got.Deny, fromAPI)}
}

// Equal reports whether Terraform would show no difference. Either may be nil.
func (l *Lists) Equal(other *Lists) bool { return reflect.DeepEqual(l.ToAPI(), other.ToAPI()) }

func (r rule) toAPI() api.EgressRule {
	return api.EgressRule{
		Host:         r.Host.ValueString(),
		CIDR:         r.CIDR.ValueString(),
		URL:          r.URL.ValueString(),
		Ports:        convert.Distinct(r.Ports),
		AnyPort:      r.AnyPort.ValueBool(),
		Methods:      convert.Distinct(r.Methods),
		PathPrefixes: convert.Distinct(r.PathPrefixes),
	}
}

func fromAPI(got api.EgressRule) rule {
	return rule{
		Host:         convert.String(got.Host),
		CIDR:         convert.String(got.CIDR),
		URL:          convert.String(got.URL),
		Ports:        convert.Set(got.Ports),
		AnyPort:      types.BoolValue(got.AnyPort),
		Methods:      convert.Set(got.Methods),
		PathPrefixes: convert.Set(got.PathPrefixes),
	}
}
