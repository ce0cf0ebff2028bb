package parcel

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"

	"github.com/ingle-sh/ingle/appliance/internal/atomicfile"
	"github.com/ingle-sh/ingle/appliance/internal/sparse"
	"github.com/ingle-sh/ingle/appliance/internal/store"
)

// Get makes dir, durably, with a parcel's files, their modes and their holes.
// Directories have mode 0700, and files with a SHA256 have 0444 and may be hard
// links. It leaves nothing on failure, and fails with ErrDamaged.
func (s *Service) Get(ctx context.Context, team, id, dir string) error {
	if err := checkIDs(team, id); err != nil {
		return err
	}
	if _, err := os.Lstat(dir); err == nil {
		return &fs.PathError{Op: "fetch into", Path: dir, Err: fs.ErrExist}
	}
	c := s.codec.of(team)
	m, err := s.readManifest(ctx, c, id)
	if errors.Is(err, ErrDamaged) {
		s.damaged.Add(1)
	}
	if err != nil {
		return err
	}
	partial, err := os.MkdirTemp(s.partialDir(), "")
	if err != nil {
		return err
	}
	defer func() { _ = os.RemoveAll(partial) }() // Open removes what this cannot
	ctx, cancel := s.fetching.watch(ctx)
	defer cancel(nil)
	for _, e := range m.Files {
		if err := s.getFile(ctx, c, e, filepath.Join(partial, e.Name)); err != nil {
			return err
		}
	}
	return publish(partial, dir)
}

func publish(partial, dir string) error {
	err := filepath.WalkDir(partial, func(path string, d fs.DirEntry, err error) error {
		if err != nil || !d.IsDir() {
			return err
		}
		return atomicfile.SyncDir(path)
	})
	if err != nil {
		return err
	}
	if err := os.MkdirAll(filepath.Dir(dir), 0o700); err != nil {
		return err
	}
	if err := os.Rename(partial, dir); err != nil {
		return err
	}
	if err := atomicfile.SyncDir(filepath.Dir(dir)); err != nil {
		return errors.Join(err, os.RemoveAll(dir))
	}
	return nil
}

func (s *Service) getFile(ctx context.Context, c *teamCodec, e *entry, path string) error {
	if err := os.MkdirAll(filepath.Dir(path), 0o700); err != nil {
		return err
	}
	mode := e.Mode
	if e.SHA256 != "" {
		// Of the calls that want one root image, the first fetches it and the rest link to that.
		unlock, err := s.locks.Lock(ctx, shelfName(c.team, e.SHA256))
		if err != nil {
			return err
		}
		defer unlock()
		s.lists.remember(c.team, e)
		if s.shelf.link(c.team, e, path) || s.shelf.link(store.BuiltinTeam, e, path) {
			return nil
		}
		mode = sharedMode
	}
	f, err := sparse.Create(path, e.Size, mode)
	if err != nil {
		return err
	}
	defer f.Close()
	err = each(ctx, s.fetching, e.Pieces, func(ctx context.Context, p piece) error {
		content, err := s.getChunk(ctx, c, p.Chunk)
		if err != nil {
			return err
		}
		if len(content) != e.chunkLength(p.Index) {
			return s.damage(chunkKey(c.team, p.Chunk), fmt.Errorf("the chunk does not fit its place in %q", e.Name))
		}
		return writePages(f, content, p.Index*chunkBytes)
	})
	if err != nil {
		return err
	}
	if err := f.Sync(); err != nil || e.SHA256 == "" {
		return err
	}
	if err := verify(ctx, f, e); err != nil {
		s.lists.forget(c.team, e)
		return err
	}
	_ = s.shelf.add(c.team, e.SHA256, f) // without it, the next call fetches the file too
	return nil
}

func (s *Service) getChunk(ctx context.Context, c *teamCodec, chunk store.Chunk) ([]byte, error) {
	if object := s.cache.get(chunk.Address); object != nil {
		if content, err := c.open(chunk.Address, object); err == nil {
			return content, nil
		}
		s.cache.drop(chunk.Address)
	}
	content, object, err := s.download(ctx, c, chunkKey(c.team, chunk), chunk.Address, maxChunkObject)
	if errors.Is(err, ErrDamaged) {
		ctx, cancel := aftermath(ctx)
		defer cancel()
		// Until the damage is on record, a caller that went on to an upload could use the chunk again.
		if failure := s.distrust(ctx, c.team, chunk); failure != nil {
			return nil, fmt.Errorf("note that %s is damaged: %w", s.bucket.URL(chunkKey(c.team, chunk)), failure)
		}
	}
	if err != nil {
		return nil, err
	}
	s.cache.put(chunk.Address, object)
	return content, nil
}

// writePages writes the pages of content that are not all zeros.
func writePages(f *os.File, content []byte, offset int64) error {
	start := 0
	for at := 0; start < len(content); at += sparse.PageSize {
		page := content[min(at, len(content)):min(at+sparse.PageSize, len(content))]
		if !bytes.Equal(page, zeros[:len(page)]) {
			continue
		}
		if _, err := f.WriteAt(content[start:min(at, len(content))], offset+int64(start)); err != nil {
			return err
		}
		start = at + sparse.PageSize
	}
	return nil
}

// verify checks a fetched file against its SHA256, before other parcels come to share it.
func verify(ctx context.Context, f *os.File, e *entry) error {
	buf, whole := buffers.Get().(*[chunkBytes]byte), newSparseHash()
	defer buffers.Put(buf)
	for _, p := range e.Pieces {
		content := buf[:e.chunkLength(p.Index)]
		if _, err := f.ReadAt(content, p.Index*chunkBytes); err != nil || ctx.Err() != nil {
			return errors.Join(err, context.Cause(ctx))
		}
		whole.add(p.Index*chunkBytes, content)
	}
	if whole.sum(e.Size) != e.SHA256 {
		return fmt.Errorf("%w: %q does not have the SHA-256 %s", ErrDamaged, e.Name, e.SHA256)
	}
	return nil
}
