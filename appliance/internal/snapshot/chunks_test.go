package snapshot

import (
	"bytes"
	"crypto/sha256"
	"errors"
	"fmt"
	"io"
	"maps"
	"syscall"
	"testing"
)

// badChunk is a file with one chunk that cannot be read.
type badChunk struct {
	io.ReaderAt
	index int64
}

func (b badChunk) ReadAt(p []byte, offset int64) (int, error) {
	if offset == b.index*chunkBytes {
		return 0, syscall.EIO
	}
	return b.ReaderAt.ReadAt(p, offset)
}

func TestEachChangedChunkGetsItsOwnDigest(t *testing.T) {
	const count, zeroed, untouched = 3 * maxHashers, 2, 5
	content := make([]byte, count*chunkBytes-100)
	changed, want := chunkSet{}, map[int64]string{untouched: "earlier"}
	for index := range int64(count) {
		if index == untouched {
			continue
		}
		if changed.add(index*chunkBytes, 1); index != zeroed {
			chunk := content[index*chunkBytes : min((index+1)*chunkBytes, int64(len(content)))]
			chunk[index] = 1
			want[index] = fmt.Sprintf("%x", sha256.Sum256(chunk))
		}
	}
	c := Chunks{SHA256: map[int64]string{zeroed: "earlier", untouched: "earlier"}}
	if err := c.rehash(bytes.NewReader(content), changed); err != nil || !maps.Equal(c.SHA256, want) {
		t.Errorf("got %v and %v, want %v", c.SHA256, err, want)
	}
	if err := c.rehash(badChunk{bytes.NewReader(content), 7}, changed); !errors.Is(err, syscall.EIO) {
		t.Errorf("a chunk that cannot be read gives %v", err)
	}
}
