package acceptance_test

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/ingle-sh/ingle/appliance/api"
	"github.com/ingle-sh/ingle/appliance/client"
	"github.com/ingle-sh/ingle/appliance/test/harness"
)

func signedIn(t *testing.T, a *harness.Appliance, key api.SecretValue) *client.Client {
	return must(client.New(client.Config{Endpoint: a.Endpoint, APIKey: string(key)}))(t)
}

// using returns a copy of the project that has more variables in its environment.
func (p *project) using(env ...string) *project {
	return &project{t: p.t, dir: p.dir, env: slices.Concat(p.env, env)}
}

func (p *project) usingKey(key api.SecretValue) *project {
	return p.using(client.EnvAPIKey + "=" + string(key))
}

// keyOf returns the key of a new principal in a team.
func (w *workspace) keyOf(team, principal string, role api.Role) api.SecretValue {
	c := w.Client.InTeam(team)
	w.ok(c.CreatePrincipal(w.t.Context(), api.PrincipalSpec{Name: principal}))
	return must(c.CreateAPIKey(w.t.Context(), api.APIKeySpec{Principal: principal, Role: role}))(w.t).Key
}

func TestTeamKeysStayOutOfState(t *testing.T) {
	w := newWorkspace(t)
	p := newProject(t, w.Appliance).declare(`
		variable "key" {
		  type      = string
		  ephemeral = true
		}
		variable "key_version" { default = 1 }
		ephemeral "ingle_random_key" "made" {}

		resource "ingle_team" "it" { name = "canary" }
		resource "ingle_principal" "ci" {
		  team = ingle_team.it.id
		  name = "ci"
		}
		resource "ingle_api_key" "given" {
		  team           = ingle_team.it.id
		  principal      = ingle_principal.ci.id
		  name           = "given"
		  role           = "team_admin"
		  key_wo         = var.key
		  key_wo_version = var.key_version
		}
		resource "ingle_api_key" "made" {
		  team           = ingle_team.it.id
		  principal      = ingle_principal.ci.id
		  name           = "made"
		  role           = "read_only"
		  key_wo         = ephemeral.ingle_random_key.made.key
		  key_wo_version = 1
		  provisioner "local-exec" {
		    command     = "printf %%s \"$KEY\" >made"
		    environment = { KEY = ephemeral.ingle_random_key.made.key }
		  }
		}`)
	first, second := api.NewKey(), api.NewKey()
	traced := p.using("TF_LOG=trace", "TF_LOG_PATH=trace.log")
	var printed, plans string
	applySaved := func() outcome {
		planned := traced.plan("-out=saved")
		printed += planned.text + traced.run("apply", "-json", "saved").text
		plans += unzipped(t, p.dir+"/saved")
		return planned
	}
	roleOf := func(key api.SecretValue) api.Role {
		return must(signedIn(t, w.Appliance, key).Caller(t.Context()))(t).Role
	}

	traced.set("key", string(first))
	applySaved()
	made := api.SecretValue(p.contents("made"))
	harness.Equal(t, "the role of the given key", roleOf(first), api.RoleTeamAdmin)
	traced.refused("plan", "-json", "-replace=ingle_api_key.given").said("cannot be used twice.*bring a new one")

	traced.set("key", string(second))
	traced.set("key_version", "2")
	applySaved().did(actions{"ingle_api_key.given": "replace"})
	harness.Equal(t, "the role of its successor", roleOf(second), api.RoleTeamAdmin)
	harness.Equal(t, "the role of the random key", roleOf(made), api.RoleReadOnly)
	if _, err := signedIn(t, w.Appliance, first).Caller(t.Context()); !api.HasCode(err, api.CodeUnauthorized) {
		t.Errorf("the replaced key gives %v", err)
	}

	for place, content := range map[string]string{
		"the output": printed, "the plans": plans, "the log": p.contents("trace.log"),
		"the state": p.contents("terraform.tfstate") + p.contents("terraform.tfstate.backup"),
	} {
		harness.Contains(t, place, content, "ingle_api_key")
		for _, key := range []api.SecretValue{first, second, made} {
			if strings.Contains(content, string(key)) || strings.Contains(content, api.KeyDigest(key)) {
				t.Errorf("%s has a key or its digest", place)
			}
		}
	}

	p.set("key", string(second))
	p.set("key_version", "2")
	p.usingKey(second).plan("-destroy").said("signs in with API key .given., and this plan revokes it")

	// Only the apply can tell that this key is spent.
	p.set("key", string(first))
	p.set("key_version", "3")
	p.refused("apply", unattended...).said("this key has been revoked.*bring a new one")
}

func TestTeamReferencesInAnyForm(t *testing.T) {
	w := newWorkspace(t)
	key := api.NewKey()
	config := func(team, form string) string {
		return fmt.Sprintf(`
			resource "ingle_team" "it" { name = %[1]q }
			resource "ingle_principal" "it" {
			  team = ingle_team.it.%[2]s
			  name = "ada@example.com"
			}
			resource "ingle_api_key" "it" {
			  team      = ingle_team.it.%[2]s
			  principal = ingle_principal.it.%[2]s
			  name      = "laptop"
			  role      = "sandbox_user"
			  sha256    = %[3]q
			}`, team, form, api.KeyDigest(key))
	}
	const team, principal, apiKey = "ingle_team.it", "ingle_principal.it", "ingle_api_key.it"
	p := newProject(t, w.Appliance)
	p.declare("%s", config("forms", "name")).apply()

	imported := newProject(t, w.Appliance)
	imported.declare("%s", config("forms", "name")+importBlock(team, "forms")+importBlock(principal, "forms/ada@example.com")+importBlock(apiKey, "forms/laptop")).
		apply().did(actions{team: "import", principal: "import", apiKey: "import"})

	p.declare("%s", config("forms-renamed", "name")).apply().did(actions{team: "update", principal: "update", apiKey: "update"})
	p.declare("%s", config("forms-renamed", "id")).apply().did(actions{principal: "update", apiKey: "update"})
	imported.declare("%s", config("forms-renamed", "id")).settled()

	ada := signedIn(t, w.Appliance, key)
	w.ok(ada.DeleteAPIKey(t.Context(), "laptop"))
	p.refused("apply", unattended...).said("Warning: An API key was revoked outside Terraform.*Error: .*this key has been revoked.*bring a new one")
	p.destroy().did(actions{team: "delete", principal: "delete"})
}

func TestTeamStateUnderOtherCredentials(t *testing.T) {
	w := newWorkspace(t)
	const team = "credentials"
	w.ok(w.Client.CreateTeam(t.Context(), api.TeamSpec{Name: team, Quota: api.Quota{VCPU: 2}}))
	w.ok(w.Client.CreateTeam(t.Context(), api.TeamSpec{Name: team + "-other"}))
	reader, user := w.keyOf(team, "reader", api.RoleReadOnly), w.keyOf(team, "user", api.RoleSandboxUser)
	issuer := harness.Issuer(t)
	w.ok(w.Client.InTeam(team).CreatePrincipal(t.Context(), api.PrincipalSpec{Name: "pipeline", Kind: api.KindService}))
	w.ok(w.Client.InTeam(team).CreateOIDCTrust(t.Context(), api.OIDCTrustSpec{
		Name: "ci", Principal: "pipeline", Role: api.RoleTeamAdmin, Issuer: issuer.URL, Audience: "ingle", Subject: "repo:acme/infra:*",
	}))

	p := newProject(t, w.Appliance).declare(`
		resource "ingle_default_egress_policy" "it" { allow = [{ host = "example.com" }] }
		resource "ingle_principal" "it" { name = "ada" }
		resource "ingle_secret" "it" {
		  name     = "github"
		  owner    = ingle_principal.it.name
		  preset   = "github"
		  value_wo = "value"
		}
		resource "ingle_grant" "it" {
		  principal = "reader"
		  secret    = ingle_secret.it.id
		}`)
	p.write("data.tf", `
		data "ingle_caller" "it" {}
		data "ingle_team" "it" { id = data.ingle_caller.it.team_id }
		data "ingle_principal" "it" { id = data.ingle_caller.it.principal_id }
		data "ingle_secret" "it" { id = ingle_secret.it.id }
		output "checks" {
		  value = {
		    caller    = data.ingle_caller.it.role == "team_admin" && data.ingle_caller.it.expires_at != null
		    team      = data.ingle_team.it.name == "credentials" && data.ingle_team.it.quota.vcpu == 2 && data.ingle_team.it.used.vcpu == 0
		    principal = data.ingle_principal.it.name == "pipeline" && data.ingle_principal.it.kind == "service"
		    owner     = data.ingle_secret.it.owner_name == "ada" && ingle_secret.it.owner_id == ingle_principal.it.id
		  }
		}`)
	token := issuer.Token("repo:acme/infra:ref:refs/heads/main", "ingle", nil)
	p.write("token", token)
	p.usingKey("").using(client.EnvOIDCTrust+"="+team+"/ci", client.EnvOIDCTokenFile+"=token", "TF_LOG=trace", "TF_LOG_PATH=trace.log").apply()
	p.allTrue()
	if kept := p.contents("trace.log") + p.contents("terraform.tfstate"); strings.Contains(kept, token) || strings.Contains(kept, "ingle_session_") {
		t.Error("the log or the state has the OIDC token or its session")
	}
	p.usingKey(reader).plan().did(actions{})

	p.write("data.tf", "")
	state := p.contents("terraform.tfstate")
	refresh := append([]string{"-refresh-only"}, unattended...)
	p.usingKey(w.keyOf(team+"-other", "admin", api.RoleTeamAdmin)).refused("apply", refresh...).said("acts as admin in team credentials-other")
	p.usingKey(user).refused("apply", refresh...).said("user is a sandbox user")
	p.refused("apply", refresh...).said("acts as operator in team default")
	harness.Equal(t, "the state after refreshes with the wrong keys", p.contents("terraform.tfstate"), state)
	p.using(client.EnvTeam + "=" + team).destroy()
}

func TestTeamMembersOutlastADeferredLookup(t *testing.T) {
	w := newWorkspace(t)
	const config = `
		resource "ingle_team" "all" {
		  count = %d
		  name  = "deferred-${count.index}"
		}
		data "ingle_team" "it" {
		  name       = "deferred-0"
		  depends_on = [ingle_team.all]
		}
		resource "ingle_principal" "it" {
		  team = data.ingle_team.it.id
		  name = "ada"
		}
		resource "ingle_api_key" "it" {
		  team      = data.ingle_team.it.id
		  principal = ingle_principal.it.id
		  name      = "laptop"
		  role      = "read_only"
		  sha256    = %q
		}`
	key, p := api.NewKey(), newProject(t, w.Appliance)
	p.declare(config, 1, api.KeyDigest(key)).apply()
	p.declare(config, 2, api.KeyDigest(key)).apply().said("taken to be the same")
	w.ok(signedIn(t, w.Appliance, key).Caller(t.Context()))
	p.refused("plan", "-json", "-replace=ingle_principal.it").said("cannot be used twice")
}
