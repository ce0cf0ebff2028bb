package parcel

import (
	"bytes"
	"context"
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"fmt"
	"hash"
	"io"
	"io/fs"
	"maps"
	"os"
	"slices"
	"sync"
	"syscall"

	"github.com/ingle-sh/ingle/appliance/internal/sparse"
	"github.com/ingle-sh/ingle/appliance/internal/store"
)

// File is one file of an Order.
type File struct {
	// Name is relative, with slashes.
	Name, Path string
	// Digests is optional, and complete: the hex SHA-256 of each 1 MiB chunk that is not all zeros, by its index.
	Digests map[int64]string
	// SHA256 is optional. It is of the whole of a read-only file that many parcels share, such as a root image.
	SHA256 string
}

// source is a file that is being uploaded.
type source struct {
	entry
	file    *os.File
	opened  fs.FileInfo
	digests map[int64]string
}

var (
	zeros   [chunkBytes]byte
	buffers = sync.Pool{New: func() any { return new([chunkBytes]byte) }}
)

func openSource(f File) (*source, error) {
	// Without O_NONBLOCK, a pipe would never open.
	file, err := os.OpenFile(f.Path, os.O_RDONLY|syscall.O_NONBLOCK, 0)
	if err != nil {
		return nil, err
	}
	info, err := file.Stat()
	if err == nil && !info.Mode().IsRegular() {
		err = fmt.Errorf("%s is not a regular file", f.Path)
	}
	if err != nil {
		return nil, errors.Join(err, file.Close())
	}
	return &source{entry: entry{Name: f.Name, Mode: info.Mode().Perm(), Size: info.Size(), SHA256: f.SHA256}, file: file, opened: info, digests: f.Digests}, nil
}

func (src *source) changed(how string) error {
	return fmt.Errorf("%w: %s %s", ErrChanged, src.file.Name(), how)
}

func (src *source) read(buf *[chunkBytes]byte, index int64) ([]byte, error) {
	content := buf[:src.chunkLength(index)]
	_, err := src.file.ReadAt(content, index*chunkBytes)
	if errors.Is(err, io.EOF) {
		err = src.changed("became shorter")
	}
	return content, err
}

// describe gives a source its pieces, without their senders. It reads the file only if nothing else says what is in it.
func (s *Service) describe(ctx context.Context, c *teamCodec, src *source) (err error) {
	if src.digests != nil {
		src.Pieces = nil
		for _, index := range slices.Sorted(maps.Keys(src.digests)) {
			if index < 0 || index >= src.chunkCount() {
				return src.changed(fmt.Sprintf("has no chunk %d", index))
			}
			src.Pieces = append(src.Pieces, piece{index, store.Chunk{Address: c.address(src.digests[index])}})
		}
		return nil
	}
	var known bool
	if src.Pieces, known = s.lists.recall(c.team, &src.entry); known {
		return nil
	}
	if err := s.scan(ctx, c, src); err != nil {
		return err
	}
	s.lists.remember(c.team, &src.entry)
	return nil
}

func (s *Service) scan(ctx context.Context, c *teamCodec, src *source) error {
	var allocated []int64
	err := sparse.Extents(src.file, func(offset, length int64) error {
		for index := offset / chunkBytes; index*chunkBytes < min(offset+length, src.Size); index++ {
			allocated = append(allocated, index)
		}
		return nil
	})
	if err != nil {
		return err
	}
	buf, whole := buffers.Get().(*[chunkBytes]byte), newSparseHash()
	defer buffers.Put(buf)
	for _, index := range slices.Compact(allocated) {
		if err := s.packing.take(ctx); err != nil {
			return err
		}
		content, err := src.read(buf, index)
		if err == nil && !bytes.Equal(content, zeros[:len(content)]) {
			src.Pieces = append(src.Pieces, piece{index, store.Chunk{Address: c.addressOf(content)}})
			if src.SHA256 != "" {
				whole.add(index*chunkBytes, content)
			}
		}
		s.packing.give()
		if err != nil {
			return err
		}
	}
	if src.SHA256 != "" && whole.sum(src.Size) != src.SHA256 {
		return src.changed("does not have the SHA-256 " + src.SHA256)
	}
	now, err := src.file.Stat()
	if err == nil && (now.Size() != src.Size || !now.ModTime().Equal(src.opened.ModTime())) {
		err = src.changed("was written to")
	}
	return err
}

// sparseHash is the SHA-256 of a file, given its data in order.
type sparseHash struct {
	hash hash.Hash
	at   int64
}

func newSparseHash() *sparseHash { return &sparseHash{hash: sha256.New()} }

func (h *sparseHash) add(offset int64, data []byte) {
	for h.at < offset {
		n, _ := h.hash.Write(zeros[:min(chunkBytes, offset-h.at)])
		h.at += int64(n)
	}
	h.hash.Write(data)
	h.at += int64(len(data))
}

func (h *sparseHash) sum(size int64) string {
	h.add(size, nil)
	return hex.EncodeToString(h.hash.Sum(nil))
}
