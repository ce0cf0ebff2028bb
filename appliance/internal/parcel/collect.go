package parcel

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
	"sync"

	"github.com/ingle-sh/ingle/appliance/api"
	"github.com/ingle-sh/ingle/appliance/internal/bucket"
	"github.com/ingle-sh/ingle/appliance/internal/store"
)

// Collect removes what no live parcel and no upload uses. live must return the
// parcels that records refer to, and miss none that is referred to throughout
// the call. Any number of hosts may upload and collect at once:
//
//   - An upload claims its base, and each other chunk that it uses, and nothing
//     leaves the index that was claimed since the oldest upload began.
//   - A chunk leaves the index only if no parcel in the index, and no live one, has it.
//   - An object is deleted only once it is out of the index and its sender has
//     ended. Its name is never used again, so the delete may come at any time.
//
// A failure in one team does not stop the others.
func (s *Service) Collect(ctx context.Context, live func(context.Context) ([]string, error)) (removed api.Collection, err error) {
	if s == nil {
		return removed, api.Errorf(api.CodeConflict, "there is no bucket to collect; the appliance takes one with --bucket")
	}
	unlock, err := s.locks.Lock(ctx, "collection")
	if err != nil {
		return removed, err
	}
	defer unlock()
	horizon, err := s.config.Store.BeginCollection(ctx)
	if err != nil {
		return removed, err
	}
	ids, err := live(ctx)
	if err != nil {
		return removed, err
	}
	teams, err := s.teams(ctx)
	if err != nil {
		return removed, err
	}
	isLive := setOf(ids)
	for _, team := range teams {
		c := &collection{Service: s, keys: s.codec.of(team), horizon: horizon(team), live: isLive, removed: &removed}
		failure := c.run(ctx)
		if failure != nil && err == nil {
			err = fmt.Errorf("collect team %s: %w", team, failure)
		}
		if ctx.Err() != nil || errors.Is(failure, bucket.ErrUnreachable) {
			break
		}
	}
	return removed, err
}

func (s *Service) teams(ctx context.Context) ([]string, error) {
	teams, err := s.config.Store.IndexedTeams(ctx)
	if err != nil {
		return nil, err
	}
	err = s.bucket.List(ctx, "", func(page []bucket.Entry) error {
		for _, e := range page {
			if team, ok := strings.CutSuffix(e.Name, "/"); ok && api.IsID(team) {
				teams = append(teams, team)
			}
		}
		return nil
	})
	slices.Sort(teams)
	return slices.Compact(teams), err
}

// collection is the part of a Collect that deals with one team.
type collection struct {
	*Service
	keys    *teamCodec
	horizon store.Horizon
	live    map[string]bool
	removed *api.Collection

	mu sync.Mutex
	// used has the chunks of the parcels that stay, each with whether the bucket has listed it.
	used map[store.Chunk]bool
}

var errUnsettled = errors.New("a manifest that an upload may be building on cannot be read; try again")

func (c *collection) run(ctx context.Context) error {
	err := errUnsettled
	for attempt := 0; attempt < 3 && errors.Is(err, errUnsettled); attempt++ {
		err = c.mark(ctx)
	}
	if err != nil {
		return err
	}
	if err := c.config.Store.ForgetChunks(ctx, c.horizon, c.uses); err != nil {
		return err
	}
	if err := c.bucket.List(ctx, chunkFolder(c.keys.team), func(page []bucket.Entry) error { return c.sweep(ctx, page) }); err != nil {
		return err
	}
	return c.noteMissing(ctx)
}

func (c *collection) uses(chunk store.Chunk) bool {
	_, used := c.used[chunk]
	return used
}

// mark removes the parcels that are not needed, and finds the chunks of the rest.
func (c *collection) mark(ctx context.Context) error {
	db, team := c.config.Store, c.keys.team
	// A parcel is in the index before its manifest is in the bucket, so the bucket is read first.
	var manifests []bucket.Entry
	err := c.bucket.List(ctx, manifestFolder(team), func(page []bucket.Entry) error {
		manifests = append(manifests, slices.DeleteFunc(page, func(e bucket.Entry) bool { return !api.IsID(e.Name) })...)
		return nil
	})
	if err != nil {
		return err
	}
	indexed, err := db.IndexedParcels(ctx, team)
	if err != nil {
		return err
	}
	if _, err := db.ForgetParcels(ctx, c.horizon, slices.DeleteFunc(slices.Collect(maps.Keys(indexed)), func(id string) bool { return c.live[id] })); err != nil {
		return err
	}
	if indexed, err = db.IndexedParcels(ctx, team); err != nil {
		return err
	}
	var staying []string
	var going []bucket.Entry
	for id, complete := range indexed {
		if complete {
			staying = append(staying, id)
		}
	}
	for _, e := range manifests {
		if _, known := indexed[e.Name]; !known && c.live[e.Name] {
			staying = append(staying, e.Name)
		} else if !known {
			going = append(going, e)
		}
	}
	c.used = map[store.Chunk]bool{}
	// It has slots of its own, so as to delay no upload and no fetch.
	if err := each(ctx, newSlots(4), staying, func(ctx context.Context, id string) error { return c.markParcel(ctx, id, indexed[id]) }); err != nil {
		return err
	}
	return c.remove(ctx, manifestFolder(team), going)
}

func (c *collection) markParcel(ctx context.Context, id string, indexed bool) error {
	m, err := c.readManifest(ctx, c.keys, id)
	if errors.Is(err, ErrDamaged) {
		// An upload may have read it while it was whole, or before another collection
		// removed it. Its chunks are free only if no upload has claimed it, and none can.
		if indexed {
			if forgotten, err := c.config.Store.ForgetParcels(ctx, c.horizon, []string{id}); err != nil {
				return err
			} else if !forgotten {
				return errUnsettled
			}
		}
		c.config.Log.Warn("collection passes over a parcel that cannot be fetched", "error", err)
		return nil
	}
	if err != nil {
		return err
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	for chunk := range m.chunks() {
		c.used[chunk] = false
	}
	return nil
}

// sweep removes those of some chunks' objects that nothing can come to use.
func (c *collection) sweep(ctx context.Context, page []bucket.Entry) error {
	unused := map[store.Chunk]bucket.Entry{}
	for _, e := range page {
		if chunk, ok := parseChunk(e.Name); ok && c.uses(chunk) {
			c.used[chunk] = true
		} else if ok {
			unused[chunk] = e
		}
	}
	if len(unused) == 0 {
		return nil
	}
	// An upload indexes its chunks before it ends, so the uploads are read first.
	ids, err := c.config.Store.UploadingParcels(ctx, c.keys.team)
	if err != nil {
		return err
	}
	uploading := setOf(ids)
	maps.DeleteFunc(unused, func(chunk store.Chunk, _ bucket.Entry) bool { return uploading[chunk.Sender] })
	indexed, err := c.config.Store.IndexedChunks(ctx, c.keys.team, slices.Collect(maps.Keys(unused)))
	if err != nil {
		return err
	}
	for _, chunk := range indexed {
		delete(unused, chunk)
	}
	return c.remove(ctx, chunkFolder(c.keys.team), slices.Collect(maps.Values(unused)))
}

func (c *collection) remove(ctx context.Context, folder string, objects []bucket.Entry) error {
	if err := c.bucket.Delete(ctx, folder, objects); err != nil {
		return err
	}
	for _, e := range objects {
		c.removed.RemovedObjects++
		c.removed.RemovedBytes += e.Size
	}
	return nil
}

// noteMissing keeps uploads from using the chunks that the index has and the bucket has lost.
func (c *collection) noteMissing(ctx context.Context) error {
	maps.DeleteFunc(c.used, func(_ store.Chunk, listed bool) bool { return listed })
	indexed, err := c.config.Store.IndexedChunks(ctx, c.keys.team, slices.Collect(maps.Keys(c.used)))
	if err != nil {
		return err
	}
	missing, err := c.missing(ctx, c.keys.team, slices.DeleteFunc(indexed, func(chunk store.Chunk) bool { return !c.uses(chunk) }))
	if err != nil {
		return err
	}
	return c.distrust(ctx, c.keys.team, missing...)
}
