// Package keyring encrypts stored values under an installation's master keys.
// Each value has a data key of its own, which a master key wraps.
package keyring

import (
	"crypto/aes"
	"crypto/cipher"
	"crypto/hkdf"
	"crypto/hmac"
	"crypto/rand"
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"fmt"
	"os"
	"slices"
	"sync"
)

const (
	keyBytes    = 32
	keyIDBytes  = 8
	gcmOverhead = 12 + 16 // nonce and tag

	// A sealed value is its version, the master key's ID, the data key
	// encrypted by the master key, and the value encrypted by the data key.
	sealedVersion = 1
	headerEnd     = 1 + keyIDBytes
	dataKeyEnd    = headerEnd + keyBytes + gcmOverhead
)

// ErrWrongKey means that a value was sealed under a master key that the
// keyring does not hold.
var ErrWrongKey = errors.New("wrong master key")

var errDamaged = errors.New("the sealed value is damaged or belongs to another object")

// Keyring seals and opens values with the keys of a key file, and follows that
// file when it is replaced. It is safe for concurrent use.
type Keyring struct {
	source string

	mu      sync.Mutex
	current *masterKey
	// keys keeps those that have left the file, for values that were read or
	// sealed just before a rotation.
	keys   map[string]*masterKey
	macKey []byte
}

// New returns a keyring of a file's keys.
func New(file *File) *Keyring {
	k := &Keyring{source: file.source, keys: map[string]*masterKey{}, macKey: randomKey()}
	k.adopt(file)
	return k
}

// CreateKeyring writes a key file with one new key; see [File.Create].
func CreateKeyring(path string) (*Keyring, error) {
	if err := Generate().Create(path); err != nil {
		return nil, err
	}
	return OpenKeyring(path)
}

// OpenKeyring returns a keyring of the key file at path; see [Load].
func OpenKeyring(path string) (*Keyring, error) {
	file, err := Load(path)
	if err != nil {
		return nil, err
	}
	return New(file), nil
}

func (k *Keyring) adopt(file *File) {
	k.current = file.keys[0]
	for _, key := range file.keys {
		k.keys[key.id] = key
	}
}

// reload needs mu. If the file cannot be read, the keys in memory go on serving.
func (k *Keyring) reload() {
	// A pipe gives its content only once.
	if info, err := os.Stat(k.source); err != nil || !info.Mode().IsRegular() {
		return
	}
	if file, err := Load(k.source); err == nil {
		k.adopt(file)
	}
}

func (k *Keyring) key(id string) (*masterKey, error) {
	k.mu.Lock()
	defer k.mu.Unlock()
	if k.keys[id] == nil {
		k.reload()
	}
	if k.keys[id] == nil {
		return nil, fmt.Errorf("%w: %s does not hold key %s; restore the key file that belongs with this database", ErrWrongKey, k.source, id)
	}
	return k.keys[id], nil
}

// Seal encrypts plaintext under a data key of its own. context names what the
// value belongs to, and Open needs the same one, so a sealed value cannot be
// moved to another object.
func (k *Keyring) Seal(plaintext []byte, context string) ([]byte, error) {
	k.mu.Lock()
	k.reload()
	master := k.current
	k.mu.Unlock()

	dataKey := randomKey()
	defer clear(dataKey)
	return newAEAD(dataKey).Seal(master.wrap(dataKey, context), nil, plaintext, associatedData(context)), nil
}

// Open decrypts what Seal returned for the same context.
func (k *Keyring) Open(sealed []byte, context string) ([]byte, error) {
	dataKey, err := k.unwrap(sealed, context)
	if err != nil {
		return nil, err
	}
	defer clear(dataKey)
	plaintext, err := newAEAD(dataKey).Open(nil, nil, sealed[dataKeyEnd:], associatedData(context))
	if err != nil {
		return nil, errDamaged
	}
	return plaintext, nil
}

// Rewrap returns a sealed value with its data key under the master key that
// has the given ID. The value is not decrypted.
func (k *Keyring) Rewrap(sealed []byte, context, keyID string) ([]byte, error) {
	master, err := k.key(keyID)
	if err != nil {
		return nil, err
	}
	dataKey, err := k.unwrap(sealed, context)
	if err != nil {
		return nil, err
	}
	defer clear(dataKey)
	return slices.Concat(master.wrap(dataKey, context), sealed[dataKeyEnd:]), nil
}

// KeyID returns the ID of the master key that a value is sealed under.
func KeyID(sealed []byte) (string, error) {
	if len(sealed) > 0 && sealed[0] > sealedVersion {
		return "", fmt.Errorf("the sealed value has version %d, from a newer release; upgrade ingle", sealed[0])
	}
	if len(sealed) < dataKeyEnd+gcmOverhead || sealed[0] != sealedVersion {
		return "", errDamaged
	}
	return hex.EncodeToString(sealed[1:headerEnd]), nil
}

// wrap returns the part of a sealed value that comes before the value.
func (m *masterKey) wrap(dataKey []byte, context string) []byte {
	return m.aead.Seal(append([]byte{sealedVersion}, m.rawID...), nil, dataKey, associatedData(context))
}

func (k *Keyring) unwrap(sealed []byte, context string) ([]byte, error) {
	id, err := KeyID(sealed)
	if err != nil {
		return nil, err
	}
	master, err := k.key(id)
	if err != nil {
		return nil, err
	}
	dataKey, err := master.aead.Open(nil, nil, sealed[headerEnd:dataKeyEnd], associatedData(context))
	if err != nil {
		return nil, errDamaged
	}
	return dataKey, nil
}

// SetMACSecret derives MAC's key from secret. No master key goes into it, so
// digests outlast a rotation. Until it is called, the key is random.
func (k *Keyring) SetMACSecret(secret []byte) {
	k.mu.Lock()
	defer k.mu.Unlock()
	k.macKey = derive(secret, "ingle digest key v1", keyBytes)
}

// MAC returns a digest of data that cannot be made, or used to test a guess at
// data, without the secret given to SetMACSecret.
func (k *Keyring) MAC(data []byte) []byte {
	k.mu.Lock()
	mac := hmac.New(sha256.New, k.macKey)
	k.mu.Unlock()
	mac.Write(data)
	return mac.Sum(nil)
}

// Format prints where the keys are from, whatever the verb, and never a key.
func (k *Keyring) Format(f fmt.State, _ rune) { fmt.Fprintf(f, "keyring %s", k.source) }

// associatedData leaves out the master key's ID, so that a data key can be
// wrapped under another master key without touching the value.
func associatedData(context string) []byte { return append([]byte{sealedVersion}, context...) }

// newAEAD takes a key of keyBytes, with which it cannot fail.
func newAEAD(key []byte) cipher.AEAD {
	return must(cipher.NewGCMWithRandomNonce(must(aes.NewCipher(key))))
}

func derive(secret []byte, purpose string, length int) []byte {
	return must(hkdf.Key(sha256.New, secret, nil, purpose, length))
}

// must is for calls that fail only on a constant that is wrong.
func must[T any](v T, err error) T {
	if err != nil {
		panic(err)
	}
	return v
}

func randomKey() []byte {
	key := make([]byte, keyBytes)
	rand.Read(key)
	return key
}
