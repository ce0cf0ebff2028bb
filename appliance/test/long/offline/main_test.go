//go:build long

// Package offline tests the larger built-in templates, and roots of other
// distributions, where nothing but the local upstream can be reached.
package offline

import (
	"bytes"
	"crypto/rand"
	"os"
	"slices"
	"strings"
	"testing"

	"github.com/ingle-sh/ingle/appliance/api"
	"github.com/ingle-sh/ingle/appliance/test/harness"
)

func TestMain(m *testing.M) { harness.Main(m) }

func must[T any](value T, err error) func(testing.TB) T {
	return func(t testing.TB) T {
		t.Helper()
		if err != nil {
			t.Fatal(err)
		}
		return value
	}
}

// guest is a sandbox of the shared appliance.
type guest struct {
	*harness.Appliance
	ID string
}

func newGuest(t *testing.T, spec api.SandboxSpec) guest {
	t.Helper()
	a := harness.Shared(t)
	return guest{a, a.Sandbox(t, spec).ID}
}

// prints runs a script that must succeed and print each of wants.
func (g guest) prints(t *testing.T, script string, wants ...string) {
	t.Helper()
	var out bytes.Buffer
	process := must(g.Client.Start(t.Context(), g.ID, api.StreamRequest{Command: api.Command{Command: "set -e; exec 2>&1; " + script}}))(t)
	code := must(process.Wait(&out, &out))(t).ExitCode
	if code != 0 || slices.ContainsFunc(wants, func(want string) bool { return !strings.Contains(out.String(), want) }) {
		t.Errorf("%s\nmust print %q, but exited with %d after:\n%s", script, wants, code, &out)
	}
}

// createSecret returns a new secret's ID and value.
func createSecret(t *testing.T, spec api.SecretSpec) (id, value string) {
	t.Helper()
	spec.Name, value = rand.Text(), rand.Text()
	return must(harness.Shared(t).Client.CreateSecret(t.Context(), api.SecretCreate{SecretSpec: spec, Value: api.SecretValue(value)}))(t).ID, value
}

// program returns an executable entry with a file's content.
func program(t *testing.T, name, file string) harness.Entry {
	t.Helper()
	return harness.File(name, 0o755, string(must(os.ReadFile(file))(t)))
}
