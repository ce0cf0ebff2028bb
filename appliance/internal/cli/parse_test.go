package cli

import (
	"encoding/json"
	"strings"
	"testing"

	"github.com/ingle-sh/ingle/appliance/api"
)

const someID = "0b0e7c3a-5d1f-4c58-9a51-3f2a6c1d9e77"

func TestParseLocation(t *testing.T) {
	for _, tc := range []struct{ arg, goos, sandbox, path string }{
		{"box:/a:b", "linux", "box", "/a:b"},
		{"box:", "linux", "box", "."},
		{"box:-", "linux", "box", "-"},
		{someID + ":x", "linux", someID, "x"},
		{"c:/x", "linux", "c", "/x"},
		{"7:/x", "windows", "7", "/x"},
		{"box:/x", "windows", "box", "/x"},
		{"c:/x", "windows", "", "c:/x"},
		{"C:x", "windows", "", "C:x"},
		{`C:\x`, "linux", "", `C:\x`},
		{`\\?\C:\x`, "windows", "", `\\?\C:\x`},
		{`dir\a:b`, "windows", "", `dir\a:b`},
		{"./a:b", "linux", "", "./a:b"},
		{"dir/a:b", "linux", "", "dir/a:b"},
		{":x", "linux", "", ":x"},
		{"plain", "linux", "", "plain"},
	} {
		if got, want := parseLocation(tc.arg, tc.goos), (location{tc.sandbox, tc.path}); got != want {
			t.Errorf("%q on %s = %+v, want %+v", tc.arg, tc.goos, got, want)
		}
	}
}

func TestCopyName(t *testing.T) {
	for source, want := range map[string]string{"a/b": "b", "a/b/": "b", "a/.": ".", "a/./": ".", ".": ".", "a/..": ".", "/": ".", ".git": ".git"} {
		if got := copyName(source); got != want {
			t.Errorf("copyName(%q) = %q, want %q", source, got, want)
		}
	}
}

func TestSecondsFlag(t *testing.T) {
	for text, want := range map[string]int{"0": 0, "30": 30, "1.5": 2, "5m": 300, "1ms": 1, "-1": -1, "soon": -1, "": -1, "NaN": -1, "9000h": -1} {
		got := -1
		if err := secondsFlag(&got).Set(text); got != want || (err != nil) != (want == -1) {
			t.Errorf("%q gave %d, %v; want %d", text, got, err, want)
		}
	}
}

func TestReadSecretValue(t *testing.T) {
	longest := strings.Repeat("x", api.MaxSecretBytes)
	for input, want := range map[string]string{
		"v": "v", " v \n": " v ", "v\r\n": "v", "v\n\n": "v\n", longest + "\r\n": longest,
		"": "", "\n": "", "\xff\xfev": "", longest + "x": "", longest + "\r\nx": "",
	} {
		got, err := secretInput.read(strings.NewReader(input))
		if string(got) != want || (err != nil) != (want == "") {
			t.Errorf("%.20q gave %.20q, %v; want %.20q", input, string(got), err, want)
		}
	}
}

func TestSandboxEdit(t *testing.T) {
	sb := &api.Sandbox{
		SandboxSpec: api.SandboxSpec{
			Env:            map[string]string{"A": "1", "B": "2"},
			Metadata:       map[string]string{"k": "v"},
			EgressPolicies: []string{"old-name", "deleted", someID},
			Secrets:        map[string]string{"KEPT": "old-name", "GONE": "deleted"},
		},
		EgressBindings: []api.Binding{{ID: "p1"}, {ID: "p2", Revoked: true}, {ID: someID}},
		SecretBindings: map[string]api.Binding{"KEPT": {ID: "s1"}, "GONE": {ID: "s2", Revoked: true}},
	}
	names := map[string]string{"p1": "renamed", someID: "by-id"}
	for name, tc := range map[string]struct {
		edit sandboxEdit
		want string // empty for an error
	}{
		"nothing": {want: `{}`},
		"size":    {sandboxEdit{set: api.SandboxSpec{Name: "n", Size: api.Size{DiskMiB: 600}}}, `{"name":"n","disk_mib":600}`},
		"merge":   {sandboxEdit{set: api.SandboxSpec{Env: map[string]string{"C": ""}}, unsetEnv: []string{"A"}}, `{"env":{"B":"2","C":""}}`},
		"empty":   {sandboxEdit{unsetMetadata: []string{"k"}}, `{"metadata":{}}`},
		"a deleted secret is dropped": {
			sandboxEdit{set: api.SandboxSpec{Secrets: map[string]string{"NEW": "s"}}}, `{"secrets":{"KEPT":"old-name","NEW":"s"}}`,
		},
		"no policy is added twice": {
			sandboxEdit{set: api.SandboxSpec{EgressPolicies: []string{"by-id", "new", "new"}}}, `{"egress_policies":["old-name","` + someID + `","new"]}`,
		},
		"a deleted policy binds anew when named": {
			sandboxEdit{set: api.SandboxSpec{EgressPolicies: []string{"deleted"}}, unsetPolicies: []string{"old-name", "by-id"}}, `{"egress_policies":["deleted"]}`,
		},
		"unknown policy": {edit: sandboxEdit{unsetPolicies: []string{"typo"}}},
		"unknown secret": {edit: sandboxEdit{unsetSecrets: []string{"TYPO"}}},
	} {
		got := []byte{}
		update, err := tc.edit.apply(sb, names)
		if err == nil {
			got, err = json.Marshal(update)
		}
		if string(got) != tc.want {
			t.Errorf("%s: got %s, %v; want %s", name, got, err, tc.want)
		}
	}
}
