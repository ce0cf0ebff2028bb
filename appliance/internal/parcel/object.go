package parcel

import (
	"bytes"
	"crypto/aes"
	"crypto/cipher"
	"crypto/hmac"
	"crypto/sha256"
	"encoding/binary"
	"encoding/hex"
	"errors"
	"fmt"
	"hash/crc32"
	"slices"
	"strings"

	"github.com/klauspost/compress/zstd"

	"github.com/ingle-sh/ingle/appliance/api"
	"github.com/ingle-sh/ingle/appliance/internal/keyring"
	"github.com/ingle-sh/ingle/appliance/internal/store"
)

// An object is the format's version, the ID of the installation's keys, the
// content under zstd and then AES-256-GCM, and a CRC-32 of all that. The CRC
// tells damage from a sound object that this host cannot read, and every
// version must end with it.
const (
	format      = 1
	keyIDBytes  = 8
	headerBytes = 1 + keyIDBytes

	chunkBytes       = 1 << 20
	maxChunkObject   = chunkBytes + 4096
	maxManifestBytes = 1 << 30
)

var errCorrupt = errors.New("the object is corrupt")

func chunkFolder(team string) string    { return team + "/chunks/" }
func manifestFolder(team string) string { return team + "/parcels/" }

func chunkKey(team string, c store.Chunk) string {
	return chunkFolder(team) + c.Address + "." + c.Sender
}

// parseChunk reads the last part of a chunkKey.
func parseChunk(name string) (c store.Chunk, ok bool) {
	c.Address, c.Sender, _ = strings.Cut(name, ".")
	return c, isChunk(c)
}

func isChunk(c store.Chunk) bool { return isDigest(c.Address) && api.IsID(c.Sender) }

func isDigest(s string) bool {
	return len(s) == 2*sha256.Size && strings.Trim(s, "0123456789abcdef") == ""
}

// codec makes and reads objects.
type codec struct {
	keyring *keyring.Keyring
	encoder *zstd.Encoder
	decoder *zstd.Decoder
}

func newCodec(ring *keyring.Keyring, encoders int) (c *codec, err error) {
	c = &codec{keyring: ring}
	c.encoder, err = zstd.NewWriter(nil, zstd.WithEncoderLevel(zstd.SpeedFastest), zstd.WithEncoderConcurrency(encoders), zstd.WithEncoderCRC(false), zstd.WithWindowSize(chunkBytes))
	if err != nil {
		return nil, err
	}
	c.decoder, err = zstd.NewReader(nil, zstd.WithDecoderConcurrency(0), zstd.WithDecoderMaxMemory(maxManifestBytes))
	return c, err
}

// teamCodec is a codec with one team's keys.
type teamCodec struct {
	*codec
	team           string
	header, secret []byte
}

func (c *codec) of(team string) *teamCodec {
	return &teamCodec{
		codec: c, team: team,
		header: append([]byte{format}, c.keyring.MAC([]byte("bucket key ID"))[:keyIDBytes]...),
		secret: c.keyring.MAC([]byte("bucket keys of team " + team)),
	}
}

func (c *teamCodec) derive(purpose, name string) []byte {
	mac := hmac.New(sha256.New, c.secret)
	mac.Write([]byte(purpose + " " + name))
	return mac.Sum(nil)
}

// address takes a chunk's SHA-256 in hex.
func (c *teamCodec) address(digest string) string {
	return hex.EncodeToString(c.derive("address", digest))
}

func (c *teamCodec) addressOf(content []byte) string {
	sum := sha256.Sum256(content)
	return c.address(hex.EncodeToString(sum[:]))
}

// aead has a key for one name alone, which is a chunk's address or a parcel's ID. So an object opens under no other.
func (c *teamCodec) aead(name string) (cipher.AEAD, error) {
	block, err := aes.NewCipher(c.derive("key", name))
	if err != nil {
		return nil, err
	}
	return cipher.NewGCMWithRandomNonce(block)
}

func (c *teamCodec) seal(name string, content []byte) ([]byte, error) {
	aead, err := c.aead(name)
	if err != nil {
		return nil, err
	}
	packed := c.encoder.EncodeAll(content, nil)
	object := aead.Seal(slices.Grow(slices.Clone(c.header), len(packed)+aead.Overhead()+crc32.Size), nil, packed, c.header)
	return binary.BigEndian.AppendUint32(object, crc32.ChecksumIEEE(object)), nil
}

// open returns an object's content. It fails with errCorrupt.
func (c *teamCodec) open(name string, object []byte) ([]byte, error) {
	end := len(object) - crc32.Size
	switch {
	case end < headerBytes || crc32.ChecksumIEEE(object[:end]) != binary.BigEndian.Uint32(object[end:]):
		return nil, errCorrupt
	case object[0] > format:
		return nil, fmt.Errorf("a newer release of Ingle wrote it, in format %d; upgrade this host", object[0])
	case !bytes.Equal(object[:headerBytes], c.header):
		return nil, errors.New("it was encrypted with the keys of another installation")
	}
	aead, err := c.aead(name)
	if err != nil {
		return nil, err
	}
	packed, err := aead.Open(nil, nil, object[headerBytes:end], c.header)
	if err != nil {
		return nil, errCorrupt
	}
	content, err := c.decoder.DecodeAll(packed, nil)
	if err != nil {
		return nil, errCorrupt
	}
	return content, nil
}
