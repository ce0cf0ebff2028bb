package acceptance_test

import (
	"net/http"
	"os"
	"strings"
	"testing"

	"github.com/ingle-sh/ingle/appliance/api"
	"github.com/ingle-sh/ingle/appliance/test/harness"
)

// These parts of TestSurface need a newer CLI than the provider does.

func (s surface) identity(t *testing.T) {
	identityFeature.require(t)
	health := must(s.Client.Health(t.Context()))(t)
	const config = `
		resource "ingle_snapshot" "it" {
		  name    = "surface"
		  sandbox = "surface"
		}
		import {
		  to       = ingle_snapshot.it
		  identity = { id = %q, installation_id = %q }
		}
		resource "ingle_secret" "it" {
		  name   = "surface"
		  preset = "github"
		}
		import {
		  to       = ingle_secret.it
		  identity = { id = "surface" }
		}
		resource "ingle_preview" "it" {
		  sandbox = %[3]q
		  port    = 3000
		}
		import {
		  to       = ingle_preview.it
		  identity = { id = "%[3]s/3000" }
		}
		resource "ingle_default_egress_policy" "it" {}
		import {
		  to       = ingle_default_egress_policy.it
		  identity = { id = "default" }
		}
		resource "ingle_principal" "it" {
		  team = "elsewhere"
		  name = "ada"
		}
		import {
		  to       = ingle_principal.it
		  identity = { id = "ada", team_id = %[4]q }
		}`
	team := must(s.Client.CreateTeam(t.Context(), api.TeamSpec{Name: "elsewhere"}))(t)
	must(s.Client.InTeam(team.ID).CreatePrincipal(t.Context(), api.PrincipalSpec{Name: "ada"}))(t)
	p := newProject(t, s.Appliance)
	p.declare(config, s.snapshot.ID, "another", s.sandbox.ID, team.ID).refused("plan", "-json").said("belongs to installation another, .*remove installation_id")
	p.declare(config, s.snapshot.ID, health.InstallationID, s.sandbox.ID, team.ID).apply().
		did(actions{
			"ingle_snapshot.it": "import", "ingle_secret.it": "import", "ingle_preview.it": "import",
			"ingle_default_egress_policy.it": "import", "ingle_principal.it": "import",
		})
	if state := p.contents("terraform.tfstate"); strings.Count(state, `"installation_id": "`+health.InstallationID) != 5 || strings.Contains(state, `"id": "surface"`) {
		t.Errorf("not every identity has the object's ID and the installation's:\n%s", state)
	}
	p.settled()
}

func (s surface) query(t *testing.T) {
	queryFeature.require(t)
	p := newProject(t, s.Appliance).declare(`provider "ingle" {}`)
	p.write("tiny.tar", string(must(os.ReadFile(harness.TinyRoot(t)))(t)))
	fork := must(s.Client.CreateSandbox(t.Context(), api.SandboxSpec{Name: "surface-fork", FromSnapshot: "surface"}))(t)
	must(s.Client.WaitSandbox(t.Context(), fork.ID, nil))(t)
	blocks, want := "", actions{"ingle_sandbox.all_1": "import"}
	for _, kind := range []string{"ingle_sandbox", "ingle_template", "ingle_snapshot", "ingle_secret", "ingle_egress_policy"} {
		blocks += "list \"" + kind + "\" \"all\" {\n  provider = ingle\n}\n"
		want[kind+".all_0"] = "import"
	}
	p.write("all.tfquery.hcl", blocks+`
		list "ingle_sandbox" "none" {
		  provider = ingle
		  config { metadata = { team = "b" } }
		}
		list "ingle_secret" "none" {
		  provider = ingle
		  config { name_prefix = "other" }
		}`)
	p.run("query", "-no-color", "-generate-config-out=generated.tf").said(s.sandbox.ID + `.*surface`)
	p.apply().did(want)
	p.settled()

	p.write("all.tfquery.hcl", `
		list "ingle_sandbox" "first" {
		  provider = ingle
		  limit    = 1
		}`)
	p.run("query", "-no-color").said("2 match, and the list block's limit is 1")
}

func (s surface) actions(t *testing.T) {
	actionFeature.require(t)
	w := &workspace{Appliance: s.Appliance, t: t}
	p := newProject(t, s.Appliance)
	boot := s.Sh(t, "surface", "cat /proc/sys/kernel/random/boot_id")
	lossy := sabotage(t, s.Appliance)
	lossy.cut(func(r *http.Request) bool { return r.Method == http.MethodPost })
	p.declare(`%s
		action "ingle_exec" "count" {
		  config {
		    sandbox     = "surface"
		    command     = "echo $WORD >>runs; printf 'one\\033[2J\\ntwo'"
		    env         = { WORD = "ran" }
		    working_dir = "/workspace"
		  }
		}
		action "ingle_snapshot" "it" {
		  config {
		    sandbox = "surface"
		    name    = "by-action"
		  }
		}
		action "ingle_restart" "it" {
		  config { sandbox = "surface" }
		}
		action "ingle_exec" "fail" {
		  config {
		    sandbox = "surface"
		    args    = ["sh", "-c", "seq 100; echo broken >&2; exit 3"]
		  }
		}
		action "ingle_exec" "hang" {
		  config {
		    sandbox  = "surface"
		    command  = "sleep 1000"
		    timeouts = { invoke = "3s" }
		  }
		}
		resource "terraform_data" "trigger" {
		  depends_on = [terraform_data.host]
		  lifecycle {
		    action_trigger {
		      events  = [after_create]
		      actions = [action.ingle_exec.count, action.ingle_snapshot.it]
		    }
		  }
		}`, strings.Replace(s.unknownHost(p), s.Endpoint, lossy.endpoint, 1))
	p.apply().said(`\| one\\x1b\[2J.*\| two.*took snapshot by-action`)
	if runs := s.Sh(t, "surface", "cat /workspace/runs"); runs != "ran" || lossy.lost.Load() != 2 {
		t.Errorf("with %d answers lost, the command left %q", lossy.lost.Load(), runs)
	}
	lossy.spare()
	w.ok(s.Client.GetSnapshot(t.Context(), "by-action"))

	p.refused("apply", "-json", "-auto-approve", "-invoke=action.ingle_exec.fail").said(`exited with code 3. Its output ends:.*\| broken`)
	p.refused("apply", "-json", "-auto-approve", "-invoke=action.ingle_exec.hang").said("gave up after 3s; timeouts.invoke")
	if left, err := s.Client.ListCommands(t.Context(), "surface"); err != nil || len(left) > 0 {
		t.Errorf("the actions left commands %+v: %v", left, err)
	}

	p.write("main.tf", strings.Replace(p.contents("main.tf"), "terraform_data.host.output.endpoint", `"`+s.Endpoint+`"`, 1))
	p.apply("-invoke=action.ingle_restart.it").said("restarted surface")
	if after := s.Sh(t, "surface", "cat /proc/sys/kernel/random/boot_id /workspace/runs"); strings.Contains(after, boot) || !strings.HasSuffix(after, "ran") {
		t.Errorf("after a restart from boot %s, the sandbox has %q", boot, after)
	}
}
