// Package check applies the API's rules to a configuration, so that bad input
// fails in the plan. Unknown values pass; the appliance checks everything again.
package check

import (
	"context"

	"github.com/hashicorp/terraform-plugin-framework-validators/int64validator"
	"github.com/hashicorp/terraform-plugin-framework-validators/mapvalidator"
	"github.com/hashicorp/terraform-plugin-framework-validators/setvalidator"
	"github.com/hashicorp/terraform-plugin-framework-validators/stringvalidator"
	"github.com/hashicorp/terraform-plugin-framework/schema/validator"
	"github.com/hashicorp/terraform-plugin-framework/types"

	"github.com/ingle-sh/ingle/appliance/api"
)

const summary = "Invalid Attribute Value"

// Name checks an object's name.
func Name() []validator.String { return Text("must be a valid name", api.CheckName) }

// PrincipalName checks the name of a person or service.
func PrincipalName() []validator.String { return Text("must be a valid name", api.CheckPrincipalName) }

// Text checks a string by a rule, whose error is the diagnostic's detail.
func Text(must string, rule func(string) error) []validator.String {
	return []validator.String{text{Must(must), rule}}
}

// NotEmpty refuses "", which the API would take for unset.
func NotEmpty() []validator.String { return []validator.String{stringvalidator.LengthAtLeast(1)} }

// Strings checks a set of strings, none of them null or empty.
func Strings(more ...validator.Set) []validator.Set {
	return append(more, setvalidator.NoNullValues(), setvalidator.ValueStringsAre(NotEmpty()...))
}

// Env checks a map whose keys are environment variables.
func Env(more ...validator.Map) []validator.Map {
	return append(more, mapvalidator.NoNullValues(), entries{Must: "must be valid environment variables", rule: api.CheckEnv})
}

// Metadata checks a sandbox's metadata.
func Metadata() []validator.Map {
	rule := func(_ string, metadata map[string]string) error { return api.CheckMetadata(metadata) }
	return []validator.Map{mapvalidator.NoNullValues(), entries{Must: "must be valid metadata", rule: rule}}
}

// HostLabels checks the labels that a sandbox asks of its host.
func HostLabels() []validator.Map {
	return []validator.Map{mapvalidator.NoNullValues(), entries{Must: "must be valid labels", rule: api.CheckHostLabels, standIn: "x"}}
}

// Between checks a number against inclusive bounds.
func Between(lo, hi int64) []validator.Int64 {
	return []validator.Int64{int64validator.Between(lo, hi)}
}

// ZeroOrBetween is Between for a setting that 0 turns off.
func ZeroOrBetween(lo, hi int64) []validator.Int64 {
	return []validator.Int64{zeroOr{int64validator.Between(lo, hi)}}
}

type zeroOr struct{ validator.Int64 }

func (z zeroOr) ValidateInt64(ctx context.Context, req validator.Int64Request, resp *validator.Int64Response) {
	if req.ConfigValue.ValueInt64() != 0 {
		z.Int64.ValidateInt64(ctx, req, resp)
	}
}

// Must describes a validator that embeds it.
type Must string

// Description implements validator.Describer.
func (m Must) Description(context.Context) string { return string(m) }

// MarkdownDescription implements validator.Describer.
func (m Must) MarkdownDescription(context.Context) string { return string(m) }

type text struct {
	Must
	rule func(string) error
}

func (t text) ValidateString(_ context.Context, req validator.StringRequest, resp *validator.StringResponse) {
	if req.ConfigValue.IsNull() || req.ConfigValue.IsUnknown() {
		return
	}
	if err := t.rule(req.ConfigValue.ValueString()); err != nil {
		resp.Diagnostics.AddAttributeError(req.Path, summary, err.Error())
	}
}

type entries struct {
	Must
	rule func(field string, entries map[string]string) error
	// standIn is a valid value. It takes the place of an unknown one, so that its key is still checked.
	standIn string
}

func (e entries) ValidateMap(_ context.Context, req validator.MapRequest, resp *validator.MapResponse) {
	known := map[string]string{}
	for key, value := range req.ConfigValue.Elements() {
		text, _ := value.(types.String)
		if known[key] = text.ValueString(); text.IsUnknown() || text.IsNull() {
			known[key] = e.standIn
		}
	}
	if err := e.rule(req.Path.String(), known); err != nil {
		resp.Diagnostics.AddAttributeError(req.Path, summary, err.Error())
	}
}
