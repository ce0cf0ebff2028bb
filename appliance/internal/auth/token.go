package auth

import (
	"cmp"
	"context"
	"strings"
	"time"

	"github.com/ingle-sh/ingle/appliance/api"
	"github.com/ingle-sh/ingle/appliance/internal/store"
)

const tokenPrefix = "ingle_token_"

func expiryAfter(seconds, usual, most int) (time.Time, error) {
	if seconds < 0 || seconds > most {
		return time.Time{}, api.Invalid("expires_in_seconds", "%d is out of range; use 1 to %d", seconds, most)
	}
	return store.Now().Add(time.Duration(cmp.Or(seconds, usual)) * time.Second), nil
}

// earlier returns the earlier of a time and a limit, which is zero for none.
func earlier(at, limit time.Time) time.Time {
	if !limit.IsZero() && limit.Before(at) {
		return limit
	}
	return at
}

// Expiry checks a request for a token, and returns when that would expire: no
// later than the key or token that it is asked for with. It can outlast a
// session, so that a pipeline can hand one on.
func Expiry(caller store.Caller, req api.TokenRequest) (time.Time, error) {
	expiry, err := expiryAfter(req.ExpiresInSeconds, api.DefaultTokenSeconds, api.MaxTokenSeconds)
	if caller.SessionID != "" {
		return earlier(expiry, caller.AuthorityExpiresAt), err
	}
	return earlier(expiry, caller.ExpiresAt), err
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
func IssueToken(ctx context.Context, db *store.Store, caller store.Caller, sandbox string, req api.TokenRequest) (api.Token, error) {
	expiry, err := Expiry(caller, req)
	if err != nil {
		return api.Token{}, err
	}
	sb, err := db.Sandboxes.Get(ctx, caller.TeamID, sandbox)
	if err != nil {
		return api.Token{}, err
	}
	secret, t := NewToken(tokenPrefix, expiry)
	return api.Token{ID: t.ID, SandboxID: sb.ID, Token: secret, ExpiresAt: expiry}, db.InsertToken(ctx, caller, sb.ID, t)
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
	return db.DeleteToken(ctx, sb, id)
}

// Confine returns the ID of a token's sandbox, if ref names that one. It does
// not tell another sandbox from one that does not exist.
func Confine(ctx context.Context, db *store.Store, caller store.Caller, ref string) (string, error) {
	sb, err := db.Sandboxes.Get(ctx, caller.TeamID, caller.OnlySandbox)
	if err != nil {
		return "", err
	}
	if ref != sb.Name && !strings.EqualFold(ref, sb.ID) {
		return "", api.Errorf(api.CodeForbidden, "the token is limited to sandbox %s", sb.Name)
	}
	return sb.ID, nil
}
