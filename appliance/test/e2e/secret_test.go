package e2e

import (
	"fmt"
	"net/http"
	"testing"

	"github.com/ingle-sh/ingle/appliance/api"
	"github.com/ingle-sh/ingle/appliance/test/harness"
)

func TestSecretsStayOutsideTheGuest(t *testing.T) {
	a, ctx := harness.Shared(t), t.Context()
	echo := func(w http.ResponseWriter, r *http.Request) {
		fmt.Fprint(w, r.Header.Get("Authorization"), r.Header.Get("X-Api-Key"))
	}
	github, other := harness.Serve(t, harness.GitHub, echo), harness.Serve(t, harness.Other, echo)
	impostor := harness.Serve(t, harness.WrongCert, echo)
	token := createSecret(t, a, "real-token", api.SecretAuth{Type: api.AuthBearer}, harness.GitHub, harness.WrongCert)
	key := createSecret(t, a, "real-key", api.SecretAuth{Type: api.AuthAPIKey, Header: "X-Api-Key"}, harness.GitHub)
	policy := createPolicy(t, a, api.EgressRule{Host: harness.GitHub}, api.EgressRule{Host: harness.Other}, api.EgressRule{Host: harness.WrongCert})
	spec := api.SandboxSpec{Template: python, EgressPolicies: []string{policy.ID}, Secrets: map[string]string{"TOKEN": token.ID, "KEY": key.Name}}
	id := a.Sandbox(t, spec).ID
	standIn := a.Sh(t, id, "echo $TOKEN")
	call := func(sandbox, header, url string) string { return a.Sh(t, sandbox, `curl -sS -H "`+header+`" `+url) }
	last := func(seen *harness.Recorder, header string) string {
		t.Helper()
		requests := seen.Requests()
		return requests[len(requests)-1].Header.Get(header)
	}
	const bearer = "Authorization: Bearer $TOKEN"

	equal(t, "the guest's view of an echo", call(id, bearer, "https://"+harness.GitHub+"/user"), "Bearer "+standIn)
	equal(t, "the bearer token", last(github, "Authorization"), "Bearer real-token")
	equal(t, "the log", fmt.Sprint(awaitEvent(t, a, id, "request allowed "+harness.GitHub+" GET /user").SecretIDs), "["+token.ID+"]")
	call(id, "X-Api-Key: $KEY", "https://"+harness.GitHub)
	equal(t, "the API key", last(github, "X-Api-Key"), "real-key")

	call(id, bearer, "https://"+harness.Other)
	equal(t, "another host", last(other, "Authorization"), "Bearer "+standIn)
	before := len(github.Requests())
	call(id, bearer, "http://"+harness.GitHub)
	equal(t, "requests in clear text", len(github.Requests()), before)
	call(id, bearer, "https://"+harness.WrongCert)
	equal(t, "requests to a host with the wrong certificate", len(impostor.Requests()), 0)
	contains(t, "from another sandbox", call(a.Sandbox(t, spec).ID, "Authorization: Bearer "+standIn, "https://"+harness.GitHub), "another sandbox's")
	equal(t, "requests from it", len(github.Requests()), before)
	contains(t, "a name with no rule", a.Sh(t, id, "curl -sS https://nowhere.example.com"), `add { host = "nowhere.example.com" }`)
	equal(t, "UDP", a.Sh(t, id, `python -c 'import socket as s; c = s.socket(2, 2); c.settimeout(60); c.connect(("`+harness.Other+`", 443)); c.send(b"q"); c.recv(1)' 2>&1 | tail -n1`),
		"ConnectionRefusedError: [Errno 111] Connection refused")

	for range 2 {
		equal(t, "the revision", must(a.Client.UpdateSecret(ctx, token.ID, api.SecretUpdate{Value: new(api.SecretValue("rotated"))}))(t).Revision, 2)
	}
	call(id, bearer, "https://"+harness.GitHub)
	equal(t, "after a rotation", last(github, "Authorization"), "Bearer rotated")
	check(t, a.Client.DeleteSecret(ctx, token.ID))
	before = len(github.Requests())
	contains(t, "after a delete", call(id, bearer, "https://"+harness.GitHub), "detached or deleted")
	equal(t, "requests after it", len(github.Requests()), before)
}

func TestBindingsChangeLiveAndFollowForks(t *testing.T) {
	a, ctx := harness.Shared(t), t.Context()
	service := harness.Serve(t, harness.Service, func(w http.ResponseWriter, r *http.Request) {
		fmt.Fprint(w, r.TLS != nil, " ", r.RequestURI, " ", r.Header.Get("Authorization"))
	})
	spec := api.SecretSpec{Name: "live-token", Hosts: []string{harness.Service}, Auth: &api.SecretAuth{Type: api.AuthBearer}, Scope: &api.SecretScope{PathPrefixes: []string{"/v1"}}}
	token := must(a.Client.CreateSecret(ctx, api.SecretCreate{SecretSpec: spec, Value: "real-token"}))(t)
	removeAtEnd(t, a.Client.DeleteSecret, token.ID)
	sb := a.Sandbox(t, api.SandboxSpec{Egress: &api.EgressRules{Allow: []api.EgressRule{{URL: "https://" + harness.Service}}}})
	call := func(sandbox, path string) string {
		return rawGet(t, a, sandbox, "broker.internal 80", "broker.internal", path, "Authorization: Bearer $TOKEN")
	}

	contains(t, "before it is attached", call(sb.ID, "/live-token/v1"), "403", "SECRET/PATH")
	equal(t, "the binding", must(a.Client.AttachSecret(ctx, sb.ID, "TOKEN", token.Name))(t).SecretBindings["TOKEN"].ID, token.ID)
	standIn := a.Sh(t, sb.ID, "echo $TOKEN")
	contains(t, "once attached", call(sb.ID, "/live-token/v1/x?key=hush"), "true /v1/x?key=hush Bearer "+standIn)
	contains(t, "outside its scope", call(sb.ID, "/TOKEN/v2"), "403", "Ingle-Refusal: secret")

	fork := must(a.Client.CreateSandbox(ctx, api.SandboxSpec{FromSandbox: sb.ID}))(t)
	removeAtEnd(t, a.Client.DeleteSandbox, fork.ID)
	must(a.Client.WaitSandbox(ctx, fork.ID, nil))(t)
	must(a.Client.DetachSecret(ctx, sb.ID, "TOKEN"))(t)
	equal(t, "the variable once detached", a.Sh(t, sb.ID, "echo $TOKEN"), "")
	contains(t, "once detached", call(sb.ID, "/live-token/v1"), "403")
	contains(t, "in the fork", call(fork.ID, "/live-token/v1/fork"), "Bearer "+standIn)
	for _, r := range service.Requests() {
		equal(t, "what the upstream got", r.Header.Get("Authorization"), "Bearer real-token")
	}
	equal(t, "requests", len(service.Requests()), 2)

	awaitEvent(t, a, fork.ID, "request allowed "+harness.Service+" GET /v1/fork")
	check(t, a.Client.DeleteSandbox(ctx, fork.ID))
	var seen []string
	for q, more := (api.NetworkQuery{Limit: 2}), true; more; more = q.Cursor != "" {
		page := must(a.Client.SecretNetworkLog(ctx, token.Name, q))(t)
		for _, e := range page.Items {
			if e.DurationMS > 0 {
				seen = append(seen, fmt.Sprint(e.SandboxName, " ", e.Verdict, " ", e.Path, " ", e.Status))
			}
		}
		q.Cursor = page.NextCursor
	}
	equal(t, "the secret's log", fmt.Sprint(seen), fmt.Sprintf("[%s allowed /v1/fork 200 %s denied /v2 403 %[2]s allowed /v1/x 200]", fork.Name, sb.Name))
	equal(t, "its refusals", len(must(a.Client.SecretNetworkLog(ctx, token.ID, api.NetworkQuery{Verdict: api.VerdictDenied}))(t).Items), 1)
	refused(t, errOf(a.Client.SecretNetworkLog(ctx, token.ID, api.NetworkQuery{Kind: "udp"})), api.CodeInvalid, "kind")
}
