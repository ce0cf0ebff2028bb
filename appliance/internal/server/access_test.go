package server

import (
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"
	"time"

	"github.com/ingle-sh/ingle/appliance/api"
	"github.com/ingle-sh/ingle/appliance/client"
	"github.com/ingle-sh/ingle/appliance/internal/store"
)

func (a audited) as(key string) *client.Client {
	return must(client.New(client.Config{Endpoint: a.URL, APIKey: key}))
}

// hire makes a principal and a key of one name, and returns the key.
func (a audited) hire(t *testing.T, name string, role api.Role) string {
	must(a.as(a.key).CreatePrincipal(t.Context(), api.PrincipalSpec{Name: name}))
	return string(must(a.as(a.key).CreateAPIKey(t.Context(), api.APIKeySpec{Name: name, Principal: name, Role: role})).Key)
}

// serve answers a request into got. Repeats of a create are known as such.
func (a audited) serve(got *httptest.ResponseRecorder, key, request string, body io.Reader) *httptest.ResponseRecorder {
	method, target, _ := strings.Cut(request, " ")
	req := httptest.NewRequest(method, target, body)
	req.Header.Set("Authorization", "Bearer "+key)
	req.Header.Set(api.HeaderIdempotencyKey, "once")
	a.Config.Handler.ServeHTTP(got, req)
	return got
}

type readerFunc func([]byte) (int, error)

func (f readerFunc) Read(p []byte) (int, error) { return f(p) }

// after is an empty part of a body, which does something when it is reached.
func after(do func()) io.Reader {
	return readerFunc(func([]byte) (int, error) { do(); return 0, io.EOF })
}

// slowSpaces is a part of a body that goes on until the call is answered, or far longer than that should take.
func slowSpaces(got *httptest.ResponseRecorder) io.Reader {
	tick, deadline := time.Tick(20*time.Millisecond), time.Now().Add(20*time.Second)
	return readerFunc(func(p []byte) (int, error) {
		if now := <-tick; got.Code != http.StatusOK || now.After(deadline) {
			return 0, io.EOF
		}
		return copy(p, " "), nil
	})
}

var aSecret = api.SecretCreate{SecretSpec: api.SecretSpec{Name: "s", Preset: "github"}, Value: "value"}

func TestABodyThatIsHeldBackDoesNotOutlastItsRight(t *testing.T) {
	for _, c := range []struct {
		name          string
		role          api.Role
		change        api.APIKeyUpdate
		request, body string
		status        int
	}{
		{"expired", api.RoleTeamAdmin, api.APIKeyUpdate{ExpiresAt: new("2020-01-01T00:00:00Z")}, "PATCH /v1/secrets/s", `{"value":"other"}`, http.StatusUnauthorized},
		{"no longer an admin", api.RoleTeamAdmin, api.APIKeyUpdate{Role: new(api.RoleSandboxUser)}, "POST /v1/grants", `{"principal":"ann","secret":"s"}`, http.StatusForbidden},
		{"no longer an operator", api.RoleOperator, api.APIKeyUpdate{Role: new(api.RoleTeamAdmin)}, "POST /v1/api-keys", `{"principal":"ann","role":"operator"}`, http.StatusForbidden},
	} {
		t.Run(c.name, func(t *testing.T) {
			t.Parallel()
			a, got := newAudited(t), httptest.NewRecorder()
			operator, ann := a.as(a.key), a.hire(t, "ann", c.role)
			must(operator.CreateSecret(t.Context(), aSecret))
			change := after(func() { must(operator.UpdateAPIKey(t.Context(), "ann", c.change)) })
			if a.serve(got, ann, c.request, io.MultiReader(change, slowSpaces(got), strings.NewReader(c.body))); got.Code != c.status {
				t.Errorf("status %d: %s", got.Code, got.Body)
			}
		})
	}
}

func TestAnOwnerKeepsNothingOfWhatIsHandedOn(t *testing.T) {
	a, ctx := newAudited(t), t.Context()
	ann := a.hire(t, "ann", api.RoleSandboxUser)
	create := func() *httptest.ResponseRecorder {
		return a.serve(httptest.NewRecorder(), ann, "POST /v1/secrets", strings.NewReader(`{"name":"s","preset":"github","value":"value"}`))
	}
	if first, repeat := create(), create(); first.Code != http.StatusCreated || repeat.Body.String() != first.Body.String() {
		t.Fatalf("the create gave %s, and its repeat %s", first.Body, repeat.Body)
	}
	if _, err := a.as(ann).CreateGrant(ctx, api.GrantSpec{Principal: "ann", Secret: "s"}); !api.HasCode(err, api.CodeInvalid) {
		t.Errorf("a grant to herself gave %v", err)
	}

	handOn := after(func() { must(a.as(a.key).UpdateSecret(ctx, "s", api.SecretUpdate{Owner: new("operator")})) })
	if got := a.serve(httptest.NewRecorder(), ann, "PATCH /v1/secrets/s", io.MultiReader(handOn, strings.NewReader(`{"owner":"ann"}`))); got.Code != http.StatusForbidden {
		t.Errorf("taking it back gave %d: %s", got.Code, got.Body)
	}
	if got := create(); got.Code != http.StatusConflict {
		t.Errorf("a repeat of its create gave %d: %s", got.Code, got.Body)
	}
}

func TestAnEscapedNameDoesNotTakeACallOutOfItsTrail(t *testing.T) {
	a, ctx := newAudited(t), t.Context()
	operator := a.as(a.key)
	if err := a.db.CreateInstallation(ctx, store.Installation{ID: "i"}); err != nil {
		t.Fatal(err)
	}
	box := &store.Sandbox{Object: store.NewObject(store.DefaultTeam, "box"), HostID: must(a.db.OnlyHost(ctx))}
	box.OwnerID = must(operator.Caller(ctx)).PrincipalID
	if err := a.db.Sandboxes.Insert(ctx, box, store.Claim{}); err != nil {
		t.Fatal(err)
	}
	must(operator.CreateTeam(ctx, api.TeamSpec{Name: "other"}))

	a.ask("POST", "/v1/sandboxes/%62ox/tokens", a.key)
	a.ask("PATCH", "/v1/teams/%6fther", a.key)
	got := ""
	for _, e := range must(operator.AuditPage(ctx, api.AuditFilter{}, "", 0)).Items {
		got += fmt.Sprintln(e.Path, e.SandboxName)
	}
	if want := "/v1/sandboxes/box/tokens box\n"; got != want {
		t.Errorf("the operators' team has the trail %q, want %q", got, want)
	}
}

func TestARefusedOperatorLeavesNoNameFromAnotherTeam(t *testing.T) {
	a, ctx := newAudited(t), t.Context()
	operator, ann := a.as(a.key), a.hire(t, "ann", api.RoleOperator)
	must(operator.CreateTeam(ctx, api.TeamSpec{Name: "other"}))
	must(operator.UpdatePrincipal(ctx, "ann", api.PrincipalUpdate{Disabled: new(true)}))
	if _, err := a.as(ann).InTeam("other").GetSecret(ctx, "theirs"); !api.HasCode(err, api.CodeUnauthorized) {
		t.Fatal(err)
	}
	if e := must(operator.AuditPage(ctx, api.AuditFilter{}, "", 0)).Items[0]; e.Path != "/v1/secrets/{ref}" || e.KeyID == "" {
		t.Errorf("the operators' team has the entry %+v", e)
	}
}
