package acceptance_test

import (
	"fmt"
	"os"
	"path/filepath"
	"testing"

	"github.com/hashicorp/terraform-plugin-testing/helper/resource"

	"github.com/ingle-sh/ingle/appliance/api"
	"github.com/ingle-sh/ingle/appliance/test/harness"
)

const (
	defaultAddress = "ingle_default_egress_policy.test"
	ceilingAddress = "ingle_egress_ceiling.test"
)

// ownWorkspace has an appliance to itself, for rules that would bind other tests' sandboxes.
func ownWorkspace(t *testing.T, flags ...string) *workspace {
	t.Parallel()
	return &workspace{Appliance: harness.Start(t, flags...), t: t}
}

// standing checks the default policy and the ceiling.
func (w *workspace) standing(fallback, ceiling api.EgressRules) resource.TestCheckFunc {
	return equals([]api.EgressRules{fallback, ceiling}, func() []api.EgressRules {
		fallback, err := w.Client.GetDefaultEgress(w.t.Context())
		w.ok(err)
		ceiling, err := w.Client.GetEgressCeiling(w.t.Context())
		w.ok(err)
		return []api.EgressRules{*fallback, ceiling.EgressRules}
	})
}

func TestDefaultPolicyAndCeiling(t *testing.T) {
	w := ownWorkspace(t)
	both := func(arguments string) string {
		return w.config(`
			resource "ingle_default_egress_policy" "test" {
			  %[1]s
			}
			resource "ingle_egress_ceiling" "test" {
			  %[1]s
			}`, arguments)
	}
	setBoth := func(rules api.EgressRules) func() {
		return func() {
			w.ok(w.Client.SetDefaultEgress(t.Context(), rules))
			w.ok(w.Client.SetEgressCeiling(t.Context(), rules))
		}
	}
	var (
		none      api.EgressRules
		theirs    = api.EgressRules{Allow: []api.EgressRule{{Host: "theirs.example.com"}}}
		theirsHCL = both(`allow = [{ host = "theirs.example.com", ports = [], any_port = false }]` + "\ndeny = []")
		ours      = api.EgressRules{Allow: []api.EgressRule{{Host: "*.Example.com", Ports: []int{443, 22}}}, Deny: []api.EgressRule{{CIDR: "10.0.0.0/8"}}}
		oursHCL   = both(`allow = [{ host = "*.Example.com", ports = [443, 22] }]` + "\n" + `deny = [{ cidr = "10.0.0.0/8" }]`)
		imports   = importBlock(defaultAddress, "default") + importBlock(ceilingAddress, "ceiling")
	)

	w.run(
		resource.TestStep{
			PreConfig: setBoth(theirs), Config: oursHCL,
			ExpectError: says(`already has other rules.*terraform import ingle_egress_ceiling.NAME ceiling`),
		},
		resource.TestStep{Config: oursHCL + importBlock(defaultAddress, "other"), ExpectError: says(`its ID is "default"`)},
		resource.TestStep{ // the refused creates changed neither
			Config: theirsHCL + imports, ConfigPlanChecks: plans(defaultAddress, nothing, is(ceilingAddress, nothing)),
		},
		resource.TestStep{Config: both("allow = [for host in [] : { host = host }]"), PlanOnly: true, ExpectError: says("needs at least one allow rule")},
		resource.TestStep{ // not known until apply, and then empty
			Config: w.config(`
				resource "terraform_data" "hosts" { input = [] }
				resource "ingle_egress_ceiling" "test" {
				  allow = [for host in terraform_data.hosts.output : { host = host }]
				}`),
			ExpectError: says("Error running apply.*needs at least one allow rule"),
		},
		resource.TestStep{
			PreConfig: func() { w.ok(w.standing(none, theirs)(nil)) },
			Config:    w.config(""), Check: w.standing(none, none),
			ConfigPlanChecks: plans(ceilingAddress, destroy, w.warns("Removing the egress ceiling widens egress")),
		},
		resource.TestStep{ // the same rules are there already, as an interrupted apply leaves them
			PreConfig: setBoth(ours), Config: oursHCL, ConfigPlanChecks: plans(defaultAddress, create, is(ceilingAddress, create)),
		},
	)
	w.ok(w.standing(none, none)(nil))
}

func TestPinnedCeiling(t *testing.T) {
	file := filepath.Join(t.TempDir(), "ceiling.json")
	if err := os.WriteFile(file, []byte(`{"allow": [{"host": "pinned.example.com"}]}`), 0o600); err != nil {
		t.Fatal(err)
	}
	w := ownWorkspace(t, "--egress-ceiling-file", file)
	allow := func(kind, host string) string {
		return fmt.Sprintf("resource %q \"test\" { allow = [{ host = %q }] }", kind, host)
	}

	w.run(
		resource.TestStep{
			Config:      w.config("%s", allow("ingle_egress_ceiling", "example.com")),
			ExpectError: says("Cannot create the egress ceiling.*comes from the file in --egress-ceiling-file"),
		},
		resource.TestStep{Config: w.config("%s", allow("ingle_default_egress_policy", "not a host")), ExpectError: says(`allow\[0\]\.host: "not a host"`)},
		resource.TestStep{Config: w.config("%s", allow("ingle_default_egress_policy", "example.com")), ConfigPlanChecks: plans(defaultAddress, create)},
		importByName(defaultAddress, "default"),
	)
}
