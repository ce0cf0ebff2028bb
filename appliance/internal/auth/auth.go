// Package auth checks API keys, and issues and checks the sessions and tokens
// that stand in for them. Only their digests are stored: each is random enough
// that a fast hash is safe.
package auth

import (
	"context"
	"crypto/rand"
	"strings"
	"time"

	"github.com/google/uuid"

	"github.com/ingle-sh/ingle/appliance/api"
	"github.com/ingle-sh/ingle/appliance/internal/atomicfile"
	"github.com/ingle-sh/ingle/appliance/internal/store"
)

// NewToken returns a token or a session, and its record.
func NewToken(prefix string, expiry time.Time) (api.SecretValue, store.Token) {
	secret := prefix + rand.Text() + rand.Text()
	return api.SecretValue(secret), store.Token{ID: uuid.NewString(), Digest: Digest(secret), ExpiresAt: expiry}
}

// Holds reports whether text has a credential of the API in it, by the look of it.
func Holds(text string) bool {
	return strings.Contains(text, api.KeyPrefix) || strings.Contains(text, tokenPrefix) || strings.Contains(text, sessionPrefix)
}

// Digest returns what is stored of a key, a session or a token.
func Digest(key string) string { return api.KeyDigest(api.SecretValue(key)) }

// ResetKey gives the operator a new first key in place of the old, and writes
// it to a file that only its owner can read.
func ResetKey(ctx context.Context, db *store.Store, path string) error {
	key := api.NewKey()
	// The file comes first, so that no key is valid that nobody has.
	if err := atomicfile.Write(path, []byte(key+"\n"), 0o600); err != nil {
		return err
	}
	return db.ReplaceFirstKey(ctx, api.KeyDigest(key))
}

func refuse(format string, args ...any) error {
	return api.Errorf(api.CodeUnauthorized, format, args...)
}

// Authenticate returns who holds a key, a session or a token. With a refusal it
// returns as much as it knows of whose that was.
func Authenticate(ctx context.Context, db *store.Store, key string) (store.Caller, error) {
	find, noun, unknown := db.KeyHolder, "API key", ""
	switch {
	case key == "":
		return store.Caller{}, refuse("no API key; send the header Authorization: Bearer KEY")
	case strings.HasPrefix(key, tokenPrefix):
		find, noun = db.TokenHolder, "token"
		unknown = "the token has expired or been revoked, its sandbox has been deleted or is no longer its maker's to use, or it is for another endpoint; get a new one"
	case strings.HasPrefix(key, sessionPrefix):
		find, noun, unknown = db.SessionHolder, "session", "the session has ended, or is for another endpoint; sign in again"
	case api.CheckKey("", api.SecretValue(key)) != nil:
		// An appliance sees only the digest of a key that was made elsewhere, so it checks the form here.
		return store.Caller{}, refuse("this appliance does not know the API key, which lacks the form of one: %s and at least %d more characters", api.KeyPrefix, api.MinKeyRandomLength)
	}
	holder, err := find(ctx, Digest(key))
	switch {
	case err != nil:
		return store.Caller{}, err
	case holder != nil:
		return *holder, checkLive(*holder, noun)
	case unknown != "":
		return store.Caller{}, refuse("%s", unknown)
	}
	return explainUnknownKey(ctx, db, key)
}

func checkLive(holder store.Caller, noun string) error {
	switch {
	case holder.Disabled:
		return refuse("%s has been disabled; ask an admin of the team", holder.Name)
	case !holder.ExpiresAt.IsZero() && !holder.ExpiresAt.After(store.Now()):
		return refuse("the %s expired at %s; get a new one", noun, holder.ExpiresAt.Format(time.RFC3339))
	}
	return nil
}

func explainUnknownKey(ctx context.Context, db *store.Store, key string) (was store.Caller, err error) {
	was.AuthorityID, was.TeamID, err = db.SpentKey(ctx, Digest(key))
	switch {
	case err != nil:
		return store.Caller{}, err
	case was.AuthorityID != "":
		return was, refuse("the API key has been revoked; get a new one")
	}
	return was, refuse("this appliance does not know the API key; check that it is for this endpoint")
}
