package parcel

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/google/uuid"

	"github.com/ingle-sh/ingle/appliance/internal/store"
)

// Order asks for an upload.
type Order struct {
	// Team is an ID.
	Team  string
	Files []File
	// Base is optional: an earlier parcel of much the same. It does no harm if that is gone or damaged.
	Base string
}

const (
	// recordLength is how long a parcel waits for its record, if its host stalls or dies.
	recordLength = 24 * time.Hour
	// sendBatch is how many chunks are indexed at once, which is the most that a killed upload wastes.
	sendBatch = 256
)

var errTainted = errors.New("a chunk that the upload relied on was found damaged meanwhile")

// Put uploads what the bucket lacks of some files, and calls record once it has
// all of them. The parcel is safe from collection until record returns. The
// files are opened at once, and may be unlinked from then on. It fails with ErrChanged.
func (s *Service) Put(ctx context.Context, order Order, record func(store.Parcel) error) error {
	if err := checkIDs(order.Team); err != nil {
		return err
	}
	u := &upload{Service: s, keys: s.codec.of(order.Team)}
	defer u.close()
	for _, f := range order.Files {
		src, err := openSource(f)
		if err != nil {
			return err
		}
		u.sources, u.manifest.Files = append(u.sources, src), append(u.manifest.Files, &src.entry)
	}
	if err := u.manifest.checkFiles(); err != nil {
		return err
	}
	err := u.attempt(ctx, order.Base, record)
	if errors.Is(err, errTainted) {
		err = u.attempt(ctx, order.Base, record)
	}
	return err
}

// upload is one Put.
type upload struct {
	*Service
	keys      *teamCodec
	sources   []*source
	manifest  manifest
	sentBytes atomic.Int64

	pin *store.Pin
	// held has the chunks that are in the bucket and that the pin keeps there, by address.
	held map[string]store.Chunk
}

func (u *upload) close() {
	for _, src := range u.sources {
		_ = src.file.Close() // it was only read
	}
}

func (u *upload) attempt(ctx context.Context, base string, record func(store.Parcel) error) (err error) {
	db := u.config.Store
	if u.pin, err = db.PinParcel(ctx, u.keys.team, uuid.NewString(), base, u.config.pinLength); u.pin != nil {
		defer u.release(ctx)
	}
	if err != nil {
		return err
	}
	if err := u.whilePinned(ctx, func(ctx context.Context) error { return u.fill(ctx, base) }); err != nil {
		return err
	}
	if err := db.CompleteParcel(ctx, u.pin, recordLength); err != nil {
		return err
	}
	return record(store.Parcel{ID: u.pin.ID, At: store.Now(), SentBytes: u.sentBytes.Load()})
}

func (u *upload) release(ctx context.Context) {
	ctx, cancel := aftermath(ctx)
	defer cancel()
	if err := u.config.Store.ReleasePin(ctx, u.pin); err != nil {
		u.config.Log.Warn("an upload's pin is left to expire", "parcel", u.pin.ID, "error", err)
	}
}

// whilePinned renews the pin during work, and stops the work if the pin is lost.
func (u *upload) whilePinned(ctx context.Context, work func(context.Context) error) error {
	ctx, stop := context.WithCancelCause(ctx)
	var renewing sync.WaitGroup
	defer renewing.Wait()
	defer stop(nil)
	renewing.Go(func() {
		every(ctx, u.config.pinLength/5, func() {
			if err := u.config.Store.RenewPin(ctx, u.pin, u.config.pinLength); errors.Is(err, store.ErrPinExpired) {
				stop(err)
			}
		})
	})
	return work(ctx)
}

// fill puts the chunks in the bucket, and then the manifest.
func (u *upload) fill(ctx context.Context, base string) error {
	u.held = map[string]store.Chunk{}
	if err := u.inherit(ctx, base); err != nil {
		return err
	}
	for _, src := range u.sources {
		if err := u.describe(ctx, u.keys, src); err != nil {
			return err
		}
	}
	if err := u.claim(ctx); err != nil {
		return err
	}
	for batch := range slices.Chunk(u.lacking(), sendBatch) {
		if err := u.send(ctx, batch); err != nil {
			return err
		}
	}
	for _, src := range u.sources {
		for i, p := range src.Pieces {
			src.Pieces[i].Chunk = u.held[p.Address]
		}
		if src.SHA256 != "" {
			_ = u.shelf.add(u.keys.team, src.SHA256, src.file) // without it, Get fetches the file
		}
	}
	return u.finish(ctx)
}

// send indexes what it has sent even if it fails, so that the next upload goes on from there.
func (u *upload) send(ctx context.Context, batch []outgoing) error {
	var mu sync.Mutex
	var sent []store.SentChunk
	failure := each(ctx, u.sending, batch, func(ctx context.Context, out outgoing) error {
		object, err := u.pack(ctx, out)
		if err != nil {
			return err
		}
		c := store.Chunk{Address: out.Address, Sender: u.pin.ID}
		if err := u.write(ctx, chunkKey(u.keys.team, c), object); err != nil {
			return err
		}
		mu.Lock()
		defer mu.Unlock()
		sent = append(sent, store.SentChunk{Chunk: c, Bytes: int64(len(object))})
		return nil
	})
	if failure != nil {
		ctx, cancel := aftermath(ctx)
		defer cancel()
		_, _ = u.config.Store.AddChunks(ctx, u.pin, sent, u.config.pinLength) // or else they are collected
		return failure
	}
	kept, err := u.config.Store.AddChunks(ctx, u.pin, sent, u.config.pinLength)
	u.hold(kept)
	return err
}

func (u *upload) pack(ctx context.Context, out outgoing) ([]byte, error) {
	buf := buffers.Get().(*[chunkBytes]byte)
	defer buffers.Put(buf)
	content, err := out.src.read(buf, out.Index)
	if err != nil {
		return nil, err
	}
	if err := u.packing.take(ctx); err != nil {
		return nil, err
	}
	defer u.packing.give()
	if u.keys.addressOf(content) != out.Address {
		return nil, out.src.changed(fmt.Sprintf("does not have the digest of its chunk %d", out.Index))
	}
	return u.keys.seal(out.Address, content)
}

func (u *upload) write(ctx context.Context, key string, object []byte) error {
	if err := u.bucket.Put(ctx, key, object); err != nil {
		return err
	}
	u.sent.Add(int64(len(object)))
	u.sentBytes.Add(int64(len(object)))
	return nil
}

func (u *upload) finish(ctx context.Context) error {
	content, err := json.Marshal(&u.manifest)
	if err != nil {
		return err
	}
	if len(content) > maxManifestBytes {
		return errors.New("the files have too many chunks for one upload; the limit is about 6 TiB of data")
	}
	object, err := u.keys.seal(u.pin.ID, content)
	if err != nil {
		return err
	}
	if err := u.write(ctx, manifestFolder(u.keys.team)+u.pin.ID, object); err != nil {
		return err
	}
	damaged, err := u.heldButDamaged(ctx)
	if len(damaged) > 0 {
		return errTainted
	}
	return err
}
