package provider_test

import (
	"net/http"
	"testing"

	"github.com/hashicorp/terraform-plugin-go/tfprotov6"

	"github.com/ingle-sh/ingle/appliance/api"
)

const previewKind = "ingle_preview"

var (
	previewConfig = attrs{"sandbox": "s", "port": 3000}
	preview       = api.Preview{SandboxID: objectID, Port: 3000, URL: "http://preview.test", PreviewSpec: api.PreviewSpec{Access: api.PreviewPrivate}}
	absentHere    = &api.Error{Code: api.CodeNotFound, InstallationID: home}
)

func createdPreview(t *testing.T) outcome {
	d, requests := scripted(t, sandboxIn(api.SandboxPaused), absentHere, preview)
	defer requests.got(t, "GET s", "GET 3000", `PUT 3000 {"access":"private"}`)
	return d.create(previewKind, previewConfig).says().has("id", objectID+"/3000").has("sandbox_id", objectID).has("url", preview.URL)
}

func TestPreviewCreateWritesOnlyToAFreePort(t *testing.T) {
	sandbox := sandboxIn(api.SandboxRunning)
	for want, answers := range map[string][]any{
		`AttributeName("sandbox"): Cannot create preview "s/3000": sandbox: there is no sandbox "s"`: {absentHere},
		"terraform import ingle_preview.NAME s/3000":                                                 {sandbox, preview},
		"out of order": {sandbox, &api.Error{Code: api.CodeInternal, Message: "out of order"}},
	} {
		d, requests := scripted(t, answers...)
		if o := d.create(previewKind, previewConfig).says(want); !o.value.IsNull() {
			t.Errorf("a refused create left state: %s", o.value)
		}
		requests.got(t, []string{"GET s", "GET 3000"}[:len(answers)]...)
	}
}

func TestPreviewThatIsDeclaredTwiceIsCreatedOnce(t *testing.T) {
	writing, refused := make(chan struct{}), make(chan struct{})
	d := connect(t, fakeAppliance(t, routes{
		"GET /v1/sandboxes/{ref}": sandboxIn(api.SandboxRunning), "GET /v1/sandboxes/{ref}/previews/3000": absentHere,
		"PUT /": http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
			close(writing)
			<-refused
			reply(t, w, preview)
		}),
	}))
	first := make(chan outcome)
	go func() { first <- d.create(previewKind, previewConfig) }()
	<-writing
	second := d.create(previewKind, attrs{"sandbox": objectID, "port": 3000})
	close(refused)
	(<-first).says()
	second.says("another resource in this run creates the same preview")
}

func TestPreviewPlan(t *testing.T) {
	private, opened := createdPreview(t), preview
	opened.Access = api.PreviewPublic
	public := connect(t, fakeAppliance(t, routes{"/": opened})).read(private).says().has("access", "public")
	endpoint := fakeAppliance(t, routes{
		"GET /v1/sandboxes/alias": api.Sandbox{ID: objectID}, "GET /v1/sandboxes/other": api.Sandbox{ID: templateID},
		"GET /v1/sandboxes/typo": absentHere,
	})
	warned := []string{`WARNING AttributeName("access"): A preview will be public`}

	for name, c := range map[string]struct {
		state   outcome
		changes attrs
		replace bool
		says    []string
	}{
		"unchanged":            {state: private},
		"same sandbox by ID":   {state: private, changes: attrs{"sandbox": objectID}},
		"same sandbox by name": {state: private, changes: attrs{"sandbox": "alias"}},
		"other sandbox":        {private, attrs{"sandbox": "other"}, true, nil},
		"missing sandbox":      {private, attrs{"sandbox": "typo"}, false, []string{`there is no sandbox "typo"`}},
		"unknown sandbox":      {private, attrs{"sandbox": unknown}, false, []string{"is taken to be the same"}},
		"other port":           {private, attrs{"port": 3001}, true, nil},
		"made public":          {private, attrs{"access": "public"}, false, warned},
		"unknown access":       {private, attrs{"access": unknown}, false, []string{"A preview may be public"}},
		"made private":         {state: public},
		"stays public":         {state: public, changes: attrs{"access": "public", "rewrite_host": true}},
		"other public port":    {public, attrs{"access": "public", "port": 3001}, true, warned},
	} {
		t.Run(name, func(t *testing.T) {
			c.state.t = t
			if got := connect(t, endpoint).plan(c.state, merged(previewConfig, c.changes)).says(c.says...).replace; got != c.replace {
				t.Errorf("replace is %t, want %t", got, c.replace)
			}
		})
	}
	d := connect(t, untouchable(t))
	d.plan(d.absent(previewKind), merged(previewConfig, attrs{"access": "public"})).says(warned...).has("url", unknown)
}

func TestPreviewPlanBelievesTheSandboxesPlannedBeforeIt(t *testing.T) {
	state := createdPreview(t)
	d := connect(t, untouchable(t))
	d.plan(createdSandbox(t), attrs{"name": "renamed"}).says()
	d.plan(d.absent(sandboxKind), attrs{"name": "s"}).says()

	renamed := merged(previewConfig, attrs{"sandbox": "renamed"})
	planned := d.plan(state, renamed).says().has("url", preview.URL)
	if planned.replace {
		t.Error("renaming its sandbox replaces a preview")
	}
	connect(t, fakeAppliance(t, nil)).apply(state, planned, renamed).says().has("sandbox", "renamed")
	for _, ref := range []string{"s", unknown} {
		if !d.plan(state, merged(previewConfig, attrs{"sandbox": ref})).says().has("sandbox_id", unknown).replace {
			t.Errorf("sandbox = %s does not replace the preview", ref)
		}
	}
}

func TestPreviewImport(t *testing.T) {
	d := connect(t, fakeAppliance(t, routes{"GET /v1/sandboxes/{ref}/previews/3000": preview}))
	imported := func(id string) outcome {
		resp := must(d.server.ImportResourceState(t.Context(), &tfprotov6.ImportResourceStateRequest{TypeName: previewKind, ID: id}))
		r := resp.ImportedResources[0]
		return d.read(d.absent(previewKind).then(r.State, r.Private, resp.Diagnostics).says())
	}
	for _, ref := range []string{"s", objectID} {
		imported(ref+"/3000").says().has("sandbox", ref).has("id", objectID+"/3000").has("rewrite_host", false)
	}
	for _, id := range []string{"s", "s/", "/3000", "s/0", "s/65536", "s/-1", "s/3000/tokens", "s:3000"} {
		imported(id).says("is not SANDBOX/PORT")
	}
}

func TestPreviewValidation(t *testing.T) {
	d := newDriver(t)
	d.validate(previewKind, attrs{"sandbox": unknown, "port": 65535, "access": unknown}).says()
	for want, changes := range map[string]attrs{
		"between 1 and 65535, got: 0":     {"port": 0},
		"between 1 and 65535, got: 65536": {"port": 65536},
		"Port 49983 is":                   {"port": 49983},
		"must be one of":                  {"access": "Public"},
		"at least 1":                      {"sandbox": ""},
	} {
		d.validate(previewKind, merged(previewConfig, changes)).says(want)
	}
}
