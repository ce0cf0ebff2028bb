package daemon

import (
	"bytes"
	"context"
	"crypto/aes"
	"crypto/cipher"
	"crypto/tls"
	"crypto/x509"
	"fmt"

	"github.com/ingle-sh/ingle/appliance/internal/keyring"
	"github.com/ingle-sh/ingle/appliance/internal/store"
)

// caCipher encrypts the key of the API's CA, under a key that outlasts rotations.
func caCipher(ring *keyring.Keyring) (cipher.AEAD, error) {
	block, err := aes.NewCipher(ring.MAC([]byte("API CA")))
	if err != nil {
		return nil, err
	}
	return cipher.NewGCMWithRandomNonce(block)
}

// shareCA makes a CA that of every host.
func shareCA(ctx context.Context, db *store.Store, ring *keyring.Keyring, ca tls.Certificate) error {
	aead, err := caCipher(ring)
	if err != nil {
		return err
	}
	key, err := x509.MarshalPKCS8PrivateKey(ca.PrivateKey)
	if err != nil {
		return err
	}
	return db.SetAPICA(ctx, store.APICA{Cert: ca.Leaf.Raw, EncryptedKey: aead.Seal(nil, nil, key, ca.Leaf.Raw)})
}

// fleetCA returns the CA of every host, and makes it if need be. Call it in turn.
func fleetCA(ctx context.Context, db *store.Store, ring *keyring.Keyring) (ca tls.Certificate, err error) {
	stored, err := db.APICA(ctx)
	if err != nil {
		return ca, err
	}
	if stored.Cert == nil {
		if ca, err = newCA(); err != nil {
			return ca, err
		}
		return ca, shareCA(ctx, db, ring, ca)
	}
	aead, err := caCipher(ring)
	if err != nil {
		return ca, err
	}
	key, err := aead.Open(nil, nil, stored.EncryptedKey, stored.Cert)
	if err != nil {
		return ca, fmt.Errorf("the API's CA in the database is damaged: %w", err)
	}
	ca.Certificate = [][]byte{stored.Cert}
	if ca.Leaf, err = x509.ParseCertificate(stored.Cert); err == nil {
		ca.PrivateKey, err = x509.ParsePKCS8PrivateKey(key)
	}
	return ca, err
}

// keepCA keeps a copy of the fleet's CA, for clients and for a start while the
// database is down. It writes only on a change.
func (d dataDir) keepCA(ca tls.Certificate) error {
	if kept, err := d.readCA(); err == nil && bytes.Equal(kept.Leaf.Raw, ca.Leaf.Raw) {
		return nil
	}
	return d.writeCA(ca)
}

// lastFleetCA is what a host serves under until it has joined. One that never
// has gets a CA that nobody trusts, which is enough for a check of its readiness.
func lastFleetCA(dir dataDir) (tls.Certificate, error) {
	if ca, err := dir.readCA(); err == nil {
		return ca, nil
	}
	return newCA()
}
