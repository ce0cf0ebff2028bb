package acceptance_test

import (
	"fmt"
	"os"
	"path/filepath"
	"testing"

	"github.com/hashicorp/terraform-plugin-testing/helper/resource"
	"github.com/hashicorp/terraform-plugin-testing/knownvalue"
	"github.com/hashicorp/terraform-plugin-testing/plancheck"
	"github.com/hashicorp/terraform-plugin-testing/tfjsonpath"

	"github.com/ingle-sh/ingle/appliance/api"
	"github.com/ingle-sh/ingle/appliance/client"
	"github.com/ingle-sh/ingle/appliance/test/harness"
)

const templateAddress = "ingle_template.test"

func (w *workspace) templateSpec(ref string) func() api.TemplateSpec {
	return func() api.TemplateSpec {
		template, err := w.Client.GetTemplate(w.t.Context(), ref)
		w.ok(err)
		return template.TemplateSpec
	}
}

func plansVersion(version int64) resource.ConfigPlanChecks {
	return plans(templateAddress, update, plancheck.ExpectKnownValue(templateAddress, tfjsonpath.New("version"), knownvalue.Int64Exact(version)))
}

func plansBuild(more ...plancheck.PlanCheck) resource.ConfigPlanChecks {
	return plans(templateAddress, update, append(more,
		plancheck.ExpectUnknownValue(templateAddress, tfjsonpath.New("version")),
		plancheck.ExpectKnownValue(templateAddress, tfjsonpath.New("id"), knownvalue.NotNull()),
	)...)
}

func TestTemplate(t *testing.T) {
	w := newWorkspace(t)
	tiny := w.Tiny(t)
	w.ok(w.Client.CreateEgressPolicy(t.Context(), api.EgressPolicySpec{Name: "template-policy"}))
	withSteps := func(name, steps string) string {
		return w.config(`
			resource "ingle_template" "test" {
			  name          = %q
			  from_template = %q
			  steps         = %s
			}`, name, tiny, steps)
	}
	bare := withSteps("template-renamed", "null")
	bareSpec := api.TemplateSpec{Name: "template-renamed", FromTemplate: tiny}

	w.run(
		resource.TestStep{
			Config: w.config(`
				resource "ingle_template" "test" {
				  name             = "template"
				  from_template    = %q
				  steps            = [{ env = { A = "1" } }, { workdir = "/data" }, { run = "touch made" }, { user = "agent" }]
				  egress_policies  = ["template-policy"]
				  persistent_paths = ["/data"]
				  vcpu             = 1
				  memory_mib       = 256
				  disk_mib         = 512
				}`, tiny),
			Check: all(hasAttr(templateAddress, "version", "1"), equals(api.TemplateSpec{
				Name: "template", FromTemplate: tiny,
				Steps:          []api.Step{{Env: map[string]string{"A": "1"}}, {Workdir: "/data"}, {Run: "touch made"}, {User: "agent"}},
				EgressPolicies: []string{"template-policy"}, PersistentPaths: []string{"/data"},
				Size: api.Size{VCPU: 1, MemoryMiB: 256, DiskMiB: 512},
			}, w.templateSpec("template"))),
		},
		resource.TestStep{ // every optional empty or unset
			Config:           withSteps("template", "[]\negress_policies = []\npersistent_paths = []\nsecrets = {}\ntriggers = {}\negress = {}"),
			ConfigPlanChecks: plansBuild(), Check: hasAttr(templateAddress, "version", "2"),
		},
		importByID(templateAddress),
		resource.TestStep{ // edited outside
			PreConfig: func() {
				w.ok(w.Client.UpdateTemplate(t.Context(), "template", api.TemplateSpec{Name: "template-edited", FromTemplate: tiny}))
			},
			Config: bare, ConfigPlanChecks: plansVersion(2), Check: equals(bareSpec, w.templateSpec("template-renamed")),
		},
		resource.TestStep{
			Config:      withSteps("template-failed", `[{ run = "echo cause-$((6*7)); exit 3" }]`),
			ExpectError: says("Cannot update template.*cause-42.*ingle template logs template-failed"),
		},
		resource.TestStep{ // the failed update left the new name and the old build
			Config: withSteps("template-failed", "null"), PlanOnly: true,
		},
		resource.TestStep{ // deleted outside
			PreConfig: func() { w.ok(w.Client.DeleteTemplate(t.Context(), "template-failed")) },
			Config:    bare, ConfigPlanChecks: plans(templateAddress, create), Check: hasAttr(templateAddress, "version", "1"),
		},
	)
}

func TestTemplateFromArchiveAndImage(t *testing.T) {
	w := newWorkspace(t)
	root, err := os.ReadFile(harness.TinyRoot(t))
	w.ok(err)
	sum, err := client.HashArchive(harness.TinyRoot(t))
	w.ok(err)
	late, moved := filepath.Join(t.TempDir(), "late.tar"), filepath.Join(t.TempDir(), "moved.tar")
	write := func(file string, content []byte) func() {
		return func() { w.ok(os.WriteFile(file, content, 0o600)) }
	}
	from := func(attribute, source string) string {
		return w.config(`
			resource "ingle_template" "test" {
			  name       = "template-source"
			  %s         = %q
			  memory_mib = 256
			  disk_mib   = 512
			}`, attribute, source)
	}

	w.run(
		resource.TestStep{ // the file appears only after the plan
			Config: from("from_archive", late),
			ConfigPlanChecks: plans(templateAddress, create,
				plancheck.ExpectUnknownValue(templateAddress, tfjsonpath.New("archive_sha256")), between(write(late, root))),
			Check: hasAttr(templateAddress, "archive_sha256", sum),
		},
		importByID(templateAddress),
		resource.TestStep{PreConfig: write(moved, root), Config: from("from_archive", moved), ConfigPlanChecks: plansVersion(1)},
		resource.TestStep{ // new content plans a build, and then changes again
			PreConfig: write(moved, []byte("planned")), Config: from("from_archive", moved),
			ConfigPlanChecks: plansBuild(between(write(moved, []byte("applied")))),
			ExpectError:      says("inconsistent final plan.*archive_sha256"),
		},
		resource.TestStep{
			Config: from("from_image", harness.Registry(t)), ConfigPlanChecks: plansBuild(),
			Check: all(hasAttr(templateAddress, "version", "2"), resource.TestCheckNoResourceAttr(templateAddress, "archive_sha256")),
		},
	)
}

func TestTemplateBadInput(t *testing.T) {
	w := newWorkspace(t)
	template := func(arguments string) string {
		return w.config("resource \"ingle_template\" \"test\" {\n  name = \"template-bad\"\n%s\n}", arguments)
	}
	junk := filepath.Join(t.TempDir(), "junk.tar")
	w.ok(os.WriteFile(junk, []byte("not an archive"), 0o600))
	unbuildable := template(fmt.Sprintf("from_archive = %q", junk))

	w.run(
		resource.TestStep{Config: template("from_template = \"a\"\nfrom_image = \"b\""), ExpectError: says("Exactly one of these attributes")},
		resource.TestStep{Config: template(`from_template = "missing"`), ExpectError: says("Cannot create template.*from_template: ")},
		resource.TestStep{Config: template(`from_template = "base"`) + importBlock(templateAddress, "base"), ExpectError: says("is built in")},
		resource.TestStep{Config: unbuildable, ExpectError: says("the build of template template-bad failed")},
		resource.TestStep{ // the failed create is tainted, not orphaned
			Config: unbuildable, PlanOnly: true, ExpectNonEmptyPlan: true,
			ConfigPlanChecks: resource.ConfigPlanChecks{PostApplyPostRefresh: plans(templateAddress, replace).PreApply},
		},
	)
}
