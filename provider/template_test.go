package provider_test

import (
	"net/http"
	"os"
	"path/filepath"
	"testing"

	"github.com/ingle-sh/ingle/appliance/api"
)

func templateAt(version int, state api.BuildState) api.Template {
	return api.Template{
		ID: templateID, Version: version, State: state, LatestBuild: &api.Build{State: state},
		TemplateSpec: api.TemplateSpec{Name: "t", FromTemplate: "base"},
	}
}

func createdTemplate(t *testing.T) outcome {
	d := connect(t, fakeAppliance(t, routes{"/": templateAt(1, api.BuildReady)}))
	return d.create("ingle_template", attrs{"name": "t", "from_template": "base"}).says()
}

func TestTemplateVersionIsUnknownOnlyForABuild(t *testing.T) {
	state, d := createdTemplate(t), connect(t, untouchable(t))
	d.plan(state, attrs{"name": "renamed", "from_template": "base", "steps": []attrs{}, "persistent_paths": []string{}}).says().has("version", 1)
	for _, config := range []attrs{
		{"name": "t", "from_template": "other"},
		{"name": "t", "from_template": "base", "vcpu": 2},
		{"name": "t", "from_template": "base", "steps": []attrs{{"run": unknown}}},
	} {
		d.plan(state, config).says().has("version", unknown).has("id", templateID)
	}
}

func TestTemplateWithNoVersionIsBuiltAgain(t *testing.T) {
	current := make(chan api.Template, 1)
	current <- templateAt(0, api.BuildFailed)
	d := connect(t, fakeAppliance(t, routes{"/": http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		template := <-current
		if filepath.Base(r.URL.Path) == "rebuild" {
			template = templateAt(2, api.BuildReady)
		}
		current <- template
		reply(t, w, template)
	})}))

	config := attrs{"name": "t", "from_template": "base"}
	state := d.create("ingle_template", config).says("the build of template t failed").has("id", templateID)
	d.apply(state, d.plan(state, config).has("version", unknown), config).says().has("version", 2)
}

func TestArchiveIsHeldToThePlan(t *testing.T) {
	d := connect(t, fakeAppliance(t, routes{"GET /v1/archives/{sum}": http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		reply(t, w, api.Archive{SHA256: r.PathValue("sum")})
	})}))
	absent, dir := d.absent("ingle_template"), t.TempDir()
	file := filepath.Join(dir, "root.tar")
	config := attrs{"name": "t", "from_archive": file}
	write := func(content string) {
		if err := os.WriteFile(file, []byte(content), 0o600); err != nil {
			t.Fatal(err)
		}
	}

	d.plan(absent, attrs{"name": "t", "from_archive": unknown}).says().has("archive_sha256", unknown)
	d.plan(absent, attrs{"name": "t", "from_archive": dir}).says("Cannot read the archive")
	d.apply(absent, d.plan(absent, config).says().has("archive_sha256", unknown), config).says("give the path of a file")

	write("a")
	planned := d.plan(absent, config).says().has("archive_sha256", sumOfA)
	write("b")
	d.apply(absent, planned, config).says("changed since the plan")
}
