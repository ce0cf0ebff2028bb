package convert_test

import (
	"reflect"
	"testing"

	"github.com/hashicorp/terraform-plugin-framework/types"

	"github.com/ingle-sh/ingle/provider/internal/convert"
)

func TestOmittedValuesKeepTheirForm(t *testing.T) {
	type strings = map[string]string
	null, empty := types.StringNull(), types.StringValue("")
	nested := func(prior, got []int) []int { return convert.Set(prior, got) }
	object := func(prior, got *string) *string {
		return convert.Object(prior, got, func(_, got string) string { return got })
	}

	for name, c := range map[string]struct{ got, want any }{
		"null object":      {object(nil, nil), (*string)(nil)},
		"empty object":     {object(new(""), nil), new("")},
		"cleared object":   {object(new("a"), nil), (*string)(nil)},
		"new object":       {object(nil, new("a")), new("a")},
		"null string":      {convert.String(null, ""), null},
		"empty string":     {convert.String(empty, ""), empty},
		"cleared string":   {convert.String(types.StringValue("a"), ""), null},
		"new string":       {convert.String(empty, "a"), types.StringValue("a")},
		"unset number":     {convert.Int(0), types.Int64Null()},
		"null map":         {convert.Map(nil, strings{}), strings(nil)},
		"empty map":        {convert.Map(strings{}, nil), strings{}},
		"cleared map":      {convert.Map(strings{"a": "1"}, nil), strings(nil)},
		"null set":         {convert.Set(nil, []int{}), []int(nil)},
		"empty set":        {convert.Set([]int{}, nil), []int{}},
		"cleared set":      {convert.Set([]int{1}, nil), []int(nil)},
		"repeats in a set": {convert.Set(nil, []int{2, 1, 2}), []int{1, 2}},
		"empty list":       {convert.List([][]int{}, nil, nested), [][]int{}},
		"longer list":      {convert.List([][]int{nil, {}}, [][]int{nil, nil, nil}, nested), [][]int{nil, {}, nil}},
		"shorter list":     {convert.List([][]int{{}, {1}}, [][]int{nil}, nested), [][]int{{}}},
	} {
		if !reflect.DeepEqual(c.got, c.want) {
			t.Errorf("%s: got %#v, want %#v", name, c.got, c.want)
		}
	}
}

func TestFillLeavesPlannedValues(t *testing.T) {
	unknown, known := types.Int64Unknown(), types.Int64Value(1)
	convert.Fill(&unknown, types.Int64Value(2))
	convert.Fill(&known, types.Int64Value(2))
	if unknown.ValueInt64() != 2 || known.ValueInt64() != 1 {
		t.Errorf("unknown became %s and 1 became %s, want 2 and 1", unknown, known)
	}
}
