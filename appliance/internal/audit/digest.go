package audit

import (
	"crypto/sha256"
	"encoding/hex"
	"hash"
	"io"
	"sync"

	"github.com/ingle-sh/ingle/appliance/api"
)

// Digest is a reader that measures a file on its way into a guest.
type Digest struct {
	content io.Reader

	mu   sync.Mutex // a guest can answer while the file is still being read
	sum  hash.Hash
	size int64
}

// NewDigest returns a Digest of content.
func NewDigest(content io.Reader) *Digest { return &Digest{content: content, sum: sha256.New()} }

func (d *Digest) Read(p []byte) (int, error) {
	n, err := d.content.Read(p)
	d.mu.Lock()
	defer d.mu.Unlock()
	d.sum.Write(p[:n])
	d.size += int64(n)
	return n, err
}

// Written returns the entry for a file with what has been read so far.
func (d *Digest) Written(path string) api.AuditEvent {
	d.mu.Lock()
	defer d.mu.Unlock()
	return api.AuditEvent{Kind: api.AuditFile, Action: api.ActionWrite, Path: path, Size: d.size, SHA256: hex.EncodeToString(d.sum.Sum(nil))}
}
