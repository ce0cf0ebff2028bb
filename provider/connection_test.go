package provider_test

import (
	"encoding/pem"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"os"
	"path/filepath"
	"sync/atomic"
	"testing"
	"time"

	"github.com/hashicorp/terraform-plugin-go/tfprotov6"
	"github.com/hashicorp/terraform-plugin-go/tftypes"

	"github.com/ingle-sh/ingle/appliance/api"
)

// connectWith returns a driver that has more of the provider's arguments set.
func connectWith(t *testing.T, config attrs) *driver {
	config["api_key"] = "key"
	if config["ca_file"] == nil {
		config["ca_file"] = ""
	}
	d := newDriver(t)
	outcome{t: t, diags: d.configure(config, nil).Diagnostics}.says()
	return d
}

func (d *driver) lookUp(kind string, config attrs) outcome {
	o := outcome{t: d.t, value: valueOf(d.schemas.DataSourceSchemas[kind].ValueType(), config)}
	resp := must(d.server.ReadDataSource(d.t.Context(), &tfprotov6.ReadDataSourceRequest{TypeName: kind, Config: wire(o.value)}))
	return o.then(resp.State, nil, resp.Diagnostics)
}

// gateway answers 502 to its first requests, and counts them all.
func gateway(t *testing.T, refusals int32) (string, *atomic.Int32) {
	behind := httputil.NewSingleHostReverseProxy(must(url.Parse(fakeAppliance(t, routes{"/": policy}))))
	var requests atomic.Int32
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if requests.Add(1) <= refusals {
			w.WriteHeader(http.StatusBadGateway)
		} else {
			behind.ServeHTTP(w, r)
		}
	}))
	t.Cleanup(server.Close)
	return server.URL, &requests
}

// attemptsPerProbe is how often the client sends one request.
const attemptsPerProbe = 6

func TestAnApplyWaitsForAGatewayBeyondItsOwnTimeout(t *testing.T) {
	t.Parallel()
	endpoint, _ := gateway(t, attemptsPerProbe+1)
	connect(t, endpoint).create(policyKind, attrs{"name": "p", "timeouts": attrs{"create": "2s"}}).says()
}

func TestAPlanTriesAHostThatIsDownOnce(t *testing.T) {
	t.Parallel()
	endpoint, requests := gateway(t, 1000)
	d, state := connect(t, endpoint), createdPolicy(t)
	d.read(state).says("502 Bad Gateway").has("id", objectID)
	d.read(state).says("502 Bad Gateway")
	d.lookUp("ingle_sandboxes", attrs{}).says("reads_wait_for_boot = terraform.applying")
	if n := requests.Load(); n != attemptsPerProbe {
		t.Errorf("the plan sent %d requests, want %d", n, attemptsPerProbe)
	}
}

func TestOneBootTimeoutEndsEveryWait(t *testing.T) {
	t.Parallel()
	endpoint, requests := gateway(t, 1000)
	d := connectWith(t, attrs{"endpoint": endpoint, "boot_timeout": "1s"})
	for range 3 {
		d.create(policyKind, policyConfig).says("within the provider's boot_timeout of 1s")
	}
	if n := requests.Load(); n != attemptsPerProbe {
		t.Errorf("the apply sent %d requests, want %d", n, attemptsPerProbe)
	}
	outcome{t: t, diags: newDriver(t).configure(attrs{"boot_timeout": "10"}, nil).Diagnostics}.says("give a length of time")
}

func TestCertificates(t *testing.T) {
	t.Parallel()
	plain := must(url.Parse(fakeAppliance(t, routes{"/": policy})))
	server := httptest.NewTLSServer(httputil.NewSingleHostReverseProxy(plain))
	t.Cleanup(server.Close)
	ca := pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: server.Certificate().Raw})

	// A wait would last for the default boot_timeout, and end in another message.
	connect(t, server.URL).create(policyKind, policyConfig).says("ca_file or ca_cert")
	connect(t, "https://"+plain.Host).create(policyKind, policyConfig).says("HTTP response to HTTPS client")
	connectWith(t, attrs{"endpoint": server.URL, "ca_cert": string(ca)}).create(policyKind, policyConfig).says()

	file := filepath.Join(t.TempDir(), "ca.pem")
	late := connectWith(t, attrs{"endpoint": server.URL, "ca_file": file})
	late.lookUp("ingle_egress_policy", attrs{"name": "p"}).says("read CA file")
	time.AfterFunc(100*time.Millisecond, func() {
		if err := os.WriteFile(file, ca, 0o600); err != nil {
			t.Error(err)
		}
	})
	late.create(policyKind, policyConfig).says()

	for want, config := range map[string]attrs{
		"holds no PEM certificate":   {"ca_cert": "ca.pem"},
		"both as a file and as text": {"ca_cert": string(ca), "ca_file": file},
	} {
		config["endpoint"], config["api_key"] = server.URL, "key"
		outcome{t: t, diags: newDriver(t).configure(config, nil).Diagnostics}.says(want)
	}
}

func TestAnotherInstallationsEmptyListIsNoAnswer(t *testing.T) {
	t.Parallel()
	empty := fakeAppliance(t, routes{"/": api.Page[api.Sandbox]{}})
	connectWith(t, attrs{"endpoint": empty, "installation_id": home}).lookUp("ingle_sandboxes", attrs{}).says()
	connectWith(t, attrs{"endpoint": empty, "installation_id": "old"}).lookUp("ingle_sandboxes", attrs{}).says("installation_id is old")

	swapped := fakeAppliance(t, routes{"GET /health": api.Health{InstallationID: "first"}, "/": api.Page[api.Sandbox]{}})
	connect(t, swapped).lookUp("ingle_sandboxes", attrs{}).says("this run began with installation first")
}

func TestStateWithoutPrivateData(t *testing.T) {
	state := createdPolicy(t)
	state.private = nil
	deleted := connect(t, fakeAppliance(t, routes{"/": &api.Error{Code: api.CodeNotFound, InstallationID: home}}))
	deleted.read(state).says("The state does not say which").has("id", objectID)
	deleted.destroy(state).says("The state does not say which").has("id", objectID)

	healed := connect(t, fakeAppliance(t, routes{"/": policy})).read(state).says()
	if o := deleted.read(healed).says(); !o.value.IsNull() {
		t.Errorf("a deleted policy stayed in the state: %s", o.value)
	}

	d := connect(t, fakeAppliance(t, routes{"/": api.EgressRules{}}))
	singleton := d.create(defaultKind, attrs{}).says()
	singleton.private = nil
	d.read(singleton).says("The state does not say which")
}

func TestAListIsReadToItsEnd(t *testing.T) {
	d := connect(t, fakeAppliance(t, routes{"GET /v1/snapshots": http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		cursor := r.URL.Query().Get("cursor")
		reply(t, w, api.Page[api.Snapshot]{Items: []api.Snapshot{{ID: cursor}}, NextCursor: map[string]string{"": "b", "b": "c"}[cursor]})
	})}))
	var found []tftypes.Value
	if err := fields(d.lookUp("ingle_snapshots", attrs{}).says().value)["snapshots"].As(&found); err != nil || len(found) != 3 {
		t.Errorf("got %v, want the snapshots of three pages: %v", found, err)
	}
}

func TestASecretNeedsItsValueOnlyToSendIt(t *testing.T) {
	stored := api.Secret{ID: objectID, SecretSpec: api.SecretSpec{Name: "s", Preset: "github"}, Revision: 1}
	d := connect(t, fakeAppliance(t, routes{"/": stored}))
	without, with := attrs{"name": "s", "preset": "github"}, attrs{"name": "s", "preset": "github", "value_wo": "v"}
	d.plan(d.absent("ingle_secret"), without).says("A new secret needs a value")
	state := d.create("ingle_secret", with).says()
	d.plan(state, attrs{"name": "s", "preset": "github", "value_wo_version": 2}).says("A rotation needs a value")

	state.private = nil
	d.plan(d.read(state).says(), with).says().has("revision", 1)
	stored.Revision = 2
	rotated := connect(t, fakeAppliance(t, routes{"/": stored})).read(state).says()
	d.plan(rotated, without).says().has("revision", 2)
	d.plan(rotated, with).says("Secret changed outside Terraform").has("revision", unknown)
}
