package auth

import (
	"cmp"
	"context"
	"strings"
	"time"

	"github.com/google/uuid"

	"github.com/ingle-sh/ingle/appliance/api"
	"github.com/ingle-sh/ingle/appliance/internal/store"
)

const tokenPrefix = "ingle_token_"

// Expiry checks a request for a token, and returns when that would expire.
func Expiry(req api.TokenRequest) (time.Time, error) {
	if req.ExpiresInSeconds < 0 || req.ExpiresInSeconds > api.MaxTokenSeconds {
		return time.Time{}, api.Invalid("expires_in_seconds", "%d is out of range; use 1 to %d", req.ExpiresInSeconds, api.MaxTokenSeconds)
	}
	return store.Now().Add(time.Duration(cmp.Or(req.ExpiresInSeconds, api.DefaultTokenSeconds)) * time.Second), nil
}

// TokenID checks a token's ID, and returns it as it is stored.
func TokenID(id string) (string, error) {
	if !api.IsID(id) {
		// Not repeated, in case it is the token itself.
		return "", api.Invalid("token", "is not an ID; give the id that came with the token")
	}
	return strings.ToLower(id), nil
}

// IssueToken makes a token for one of the caller's sandboxes.
func IssueToken(ctx context.Context, db *store.Store, caller store.Principal, sandbox string, req api.TokenRequest) (api.Token, error) {
	expiry, err := Expiry(req)
	if err != nil {
		return api.Token{}, err
	}
	sb, err := db.Sandboxes.Get(ctx, caller.TeamID, sandbox)
	if err != nil {
		return api.Token{}, err
	}
	secret := NewSecret(tokenPrefix)
	t := store.Token{ID: uuid.NewString(), SandboxID: sb.ID, PrincipalID: caller.ID, Digest: Digest(secret), ExpiresAt: expiry}
	return api.Token{ID: t.ID, SandboxID: sb.ID, Token: api.SecretValue(secret), ExpiresAt: t.ExpiresAt}, db.InsertToken(ctx, t)
}

// RevokeToken ends a token of a sandbox.
func RevokeToken(ctx context.Context, db *store.Store, team, sandbox, id string) error {
	id, err := TokenID(id)
	if err != nil {
		return err
	}
	sb, err := db.Sandboxes.Get(ctx, team, sandbox)
	if err != nil {
		return err
	}
	return db.DeleteToken(ctx, sb.ID, id)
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
