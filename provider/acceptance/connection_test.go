package acceptance_test

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"testing"

	"github.com/hashicorp/terraform-plugin-testing/helper/resource"

	"github.com/ingle-sh/ingle/appliance/api"
	"github.com/ingle-sh/ingle/appliance/test/harness"
)

func TestFaultHostUnknownAtPlan(t *testing.T) {
	w := newWorkspace(t)
	config := func(generation int) string {
		return fmt.Sprintf(`
			resource "terraform_data" "host" {
			  input            = %q
			  triggers_replace = %d
			}
			provider "ingle" {
			  endpoint = terraform_data.host.output
			  api_key  = %q
			}
			resource "ingle_egress_policy" "test" {
			  name  = "unknown-endpoint"
			  allow = [{ host = "host%[2]d.example.com" }]
			}`, w.Endpoint, generation, w.APIKey)
	}
	w.run(
		resource.TestStep{Config: config(1), ConfigPlanChecks: plans(policyAddress, create)},
		resource.TestStep{
			Config: config(2), ConfigPlanChecks: plans(policyAddress, update),
			Check: equals([]api.EgressRule{{Host: "host2.example.com"}}, w.rules("unknown-endpoint")),
		},
	)
}

func TestOtherServersDropNothing(t *testing.T) {
	w := newWorkspace(t)
	other := harness.Start(t)
	web := httptest.NewServer(http.NotFoundHandler())
	t.Cleanup(web.Close)
	const policy = `resource "ingle_egress_policy" "test" { name = "at-home" }`

	w.run(
		resource.TestStep{Config: w.config(policy)},
		resource.TestStep{Config: providerBlock(other.Endpoint, other.APIKey) + policy, ExpectError: says("A different Ingle installation answered")},
		resource.TestStep{Config: providerBlock(web.URL, "unused") + policy, ExpectError: says("not as an Ingle appliance does")},
		resource.TestStep{Config: providerBlock(w.Endpoint, "wrong") + policy, ExpectError: says("Check the provider's api_key")},
		resource.TestStep{Config: w.config(policy), ConfigPlanChecks: plans(policyAddress, nothing)},
	)
}
