package lookup

import (
	"reflect"
	"strings"
	"testing"

	"github.com/hashicorp/terraform-plugin-framework/attr"
	"github.com/hashicorp/terraform-plugin-framework/types"

	"github.com/ingle-sh/ingle/appliance/api"
)

// An attribute that no JSON member feeds would always be null or zero.
func TestEveryResultIsAFieldOfTheAPI(t *testing.T) {
	for answer, results := range map[reflect.Type]attributes{
		reflect.TypeFor[api.Sandbox]():      merged(sandboxStatus(), sandboxSettings()),
		reflect.TypeFor[api.Template]():     templateResults(),
		reflect.TypeFor[api.Snapshot]():     snapshotResults(),
		reflect.TypeFor[api.Secret]():       secretResults(),
		reflect.TypeFor[api.EgressPolicy](): merged(named(), rules()),
		reflect.TypeFor[api.Caller]():       callerResults(),
		reflect.TypeFor[api.Team]():         teamResults(),
		reflect.TypeFor[api.Principal]():    principalResults(),
		reflect.TypeFor[capacity]():         hostCapacity().(*source[struct{}]).results,
	} {
		checkFits(t, answer.Name(), object("", results).GetType(), answer)
	}
}

func checkFits(t *testing.T, at string, typ attr.Type, field reflect.Type) {
	if field.Kind() == reflect.Pointer {
		field = field.Elem()
	}
	switch typ := typ.(type) {
	case attr.TypeWithElementType:
		checkFits(t, at+"[]", typ.ElementType(), field.Elem())
	case types.ObjectType:
		members := map[string]reflect.Type{}
		for _, f := range reflect.VisibleFields(field) {
			name, _, _ := strings.Cut(f.Tag.Get("json"), ",")
			members[name] = f.Type
		}
		for name, inner := range typ.AttrTypes {
			if members[name] == nil {
				t.Errorf("%s has no member %s", at, name)
			} else {
				checkFits(t, at+"."+name, inner, members[name])
			}
		}
	default:
		want := map[reflect.Kind]attr.Type{
			reflect.String: types.StringType, reflect.Struct: types.StringType, reflect.Bool: types.BoolType,
			reflect.Int: types.Int64Type, reflect.Int64: types.Int64Type, reflect.Float64: types.NumberType,
		}[field.Kind()]
		if !typ.Equal(want) {
			t.Errorf("%s is %s, and its field is %s", at, typ, field)
		}
	}
}

func TestCapacityAddsUpHosts(t *testing.T) {
	limit := new(int64(10))
	got := summarize("i", []api.Host{
		{State: api.HostLost, MemoryMiB: api.Capacity{Total: 16, Limit: limit}},
		{State: api.HostReady, MemoryMiB: api.Capacity{Total: 16, Limit: limit, Used: 12}, VCPU: api.Capacity{Total: 2, Used: 1}, Sandboxes: 3},
		{State: api.HostReady, MemoryMiB: api.Capacity{Total: 16, Limit: limit, Used: 3}, VCPU: api.Capacity{Total: 2, Limit: limit}, Sandboxes: 1},
	})
	if want := (amount{Total: 48, Limit: new(int64(30)), Used: 15, Free: new(int64(7))}); !reflect.DeepEqual(got.MemoryMiB, want) {
		t.Errorf("memory is %+v, want %+v", got.MemoryMiB, want)
	}
	if got.VCPU != (amount{Total: 4, Used: 1}) || got.Sandboxes != 4 || *got.Hosts[2].VCPU.Free != 10 {
		t.Errorf("got %+v", got)
	}
}
