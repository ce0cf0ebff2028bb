package e2e

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"io"
	"net/http"
	"slices"
	"strings"
	"testing"

	"github.com/ingle-sh/ingle/appliance/api"
	"github.com/ingle-sh/ingle/appliance/test/harness"
	"github.com/ingle-sh/ingle/guest/protocol"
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

// rawGet sends a request as it is written to "HOST PORT", and returns the whole response.
func rawGet(t *testing.T, a *harness.Appliance, sandbox, to, host, path string, header ...string) string {
	t.Helper()
	lines := slices.Concat([]string{"GET " + path + " HTTP/1.1", "Host: " + host, "Connection: close"}, header, []string{""})
	return a.Sh(t, sandbox, `printf '%s\r\n' "`+strings.Join(lines, `" "`)+`" | nc `+to+` 2>&1; true`)
}

func TestEgressIsDeniedUntilAllowed(t *testing.T) {
	a, ctx := harness.Shared(t), t.Context()
	service := harness.Serve(t, harness.Service, answer("hello"))
	intranet := harness.Serve(t, harness.Unconsented, answer("private"))
	id := a.Sandbox(t, api.SandboxSpec{}).ID
	get := func(path string) string { return a.Sh(t, id, "wget -qO- 'http://"+harness.Service+path+"' 2>&1; true") }

	contains(t, "with no policy", get("/"), "403")
	contains(t, "the log", awaitEvent(t, a, id, "dns denied "+harness.Service).Reason, harness.Service)

	apiPort := a.Endpoint[strings.LastIndex(a.Endpoint, ":")+1:]
	policy := createPolicy(t, a,
		api.EgressRule{URL: " HTTP://Service.Example.COM.:80/open/ ", Methods: []string{"GET"}},
		api.EgressRule{Host: harness.Unconsented},
		api.EgressRule{CIDR: "127.0.0.0/8", AnyPort: true}, api.EgressRule{CIDR: "198.18.0.0/15", AnyPort: true},
		api.EgressRule{Host: harness.Other + ":2222"})
	must(a.Client.UpdateSandbox(ctx, id, api.SandboxUpdate{EgressPolicies: &[]string{policy.Name}}))(t)
	for _, tc := range []struct{ name, to, host, path, cause string }{
		{"a name that is not allowed", harness.Packages + " 80", harness.Packages, "/", api.CauseRule},
		{"an allowed name at its real address", "10.213.0.2 80", harness.Service, "/open", api.CauseAddress},
		{"another Host", harness.Service + " 80", harness.Other, "/open", api.CauseHost},
		{"a private address", harness.Unconsented + " 80", harness.Unconsented, "/", api.CauseAddress},
		{"a longer segment", harness.Service + " 80", harness.Service, "/openly", api.CauseRule},
		{"a path that climbs", harness.Service + " 80", harness.Service, "/open/../closed", api.CauseRule},
		{"the same, encoded", harness.Service + " 80", harness.Service, "/open/%2e%2e%2fclosed", api.CauseRule},
		{"an address that a neighbour may have been given", "198.19.0.200 80", "198.19.0.200", "/", api.CauseAddress},
		{"the API at the gateway", "198.18.0.1 " + apiPort, "198.18.0.1:" + apiPort, "/health", api.CauseAddress},
	} {
		contains(t, tc.name, rawGet(t, a, id, tc.to, tc.host, tc.path), "403 Forbidden", "Ingle-Refusal: "+tc.cause)
	}
	equal(t, "requests while denied", len(service.Requests())+len(intranet.Requests()), 0)
	equal(t, "an allowed request", get("/open/x?token=hidden"), "hello")
	allowed := awaitEvent(t, a, id, "request allowed "+harness.Service+" GET /open/x")
	equal(t, "its policy", allowed.PolicyID, policy.ID)
	equal(t, "its rule", allowed.Rule.String(), `{ host = "service.example.com", ports = [80], methods = ["GET"], path_prefixes = ["/open"] }`)

	listener := harness.Listen(t, 2222)
	go func() {
		if conn, err := listener.Accept(); err == nil {
			defer conn.Close()
			_, _ = io.WriteString(conn, "the server speaks first")
			_, _ = io.Copy(io.Discard, conn)
		}
	}()
	a.Sh(t, id, "mkfifo /tmp/never; (nc "+harness.Other+" 2222 <>/tmp/never; echo , and was cut) >/tmp/heard 2>/dev/null &")
	heard := func(text string) func() bool { return func() bool { return a.Sh(t, id, "cat /tmp/heard") == text } }
	harness.Eventually(t, "another protocol passes", heard("the server speaks first"))
	must(a.Client.UpdateEgressPolicy(ctx, policy.ID, api.EgressPolicyUpdate{Name: new("renamed"), Allow: &[]api.EgressRule{{Host: harness.Service}}}))(t)
	harness.Eventually(t, "it is cut", heard("the server speaks first, and was cut"))
	equal(t, "after the policy widened", get("/closed"), "hello")

	must(a.Client.PauseSandbox(ctx, id))(t)
	must(a.Client.UpdateSandbox(ctx, id, api.SandboxUpdate{Egress: &api.EgressRules{Deny: []api.EgressRule{{URL: "http://" + harness.Service + "/closed"}}}}))(t)
	contains(t, "denied during a pause", get("/closed"), "403")
	equal(t, "the rest after a pause", get("/other"), "hello")
	check(t, a.Client.DeleteEgressPolicy(ctx, policy.ID))
	contains(t, "after the policy went", get("/other"), "403")
	equal(t, "the binding", must(a.Client.GetSandbox(ctx, id))(t).EgressBindings[0], api.Binding{ID: policy.ID, Revoked: true})
}

func TestTheDefaultAndTheCeilingHoldLive(t *testing.T) {
	a, ctx := harness.Shared(t), t.Context()
	harness.Serve(t, harness.Service, answer("hello"))
	t.Cleanup(func() {
		check(t, errors.Join(errOf(a.Client.SetDefaultEgress(context.Background(), api.EgressRules{})), errOf(a.Client.SetEgressCeiling(context.Background(), api.EgressRules{}))))
	})
	id, neighbour := a.Sandbox(t, api.SandboxSpec{}).ID, a.Sandbox(t, api.SandboxSpec{}).ID
	get := func(path string) string { return rawGet(t, a, id, harness.Service+" 80", harness.Service, path) }
	everything := api.EgressRules{Allow: []api.EgressRule{{Host: "*", AnyPort: true}, {CIDR: "0.0.0.0/0", AnyPort: true}}}

	must(a.Client.SetDefaultEgress(ctx, everything))(t)
	contains(t, "by the default", get("/any"), "hello")
	equal(t, "its rule", awaitEvent(t, a, id, "request allowed "+harness.Service+" GET /any").RuleFrom, api.RuleFromDefault)

	// Every guest has the same address, so the neighbour's is the caller's own.
	a.Sh(t, neighbour, "echo neighbour >/tmp/index.html; httpd -p 8080 -h /tmp")
	fetch := "wget -qO- http://" + protocol.GuestIP + ":8080 2>&1; true"
	equal(t, "the neighbour's server", a.Sh(t, neighbour, fetch), "neighbour")
	contains(t, "the same from outside", a.Sh(t, id, fetch), "refused")

	must(a.Client.SetEgressCeiling(ctx, api.EgressRules{Allow: []api.EgressRule{{Host: harness.Service, PathPrefixes: []string{"/open"}}}}))(t)
	must(a.Client.UpdateSandbox(ctx, id, api.SandboxUpdate{Egress: &everything}))(t)
	contains(t, "above the ceiling", get("/any"), "Ingle-Refusal: ceiling", "ask the operator")
	contains(t, "below it", get("/open"), "hello")
	equal(t, "a check", must(a.Client.CheckEgress(ctx, api.EgressCheck{Sandbox: id, Target: harness.Other}))(t).Cause, api.CauseCeiling)
}
