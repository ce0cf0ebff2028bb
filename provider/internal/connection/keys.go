package connection

import (
	"strings"
	"sync"

	"github.com/ingle-sh/ingle/appliance/api"
)

// KnownKey is an API key that the state has, or had until this run's refresh.
type KnownKey struct {
	ID, Name string
	// Digest is empty for a revoked key whose digest was in no state.
	Digest  string
	Revoked bool
}

// KnownKeys holds in memory the digests that must not reach the state. Terraform
// plans the second half of a replacement as a plain create, so only these can
// show that it brings a key which is spent.
type KnownKeys struct {
	byID sync.Map
}

// Add records a key, in place of what was known of it.
func (k *KnownKeys) Add(key KnownKey) { k.byID.Store(key.ID, key) }

// Find returns a key that matches.
func (k *KnownKeys) Find(matches func(KnownKey) bool) (KnownKey, bool) {
	for _, value := range k.byID.Range {
		if key := value.(KnownKey); matches(key) {
			return key, true
		}
	}
	return KnownKey{}, false
}

// UsesKey reports whether a digest is that of the provider's own API key.
func (c *Connection) UsesKey(digest string) bool {
	return digest == api.KeyDigest(api.SecretValue(strings.TrimSpace(c.config.APIKey)))
}
