package provider_test

import (
	"io"
	"net/http"
	"testing"

	"github.com/ingle-sh/ingle/appliance/api"
)

const snapshotID = "00000000-0000-4000-8000-000000000003"

func TestSnapshotPlan(t *testing.T) {
	taken := api.Snapshot{ID: snapshotID, SnapshotSpec: api.SnapshotSpec{Name: "n", Sandbox: "s"}, SandboxID: objectID}
	state := connect(t, fakeAppliance(t, routes{"/": taken})).create("ingle_snapshot", attrs{"name": "n", "sandbox": "s"}).says()
	missing := &api.Error{Code: api.CodeNotFound, InstallationID: home}
	source := sandboxIn(api.SandboxRunning)
	kept, discarded := []string{"is kept as it is"}, []string{"will be discarded"}

	for name, c := range map[string]struct {
		sandbox, source any
		replace         bool
		says            []string
	}{
		"removed":                 {nil, source, false, nil},
		"same by ID":              {objectID, missing, false, nil},
		"same by name":            {"alias", source, false, nil},
		"unknown":                 {unknown, source, false, kept},
		"missing":                 {"typo", source, false, kept},
		"other":                   {"other", source, true, discarded},
		"other, its own gone":     {"other", missing, false, kept},
		"its own is not heard of": {"other", &api.Error{Code: api.CodeInternal, Message: "out of order"}, false, []string{"out of order"}},
	} {
		t.Run(name, func(t *testing.T) {
			state := state
			state.t = t
			d := connect(t, fakeAppliance(t, routes{
				"GET /v1/sandboxes/": c.source, "GET /v1/sandboxes/typo": missing, "GET /v1/sandboxes/other": api.Sandbox{ID: templateID},
			}))
			if got := d.plan(state, attrs{"name": "n", "sandbox": c.sandbox}).says(c.says...).replace; got != c.replace {
				t.Errorf("replace is %t, want %t", got, c.replace)
			}
		})
	}
	d := connect(t, untouchable(t))
	d.plan(d.absent("ingle_snapshot"), attrs{"name": "n"}).says("needs a sandbox")
}

func TestForkInheritsNothingAndIsReplacedOnlyForAnotherSnapshot(t *testing.T) {
	fork := sandboxIn(api.SandboxRunning)
	fork.Template, fork.FromSnapshot, fork.SnapshotID = "", "n", snapshotID
	d := connect(t, fakeAppliance(t, routes{
		"GET /v1/sandboxes/":      fork,
		"GET /v1/snapshots/alias": api.Snapshot{ID: snapshotID},
		"GET /v1/snapshots/other": api.Snapshot{ID: objectID},
		"GET /v1/snapshots/typo":  &api.Error{Code: api.CodeNotFound, InstallationID: home},
		"POST /": http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
			const want = `{"name":"s","from_snapshot":"n","egress_policies":[],"egress":{},"secrets":{},"env":{}}`
			if got := string(must(io.ReadAll(r.Body))); got != want {
				t.Errorf("sent %s, want %s", got, want)
			}
			reply(t, w, fork)
		}),
	}))
	state := d.create("ingle_sandbox", attrs{"name": "s", "from_snapshot": "n"}).says().has("template", nil)

	for _, ref := range []any{nil, snapshotID, "alias"} {
		if d.plan(state, attrs{"name": "s", "from_snapshot": ref}).says().has("template", nil).replace {
			t.Errorf("from_snapshot = %v replaces the fork", ref)
		}
	}
	if d.plan(state, attrs{"name": "s", "from_snapshot": unknown}).says("is taken to be the same").replace {
		t.Error("a snapshot that is read during the apply replaces the fork")
	}
	d.plan(d.absent("ingle_snapshot"), attrs{"name": "new", "sandbox": "source"}).says()
	for _, ref := range []string{"other", unknown} {
		if !d.plan(state, attrs{"name": "s", "from_snapshot": ref}).says("will lose its disk").replace {
			t.Errorf("from_snapshot = %v does not replace the fork", ref)
		}
	}
	d.plan(state, attrs{"name": "s", "from_snapshot": "typo"}).says(`there is no snapshot "typo"`)
}
