package harness

import (
	"context"
	"crypto/rand"
	"testing"

	"github.com/ingle-sh/ingle/appliance/api"
	"github.com/ingle-sh/ingle/appliance/client"
)

// As returns a client like the appliance's own that has another key, session or token.
func (a *Appliance) As(t testing.TB, key api.SecretValue) *client.Client {
	t.Helper()
	return Must(client.New(client.Config{Endpoint: a.Endpoint, APIKey: string(key), CAFile: a.caFile, WrapTransport: Conforming}))(t)
}

// Member is a person with one key.
type Member struct {
	*client.Client
	Name string
	Key  *api.APIKey
}

// Member adds a person to a team, who is deleted when the test ends. An empty
// team is the default one.
func (a *Appliance) Member(t testing.TB, team string, role api.Role) Member {
	t.Helper()
	admin := a.Client.InTeam(team)
	p := Must(admin.CreatePrincipal(t.Context(), api.PrincipalSpec{Name: rand.Text() + "+test@example.com"}))(t)
	t.Cleanup(func() {
		if err := admin.DeletePrincipal(context.Background(), p.ID); err != nil && !api.HasCode(err, api.CodeNotFound) {
			t.Error(err)
		}
	})
	key := Must(admin.CreateAPIKey(t.Context(), api.APIKeySpec{Principal: p.Name, Role: role}))(t)
	return Member{a.As(t, key.Key), p.Name, key}
}
