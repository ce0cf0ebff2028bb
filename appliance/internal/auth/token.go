package auth

import (
	"cmp"
	"context"
	"crypto/rand"
	"strings"
	"time"

	"github.com/google/uuid"

	"github.com/ingle-sh/ingle/appliance/api"
	"github.com/ingle-sh/ingle/appliance/internal/store"
)

const tokenPrefix = "ingle_token_"

// IssueToken makes a token for one of the caller's sandboxes.
func IssueToken(ctx context.Context, db *store.Store, caller store.Principal, sandbox string, req api.TokenRequest) (api.Token, error) {
	if req.ExpiresInSeconds < 0 || req.ExpiresInSeconds > api.MaxTokenSeconds {
		return api.Token{}, api.Invalid("expires_in_seconds", "%d is out of range; use 1 to %d", req.ExpiresInSeconds, api.MaxTokenSeconds)
	}
	sb, err := db.Sandboxes.Get(ctx, caller.TeamID, sandbox)
	if err != nil {
		return api.Token{}, err
	}
	secret, life := tokenPrefix+rand.Text()+rand.Text(), time.Duration(cmp.Or(req.ExpiresInSeconds, api.DefaultTokenSeconds))*time.Second
	t := store.Token{ID: uuid.NewString(), SandboxID: sb.ID, PrincipalID: caller.ID, Digest: digest(secret), ExpiresAt: store.Now().Add(life)}
	return api.Token{ID: t.ID, SandboxID: sb.ID, Token: api.SecretValue(secret), ExpiresAt: t.ExpiresAt}, db.InsertToken(ctx, t)
}

// RevokeToken ends a token of a sandbox.
func RevokeToken(ctx context.Context, db *store.Store, team, sandbox, id string) error {
	if !api.IsID(id) {
		// Not repeated, in case it is the token itself.
		return api.Invalid("token", "is not an ID; give the id that came with the token")
	}
	sb, err := db.Sandboxes.Get(ctx, team, sandbox)
	if err != nil {
		return err
	}
	return db.DeleteToken(ctx, sb.ID, strings.ToLower(id))
}

// Confine returns the ID of a token's sandbox, if ref names that one. It does
// not tell another sandbox from one that does not exist.
func Confine(ctx context.Context, db *store.Store, caller store.Principal, ref string) (string, error) {
	sb, err := db.Sandboxes.Get(ctx, caller.TeamID, caller.OnlySandbox)
	if err != nil {
		return "", err
	}
	if ref != sb.Name && !strings.EqualFold(ref, sb.ID) {
		return "", api.Errorf(api.CodeForbidden, "the token is limited to sandbox %s", sb.Name)
	}
	return sb.ID, nil
}
