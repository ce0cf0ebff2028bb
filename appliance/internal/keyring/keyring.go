// Package keyring encrypts stored values under an installation's master keys.
package keyring

import (
	"bytes"
	"crypto/aes"
	"crypto/cipher"
	"crypto/hkdf"
	"crypto/hmac"
	"crypto/rand"
	"crypto/sha256"
	"encoding/hex"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"slices"

	"github.com/ingle-sh/ingle/appliance/internal/atomicfile"
)

const (
	keyFileVersion = 1
	keyBytes       = 32
	keyIDBytes     = 8
	gcmOverhead    = 12 + 16 // nonce and tag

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

type keyFile struct {
	Version int `json:"version"`
	// Current is the ID of the key that seals. The others only open.
	Current string     `json:"current"`
	Keys    []keyEntry `json:"keys"`
}

type keyEntry struct {
	ID  string `json:"id"`
	Key []byte `json:"key"`
}

// masterKey is what is derived from one entry of the key file.
type masterKey struct {
	id   []byte
	wrap cipher.AEAD
	mac  []byte
}

// Keyring holds an installation's master keys. It is safe for concurrent use.
type Keyring struct {
	path    string
	current *masterKey
	keys    []*masterKey
}

// CreateKeyring writes a key file with one new key, readable only by its
// owner. If there is one already, the error is fs.ErrExist. The caller sees to
// it that no other process creates the file at the same time.
func CreateKeyring(path string) (*Keyring, error) {
	if _, err := os.Lstat(path); err == nil {
		return nil, fmt.Errorf("create master key %s: %w", path, fs.ErrExist)
	} else if !errors.Is(err, fs.ErrNotExist) {
		return nil, fmt.Errorf("create master key: %w", err)
	}
	raw := randomKey()
	key, err := deriveKey(raw)
	if err != nil {
		return nil, fmt.Errorf("create master key: %w", err)
	}
	id := hex.EncodeToString(key.id)
	data, err := json.MarshalIndent(keyFile{Version: keyFileVersion, Current: id, Keys: []keyEntry{{ID: id, Key: raw}}}, "", "  ")
	if err != nil {
		return nil, fmt.Errorf("create master key: %w", err)
	}
	if err := atomicfile.Write(path, append(data, '\n'), 0o600); err != nil {
		return nil, fmt.Errorf("create master key: %w", err)
	}
	return &Keyring{path: path, current: key, keys: []*masterKey{key}}, nil
}

// OpenKeyring reads a key file, and refuses one that other users can reach. If
// there is none, the error is fs.ErrNotExist.
func OpenKeyring(path string) (*Keyring, error) {
	data, err := os.ReadFile(path)
	if err != nil {
		return nil, fmt.Errorf("open master key: %w", err)
	}
	info, err := os.Stat(path)
	if err != nil {
		return nil, fmt.Errorf("open master key: %w", err)
	}
	if mode := info.Mode().Perm(); mode&0o077 != 0 {
		return nil, fmt.Errorf("master key %s has mode %04o, which lets other users at it; run chmod 600 %s", path, mode, path)
	}
	ring, err := parseKeyring(data)
	if err != nil {
		return nil, fmt.Errorf("master key %s: %w", path, err)
	}
	ring.path = path
	return ring, nil
}

func parseKeyring(data []byte) (*Keyring, error) {
	// The decoder's errors quote their input, so none is passed on.
	damaged := errors.New("the file is damaged; restore it from a backup")
	var file keyFile
	err := json.Unmarshal(data, &file)
	if file.Version > keyFileVersion {
		return nil, fmt.Errorf("the file has version %d, from a newer release; upgrade ingle", file.Version)
	}
	if err != nil || file.Version != keyFileVersion {
		return nil, damaged
	}
	ring := &Keyring{}
	for _, entry := range file.Keys {
		key, err := deriveKey(entry.Key)
		if err != nil || hex.EncodeToString(key.id) != entry.ID {
			return nil, damaged
		}
		ring.keys = append(ring.keys, key)
		if entry.ID == file.Current {
			ring.current = key
		}
	}
	if ring.current == nil {
		return nil, damaged
	}
	return ring, nil
}

func deriveKey(raw []byte) (*masterKey, error) {
	if len(raw) != keyBytes {
		return nil, fmt.Errorf("a key has %d bytes, not %d", len(raw), keyBytes)
	}
	derived, err := hkdf.Key(sha256.New, raw, nil, "ingle master key v1", 2*keyBytes+keyIDBytes)
	if err != nil {
		return nil, err
	}
	wrap, err := newAEAD(derived[:keyBytes])
	if err != nil {
		return nil, err
	}
	return &masterKey{wrap: wrap, mac: derived[keyBytes : 2*keyBytes], id: derived[2*keyBytes:]}, nil
}

// Seal encrypts plaintext under a data key of its own. context names what the
// value belongs to, and Open needs the same one, so a sealed value cannot be
// moved to another object.
func (k *Keyring) Seal(plaintext []byte, context string) ([]byte, error) {
	dataKey := randomKey()
	defer clear(dataKey)
	aead, err := newAEAD(dataKey)
	if err != nil {
		return nil, fmt.Errorf("seal: %w", err)
	}
	bound := associatedData(context)
	sealed := append([]byte{sealedVersion}, k.current.id...)
	sealed = k.current.wrap.Seal(sealed, nil, dataKey, bound)
	return aead.Seal(sealed, nil, plaintext, bound), nil
}

// Open decrypts what Seal returned for the same context.
func (k *Keyring) Open(sealed []byte, context string) ([]byte, error) {
	if len(sealed) > 0 && sealed[0] > sealedVersion {
		return nil, fmt.Errorf("the sealed value has version %d, from a newer release; upgrade ingle", sealed[0])
	}
	if len(sealed) < dataKeyEnd+gcmOverhead || sealed[0] != sealedVersion {
		return nil, errDamaged
	}
	id := sealed[1:headerEnd]
	i := slices.IndexFunc(k.keys, func(key *masterKey) bool { return bytes.Equal(key.id, id) })
	if i < 0 {
		return nil, fmt.Errorf("%w: the value was sealed under key %x, which %s does not hold; restore the key file that belongs with this database", ErrWrongKey, id, k.path)
	}
	bound := associatedData(context)
	dataKey, err := k.keys[i].wrap.Open(nil, nil, sealed[headerEnd:dataKeyEnd], bound)
	if err != nil {
		return nil, errDamaged
	}
	defer clear(dataKey)
	aead, err := newAEAD(dataKey)
	if err != nil {
		return nil, errDamaged
	}
	plaintext, err := aead.Open(nil, nil, sealed[dataKeyEnd:], bound)
	if err != nil {
		return nil, errDamaged
	}
	return plaintext, nil
}

// MAC returns a digest of data that cannot be made, or used to test a guess at
// data, without the current master key.
func (k *Keyring) MAC(data []byte) []byte {
	mac := hmac.New(sha256.New, k.current.mac)
	mac.Write(data)
	return mac.Sum(nil)
}

// Format prints the current key's ID, whatever the verb, and never a key.
func (k *Keyring) Format(f fmt.State, _ rune) { fmt.Fprintf(f, "keyring %x", k.current.id) }

// associatedData leaves out the master key's ID, so that a data key can be
// wrapped under another master key without touching the value.
func associatedData(context string) []byte { return append([]byte{sealedVersion}, context...) }

func newAEAD(key []byte) (cipher.AEAD, error) {
	block, err := aes.NewCipher(key)
	if err != nil {
		return nil, err
	}
	return cipher.NewGCMWithRandomNonce(block)
}

func randomKey() []byte {
	key := make([]byte, keyBytes)
	rand.Read(key)
	return key
}
