package acceptance_test

import (
	"testing"

	"github.com/hashicorp/terraform-plugin-testing/config"
	"github.com/hashicorp/terraform-plugin-testing/helper/resource"
	"github.com/hashicorp/terraform-plugin-testing/knownvalue"
	"github.com/hashicorp/terraform-plugin-testing/plancheck"
	"github.com/hashicorp/terraform-plugin-testing/tfjsonpath"

	"github.com/ingle-sh/ingle/appliance/api"
)

const secretAddress = "ingle_secret.test"

func (w *workspace) secretSpec(ref string) func() api.SecretSpec {
	return func() api.SecretSpec {
		secret, err := w.Client.GetSecret(w.t.Context(), ref)
		w.ok(err)
		return secret.SecretSpec
	}
}

// holds checks a secret's value, which cannot be read, by setting it to the
// same: only a different value raises the revision.
func (w *workspace) holds(ref string, value api.SecretValue, revision int) resource.TestCheckFunc {
	return equals(revision, func() int {
		secret, err := w.Client.UpdateSecret(w.t.Context(), ref, api.SecretUpdate{Value: &value})
		w.ok(err)
		return secret.Revision
	})
}

func TestSecretRotation(t *testing.T) {
	w := newWorkspace(t)
	bearer := func(value string, version int) string {
		return w.config(`
			resource "ingle_secret" "test" {
			  name             = "secret-renamed"
			  hosts            = ["b.example.com"]
			  auth             = { type = "bearer" }
			  value_wo         = %q
			  value_wo_version = %d
			}`, value, version)
	}
	bearerSpec := api.SecretSpec{Name: "secret-renamed", Hosts: []string{"b.example.com"}, Auth: &api.SecretAuth{Type: api.AuthBearer}}
	edit := func(change api.SecretUpdate) func() {
		return func() { w.ok(w.Client.UpdateSecret(t.Context(), "secret-renamed", change)) }
	}

	w.run(
		resource.TestStep{
			Config: w.config(`
				resource "ingle_secret" "test" {
				  name             = "secret"
				  hosts            = ["b.example.com", "*.example.org"]
				  auth             = { type = "api-key", header = "X-Key", prefix = "Token " }
				  value_wo         = "first-value"
				  value_wo_version = 1
				}`),
			Check: all(
				resource.TestCheckNoResourceAttr(secretAddress, "value_wo"),
				hasAttr(secretAddress, "revision", "1"),
				w.holds("secret", "first-value", 1),
			),
		},
		resource.TestStep{ // all but the version changes, so the value stays
			Config:           bearer("second-value", 1),
			ConfigPlanChecks: plans(secretAddress, update, plancheck.ExpectKnownValue(secretAddress, tfjsonpath.New("revision"), knownvalue.Int64Exact(1))),
			Check:            all(equals(bearerSpec, w.secretSpec("secret-renamed")), w.holds("secret-renamed", "first-value", 1)),
		},
		resource.TestStep{
			Config: bearer("second-value", 2), ConfigPlanChecks: plans(secretAddress, update, w.warns()),
			Check: all(hasAttr(secretAddress, "revision", "2"), w.holds("secret-renamed", "second-value", 2)),
		},
		resource.TestStep{ // rotated outside; a refresh must not accept that
			PreConfig:    edit(api.SecretUpdate{Value: new(api.SecretValue("outside-value"))}),
			RefreshState: true, ExpectNonEmptyPlan: true, Check: hasAttr(secretAddress, "revision", "3"),
		},
		resource.TestStep{
			Config: bearer("second-value", 2), ConfigPlanChecks: plans(secretAddress, update, w.warns("Secret changed outside Terraform")),
			Check: w.holds("secret-renamed", "second-value", 4),
		},
	)
}

func TestSecretFormsThatAreWrongOrEmpty(t *testing.T) {
	w := newWorkspace(t)
	secret := func(arguments string) string {
		return w.config("resource \"ingle_secret\" \"test\" {\n  name = \"secret-forms\"\n  value_wo = \"forms-value\"\n%s\n}\n", arguments)
	}
	w.run(
		resource.TestStep{
			Config: secret("preset = \"github\"\nscope = {}\nper_host = []"),
			Check:  equals(api.SecretSpec{Name: "secret-forms", Preset: "github"}, w.secretSpec("secret-forms")),
		},
		resource.TestStep{
			Config: secret(`
				hosts    = ["a.example.com", "b.example.com"]
				per_host = [{ hosts = ["a.example.com"], type = "bearer" }, { hosts = ["b.example.com"], type = "api-key", header = "not a header" }]`),
			ExpectError: says(`Cannot update secret.*per_host\[1\]\.header: `),
		},
	)
}

func TestSecretWithATrailingNewlineFailsThePlan(t *testing.T) {
	w := newWorkspace(t)
	w.run(resource.TestStep{
		Config: w.config(`
			variable "token" {
			  type      = string
			  ephemeral = true
			}
			resource "ingle_secret" "test" {
			  name     = "secret-pasted"
			  preset   = "github"
			  value_wo = var.token
			}`),
		ConfigVariables: config.Variables{"token": config.StringVariable("pasted-value\n")},
		PlanOnly:        true, ExpectError: says("value_wo = var.token.*value_wo ends with a newline"),
	})
}

func TestSecretImportAndBadInput(t *testing.T) {
	w := newWorkspace(t)
	secret, err := w.Client.CreateSecret(t.Context(), api.SecretCreate{
		SecretSpec: api.SecretSpec{Name: "secret-imported", Hosts: []string{"b.example.com", "a.example.com"}, Auth: &api.SecretAuth{Type: api.AuthBearer}},
		Value:      "original-value",
	})
	w.ok(err)
	config := func(value, version string) string {
		return w.config(`
			resource "ingle_secret" "test" {
			  name             = "secret-imported"
			  hosts            = ["a.example.com", "b.example.com"]
			  auth             = { type = "bearer", header = "", prefix = "", username = "", headers = {} }
			  per_host         = []
			  scope            = {}
			  value_wo         = %q
			  value_wo_version = %s
			}`, value, version)
	}

	w.run(
		resource.TestStep{
			Config:           config("new-value", "null") + importBlock(secretAddress, secret.ID),
			ConfigPlanChecks: plans(secretAddress, nothing), Check: w.holds(secret.ID, "original-value", 1),
		},
		resource.TestStep{Config: config("two\nlines", "1"), ExpectError: says("value_wo has a line break")},
		resource.TestStep{ // the refused value did not use up version 1
			Config: config("new-value", "1"), ConfigPlanChecks: plans(secretAddress, update), Check: w.holds(secret.ID, "new-value", 2),
		},
		resource.TestStep{Config: config("new-value", "null"), ConfigPlanChecks: plans(secretAddress, update)},
	)
}
