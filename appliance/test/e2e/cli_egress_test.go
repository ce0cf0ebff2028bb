package e2e

import (
	"context"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/ingle-sh/ingle/appliance/api"
	"github.com/ingle-sh/ingle/appliance/test/harness"
)

// exitDenied is the exit code of egress check for a target that is denied.
const exitDenied = 3

// TestCLIEgress cannot run in parallel, since the default and the ceiling would
// hold for other tests' sandboxes.
func TestCLIEgress(t *testing.T) {
	d := cliDriver{t, harness.Shared(t)}
	t.Cleanup(func() {
		must(d.Client.SetDefaultEgress(context.Background(), api.EgressRules{}))(t)
		must(d.Client.SetEgressCeiling(context.Background(), api.EgressRules{}))(t)
	})
	removeAtEnd(t, d.Client.DeleteEgressPolicy, "cli-typed")
	removeAtEnd(t, d.Client.DeleteEgressPolicy, "1.suggested")
	removeAtEnd(t, d.Client.DeleteSecret, "cli-key")
	service := harness.Serve(t, harness.Service, answer("service"))
	box := d.Sandbox(t, api.SandboxSpec{}).Name
	cliStandingRules(t, d, box)
	d.ok("sandbox", "update", box, "--allow", "GET "+harness.Service+"/open", "--deny", "denied.cli.test", "--max-connections", "20")
	cliContains(t, d.ok("sandbox", "get", box), "GET "+harness.Service+"/open", "denied.cli.test", "Max connections")
	cliSuggest(t, d, box)
	cliSecrets(t, d, box, service)
}

func cliStandingRules(t *testing.T, d cliDriver, box string) {
	cliContains(t, d.ok("sandbox", "get", box), "the team's default applies")
	d.ok("egress", "default", "set", "--allow", "*.cli.test:*", "--deny", "10.0.0.0/8")
	cliContains(t, d.ok("egress", "default"), "*.cli.test:*", "10.0.0.0/8")
	cliContains(t, d.ok("egress", "check", box, "db.cli.test:5432"), "the team's default policy", "not checked yet")
	d.ok("egress", "ceiling", "set", "--allow", "*")
	stdout, _ := d.run(exitDenied, "", "egress", "check", box, "db.cli.test:5432")
	cliContains(t, stdout, "the operator's ceiling")
	d.ok("egress", "ceiling", "clear")
	cliContains(t, d.ok("egress", "ceiling"), "none")
	d.ok("egress", "default", "clear")

	d.ok("egress", "create", "cli-typed", "--allow", "HTTPS://API.cli.test./v1/")
	d.ok("egress", "update", "cli-typed", "--deny", "POST api.cli.test/v1/payouts")
	cliContains(t, d.ok("egress", "check", "--egress-policy", "cli-typed", "api.cli.test/v1/payouts"), "egress policy cli-typed")
	d.run(exitDenied, "", "egress", "check", "--egress-policy", "cli-typed", "api.cli.test/v1/payouts", "--method", "POST")
	d.run(1, "", "egress", "check", "--egress-policy", "no-such-policy", "api.cli.test")
}

func cliSuggest(t *testing.T, d cliDriver, box string) {
	harness.Serve(t, harness.Other, answer("other"))
	server := &http.Server{Handler: answer("port"), ReadHeaderTimeout: time.Minute}
	listener := harness.Listen(t, 8081)
	go func() { _ = server.Serve(listener) }()
	t.Cleanup(func() { _ = server.Close() })
	// A name, a port and a path. The last would be a template if it were not escaped.
	urls := []string{"http://" + harness.Other + "/", "http://" + harness.Service + ":8081/", "http://" + harness.Service + "/closed/${x}"}
	fetch := "for url in '" + strings.Join(urls, "' '") + `' http://denied.cli.test/; do wget -qO- "$url" 2>/dev/null || printf refused; printf ' '; done`

	_, stderr := d.run(0, "", "egress", "suggest", box)
	cliContains(t, stderr, "Nothing to suggest")
	equal(t, "before", d.Sh(t, box, fetch), "refused refused refused refused")
	for _, url := range urls {
		stdout, _ := d.run(exitDenied, "", "egress", "check", box, url)
		cliContains(t, stdout, "Rule to add")
	}
	harness.Eventually(t, "the refusals are logged", func() bool {
		found := must(d.Client.SuggestEgress(t.Context(), box))(t)
		return len(found.Allow) == len(urls) && len(found.Other) > 0
	})
	if log := d.ok("sandbox", "network", box, "--kind", "dns", "--verdict", "denied"); !strings.Contains(log, harness.Other) || strings.Contains(log, "/closed") {
		t.Errorf("the refused lookups are:\n%s", log)
	}

	hcl, stderr := d.run(0, "", "egress", "suggest", box, "--name", "1.suggested")
	cliContains(t, stderr, "Review", "denied.cli.test")
	cliApply(t, d, hcl)
	d.ok("sandbox", "update", box, "--egress-policy", "1.suggested")
	equal(t, "after", d.Sh(t, box, fetch), "other port service refused")
	for _, url := range urls {
		cliContains(t, d.ok("egress", "check", box, url), "egress policy 1.suggested")
	}
	equal(t, "what is left to suggest", d.ok("egress", "suggest", box), "")
}

// cliApply has Terraform check the format of a resource and create it.
func cliApply(t *testing.T, d cliDriver, resource string) {
	dir := t.TempDir()
	check(t, os.WriteFile(filepath.Join(dir, "suggested.tf"), []byte(resource), 0o644))
	check(t, os.WriteFile(filepath.Join(dir, "main.tf"), []byte(`terraform {
  required_providers {
    ingle = { source = "terraform.local/ingle/ingle" }
  }
}
`), 0o644))
	for _, args := range [][]string{{"fmt", "-check"}, {"apply", "-auto-approve", "-input=false"}} {
		if out, err := d.Appliance.TerraformCommand(t, dir, args...).CombinedOutput(); err != nil {
			t.Fatalf("terraform %v: %v\n%s\n%s", args, err, out, resource)
		}
	}
}

func cliSecrets(t *testing.T, d cliDriver, box string, service *harness.Recorder) {
	cliContains(t, d.ok("secret", "presets"), "github", "GITHUB_TOKEN")
	d.run(0, "value\n", "secret", "create", "cli-key", "--preset", "github", "--scope-repository", "acme/app", "--scope-access", "read")
	cliContains(t, d.ok("secret", "get", "cli-key"), "github", "repositories acme/app")
	d.ok("secret", "update", "cli-key", "--unset", "preset", "--unset", "scope", "--scope-path-prefix", "/open/in",
		"--host", harness.Service, "--host", harness.Other, "--auth-custom-header", "X-Key=k {{ value }}", "--per-host", harness.Other, "--auth-type", "basic")
	d.ok("secret", "attach", box, "KEY=cli-key")
	cliContains(t, d.ok("egress", "check", box, harness.Service+"/open/in"), "KEY=cli-key can be used")
	cliContains(t, d.ok("egress", "check", box, harness.Service+"/open/out"), "KEY=cli-key cannot be used")

	equal(t, "a call with the secret", d.Sh(t, box, "wget -qO- http://broker.internal/cli-key@"+harness.Service+"/open/in"), "service")
	requests := service.Requests()
	equal(t, "its header", requests[len(requests)-1].Header.Get("X-Key"), "k value")
	var log string
	harness.Eventually(t, "the use is logged", func() bool {
		log = d.ok("secret", "network", "cli-key")
		return log != ""
	})
	cliContains(t, log, "SANDBOX", box, "/open/in 200", "secret cli-key used")

	d.ok("secret", "detach", box, "KEY")
	d.run(1, "", "secret", "detach", box, "KEY")
}
