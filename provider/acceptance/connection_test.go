package acceptance_test

import (
	"errors"
	"fmt"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/hashicorp/terraform-plugin-testing/helper/resource"

	"github.com/ingle-sh/ingle/appliance/api"
	"github.com/ingle-sh/ingle/appliance/test/harness"
)

// lossyProxy returns the URL of a proxy to the appliance that cuts the
// connection in place of the first answer to each create, and a count of those.
func (w *workspace) lossyProxy() (string, *atomic.Int32) {
	target, err := url.Parse(w.Endpoint)
	w.ok(err)
	var seen sync.Map
	var lost atomic.Int32
	proxy := httptest.NewServer(&httputil.ReverseProxy{
		Rewrite: func(r *httputil.ProxyRequest) { r.SetURL(target) },
		ModifyResponse: func(resp *http.Response) error {
			if resp.Request.Method != http.MethodPost {
				return nil
			}
			if _, again := seen.LoadOrStore(resp.Request.URL.Path, true); again {
				return nil
			}
			lost.Add(1)
			return errors.New("lose this answer")
		},
		ErrorHandler: func(http.ResponseWriter, *http.Request, error) { panic(http.ErrAbortHandler) },
	})
	w.t.Cleanup(proxy.Close)
	return proxy.URL, &lost
}

// A create that was repeated without its idempotency key would find its name taken.
func TestLostCreateResponses(t *testing.T) {
	w := newWorkspace(t)
	endpoint, lost := w.lossyProxy()
	w.run(resource.TestStep{
		Config: providerBlock(endpoint, w.APIKey) + fmt.Sprintf(`
			resource "ingle_egress_policy" "test" { name = "lost" }
			resource "ingle_secret" "test" {
			  name     = "lost"
			  hosts    = ["api.example.com"]
			  auth     = { type = "bearer" }
			  value_wo = "lost-value"
			}
			resource "ingle_template" "test" {
			  name          = "lost"
			  from_template = %q
			}
			resource "ingle_sandbox" "test" {
			  name     = "lost"
			  template = ingle_template.test.id
			}`, w.Tiny(t)),
		Check: all(equals(4, lost.Load), hasAttr(sandboxAddress, "state", "running"), hasAttr(templateAddress, "version", "1")),
	})
}

func TestEndpointUnknownAtPlan(t *testing.T) {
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
