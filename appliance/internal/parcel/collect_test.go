package parcel

import (
	"context"
	"errors"
	"math/rand/v2"
	"net/http"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/google/uuid"

	"github.com/ingle-sh/ingle/appliance/internal/bucket/buckettest"
	"github.com/ingle-sh/ingle/appliance/internal/store"
)

func TestIdleCollectionRemovesAllGarbage(t *testing.T) {
	onBoth(t, func(t *testing.T, w *world) {
		h := w.host()
		id := h.put("ab", "")
		for _, letter := range "cdefg" {
			next := h.put("a"+string(letter), id)
			w.drop(id)
			id = next
		}
		gone := w.order("a", "")
		gone.Team = uuid.NewString()
		w.drop(must(h.tryPut(gone))(t).ID)
		foreign := strings.Replace(w.only("parcels/"+id), id, "README", 1)
		w.write(foreign, []byte("not the appliance's"))
		_, before := w.objects("")
		removed := h.collect()
		if _, after := w.objects(""); removed.RemovedObjects != 12 || removed.RemovedBytes != before-after {
			t.Errorf("the bucket went from %d to %d bytes: %+v", before, after, removed)
		}
		w.lose(w.only(foreign))
		w.holds(2, 1)
		w.whole(id, "ag")
	})
}

func TestCollectionDuringAnUpload(t *testing.T) {
	onBoth(t, func(t *testing.T, w *world) {
		uploader, collector := w.host(), w.host()
		for _, at := range [][2]string{{"GET", "/parcels/"}, {"PUT", "/chunks/"}, {"PUT", "/parcels/"}} {
			base, garbage := uploader.put("ab", ""), uploader.put("c", "")
			finish := uploader.stallPut(at[0], at[1], w.order("abcd", base))
			w.drop(base)
			w.drop(garbage)
			collector.collect()
			collector.collect()
			id := must(finish())(t)
			collector.collect()
			w.whole(id, "abcd")
			w.holds(4, 1)
			w.drop(id)
			collector.collect()
		}
	})
}

func TestChunksThatAreSentAndNotYetIndexedStay(t *testing.T) {
	onBoth(t, func(t *testing.T, w *world) {
		h := w.host()
		h.sending = newSlots(1)
		finish := h.stallPut("PUT", h.codec.of(team).addressOf(data("c")), w.order("abc", ""))
		w.host().collect()
		w.holds(2, 0)
		// This upload indexes the same chunks first, and the other must take its objects.
		rival := w.host().put("ab", "")
		id := must(finish())(t)
		w.drop(rival)
		h.collect()
		w.holds(3, 1)
		w.whole(id, "abc")
	})
}

func TestUploadDuringACollection(t *testing.T) {
	onBoth(t, func(t *testing.T, w *world) {
		uploader, collector := w.host(), w.host()
		kept := uploader.put("k", "")
		// It is held as it lists the teams, as it marks, and as it deletes.
		for _, at := range [][2]string{{"GET", ""}, {"GET", "/parcels/"}, {"POST", ""}} {
			base, garbage := uploader.put("ab", ""), uploader.put("c", "")
			w.drop(base)
			w.drop(garbage)
			resume := collector.stallCollect(at[0], at[1])
			id := uploader.put("abcd", base)
			check(t, resume())
			w.whole(id, "abcd")
			w.drop(id)
			collector.collect()
		}
		w.whole(kept, "k")
	})
}

func TestLateDeleteSparesANewUpload(t *testing.T) {
	t.Parallel()
	w := newWorld(t)
	uploader, slow := w.host(), w.host()
	id := uploader.put("ab", "")
	w.drop(id)
	w.lose(w.only("/parcels/")) // so that the first delete is of chunks
	resume := slow.stallCollect("POST", "")
	id = uploader.put("ab", "")
	check(t, resume())
	w.whole(id, "ab")
	w.holds(2, 1)
}

func TestParcelIsSafeUntilItIsRecorded(t *testing.T) {
	onBoth(t, func(t *testing.T, w *world) {
		uploader, collector := w.host(), w.host()
		var id string
		var resume func() error
		check(t, uploader.Put(t.Context(), w.order("ab", ""), func(p store.Parcel) error {
			collector.collect()
			// This one has read the records without it, and goes on after Put returns.
			id, resume = p.ID, collector.stallCollect("GET", "")
			return w.record(p)
		}))
		check(t, resume())
		w.whole(id, "ab")
	})
}

func TestCollectionThatAnotherOvertakes(t *testing.T) {
	onBoth(t, func(t *testing.T, w *world) {
		h, slow := w.host(), w.host()
		base := h.put("ab", "")
		resume := slow.stallCollect("GET", "/parcels/"+base)
		id := h.put("abc", base)
		w.drop(base)
		h.collect()
		check(t, resume())
		w.whole(id, "abc")
	})
}

func TestUploadWhosePinExpires(t *testing.T) {
	onBoth(t, func(t *testing.T, w *world) {
		h := w.host()
		for _, at := range []string{h.codec.of(team).addressOf(data("c")), "/parcels/"} {
			h.sending = newSlots(1)
			finish := h.stallPut("PUT", at, w.order("abc", ""))
			db := h.Service.config.Store
			check(t, db.RenewPin(t.Context(), &store.Pin{ID: must(db.UploadingParcels(t.Context(), team))(t)[0]}, -time.Second))
			w.host().collect()
			w.holds(0, 0)
			if id, err := finish(); !errors.Is(err, store.ErrPinExpired) || id != "" {
				t.Errorf("recorded %q: %v", id, err)
			}
			h.collect()
			w.holds(0, 0)
		}
	})
}

func TestSlowUploadRenewsItsPin(t *testing.T) {
	t.Parallel()
	w := newWorld(t)
	const length = 3 * time.Second
	finish := w.host(func(c *Config) { c.pinLength = length }).stallPut("PUT", "/parcels/", w.order("a", ""))
	time.Sleep(length * 11 / 10)
	w.host().collect()
	w.whole(must(finish())(t), "a")
}

func TestManifestThatCollectionCannotRead(t *testing.T) {
	onBoth(t, func(t *testing.T, w *world) {
		h := w.host()
		id := h.put("ab", "")
		w.drop(h.put("c", ""))
		if _, err := h.Collect(t.Context(), func(context.Context) ([]string, error) { return nil, errors.New("no records") }); err == nil {
			t.Error("collected without the records")
		}
		h.proxy.Set(func(rw http.ResponseWriter, r *http.Request) bool {
			return is(r, "GET", "/parcels/") && buckettest.Refusal(403, "AccessDenied")(rw, r)
		})
		if _, err := h.Collect(t.Context(), w.live); err == nil {
			t.Error("collected without a live manifest")
		}
		w.holds(3, 2)

		// It is damaged after an upload has read it as its base.
		finish := h.stallPut("PUT", "/chunks/", w.order("ad", id))
		w.flip(w.only("parcels/" + id))
		if _, err := w.host().Collect(t.Context(), w.live); !errors.Is(err, errUnsettled) {
			t.Errorf("with a damaged base: %v", err)
		}
		next := must(finish())(t)
		h.collect()
		w.holds(2, 2)
		w.whole(next, "ad")
	})
}

func TestRestoredDatabase(t *testing.T) {
	t.Parallel()
	w := newWorld(t)
	h := w.host()
	old, collected := h.put("ab", ""), h.put("c", "")
	w.drop(h.put("d", ""))
	w.lose(h.chunkOf("c"))
	check(t, h.Service.config.Store.Rejoin(t.Context()))
	if n := must(h.Status(t.Context()))(t).Chunks; n != 0 {
		t.Errorf("the index still has %d chunks", n)
	}
	next := h.put("ac", collected)
	w.drop(collected)
	h.collect()
	w.holds(4, 2)
	w.whole(old, "ab")
	w.whole(next, "ac")
}

// PostgreSQL's own restore leaves the index as it was, with chunks that have been collected since.
func TestIndexThatIsAheadOfTheBucket(t *testing.T) {
	t.Parallel()
	w := newWorld(t)
	h := w.host()
	const letters = "abcdefghijklmnop"
	h.put(letters, "")
	for _, letter := range []string{"c", "k"} {
		w.lose(h.chunkOf(letter))
		w.whole(h.put(letters, ""), letters)
	}
}

func TestIndexTakesMoreThanABatch(t *testing.T) {
	onBoth(t, func(t *testing.T, w *world) {
		db, ctx := w.connect(), t.Context()
		pin := must(db.PinParcel(ctx, team, uuid.NewString(), "", time.Minute))(t)
		var sent []store.SentChunk
		var addresses []string
		for range 1201 {
			addresses = append(addresses, digest([]byte(uuid.NewString())))
			sent = append(sent, store.SentChunk{Chunk: store.Chunk{Address: addresses[len(sent)], Sender: pin.ID}, Bytes: 1 << 32})
		}
		kept := must(db.AddChunks(ctx, pin, sent, time.Minute))(t)
		check(t, db.MarkDamaged(ctx, team, kept[:600]))
		if claimed := must(db.ClaimChunks(ctx, pin, addresses))(t); len(kept) != 1201 || len(claimed) != 601 {
			t.Errorf("added %d, and claimed %d", len(kept), len(claimed))
		}
		check(t, db.ReleasePin(ctx, pin))
		check(t, db.ForgetChunks(ctx, must(db.BeginCollection(ctx))(t)(team), func(c store.Chunk) bool { return c == kept[0] || c == kept[1200] }))
		count, size, err := db.CountChunks(ctx)
		if damaged := must(db.DamagedChunks(ctx, team))(t); err != nil || count != 1 || size != 1<<32 || len(damaged) != 1 {
			t.Errorf("left %d chunks of %d bytes, and %d damaged: %v", count, size, len(damaged), err)
		}
	})
}

// Every parcel is fetched before its record goes, while hosts upload from a few chunks and two others collect.
func TestHostsAtOnce(t *testing.T) {
	onBoth(t, func(t *testing.T, w *world) {
		uploading, done := context.WithCancel(t.Context())
		var uploaders, collectors sync.WaitGroup
		for range 2 {
			h := w.host()
			collectors.Go(func() {
				every(uploading, 5*time.Millisecond, func() {
					if _, err := h.Collect(t.Context(), w.live); err != nil && !errors.Is(err, errUnsettled) {
						t.Error(err)
					}
				})
			})
		}
		for range 3 {
			h := w.host(func(c *Config) { c.CacheMiB = 0 })
			uploaders.Go(func() {
				var base string
				for range 10 {
					p, err := h.tryPut(w.order(string([]byte{'a' + rand.N[byte](3), 'd' + rand.N[byte](6)}), base))
					if w.drop(base); err == nil {
						_, err = h.tryGet(team, p.ID)
					}
					if err != nil {
						t.Error(err)
					}
					if base = p.ID; rand.N(3) == 0 {
						w.drop(base)
					}
				}
				w.drop(base)
			})
		}
		uploaders.Wait()
		done()
		collectors.Wait()
		w.host().collect()
		w.holds(0, 0)
	})
}
