// Package auth issues and checks API keys and tokens. Only their digests are stored: a
// key is random enough that a fast hash is safe.
package auth

import (
	"context"
	"crypto/rand"
	"crypto/sha256"
	"encoding/hex"
	"strings"

	"github.com/ingle-sh/ingle/appliance/api"
	"github.com/ingle-sh/ingle/appliance/internal/atomicfile"
	"github.com/ingle-sh/ingle/appliance/internal/store"
)

const (
	operator  = "operator"
	keyPrefix = "ingle_key_"
)

// NewSecret returns a key or a token.
func NewSecret(prefix string) string { return prefix + rand.Text() + rand.Text() }

// Holds reports whether text has an API key or a sandbox's token in it, by the look of it.
func Holds(text string) bool {
	return strings.Contains(text, keyPrefix) || strings.Contains(text, tokenPrefix)
}

// Digest returns what is stored of a key or a token.
func Digest(key string) string {
	sum := sha256.Sum256([]byte(key))
	return hex.EncodeToString(sum[:])
}

// ResetKey gives the operator a new key in place of any other, and writes it to
// a file that only its owner can read.
func ResetKey(ctx context.Context, db *store.Store, path string) error {
	key := NewSecret(keyPrefix)
	// The file comes first, so that no key is valid that nobody has.
	if err := atomicfile.Write(path, []byte(key+"\n"), 0o600); err != nil {
		return err
	}
	return db.ReplaceKeys(ctx, store.DefaultTeam, operator, Digest(key))
}

// Authenticate returns who holds a key or a token.
func Authenticate(ctx context.Context, db *store.Store, key string) (store.Principal, error) {
	if key == "" {
		return store.Principal{}, api.Errorf(api.CodeUnauthorized, "no API key; send the header Authorization: Bearer KEY")
	}
	find, unknown := db.KeyHolder, "this appliance does not know the API key; check that it is for this endpoint"
	if strings.HasPrefix(key, tokenPrefix) {
		find, unknown = db.TokenHolder, "the token has expired or been revoked, its sandbox has been deleted, or it is for another endpoint; get a new one"
	}
	holder, err := find(ctx, Digest(key))
	if err != nil {
		return store.Principal{}, err
	}
	if holder == nil {
		return store.Principal{}, api.Errorf(api.CodeUnauthorized, "%s", unknown)
	}
	return *holder, nil
}
