package acceptance_test

import (
	"fmt"
	"testing"

	"github.com/hashicorp/terraform-plugin-testing/helper/resource"

	"github.com/ingle-sh/ingle/appliance/api"
)

const policyAddress = "ingle_egress_policy.test"

func (w *workspace) rules(ref string) func() []api.EgressRule {
	return func() []api.EgressRule {
		policy, err := w.Client.GetEgressPolicy(w.t.Context(), ref)
		w.ok(err)
		return policy.Allow
	}
}

func TestEgressRulesAsPeopleTypeThem(t *testing.T) {
	w := newWorkspace(t)
	const name = "policy-typed"
	policy := func(arguments string) string {
		return fmt.Sprintf("resource \"ingle_egress_policy\" \"test\" {\n  name = %q\n%s\n}\n", name, arguments)
	}
	const allow = `
		allow = [
		  { host = " API.Example.COM. ", ports = [], methods = null, any_port = false },
		  { host = "https://Example.org:443", methods = ["get", "POST"], path_prefixes = [] },
		  { host = "bücher.example", any_port = true },
		  { url = "HTTPS://api.stripe.com:443/v1/", ports = null },
		  { cidr = "10.0.0.0/8", ports = [5432, 22] },
		]
		`
	allowed := []api.EgressRule{
		{Host: " API.Example.COM. "},
		{Host: "https://Example.org:443", Methods: []string{"POST", "get"}},
		{Host: "bücher.example", AnyPort: true},
		{URL: "HTTPS://api.stripe.com:443/v1/"},
		{CIDR: "10.0.0.0/8", Ports: []int{22, 5432}},
	}

	w.run(
		resource.TestStep{Config: w.config("%s", policy(allow+"deny = []")), Check: equals(allowed, w.rules(name))},
		importByID(policyAddress),
	)
}

func TestEgressPolicyBadInput(t *testing.T) {
	w := newWorkspace(t)
	w.ok(w.Client.CreateEgressPolicy(t.Context(), api.EgressPolicySpec{Name: "policy-taken"}))
	taken := w.config(`resource "ingle_egress_policy" "test" { name = "policy-taken" }` + "\n")

	w.run(
		resource.TestStep{
			Config: w.config(`
				resource "ingle_egress_policy" "test" {
				  name  = "policy-bad"
				  allow = [{ host = "example.com" }, { host = "not a host" }]
				}`),
			ExpectError: says(`allow\[1\]\.host: "not a host"`),
		},
		resource.TestStep{Config: taken, ExpectError: says(`"policy-taken" }.*terraform import ingle_egress_policy.NAME policy-taken`)},
		resource.TestStep{Config: taken + importBlock(policyAddress, "policy-missing"), ExpectError: says("non-existent remote object")},
		resource.TestStep{Config: taken + importBlock(policyAddress, "policy-taken"), ConfigPlanChecks: plans(policyAddress, nothing)},
	)
}
