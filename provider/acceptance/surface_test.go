package acceptance_test

import (
	"archive/zip"
	"encoding/json"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	goversion "github.com/hashicorp/go-version"
	"github.com/hashicorp/terraform-plugin-testing/tfversion"

	"github.com/ingle-sh/ingle/appliance/api"
	"github.com/ingle-sh/ingle/appliance/client"
	"github.com/ingle-sh/ingle/appliance/test/harness"
)

// feature is the first version of each CLI that has something. Nil means that none does.
type feature struct {
	name                string
	terraform, openTofu *goversion.Version
}

var (
	identityFeature = feature{"resource identity", tfversion.Version1_12_0, tfversion.Version1_12_0}
	actionFeature   = feature{"actions", tfversion.Version1_14_0, nil}
	queryFeature    = feature{"list resources", tfversion.Version1_14_0, nil}
)

// require skips the test under a CLI that lacks the feature.
func (f feature) require(t *testing.T) {
	t.Helper()
	out, err := exec.CommandContext(t.Context(), harness.Terraform(t), "version").Output()
	banner := regexp.MustCompile(`(?m)^(Terraform|OpenTofu) v(\S+)`).FindStringSubmatch(string(out))
	if err != nil || banner == nil {
		t.Fatalf("the CLI's version is not in %q: %v", out, err)
	}
	first := f.terraform
	if banner[1] == "OpenTofu" {
		first = f.openTofu
	}
	if first == nil || goversion.Must(goversion.NewVersion(banner[2])).Core().LessThan(first) {
		t.Skipf("%s has no %s", banner[0], f.name)
	}
}

// refused runs a command that must fail.
func (p *project) refused(command string, args ...string) outcome {
	p.t.Helper()
	o := p.try(command, args...)
	if o.err == nil {
		p.t.Fatalf("%s succeeded:\n%s", command, o.text)
	}
	return o
}

func (p *project) contents(name string) string {
	p.t.Helper()
	content, err := os.ReadFile(filepath.Join(p.dir, name))
	if err != nil {
		p.t.Fatal(err)
	}
	return string(content)
}

// outputs returns those that the state holds.
func (p *project) outputs() map[string]any {
	p.t.Helper()
	var state struct {
		Outputs map[string]struct{ Value any }
	}
	if err := json.Unmarshal([]byte(p.contents("terraform.tfstate")), &state); err != nil {
		p.t.Fatal(err)
	}
	values := map[string]any{}
	for name, output := range state.Outputs {
		values[name] = output.Value
	}
	return values
}

// allTrue checks that the output "checks" is a map whose values are all true.
func (p *project) allTrue() {
	p.t.Helper()
	checks, _ := p.outputs()["checks"].(map[string]any)
	if len(checks) == 0 {
		p.t.Fatalf("no checks in the state:\n%s", p.contents("terraform.tfstate"))
	}
	for name, holds := range checks {
		if holds != true {
			p.t.Errorf("check %s fails", name)
		}
	}
}

// surface is one object of each kind, made outside Terraform, and all named "surface".
type surface struct {
	*harness.Appliance
	sandbox  *api.Sandbox
	snapshot *api.Snapshot
}

// TestSurface has an appliance of its own, so that it knows what a list holds.
func TestSurface(t *testing.T) {
	w := ownWorkspace(t)
	ctx, s := t.Context(), surface{Appliance: w.Appliance}
	w.ok(w.Client.CreateEgressPolicy(ctx, api.EgressPolicySpec{Name: "surface", Allow: []api.EgressRule{{Host: "a.example.com", Ports: []int{443}}}}))
	w.ok(w.Client.CreateSecret(ctx, api.SecretCreate{SecretSpec: api.SecretSpec{Name: "surface", Preset: "github"}, Value: "surface-canary"}))
	s.sandbox = w.Sandbox(t, api.SandboxSpec{
		Name: "surface", Metadata: map[string]string{"team": "a"}, Env: map[string]string{"A": "${b}"},
		EgressPolicies: []string{"surface"}, Secrets: map[string]string{"TOKEN": "surface"}, LogFiles: []string{"/var/log/b", "/var/log/a"},
	})
	w.ok(w.Client.PauseSandbox(ctx, "surface"))
	w.ok(w.Client.PutPreview(ctx, "surface", 3000, api.PreviewSpec{}))
	var err error
	s.snapshot, err = w.Client.CreateSnapshot(ctx, api.SnapshotSpec{Name: "surface", Sandbox: "surface"})
	w.ok(err)

	t.Run("data sources", s.dataSources)
	t.Run("token", s.token)
	t.Run("unknown configuration", s.unknownConfiguration)
	t.Run("identity", s.identity)
	t.Run("query", s.query)
	if state := w.sandbox("surface").State; state != api.SandboxPaused {
		t.Errorf("reading left the sandbox %s", state)
	}
	t.Run("actions", s.actions)
}

func (s surface) dataSources(t *testing.T) {
	p := newProject(t, s.Appliance).declare(`
		data "ingle_sandbox" "it" { name = "surface" }
		data "ingle_sandbox" "by_id" { id = upper(data.ingle_sandbox.it.id) }
		data "ingle_sandboxes" "some" {
		  state       = "paused"
		  template    = data.ingle_template.it.name
		  name_prefix = "sur"
		  metadata    = { team = "a" }
		}
		data "ingle_sandboxes" "none" { metadata = { team = "b" } }
		data "ingle_template" "it" { id = data.ingle_sandbox.it.template_id }
		data "ingle_template" "base" { name = "base" }
		data "ingle_templates" "builtin" { builtin = true }
		data "ingle_templates" "ours" { builtin = false }
		data "ingle_snapshot" "it" { name = "surface" }
		data "ingle_snapshots" "it" { sandbox = "surface" }
		data "ingle_secret" "it" { name = "surface" }
		data "ingle_egress_policy" "it" { name = "surface" }
		data "ingle_host_capacity" "it" {}

		locals {
		  sandbox  = data.ingle_sandbox.it
		  template = data.ingle_template.it
		  capacity = data.ingle_host_capacity.it
		  builtins = data.ingle_templates.builtin.templates[*].name
		}
		output "checks" {
		  value = {
		    sandbox   = local.sandbox.id == %q && local.sandbox.state == "paused" && local.sandbox.env.A == "$${b}"
		    usage     = local.sandbox.usage.run_seconds > 0 && local.sandbox.max_cost == 0 && local.sandbox.delete_at == null
		    log_files = join(",", local.sandbox.log_files) == "/var/log/b,/var/log/a"
		    by_id     = data.ingle_sandbox.by_id.name == "surface"
		    some      = join(",", data.ingle_sandboxes.some.sandboxes[*].id) == local.sandbox.id
		    none      = length(data.ingle_sandboxes.none.sandboxes) == 0
		    template  = local.template.version == 1 && local.template.latest_build.state == "ready"
		    versions  = join(",", local.template.versions) == "1"
		    defaults  = local.template.defaults.memory_mib == local.sandbox.memory_mib
		    base      = data.ingle_template.base.builtin && data.ingle_template.base.state == "pending"
		    builtins  = contains(local.builtins, "base") && local.builtins == sort(local.builtins)
		    ours      = join(",", data.ingle_templates.ours.templates[*].id) == local.template.id
		    snapshot  = data.ingle_snapshot.it.has_memory && data.ingle_snapshot.it.sandbox_id == local.sandbox.id
		    snapshots = join(",", data.ingle_snapshots.it.snapshots[*].id) == %q
		    secret    = data.ingle_secret.it.preset == "github" && data.ingle_secret.it.revision == 1
		    policy    = data.ingle_egress_policy.it.allow[0].ports[0] == 443 && length(data.ingle_egress_policy.it.deny) == 0
		    capacity  = local.capacity.sandboxes == 1 && local.capacity.running_sandboxes == 0 && local.capacity.memory_mib.total > 0
		    free      = local.capacity.memory_mib.free == local.capacity.memory_mib.limit - local.capacity.memory_mib.used
		    host      = one(local.capacity.hosts).id == local.sandbox.host_id && one(local.capacity.hosts).state == "ready"
		    storage   = local.sandbox.storage.saved_here && !local.sandbox.storage.uploaded && local.sandbox.last_recovery == null
		    hosts     = one(local.capacity.hosts).vcpu == local.capacity.vcpu && one(local.capacity.hosts).vmm.name == %q
		  }
		}`, s.sandbox.ID, s.snapshot.ID, harness.VMM())
	p.apply()
	p.allTrue()
	if strings.Contains(p.contents("terraform.tfstate"), "surface-canary") {
		t.Error("the state holds the secret's value")
	}
	p.declare(`data "ingle_sandbox" "it" { name = "absent" }`).refused("plan", "-json").said("Cannot read the sandbox.*absent")
}

func (s surface) token(t *testing.T) {
	p := newProject(t, s.Appliance).declare(`
		ephemeral "ingle_sandbox_token" "kept" {
		  sandbox            = "surface"
		  expires_in_seconds = 600
		}
		ephemeral "ingle_sandbox_token" "revoked" {
		  sandbox         = "surface"
		  revoke_on_close = true
		}
		resource "ingle_secret" "holder" {
		  name     = "token-holder"
		  preset   = "github"
		  value_wo = ephemeral.ingle_sandbox_token.kept.token

		  provisioner "local-exec" {
		    command = "printf %%s \"$KEPT\" >kept; printf %%s \"$REVOKED\" >revoked; printf %%s \"$URL\" >endpoint"
		    environment = {
		      KEPT    = ephemeral.ingle_sandbox_token.kept.token
		      REVOKED = ephemeral.ingle_sandbox_token.revoked.token
		      URL     = ephemeral.ingle_sandbox_token.kept.endpoint
		    }
		  }
		}`)
	p.env = append(p.env, "TF_LOG=trace", "TF_LOG_PATH=log")
	p.plan("-out=plan")
	written := p.apply("plan").text + p.contents("terraform.tfstate") + p.contents("log") + unzipped(t, filepath.Join(p.dir, "plan"))

	for name, works := range map[string]bool{"kept": true, "revoked": false} {
		c, err := client.New(client.Config{Endpoint: p.contents("endpoint"), APIKey: p.contents(name)})
		if err != nil {
			t.Fatal(err)
		}
		if _, err := c.GetSandbox(t.Context(), "surface"); works && err != nil || !works && !api.HasCode(err, api.CodeUnauthorized) {
			t.Errorf("after the apply, the %s token gets %v", name, err)
		}
		// The plan's tokens are others, but all start alike.
		if prefix := p.contents(name)[:len("ingle_token_")]; strings.Contains(written, prefix) {
			t.Errorf("the output, state, log or plan holds a token, which starts %q", prefix)
		}
	}
	p.destroy()
}

func unzipped(t *testing.T, name string) string {
	archive, err := zip.OpenReader(name)
	if err != nil {
		t.Fatal(err)
	}
	defer archive.Close()
	var all strings.Builder
	for _, f := range archive.File {
		content, err := fs.ReadFile(archive, f.Name)
		if err != nil {
			t.Fatal(err)
		}
		all.Write(content)
	}
	return all.String()
}

// unknownHost makes the provider's arguments unknown at plan time, and sets an
// environment that would fail.
func (s surface) unknownHost(p *project) string {
	p.through("http://127.0.0.1:1")
	return `
		resource "terraform_data" "host" { input = { endpoint = "` + s.Endpoint + `", key = "` + s.APIKey + `", ca = "" } }
		provider "ingle" {
		  endpoint            = terraform_data.host.output.endpoint
		  api_key             = terraform_data.host.output.key
		  ca_cert             = terraform_data.host.output.ca
		  reads_wait_for_boot = terraform.applying
		}`
}

func (s surface) unknownConfiguration(t *testing.T) {
	p := newProject(t, s.Appliance)
	host := s.unknownHost(p)
	p.declare("%s\n%s", host, `data "ingle_sandboxes" "all" {}`).refused("plan", "-json").said("Give this data source a depends_on")
	p.declare(`%s
		data "ingle_sandboxes" "all" { depends_on = [terraform_data.host] }
		ephemeral "ingle_sandbox_token" "it" {
		  sandbox    = "surface"
		  depends_on = [terraform_data.host]
		}
		ephemeral "ingle_preview_token" "it" {
		  sandbox    = "surface"
		  port       = 3000
		  depends_on = [terraform_data.host]
		}
		resource "ingle_secret" "holder" {
		  name     = "unknown-holder"
		  preset   = "github"
		  value_wo = "${ephemeral.ingle_sandbox_token.it.token}${ephemeral.ingle_preview_token.it.token}"
		}
		output "checks" { value = { read = length(data.ingle_sandboxes.all.sandboxes) == 1 } }`, host)
	p.apply()
	p.allTrue()
	p.destroy()
}
