package store

import (
	"path/filepath"
	"reflect"
	"strings"
	"testing"
)

// A rotation loses any sealed value that sealedPlaces does not list.
func TestEverySealedFieldIsListed(t *testing.T) {
	s, err := Open(t.Context(), filepath.Join(t.TempDir(), "db"))
	if err != nil {
		t.Fatal(err)
	}
	defer s.Close()
	listed := map[reflect.Type]int{}
	for _, place := range s.sealedPlaces() {
		if counter, ok := place.(interface{ count() (reflect.Type, int) }); ok {
			record, n := counter.count()
			listed[record] = n
		}
	}
	declared := map[reflect.Type]int{}
	for field := range reflect.TypeFor[Store]().Fields() {
		if get, ok := field.Type.MethodByName("Get"); ok {
			if record := get.Type.Out(0).Elem(); sealedFields(record) > 0 {
				declared[record] = sealedFields(record)
			}
		}
	}
	if !reflect.DeepEqual(listed, declared) {
		t.Errorf("records have these fields named Sealed*: %v; sealedPlaces lists %v", declared, listed)
	}
}

func (p tablePlace[T, R]) count() (reflect.Type, int) {
	return reflect.TypeFor[T](), len(p.values(new(T)))
}

func sealedFields(record reflect.Type) (n int) {
	for _, field := range reflect.VisibleFields(record) {
		if strings.HasPrefix(field.Name, "Sealed") {
			n++
		}
	}
	return n
}
