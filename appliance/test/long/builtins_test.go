//go:build long

package long

import (
	"cmp"
	"net/url"
	"os"
	"regexp"
	"testing"

	"github.com/ingle-sh/ingle/appliance/api"
	"github.com/ingle-sh/ingle/appliance/test/harness"
)

// npmOnly has the broker end TLS, so that the guest must trust its CA.
var npmOnly = &api.EgressRules{Allow: []api.EgressRule{{Host: "registry.npmjs.org", Methods: []string{"GET"}}}}

// expect runs a script whose whole output must match a regular expression.
func expect(t *testing.T, a *harness.Appliance, sandbox, script, want string) {
	t.Helper()
	if got := a.Sh(t, sandbox, script); !regexp.MustCompile("^" + want + "$").MatchString(got) {
		t.Errorf("%s: got %q, want %q", script, got, want)
	}
}

func TestNodeBuiltinsFromTheMirrors(t *testing.T) {
	a := harness.Start(t, "--builtin-dir", "", "--allow-private", "0.0.0.0/0")
	for _, name := range []string{"node-22", "python-node"} {
		t.Run(name, func(t *testing.T) {
			id := a.Sandbox(t, api.SandboxSpec{Template: name, Egress: npmOnly}).ID
			expect(t, a, id, "node --version", `v22\..*`)
			expect(t, a, id, `node -p 'new Intl.NumberFormat("de").format(1.5)'`, "1,5")
			expect(t, a, id, "npm install -g --no-audit semver@7.6.3 >&2 && command -v semver && semver -i 1.2.3", "/usr/local/bin/semver\n1.2.4")
			if name == "python-node" {
				expect(t, a, id, `python -c 'import pip, venv, sys; print(sys.version)'`, `3\.11\..*`)
			}
		})
	}
}

func TestAnUbuntuRoot(t *testing.T) {
	a, ctx := harness.Start(t, "--allow-private", "0.0.0.0/0"), t.Context()
	archive, err := a.Client.UploadArchive(ctx, harness.Cached("ubuntu.tar"))
	if err != nil {
		t.Fatalf("%v; run `make test-long`", err)
	}
	mirror, err := url.Parse(cmp.Or(os.Getenv("UBUNTU_MIRROR"), "http://archive.ubuntu.com/ubuntu"))
	check(t, err)
	// apt asks for the package only to show that it trusts the broker.
	const tarball = "https://registry.npmjs.org/is-number/-/is-number-7.0.0.tgz"
	template, err := a.Client.CreateTemplate(ctx, api.TemplateSpec{
		Name: "ubuntu", FromArchive: "ubuntu.tar", ArchiveSHA256: archive.SHA256,
		Egress: &api.EgressRules{Allow: []api.EgressRule{{Host: mirror.Hostname(), Methods: []string{"GET"}}, npmOnly.Allow[0]}},
		Steps: []api.Step{
			{Run: "! command -v update-ca-certificates && /usr/lib/apt/apt-helper download-file " + tarball + " /tmp/fetched"},
			{Run: "apt-get update -o Acquire::Languages=none && DEBIAN_FRONTEND=noninteractive apt-get install -y --no-install-recommends ca-certificates wget"},
			{User: "operator"}, {User: "agent"}, {Workdir: "/workspace"},
		},
	})
	check(t, err)
	_, err = a.Client.WaitTemplate(ctx, template.ID, nil)
	check(t, err)

	id := a.Sandbox(t, api.SandboxSpec{Template: template.ID, Egress: npmOnly}).ID
	expect(t, a, id, ". /etc/os-release; touch file ~/file; echo $ID $(id -un) $HOME $(id -u ubuntu) $(id -gn operator)", "ubuntu agent /home/agent 1000 operator")
	expect(t, a, id, "[ $(grep -c BEGIN /etc/ssl/certs/ca-certificates.crt) -gt 100 ] && env -u SSL_CERT_FILE wget -qO- "+tarball+" | cmp - /tmp/fetched && echo same", "same")
}
