package keyring

import (
	"bytes"
	"crypto/cipher"
	"encoding/base64"
	"encoding/binary"
	"encoding/hex"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strings"
	"unicode/utf16"
)

const keyFileVersion = 1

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

// masterKey is a key and what is derived from it.
type masterKey struct {
	raw, rawID []byte
	id         string
	aead       cipher.AEAD
}

func newMasterKey(raw []byte) *masterKey {
	// The bytes between the wrapping key and the ID are reserved.
	derived := derive(raw, "ingle master key v1", 2*keyBytes+keyIDBytes)
	id := derived[2*keyBytes:]
	return &masterKey{raw: raw, rawID: id, id: hex.EncodeToString(id), aead: newAEAD(derived[:keyBytes])}
}

// Bytes returns the file's content, which is JSON whatever it was read from.
func (f *File) Bytes() []byte {
	file := keyFile{Version: keyFileVersion, Current: f.Current()}
	for _, key := range f.keys {
		file.Keys = append(file.Keys, keyEntry{ID: key.id, Key: key.raw})
	}
	return append(must(json.MarshalIndent(file, "", "  ")), '\n')
}

// parse reads JSON, or bare keys one to a line with the current one first. Its
// errors quote nothing from data.
func parse(data []byte) (*File, error) {
	text := strings.TrimSpace(decodeText(data))
	if text == "" {
		return nil, errors.New("the file is empty; restore it, or for a new installation make one with `ingle master-key generate`")
	}
	if text[0] == '{' {
		return parseJSON([]byte(text))
	}
	file := &File{}
	for line := range strings.FieldsSeq(text) {
		raw := decodeKey(line)
		if raw == nil {
			return nil, fmt.Errorf("the file is not a key file; give it what `ingle master-key generate` writes, or %d random bytes in base64 or hex, as from `openssl rand -base64 %[1]d`", keyBytes)
		}
		file.include(newMasterKey(raw))
	}
	return file, nil
}

func parseJSON(data []byte) (*File, error) {
	damaged := errors.New("the file is damaged; restore it from a backup")
	var stored keyFile
	err := json.Unmarshal(data, &stored)
	if stored.Version > keyFileVersion {
		return nil, fmt.Errorf("the file has version %d, from a newer release; upgrade ingle", stored.Version)
	}
	current := slices.IndexFunc(stored.Keys, func(entry keyEntry) bool { return entry.ID == stored.Current })
	if err != nil || stored.Version != keyFileVersion || current < 0 {
		return nil, damaged
	}
	file := &File{}
	for _, entry := range append([]keyEntry{stored.Keys[current]}, stored.Keys...) {
		if len(entry.Key) != keyBytes {
			return nil, damaged
		}
		key := newMasterKey(entry.Key)
		if key.id != entry.ID {
			return nil, damaged
		}
		file.include(key)
	}
	return file, nil
}

// decodeText drops a byte order mark, and decodes the UTF-16 that PowerShell writes.
func decodeText(data []byte) string {
	wide, ok := bytes.CutPrefix(data, []byte{0xff, 0xfe})
	if !ok || len(wide)%2 != 0 {
		return strings.TrimPrefix(string(data), "\ufeff")
	}
	var units []uint16
	for unit := range slices.Chunk(wide, 2) {
		units = append(units, binary.LittleEndian.Uint16(unit))
	}
	return string(utf16.Decode(units))
}

// decodeKey returns nil unless text is a key in hex or either kind of base64.
func decodeKey(text string) []byte {
	for _, decode := range []func(string) ([]byte, error){hex.DecodeString, base64.RawStdEncoding.DecodeString, base64.RawURLEncoding.DecodeString} {
		if raw, err := decode(strings.TrimSuffix(text, "=")); err == nil && len(raw) == keyBytes {
			return raw
		}
	}
	return nil
}
