package acceptance_test

import (
	"fmt"
	"strings"
	"testing"

	"github.com/hashicorp/terraform-plugin-testing/helper/resource"
	"github.com/hashicorp/terraform-plugin-testing/plancheck"

	"github.com/ingle-sh/ingle/appliance/api"
	"github.com/ingle-sh/ingle/appliance/test/harness"
)

const (
	sandboxAddress = "ingle_sandbox.test"
	writeFile      = "echo kept >/workspace/file && sync && cat /workspace/file"
	readFile       = "cat /workspace/file 2>/dev/null || echo lost"
)

func (w *workspace) sandbox(ref string) *api.Sandbox {
	sb, err := w.Client.GetSandbox(w.t.Context(), ref)
	w.ok(err)
	return sb
}

func (w *workspace) ownRules(ref string) func() *api.EgressRules {
	return func() *api.EgressRules { return w.sandbox(ref).Egress }
}

// prints checks the output of a script in a sandbox.
func (w *workspace) prints(ref, script, want string) resource.TestCheckFunc {
	return equals(want, func() string { return w.Sh(w.t, ref, script) })
}

func TestSandbox(t *testing.T) {
	w := newWorkspace(t)
	tiny := w.Tiny(t)
	sandbox := func(name, arguments string) string {
		return w.config(`
			resource "ingle_sandbox" "test" {
			  name     = %q
			  template = %q
			  %s
			}`, name, tiny, arguments)
	}
	const renamed = "sandbox-renamed"
	declared := func() []map[string]string {
		sb := w.sandbox(renamed)
		return []map[string]string{sb.Env, sb.Metadata}
	}
	labelled := sandbox(renamed, `env = { TEAM = "search" }`+"\nlog_files = [\"/var/log/agent\"]\nmetadata = {}\negress_policies = []\nfiles = {}")

	w.run(
		resource.TestStep{
			Config: sandbox("sandbox", `env = { TEAM = "payments", EMPTY = "" }`+"\n"+`metadata = { owner = "platform" }`),
			Check: all(
				hasAttr(sandboxAddress, "state", "running"), hasAttr(sandboxAddress, "template_version", "1"),
				hasAttr(sandboxAddress, "memory_mib", "256"), hasAttr(sandboxAddress, "disk_mib", "512"),
				w.prints("sandbox", "echo $TEAM", "payments"), w.prints("sandbox", writeFile, "kept"),
			),
		},
		resource.TestStep{ // a pause is not drift
			PreConfig:    func() { w.ok(w.Client.PauseSandbox(t.Context(), "sandbox")) },
			RefreshState: true, Check: hasAttr(sandboxAddress, "state", "paused"),
		},
		importByName(sandboxAddress, "sandbox"),
		resource.TestStep{ // nothing so far has woken it, and neither does this
			Config: labelled, ConfigPlanChecks: plans(sandboxAddress, update, w.warns()),
			Check: all(
				hasAttr(sandboxAddress, "state", "paused"), w.prints(renamed, "echo $TEAM", "search"),
				equals([]map[string]string{{"TEAM": "search"}, nil}, declared),
			),
		},
		importByID(sandboxAddress),
		resource.TestStep{
			Config:           sandbox(renamed, "vcpu = 2\nmemory_mib = 320\ndisk_mib = 640"),
			ConfigPlanChecks: plans(sandboxAddress, update, w.warns("A sandbox will restart")),
			Check: all(
				equals([]map[string]string{nil, nil}, declared),
				equals(api.Size{VCPU: 2, MemoryMiB: 320, DiskMiB: 640}, func() api.Size { return w.sandbox(renamed).Size }),
				w.prints(renamed, readFile, "kept"),
			),
		},
		resource.TestStep{ // not known until apply, and then the same
			Config:           sandbox(renamed, "vcpu = terraform_data.vcpu.output") + "\nresource \"terraform_data\" \"vcpu\" { input = 2 }",
			ConfigPlanChecks: plans(sandboxAddress, update, w.warns("A sandbox may restart")),
		},
		resource.TestStep{Config: sandbox(renamed, "disk_mib = 512"), PlanOnly: true, ExpectError: says("A disk cannot shrink")},
		resource.TestStep{Config: sandbox(renamed, ""), ConfigPlanChecks: plans(sandboxAddress, nothing)}, // an unset size stays as it is
		resource.TestStep{ // deleted outside
			PreConfig: func() { w.ok(w.Client.DeleteSandbox(t.Context(), renamed)) },
			Config:    sandbox(renamed, ""), ConfigPlanChecks: plans(sandboxAddress, create), Check: hasAttr(sandboxAddress, "disk_mib", "512"),
		},
	)
}

func TestSandboxLosesItsDiskOnlyToAnotherTemplate(t *testing.T) {
	w := newWorkspace(t)
	tiny := w.Tiny(t)
	const name = "sandbox-disk"
	config := func(templateName, steps, ref string) string {
		return w.config(`
			resource "ingle_template" "test" {
			  name          = %q
			  from_template = %q
			  steps         = %s
			}
			resource "ingle_sandbox" "test" {
			  name     = %q
			  template = %s
			}`, templateName, tiny, steps, name, ref)
	}
	const rebuilt = `[{ env = { A = "1" } }]`
	kept := w.prints(name, readFile, "kept")
	inPlace := plans(sandboxAddress, update, w.warns())
	replaced := plans(sandboxAddress, replace, w.warns("A sandbox will lose its disk"))

	w.run(
		resource.TestStep{Config: config("disk", "[]", "ingle_template.test.id"), Check: w.prints(name, writeFile, "kept")},
		resource.TestStep{
			Config: config("disk", rebuilt, "ingle_template.test.id"), ConfigPlanChecks: plans(sandboxAddress, nothing),
			Check: all(kept, hasAttr(templateAddress, "version", "2"), hasAttr(sandboxAddress, "template_version", "1")),
		},
		resource.TestStep{Config: config("disk", rebuilt, "ingle_template.test.name"), ConfigPlanChecks: inPlace, Check: kept},
		resource.TestStep{Config: config("disk-renamed", rebuilt, "ingle_template.test.name"), ConfigPlanChecks: inPlace, Check: kept},
		resource.TestStep{Config: config("disk-renamed", rebuilt, `"disk-typo"`), ExpectError: says(`there is no template "disk-typo"`)},
		resource.TestStep{Config: config("disk-renamed", rebuilt, "ingle_template.test.id"), ConfigPlanChecks: inPlace, Check: kept},
		resource.TestStep{ // the template goes, and the sandbox stays
			Config: w.config(`
				resource "ingle_sandbox" "test" {
				  name = %q
				  lifecycle { ignore_changes = [template] }
				}`, name),
			ConfigPlanChecks: plans(sandboxAddress, nothing, plancheck.ExpectResourceAction(templateAddress, destroy)), Check: kept,
		},
		resource.TestStep{
			Config:           w.config("resource \"ingle_sandbox\" \"test\" {\n  name = %q\n  template = %q\n}", name, tiny),
			ConfigPlanChecks: replaced, Check: w.prints(name, readFile, "lost"),
		},
		resource.TestStep{ // not known until apply
			Config: w.config(`
				resource "terraform_data" "template" { input = %q }
				resource "ingle_sandbox" "test" {
				  name     = %q
				  template = terraform_data.template.output
				}`, tiny, name),
			ConfigPlanChecks: plans(sandboxAddress, update, w.warns("A sandbox's source is not known until apply")),
		},
	)
}

func TestSandboxBindings(t *testing.T) {
	w := newWorkspace(t)
	const name = "bindings"
	sandbox := func(arguments string) string {
		return w.config("resource \"ingle_sandbox\" \"test\" {\n  name = %q\n  template = %q\n%s\n}\n", name, w.Tiny(t), arguments)
	}
	bound := func(attribute string) string {
		return sandbox(fmt.Sprintf(`
			egress_policies = [ingle_egress_policy.test.%[1]s]
			egress          = { deny = [{ url = "https://Example.com./admin", ports = [], any_port = false }] }
			max_connections = 5
			secrets         = { TOKEN = ingle_secret.test.%[1]s }`, attribute)) + `
			resource "ingle_egress_policy" "test" { name = "bindings" }
			resource "ingle_secret" "test" {
			  name     = "bindings"
			  hosts    = ["api.example.com"]
			  auth     = { type = "bearer" }
			  value_wo = "bound-value"
			}`
	}
	deleteBoth := func() {
		w.ok(w.Client.DeleteEgressPolicy(t.Context(), name))
		w.ok(w.Client.DeleteSecret(t.Context(), name))
	}
	live := all(
		resource.TestCheckResourceAttrWith(policyAddress, "id", func(id string) error {
			return equals([]api.Binding{{ID: id}}, func() []api.Binding { return w.sandbox(name).EgressBindings })(nil)
		}),
		resource.TestCheckResourceAttrWith(secretAddress, "id", func(id string) error {
			return equals(api.Binding{ID: id}, func() api.Binding { return w.sandbox(name).SecretBindings["TOKEN"] })(nil)
		}),
	)
	unbound := all(
		equals(0, func() int { return len(w.sandbox(name).EgressPolicies) + len(w.sandbox(name).Secrets) }),
		equals(nil, w.ownRules(name)),
	)
	inPlace := plans(sandboxAddress, update, w.warns())

	w.run(
		resource.TestStep{Config: sandbox(`egress_policies = ["missing"]`), ExpectError: says("Cannot create sandbox.*egress_policies: ")},
		resource.TestStep{Config: sandbox(`secrets = { TOKEN = "missing" }`), ExpectError: says(`Cannot create sandbox.*secrets\["TOKEN"\]: `)},
		resource.TestStep{
			Config:      sandbox(`egress = { deny = [{ url = "https://not a host/" }] }`),
			ExpectError: says(`Cannot create sandbox.*egress\.deny\[0\]\.url: `),
		},
		resource.TestStep{Config: bound("name"), Check: live},
		importByID(sandboxAddress),
		resource.TestStep{PreConfig: deleteBoth, Config: bound("name"), ConfigPlanChecks: inPlace, Check: live},
		resource.TestStep{PreConfig: deleteBoth, Config: sandbox(""), ConfigPlanChecks: inPlace, Check: unbound},
		resource.TestStep{Config: bound("id"), ConfigPlanChecks: inPlace, Check: live},
		resource.TestStep{Config: sandbox(""), ConfigPlanChecks: inPlace, Check: unbound}, // deleted while in use
	)
}

// The provider has neither from_image nor inline_secrets, but others use them.
func TestSandboxFromAnImageIsImportedAndLookedUp(t *testing.T) {
	w := newWorkspace(t)
	const name, password = "from-image", "image-password"
	tiny := w.Tiny(t)
	sb := must(w.Client.CreateSandbox(t.Context(), api.SandboxSpec{
		Name: name, FromImage: guardedImage(t, password), RegistryAuth: &api.RegistryAuth{Username: "bot", Password: password},
		InlineSecrets: map[string]api.InlineSecret{"TOKEN": {Preset: "github", Value: "inline-value"}}, Size: harness.TinySize,
	}))(t)
	sb = must(w.Client.WaitSandbox(t.Context(), sb.ID, nil))(t)
	p := newProject(t, w.Appliance)
	declare := func(more string) *project {
		return p.declare(`
			data "ingle_sandbox" "it" { name = %[1]q }
			data "ingle_template" "it" { id = data.ingle_sandbox.it.template_id }
			resource "ingle_sandbox" "test" {
			  name    = %[1]q
			  secrets = { TOKEN = %[2]q }
			  %[3]s
			}
			output "checks" {
			  value = {
			    template = startswith(ingle_sandbox.test.template, "image-") && data.ingle_sandbox.it.template == ingle_sandbox.test.template
			    own      = data.ingle_template.it.automatic
			    secrets  = data.ingle_sandbox.it.secrets == ingle_sandbox.test.secrets
			  }
			}%[4]s`, name, sb.Secrets["TOKEN"], more, importBlock(sandboxAddress, name))
	}
	declare("").apply().did(actions{sandboxAddress: "import"})
	p.allTrue()
	if state := p.contents("terraform.tfstate"); strings.Contains(state, password) || strings.Contains(state, "inline-value") {
		t.Error("the state holds a credential")
	}
	declare(`metadata = { a = "1" }`).apply().did(updatesIt)
	if got := w.sandbox(name).SecretBindings["TOKEN"]; got != sb.SecretBindings["TOKEN"] || got.ID == "" {
		t.Errorf("after an update, the inline secret is bound as %+v", got)
	}
	declare("").write("template.tf", `resource "ingle_template" "test" {
		  name       = "managed"
		  from_image = "any"
		}`+importBlock(templateAddress, sb.Template))
	p.refused("plan", "-json").said("so it cannot be managed")
	p.write("template.tf", "")

	t.Run("query", func(t *testing.T) {
		queryFeature.require(t)
		q := newProject(t, w.Appliance).declare(`provider "ingle" {}`)
		q.write("all.tfquery.hcl", `
			list "ingle_template" "all" { provider = ingle }
			list "ingle_secret" "all" { provider = ingle }`)
		if found := q.run("query", "-no-color").said(tiny).text; strings.Contains(found, sb.Template) || strings.Contains(found, sb.Secrets["TOKEN"]) {
			t.Errorf("a list has what goes with the sandbox:\n%s", found)
		}
	})
	p.destroy().did(actions{sandboxAddress: "delete"})
}
