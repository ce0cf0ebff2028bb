// Package auth issues and checks API keys. Only their digests are stored: a
// key is random enough that a fast hash is safe.
package auth

import (
	"context"
	"crypto/rand"
	"crypto/sha256"
	"encoding/hex"

	"github.com/ingle-sh/ingle/appliance/api"
	"github.com/ingle-sh/ingle/appliance/internal/atomicfile"
	"github.com/ingle-sh/ingle/appliance/internal/store"
)

const operator = "operator"

func digest(key string) string {
	sum := sha256.Sum256([]byte(key))
	return hex.EncodeToString(sum[:])
}

// ResetKey gives the operator a new key in place of any other, and writes it to
// a file that only its owner can read.
func ResetKey(ctx context.Context, db *store.Store, path string) error {
	key := "ingle_key_" + rand.Text() + rand.Text()
	// The file comes first, so that no key is valid that nobody has.
	if err := atomicfile.Write(path, []byte(key+"\n"), 0o600); err != nil {
		return err
	}
	return db.ReplaceKeys(ctx, store.DefaultTeam, operator, digest(key))
}

// Authenticate returns who holds a key.
func Authenticate(ctx context.Context, db *store.Store, key string) (store.Principal, error) {
	if key == "" {
		return store.Principal{}, api.Errorf(api.CodeUnauthorized, "no API key; send the header Authorization: Bearer KEY")
	}
	holder, err := db.KeyHolder(ctx, digest(key))
	if err != nil {
		return store.Principal{}, err
	}
	if holder == nil {
		return store.Principal{}, api.Errorf(api.CodeUnauthorized, "this appliance does not know the API key; check that it is for this endpoint")
	}
	return *holder, nil
}
