package snapshot

import (
	"bytes"
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"io"
	"maps"
	"os"
	"runtime"
	"slices"
	"sync/atomic"

	"golang.org/x/sync/errgroup"

	"github.com/ingle-sh/ingle/appliance/internal/sparse"
)

// maxHashers bounds the cores that the hashing of one file takes from the guests.
const maxHashers = 4

var zeroChunk [chunkBytes]byte

// Chunks describes a file's content.
type Chunks struct {
	Size int64 `json:"size"`
	// SHA256 has the digest of each chunk that is not all zeros, by its index.
	SHA256 map[int64]string `json:"sha256"`
}

// unmatchable describes a file that was damaged before it could be hashed.
var unmatchable = Chunks{Size: -1}

// describe hashes a whole file, reading only what is allocated.
func describe(f *os.File) (Chunks, error) {
	info, err := f.Stat()
	if err != nil {
		return Chunks{}, err
	}
	allocated := chunkSet{}
	err = sparse.Extents(f, func(offset, length int64) error {
		allocated.add(offset, length)
		return nil
	})
	if err != nil {
		return Chunks{}, err
	}
	c := Chunks{Size: info.Size(), SHA256: map[int64]string{}}
	return c, c.rehash(f, allocated)
}

// rehash brings the digests of the changed chunks up to date.
func (c Chunks) rehash(f io.ReaderAt, changed chunkSet) error {
	indexes := slices.Sorted(maps.Keys(changed))
	digests := make([]string, len(indexes))
	var next atomic.Int64
	var hashers errgroup.Group
	for range min(maxHashers, runtime.GOMAXPROCS(0), len(indexes)) {
		hashers.Go(func() (err error) {
			buf := make([]byte, chunkBytes)
			for i := next.Add(1) - 1; err == nil && i < int64(len(indexes)); i = next.Add(1) - 1 {
				digests[i], err = digestChunk(f, indexes[i], buf)
			}
			return err
		})
	}
	if err := hashers.Wait(); err != nil {
		return err
	}
	for i, index := range indexes {
		if c.SHA256[index] = digests[i]; digests[i] == "" {
			delete(c.SHA256, index)
		}
	}
	return nil
}

// digestChunk returns no digest for a chunk of zeros.
func digestChunk(f io.ReaderAt, index int64, buf []byte) (string, error) {
	n, err := f.ReadAt(buf, index*chunkBytes)
	if err != nil && !errors.Is(err, io.EOF) {
		return "", err
	}
	if bytes.Equal(buf[:n], zeroChunk[:n]) {
		return "", nil
	}
	sum := sha256.Sum256(buf[:n])
	return hex.EncodeToString(sum[:]), nil
}

type chunkSet map[int64]struct{}

func (s chunkSet) add(offset, length int64) {
	for index := offset / chunkBytes; length > 0 && index*chunkBytes < offset+length; index++ {
		s[index] = struct{}{}
	}
}
