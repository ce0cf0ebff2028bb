package secret

import (
	"path/filepath"
	"reflect"
	"strings"
	"testing"

	"github.com/ingle-sh/ingle/appliance/api"
	"github.com/ingle-sh/ingle/appliance/internal/keyring"
	"github.com/ingle-sh/ingle/appliance/internal/store"
)

func TestServiceKeepsASpecAsSentAndChecksUpdatesAsAWhole(t *testing.T) {
	const team = store.DefaultTeam
	ctx := t.Context()
	db := must(store.Open(ctx, filepath.Join(t.TempDir(), "db")))
	defer db.Close()
	if err := db.CreateInstallation(ctx, store.Installation{ID: "i"}); err != nil {
		t.Fatal(err)
	}
	s := &Service{Store: db, Keyring: keyring.New(keyring.Generate()), Changed: func(string) {}}
	spec := api.SecretSpec{
		Name: "s", Hosts: []string{" HTTPS://A.test/ "}, Auth: bearer, PerHost: []api.SecretHostAuth{perHost(apiKey("k", ""), "a.TEST:443")},
		Scope: &api.SecretScope{Methods: []string{"get"}}, Source: &api.SecretSource{Type: api.SourceStatic},
	}
	id := must(s.Create(ctx, store.Caller{TeamID: team}, api.SecretCreate{SecretSpec: spec, Value: "token"}, store.Claim{}))

	_, err := s.Update(ctx, team, id, api.SecretUpdate{Preset: new("aws")})
	checkInvalid(t, err, "auth", "preset")
	update := api.SecretUpdate{
		Preset: new("aws"), Hosts: &[]string{}, Auth: &api.SecretAuth{}, PerHost: &[]api.SecretHostAuth{},
		Scope: &api.SecretScope{}, Source: &api.SecretSource{},
	}
	_, err = s.Update(ctx, team, id, update)
	checkInvalid(t, err, "value", "stored one")
	if got := must(s.Get(ctx, team, id)); !reflect.DeepEqual(got.SecretSpec, spec) {
		t.Errorf("got %+v", got)
	}

	update.Value = new(api.SecretValue("id:key"))
	got := must(s.Update(ctx, team, id, update))
	if got.Revision != 2 || got.Auth != nil || got.Scope != nil || got.Source != nil || len(got.Hosts)+len(got.PerHost) > 0 {
		t.Errorf("got %+v", got)
	}

	must(s.Update(ctx, team, id, api.SecretUpdate{Preset: new("github")}))
	bound := must(s.Bind(ctx, team, map[string]string{"T": "s"}, nil))
	if grants := must(s.Grants(ctx, team, bound)); len(grants) != 1 || !strings.HasPrefix(grants[0].StandIn, "ghp_"+StandInPrefix) {
		t.Errorf("got %v", grants)
	}
}
