package parcel

import (
	"context"
	"errors"
	"fmt"
	"sync"

	"github.com/ingle-sh/ingle/appliance/internal/bucket"
	"github.com/ingle-sh/ingle/appliance/internal/store"
)

// download returns an object's content, and the object. It fails with ErrDamaged.
func (s *Service) download(ctx context.Context, c *teamCodec, key, name string, limit int64) (content, object []byte, err error) {
	// Much follows from damage, so a second look rules out a fault on the way.
	for range 2 {
		object, err = s.bucket.Get(ctx, key, limit)
		if errors.Is(err, bucket.ErrNoObject) {
			err = bucket.ErrNoObject
			continue
		}
		if err != nil {
			return nil, nil, err
		}
		s.fetched.Add(int64(len(object)))
		if content, err = c.open(name, object); err == nil {
			return content, object, nil
		}
		if !errors.Is(err, errCorrupt) {
			return nil, nil, fmt.Errorf("read %s: %w", s.bucket.URL(key), err)
		}
	}
	return nil, nil, s.damage(key, err)
}

func (s *Service) damage(key string, cause error) error {
	return fmt.Errorf("%w: %s: %w", ErrDamaged, s.bucket.URL(key), cause)
}

// distrust keeps later uploads from using chunks.
func (s *Service) distrust(ctx context.Context, team string, chunks ...store.Chunk) error {
	if len(chunks) == 0 {
		return nil
	}
	s.damaged.Add(int64(len(chunks)))
	s.config.Log.Error("chunks in the bucket are corrupt or missing", "count", len(chunks), "first", s.bucket.URL(chunkKey(team, chunks[0])))
	return s.config.Store.MarkDamaged(ctx, team, chunks)
}

// missing returns those of some chunks that the bucket does not have.
func (s *Service) missing(ctx context.Context, team string, chunks []store.Chunk) (missing []store.Chunk, err error) {
	var mu sync.Mutex
	err = each(ctx, s.sending, chunks, func(ctx context.Context, c store.Chunk) error {
		has, err := s.bucket.Has(ctx, chunkKey(team, c))
		if err == nil && !has {
			mu.Lock()
			defer mu.Unlock()
			missing = append(missing, c)
		}
		return err
	})
	return missing, err
}
