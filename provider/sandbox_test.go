package provider_test

import (
	"io"
	"net/http"
	"testing"

	"github.com/ingle-sh/ingle/appliance/api"
)

func sandboxIn(state api.SandboxState) api.Sandbox {
	return api.Sandbox{
		ID: objectID, State: state, TemplateID: templateID, LatestTemplateVersion: 1, PersistentPaths: []string{"/workspace", "/home"},
		SandboxSpec: api.SandboxSpec{Name: "s", Template: "base", TemplateVersion: 1, Size: api.Size{VCPU: 1, MemoryMiB: 256, DiskMiB: 1024}},
	}
}

func createdSandbox(t *testing.T) outcome {
	return connect(t, fakeAppliance(t, routes{"/": sandboxIn(api.SandboxRunning)})).create("ingle_sandbox", attrs{"name": "s"}).says()
}

func TestSandboxCreateThatDoesNotFinishKeepsItsID(t *testing.T) {
	hang := http.HandlerFunc(func(_ http.ResponseWriter, r *http.Request) { <-r.Context().Done() })
	d := connect(t, fakeAppliance(t, routes{"POST /": sandboxIn(api.SandboxCreating), "GET /v1/": hang}))
	d.create("ingle_sandbox", attrs{"name": "s", "timeouts": attrs{"create": "1s"}}).
		says("timeouts.create allows more time").has("id", objectID).has("state", "creating")

	failed := sandboxIn(api.SandboxFailed)
	failed.StatusMessage = "the guest did not boot"
	d = connect(t, fakeAppliance(t, routes{"POST /": sandboxIn(api.SandboxCreating), "GET /v1/": failed}))
	state := d.create("ingle_sandbox", attrs{"name": "s"}).says("the guest did not boot").has("id", objectID)
	if !d.plan(state, attrs{"name": "s"}).says("can only be deleted").has("state", unknown).replace {
		t.Error("a failed sandbox is not replaced")
	}
}

func TestSandboxPlan(t *testing.T) {
	state := createdSandbox(t)
	endpoint := fakeAppliance(t, routes{
		"GET /v1/templates/alias":  api.Template{ID: templateID},
		"GET /v1/templates/other":  api.Template{ID: objectID},
		"GET /v1/templates/typo":   &api.Error{Code: api.CodeNotFound, InstallationID: home},
		"GET /v1/templates/broken": &api.Error{Code: api.CodeInternal, Message: "out of order"},
	})
	const losesDisk = `WARNING AttributeName("template"): A sandbox will lose its disk`

	for name, c := range map[string]struct {
		config  attrs
		replace bool
		says    []string
	}{
		"same template by ID":        {config: attrs{"template": templateID}},
		"same template by name":      {config: attrs{"template": "alias"}},
		"other template":             {attrs{"template": "other"}, true, []string{losesDisk}},
		"other template, less disk":  {attrs{"template": "other", "disk_mib": 512}, true, []string{losesDisk}},
		"unknown template":           {attrs{"template": unknown}, false, []string{"source is not known until apply"}},
		"missing template":           {attrs{"template": "typo"}, false, []string{`template: there is no template "typo"`}},
		"template cannot be checked": {attrs{"template": "broken"}, false, []string{"out of order"}},
		"present size spelled out":   {config: attrs{"vcpu": 1, "memory_mib": 256, "disk_mib": 1024}},
		"more memory":                {attrs{"memory_mib": 512}, false, []string{`WARNING : A sandbox will restart`}},
		"less disk":                  {attrs{"disk_mib": 512}, false, []string{`ERROR AttributeName("disk_mib"): A disk cannot shrink`}},
	} {
		t.Run(name, func(t *testing.T) {
			state := state
			state.t, c.config["name"] = t, "s"
			if got := connect(t, endpoint).plan(state, c.config).says(c.says...).replace; got != c.replace {
				t.Errorf("replace is %t, want %t", got, c.replace)
			}
		})
	}
}

func TestSandboxPlanBelievesTheTemplatesPlannedBeforeIt(t *testing.T) {
	sandbox := createdSandbox(t)
	template := createdTemplate(t)

	d := connect(t, untouchable(t))
	d.plan(template, attrs{"name": "renamed", "from_template": "base"}).says()
	d.plan(d.absent("ingle_template"), attrs{"name": "new", "from_template": "base"}).says()
	if d.plan(sandbox, attrs{"name": "s", "template": "renamed"}).says().replace {
		t.Error("renaming its template replaces a sandbox")
	}
	if !d.plan(sandbox, attrs{"name": "s", "template": "new"}).says("will lose its disk").replace {
		t.Error("a new template does not replace a sandbox")
	}
	if !d.plan(sandbox, attrs{"name": "s", "template": unknown}).says("this plan creates a new one").replace {
		t.Error("a new template's ID does not replace a sandbox")
	}

	orphan := sandboxIn(api.SandboxRunning)
	orphan.Template, orphan.LatestTemplateVersion = "lost", 0
	state := connect(t, fakeAppliance(t, routes{"/": orphan})).create("ingle_sandbox", attrs{"name": "s", "template": "lost"}).says()
	d.plan(state, attrs{"name": "s", "template": unknown}).says("template is gone")
	d.plan(state, attrs{"name": "s", "template": "lost", "template_version": 2}).says("template is gone")
	if d.plan(state, attrs{"name": "s"}).says().has("template", "lost").replace {
		t.Error("removing template replaces a sandbox")
	}
}

func TestSandboxUpdateSendsOnlyChangesAndRecordsAPartialFailure(t *testing.T) {
	left := sandboxIn(api.SandboxStopped)
	left.VCPU = 2
	d := connect(t, fakeAppliance(t, routes{"GET /v1/": left, "PATCH /": http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		reply(t, w, &api.Error{Code: api.CodeGuestFailed, Message: "got " + string(must(io.ReadAll(r.Body))) + "."})
	})}))

	state, config := createdSandbox(t), attrs{"name": "renamed", "vcpu": 2, "env": attrs{}}
	d.apply(state, d.plan(state, config), config).
		says(`got {"name":"renamed","vcpu":2}.`).has("name", "s").has("vcpu", 2).has("state", "stopped")
}

func TestSandboxMaxCostIsStableAndCanBeRemoved(t *testing.T) {
	capped := sandboxIn(api.SandboxRunning)
	capped.MaxCost = 0.1 // no float64 is exactly the configuration's number
	d := connect(t, fakeAppliance(t, routes{"/": capped, "PATCH /": http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if got := string(must(io.ReadAll(r.Body))); got != `{"max_cost":0}` {
			t.Errorf("sent %s", got)
		}
		reply(t, w, sandboxIn(api.SandboxRunning))
	})}))

	config := attrs{"name": "s", "max_cost": 0.1}
	state := d.read(d.create("ingle_sandbox", config).says()).says()
	if !d.plan(state, config).says().value.Equal(state.value) {
		t.Error("an unchanged max_cost plans a change")
	}
	delete(config, "max_cost")
	d.apply(state, d.plan(state, config), config).says().has("max_cost", nil)
}
