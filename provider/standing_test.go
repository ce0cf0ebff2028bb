package provider_test

import (
	"net/http"
	"testing"

	"github.com/ingle-sh/ingle/appliance/api"
)

const (
	defaultKind = "ingle_default_egress_policy"
	ceilingKind = "ingle_egress_ceiling"
)

var ceilingConfig = attrs{"allow": []attrs{{"host": "a.test"}}}

func TestStandingRulesStayWithTheirInstallation(t *testing.T) {
	empty := api.EgressRules{}
	refuse := http.HandlerFunc(func(_ http.ResponseWriter, r *http.Request) { t.Errorf("unexpected %s %s", r.Method, r.URL) })
	for kind, id := range map[string]string{defaultKind: "default", ceilingKind: "ceiling"} {
		own := connect(t, fakeAppliance(t, routes{"/": empty}))
		state := own.create(kind, ceilingConfig).says()
		own.read(state).says().has("id", id)

		d := connect(t, fakeAppliance(t, routes{"GET /health": api.Health{InstallationID: "reinstalled"}, "/": refuse}))
		changed := attrs{"allow": []attrs{{"host": "b.test"}}}
		for _, o := range []outcome{d.read(state), d.apply(state, d.plan(state, changed), changed), d.destroy(state)} {
			o.says("the endpoint leads to reinstalled").has("id", id)
		}
	}
}
