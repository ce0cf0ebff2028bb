package e2e

import (
	"context"
	"crypto/rand"
	"fmt"
	"io"
	"net/http"
	"slices"
	"strings"
	"testing"

	"github.com/ingle-sh/ingle/appliance/api"
	"github.com/ingle-sh/ingle/appliance/test/harness"
)

// python is the built-in template that has curl, git, apt and pip.
const python = "code-interpreter"

func answer(text string) http.HandlerFunc {
	return func(w http.ResponseWriter, _ *http.Request) { fmt.Fprint(w, text) }
}

func removeAtEnd(t *testing.T, remove func(context.Context, string) error, id string) {
	t.Cleanup(func() {
		if err := remove(context.Background(), id); err != nil && !api.HasCode(err, api.CodeNotFound) {
			t.Error(err)
		}
	})
}

func createPolicy(t *testing.T, a *harness.Appliance, rules ...api.EgressRule) *api.EgressPolicy {
	t.Helper()
	policy := must(a.Client.CreateEgressPolicy(t.Context(), api.EgressPolicySpec{Name: rand.Text(), Allow: rules}))(t)
	removeAtEnd(t, a.Client.DeleteEgressPolicy, policy.ID)
	return policy
}

func createSecret(t *testing.T, a *harness.Appliance, value api.SecretValue, auth api.SecretAuth, hosts ...string) *api.Secret {
	t.Helper()
	secret := must(a.Client.CreateSecret(t.Context(), api.SecretCreate{SecretSpec: api.SecretSpec{Name: rand.Text(), Hosts: hosts, Auth: &auth}, Value: value}))(t)
	removeAtEnd(t, a.Client.DeleteSecret, secret.ID)
	return secret
}

// awaitEvent waits for an entry, given as "kind verdict host method path".
func awaitEvent(t *testing.T, a *harness.Appliance, sandbox, want string) (event api.NetworkEvent) {
	t.Helper()
	harness.Eventually(t, "the network log has "+want, func() bool {
		events := must(a.Client.NetworkLog(t.Context(), sandbox, api.NetworkQuery{Limit: api.MaxPageSize}))(t).Items
		i := slices.IndexFunc(events, func(e api.NetworkEvent) bool {
			return strings.TrimSpace(strings.Join([]string{e.Kind, e.Verdict, e.Host, e.Method, e.Path}, " ")) == want
		})
		if i >= 0 {
			event = events[i]
		}
		return i >= 0
	})
	return event
}

func TestEgressIsDeniedUntilAllowed(t *testing.T) {
	a, ctx := harness.Shared(t), t.Context()
	service := harness.Serve(t, harness.Service, answer("hello"))
	intranet := harness.Serve(t, harness.Unconsented, answer("private"))
	id := a.Sandbox(t, api.SandboxSpec{}).ID
	get := func(url string) string { return a.Sh(t, id, "wget -qO- "+url+" 2>&1; true") }

	contains(t, "with no policy", get("http://"+harness.Service), "bad address")
	contains(t, "the log", awaitEvent(t, a, id, "dns denied "+harness.Service).Reason, harness.Service)
	// The upstream's own address, and the gateway at the port of the API.
	for _, address := range []string{"10.213.0.2", "198.18.0.1" + a.Endpoint[strings.LastIndex(a.Endpoint, ":"):]} {
		if got := get("http://" + address + "/health"); !strings.Contains(got, "wget:") {
			t.Errorf("%s answered %q", address, got)
		}
		host, _, _ := strings.Cut(address, ":")
		awaitEvent(t, a, id, "connection denied "+host)
	}
	equal(t, "requests while denied", len(service.Requests()), 0)

	policy := createPolicy(t, a,
		api.EgressRule{Host: harness.Service, Methods: []string{"GET"}, PathPrefixes: []string{"/open"}},
		api.EgressRule{Host: harness.Unconsented},
		api.EgressRule{Host: harness.Other, Ports: []int{2222}})
	must(a.Client.UpdateSandbox(ctx, id, api.SandboxUpdate{EgressPolicies: &[]string{policy.Name}}))(t)
	equal(t, "an allowed request", get("'http://"+harness.Service+"/open/x?token=hidden'"), "hello")
	equal(t, "its policy", awaitEvent(t, a, id, "request allowed "+harness.Service+" GET /open/x").PolicyID, policy.ID)
	for _, denied := range []string{"/openly", "/open/../closed", "/open --post-data x"} {
		contains(t, denied, get("http://"+harness.Service+denied), "403")
	}
	equal(t, "requests", len(service.Requests()), 1)
	contains(t, "a private address", get("http://"+harness.Unconsented), "403")
	equal(t, "requests to it", len(intranet.Requests()), 0)

	listener := harness.Listen(t, 2222)
	go func() {
		if conn, err := listener.Accept(); err == nil {
			defer conn.Close()
			_, _ = io.WriteString(conn, "the server speaks first")
		}
	}()
	equal(t, "another protocol", a.Sh(t, id, "sleep 5 | nc "+harness.Other+" 2222"), "the server speaks first")
	equal(t, "its port", awaitEvent(t, a, id, "connection allowed "+harness.Other).Port, 2222)

	must(a.Client.UpdateEgressPolicy(ctx, policy.ID, api.EgressPolicyUpdate{Name: new("renamed"), Allow: &[]api.EgressRule{{Host: harness.Service}}}))(t)
	equal(t, "after the policy widened", get("http://"+harness.Service+"/closed"), "hello")
	must(a.Client.PauseSandbox(ctx, id))(t)
	equal(t, "after a pause", get("http://"+harness.Service+"/closed"), "hello")
	check(t, a.Client.DeleteEgressPolicy(ctx, policy.ID))
	contains(t, "after the policy went", get("http://"+harness.Service), "bad address")
	equal(t, "the binding", must(a.Client.GetSandbox(ctx, id))(t).EgressBindings[0], api.Binding{ID: policy.ID, Revoked: true})
}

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
	call(a.Sandbox(t, spec).ID, "Authorization: Bearer "+standIn, "https://"+harness.GitHub)
	equal(t, "from another sandbox", last(github, "Authorization"), "Bearer "+standIn)

	for range 2 {
		equal(t, "the revision", must(a.Client.UpdateSecret(ctx, token.ID, api.SecretUpdate{Value: new(api.SecretValue("rotated"))}))(t).Revision, 2)
	}
	call(id, bearer, "https://"+harness.GitHub)
	equal(t, "after a rotation", last(github, "Authorization"), "Bearer rotated")
	check(t, a.Client.DeleteSecret(ctx, token.ID))
	call(id, bearer, "https://"+harness.GitHub)
	equal(t, "after a delete", last(github, "Authorization"), "Bearer "+standIn)
}
