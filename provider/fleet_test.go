package provider_test

import (
	"net/http"
	"net/http/httptest"
	"testing"
	"time"

	"github.com/hashicorp/terraform-plugin-go/tfprotov6"
	"github.com/hashicorp/terraform-plugin-go/tftypes"

	"github.com/ingle-sh/ingle/appliance/api"
	"github.com/ingle-sh/ingle/appliance/client"
)

var failingOver = attrs{"name": "s", "desired_state": "running", "failover": true, "checkpoint_every_seconds": 60}

// onHost is the sandbox that failingOver declares.
func onHost(host string, state api.SandboxState) api.Sandbox {
	sb := sandboxIn(state)
	sb.HostID, sb.HostName = host+"-id", host
	sb.DesiredState, sb.Failover, sb.CheckpointEverySeconds = api.SandboxRunning, true, 60
	sb.Preparation = &api.Preparation{State: api.PreparationReady}
	return sb
}

func TestAMoveIsNotDrift(t *testing.T) {
	lost, recovered := onHost("b", api.SandboxRunning), onHost("c", api.SandboxRunning)
	lost.HostLost, recovered.LastRecovery = true, &api.Recovery{Cause: api.RecoveryHostLost}
	stages := []any{onHost("a", api.SandboxPausing), onHost("a", api.SandboxPaused), onHost("b", api.SandboxResuming), lost, recovered}
	d, _ := scripted(t, append([]any{onHost("a", api.SandboxCreating), onHost("a", api.SandboxRunning)}, stages...)...)
	state := d.create(sandboxKind, failingOver).says().has("host_name", "a")
	for _, stage := range stages {
		state = d.read(state).says().has("host_id", stage.(api.Sandbox).HostID)
		if planned := d.plan(state, failingOver).says(); !planned.value.Equal(state.value) {
			t.Errorf("the plan is not empty: %v", must(planned.value.Diff(state.value)))
		}
	}
}

func TestAnApplyOutlastsAFailoverAndKeepsToItsPlan(t *testing.T) {
	t.Parallel()
	answers := []any{onHost("a", api.SandboxCreating), onHost("a", api.SandboxRunning)}
	want := []string{"POST", "GET"}
	const patch = `PATCH {"host_labels":{"zone":"b"},"failover":false}`
	for range attemptsPerProbe {
		answers, want = append(answers, &api.Error{Code: api.CodeUnavailable}), append(want, patch)
	}
	d, s := scripted(t, append(answers, onHost("b", api.SandboxResuming))...)
	state := d.create(sandboxKind, failingOver).says()
	config := merged(failingOver, attrs{"failover": nil, "host_labels": attrs{"zone": "b"}})
	planned := d.plan(state, config).says("may go to another host").has("host_name", "a")
	applied := d.apply(state, planned, config).says().has("host_name", "a").has("host_id", "a-id")
	s.got(t, append(want, patch)...)
	if d.read(applied).says().has("host_name", "b"); planned.replace {
		t.Error("the sandbox was replaced")
	}
}

func TestFailoverAndHostLabelsAreValidated(t *testing.T) {
	d := newDriver(t)
	d.validate(sandboxKind, merged(failingOver, attrs{"host_labels": attrs{"a/zone": unknown}})).says()
	d.validate(sandboxKind, attrs{"name": "s", "failover": false}).says()
	for _, every := range []any{nil, 0} {
		d.validate(sandboxKind, merged(failingOver, attrs{"checkpoint_every_seconds": every})).says("set checkpoint_every_seconds too")
	}
	d.validate(sandboxKind, attrs{"name": "s", "host_labels": attrs{"a b": unknown}}).says("not a label's name")
	d.validate(sandboxKind, attrs{"name": "s", "host_labels": attrs{"zone": ""}}).says("not a label's value")
	d.validate(sandboxKind, attrs{"name": "s", "host_labels": attrs{"zone": nil}}).says("Null")
}

func TestEndpointsAreValidated(t *testing.T) {
	d := newDriver(t)
	for want, config := range map[string]attrs{
		"cannot be specified when": {"endpoint": "https://a", "endpoints": []any{"https://b"}},
		"at least 1":               {"endpoints": []any{}},
		"Null":                     {"endpoints": []any{nil}},
	} {
		resp := must(d.server.ValidateProviderConfig(t.Context(), &tfprotov6.ValidateProviderConfigRequest{Config: wire(valueOf(d.schemas.Provider.ValueType(), config))}))
		outcome{t: t, diags: resp.Diagnostics}.says(want)
	}
	t.Setenv(client.EnvEndpoint, "https://elsewhere")
	outcome{t: t, diags: d.configure(attrs{"endpoints": []any{}, "api_key": "key"}, nil).Diagnostics}.says("no endpoint")
}

func TestSandboxesOfAHostAreReadThroughAnEndpointThatWorks(t *testing.T) {
	closed := httptest.NewServer(nil)
	closed.Close()
	good := fakeAppliance(t, routes{"GET /v1/sandboxes": http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		sb := onHost(r.FormValue("host"), api.SandboxRunning)
		sb.LastRecovery = &api.Recovery{At: time.Unix(0, 1), LostSeconds: 7}
		reply(t, w, api.Page[api.Sandbox]{Items: []api.Sandbox{sb}})
	})})
	t.Setenv(client.EnvEndpoint, closed.URL)
	first := tftypes.ElementKeyInt(0)
	connectWith(t, attrs{"endpoints": []any{closed.URL, good}}).lookUp("ingle_sandboxes", attrs{"host": "b"}).says().
		inner("b", "sandboxes", first, "host_name").
		inner("1970-01-01T00:00:00Z", "sandboxes", first, "last_recovery", "at").
		inner(7, "sandboxes", first, "last_recovery", "lost_seconds")
}
