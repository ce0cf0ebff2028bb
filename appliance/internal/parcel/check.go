package parcel

import (
	"context"
	"errors"
	"maps"
	"slices"
	"sync"

	"github.com/ingle-sh/ingle/appliance/internal/store"
)

// Check reads all of a parcel from the bucket, and fails with ErrDamaged. Unlike
// Get it finds every damaged chunk, so that the next Put uses none of them.
func (s *Service) Check(ctx context.Context, team, id string) error {
	if err := checkIDs(team, id); err != nil {
		return err
	}
	c := s.codec.of(team)
	m, err := s.readManifest(ctx, c, id)
	if err != nil {
		return err
	}
	chunks := map[store.Chunk]bool{}
	for chunk := range m.chunks() {
		chunks[chunk] = true
	}
	var mu sync.Mutex
	var damaged []store.Chunk
	var damage error
	err = each(ctx, s.fetching, slices.Collect(maps.Keys(chunks)), func(ctx context.Context, chunk store.Chunk) error {
		_, _, err := s.download(ctx, c, chunkKey(team, chunk), chunk.Address, maxChunkObject)
		if !errors.Is(err, ErrDamaged) {
			return err
		}
		mu.Lock()
		defer mu.Unlock()
		damaged, damage = append(damaged, chunk), err
		return nil
	})
	if err := errors.Join(err, s.distrust(ctx, team, damaged...)); err != nil {
		return err
	}
	return damage
}

// Vouch is a Check that reads only the manifest, and so finds only the damage that is known.
func (s *Service) Vouch(ctx context.Context, team, id string) error {
	if err := checkIDs(team, id); err != nil {
		return err
	}
	m, err := s.readManifest(ctx, s.codec.of(team), id)
	if err != nil {
		return err
	}
	damaged, err := s.config.Store.DamagedChunks(ctx, team)
	for chunk := range m.chunks() {
		if slices.Contains(damaged, chunk) {
			return s.damage(chunkKey(team, chunk), errors.New("it was found damaged earlier"))
		}
	}
	return err
}
