package provider_test

import (
	"cmp"
	"encoding/json"
	"maps"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"

	"github.com/hashicorp/terraform-plugin-framework/providerserver"
	"github.com/hashicorp/terraform-plugin-go/tfprotov6"
	"github.com/hashicorp/terraform-plugin-go/tftypes"

	"github.com/ingle-sh/ingle/appliance/api"
	"github.com/ingle-sh/ingle/provider"
)

// The tests of this package stand in for both Terraform and the appliance, to
// reach what real ones cannot be made to do on demand. The rest is in acceptance.

const (
	home       = "home-installation"
	objectID   = "00000000-0000-4000-8000-000000000001"
	templateID = "00000000-0000-4000-8000-000000000002"
	teamID     = "00000000-0000-4000-8000-000000000003"
	// unknown stands for a value that is known only after apply.
	unknown = "(unknown)"
)

// admin is who a fake appliance takes the provider for.
var admin = api.Caller{Name: "admin", PrincipalID: "admin-id", Role: api.RoleTeamAdmin, TeamID: teamID, TeamName: "payments"}

// attrs is a configuration. What it leaves out is null.
type attrs = map[string]any

// routes maps a ServeMux pattern to a body, an *api.Error or an http.HandlerFunc.
type routes = map[string]any

// fakeAppliance returns the URL of a server that answers as installation home.
func fakeAppliance(t *testing.T, answers routes) string {
	all := routes{"GET /health": api.Health{InstallationID: home}, "GET /v1/caller": admin}
	maps.Copy(all, answers)
	mux := http.NewServeMux()
	for pattern, answer := range all {
		mux.HandleFunc(pattern, func(w http.ResponseWriter, r *http.Request) {
			if handler, ok := answer.(http.HandlerFunc); ok {
				handler(w, r)
			} else {
				reply(t, w, answer)
			}
		})
	}
	server := httptest.NewServer(mux)
	t.Cleanup(server.Close)
	return server.URL
}

func reply(t *testing.T, w http.ResponseWriter, body any) {
	w.Header().Set(api.HeaderInstallation, home)
	if e, ok := body.(*api.Error); ok {
		w.WriteHeader(e.Code.Status())
		body = api.ErrorBody{Error: e}
	}
	if err := json.NewEncoder(w).Encode(body); err != nil {
		t.Log("reply:", err)
	}
}

// driver makes the calls that Terraform makes in one run.
type driver struct {
	t       *testing.T
	server  tfprotov6.ProviderServer
	schemas *tfprotov6.GetProviderSchemaResponse
}

// outcome is a resource as a call left it.
type outcome struct {
	t       *testing.T
	kind    string
	value   tftypes.Value
	private []byte
	replace bool
	diags   []*tfprotov6.Diagnostic
}

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

func newDriver(t *testing.T) *driver {
	server := providerserver.NewProtocol6(provider.New("test")())()
	return &driver{t, server, must(server.GetProviderSchema(t.Context(), &tfprotov6.GetProviderSchemaRequest{}))}
}

// connect returns a driver that is configured for an endpoint.
func connect(t *testing.T, endpoint string) *driver {
	d := newDriver(t)
	outcome{t: t, diags: d.configure(attrs{"endpoint": endpoint, "api_key": "key", "ca_file": ""}, nil).Diagnostics}.says()
	return d
}

func (d *driver) configure(config attrs, can *tfprotov6.ConfigureProviderClientCapabilities) *tfprotov6.ConfigureProviderResponse {
	return must(d.server.ConfigureProvider(d.t.Context(), &tfprotov6.ConfigureProviderRequest{
		Config: wire(valueOf(d.schemas.Provider.ValueType(), config)), ClientCapabilities: can,
	}))
}

func valueOf(typ tftypes.Type, config attrs) tftypes.Value {
	value := must(tfprotov6.DynamicValue{JSON: must(json.Marshal(config))}.Unmarshal(typ))
	return must(tftypes.Transform(value, func(_ *tftypes.AttributePath, v tftypes.Value) (tftypes.Value, error) {
		if v.Equal(tftypes.NewValue(tftypes.String, unknown)) {
			return tftypes.NewValue(tftypes.String, tftypes.UnknownValue), nil
		}
		return v, nil
	}))
}

func wire(value tftypes.Value) *tfprotov6.DynamicValue {
	return new(must(tfprotov6.NewDynamicValue(value.Type(), value)))
}

func fields(object tftypes.Value) map[string]tftypes.Value {
	var all map[string]tftypes.Value
	if err := object.As(&all); err != nil {
		panic(err)
	}
	return maps.Clone(all)
}

// absent returns a resource that does not exist yet.
func (d *driver) absent(kind string) outcome {
	return outcome{t: d.t, kind: kind, value: tftypes.NewValue(d.schemas.ResourceSchemas[kind].ValueType(), nil)}
}

func (o outcome) then(value *tfprotov6.DynamicValue, private []byte, diags []*tfprotov6.Diagnostic) outcome {
	if value != nil {
		o.value = must(value.Unmarshal(o.value.Type()))
	}
	o.private, o.diags = private, diags
	return o
}

func (d *driver) validate(kind string, config attrs) outcome {
	o := d.absent(kind)
	resp := must(d.server.ValidateResourceConfig(d.t.Context(), &tfprotov6.ValidateResourceConfigRequest{
		TypeName: kind, Config: wire(valueOf(o.value.Type(), config)),
		ClientCapabilities: &tfprotov6.ValidateResourceConfigClientCapabilities{WriteOnlyAttributesAllowed: true},
	}))
	return o.then(nil, nil, resp.Diagnostics)
}

func (d *driver) plan(prior outcome, config attrs) outcome {
	configured := valueOf(prior.value.Type(), config)
	proposed := fields(configured)
	for _, a := range d.schemas.ResourceSchemas[prior.kind].Block.Attributes {
		if a.Computed && proposed[a.Name].IsNull() && !prior.value.IsNull() {
			proposed[a.Name] = fields(prior.value)[a.Name]
		}
	}
	resp := must(d.server.PlanResourceChange(d.t.Context(), &tfprotov6.PlanResourceChangeRequest{
		TypeName: prior.kind, PriorState: wire(prior.value), PriorPrivate: prior.private,
		Config: wire(configured), ProposedNewState: wire(tftypes.NewValue(configured.Type(), proposed)),
	}))
	prior.replace = len(resp.RequiresReplace) > 0
	return prior.then(resp.PlannedState, resp.PlannedPrivate, resp.Diagnostics)
}

func (d *driver) apply(prior, planned outcome, config attrs) outcome {
	resp := must(d.server.ApplyResourceChange(d.t.Context(), &tfprotov6.ApplyResourceChangeRequest{
		TypeName: prior.kind, PriorState: wire(prior.value), PlannedState: wire(planned.value),
		PlannedPrivate: planned.private, Config: wire(valueOf(prior.value.Type(), config)),
	}))
	return prior.then(resp.NewState, resp.Private, resp.Diagnostics)
}

func (d *driver) create(kind string, config attrs) outcome {
	return d.apply(d.absent(kind), d.plan(d.absent(kind), config).says(), config)
}

func (d *driver) destroy(prior outcome) outcome {
	planned := d.absent(prior.kind)
	planned.private = prior.private
	return d.apply(prior, planned, nil)
}

func (d *driver) read(prior outcome) outcome {
	resp := must(d.server.ReadResource(d.t.Context(), &tfprotov6.ReadResourceRequest{
		TypeName: prior.kind, CurrentState: wire(prior.value), Private: prior.private,
	}))
	return prior.then(resp.NewState, resp.Private, resp.Diagnostics)
}

// says checks that there is one diagnostic for each text, and that it holds
// the text when written as "SEVERITY PATH: SUMMARY: DETAIL".
func (o outcome) says(texts ...string) outcome {
	o.t.Helper()
	var got []string
	for _, d := range o.diags {
		at := cmp.Or(d.Attribute, tftypes.NewAttributePath())
		got = append(got, d.Severity.String()+" "+at.String()+": "+d.Summary+": "+d.Detail)
	}
	if len(got) != len(texts) {
		o.t.Fatalf("got diagnostics %q, want %q", got, texts)
	}
	for i, text := range texts {
		if !strings.Contains(got[i], text) {
			o.t.Errorf("diagnostic %q lacks %q", got[i], text)
		}
	}
	return o
}

// has checks a top-level attribute.
func (o outcome) has(name string, want any) outcome {
	o.t.Helper()
	got := fields(o.value)[name]
	if want == unknown {
		want = tftypes.UnknownValue
	}
	if !got.Equal(tftypes.NewValue(got.Type(), want)) {
		o.t.Errorf("%s is %s, want %v", name, got, want)
	}
	return o
}
