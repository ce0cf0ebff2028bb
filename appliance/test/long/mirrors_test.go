//go:build long

// Package long tests against the package mirrors that the host is set up for.
package long

import (
	"net/url"
	"os/exec"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/ingle-sh/ingle/appliance/api"
	"github.com/ingle-sh/ingle/appliance/test/harness"
)

func TestMain(m *testing.M) { harness.MainOnline(m) }

func check(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func TestPackageManagersWorkInABuiltinFromTheMirror(t *testing.T) {
	// Only what a rule names is reached, wherever a company keeps its mirrors.
	a := harness.Start(t, "--builtin-dir", "", "--allow-private", "0.0.0.0/0")
	policy, err := a.Client.CreateEgressPolicy(t.Context(), api.EgressPolicySpec{Name: "mirrors"})
	check(t, err)
	id := a.Sandbox(t, api.SandboxSpec{Template: "code-interpreter", EgressPolicies: []string{policy.ID}}).ID

	var rules []api.EgressRule
	allow := func(text string) {
		t.Helper()
		for _, found := range regexp.MustCompile(`https?://[^\s'")]+`).FindAllString(text, -1) {
			u, err := url.Parse(found)
			check(t, err)
			if !slices.ContainsFunc(rules, func(r api.EgressRule) bool { return r.Host == u.Hostname() }) {
				rules = append(rules, api.EgressRule{Host: u.Hostname(), Methods: []string{"GET"}})
			}
		}
		_, err := a.Client.UpdateEgressPolicy(t.Context(), policy.ID, api.EgressPolicyUpdate{Allow: &rules})
		check(t, err)
	}

	allow(a.Sh(t, id, "cat /etc/apt/sources.list"))
	expect(t, a, id, `apt-get update >&2 && apt-get install -y --no-install-recommends nodejs >&2 && node -p '6 * 7'`, "42")

	allow(a.Sh(t, id, `python -c 'from pip._internal.models.index import PyPI; print(PyPI.simple_url, "https://" + PyPI.file_storage_domain)'`))
	expect(t, a, id, `pip install --disable-pip-version-check six==1.16.0 >&2 && python -c 'import six; print(six.__version__)'`, "1.16.0")

	// Debian's npm takes hundreds of packages, and npm's own takes one download.
	registry, err := exec.Command("npm", "config", "get", "registry").Output()
	if err != nil {
		t.Fatalf("this test asks the host's npm for its registry: %v", err)
	}
	base := strings.TrimRight(string(registry), "/\n")
	allow(base)
	expect(t, a, id, "curl -fsS "+base+"/npm/-/npm-10.8.2.tgz | tar -xz -C /opt && echo {} >package.json && "+
		"node /opt/package/bin/npm-cli.js install --no-audit --registry "+base+` is-number@7.0.0 >&2 && node -p 'require("is-number")(7)'`, "true")
}
