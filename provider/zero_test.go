package provider_test

import (
	"slices"
	"strings"
	"testing"

	"github.com/hashicorp/terraform-plugin-go/tfprotov6"
	"github.com/hashicorp/terraform-plugin-go/tftypes"
)

// The API omits a zero, so an import could not tell an argument that is unset
// from one that has it. Each therefore has a default, or refuses its zero.
func TestNoArgumentHasTwoWaysToBeUnset(t *testing.T) {
	d := newDriver(t)
	for kind, schema := range d.schemas.ResourceSchemas {
		d.refusesZeros(kind, schema.Block.Attributes, tftypes.NewAttributePath(), func(config attrs) attrs { return config })
	}
}

// refusesZeros checks the attributes of the object at a path, which wrap turns into a configuration.
func (d *driver) refusesZeros(kind string, attributes []*tfprotov6.SchemaAttribute, object *tftypes.AttributePath, wrap func(attrs) attrs) {
	for _, a := range attributes {
		// Only the state has the first two, and the API keeps a file's empty content.
		if a.Name == "timeouts" || strings.HasSuffix(a.Name, "_wo_version") || a.Name == "content" || !a.Optional && !a.Required {
			continue
		}
		at := object.WithAttributeName(a.Name)
		if a.Optional && !a.Computed {
			config := attrs{a.Name: zeroOf(a.ValueType())}
			if inFile := len(object.Steps()) > 0; a.Name == "mode" || a.Name == "owner" && inFile { // a file with no content is refused before they are looked at
				config["content"] = ""
			}
			diags := d.validate(kind, wrap(config)).diags
			if !slices.ContainsFunc(diags, func(d *tfprotov6.Diagnostic) bool {
				return d.Attribute != nil && strings.HasPrefix(d.Attribute.String(), at.String())
			}) {
				d.t.Errorf("%s of %s takes its zero and has no default", at, kind)
			}
		}
		if a.NestedType == nil {
			continue
		}
		holding := func(inner attrs) any { return inner }
		switch a.NestedType.Nesting {
		case tfprotov6.SchemaObjectNestingModeList:
			at, holding = at.WithElementKeyInt(0), func(inner attrs) any { return []attrs{inner} }
		case tfprotov6.SchemaObjectNestingModeMap:
			at, holding = at.WithElementKeyString("/a"), func(inner attrs) any { return attrs{"/a": inner} }
		default:
		}
		d.refusesZeros(kind, a.NestedType.Attributes, at, func(inner attrs) attrs { return wrap(attrs{a.Name: holding(inner)}) })
	}
}

func zeroOf(typ tftypes.Type) any {
	switch {
	case typ.Is(tftypes.String):
		return ""
	case typ.Is(tftypes.Number):
		return 0
	case typ.Is(tftypes.Bool):
		return false
	case typ.Is(tftypes.List{}), typ.Is(tftypes.Set{}):
		return []any{}
	}
	return attrs{}
}
