package e2e

import (
	"strings"
	"testing"

	"github.com/ingle-sh/ingle/appliance/api"
)

// foreignReferences puts another owner's or team's object in each field and parameter that names one.
func (w *world) foreignReferences(t *testing.T) {
	owned := objects{"sandboxes": w.home["sandboxes"], "snapshots": w.home["snapshots"], "secrets": w.home["secrets"]}
	for _, op := range w.ops {
		for _, name := range op.references(t) {
			kind, tried := references[name].kind, false
			for _, pair := range []struct {
				caller
				foreign objects
			}{{w.neighbour, owned}, {w.rival, w.home}, {w.admin, w.away}} {
				c, p := pair.caller, op.sample(t)
				_, hasTheRest := c.own.fill(p.path + p.naming(t, name, "").body)
				if !op.takes(c.role) || pair.foreign[kind].ID == "" || !hasTheRest {
					continue
				}
				tried = true
				what := name + " of " + op.OperationID
				got := c.cannotTell(t, what, kind, pair.foreign[kind], func(ref string) outcome { return w.send(t, c, p.naming(t, name, ref)) })
				// A filter may just match nothing.
				if p.body != "" && (got.Code != api.CodeInvalid || !strings.HasPrefix(got.Field, name)) {
					t.Errorf("%s by %s: got %s, want invalid about that field", what, c.name, got)
				}
			}
			if !tried {
				t.Errorf("no caller has the objects with which to try %s of %s", name, op.OperationID)
			}
		}
	}
}

// finerRules are those that depend on a field or on the object, which the document gives in words.
func (w *world) finerRules(t *testing.T) {
	_, principal, key := w.hire(w.operator, "operator", api.RoleOperator, nil)
	trust := w.create(w.operator, "oidc-trusts", `{"name":"roles-operator","principal":%q,"role":"operator",%s}`, principal.ID, anIssuer)
	defer w.do(w.operator, "DELETE principals/"+principal.ID, "")
	const sandbox, toAnother = "sandboxes/${sandboxes}", `"owner":"${colleague}"`
	for _, tc := range []struct {
		caller
		route, body string
	}{
		{w.owner, "POST sandboxes", `{"template":"${bootable}",` + toAnother + `}`},
		{w.owner, "POST snapshots", `{"sandbox":"${sandboxes}",` + toAnother + `}`},
		{w.owner, "POST secrets", `{"name":"roles-new","preset":"github","value":"v",` + toAnother + `}`},
		{w.owner, "PATCH " + sandbox, `{` + toAnother + `}`},
		{w.owner, "PATCH snapshots/${snapshots}", `{` + toAnother + `}`},
		{w.owner, "PATCH secrets/${secrets}", `{` + toAnother + `}`},
		{w.owner, "PUT " + sandbox + "/previews/80", `{"access":"public"}`},
		{w.owner, "PUT " + sandbox + "/previews/81", `{"access":"public"}`},
		{w.owner, "GET audit", ""},
		{w.owner, "GET audit/stream", ""},
		{w.token, "PUT " + sandbox + "/previews/81", `{"access":"public"}`},
		{w.token, "PUT " + sandbox + "/previews/80", `{"rewrite_host":true}`},
		{w.token, "GET audit", ""},
		{w.token, "GET audit/stream?sandbox=" + w.next["sandboxes"].ID, ""},
		{w.grantee, "PUT " + sandbox + "/previews/80", `{"rewrite_host":true}`},
		{w.grantee, "POST grants", `{"principal":"${colleague}","sandbox":"${sandboxes}"}`},
		{w.grantee, "POST grants", `{"principal":"${colleague}","snapshot":"${snapshots}"}`},
		{w.grantee, "POST grants", `{"principal":"${colleague}","secret":"${secrets}"}`},
		{w.reader, "GET usage?all_teams=true", ""},
		{w.admin, "GET usage?all_teams=true", ""},
		{w.admin, "POST templates/base/rebuild", ""},
		{w.admin, "POST templates/base/cancel", ""},
		{w.admin, "POST api-keys", `{"principal":"${principals}","role":"operator"}`},
		{w.admin, "PATCH api-keys/${api-keys}", `{"role":"operator"}`},
		{w.admin, "PATCH api-keys/" + key.ID, `{"role":"read_only"}`},
		{w.admin, "DELETE api-keys/" + key.ID, ""},
		{w.admin, "POST oidc-trusts", `{"name":"roles-new","principal":"${principals}","role":"operator",` + anIssuer + `}`},
		{w.admin, "PATCH oidc-trusts/${oidc-trusts}", `{"role":"operator"}`},
		{w.admin, "PATCH oidc-trusts/" + trust.ID, `{"subject":"changed"}`},
		{w.admin, "DELETE oidc-trusts/" + trust.ID, ""},
		{w.admin, "PATCH principals/" + principal.ID, `{"disabled":true}`},
		{w.admin, "DELETE principals/" + principal.ID, ""},
	} {
		method, path, _ := strings.Cut(tc.route, " ")
		if got := w.send(t, tc.caller, probe{method: method, path: "/v1/" + path, body: tc.body}); got.Code != api.CodeForbidden {
			t.Errorf("%s %s by %s: got %s, want forbidden", tc.route, tc.body, tc.name, got)
		}
	}
	for _, fork := range []string{`{"from_sandbox":"${sandboxes}"}`, `{"from_snapshot":"${snapshots}"}`} {
		got := w.send(t, w.grantee, probe{method: "POST", path: "/v1/sandboxes", body: fork})
		if got.Code != api.CodeInvalid && got.Code != api.CodeForbidden || !strings.Contains(got.Error.Error(), "secret") {
			t.Errorf("%s would inherit a secret that the grantee does not reach: %s", fork, got)
		}
	}
}
