// Package e2e tests the appliance from outside, with real VMs, on either driver.
package e2e

import (
	"errors"
	"strings"
	"testing"

	"github.com/ingle-sh/ingle/appliance/api"
	"github.com/ingle-sh/ingle/appliance/test/harness"
)

func TestMain(m *testing.M) { harness.Main(m) }

// must(f())(t) fails the test if f does.
func must[T any](value T, err error) func(testing.TB) T {
	return func(t testing.TB) T {
		t.Helper()
		check(t, err)
		return value
	}
}

func check(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func equal[T comparable](t testing.TB, what string, got, want T) {
	t.Helper()
	if got != want {
		t.Errorf("%s: got %#v, want %#v", what, got, want)
	}
}

func contains(t testing.TB, what, got string, wants ...string) {
	t.Helper()
	for _, want := range wants {
		if !strings.Contains(got, want) {
			t.Errorf("%s lacks %q:\n%s", what, want, got)
		}
	}
}

// refused checks that the appliance gave an error with a code about a field,
// and returns its message.
func refused(t testing.TB, err error, code api.Code, field string) string {
	t.Helper()
	got, ok := errors.AsType[*api.Error](err)
	if !ok || got.Code != code || got.Field != field {
		t.Fatalf("got %#v, want an error %q about %q", err, code, field)
	}
	return got.Message
}

func errOf[T any](_ T, err error) error { return err }

func sh(script string) api.ExecRequest { return api.ExecRequest{Command: api.Command{Command: script}} }
