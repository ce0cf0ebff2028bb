// Package convert turns the appliance's answers into Terraform values.
//
// Terraform tells null from empty, and the API omits both. Models hold lists,
// sets and maps as Go slices and maps, in which nil is null, and the functions
// here take from the prior state which of the two an omitted value was.
package convert

import (
	"cmp"
	"reflect"
	"slices"

	"github.com/hashicorp/terraform-plugin-framework/attr"
	"github.com/hashicorp/terraform-plugin-framework/types"
)

// String returns an optional string.
func String(prior types.String, got string) types.String {
	if got == "" && !prior.Equal(types.StringValue("")) {
		return types.StringNull()
	}
	return types.StringValue(got)
}

// Int returns an optional number for which zero means unset.
func Int(got int) types.Int64 {
	if got == 0 {
		return types.Int64Null()
	}
	return types.Int64Value(int64(got))
}

// Map returns an optional map.
func Map[T any](prior, got map[string]T) map[string]T {
	switch {
	case len(got) > 0:
		return got
	case prior != nil && len(prior) == 0:
		return prior
	}
	return nil
}

// Set returns an optional set. The API allows repeats, and Terraform does not.
func Set[T cmp.Ordered](prior, got []T) []T {
	if len(got) == 0 {
		return omitted(prior)
	}
	return Distinct(got)
}

// List returns an optional list of objects. Each is converted against the
// prior one at its index, or the zero M where there was none.
func List[M, T any](prior []M, got []T, element func(prior M, got T) M) []M {
	if len(got) == 0 {
		return omitted(prior)
	}
	list := make([]M, len(got))
	copy(list, prior)
	for i := range got {
		list[i] = element(list[i], got[i])
	}
	return list
}

// Object returns an optional object, converted against the prior one or the
// zero M. One that is omitted stays only if the prior one was empty too.
func Object[M, T any](prior *M, got *T, object func(prior M, got T) M) *M {
	converted := object(*cmp.Or(prior, new(M)), *cmp.Or(got, new(T)))
	if got == nil && !reflect.DeepEqual(prior, &converted) {
		return nil
	}
	return &converted
}

// Each converts every member of a list, in either direction. It never returns nil.
func Each[From, To any](list []From, element func(From) To) []To {
	converted := make([]To, len(list))
	for i, member := range list {
		converted[i] = element(member)
	}
	return converted
}

func omitted[T any](prior []T) []T {
	if prior != nil && len(prior) == 0 {
		return prior
	}
	return nil
}

// Distinct returns the members of a set in order, or nil if it has none.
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
