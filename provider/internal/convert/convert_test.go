package convert_test

import (
	"reflect"
	"testing"

	"github.com/hashicorp/terraform-plugin-framework/types"

	"github.com/ingle-sh/ingle/provider/internal/convert"
)

func TestOmittedValuesHaveOneForm(t *testing.T) {
	for name, c := range map[string]struct{ got, want any }{
		"unset string":     {convert.String(""), types.StringNull()},
		"string":           {convert.String("a"), types.StringValue("a")},
		"unset number":     {convert.Int(0), types.Int64Null()},
		"unset map":        {convert.Map[string](nil), map[string]string{}},
		"unset set":        {convert.Set[int](nil), []int{}},
		"set that is null": {convert.Distinct([]int{}), []int(nil)},
		"repeats in a set": {convert.Set([]int{2, 1, 2}), []int{1, 2}},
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
