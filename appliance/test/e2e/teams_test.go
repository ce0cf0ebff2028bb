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
	"time"

	"github.com/ingle-sh/ingle/appliance/api"
	"github.com/ingle-sh/ingle/appliance/client"
	"github.com/ingle-sh/ingle/appliance/test/harness"
)

func signsIn(t *testing.T, c *client.Client) error { return errOf(c.Caller(t.Context())) }

func TestKeysExpireAndAreRevokedWithTheirSessions(t *testing.T) {
	a, ctx := harness.Shared(t), t.Context()
	ann := a.Member(t, "", api.RoleTeamAdmin)
	session := a.As(t, must(ann.CreateSession(ctx, api.SessionRequest{}))(t).Token)
	equal(t, "the session's holder", must(session.Caller(ctx))(t).Name, ann.Name)
	refused(t, errOf(session.CreateSession(ctx, api.SessionRequest{})), api.CodeForbidden, "")
	equal(t, "by an escaped name", request(t, a, http.MethodGet, "/v1/principals/"+strings.ReplaceAll(ann.Name, "@", "%40"), "").status, http.StatusOK)

	must(a.Client.UpdateAPIKey(ctx, ann.Key.ID, api.APIKeyUpdate{Role: new(api.RoleReadOnly)}))(t)
	equal(t, "the session's role", must(session.Caller(ctx))(t).Role, api.RoleReadOnly)

	past := time.Now().Add(-time.Second).In(time.FixedZone("", 3600)).Format(time.RFC3339)
	key := must(a.Client.UpdateAPIKey(ctx, ann.Key.ID, api.APIKeyUpdate{ExpiresAt: &past}))(t)
	equal(t, "the key", fmt.Sprint(key.ExpiresAt, key.Expired), fmt.Sprint(past, true))
	contains(t, "the key", refused(t, signsIn(t, ann.Client), api.CodeUnauthorized, ""), "expired at")
	refused(t, signsIn(t, session), api.CodeUnauthorized, "")
	refused(t, errOf(a.Client.UpdateAPIKey(ctx, ann.Key.ID, api.APIKeyUpdate{ExpiresAt: new("tomorrow")})), api.CodeInvalid, "expires_at")
	must(a.Client.UpdateAPIKey(ctx, ann.Key.ID, api.APIKeyUpdate{ExpiresAt: new("")}))(t)
	check(t, signsIn(t, ann.Client))

	check(t, a.Client.DeleteAPIKey(ctx, ann.Key.Name))
	contains(t, "the key", refused(t, signsIn(t, ann.Client), api.CodeUnauthorized, ""), "revoked")
	refused(t, signsIn(t, session), api.CodeUnauthorized, "")
	again := api.APIKeySpec{Principal: ann.Name, Role: api.RoleReadOnly, SHA256: ann.Key.SHA256}
	refused(t, errOf(a.Client.CreateAPIKey(ctx, again)), api.CodeConflict, "sha256")

	again.SHA256 = string(ann.Key.Key)
	if message := refused(t, errOf(a.Client.CreateAPIKey(ctx, again)), api.CodeInvalid, "sha256"); strings.Contains(message, api.KeyPrefix) {
		t.Errorf("the refusal repeats the key: %s", message)
	}
	weak := api.SecretValue(api.KeyPrefix + rand.Text()[:8])
	again.SHA256 = api.KeyDigest(weak)
	must(a.Client.CreateAPIKey(ctx, again))(t)
	refused(t, signsIn(t, a.As(t, weak)), api.CodeUnauthorized, "")

	made := decode[api.APIKey](t, request(t, a, http.MethodPost, "/v1/api-keys", `{"principal":"`+ann.Name+`","role":"read_only"}`))
	check(t, signsIn(t, a.As(t, made.Key)))
	equal(t, "the key when it is read again", must(a.Client.GetAPIKey(ctx, made.ID))(t).Key, "")
	equal(t, "files with the key", len(filesWith(t, string(made.Key), a.LogFile, a.DataDir+"/ingle.db", a.DataDir+"/ingle.db-wal")), 0)
}

func TestAnAdminCannotBecomeOrLockOutAnOperator(t *testing.T) {
	a, ctx := harness.Shared(t), t.Context()
	admin := a.Member(t, "", api.RoleTeamAdmin)
	refused(t, errOf(admin.CreateAPIKey(ctx, api.APIKeySpec{Principal: admin.Name, Role: api.RoleOperator})), api.CodeForbidden, "role")
	refused(t, errOf(admin.UpdateAPIKey(ctx, admin.Key.ID, api.APIKeyUpdate{Role: new(api.RoleOperator)})), api.CodeForbidden, "role")
	trust := api.OIDCTrustSpec{Name: "up", Principal: admin.Name, Role: api.RoleOperator, Issuer: "https://example.com", Audience: "a", Subject: "s"}
	refused(t, errOf(admin.CreateOIDCTrust(ctx, trust)), api.CodeForbidden, "role")
	for _, err := range []error{
		errOf(admin.CreateAPIKey(ctx, api.APIKeySpec{Principal: "operator", Role: api.RoleTeamAdmin})),
		errOf(admin.UpdateAPIKey(ctx, "first", api.APIKeyUpdate{Role: new(api.RoleReadOnly)})), admin.DeleteAPIKey(ctx, "first"),
		errOf(admin.UpdatePrincipal(ctx, "operator", api.PrincipalUpdate{Disabled: new(true)})), admin.DeletePrincipal(ctx, "operator"),
		errOf(admin.RebuildTemplate(ctx, "base", api.RebuildRequest{})), errOf(admin.CancelBuild(ctx, "base")),
	} {
		refused(t, err, api.CodeForbidden, "")
	}
	refused(t, errOf(a.Client.UpdatePrincipal(ctx, "operator", api.PrincipalUpdate{Disabled: new(true)})), api.CodeConflict, "")
	refused(t, a.Client.DeletePrincipal(ctx, "operator"), api.CodeConflict, "")
	refused(t, a.Client.DeleteTeam(ctx, api.DefaultTeam), api.CodeConflict, "")
}

func TestADeletedTeamLeavesOnlyItsTrail(t *testing.T) {
	a, ctx := harness.Shared(t), t.Context()
	team := must(a.Client.CreateTeam(ctx, api.TeamSpec{Name: rand.Text()}))(t)
	inTeam, admin := a.Client.InTeam(team.ID), a.Member(t, team.Name, api.RoleTeamAdmin)
	refused(t, errOf(inTeam.CreateAPIKey(ctx, api.APIKeySpec{Principal: admin.Name, Role: api.RoleOperator})), api.CodeInvalid, "role")
	secret := must(inTeam.CreateSecret(ctx, api.SecretCreate{SecretSpec: api.SecretSpec{Name: "s", Preset: "github"}, Value: "value-of-the-secret"}))(t)
	equal(t, "an operator from outside", secret.OwnerName, "default/operator")

	vendors := must(http.NewRequestWithContext(ctx, http.MethodGet, a.Endpoint+"/secrets", nil))(t)
	vendors.Header = http.Header{"X-Api-Key": {a.APIKey}, api.HeaderTeam: {team.Name}}
	listed, err := http.DefaultClient.Do(vendors)
	check(t, err)
	defer listed.Body.Close()
	contains(t, "the team's secrets, by a route that is translated", string(must(io.ReadAll(listed.Body))(t)), secret.ID)

	contains(t, "with a secret left", refused(t, a.Client.DeleteTeam(ctx, team.ID), api.CodeConflict, ""), "secrets: 1")
	check(t, admin.DeleteSecret(ctx, "s"))
	check(t, a.Client.DeleteTeam(ctx, team.Name))
	refused(t, signsIn(t, admin.Client), api.CodeUnauthorized, "")
	refused(t, errOf(a.Client.GetTeam(ctx, team.ID)), api.CodeNotFound, "")
	refused(t, errOf(inTeam.ListSecrets(ctx)), api.CodeNotFound, "")

	var trail []string
	for e, err := range inTeam.ExportAudit(ctx, api.AuditFilter{}, 0) {
		check(t, err)
		trail = append(trail, fmt.Sprintln(e.Actor, e.KeyID == admin.Key.ID, e.Method, e.Path, e.Status))
	}
	contains(t, "its trail", strings.Join(trail, ""),
		"default/operator false POST /v1/teams 201\n", "default/operator false DELETE /v1/teams/"+team.Name+" 204\n",
		"default/operator false POST /v1/secrets 201\n", admin.Name+" true DELETE /v1/secrets/s 204\n", "\n true GET /v1/caller 401\n")

	successor := must(a.Client.CreateTeam(ctx, api.TeamSpec{Name: team.Name}))(t)
	equal(t, "entries of the next team of that name", len(must(a.Client.InTeam(team.Name).AuditPage(ctx, api.AuditFilter{}, "", 0))(t).Items), 1)
	check(t, a.Client.DeleteTeam(ctx, successor.ID))
}

func TestOwnersGrantsAndDisabling(t *testing.T) {
	a, ctx := harness.Shared(t), t.Context()
	ann, bob := a.Member(t, "", api.RoleSandboxUser), a.Member(t, "", api.RoleSandboxUser)
	bearer := api.SecretAuth{Type: api.AuthBearer}
	bound, lent := createSecret(t, a, "bound-by-an-admin", bearer, harness.Service), createSecret(t, a, "lent-by-a-grant", bearer, harness.Service)
	sb := a.Sandbox(t, api.SandboxSpec{
		Owner: ann.Name, Secrets: map[string]string{"BOUND": bound.ID}, Egress: &api.EgressRules{Allow: []api.EgressRule{{Host: harness.Service}}},
	})
	equal(t, "the owner", sb.OwnerID+sb.OwnerName, ann.Key.PrincipalID+ann.Name)
	a.Sh(t, sb.ID, "mkdir /www && echo page >/www/index.html && httpd -p 8000 -h /www")
	// BusyBox has no TLS that the broker takes, so the broker's refusal shows what it holds.
	held := func(variable string) bool {
		refusal := rawGet(t, a, sb.ID, harness.Service+" 80", harness.Service, "/", "Authorization: Bearer $"+variable)
		return strings.Contains(refusal, "stand-in over plain HTTP")
	}

	t.Run("a secret is bound for as long as it is granted", func(t *testing.T) {
		refused(t, errOf(ann.AttachSecret(ctx, sb.ID, "LENT", lent.ID)), api.CodeInvalid, `secrets["LENT"]`)
		grant := must(a.Client.CreateGrant(ctx, api.GrantSpec{Principal: ann.Name, Secret: lent.Name}))(t)
		refused(t, errOf(ann.CreateGrant(ctx, api.GrantSpec{Principal: bob.Name, Secret: lent.Name})), api.CodeForbidden, "secret")
		must(ann.UpdateSandbox(ctx, sb.ID, api.SandboxUpdate{Secrets: &map[string]string{"BOUND": bound.ID, "LENT": lent.ID}}))(t)
		equal(t, "held while granted", held("LENT"), true)

		check(t, a.Client.DeleteGrant(ctx, grant.ID))
		equal(t, "held afterwards", held("LENT"), false)
		equal(t, "what the admin bound is held", held("BOUND"), true)
		bindings := must(ann.GetSandbox(ctx, sb.ID))(t).SecretBindings
		equal(t, "revoked", fmt.Sprint(bindings["LENT"].Revoked, bindings["BOUND"].Revoked), "true false")
	})

	t.Run("a grant lends a sandbox and not its secrets", func(t *testing.T) {
		grant := must(ann.CreateGrant(ctx, api.GrantSpec{Principal: bob.Name, Sandbox: sb.Name}))(t)
		for _, secrets := range []map[string]string{nil, {"BOUND": bound.ID}} {
			refused(t, errOf(bob.CreateSandbox(ctx, api.SandboxSpec{FromSandbox: sb.ID, Secrets: secrets})), api.CodeForbidden, `secrets["BOUND"]`)
		}
		forked := must(bob.CreateSandbox(ctx, api.SandboxSpec{FromSandbox: sb.ID, Secrets: map[string]string{}}))(t)
		equal(t, "the fork", forked.OwnerName+forked.ParentID, bob.Name+sb.ID)
		refused(t, errOf(bob.UpdateSandbox(ctx, forked.ID, api.SandboxUpdate{Owner: &ann.Name})), api.CodeForbidden, "owner")
		check(t, bob.DeleteSandbox(ctx, forked.ID))

		anns, spare := must(ann.CreateToken(ctx, sb.ID, api.TokenRequest{}))(t), must(bob.CreateToken(ctx, sb.ID, api.TokenRequest{}))(t)
		refused(t, bob.RevokeToken(ctx, sb.ID, anns.ID), api.CodeForbidden, "")
		check(t, bob.RevokeToken(ctx, sb.ID, spare.ID))
		refused(t, errOf(ann.PutPreview(ctx, sb.ID, 8000, api.PreviewSpec{Access: api.PreviewPublic})), api.CodeForbidden, "")
		must(bob.PutPreview(ctx, sb.ID, 8000, api.PreviewSpec{}))(t)

		token, link := a.As(t, must(bob.CreateToken(ctx, sb.ID, api.TokenRequest{}))(t).Token), previewLink(t, a, bob.Client, sb.ID)
		ended := attach(t, bob.Client, sb.ID)
		check(t, ann.DeleteGrant(ctx, grant.ID))
		refused(t, ended(), api.CodeNotFound, "")
		refused(t, signsIn(t, token), api.CodeUnauthorized, "")
		equal(t, "the grantee's link", link(), http.StatusUnauthorized)
		check(t, signsIn(t, a.As(t, anns.Token)))
		check(t, ann.DeletePreview(ctx, sb.ID, 8000))
	})

	t.Run("disabling ends every way in, and keeps the work", func(t *testing.T) {
		must(ann.PutPreview(ctx, sb.ID, 8001, api.PreviewSpec{}))(t)
		public := must(a.Client.PutPreview(ctx, sb.ID, 8000, api.PreviewSpec{Access: api.PreviewPublic}))(t)
		visit := func() int { status, _ := a.Visit(t, public.URL+"/"); return status }
		equal(t, "the public preview", visit(), http.StatusOK)
		standIns := []*client.Client{
			a.As(t, must(ann.CreateSession(ctx, api.SessionRequest{}))(t).Token),
			a.As(t, must(ann.CreateToken(ctx, sb.ID, api.TokenRequest{}))(t).Token),
			a.As(t, must(a.Client.CreateToken(ctx, sb.ID, api.TokenRequest{}))(t).Token),
		}
		ended, tunnel := attach(t, ann.Client, sb.ID), must(ann.DialSSH(ctx, sb.ID))(t)
		defer tunnel.Close()

		must(a.Client.UpdatePrincipal(ctx, ann.Name, api.PrincipalUpdate{Disabled: new(true)}))(t)
		contains(t, "her key", refused(t, signsIn(t, ann.Client), api.CodeUnauthorized, ""), "disabled")
		refused(t, ended(), api.CodeUnauthorized, "")
		began := time.Now()
		if _, _ = io.Copy(io.Discard, tunnel); time.Since(began) > 10*time.Second {
			t.Error("her SSH connection lasted until it timed out")
		}
		equal(t, "the public preview", visit(), http.StatusForbidden)
		equal(t, "her work", a.Sh(t, sb.ID, "cat /www/index.html"), "page")

		must(a.Client.UpdatePrincipal(ctx, ann.Name, api.PrincipalUpdate{Disabled: new(false)}))(t)
		equal(t, "previews once she is back", len(must(ann.ListPreviews(ctx, sb.ID))(t)), 1)
		equal(t, "the public preview once she is back", visit(), http.StatusOK)
		for _, c := range standIns {
			refused(t, signsIn(t, c), api.CodeUnauthorized, "")
		}

		check(t, a.Client.DeletePrincipal(ctx, ann.Name))
		namesake := must(a.Client.CreatePrincipal(ctx, api.PrincipalSpec{Name: ann.Name}))(t)
		removeAtEnd(t, a.Client.DeletePrincipal, namesake.ID)
		key := must(a.Client.CreateAPIKey(ctx, api.APIKeySpec{Principal: ann.Name, Role: api.RoleSandboxUser}))(t)
		refused(t, errOf(a.As(t, key.Key).GetSandbox(ctx, sb.ID)), api.CodeNotFound, "")
		must(a.Client.UpdateSandbox(ctx, sb.ID, api.SandboxUpdate{Owner: &bob.Name}))(t)
		equal(t, "for its next owner", must(bob.Exec(ctx, sb.ID, sh("cat /www/index.html")))(t).Stdout, "page\n")
	})

	t.Run("usage outlives the sandbox and its owner", func(t *testing.T) {
		ownedFor := func(owner harness.Member) float64 {
			owners := must(a.Client.Usage(ctx, api.UsageFilter{Since: "2020-01-01"}))(t).Teams[0].Owners
			i := slices.IndexFunc(owners, func(o api.OwnerUsage) bool { return o.OwnerID == owner.Key.PrincipalID })
			return owners[i].RunSeconds
		}
		first := ownedFor(bob)
		harness.Eventually(t, "a running sandbox's usage grows", func() bool { return ownedFor(bob) > first })
		total := must(bob.GetSandbox(ctx, sb.ID))(t).Usage.RunSeconds
		check(t, bob.DeleteSandbox(ctx, sb.ID))
		if anns, bobs := ownedFor(ann), ownedFor(bob); anns <= 0 || anns >= total || anns+bobs < total {
			t.Errorf("of %f seconds, the first owner has %f and the second %f", total, anns, bobs)
		}
	})
}

// previewLink makes a link to port 8000, and returns the way to visit it.
func previewLink(t *testing.T, a *harness.Appliance, c *client.Client, id string) (visit func() int) {
	link := string(must(c.CreatePreviewToken(t.Context(), id, 8000, api.TokenRequest{}))(t).URL)
	visit = func() int { status, _ := a.Visit(t, link); return status }
	equal(t, "a new link", visit(), http.StatusOK)
	return visit
}

// attach starts a command that never ends, and returns the way to wait for it.
func attach(t *testing.T, c *client.Client, id string) (wait func() error) {
	ctx, cancel := context.WithTimeout(t.Context(), harness.Patience)
	t.Cleanup(cancel)
	process := must(c.Start(ctx, id, api.StreamRequest{Command: api.Command{Command: "sleep 9999"}}))(t)
	return func() error { return errOf(process.Wait(io.Discard, io.Discard)) }
}

func TestQuotas(t *testing.T) {
	a, ctx := harness.Shared(t), t.Context()
	first := a.Sandbox(t, api.SandboxSpec{})
	must(a.Client.PauseSandbox(ctx, first.ID))(t)
	second := fork(t, a, api.SandboxSpec{FromSandbox: first.ID})
	takeSnapshot(t, a, first.ID)
	limit := func(quota api.Quota) {
		must(a.Client.UpdateTeam(context.Background(), api.DefaultTeam, api.TeamUpdate{Quota: &quota}))(t)
	}
	defer limit(api.Quota{})
	used := must(a.Client.GetTeam(ctx, api.DefaultTeam))(t).Used
	create := func() error { return errOf(a.Client.CreateSandbox(ctx, api.SandboxSpec{Template: a.Tiny(t)})) }
	forkOne := func() error { return errOf(a.Client.CreateSandbox(ctx, api.SandboxSpec{FromSandbox: first.ID})) }
	wake := func() error { return errOf(a.Client.Exec(ctx, first.ID, sh("true"))) }
	resize := func(id string, update api.SandboxUpdate) func() error {
		return func() error { return errOf(a.Client.UpdateSandbox(ctx, id, update)) }
	}
	for _, c := range []struct {
		part  string
		quota api.Quota
		calls []func() error
	}{
		{"sandboxes", api.Quota{Sandboxes: used.Sandboxes}, []func() error{create, forkOne}},
		{"disk_mib", api.Quota{DiskMiB: used.DiskMiB}, []func() error{create, forkOne, resize(first.ID, api.SandboxUpdate{DiskMiB: new(first.DiskMiB + 64)})}},
		{"running_sandboxes", api.Quota{RunningSandboxes: used.RunningSandboxes}, []func() error{create, forkOne, wake}},
		{"vcpu", api.Quota{VCPU: used.VCPU}, []func() error{create, wake, resize(second.ID, api.SandboxUpdate{VCPU: new(2)})}},
		{"memory_mib", api.Quota{MemoryMiB: used.MemoryMiB}, []func() error{create, wake, resize(second.ID, api.SandboxUpdate{MemoryMiB: new(second.MemoryMiB * 2)})}},
		{"snapshots", api.Quota{Snapshots: used.Snapshots}, []func() error{func() error { return errOf(a.Client.CreateSnapshot(ctx, api.SnapshotSpec{Sandbox: first.ID})) }}},
		{"templates", api.Quota{Templates: used.Templates}, []func() error{
			func() error {
				return errOf(a.Client.CreateTemplate(ctx, api.TemplateSpec{Name: "one-more", FromTemplate: a.Tiny(t)}))
			},
			func() error {
				return errOf(a.Client.CreateSandbox(ctx, api.SandboxSpec{FromImage: harness.RegistryHost() + "/one-more"}))
			},
		}},
	} {
		limit(c.quota)
		for _, call := range c.calls {
			contains(t, "the refusal", refused(t, call(), api.CodeQuotaExceeded, ""), "quota "+c.part+",")
		}
	}
	equal(t, "in use after the refusals", must(a.Client.GetTeam(ctx, api.DefaultTeam))(t).Used, used)
	equal(t, "the paused sandbox", stateOf(t, a, first.ID), api.SandboxPaused)

	// A team that is over its quota can still use, change and give up what it has.
	limit(api.Quota{Sandboxes: 1, DiskMiB: 1, RunningSandboxes: used.RunningSandboxes})
	must(a.Client.UpdateSandbox(ctx, second.ID, api.SandboxUpdate{Metadata: &map[string]string{"a": "b"}}))(t)
	must(a.Client.PauseSandbox(ctx, second.ID))(t)
	check(t, wake())
	refused(t, errOf(a.Client.UpdateTeam(ctx, api.DefaultTeam, api.TeamUpdate{Quota: &api.Quota{VCPU: -1}})), api.CodeInvalid, "quota.vcpu")
}
