package provider_test

import (
	"net/http"
	"path/filepath"
	"testing"

	"github.com/hashicorp/terraform-plugin-go/tfprotov6"

	"github.com/ingle-sh/ingle/appliance/api"
	"github.com/ingle-sh/ingle/appliance/client"
)

const policyKind = "ingle_egress_policy"

var (
	policyConfig = attrs{"name": "p"}
	policy       = api.EgressPolicy{ID: objectID, EgressPolicySpec: api.EgressPolicySpec{Name: "p"}}
)

func createdPolicy(t *testing.T) outcome {
	return connect(t, fakeAppliance(t, routes{"POST /": policy})).create(policyKind, policyConfig).says()
}

// untouchable returns the URL of a server that no request may reach.
func untouchable(t *testing.T) string {
	refuse := http.HandlerFunc(func(_ http.ResponseWriter, r *http.Request) { t.Errorf("unexpected %s %s", r.Method, r.URL) })
	return fakeAppliance(t, routes{"/": refuse, "GET /health": refuse, "GET /v1/caller": refuse})
}

func TestArgumentsDefaultToTheEnvironment(t *testing.T) {
	t.Setenv(client.EnvCAFile, "")
	t.Setenv(client.EnvAPIKey, "from-environment")
	t.Setenv(client.EnvEndpoint, fakeAppliance(t, routes{"POST /": http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		reply(t, w, &api.Error{Code: api.CodeUnauthorized, Message: "got " + r.Header.Get("Authorization")})
	})}))

	for want, config := range map[string]attrs{"got Bearer from-environment": {}, "got Bearer argument": {"api_key": "argument"}} {
		d := newDriver(t)
		d.configure(config, nil)
		d.create(policyKind, policyConfig).says(want).says("Check the provider's api_key")
	}
	outcome{t: t, diags: newDriver(t).configure(attrs{"endpoint": ""}, nil).Diagnostics}.says("no endpoint")
}

func TestPlanningACreateDialsNothing(t *testing.T) {
	d := connect(t, untouchable(t))
	for kind, config := range map[string]attrs{
		policyKind:         policyConfig,
		defaultKind:        {},
		previewKind:        previewConfig,
		ceilingKind:        ceilingConfig,
		"ingle_sandbox":    {"name": "s"},
		keyKind:            keyConfig,
		"ingle_team":       {"name": "t"},
		"ingle_principal":  {"name": "p", "team": "t"},
		"ingle_grant":      {"principal": "p", "secret": "s"},
		"ingle_oidc_trust": {"name": "t", "principal": "p", "role": "read_only", "issuer": "https://a.test", "audience": "a", "subject": "s"},
		"ingle_snapshot":   {"name": "s", "sandbox": "s"},
		"ingle_template":   {"name": "t", "from_template": "base"},
		"ingle_secret":     {"name": "s", "hosts": []string{"a.test"}, "auth": attrs{"type": "bearer"}, "value_wo": "v"},
	} {
		d.plan(d.absent(kind), config).says().has("id", unknown)
	}
}

func TestUnknownEndpointIgnoresTheEnvironment(t *testing.T) {
	t.Setenv(client.EnvEndpoint, untouchable(t))
	t.Setenv(client.EnvAPIKey, "key")
	d := connect(t, unknown)
	d.plan(d.absent(policyKind), policyConfig).says()
	d.read(createdPolicy(t)).says("WARNING : Not refreshed").has("id", objectID)
}

func TestUnknownEndpointDefersWhereAllowed(t *testing.T) {
	d := newDriver(t)
	d.configure(attrs{"endpoint": unknown}, &tfprotov6.ConfigureProviderClientCapabilities{DeferralAllowed: true})
	resp := must(d.server.ReadResource(t.Context(), &tfprotov6.ReadResourceRequest{TypeName: policyKind, CurrentState: wire(createdPolicy(t).value)}))
	if resp.Deferred == nil {
		t.Error("the read was not deferred")
	}
}

func TestCAFileMayAppearAfterThePlan(t *testing.T) {
	d := newDriver(t)
	resp := d.configure(attrs{"endpoint": untouchable(t), "api_key": "key", "ca_file": filepath.Join(t.TempDir(), "ca.pem"), "boot_timeout": "0s"}, nil)
	outcome{t: t, diags: resp.Diagnostics}.says()
	d.create(policyKind, policyConfig).says("read CA file")
}

func TestEmulationIsWarnedOfOnce(t *testing.T) {
	health := api.Health{InstallationID: home, VMM: api.VMM{Name: "qemu", Emulated: true}}
	d := connect(t, fakeAppliance(t, routes{"GET /health": health, "/": policy}))
	d.read(d.create(policyKind, policyConfig).says("not a security boundary")).says()
}

func TestOnlyItsOwnInstallationDeclaresAResourceGone(t *testing.T) {
	state := createdPolicy(t)
	notFound := func(installation string) *api.Error {
		return &api.Error{Code: api.CodeNotFound, InstallationID: installation}
	}

	d := connect(t, fakeAppliance(t, routes{"/": notFound(home)}))
	for _, o := range []outcome{d.read(state), d.destroy(state)} {
		if !o.says().value.IsNull() {
			t.Errorf("a deleted policy stayed in the state: %s", o.value)
		}
	}

	for want, answers := range map[string]routes{
		"the endpoint leads to reinstalled": {"GET /health": api.Health{InstallationID: "reinstalled"}, "/": notFound("reinstalled")},
		"the endpoint leads to balanced":    {"/": notFound("balanced")},
		"one that gave no ID":               {"/": notFound("")},
		"not as an Ingle appliance does":    {"/": http.HandlerFunc(http.NotFound)},
		"no such route":                     {"/": &api.Error{Code: api.CodeRouteNotFound, Message: "no such route", InstallationID: home}},
	} {
		d := connect(t, fakeAppliance(t, answers))
		d.read(state).says(want).has("id", objectID)
		d.destroy(state).says(want).has("id", objectID)
	}
}

func TestRefusalsPointAtTheAttribute(t *testing.T) {
	secret := attrs{"name": "s", "hosts": []string{"a.test"}, "auth": attrs{"type": "bearer"}, "value_wo": "v"}
	for _, c := range []struct {
		kind   string
		config attrs
		field  string
		want   string
	}{
		{policyKind, policyConfig, "allow[1].host", `ERROR AttributeName("allow").ElementKeyInt(1).AttributeName("host"): `},
		{policyKind, policyConfig, "allow[0].ports[3]", "allow[0].ports: is wrong"},
		{policyKind, policyConfig, "newer_field", `ERROR : Cannot create egress policy "p": newer_field: is wrong`},
		{"ingle_sandbox", attrs{"name": "s"}, api.Key("metadata", `a."b"]`), `AttributeName("metadata").ElementKeyString("a."b"]")`},
		{"ingle_sandbox", attrs{"name": "s"}, "egress.deny[0].url", `AttributeName("egress").AttributeName("deny").ElementKeyInt(0).AttributeName("url")`},
		{"ingle_secret", secret, "per_host[1].header", `AttributeName("per_host").ElementKeyInt(1).AttributeName("header")`},
		{"ingle_secret", secret, `auth.headers["X-Key"]`, `AttributeName("auth").AttributeName("headers").ElementKeyString("X-Key")`},
		{"ingle_secret", secret, "scope.repositories[2]", `AttributeName("scope").AttributeName("repositories"): `},
		{"ingle_secret", secret, "value", `AttributeName("value_wo")`},
		{"ingle_secret", secret, "auth.header", `AttributeName("auth").AttributeName("header")`},
	} {
		d := connect(t, fakeAppliance(t, routes{"POST /": &api.Error{Code: api.CodeInvalid, Field: c.field, Message: "is wrong"}}))
		if o := d.create(c.kind, c.config).says(c.want); !o.value.IsNull() {
			t.Errorf("%s: a refused create left state: %s", c.field, o.value)
		}
	}
}

func TestValidation(t *testing.T) {
	step := func(step attrs) attrs { return attrs{"name": "t", "from_template": "base", "steps": []attrs{step}} }
	rule := func(rule any) attrs { return attrs{"name": "p", "allow": []any{rule}} }

	d := newDriver(t)
	d.validate("ingle_sandbox", attrs{"name": unknown, "env": attrs{"A": unknown}, "egress_policies": []string{unknown}}).says()
	d.validate("ingle_sandbox", attrs{"name": "a b"}).says("is not a valid name")
	d.validate("ingle_sandbox", attrs{"name": "s", "env": attrs{"1A": unknown}}).says(`env["1A"]: is not a valid variable name`)
	d.validate("ingle_sandbox", attrs{"name": "s", "env": attrs{"A": nil}}).says("null")
	d.validate("ingle_sandbox", attrs{"name": "s", "metadata": attrs{"": "a"}}).says("has a key of 0 bytes")
	d.validate("ingle_sandbox", attrs{"name": "s", "vcpu": 0}).says("between 1 and 32")
	d.validate("ingle_sandbox", attrs{"name": "s", "template": ""}).says("at least 1")
	d.validate("ingle_sandbox", attrs{"name": "s", "template": "t", "from_snapshot": "s"}).says("cannot be specified when")
	d.validate("ingle_sandbox", attrs{"name": "s", "checkpoint_every_seconds": 4}).says("between 5 and")
	d.validate("ingle_sandbox", attrs{"name": "s", "checkpoint_every_seconds": 0, "log_files": []string{"/var/log/a", unknown}}).says()
	d.validate("ingle_sandbox", attrs{"name": "s", "log_files": []string{"agent.log", unknown}}).says("absolute")
	d.validate("ingle_sandbox", attrs{"name": "s", "max_cost": 0}).says("none of")

	d.validate("ingle_template", step(attrs{"run": unknown, "user": unknown})).says()
	d.validate("ingle_template", step(attrs{})).says("and sets 0")
	d.validate("ingle_template", step(attrs{"run": "true", "user": "u"})).says("and sets 2")
	d.validate("ingle_template", attrs{"name": "t"}).says("Exactly one of these attributes")

	d.validate(policyKind, rule(attrs{"host": unknown, "url": "https://a.test"})).says()
	d.validate(policyKind, rule(attrs{"host": "a.test", "any_port": true, "ports": []int{}})).says()
	d.validate(policyKind, rule(attrs{"host": "a.test", "any_port": false, "ports": []int{22}})).says()
	d.validate(policyKind, rule(attrs{"host": "a.test", "any_port": true, "ports": []int{22}})).says("allow[0].any_port does not go with ports")
	d.validate(policyKind, rule(attrs{"ports": []int{22}})).says("exactly one of host, cidr and url, and sets 0")
	d.validate("ingle_sandbox", attrs{"name": "s", "egress": attrs{"deny": []attrs{{"host": "a.test", "cidr": "10.0.0.0/8"}}}}).says("egress.deny[0] must set exactly one")
	d.validate(policyKind, rule(attrs{"host": "a.test", "ports": []int{65536}})).says("between 1 and 65535")
	d.validate(policyKind, rule(attrs{"host": "a.test", "methods": []any{nil}})).says("null")
}
