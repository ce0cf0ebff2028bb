// Package convert turns the appliance's answers into Terraform values.
//
// Terraform tells null from empty, and the API omits both, so each attribute
// takes only one of the two: empty if package zero made it, and otherwise null.
// Models hold lists, sets and maps as Go slices and maps, in which nil is null.
package convert

import (
	"cmp"
	"maps"
	"slices"

	"github.com/hashicorp/terraform-plugin-framework/attr"
	"github.com/hashicorp/terraform-plugin-framework/types"
)

// String returns a string that is null when unset.
func String(got string) types.String {
	if got == "" {
		return types.StringNull()
	}
	return types.StringValue(got)
}

// Int returns a number that is null when unset.
func Int(got int) types.Int64 {
	if got == 0 {
		return types.Int64Null()
	}
	return types.Int64Value(int64(got))
}

// Map copies a map, in either direction. It never returns nil.
func Map[T any](got map[string]T) map[string]T { return maps.Collect(maps.All(got)) }

// Set is Distinct, but never returns nil.
func Set[T cmp.Ordered](got []T) []T { return append([]T{}, Distinct(got)...) }

// Each converts every member of a list, in either direction. It never returns nil.
func Each[From, To any](list []From, element func(From) To) []To {
	converted := make([]To, len(list))
	for i, member := range list {
		converted[i] = element(member)
	}
	return converted
}

// Distinct returns the members of a set in order, or nil if it has none. The API
// allows repeats, and Terraform does not.
func Distinct[T cmp.Ordered](members []T) []T {
	return slices.Compact(slices.Sorted(slices.Values(members)))
}

// Fill sets a value that the plan left unknown. A known one has to stay as
// planned; if someone changed it meanwhile, the next refresh shows that.
func Fill[T attr.Value](planned *T, got T) {
	if (*planned).IsUnknown() {
		*planned = got
	}
}
