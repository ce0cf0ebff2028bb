package acceptance_test

import (
	"reflect"
	"testing"

	"github.com/hashicorp/terraform-plugin-framework/providerserver"
	"github.com/hashicorp/terraform-plugin-go/tfprotov6"

	"github.com/ingle-sh/ingle/provider"
)

func TestTheMatrixCoversTheSchema(t *testing.T) {
	server := providerserver.NewProtocol6(provider.New("test")())()
	schemas := must(server.GetProviderSchema(t.Context(), &tfprotov6.GetProviderSchemaRequest{}))(t).ResourceSchemas
	for kind, schema := range schemas {
		unset := map[string]bool{}
		for _, s := range subjects(t, "template", "image") {
			if s.kind() != kind {
				continue
			}
			unset[s.neededToCreate], unset[s.grants] = true, true
			life := s.life(t)
			for i := range life[1:] {
				later := optionals(schema.Block.Attributes, map[string]any(life[i+1]))
				for name, set := range optionals(schema.Block.Attributes, map[string]any(life[i])) {
					unset[name] = unset[name] || set && !later[name]
				}
			}
		}
		if len(unset) == 0 {
			t.Errorf("%s is missing from subjects", kind)
			continue
		}
		if len(schema.Block.BlockTypes) > 0 {
			t.Errorf("%s has blocks, which the matrix cannot declare", kind)
		}
		for name := range optionals(schema.Block.Attributes) {
			if !unset[name] {
				t.Errorf("no row of subjects sets and then unsets %s of %s", name, kind)
			}
		}
	}
}

// optionals returns the path of every optional attribute, at any depth, and
// whether one of the objects sets it.
func optionals(attributes []*tfprotov6.SchemaAttribute, objects ...any) map[string]bool {
	found := map[string]bool{}
	for _, attribute := range attributes {
		var values []any
		for _, object := range objects {
			if value, set := object.(map[string]any)[attribute.Name]; set {
				values = append(values, value)
			}
		}
		if attribute.Optional {
			found[attribute.Name] = len(values) > 0
		}
		if attribute.NestedType == nil {
			continue
		}
		if attribute.NestedType.Nesting != tfprotov6.SchemaObjectNestingModeSingle {
			values = elements(values)
		}
		for name, set := range optionals(attribute.NestedType.Attributes, values...) {
			found[attribute.Name+"."+name] = set
		}
	}
	return found
}

// elements returns the elements of some lists or maps.
func elements(collections []any) (all []any) {
	for _, collection := range collections {
		for _, element := range reflect.ValueOf(collection).Seq2() {
			all = append(all, element.Interface())
		}
	}
	return all
}
