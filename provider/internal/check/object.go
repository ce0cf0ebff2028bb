package check

import (
	"context"
	"fmt"
	"strings"

	"github.com/hashicorp/terraform-plugin-framework/attr"
	"github.com/hashicorp/terraform-plugin-framework/diag"
	"github.com/hashicorp/terraform-plugin-framework/path"
	"github.com/hashicorp/terraform-plugin-framework/schema/validator"
	"github.com/hashicorp/terraform-plugin-framework/types"
)

const combination = "Invalid Attribute Combination"

// Parts are the attributes of an object in a configuration. One that is
// unknown may yet turn out to be null, so neither Has nor Lacks holds for it.
type Parts struct {
	Path   path.Path
	Values map[string]attr.Value
}

// Has reports whether an attribute is known to be neither null nor empty.
func (p Parts) Has(name string) bool { return !p.Values[name].IsUnknown() && !p.Lacks(name) }

// Lacks reports whether an attribute is known to be null or empty, which the
// API takes for unset.
func (p Parts) Lacks(name string) bool {
	value := p.Values[name]
	if value.IsUnknown() {
		return false
	}
	switch value := value.(type) {
	case types.String:
		return value.ValueString() == ""
	case interface{ Elements() []attr.Value }:
		return len(value.Elements()) == 0
	case types.Map:
		return len(value.Elements()) == 0
	}
	return value.IsNull()
}

// Text returns a string attribute, or "" if it is null or unknown.
func (p Parts) Text(name string) string {
	text, _ := p.Values[name].(types.String)
	return text.ValueString()
}

// Refuse adds an error about an attribute. The problem reads on from its name.
func (p Parts) Refuse(name, problem string, diags *diag.Diagnostics) {
	at := p.Path.AtName(name)
	diags.AddAttributeError(at, combination, fmt.Sprintf("%s %s.", at, problem))
}

// Object checks how the attributes of an object go together, if it is known and not null.
func Object(must string, rule func(Parts, *diag.Diagnostics)) validator.Object {
	return object{Must(must), rule}
}

type object struct {
	Must
	rule func(Parts, *diag.Diagnostics)
}

func (o object) ValidateObject(_ context.Context, req validator.ObjectRequest, resp *validator.ObjectResponse) {
	if !req.ConfigValue.IsNull() && !req.ConfigValue.IsUnknown() {
		o.rule(Parts{req.Path, req.ConfigValue.Attributes()}, &resp.Diagnostics)
	}
}

// ExactlyOne demands that one of an object's named attributes is not null. An
// unknown one counts as whichever lets the object pass. The fix is for too many.
func ExactlyOne(fix string, names ...string) validator.Object {
	last := len(names) - 1
	must := fmt.Sprintf("must set exactly one of %s and %s", strings.Join(names[:last], ", "), names[last])
	return Object(must, func(p Parts, diags *diag.Diagnostics) {
		set, unknown := 0, 0
		for _, name := range names {
			if value := p.Values[name]; value.IsUnknown() {
				unknown++
			} else if !value.IsNull() {
				set++
			}
		}
		if set > 1 {
			diags.AddAttributeError(p.Path, combination, fmt.Sprintf("%s %s, and sets %d. %s", p.Path, must, set, fix))
		} else if set+unknown == 0 {
			diags.AddAttributeError(p.Path, combination, fmt.Sprintf("%s %s, and sets 0.", p.Path, must))
		}
	})
}
