package e2e

import (
	"cmp"
	"context"
	"crypto/sha256"
	"encoding/json"
	"fmt"
	"io"
	"maps"
	"net/http"
	"os"
	"strings"
	"testing"

	"github.com/ingle-sh/ingle/appliance/api"
	"github.com/ingle-sh/ingle/appliance/test/harness"
)

// object is what the appliance answers, as far as these tests read it.
type object struct{ ID, Name, Key, Token string }

// objects are one party's, by the name of their collection.
type objects map[string]object

const absentID = "00000000-0000-4000-8000-000000000000"

var absentArchive = strings.Repeat("0", 64)

// absent returns an object of a kind that nobody has.
func absent(kind string) object {
	if kind == "archives" {
		return object{ID: absentArchive}
	}
	return object{ID: absentID, Name: "nobody-has-this"}
}

// fill replaces each ${KIND} with an ID, and says whether it had them all.
func (o objects) fill(text string) (filled string, ok bool) {
	ok = true
	return os.Expand(text, func(kind string) string {
		ok = ok && o[kind].ID != ""
		return o[kind].ID
	}), ok
}

// caller is a credential, and what the test knows that it should be worth.
type caller struct {
	name, key string
	// role is empty for a credential that must not be accepted.
	role api.Role
	// team is sent as Ingle-Team, and is one that it cannot act in.
	team                     string
	isToken, isSession       bool
	outsider, owner, grantee bool
	// own are the objects that its requests use, and hidden those that it must never be shown.
	own    objects
	hidden []object
}

// world is two teams. The paths of requests name the objects of home: one of each kind in the
// default team, owned by one sandbox user. next is home with another's in their place.
type world struct {
	*harness.Appliance
	// top is the test whose end removes what is made.
	top *testing.T
	ops []operation
	// host is the ID of the one that all parties share.
	host             string
	home, next, away objects
	callers          []caller

	operator, admin, reader, owner, grantee, neighbour, token, session, rival caller
}

// outcome is a reply with its error, if it has one.
type outcome struct {
	reply
	api.Error
}

func (a outcome) String() string {
	return fmt.Sprintf("%d %.300s", a.status, strings.TrimSpace(string(a.body)))
}

// send makes a request of the API, with the caller's own objects where it leaves them open.
func (w *world) send(t *testing.T, c caller, p probe) outcome {
	t.Helper()
	if c.key != "" {
		p = p.with("Authorization", "Bearer "+c.key)
	}
	if c.team != "" {
		p = p.with(api.HeaderTeam, c.team)
	}
	return w.exchange(t, harness.Conforming(http.DefaultTransport), c.own, p)
}

func (w *world) exchange(t *testing.T, transport http.RoundTripper, own objects, p probe) (got outcome) {
	t.Helper()
	target, _ := own.fill(p.at("hosts", w.host).target())
	body, _ := own.fill(p.body)
	// Not the test's context, which ends before its cleanup.
	ctx, cancel := context.WithTimeout(context.Background(), harness.Patience)
	defer cancel()
	req := harness.Must(http.NewRequestWithContext(ctx, p.method, w.Endpoint+target, strings.NewReader(body)))(t)
	for i := 0; i < len(p.headers); i += 2 {
		req.Header.Set(p.headers[i], p.headers[i+1])
	}
	resp, err := transport.RoundTrip(req)
	harness.Check(t, err)
	defer resp.Body.Close()
	if got.status = resp.StatusCode; got.status != http.StatusSwitchingProtocols {
		got.body = harness.Must(io.ReadAll(resp.Body))(t)
	}
	if got.status >= http.StatusBadRequest {
		harness.Check(t, json.Unmarshal(got.body, &api.ErrorBody{Error: &got.Error}))
	}
	return got
}

// do makes a request, written as "METHOD PATH", that must succeed.
func (w *world) do(c caller, route, body string, args ...any) (made object) {
	w.top.Helper()
	method, path, _ := strings.Cut(route, " ")
	got := w.send(w.top, c, probe{method: method, path: "/v1/" + path, body: fmt.Sprintf(body, args...)})
	if got.status >= http.StatusBadRequest {
		w.top.Fatalf("%s by %s: %s", route, c.name, got)
	}
	if got.status != http.StatusNoContent {
		made = decode[object](w.top, got.reply)
	}
	return made
}

// create makes an object that is removed at the end.
func (w *world) create(c caller, kind, body string, args ...any) object {
	w.top.Helper()
	made := w.do(c, "POST "+kind, body, args...)
	w.removeLater(c, kind, made.ID)
	return made
}

func (w *world) removeLater(c caller, kind, id string) {
	kind, _, _ = strings.Cut(kind, "?")
	remover := caller{key: w.APIKey, team: cmp.Or(c.team, c.own["teams"].ID)}
	w.top.Cleanup(func() {
		if got := w.send(w.top, remover, probe{method: "DELETE", path: "/v1/" + kind + "/" + id}); got.status != 204 && got.status != 404 {
			w.top.Errorf("remove %s of %s: %s", id, kind, got)
		}
	})
}

// hire has boss make a principal and its key, which it returns.
func (w *world) hire(boss caller, name string, role api.Role, own objects) (c caller, principal, key object) {
	principal = w.create(boss, "principals", `{"name":"roles-%s"}`, name)
	key = w.create(boss, "api-keys", `{"name":"roles-key-of-%s","principal":%q,"role":%q}`, name, principal.ID, role)
	return caller{name: name, key: key.Key, role: role, own: own}, principal, key
}

// furnish gives a team one of each of the objects that need no VM and have no owner.
func (w *world) furnish(admin caller, prefix string) {
	o := admin.own
	// It is no archive, so the template's build fails at once.
	o["upload"] = object{ID: prefix + " content"}
	o["archives"] = object{ID: fmt.Sprintf("%x", sha256.Sum256([]byte(o["upload"].ID)))}
	w.do(admin, "PUT archives/${archives}", "${upload}")
	o["templates"] = w.create(admin, "templates?wait=60", `{"name":"%s-template","from_archive":"a.tar","archive_sha256":"${archives}"}`, prefix)
	o["egress-policies"] = w.create(admin, "egress-policies", `{"name":"%s-policy"}`, prefix)
	o["oidc-trusts"] = w.create(admin, "oidc-trusts", `{"name":"%s-trust","principal":"${principals}","role":"read_only",%s}`, prefix, anIssuer)
}

// settle gives a sandbox user a secret, and a sandbox that is still starting.
func (w *world) settle(c caller) {
	c.own["secrets"] = w.create(c, "secrets", `{"name":"roles-secret-of-%s","preset":"github","value":"v"}`, c.name)
	c.own["sandboxes"] = w.create(c, "sandboxes", `{"name":"roles-sandbox-of-%s","template":"${bootable}"}`, c.name)
}

func newWorld(t *testing.T) *world {
	a := harness.Shared(t)
	w := &world{Appliance: a, top: t, ops: guardedOperations(t), away: objects{"bootable": {ID: "base"}}}
	w.home = objects{"bootable": {ID: a.Tiny(t)}}
	w.operator = caller{name: "an operator", key: a.APIKey, role: api.RoleOperator, own: w.home}
	w.home["teams"] = w.do(w.operator, "GET teams/"+api.DefaultTeam, "")
	w.host = decode[api.Page[api.Host]](t, w.send(t, w.operator, probe{method: "GET", path: "/v1/hosts"}).reply).Items[0].ID
	w.admin, _, _ = w.hire(w.operator, "admin", api.RoleTeamAdmin, w.home)
	w.reader, w.home["colleague"], _ = w.hire(w.admin, "reader", api.RoleReadOnly, w.home)
	w.owner, w.home["principals"], _ = w.hire(w.admin, "owner", api.RoleSandboxUser, w.home)
	w.owner.owner = true
	w.home["api-keys"] = w.create(w.admin, "api-keys", `{"name":"roles-spare-key","principal":"${principals}","role":"sandbox_user"}`)
	w.furnish(w.admin, "roles-home")

	w.next = maps.Clone(w.home)
	w.neighbour, w.next["principals"], w.next["api-keys"] = w.hire(w.admin, "neighbour", api.RoleSandboxUser, w.next)
	w.settle(w.owner)
	w.settle(w.neighbour)
	w.addRival()
	w.fillSandboxes()
	w.addCallers()
	return w
}

func (w *world) addRival() {
	w.away["teams"] = w.create(w.operator, "teams", `{"name":"roles-away-team"}`)
	visitor := caller{name: w.operator.name, key: w.APIKey, team: w.away["teams"].ID}
	w.rival, w.away["principals"], w.away["api-keys"] = w.hire(visitor, "rival", api.RoleTeamAdmin, w.away)
	w.rival.outsider = true
	w.furnish(w.rival, "roles-away")
	w.away["colleague"] = w.create(w.rival, "principals", `{"name":"roles-away-colleague"}`)
	w.away["secrets"] = w.create(w.rival, "secrets", `{"name":"roles-away-secret","preset":"github","value":"v"}`)
	w.away["grants"] = w.create(w.rival, "grants", `{"principal":"${principals}","secret":%q}`,
		w.create(visitor, "secrets", `{"name":"roles-away-granted","preset":"github","value":"v"}`).ID)
}

// fillSandboxes gives the owner's all that its routes name, and pauses both.
func (w *world) fillSandboxes() {
	const sandbox = "sandboxes/${sandboxes}"
	for _, c := range []caller{w.neighbour, w.owner} {
		harness.Must(w.Client.WaitSandbox(w.top.Context(), c.own["sandboxes"].ID, nil))(w.top)
	}
	w.Sh(w.top, w.home["sandboxes"].ID, `mkdir /tmp/dir; touch /tmp/dir/file; httpd -p 80`)
	w.do(w.owner, "POST "+sandbox+"/commands", `{"id":"job","args":["cat"],"terminal":{"columns":80,"rows":24}}`)
	w.home["ungranted"] = w.create(w.owner, "secrets", `{"name":"roles-ungranted","preset":"github","value":"v"}`)
	w.do(w.owner, "PUT "+sandbox+"/secrets/BOUND", `{"secret":"${ungranted}"}`)
	w.do(w.owner, "PUT "+sandbox+"/previews/80", `{}`)
	w.home["preview-tokens"] = w.do(w.owner, "POST "+sandbox+"/previews/80/tokens", `{}`)
	w.home["tokens"] = w.do(w.owner, "POST "+sandbox+"/tokens", `{}`)
	for _, c := range []caller{w.neighbour, w.owner} {
		w.do(c, "POST "+sandbox+"/pause", "")
		w.PutAway(w.top, c.own["sandboxes"].ID)
	}
	w.home["snapshots"] = w.create(w.owner, "snapshots", `{"name":"roles-snapshot-of-owner","sandbox":"${sandboxes}"}`)
}

func (w *world) addCallers() {
	var granted object
	w.grantee, granted, _ = w.hire(w.admin, "grantee", api.RoleSandboxUser, w.home)
	w.grantee.grantee = true
	for field, kind := range map[string]string{"snapshot": "snapshots", "secret": "secrets"} {
		w.create(w.owner, "grants", `{"principal":%q,%q:"${%s}"}`, granted.ID, field, kind)
	}
	w.home["grants"] = w.create(w.owner, "grants", `{"principal":%q,"sandbox":"${sandboxes}"}`, granted.ID)

	some := func(o objects, kinds string) (found []object) {
		for kind := range strings.FieldsSeq(kinds) {
			found = append(found, o[kind])
		}
		return found
	}
	const unowned, owned = "principals templates egress-policies oidc-trusts archives ", "sandboxes snapshots secrets api-keys grants ungranted "
	away, next := some(w.away, unowned+owned+"teams"), some(w.next, owned)
	w.admin.hidden, w.reader.hidden = away, away
	w.owner.hidden = append(next, away...)
	w.grantee.hidden = append(some(w.home, "api-keys"), w.owner.hidden...)
	w.neighbour.hidden = append(some(w.home, owned), away...)
	w.rival.hidden = append(append(some(w.home, unowned+owned), next...), object{ID: w.home["teams"].ID})

	sessionOf := func(c caller) caller {
		c.name, c.key, c.isSession = "a session of "+c.name, w.do(c, "POST sessions", `{}`).Token, true
		return c
	}
	tokenOf := func(c caller) caller {
		c.name, c.key, c.isToken = "a token of "+c.name, w.do(c, "POST sandboxes/${sandboxes}/tokens", `{}`).Token, true
		return c
	}
	w.session, w.token = sessionOf(w.owner), tokenOf(w.owner)
	// A token is worth no more for having been made by an operator.
	elsewhere := tokenOf(caller{name: "an operator for another sandbox", key: w.APIKey, role: api.RoleOperator, own: w.next, hidden: w.neighbour.hidden})
	intruder, lost := w.rival, w.operator
	intruder.name, intruder.team = "rival, naming the team", api.DefaultTeam
	lost.name, lost.team = "an operator, naming no team", absent("teams").Name

	expired := w.create(w.admin, "api-keys", `{"principal":"${principals}","role":"team_admin","expires_at":"2020-01-01T00:00:00Z"}`)
	revoked, _, key := w.hire(w.admin, "revoked", api.RoleTeamAdmin, w.home)
	disabled, principal, _ := w.hire(w.admin, "disabled", api.RoleTeamAdmin, w.home)
	ended := []caller{
		{name: "no key"}, {name: "a made-up key", key: string(api.NewKey())}, {name: "an expired key", key: expired.Key},
		revoked, sessionOf(revoked), disabled, tokenOf(disabled),
	}
	w.do(w.admin, "DELETE api-keys/"+key.ID, "")
	w.do(w.admin, "PATCH principals/"+principal.ID, `{"disabled":true}`)
	w.callers = []caller{w.operator, w.admin, w.reader, w.owner, w.grantee, w.neighbour, w.session, sessionOf(w.reader), w.token, elsewhere, w.rival, intruder, lost}
	for _, c := range ended {
		w.callers = append(w.callers, caller{name: c.name, key: c.key, own: w.home, hidden: append(away, w.rival.hidden...)})
	}
}
