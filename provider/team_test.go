package provider_test

import (
	"maps"
	"net/http"
	"sync/atomic"
	"testing"

	"github.com/ingle-sh/ingle/appliance/api"
	"github.com/ingle-sh/ingle/appliance/client"
)

const (
	otherID     = "00000000-0000-4000-8000-000000000004"
	principalID = "00000000-0000-4000-8000-000000000005"
)

var notFound = &api.Error{Code: api.CodeNotFound, Message: "not found", InstallationID: home}

func with(config, more attrs) attrs {
	config = maps.Clone(config)
	maps.Copy(config, more)
	return config
}

// callers answers by the team that a request names. Any other is not found.
func callers(t *testing.T, byTeam map[string]any) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		if answer, ok := byTeam[r.Header.Get(api.HeaderTeam)]; ok {
			reply(t, w, answer)
		} else {
			reply(t, w, notFound)
		}
	}
}

func (o outcome) isGone() {
	o.t.Helper()
	if !o.says().value.IsNull() {
		o.t.Errorf("it stayed in the state: %s", o.value)
	}
}

func (o outcome) replaces(want bool) outcome {
	o.t.Helper()
	if o.replace != want {
		o.t.Errorf("the plan replaces it: %t, want %t", o.replace, want)
	}
	return o
}

func TestOnlyItsOwnTeamDeclaresAResourceGone(t *testing.T) {
	state := createdPolicy(t)
	stranger := api.Caller{Name: "eve", Role: api.RoleOperator, TeamID: otherID, TeamName: "search"}
	seenBy := func(team any, byTeam map[string]any) *driver {
		return connectWith(t, attrs{"team": team, "endpoint": fakeAppliance(t, routes{"/": notFound, "GET /v1/caller": callers(t, byTeam)})})
	}
	for want, d := range map[string]*driver{
		"acts as eve in team search": seenBy(nil, map[string]any{"": stranger, teamID: &api.Error{Code: api.CodeForbidden}}),
		"belongs to team " + teamID:  seenBy(nil, map[string]any{"": stranger, teamID: admin}),
		`is set to team "mistyped"`:  seenBy("mistyped", map[string]any{teamID: admin}),
	} {
		d.read(state).says(want).has("id", objectID)
		d.destroy(state).says(want).has("id", objectID)
	}
	seenBy("payments", map[string]any{"payments": admin}).read(state).isGone()
	deleted := seenBy("payments", nil)
	deleted.read(state).isGone()
	deleted.create(policyKind, policyConfig).says(`cannot act in team "payments"`)
}

func TestOnlyACallerWhoWouldSeeAnObjectDeclaresItGone(t *testing.T) {
	as := func(role api.Role, principal string, answer any) *driver {
		return connect(t, fakeAppliance(t, routes{"/": answer, "GET /v1/caller": api.Caller{Name: principal, PrincipalID: principal, Role: role, TeamID: teamID}}))
	}
	secret := api.Secret{ID: objectID, SecretSpec: api.SecretSpec{Name: "s", Preset: "github"}, Revision: 1}
	hers := as(api.RoleSandboxUser, "ada", secret).create("ingle_secret", attrs{"name": "s", "preset": "github", "value_wo": "v"}).says()
	as(api.RoleSandboxUser, "ada", notFound).read(hers).isGone()
	as(api.RoleReadOnly, "bob", notFound).read(hers).isGone()
	as(api.RoleSandboxUser, "bob", notFound).read(hers).says("bob is a sandbox user").has("id", objectID)
	as(api.RoleSandboxUser, "bob", notFound).destroy(hers).says("bob is a sandbox user").has("id", objectID)
	as(api.RoleSandboxUser, "bob", notFound).read(createdPolicy(t)).isGone()

	byHerAdminKey := as(api.RoleTeamAdmin, "ada", secret).read(hers).says()
	as(api.RoleSandboxUser, "ada", notFound).read(byHerAdminKey).says("ada is a sandbox user")

	team := as(api.RoleOperator, "op", api.Team{ID: objectID}).create("ingle_team", attrs{"name": "t"}).says()
	as(api.RoleTeamAdmin, "ada", notFound).read(team).says("only an operator sees every team")
	as(api.RoleOperator, "op", notFound).read(team).isGone()
}

func TestWhichReferencesReplace(t *testing.T) {
	search := api.Caller{TeamID: otherID, TeamName: "search"}
	endpoint := fakeAppliance(t, routes{
		"GET /v1/caller":         callers(t, map[string]any{"": search, "search": search, "payments": admin, teamID: admin}),
		"POST /v1/grants":        api.Grant{ID: objectID, PrincipalID: principalID, ObjectID: templateID},
		"GET /v1/principals/ada": api.Principal{ID: principalID},
		"GET /v1/principals/bob": api.Principal{ID: otherID},
		"GET /v1/secrets/other":  api.Secret{ID: otherID},
		"/":                      notFound,
	})
	config := attrs{"team": "payments", "principal": "ada", "secret": "github"}
	d := connect(t, endpoint)
	state := d.create("ingle_grant", config).says().has("team_id", teamID)
	for _, same := range []attrs{{}, {"team": teamID}, {"principal": principalID}, {"secret": templateID}} {
		d.plan(state, with(config, same)).says().replaces(false)
	}
	for _, other := range []attrs{{"team": "search"}, {"principal": "bob"}, {"secret": "other"}, {"secret": unknown}, {"secret": nil, "sandbox": "github"}} {
		d.plan(state, with(config, other)).says().replaces(true)
	}
	d.plan(state, with(config, attrs{"team": "mistyped"})).says(`there is no team "mistyped"`)
	d.plan(state, with(config, attrs{"principal": "mistyped"})).says(`there is no principal "mistyped"`)
	d.plan(state, with(config, attrs{"team": nil})).says("is unset, which means the provider's team, search")
	d.plan(state, with(config, attrs{"principal": unknown})).says("not known until apply").replaces(false)

	d.plan(d.absent("ingle_principal"), attrs{"team": "search", "name": "ada"}).says()
	d.plan(state, config).says().replaces(false)
	d.plan(d.absent("ingle_principal"), attrs{"team": "payments", "name": "ada"}).says()
	d.plan(state, config).says().replaces(true).has("principal_id", unknown)
	d.plan(state, with(config, attrs{"principal": unknown})).says().replaces(true)
}

func TestOwner(t *testing.T) {
	ownedBy := func(owner string) *driver {
		return connect(t, fakeAppliance(t, routes{"/": api.Secret{
			ID: objectID, SecretSpec: api.SecretSpec{Name: "s", Preset: "github", Owner: owner}, Ownership: api.Ownership{OwnerID: owner + "-id"},
		}}))
	}
	unset := attrs{"name": "s", "preset": "github", "value_wo": "v"}
	ada, bob := with(unset, attrs{"owner": "ada"}), with(unset, attrs{"owner": "bob"})
	state, d := ownedBy("ada").create("ingle_secret", ada).says().has("owner_id", "ada-id"), ownedBy("bob")
	d.plan(state, with(ada, attrs{"name": "renamed"})).says().has("owner_id", "ada-id")
	d.apply(state, d.plan(state, bob).says().has("owner_id", unknown), bob).says().has("owner_id", "bob-id")
	d.read(state).says().has("owner", "bob")

	unmanaged := d.apply(state, d.plan(state, unset).says(), unset).says().has("owner_id", "ada-id")
	d.read(unmanaged).says().has("owner", nil).has("owner_id", "bob-id")
}

func TestAQuotaIsWaitedForOnlyWhileItsExcessIsTemporary(t *testing.T) {
	var requests atomic.Int32
	d := connect(t, fakeAppliance(t, routes{"POST /": http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		reply(t, w, &api.Error{Code: api.CodeQuotaExceeded, Message: "over its quota", Temporary: requests.Add(1) == 1})
	})}))
	d.create("ingle_snapshot", attrs{"name": "s", "sandbox": "s"}).says("over its quota")
	if n := requests.Load(); n != 2 {
		t.Errorf("sent %d requests, want 2", n)
	}
}

func TestAnOIDCTokenGoesOnlyToTheRightInstallation(t *testing.T) {
	d := newDriver(t)
	d.configure(attrs{"oidc_trust": "a/b", "oidc_token": "token", "ca_file": "", "installation_id": "other", "endpoint": fakeAppliance(t, routes{
		"POST /": http.HandlerFunc(func(http.ResponseWriter, *http.Request) { t.Error("the provider signed in") }),
	})}, nil)
	d.create(policyKind, policyConfig).says("installation_id is other")
}

func TestAnArgumentHidesTheVariablesOfItsAlternatives(t *testing.T) {
	t.Setenv(client.EnvEndpoint, untouchable(t))
	t.Setenv(client.EnvCAFile, "")
	for _, name := range []string{client.EnvAPIKey, client.EnvOIDCTrust, client.EnvOIDCToken} {
		t.Setenv(name, "set")
	}
	configured := func(config attrs) outcome {
		return outcome{t: t, diags: newDriver(t).configure(config, nil).Diagnostics}
	}
	configured(attrs{}).says("both an API key")
	configured(attrs{"api_key": "key", "oidc_trust": "a/b"}).says("both an API key")
	configured(attrs{"api_key": "key"}).says()
	configured(attrs{"oidc_trust": "a/b"}).says()
	configured(attrs{"oidc_token_file": "token"}).says()
}

// A data source that depends on every team, or on every principal, is unknown whenever one is added.
func TestAnUnknownReferenceEndsAPrincipalOrAKeyOnlyWithItsObject(t *testing.T) {
	endpoint := fakeAppliance(t, routes{
		"POST /v1/teams": api.Team{ID: teamID}, "POST /v1/principals": api.Principal{ID: principalID}, "/": heldKey,
	})
	const kept, teamKind, principalKind = "not known until apply", "ingle_team", "ingle_principal"
	payments, ada := attrs{"name": "payments"}, attrs{"name": "ada"}
	adaInUnknown, keyOfUnknown := with(ada, attrs{"team": unknown}), with(hiddenKey, attrs{"principal": unknown, "key_wo": string(newKey)})
	d := connect(t, endpoint)
	team, principal, key := d.create(teamKind, payments).says(), d.create(principalKind, ada).says(), d.create(keyKind, hiddenKey).says()

	d = connect(t, endpoint)
	d.plan(team, payments).says()
	d.plan(d.absent(teamKind), attrs{"name": "search"}).says()
	d.plan(d.absent(principalKind), attrs{"name": "bob"}).says()
	d.plan(principal, adaInUnknown).replaces(false).says(kept)
	d.plan(key, keyOfUnknown).replaces(false).says(kept)
	d.plan(key, with(keyOfUnknown, attrs{"key_wo_version": 2})).replaces(true)

	// As under -replace.
	d.plan(d.absent(teamKind), payments).says()
	d.plan(principal, adaInUnknown).replaces(true).says("A principal is replaced")

	d = connect(t, endpoint)
	renamed := attrs{"name": "ada@example.com"}
	d.plan(principal, renamed).says("A principal is replaced")
	d.plan(d.absent(principalKind), renamed).says()
	d.plan(key, keyOfUnknown).replaces(true).says("replaced at the same version")
}
