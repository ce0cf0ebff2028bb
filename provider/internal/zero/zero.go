// Package zero makes optional attributes that have their zero when they are unset.
//
// The API does not tell unset from empty, 0 or false. With a default the state
// has one form, so an import matches a configuration that is written in either.
package zero

import (
	"context"

	"github.com/hashicorp/terraform-plugin-framework/attr"
	"github.com/hashicorp/terraform-plugin-framework/resource/schema"
	"github.com/hashicorp/terraform-plugin-framework/resource/schema/booldefault"
	"github.com/hashicorp/terraform-plugin-framework/resource/schema/defaults"
	"github.com/hashicorp/terraform-plugin-framework/resource/schema/int64default"
	"github.com/hashicorp/terraform-plugin-framework/resource/schema/listdefault"
	"github.com/hashicorp/terraform-plugin-framework/resource/schema/mapdefault"
	"github.com/hashicorp/terraform-plugin-framework/resource/schema/objectdefault"
	"github.com/hashicorp/terraform-plugin-framework/resource/schema/setdefault"
	"github.com/hashicorp/terraform-plugin-framework/resource/schema/stringdefault"
	"github.com/hashicorp/terraform-plugin-framework/types"
)

// Bool defaults to false.
func Bool(a schema.BoolAttribute) schema.Attribute {
	a.Optional, a.Computed, a.Default = true, true, booldefault.StaticBool(false)
	return a
}

// Int64 defaults to 0.
func Int64(a schema.Int64Attribute) schema.Attribute {
	a.Optional, a.Computed, a.Default = true, true, int64default.StaticInt64(0)
	return a
}

// String defaults to "".
func String(a schema.StringAttribute) schema.Attribute {
	a.Optional, a.Computed, a.Default = true, true, stringdefault.StaticString("")
	return a
}

// Set defaults to [].
func Set(a schema.SetAttribute) schema.Attribute {
	a.Optional, a.Computed, a.Default = true, true, setdefault.StaticValue(types.SetValueMust(a.ElementType, nil))
	return a
}

// List defaults to [].
func List(a schema.ListAttribute) schema.Attribute {
	a.Optional, a.Computed, a.Default = true, true, emptyList(a.ElementType)
	return a
}

// NestedList defaults to [].
func NestedList(a schema.ListNestedAttribute) schema.Attribute {
	a.Optional, a.Computed, a.Default = true, true, emptyList(a.NestedObject.Type())
	return a
}

// Map defaults to {}.
func Map(a schema.MapAttribute) schema.Attribute {
	a.Optional, a.Computed, a.Default = true, true, emptyMap(a.ElementType)
	return a
}

// NestedMap defaults to {}.
func NestedMap(a schema.MapNestedAttribute) schema.Attribute {
	a.Optional, a.Computed, a.Default = true, true, emptyMap(a.NestedObject.Type())
	return a
}

// Object defaults to what {} gives. Each of its attributes has to be a
// NestedList, or one that is null when unset.
func Object(a schema.SingleNestedAttribute) schema.Attribute {
	shape, parts := map[string]attr.Type{}, map[string]attr.Value{}
	for name, part := range a.Attributes {
		shape[name], parts[name] = part.GetType(), part.GetType().ValueType(context.Background())
		if list, ok := part.(schema.ListNestedAttribute); ok {
			parts[name] = types.ListValueMust(list.NestedObject.Type(), nil)
		}
	}
	a.Optional, a.Computed, a.Default = true, true, objectdefault.StaticValue(types.ObjectValueMust(shape, parts))
	return a
}

func emptyList(of attr.Type) defaults.List {
	return listdefault.StaticValue(types.ListValueMust(of, nil))
}

func emptyMap(of attr.Type) defaults.Map { return mapdefault.StaticValue(types.MapValueMust(of, nil)) }
