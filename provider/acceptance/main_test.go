// Package acceptance_test runs the provider under a real Terraform or OpenTofu
// CLI, against a real appliance with real VMs. Most tests share one appliance,
// so each gives its objects names of its own.
package acceptance_test

import (
	"context"
	"errors"
	"fmt"
	"reflect"
	"regexp"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/hashicorp/terraform-plugin-framework/providerserver"
	"github.com/hashicorp/terraform-plugin-go/tfprotov6"
	"github.com/hashicorp/terraform-plugin-testing/helper/resource"
	"github.com/hashicorp/terraform-plugin-testing/plancheck"
	"github.com/hashicorp/terraform-plugin-testing/terraform"

	"github.com/ingle-sh/ingle/appliance/api"
	"github.com/ingle-sh/ingle/appliance/test/harness"
	"github.com/ingle-sh/ingle/provider"
)

func TestMain(m *testing.M) { harness.Main(m) }

// workspace is one test's Terraform working directory and its appliance.
type workspace struct {
	*harness.Appliance
	t *testing.T

	mu       sync.Mutex
	warnings []string // of the latest CLI command's plans
}

func newWorkspace(t *testing.T) *workspace {
	t.Parallel()
	return &workspace{Appliance: harness.Shared(t), t: t}
}

// run applies each step, which fails unless the plan after it is empty. Then
// it destroys everything and confirms that with the appliance.
func (w *workspace) run(steps ...resource.TestStep) {
	w.t.Helper()
	resource.UnitTest(w.t, resource.TestCase{
		ProtoV6ProviderFactories: map[string]func() (tfprotov6.ProviderServer, error){"ingle": w.newProvider},
		Steps:                    steps,
		CheckDestroy:             w.destroyed,
	})
}

func (w *workspace) newProvider() (tfprotov6.ProviderServer, error) {
	server, err := providerserver.NewProtocol6WithError(provider.New("test")())()
	return warningTap{server, w}, err
}

// config returns HCL, formatted with args, under a provider block for the appliance.
func (w *workspace) config(hcl string, args ...any) string {
	return providerBlock(w.Endpoint, w.APIKey) + fmt.Sprintf(hcl, args...)
}

func providerBlock(endpoint, apiKey string) string {
	return fmt.Sprintf("provider \"ingle\" {\n  endpoint = %q\n  api_key = %q\n}\n", endpoint, apiKey)
}

func (w *workspace) destroyed(state *terraform.State) error {
	ctx := w.t.Context()
	for address, r := range state.RootModule().Resources {
		var err error
		switch r.Type {
		case "ingle_egress_policy":
			_, err = w.Client.GetEgressPolicy(ctx, r.Primary.ID)
		case "ingle_secret":
			_, err = w.Client.GetSecret(ctx, r.Primary.ID)
		case "ingle_template":
			_, err = w.Client.GetTemplate(ctx, r.Primary.ID)
		case "ingle_snapshot":
			_, err = w.Client.GetSnapshot(ctx, r.Primary.ID)
		case "ingle_sandbox":
			_, err = w.Client.GetSandbox(ctx, r.Primary.ID)
		default:
			continue
		}
		if !api.HasCode(err, api.CodeNotFound) {
			return errors.Join(fmt.Errorf("%s outlived destroy", address), err)
		}
	}
	return nil
}

// ok fails the test if the last result of a call is an error.
func (w *workspace) ok(results ...any) {
	w.t.Helper()
	if err, failed := results[len(results)-1].(error); failed {
		w.t.Fatal(err)
	}
}

// warningTap collects the warnings of plans, which the test framework hides.
type warningTap struct {
	tfprotov6.ProviderServer
	w *workspace
}

func (tap warningTap) ConfigureProvider(ctx context.Context, req *tfprotov6.ConfigureProviderRequest) (*tfprotov6.ConfigureProviderResponse, error) {
	tap.w.mu.Lock()
	tap.w.warnings = nil
	tap.w.mu.Unlock()
	return tap.ProviderServer.ConfigureProvider(ctx, req)
}

func (tap warningTap) PlanResourceChange(ctx context.Context, req *tfprotov6.PlanResourceChangeRequest) (*tfprotov6.PlanResourceChangeResponse, error) {
	resp, err := tap.ProviderServer.PlanResourceChange(ctx, req)
	if err != nil {
		return nil, err
	}
	tap.w.mu.Lock()
	defer tap.w.mu.Unlock()
	for _, d := range resp.Diagnostics {
		if d.Severity == tfprotov6.DiagnosticSeverityWarning {
			tap.w.warnings = append(tap.w.warnings, d.Summary)
		}
	}
	return resp, nil
}

type planCheck func() error

func (check planCheck) CheckPlan(_ context.Context, _ plancheck.CheckPlanRequest, resp *plancheck.CheckPlanResponse) {
	resp.Error = check()
}

// warns checks the summaries of all the warnings about planned changes.
func (w *workspace) warns(summaries ...string) plancheck.PlanCheck {
	return planCheck(func() error {
		w.mu.Lock()
		defer w.mu.Unlock()
		if !slices.Equal(w.warnings, summaries) {
			return fmt.Errorf("the plan warns %q, want %q", w.warnings, summaries)
		}
		return nil
	})
}

// between runs a function after the plan and before its apply.
func between(do func()) plancheck.PlanCheck {
	return planCheck(func() error { do(); return nil })
}

const (
	create  = plancheck.ResourceActionCreate
	update  = plancheck.ResourceActionUpdate
	replace = plancheck.ResourceActionReplace
	destroy = plancheck.ResourceActionDestroy
	nothing = plancheck.ResourceActionNoop
)

var is = plancheck.ExpectResourceAction

// plans checks the action that a step plans for one resource, and more.
func plans(address string, action plancheck.ResourceActionType, more ...plancheck.PlanCheck) resource.ConfigPlanChecks {
	return resource.ConfigPlanChecks{PreApply: append(more, is(address, action))}
}

// importByName runs the import command and compares its state with the applied one.
func importByName(address, name string, ignore ...string) resource.TestStep {
	return resource.TestStep{ResourceName: address, ImportState: true, ImportStateId: name, ImportStateVerify: true, ImportStateVerifyIgnore: ignore}
}

// importByID plans an import block, and fails if the plan holds any other change.
func importByID(address string) resource.TestStep {
	return resource.TestStep{ResourceName: address, ImportState: true, ImportStateKind: resource.ImportBlockWithID}
}

func importBlock(address, ref string) string {
	return fmt.Sprintf("\nimport {\n  to = %s\n  id = %q\n}\n", address, ref)
}

// says matches a diagnostic however the CLI wraps its lines.
func says(pattern string) *regexp.Regexp {
	return regexp.MustCompile("(?s)" + strings.ReplaceAll(pattern, " ", `\s+`))
}

// equals checks a value that is fetched after the step's apply.
func equals[T any](want T, fetch func() T) resource.TestCheckFunc {
	return func(*terraform.State) error {
		if got := fetch(); !reflect.DeepEqual(got, want) {
			return fmt.Errorf("got %+v, want %+v", got, want)
		}
		return nil
	}
}

var (
	all     = resource.ComposeAggregateTestCheckFunc
	hasAttr = resource.TestCheckResourceAttr
)

// must returns a value, or fails the test with the error that came with it.
func must[T any](value T, err error) func(testing.TB) T {
	return func(t testing.TB) T {
		t.Helper()
		if err != nil {
			t.Fatal(err)
		}
		return value
	}
}
