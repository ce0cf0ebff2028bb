package e2e

import (
	"bytes"
	"cmp"
	"context"
	"crypto/rand"
	"fmt"
	"net/http"
	"slices"
	"strings"
	"testing"

	"github.com/ingle-sh/ingle/appliance/api"
	"github.com/ingle-sh/ingle/appliance/test/harness"
)

// TestRolesHoldOnEveryRoute holds the appliance to the x-ingle rules of the OpenAPI document.
func TestRolesHoldOnEveryRoute(t *testing.T) {
	w := newWorld(t)
	before := w.state(t)
	// It is first because a team's trail holds the names that its members have tried.
	t.Run("allowed callers pass the guard", w.allowedCallers)
	t.Run("all others are refused", w.refusedCallers)
	t.Run("references", w.foreignReferences)
	t.Run("finer rules", w.finerRules)
	t.Run("MCP and Superserve", w.otherProtocols)
	for route, now := range w.state(t) {
		harness.Equal(t, "after all refusals, "+route, now, before[route])
	}
	harness.Equal(t, "state", stateOf(t, w.Appliance, w.home["sandboxes"].ID), api.SandboxPaused)
	w.do(caller{name: "the token that others tried to revoke", key: w.home["tokens"].Token}, "GET caller", "")
	trail := w.send(t, w.admin, probe{method: "GET", path: "/v1/audit/stream"})
	harness.Contains(t, "the trail", string(trail.body), `"actor":"roles-neighbour"`)
	caller{name: w.admin.name, hidden: []object{w.away["principals"], w.away["api-keys"]}}.sawNothing(t, "the trail of the refusals", trail, "")
	t.Run("the least caller succeeds", w.leastCallers)
}

// refusal returns the error that the document promises a caller who names one of home's objects, or "".
func (c caller) refusal(op operation) api.Code {
	switch {
	case c.role == "":
		return api.CodeUnauthorized
	case c.team != "" && c.role == api.RoleOperator:
		return api.CodeNotFound
	case c.team != "", !op.takes(c.role), c.isSession && op.OperationID == "createSession":
		return api.CodeForbidden
	case c.isToken && (op.Extensions["x-ingle-token"] != true || c.blindTo(op)):
		return api.CodeForbidden
	case c.blindTo(op) && op.OperationID != "putArchive": // which makes the team a copy of its own
		return api.CodeNotFound
	case c.grantee && op.Extensions["x-ingle-access"] == "owner":
		return api.CodeForbidden
	}
	return ""
}

// blindTo is true if it must not learn whether the object in the path exists.
func (c caller) blindTo(op operation) bool {
	return op.kind != "" && (c.role == "" || c.outsider ||
		!c.owner && (c.isToken || c.role == api.RoleSandboxUser) &&
			(op.kind == "api-keys" || !c.grantee && (op.kind == "grants" || op.Extensions["x-ingle-access"] != nil)))
}

// request returns an operation's sample, for a caller that may make it.
func (c caller) request(t *testing.T, op operation) probe {
	p := op.sample(t)
	if slices.Contains(op.Tags, "audit") && (c.isToken || c.role == api.RoleSandboxUser) {
		return p.naming(t, "sandbox", c.own["sandboxes"].ID)
	}
	return p
}

// sawNothing fails if an answer shows one of the caller's hidden objects, beyond what it sent.
func (c caller) sawNothing(t *testing.T, what string, got outcome, sent string) {
	t.Helper()
	for _, o := range c.hidden {
		for _, canary := range []string{o.ID, o.Name} {
			if at := bytes.Index(got.body, []byte(canary)); canary != "" && canary != sent && at >= 0 {
				t.Errorf("%s by %s shows %s of %q: %s", what, c.name, canary, o.Name, got.body[max(0, at-120):at+len(canary)])
			}
		}
	}
}

// state returns all that an operator can read of both teams, but for logs and meters.
func (w *world) state(t *testing.T) map[string]string {
	all := map[string]string{}
	for _, op := range w.ops {
		if !op.harmless() || slices.Contains(op.Tags, "audit") || slices.Contains(op.Tags, "hosts") || op.OperationID == "getUsage" {
			continue
		}
		for _, own := range []objects{w.home, w.away} {
			p, team := op.sample(t), own["teams"]
			if _, ok := own.fill(p.path); ok {
				all[op.path+" in "+team.Name] = string(w.send(t, caller{key: w.APIKey, team: team.ID, own: own}, p).body)
			}
		}
	}
	return all
}

// allowedCallers makes each harmless call. Any other gets a parameter that is refused after the guard.
func (w *world) allowedCallers(t *testing.T) {
	for _, op := range w.ops {
		for _, c := range w.callers {
			if c.refusal(op) != "" {
				continue
			}
			p := c.request(t, op)
			if !op.harmless() {
				p.query.Set("spoiled", "true")
			}
			got := w.send(t, c, p)
			if op.harmless() && !op.succeedsWith(got.status) || !op.harmless() && (got.Code != api.CodeInvalid || got.Field != "spoiled") {
				t.Errorf("%s by %s did not pass the guard: %s", op.OperationID, c.name, got)
			}
			c.sawNothing(t, op.OperationID, got, "")
		}
	}
}

func (w *world) refusedCallers(t *testing.T) {
	for _, op := range w.ops {
		p := op.sample(t)
		for _, c := range w.callers {
			want := c.refusal(op)
			if want == "" {
				continue
			}
			kind := op.kind
			c.own = w.home
			ask := func(ref string) outcome { return w.send(t, c, p.at(op.kind, ref)) }
			if c.outsider && c.team != "" {
				kind, ask = "teams", func(ref string) outcome {
					c := c
					c.team = ref
					return w.send(t, c, p.at(op.kind, w.home[op.kind].ID))
				}
			}
			var got outcome
			if kind != op.kind || c.role != "" && c.blindTo(op) {
				got = c.cannotTell(t, op.OperationID, kind, w.home[kind], ask)
			} else {
				got = ask(w.home[kind].ID)
				c.sawNothing(t, op.OperationID, got, w.home[kind].ID)
			}
			if got.Code != want || got.status != want.Status() {
				t.Errorf("%s by %s: got %s, want %s", op.OperationID, c.name, got, want)
			}
		}
	}
}

// cannotTell fails unless an object's name and ID are each answered like one that nothing has.
// It returns the answer to the ID.
func (c caller) cannotTell(t *testing.T, what, kind string, o object, ask func(ref string) outcome) (got outcome) {
	t.Helper()
	for _, pair := range [][2]string{{o.Name, absent(kind).Name}, {o.ID, absent(kind).ID}} {
		if pair[0] == "" {
			continue
		}
		want := ask(pair[1])
		got = ask(pair[0])
		if got.status != want.status || !bytes.Equal(got.body, bytes.ReplaceAll(want.body, []byte(pair[1]), []byte(pair[0]))) {
			t.Errorf("%s by %s tells that %s exists:\n%s\n%s", what, c.name, pair[0], got, want)
		}
		c.sawNothing(t, what, got, pair[0])
	}
	return got
}

var needAFleetOrABucket = []string{"drainHost", "removeHost", "collectBucket"}

// leastCallers makes each other call in earnest, which shows that what others were refused was sound.
func (w *world) leastCallers(t *testing.T) {
	ctx := context.Background()
	rules, ceiling := harness.Must(w.Client.GetDefaultEgress(ctx))(t), harness.Must(w.Client.GetEgressCeiling(ctx))(t)
	defer func() {
		harness.Must(w.Client.SetEgressCeiling(ctx, ceiling.EgressRules))(t)
		harness.Must(w.Client.SetDefaultEgress(ctx, *rules))(t)
	}()
	spare := w.create(w.operator, "teams", `{"name":"roles-spare"}`)
	// Restarting and pausing take long, and have no input that could be unsound.
	ops := slices.DeleteFunc(slices.Clone(w.ops), func(op operation) bool {
		return op.harmless() || op.OperationID == "restartSandbox" || op.OperationID == "pauseSandbox"
	})
	slices.SortStableFunc(ops, func(a, b operation) int { return cmp.Compare(a.turn(), b.turn()) })
	for _, op := range ops {
		callers := []caller{w.token, w.reader, w.grantee, w.owner, w.admin, w.operator}
		c := callers[slices.IndexFunc(callers, func(c caller) bool { return c.refusal(op) == "" })]
		if special, ok := map[string]caller{"createGrant": w.owner, "endSession": w.session}[op.OperationID]; ok {
			c = special
		}
		p := c.request(t, op).at("teams", spare.ID)
		creates := op.params.GetByInAndName("header", api.HeaderIdempotencyKey) != nil
		if creates {
			p = p.with(api.HeaderIdempotencyKey, rand.Text())
			p.body, _ = c.own.fill(p.body)
		}
		if got := w.send(t, c, p); slices.Contains(needAFleetOrABucket, op.OperationID) {
			harness.Equal(t, op.OperationID+" on a single host", got.Code, api.CodeConflict)
		} else if !op.succeedsWith(got.status) {
			t.Errorf("%s by %s: %s", op.OperationID, c.name, got)
		} else if creates {
			w.replay(t, op, c, p, decode[object](t, got.reply))
		}
	}
}

// turn puts an operation after those that need what it ends.
func (op operation) turn() int {
	last := []string{
		"rollBackSandbox", "deleteSnapshot", "deleteSecret", "deleteGrant", "deleteSandbox", "deleteAPIKey", "deleteOIDCTrust", "deletePrincipal",
	}
	if i := slices.Index(last, op.OperationID); i >= 0 {
		return 100 + i
	}
	if op.method == http.MethodDelete {
		return 50 - strings.Count(op.path, "/")
	}
	return 0
}

// replay repeats a create with its Idempotency-Key, which must give its object to its maker alone.
func (w *world) replay(t *testing.T, op operation, maker caller, p probe, made object) {
	kind := strings.TrimPrefix(op.path, "/v1/")
	w.removeLater(maker, kind, made.ID)
	harness.Equal(t, op.OperationID+", repeated", decode[object](t, w.send(t, maker, p).reply).ID, made.ID)
	for _, c := range []caller{w.neighbour, w.rival} {
		got := w.send(t, c, p)
		if bytes.Contains(got.body, []byte(made.ID)) || got.Field == api.HeaderIdempotencyKey {
			t.Errorf("%s by %s found the Idempotency-Key of %s: %s", op.OperationID, c.name, maker.name, got)
		} else if got.status == http.StatusCreated {
			w.removeLater(c, kind, decode[object](t, got.reply).ID)
		}
	}
}

// otherProtocols checks that MCP and Superserve's routes give no caller more than the API does.
func (w *world) otherProtocols(t *testing.T) {
	tool := func(name, arguments string) probe {
		return probe{method: "POST", path: "/mcp", body: fmt.Sprintf(`{"jsonrpc":"2.0","id":1,"method":"tools/call","params":{"name":%q,"arguments":{%s}}}`, name, arguments)}
	}
	const sandbox = `"sandbox":"${sandboxes}"`
	for id, probes := range map[string][]probe{
		"listSandboxes":  {tool("list_sandboxes", ""), {method: "GET", path: "/sandboxes"}},
		"listSecrets":    {tool("list_secrets", ""), {method: "GET", path: "/secrets"}},
		"getSandbox":     {tool("get_sandbox", sandbox), {method: "GET", path: "/sandboxes/${sandboxes}"}},
		"deleteSandbox":  {tool("delete_sandbox", sandbox), {method: "DELETE", path: "/sandboxes/${sandboxes}"}},
		"resumeSandbox":  {tool("resume_sandbox", sandbox), {method: "POST", path: "/sandboxes/${sandboxes}/activate"}},
		"exec":           {tool("run_command", sandbox+`,"command":"true"`), {method: "POST", path: "/exec", body: `{"command":"true"}`}},
		"updateSecret":   {{method: "PATCH", path: "/secrets/${secrets}", body: `{"value":"changed"}`}},
		"deleteSnapshot": {{method: "DELETE", path: "/snapshots/${snapshots}"}},
	} {
		op := w.ops[slices.IndexFunc(w.ops, func(op operation) bool { return op.OperationID == id })]
		for _, c := range w.callers {
			want := c.refusal(op)
			for _, p := range probes {
				// A token has tools of its own, which name no sandbox.
				if c.team != "" || want == "" && !op.harmless() || c.isToken && p.path == "/mcp" {
					continue
				}
				got := w.exchange(t, http.DefaultTransport, w.home, p.with(
					"Authorization", "Bearer "+c.key, "X-API-Key", c.key, "X-Access-Token", c.key, "X-Superserve-Sandbox-Id", w.home["sandboxes"].ID,
					"Content-Type", "application/json", "Accept", "application/json, text/event-stream"))
				what, status := id+" through "+p.path, http.StatusOK
				inResult := want != "" && want != api.CodeUnauthorized && p.path == "/mcp"
				if want != "" && !inResult {
					status = want.Status()
				}
				if got.status != status || bytes.Contains(got.body, []byte(`"isError":true`)) != inResult {
					t.Errorf("%s by %s: got %s, want %q", what, c.name, got, want)
				}
				c.sawNothing(t, what, got, w.home[op.kind].ID)
			}
		}
	}
}
