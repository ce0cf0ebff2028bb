package cli

import (
	"testing"

	"github.com/ingle-sh/ingle/appliance/api"
)

func TestSecretFlagsBecomeRequests(t *testing.T) {
	const post, patch = `POST /v1/secrets {"name":"s",`, "PATCH /v1/secrets/id "
	current := api.Secret{ID: "id", SecretSpec: api.SecretSpec{Scope: &api.SecretScope{Methods: []string{"GET"}, Access: "read"}}}
	checkRequests(t, current, map[string]string{
		"secret create s --preset github --scope-repository a/b --scope-access read": post +
			`"preset":"github","scope":{"repositories":["a/b"],"access":"read"},"value":"v"}`,
		"secret create s --host h --auth-username u": post + `"hosts":["h"],"auth":{"type":"basic","username":"u"},"value":"v"}`,
		"secret create s --host h --auth-custom-header A=k={{value}}": post +
			`"hosts":["h"],"auth":{"type":"custom","headers":{"A":"k={{value}}"}},"value":"v"}`,
		"secret create s --host h --auth-type aws-sigv4 --scope-region r --scope-service s3": post +
			`"hosts":["h"],"auth":{"type":"aws-sigv4"},"scope":{"regions":["r"],"services":["s3"]},"value":"v"}`,
		"secret create s --host a --per-host a --auth-type basic": post + `"hosts":["a"],"per_host":[{"hosts":["a"],"type":"basic"}],"value":"v"}`,
		"secret update s --auth-type bearer --per-host a --per-host b --auth-type basic --per-host c --auth-header X": patch +
			`{"auth":{"type":"bearer"},"per_host":[{"hosts":["a","b"],"type":"basic"},{"hosts":["c"],"type":"api-key","header":"X"}]}`,
		"secret update s --name n --host h --value-file -":                       patch + `{"name":"n","hosts":["h"],"value":"v"}`,
		"secret update s --scope-method PUT --scope-path-prefix /x":              patch + `{"scope":{"methods":["PUT"],"path_prefixes":["/x"],"access":"read"}}`,
		"secret update s --unset scope.methods":                                  patch + `{"scope":{"access":"read"}}`,
		"secret update s --scope-access write --unset scope":                     patch + `{"scope":{"access":"write"}}`,
		"secret update s --unset preset --unset scope":                           patch + `{"preset":"","scope":{}}`,
		"secret update s --preset p --unset hosts --unset auth --unset per_host": patch + `{"preset":"p","hosts":[],"auth":{"type":""},"per_host":[]}`,
	})
	checkRequests(t, api.Sandbox{ID: "id", SandboxSpec: api.SandboxSpec{Secrets: map[string]string{"A": "s"}}}, map[string]string{
		"secret attach box A=s": `PUT /v1/sandboxes/box/secrets/A {"secret":"s"}`,
		"secret detach box A":   `DELETE /v1/sandboxes/id/secrets/A`,
	})
}

func TestSecretMistakes(t *testing.T) {
	checkOutput(t, api.Sandbox{}, "secret detach box TYPO", 1, `no secret in the variable "TYPO"`)
	for line, want := range map[string]string{
		"secret update s":                                         "nothing to change",
		"secret update s --unset value":                           "scope.methods",
		"secret attach box s":                                     "VAR=SECRET",
		"secret create s --scope-access all":                      "read, write",
		"secret create s --host a --auth-type basic --per-host a": "no form follows",
	} {
		checkOutput(t, struct{}{}, line, 2, want)
	}
}

func TestSecretsAreShown(t *testing.T) {
	secret := api.Secret{SecretSpec: api.SecretSpec{
		Name: "s", Hosts: []string{"a", "b"}, Auth: &api.SecretAuth{Type: api.AuthCustom, Headers: map[string]string{"B": "{{ value }}", "A": "\x1b"}},
		PerHost: []api.SecretHostAuth{{Hosts: []string{"b"}, SecretAuth: api.SecretAuth{Type: api.AuthBasic, Username: "git"}}},
		Scope:   &api.SecretScope{Methods: []string{"GET", "HEAD"}, Access: "read"},
	}}
	checkOutput(t, secret, "secret get s", 0,
		`Sent as: A: \x1b; B: {{ value }} Per host: b as Authorization: Basic git:VALUE Scope: methods GET, HEAD access read`)
	preset := api.Secret{SecretSpec: api.SecretSpec{Name: "t", Preset: "github"}}
	checkOutput(t, api.Page[api.Secret]{Items: []api.Secret{secret, preset}}, "secret list", 0,
		"s a,b (by host) yes", "t github (the preset's) (the preset's) no")
}
