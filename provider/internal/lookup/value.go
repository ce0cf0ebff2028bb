package lookup

import (
	"bytes"
	"context"
	"encoding/json"
	"fmt"
	"math/big"
	"strings"
	"time"

	"github.com/hashicorp/terraform-plugin-framework/attr"
	"github.com/hashicorp/terraform-plugin-framework/diag"
	"github.com/hashicorp/terraform-plugin-framework/path"
	"github.com/hashicorp/terraform-plugin-framework/tfsdk"
	"github.com/hashicorp/terraform-plugin-framework/types"
	"github.com/hashicorp/terraform-plugin-framework/types/basetypes"
	"github.com/hashicorp/terraform-plugin-go/tftypes"
)

// decodeArguments reads the arguments alone, so that a model needs no field for each result.
func decodeArguments(ctx context.Context, config tfsdk.Config, arguments attributes, into any) (diags diag.Diagnostics) {
	kinds, values := map[string]attr.Type{}, map[string]attr.Value{}
	for name, argument := range arguments {
		var value attr.Value
		diags.Append(config.GetAttribute(ctx, path.Root(name), &value)...)
		kinds[name], values[name] = argument.GetType(), value
	}
	if diags.HasError() {
		return diags
	}
	return types.ObjectValueMust(kinds, values).As(ctx, into, basetypes.ObjectAsOptions{})
}

// completed returns config with each of results that it leaves null taken from the JSON of answer.
func completed(config tftypes.Value, results attributes, answer any) (tftypes.Value, error) {
	raw, err := json.Marshal(answer)
	if err != nil {
		return config, err
	}
	var members map[string]any
	decoder := json.NewDecoder(bytes.NewReader(raw))
	decoder.UseNumber()
	if err := decoder.Decode(&members); err != nil {
		return config, err
	}
	return tftypes.Transform(config, func(at *tftypes.AttributePath, value tftypes.Value) (tftypes.Value, error) {
		name, _ := at.LastStep().(tftypes.AttributeName)
		if len(at.Steps()) != 1 || results[string(name)] == nil || !value.IsNull() {
			return value, nil
		}
		return member(members, string(name), value.Type())
	})
}

// member converts one member of a JSON object. The API omits zero values: an
// omitted number is 0, a flag false and a collection empty, so that an expression
// needs no test for null. An omitted string or object is null.
func member(object map[string]any, name string, typ tftypes.Type) (tftypes.Value, error) {
	got, present := object[name]
	if text, ok := got.(string); ok && (name == "at" || strings.HasSuffix(name, "_at")) {
		at, err := time.Parse(time.RFC3339, text)
		return tftypes.NewValue(typ, at.UTC().Format(time.RFC3339)), err
	}
	switch {
	case present:
	case typ.Is(tftypes.Number):
		got = json.Number("0")
	case typ.Is(tftypes.Bool):
		got = false
	case typ.Is(tftypes.List{}):
		got = []any{}
	case typ.Is(tftypes.Map{}):
		got = map[string]any{}
	}
	return fromJSON(got, typ)
}

func fromJSON(got any, typ tftypes.Type) (value tftypes.Value, err error) {
	switch plain := got.(type) {
	case json.Number:
		got, _, err = big.ParseFloat(plain.String(), 10, 512, big.ToNearestEven)
	case []any:
		got, err = fromArray(plain, typ)
	case map[string]any:
		got, err = fromObject(plain, typ)
	}
	if err == nil {
		err = tftypes.ValidateValue(typ, got)
	}
	if err != nil {
		return value, err
	}
	return tftypes.NewValue(typ, got), nil
}

func fromArray(array []any, typ tftypes.Type) (values []tftypes.Value, err error) {
	list, ok := typ.(tftypes.List)
	if !ok {
		return nil, fmt.Errorf("an array does not fit %s", typ)
	}
	values = make([]tftypes.Value, len(array))
	for i := range array {
		if values[i], err = fromJSON(array[i], list.ElementType); err != nil {
			return nil, err
		}
	}
	return values, nil
}

func fromObject(object map[string]any, typ tftypes.Type) (values map[string]tftypes.Value, err error) {
	values = map[string]tftypes.Value{}
	switch typ := typ.(type) {
	case tftypes.Map:
		for key := range object {
			if values[key], err = fromJSON(object[key], typ.ElementType); err != nil {
				return nil, err
			}
		}
	case tftypes.Object:
		for name, inner := range typ.AttributeTypes {
			if values[name], err = member(object, name, inner); err != nil {
				return nil, fmt.Errorf("%s: %w", name, err)
			}
		}
	}
	return values, nil
}
