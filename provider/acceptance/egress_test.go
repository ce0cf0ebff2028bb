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

func TestEgressPolicy(t *testing.T) {
	w := newWorkspace(t)
	narrow := w.config(`
		resource "ingle_egress_policy" "test" {
		  name  = "policy-renamed"
		  allow = [{ host = "api.example.com", ports = [], methods = [] }, { host = "example.org", path_prefixes = [] }]
		}`)
	narrowRules := []api.EgressRule{{Host: "api.example.com"}, {Host: "example.org"}}
	bare := w.config(`resource "ingle_egress_policy" "test" { name = "policy-renamed" }`)

	w.run(
		resource.TestStep{
			Config: w.config(`
				resource "ingle_egress_policy" "test" {
				  name = "policy"
				  allow = [
				    { host = "API.Example.com", methods = ["GET"], path_prefixes = ["/repos/acme"] },
				    { host = "*.example.org", ports = [8443] },
				  ]
				}`),
			Check: equals([]api.EgressRule{
				{Host: "API.Example.com", Methods: []string{"GET"}, PathPrefixes: []string{"/repos/acme"}},
				{Host: "*.example.org", Ports: []int{8443}},
			}, w.rules("policy")),
		},
		importByName(policyAddress, "policy"),
		importByID(policyAddress),
		resource.TestStep{Config: narrow, ConfigPlanChecks: plans(policyAddress, update), Check: equals(narrowRules, w.rules("policy-renamed"))},
		resource.TestStep{ // edited outside
			PreConfig: func() {
				w.ok(w.Client.UpdateEgressPolicy(t.Context(), "policy-renamed", api.EgressPolicyUpdate{
					Name: new("policy-edited"), Allow: &[]api.EgressRule{{Host: "example.net", Ports: []int{22}}},
				}))
			},
			Config: narrow, ConfigPlanChecks: plans(policyAddress, update), Check: equals(narrowRules, w.rules("policy-renamed")),
		},
		resource.TestStep{Config: bare, ConfigPlanChecks: plans(policyAddress, update), Check: equals(nil, w.rules("policy-renamed"))},
		resource.TestStep{ // deleted outside
			PreConfig: func() { w.ok(w.Client.DeleteEgressPolicy(t.Context(), "policy-renamed")) },
			Config:    bare, ConfigPlanChecks: plans(policyAddress, create),
		},
		resource.TestStep{ // deleted by someone else just before Terraform does
			Config: w.config(""),
			ConfigPlanChecks: plans(policyAddress, destroy, between(func() {
				w.ok(w.Client.DeleteEgressPolicy(t.Context(), "policy-renamed"))
			})),
		},
	)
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
	holds := func(deny ...api.EgressRule) resource.TestCheckFunc {
		return equals(api.EgressPolicySpec{Name: name, Allow: allowed, Deny: deny}, func() api.EgressPolicySpec {
			policy, err := w.Client.GetEgressPolicy(t.Context(), name)
			w.ok(err)
			return policy.EgressPolicySpec
		})
	}
	denying := w.config("%s", policy(allow+`deny = [{ url = "https://api.stripe.com/v1/payouts" }]`))
	denied := holds(api.EgressRule{URL: "https://api.stripe.com/v1/payouts"})

	w.run(
		resource.TestStep{Config: w.config("%s", policy(allow+"deny = []")), Check: holds()},
		importByID(policyAddress),
		resource.TestStep{Config: denying, ConfigPlanChecks: plans(policyAddress, update), Check: denied},
		importByName(policyAddress, name),
		resource.TestStep{ // edited outside
			PreConfig: func() {
				w.ok(w.Client.UpdateEgressPolicy(t.Context(), name, api.EgressPolicyUpdate{Deny: &[]api.EgressRule{{Host: "*", Ports: []int{25}}}}))
			},
			Config: denying, ConfigPlanChecks: plans(policyAddress, update), Check: denied,
		},
		resource.TestStep{Config: w.config("%s", policy(allow)), ConfigPlanChecks: plans(policyAddress, update), Check: holds()},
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
