package provider_test

import (
	"bytes"
	"context"
	"strings"
	"testing"

	"github.com/hashicorp/terraform-plugin-go/tfprotov6"
	"github.com/hashicorp/terraform-plugin-go/tftypes"
	"github.com/hashicorp/terraform-plugin-log/tflogtest"

	"github.com/ingle-sh/ingle/appliance/api"
)

const templateKind = "ingle_template"

// withBuild returns a template with a latest build.
func withBuild(template api.Template, version int, state api.BuildState) api.Template {
	template.LatestBuild = &api.Build{Version: version, State: state, StatusMessage: "step 1: cause"}
	if state == api.BuildReady {
		template.Version = version
	}
	return template
}

func TestCopyPlansABuildOnlyForNewContent(t *testing.T) {
	copying := func(entry attrs) attrs {
		return attrs{"name": "t", "from_template": "base", "steps": []attrs{{"copy": merged(entry, attrs{"destination": "a"})}}}
	}
	source, built := localFile(t, "a"), templateAt(1, api.BuildReady)
	built.Steps = []api.Step{{Copy: &api.Copy{Destination: "a", File: api.File{Source: source, SHA256: sumOfA}}}}
	d, _ := scripted(t, built)
	state := d.read(d.create(templateKind, copying(attrs{"source": source})).says()).says()
	if !d.plan(state, copying(attrs{"source": source})).says().value.Equal(state.value) {
		t.Error("an unchanged copy plans a change")
	}
	d.plan(state, copying(attrs{"source": localFile(t, "b")})).says().has("version", unknown)
	d.plan(state, copying(attrs{"source": source, "mode": "0600"})).says().has("version", unknown)
	d.plan(state, copying(attrs{"source": unknown})).says().has("version", unknown).
		inner(unknown, "steps", tftypes.ElementKeyInt(0), "copy", "sha256")

	moved := copying(attrs{"source": localFile(t, "a")})
	d, requests := scripted(t, built)
	d.apply(state, d.plan(state, moved).says().has("version", 1), moved).says()
	requests.got(t, "GET", "PUT")
}

func TestBuildsThatChangeNoStepAreExplained(t *testing.T) {
	config := attrs{"name": "t", "from_template": "base"}
	state, d := createdTemplate(t), connect(t, untouchable(t))
	d.plan(state, merged(config, attrs{"name": unknown, "secrets": attrs{}, "egress": attrs{}, "triggers": attrs{}})).says().has("version", 1)
	d.plan(state, merged(config, attrs{"egress_policies": []string{"renamed"}})).says("Refer to policies and secrets by id").has("version", unknown)
	d.plan(state, merged(config, attrs{"triggers": attrs{"a": "1"}})).says().has("version", unknown)

	// The appliance answers any update with a build while the latest one has failed.
	failed, renamed := withBuild(templateAt(1, api.BuildReady), 2, api.BuildFailed), merged(config, attrs{"name": "renamed"})
	d, requests := scripted(t, failed)
	state = d.apply(state, d.plan(state, renamed).says(), renamed).says("a build that the plan did not show")
	requests.got(t, "GET", "GET")
	d.plan(state, config).says().has("version", 1)
	d.plan(state, renamed).says("A template may get a new version").has("version", unknown)
}

func TestFailedBuildLeavesTheOldVersionAndStreamsItsLog(t *testing.T) {
	old, config := templateAt(1, api.BuildReady), attrs{"name": "t", "from_template": "base", "vcpu": 2}
	d, _ := scripted(t, old, withBuild(old, 2, api.BuildBuilding), withBuild(old, 2, api.BuildFailed))
	var log bytes.Buffer
	d.server = logged{d.server, &log}
	state := createdTemplate(t)
	state = d.apply(state, d.plan(state, config), config).
		says("step 1: cause\n\nFor the rest of its output:\n\n  ingle template logs t\n\nVersion 1 stays in force").has("version", 1).has("vcpu", nil)
	d.plan(state, config).says().has("version", unknown)
	for _, line := range []string{"\"build: step \ufffd[1mone\"", `"build: unfinished"`} {
		if !strings.Contains(log.String(), line) {
			t.Errorf("the log lacks %s:\n%s", line, &log)
		}
	}
}

func TestSupersededBuildFailsTheApply(t *testing.T) {
	old, config := templateAt(1, api.BuildReady), attrs{"name": "t", "from_template": "base", "vcpu": 2}
	d, _ := scripted(t, old, withBuild(old, 2, api.BuildBuilding), withBuild(old, 3, api.BuildReady))
	state := createdTemplate(t)
	d.apply(state, d.plan(state, config), config).says("superseded build 2").has("version", 3).has("vcpu", nil)
}

// logged collects what the provider logs during an apply.
type logged struct {
	tfprotov6.ProviderServer
	log *bytes.Buffer
}

func (l logged) ApplyResourceChange(ctx context.Context, req *tfprotov6.ApplyResourceChangeRequest) (*tfprotov6.ApplyResourceChangeResponse, error) {
	return l.ProviderServer.ApplyResourceChange(tflogtest.RootLogger(ctx, l.log), req)
}

func TestApplyThatGivesUpCancelsOnlyItsOwnBuild(t *testing.T) {
	old, config := templateAt(1, api.BuildReady), attrs{"name": "t", "from_template": "base", "vcpu": 2, "timeouts": attrs{"update": "500ms"}}
	own := withBuild(old, 2, api.BuildBuilding)
	giveUp := func(then ...any) (outcome, *script) {
		d, requests := scripted(t, append([]any{old, own, nil}, then...)...)
		state := createdTemplate(t)
		return d.apply(state, d.plan(state, config), config), requests
	}

	state, requests := giveUp(own, withBuild(old, 2, api.BuildCancelled))
	state.says("so build 2 was cancelled.\n\nVersion 1 stays in force").has("version", 1).has("vcpu", nil)
	requests.got(t, "GET", "PUT", "GET", "GET", "POST cancel", "GET")

	state, requests = giveUp(withBuild(old, 3, api.BuildBuilding))
	state.says("timeouts.update allows more time").has("version", 1)
	requests.got(t, "GET", "PUT", "GET", "GET", "GET")

	state, _ = giveUp(own, withBuild(old, 2, api.BuildReady))
	state.says().has("version", 2).has("vcpu", 2)
}

func TestRegistryPasswordIsSentOnlyWhenPlanned(t *testing.T) {
	const password = "canary-password"
	login := func(name string, version int) attrs {
		return attrs{"name": name, "from_image": "r.test/a", "registry_auth": attrs{"username": "u", "password_wo": password, "password_wo_version": version}}
	}
	at := func(revision int) api.Template {
		template := templateAt(1, api.BuildReady)
		template.FromTemplate, template.FromImage = "", "r.test/a"
		template.RegistryAuth, template.RegistryAuthRevision = &api.RegistryAuth{Username: "u"}, revision
		return template
	}
	const sent, kept = `"from_image":"r.test/a","registry_auth":{"username":"u","password":"` + password, `"from_image":"r.test/a","registry_auth":{"username":"u"}`

	d, requests := scripted(t, at(1))
	state := d.read(d.create(templateKind, login("t", 1)).says()).has("registry_auth_revision", 1)
	requests.got(t, `POST templates {"name":"t",`+sent, "GET", "GET")
	if strings.Contains(state.value.String()+string(state.private), password) {
		t.Error("the state holds the password")
	}
	ephemeral := merged(login("t", 1), attrs{"registry_auth": attrs{"username": "u", "password_wo": unknown, "password_wo_version": 1}})
	if !d.plan(state, ephemeral).says().value.Equal(state.value) {
		t.Error("a password that is not known yet plans a change")
	}
	d.plan(state, merged(login("t", 1), attrs{"vcpu": 2})).says().has("registry_auth_revision", unknown)

	d, requests = scripted(t, at(1))
	d.apply(state, d.plan(state, login("new", 1)).has("registry_auth_revision", 1), login("new", 1)).says()
	requests.got(t, "GET", `PUT {"name":"new",`+kept)

	d, requests = scripted(t, at(1), at(2))
	state = d.apply(state, d.plan(state, login("t", 2)).says().has("version", 1), login("t", 2)).says().has("registry_auth_revision", 2)
	requests.got(t, "GET", `PUT {"name":"t",`+sent)

	d, _ = scripted(t, at(3))
	d.plan(d.read(state), login("t", 2)).says("changed outside Terraform").has("version", 1).has("registry_auth_revision", unknown)
	d.validate(templateKind, merged(login("t", 1), attrs{"from_image": nil, "from_template": "base"})).says(`"from_image" must be specified`)
}
