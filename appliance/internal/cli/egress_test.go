package cli

import (
	"io"
	"net/http"
	"strings"
	"testing"

	"github.com/ingle-sh/ingle/appliance/api"
)

// checkRequests runs each line against a server that answers every call with
// object, and compares the one call that is not a GET, as "METHOD PATH BODY".
func checkRequests(t *testing.T, object any, lines map[string]string) {
	t.Helper()
	calls := make(chan string, 1)
	serve(t, map[string]http.HandlerFunc{"GET /": answer(object), "/": func(w http.ResponseWriter, r *http.Request) {
		body, err := io.ReadAll(r.Body)
		if err != nil {
			t.Error(err)
		}
		calls <- strings.TrimSpace(r.Method + " " + r.URL.Path + " " + string(body))
		answer(object)(w, r)
	}})
	for line, want := range lines {
		if got := ingle(t.Context(), strings.NewReader("v\n"), strings.Fields(line)...); got.code != 0 {
			t.Fatalf("ingle %s: %+v", line, got)
		}
		if got := <-calls; got != want {
			t.Errorf("ingle %s sent\n%s, want\n%s", line, got, want)
		}
	}
}

// checkOutput runs a line against a server that answers every call with object.
// Runs of spaces in the output count as one.
func checkOutput(t *testing.T, object any, line string, code int, parts ...string) {
	t.Helper()
	serve(t, map[string]http.HandlerFunc{"/": answer(object)})
	got := ingle(t.Context(), strings.NewReader(""), strings.Fields(line)...)
	text := strings.Join(strings.Fields(got.stdout+got.stderr), " ")
	if got.code != code || strings.Contains(text, "\x1b") {
		t.Errorf("ingle %s: got %+v, want exit code %d and no raw escape", line, got, code)
	}
	for _, part := range parts {
		if !strings.Contains(text, part) {
			t.Errorf("ingle %s: %q is missing from %q", line, part, text)
		}
	}
}

func TestRuleFlagsBecomeRequests(t *testing.T) {
	rules := api.EgressRules{Allow: []api.EgressRule{{Host: "a", PathPrefixes: []string{"/x", "/y"}}}, Deny: []api.EgressRule{{Host: "10.0.0.0/8"}}}
	const allow, deny = `"allow":[{"host":"a","path_prefixes":["/x","/y"]}`, `"deny":[{"host":"10.0.0.0/8"}]`
	checkRequests(t, api.EgressPolicy{ID: "id", EgressPolicySpec: api.EgressPolicySpec{Allow: rules.Allow, Deny: rules.Deny}}, map[string]string{
		"egress create p --allow https://a/v1 --deny ::1":           `POST /v1/egress-policies {"name":"p","allow":[{"url":"https://a/v1"}],"deny":[{"cidr":"::1"}]}`,
		"egress update p --name q":                                  `PATCH /v1/egress-policies/id {"name":"q"}`,
		"egress update p --allow a/x --allow b --allow b":           `PATCH /v1/egress-policies/id {` + allow + `,{"host":"b"}],` + deny + `}`,
		"egress update p --unset-allow a/x --unset-deny 10.0.0.0/8": `PATCH /v1/egress-policies/id {"allow":[{"host":"a","path_prefixes":["/y"]}],"deny":[]}`,
		"egress update p --unset-allow a/x --unset-allow a/y":       `PATCH /v1/egress-policies/id {"allow":[],` + deny + `}`,
		"egress update p --allow b --clear":                         `PATCH /v1/egress-policies/id {"allow":[{"host":"b"}],"deny":[]}`,
		"egress default set --allow b":                              `PUT /v1/egress/default {"allow":[{"host":"b"}]}`,
		"egress ceiling set --allow *:* --deny b":                   `PUT /v1/egress/ceiling {"allow":[{"host":"*","any_port":true}],"deny":[{"host":"b"}]}`,
		"egress ceiling clear":                                      `PUT /v1/egress/ceiling {}`,
	})
	checkRequests(t, api.Sandbox{ID: "id", SandboxSpec: api.SandboxSpec{Egress: &rules}}, map[string]string{
		"sandbox create --no-wait --deny b --max-connections 5":            `POST /v1/sandboxes {"egress":{"deny":[{"host":"b"}]},"max_connections":5}`,
		"sandbox fork s --no-wait":                                         `POST /v1/sandboxes {"from_sandbox":"s"}`,
		"sandbox fork s --no-wait --clear-egress":                          `POST /v1/sandboxes {"from_sandbox":"s","egress":{}}`,
		"sandbox update s --allow b":                                       `PATCH /v1/sandboxes/id {"egress":{` + allow + `,{"host":"b"}],` + deny + `}}`,
		"sandbox update s --clear-egress":                                  `PATCH /v1/sandboxes/id {"egress":{}}`,
		"sandbox update s --max-connections 0 --max-requests-per-second 9": `PATCH /v1/sandboxes/id {"max_connections":0,"max_requests_per_second":9}`,
	})
	checkRequests(t, api.Decision{Verdict: api.VerdictAllowed}, map[string]string{
		"egress check s https://a/x -X PUT":            `POST /v1/egress/check {"sandbox":"s","target":"https://a/x","method":"PUT"}`,
		"egress check a:22 --egress-policy p --deny b": `POST /v1/egress/check {"egress_policies":["p"],"egress":{"deny":[{"host":"b"}]},"target":"a:22"}`,
	})
}

func TestEgressMistakes(t *testing.T) {
	checkOutput(t, api.EgressPolicy{}, "egress update p --unset-allow typo", 1, `no allow rule "typo"`)
	for line, want := range map[string]string{
		"egress update p":              "nothing to change",
		"egress ceiling set":           "ingle egress ceiling clear",
		"egress default sett":          `unknown command "sett"`,
		"egress check s a --allow a":   "its own rules",
		"egress suggest s --name a\"b": "--name",
		"sandbox network s --kind tcp": "dns, connection, request",
	} {
		checkOutput(t, struct{}{}, line, 2, want)
	}
}

func TestRulesAreShown(t *testing.T) {
	rules := api.EgressRules{Deny: []api.EgressRule{{Host: "b"}}}
	checkOutput(t, rules, "egress default", 0, "Allow: (nothing) Deny: b")
	checkOutput(t, api.EgressCeiling{Pinned: true}, "egress ceiling", 0, "Ceiling: none", "Pinned:")
	checkOutput(t, api.SandboxSpec{Egress: &rules}, "sandbox get s", 0, "the team's default applies", "Deny: b")
	checkOutput(t, api.SandboxSpec{EgressPolicies: []string{"p"}, Egress: &rules}, "sandbox get s", 0, "Egress policies: p Deny: b")
}

func TestCheckExplains(t *testing.T) {
	checkOutput(t, api.EgressVerdict{
		Decision: api.Decision{Verdict: api.VerdictAllowed, Rule: &api.EgressRule{Host: "*.test"}, RuleFrom: api.RuleFromPolicy},
		Host:     "a.test", Port: 443, Method: "GET", Path: "/x", PolicyName: "p", Inspected: true,
		Secrets: []api.SecretVerdict{{Variable: "A", SecretName: "a", Usable: true}, {Variable: "B", SecretName: "b", Reason: "\x1bscope"}},
	}, "egress check s a.test/x", 0, "Verdict: allowed Target: GET a.test:443/x Rule: *.test From: egress policy p Inspected: yes",
		"Address: not checked yet", `Secrets: A=a can be used B=b cannot be used: \x1bscope`)

	denied := api.EgressVerdict{Host: "a.test", Port: 22, Decision: api.Decision{
		Verdict: api.VerdictDenied, Reason: "why", Suggestion: &api.EgressRule{Host: "a.test", Ports: []int{22}},
	}}
	checkOutput(t, denied, "egress check s a.test:22", 3, "Verdict: denied Target: a.test:22 Reason: why Rule to add: a.test:22")
	checkOutput(t, denied, "egress check a.test:22 --json", 3, `"verdict": "denied"`, "the team's default policy")
}

func TestSuggestKeepsGuestTextInStrings(t *testing.T) {
	suggest := func(found api.EgressSuggestions) result {
		serve(t, map[string]http.HandlerFunc{
			"/v1/sandboxes/s":                     answer(api.Sandbox{ID: "id", SandboxSpec: api.SandboxSpec{Name: "7." + strings.Repeat("x", 61)}}),
			"/v1/sandboxes/id/egress-suggestions": answer(found),
		})
		return ingle(t.Context(), nil, "egress", "suggest", "s")
	}
	got := suggest(api.EgressSuggestions{Allow: []api.EgressRule{{Host: "a", PathPrefixes: []string{"/${x}\"\n"}}}, Other: []string{"a\n}\x1b"}})
	rest := strings.Repeat("x", 51) + "-suggested"
	want := "# " + reviewWarning + `
resource "ingle_egress_policy" "_7_` + rest + `" {
  name = "7.` + rest + `"

  allow = [
    { host = "a", path_prefixes = ["/\U00000024{x}\"\U0000000a"] },
  ]
}
`
	if got.code != 0 || got.stdout != want || !strings.Contains(got.stderr, `a\n}\x1b`) || !strings.Contains(got.stderr, "default policy stops") {
		t.Errorf("got %+v, want\n%s", got, want)
	}
	if got := suggest(api.EgressSuggestions{}); got.code != 0 || got.stdout != "" || !strings.Contains(got.stderr, "Nothing to suggest") {
		t.Errorf("with no refusal: %+v", got)
	}
}

func TestFormatCaller(t *testing.T) {
	for want, event := range map[string]api.NetworkEvent{
		"": {}, "box": {SandboxID: "id", SandboxName: "box"}, "template t": {TemplateID: "id", TemplateName: "t"}, "template id": {TemplateID: "id"},
	} {
		if got := formatCaller(event); got != want {
			t.Errorf("got %q, want %q", got, want)
		}
	}
}

func TestNetworkLogs(t *testing.T) {
	log := func(event api.NetworkEvent) http.HandlerFunc {
		return func(w http.ResponseWriter, r *http.Request) {
			e := event
			e.Kind, e.Verdict = r.FormValue("kind"), r.FormValue("verdict")
			answer(api.Page[api.NetworkEvent]{Items: []api.NetworkEvent{e}})(w, r)
		}
	}
	event := api.NetworkEvent{
		Decision: api.Decision{Rule: &api.EgressRule{Host: "*"}}, Host: "a", Port: 443, Method: "GET", Path: "/\x1b", Status: 200,
		LatencyMS: 12, SecretIDs: []string{"id"}, RefusedSecretIDs: []string{"gone"},
	}
	called := event
	called.SandboxName = "box"
	serve(t, map[string]http.HandlerFunc{
		"/v1/sandboxes/s/network": log(event), "/v1/secrets/s/network": log(called),
		"/v1/secrets": answer(api.Page[api.Secret]{Items: []api.Secret{{ID: "id", SecretSpec: api.SecretSpec{Name: "key"}}}}),
	})
	const row = `request failed a:443 12ms GET /\x1b 200; rule *; secret key used; secret gone refused`
	for kind, want := range map[string][2]string{"sandbox": {"TIME KIND", row}, "secret": {"TIME SANDBOX KIND", "box " + row}} {
		got := ingle(t.Context(), nil, kind, "network", "s", "--kind", "request", "--verdict", "failed")
		if text := strings.Join(strings.Fields(got.stdout), " "); !strings.HasPrefix(text, want[0]) || !strings.HasSuffix(text, want[1]) {
			t.Errorf("%s network: got %+v, want %q", kind, got, want)
		}
	}
}
