package acceptance_test

import (
	"archive/zip"
	"bytes"
	"crypto/rand"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"testing"

	"github.com/ingle-sh/ingle/appliance/api"
	"github.com/ingle-sh/ingle/appliance/test/harness"
)

// The tests in this file are each named for a fault to which providers of VMs are prone.

// lone is a project with a tiny sandbox, on the shared appliance.
type lone struct {
	*project
	w    *workspace
	name string
}

func newLone(t *testing.T, name string) lone {
	w := newWorkspace(t)
	return lone{newProject(t, w.Appliance), w, name}
}

// with declares the sandbox with more arguments, and anything else beside it.
func (l lone) with(arguments string, beside ...any) *project {
	return l.declare("resource \"ingle_sandbox\" \"test\" {\n  name = %q\n  template = %q\n%s\n}\n%s",
		l.name, l.w.Tiny(l.t), arguments, fmt.Sprint(beside...))
}

func (l lone) shows(script, want string) {
	t := l.t
	t.Helper()
	if got := l.w.Sh(t, l.name, script); got != want {
		t.Fatalf("%s\nprinted %q, want %q", script, got, want)
	}
}

func (l lone) is(want api.SandboxState) {
	l.t.Helper()
	if got := l.w.sandbox(l.name).State; got != want {
		l.t.Fatalf("the sandbox is %s, want %s", got, want)
	}
}

// doze has a timer pause the sandbox, and leaves it as it was declared.
func (l lone) doze() {
	t := l.t
	l.w.ok(l.w.Client.UpdateSandbox(t.Context(), l.name, api.SandboxUpdate{PauseAfterSeconds: new(1)}))
	harness.Eventually(t, "the timer has paused the sandbox", func() bool { return l.w.sandbox(l.name).State == api.SandboxPaused })
	l.w.ok(l.w.Client.UpdateSandbox(t.Context(), l.name, api.SandboxUpdate{PauseAfterSeconds: new(0)}))
}

var (
	createsIt = actions{sandboxAddress: "create"}
	updatesIt = actions{sandboxAddress: "update"}
)

const bootID = "cat /proc/sys/kernel/random/boot_id"

func TestFaultDiffOnEveryApply(t *testing.T) {
	l := newLone(t, "fault-diff")
	l.with(`
		env             = {}
		egress_policies = []
		egress          = { allow = [{ host = " Example.COM. ", methods = ["post", "GET"], ports = [] }], deny = [] }
		files           = { "/workspace/empty" = { content = "", mode = "644" } }
		setup_script    = "date >/workspace/now"
		setup_version   = 0`).apply().did(createsIt)
	l.settled()

	// Use changes its usage, its files and its state, none of which was declared.
	l.shows("echo edited >/workspace/empty; rm /workspace/now; echo done", "done")
	l.doze()
	l.apply().did(actions{})
	l.settled()
	l.destroy()
}

func TestFaultResultDiffersFromPlan(t *testing.T) {
	l := newLone(t, "fault-result")
	l.with(`env = { A = "1" }`).apply()
	l.with("env = {}\nmetadata = { id = terraform_data.late.id }", `resource "terraform_data" "late" {}`).plan("-out=saved")
	l.doze() // between the plan and its apply
	l.run("apply", "-json", "saved")
	l.is(api.SandboxPaused)
	l.settled()
	l.destroy()
}

func TestFaultResizeWipesTheDisk(t *testing.T) {
	l := newLone(t, "fault-resize")
	l.with("").apply()
	l.shows("echo root >/etc/file; "+writeFile, "kept")
	l.with("memory_mib = 320\ndisk_mib = 1024").apply().did(updatesIt).said("will restart")
	l.shows(`cat /etc/file /workspace/file; df -m /workspace | awk 'END { print ($(NF-4) > 900) }'`, "root\nkept\n1")
	l.with("disk_mib = 512").try("apply", unattended...).said("A disk cannot shrink")
	l.with("").destroy()
}

func TestFaultEditedDependencyReplacesTheSandbox(t *testing.T) {
	l := newLone(t, "fault-dependency")
	declare := func(generation int, version string) *project {
		return l.declare(`
			resource "ingle_template" "test" {
			  name          = "fault-dependency-%[1]d"
			  from_template = %[2]q
			  steps         = [{ run = "echo %[1]d >/etc/generation" }]
			}
			resource "ingle_egress_policy" "test" { name = "fault-dependency-%[1]d" }
			resource "ingle_secret" "test" {
			  name             = "fault-dependency-%[1]d"
			  preset           = "github"
			  value_wo         = "value-number-%[1]d"
			  value_wo_version = %[1]d
			}
			resource "ingle_sandbox" "test" {
			  name             = "fault-dependency"
			  template         = ingle_template.test.id
			  template_version = %[3]s
			  egress_policies  = [ingle_egress_policy.test.id]
			  secrets          = { TOKEN = ingle_secret.test.id }
			}`, generation, l.w.Tiny(t), version)
	}
	declare(1, "null").apply()
	l.shows(writeFile, "kept")

	declare(2, "null").apply().did(actions{templateAddress: "update", policyAddress: "update", secretAddress: "update"})
	l.shows("cat /etc/generation /workspace/file", "1\nkept")

	declare(2, "ingle_template.test.version").apply().did(updatesIt)
	l.shows("cat /etc/generation /workspace/file", "2\nkept")
	l.settled()
	l.destroy()
}

func TestFaultFailedCreateLeavesAnOrphan(t *testing.T) {
	l := newLone(t, "fault-orphan")
	l.with(`setup_script = "echo cause-$((6*7)); exit 3"`).try("apply", unattended...).said("Cannot create sandbox.*cause-42")
	id := l.w.sandbox(l.name).ID
	l.destroy().did(actions{sandboxAddress: "delete"})
	if _, err := l.w.Client.GetSandbox(t.Context(), id); !api.HasCode(err, api.CodeNotFound) {
		t.Errorf("the failed sandbox outlived destroy: %v", err)
	}
}

func TestFaultPowerStateFightsTheUser(t *testing.T) {
	l := newLone(t, "fault-power")
	l.with("").apply()
	l.w.ok(l.w.Client.PauseSandbox(t.Context(), l.name))
	l.with(`metadata = { a = "1" }`).apply().did(updatesIt)
	l.is(api.SandboxPaused)

	l.with(`desired_state = "paused"`).apply()
	l.shows("echo awake", "awake")
	l.with("desired_state = \"paused\"\nmetadata = { a = \"2\" }").apply().did(updatesIt)
	l.is(api.SandboxRunning)

	l.with(`desired_state = "running"`).apply()
	l.doze()
	l.settled()
	l.is(api.SandboxPaused)
	l.destroy()
}

func TestFaultPasswordInState(t *testing.T) {
	l := newLone(t, "fault-password")
	canary := rand.Text()
	l.set("password", canary)
	l.env = append(l.env, "TF_LOG=trace", "TF_LOG_PATH=trace.log")
	l.declare(`
		variable "password" {
		  type      = string
		  ephemeral = true
		}
		resource "ingle_secret" "test" {
		  name     = "fault-password"
		  preset   = "github"
		  value_wo = var.password
		}
		resource "ingle_template" "test" {
		  name          = "fault-password"
		  from_image    = %q
		  registry_auth = { username = "bot", password_wo = var.password }
		  memory_mib    = 256
		  disk_mib      = 512
		}`, harness.Registry(t))
	printed := l.plan("-out=saved").text + l.run("apply", "-json", "saved").text
	l.w.ok(l.w.holds(l.name, api.SecretValue(canary), 1)(nil))

	kept := map[string][]byte{"the output": []byte(printed)}
	for _, name := range []string{"terraform.tfstate", "trace.log"} {
		kept[name] = must(os.ReadFile(filepath.Join(l.dir, name)))(t)
	}
	plan := must(zip.OpenReader(filepath.Join(l.dir, "saved")))(t)
	defer plan.Close()
	for _, member := range plan.File {
		kept["the plan"] = append(kept["the plan"], must(io.ReadAll(must(member.Open())(t)))(t)...)
	}
	for place, content := range kept {
		if !bytes.Contains(content, []byte("ingle_secret")) || bytes.Contains(content, []byte(canary)) {
			t.Errorf("%s has the password, or nothing of the secret at all", place)
		}
	}
	l.destroy()
}

func TestFaultDeleteRunsBeforeDetach(t *testing.T) {
	l := newLone(t, "fault-detach")
	l.with("egress_policies = [ingle_egress_policy.test.id]\nsecrets = { TOKEN = ingle_secret.test.id }", `
		resource "ingle_egress_policy" "test" { name = "fault-detach" }
		resource "ingle_secret" "test" {
		  name     = "fault-detach"
		  preset   = "github"
		  value_wo = "detached-value"
		}`).apply()
	l.shows(writeFile, "kept")
	l.with("").apply().did(actions{sandboxAddress: "update", policyAddress: "delete", secretAddress: "delete"})
	l.shows("echo ${TOKEN:-none}; "+readFile, "none\nkept")
	l.settled()
	l.destroy()
}

func TestFaultImportCausesARestart(t *testing.T) {
	l := newLone(t, "fault-import")
	l.w.Sandbox(t, api.SandboxSpec{Name: l.name, Workspace: api.Workspace{
		SetupScript: "echo ran >>/run/setups", Files: map[string]api.File{"/a": {Content: new("")}},
	}})
	before := l.w.Sh(t, l.name, bootID)
	const setup = `setup_script = "echo ran >>/run/setups"` + "\n"
	l.with(setup+everyZero+`files = { "/a" = { content = "", exclude = [] } }`, importBlock(sandboxAddress, l.name)).
		apply().did(actions{sandboxAddress: "import"})
	l.with(setup + tinySize + `files = { "/a" = { content = "" } }`).settled()
	l.shows(bootID+" /run/setups", before+"\nran")
}

// everyZero is the arguments of a sandbox that mean the same as when they are left out, but for files.
const everyZero = `
	env                         = {}
	metadata                    = {}
	secrets                     = {}
	egress_policies             = []
	log_files                   = []
	egress                      = { allow = [] }
	setup_version               = 0
	pause_after_seconds         = 0
	pause_when_idle_seconds     = 0
	delete_after_paused_seconds = 0
	checkpoint_every_seconds    = 0
	disk_mib_per_second         = 0
	network_mib_per_second      = 0
	max_connections             = 0
	max_requests_per_second     = 0
	deletion_protection         = false
`

func TestFaultOutsideDeleteBreaksThePlan(t *testing.T) {
	l := newLone(t, "fault-deleted")
	const snapshot = `
		resource "ingle_snapshot" "test" {
		  name    = "fault-deleted"
		  sandbox = ingle_sandbox.test.id
		}`
	l.with("", snapshot).apply()
	l.w.ok(l.w.Client.DeleteSandbox(t.Context(), l.name))
	l.apply().did(actions{sandboxAddress: "create", snapshotAddress: "update"})

	l.plan("-destroy", "-out=saved")
	l.w.ok(l.w.Client.DeleteSandbox(t.Context(), l.name))
	l.w.ok(l.w.Client.DeleteSnapshot(t.Context(), l.name))
	l.run("apply", "-json", "saved")
}
