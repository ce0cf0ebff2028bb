package mcp

import (
	"bytes"
	"encoding/json"
	"errors"
	"slices"
	"strings"

	"github.com/google/jsonschema-go/jsonschema"

	"github.com/ingle-sh/ingle/appliance/api"
)

const argSandbox = "sandbox"

// schemaOf describes a struct. No type is a list with "null" in it, which some
// models' APIs refuse, so an output leaves out a nil field.
func schemaOf[T any]() *jsonschema.Schema {
	schema, err := jsonschema.For[T](nil)
	if err != nil {
		panic(err) // T is one of this package's types
	}
	if schema.Properties == nil {
		schema.Properties = map[string]*jsonschema.Schema{}
	}
	visit(schema, func(s *jsonschema.Schema) {
		if len(s.Types) == 2 && s.Types[0] == "null" {
			s.Type, s.Types = s.Types[1], nil
		}
	})
	return schema
}

// extensible lets a client that has cached an output's schema accept fields that are added later.
func extensible(schema *jsonschema.Schema) *jsonschema.Schema {
	visit(schema, func(s *jsonschema.Schema) {
		if s.Properties != nil {
			s.AdditionalProperties = nil
		}
	})
	return schema
}

func visit(schema *jsonschema.Schema, do func(*jsonschema.Schema)) {
	if schema == nil {
		return
	}
	do(schema)
	visit(schema.Items, do)
	visit(schema.AdditionalProperties, do)
	for _, property := range schema.Properties {
		visit(property, do)
	}
}

func removeProperty(schema *jsonschema.Schema, name string) {
	delete(schema.Properties, name)
	schema.PropertyOrder = slices.DeleteFunc(schema.PropertyOrder, func(other string) bool { return other == name })
}

// arguments are those of one call, by name. They are checked here because the
// SDK's validator quotes what it refuses, which may be a secret's value.
type arguments map[string]json.RawMessage

func parseArguments(raw json.RawMessage, schema *jsonschema.Schema) (arguments, error) {
	var args arguments
	if len(raw) > 0 && json.Unmarshal(raw, &args) != nil {
		return nil, api.Invalid("arguments", "is not a JSON object")
	}
	for name := range args {
		if schema.Properties[name] == nil {
			return nil, api.Invalid(clip(name, 80), "is not an argument of this tool; remove it. It takes: %v", schema.PropertyOrder)
		}
	}
	for _, name := range schema.Required {
		if value, given := args[name]; !given || string(value) == "null" {
			return nil, api.Invalid(name, "is required")
		}
	}
	return args, nil
}

// takeSandbox removes the argument that tools share, and returns it.
func (a arguments) takeSandbox() (ref string, err error) {
	if json.Unmarshal(a[argSandbox], &ref) != nil {
		return "", api.Invalid(argSandbox, "is not a string; give a name or an ID")
	}
	delete(a, argSandbox)
	return ref, checkRef(argSandbox, ref)
}

func (a arguments) decode(into any) error {
	raw, err := json.Marshal(a)
	if err != nil {
		return err
	}
	decoder := json.NewDecoder(bytes.NewReader(raw))
	decoder.DisallowUnknownFields()
	err = decoder.Decode(into)
	if wrong, ok := errors.AsType[*json.UnmarshalTypeError](err); ok {
		kind, _, _ := strings.Cut(wrong.Value, " ") // a number is followed by its digits
		return api.Invalid(a.pathOf(wrong.Field), "has a JSON %s that does not fit; see the tool's input schema", kind)
	}
	if err != nil {
		return api.Invalid("arguments", "%s; see the tool's input schema", strings.TrimPrefix(err.Error(), "json: "))
	}
	return nil
}

// pathOf drops the names of embedded structs, with which the decoder starts a field's path.
func (a arguments) pathOf(field string) string {
	parts := strings.Split(field, ".")
	first := slices.IndexFunc(parts, func(part string) bool { return a[part] != nil })
	return strings.Join(parts[max(first, 0):], ".")
}
