package parcel

import (
	"context"
	"errors"
	"maps"
	"slices"

	"github.com/ingle-sh/ingle/appliance/internal/store"
)

// inherit takes the chunks of the base, which the pin holds as a whole.
func (u *upload) inherit(ctx context.Context, base string) error {
	if !u.pin.HasBase {
		return nil
	}
	m, err := u.readManifest(ctx, u.keys, base)
	if errors.Is(err, ErrDamaged) {
		return nil
	}
	if err != nil {
		return err
	}
	for c := range m.chunks() {
		u.held[c.Address] = c
	}
	for _, e := range m.Files {
		u.lists.remember(u.keys.team, e)
	}
	damaged, err := u.heldButDamaged(ctx)
	for _, c := range damaged {
		delete(u.held, c.Address)
	}
	return err
}

func (u *upload) heldButDamaged(ctx context.Context) ([]store.Chunk, error) {
	damaged, err := u.config.Store.DamagedChunks(ctx, u.keys.team)
	return slices.DeleteFunc(damaged, func(c store.Chunk) bool { return u.held[c.Address] != c }), err
}

// outgoing is a place where a chunk's content can be read.
type outgoing struct {
	src *source
	piece
}

// lacking returns each chunk that is needed and not held, once.
func (u *upload) lacking() (found []outgoing) {
	seen := map[string]bool{}
	for _, src := range u.sources {
		for _, p := range src.Pieces {
			if _, held := u.held[p.Address]; !held && !seen[p.Address] {
				seen[p.Address] = true
				found = append(found, outgoing{src, p})
			}
		}
	}
	return found
}

func (u *upload) hold(chunks []store.Chunk) {
	for _, c := range chunks {
		u.held[c.Address] = c
	}
}

// claim takes what the index has of the chunks that are lacking, and lets go of those that are not needed.
func (u *upload) claim(ctx context.Context) error {
	var addresses []string
	for _, out := range u.lacking() {
		addresses = append(addresses, out.Address)
	}
	claimed, err := u.config.Store.ClaimChunks(ctx, u.pin, addresses)
	if err != nil {
		return err
	}
	u.hold(claimed)
	needed := map[string]bool{}
	for c := range u.manifest.chunks() {
		needed[c.Address] = true
	}
	maps.DeleteFunc(u.held, func(address string, _ store.Chunk) bool { return !needed[address] })
	return u.confirm(ctx, claimed)
}

// confirm lets go of the claimed chunks that the bucket does not have. An index
// that was restored from a backup lists chunks that have been collected since.
// The base is trusted unless one is missing, since a manifest goes before its chunks.
func (u *upload) confirm(ctx context.Context, claimed []store.Chunk) error {
	missing, err := u.missing(ctx, u.keys.team, claimed)
	if err != nil || len(missing) == 0 {
		return err
	}
	isClaimed := setOf(claimed)
	inherited := slices.DeleteFunc(slices.Collect(maps.Values(u.held)), func(c store.Chunk) bool { return isClaimed[c] })
	if inherited, err = u.missing(ctx, u.keys.team, inherited); err != nil {
		return err
	}
	missing = append(missing, inherited...)
	for _, c := range missing {
		delete(u.held, c.Address)
	}
	return u.distrust(ctx, u.keys.team, missing...)
}
