package parcel

import (
	"encoding/binary"
	"encoding/hex"
	"errors"
	"hash/crc32"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/google/uuid"

	"github.com/ingle-sh/ingle/appliance/internal/bucket"
	"github.com/ingle-sh/ingle/appliance/internal/bucket/buckettest"
	"github.com/ingle-sh/ingle/appliance/internal/keyring"
)

func (w *world) damagedAt(id, key string) {
	w.t.Helper()
	if _, err := w.host().tryGet(team, id); !errors.Is(err, ErrDamaged) || !strings.Contains(err.Error(), key) {
		w.t.Errorf("got %v, want damage to %s", err, key)
	}
}

func TestDamagedChunkIsCaughtAndNeverReused(t *testing.T) {
	onBoth(t, func(t *testing.T, w *world) {
		h := w.host()
		for _, harm := range []func(key string){
			w.flip, w.lose,
			func(key string) { w.write(key, nil) },
			func(key string) { w.write(key, append(w.read(key), make([]byte, 2*chunkBytes)...)) },
			func(key string) { w.write(key, w.read(h.chunkOf("a"))) },
		} {
			id := h.put("abc", "")
			key := h.chunkOf("b")
			harm(key)
			w.damagedAt(id, key)
			h.collect() // which must not forget the damage while the parcel is live
			for _, base := range []string{id, ""} {
				next := h.put("abc", base)
				w.whole(next, "abc")
				w.drop(next)
			}
			w.drop(id)
			h.collect()
			w.holds(0, 0)
			if left := must(h.Service.config.Store.IndexedTeams(t.Context()))(t); len(left) > 0 {
				t.Error("the index is not empty")
			}
		}
	})
}

func TestDamageFoundDuringAnUpload(t *testing.T) {
	onBoth(t, func(t *testing.T, w *world) {
		h := w.host()
		first := h.put("ab", "")
		finish := h.stallPut("PUT", "/chunks/", w.order("abc", first))
		w.flip(h.chunkOf("a"))
		w.damagedAt(first, h.chunkOf("a"))
		w.whole(must(finish())(t), "abc")
	})
}

func TestLossIsNoticedWithoutAFetch(t *testing.T) {
	t.Parallel()
	w := newWorld(t)
	h := w.host()
	first := h.put("abc", "")
	keys, _ := w.objects("")
	for _, key := range keys {
		w.lose(key)
	}
	second := h.put("abc", first)
	w.whole(second, "abc")

	w.lose(h.chunkOf("b"))
	h.collect()
	w.whole(h.put("abc", second), "abc")
}

func TestDamagedManifest(t *testing.T) {
	t.Parallel()
	w := newWorld(t)
	h := w.host()
	id, other := h.put("a", ""), h.put("b", "")
	key, keys := w.only("parcels/"+id), h.codec.of(team)
	w.write(key, w.read(w.only("parcels/"+other)))
	w.damagedAt(id, key)
	good := `"address": "` + keys.addressOf(data("a")) + `", "sender": "` + id + `"`
	for _, file := range []string{
		`null`, `{"name": "../escape"}`, `{"name": "a", "sha256": "../x"}`, `{"name": "a", "size": -1}`, `{"name": "a", "mode": 8388608}`,
		`{"name": "a", "size": 1, "chunks": [{"index": 1, ` + good + `}]}`,
		`{"name": "a", "size": 1, "chunks": [{"index": 0, "address": "../x", "sender": "` + id + `"}]}`,
	} {
		w.write(key, must(keys.seal(id, []byte(`{"files": [`+file+`]}`)))(t))
		w.damagedAt(id, key)
	}
	w.whole(h.put("a", id), "a")
}

func TestEveryByteOfAnObjectCounts(t *testing.T) {
	keys := must(newCodec(keyring.New(keyring.Generate()), 1))(t).of(team)
	object := must(keys.seal("name", []byte("content")))(t)
	for i := range object {
		flipped := slices.Clone(object)
		flipped[i] ^= 2
		for _, bad := range [][]byte{flipped, object[:i]} {
			if _, err := keys.open("name", bad); !errors.Is(err, errCorrupt) {
				t.Errorf("at byte %d: %v", i, err)
			}
		}
	}
	if _, err := keys.of(uuid.NewString()).open("name", object); !errors.Is(err, errCorrupt) {
		t.Errorf("with another team's keys: %v", err)
	}
}

// A change here means that what is in users' buckets can no longer be read, or no longer be reused.
func TestFormatIsStable(t *testing.T) {
	ring := keyring.New(keyring.Generate())
	ring.SetMACSecret([]byte("secret"))
	keys := must(newCodec(ring, 1))(t).of(team)
	const address = "73e931cb05cd48f4d5401edaf6a400b938ff055c1b171290d56e02ba6eef3a21"
	object := must(hex.DecodeString("01bb57f9eab20c9a17a5b8df56b71b687ceec8d673f7d42337e6d6f7c11b099d1bb85a62f1d3d60f3423a999dff47b6cd6357703bca3bd4859"))(t)
	if content, err := keys.open(address, object); string(content) != "content" || keys.addressOf(content) != address {
		t.Errorf("%q has the address %s: %v", content, keys.addressOf(content), err)
	}
}

func TestWhatCannotBeReadIsNotDamage(t *testing.T) {
	w := newWorld(t)
	id := w.host().put("ab", "")
	refused := func(h *host, want string) {
		t.Helper()
		_, getErr := h.tryGet(team, id)
		_, collectErr := h.Collect(t.Context(), w.live)
		for _, err := range []error{getErr, collectErr} {
			if err == nil || errors.Is(err, ErrDamaged) || !strings.Contains(err.Error(), want) || strings.Contains(err.Error(), "hunter2") {
				t.Errorf("got %v, want %s", err, want)
			}
		}
		w.holds(2, 1)
	}
	refused(w.host(func(c *Config) { c.Keyring = keyring.New(keyring.Generate()) }), "another installation")

	key := w.only("/parcels/")
	object := w.read(key)
	newer := append([]byte{format + 1}, object[1:len(object)-crc32.Size]...)
	w.write(key, binary.BigEndian.AppendUint32(newer, crc32.ChecksumIEEE(newer)))
	refused(w.host(), "newer release")
	w.write(key, object)

	if _, err := w.host(func(c *Config) { c.URL = "s3://absent" }).tryGet(team, id); !errors.Is(err, bucket.ErrNoBucket) || errors.Is(err, ErrDamaged) {
		t.Errorf("from a bucket that does not exist: %v", err)
	}
	t.Setenv("AWS_SECRET_ACCESS_KEY", "hunter2")
	refused(w.host(), "access is denied")
}

func TestOutage(t *testing.T) {
	t.Parallel()
	w := newWorld(t)
	id := w.host().put("abcdefghijklmnopqrstuvwxyz", "")
	closed := httptest.NewServer(nil)
	closed.Close()
	const patience = 200 * time.Millisecond
	silent := w.host(func(c *Config) { c.patience = patience })
	silent.proxy.Set(func(rw http.ResponseWriter, r *http.Request) bool {
		return strings.Contains(r.URL.Path, "/chunks/") && buckettest.Silence(rw, r)
	})
	order := w.order("ABCDEFGHIJKLMNOP", "")
	order.Files[0].Digests = digests(data("ABCDEFGHIJKLMNOP"))
	for _, h := range []*host{silent, w.host(func(c *Config) { c.Endpoint, c.patience = closed.URL, patience })} {
		// Those that wait for a slot fail with the first, or else these would take 20 turns.
		h.sending, h.fetching = newSlots(1), newSlots(1)
		start, dir := time.Now(), t.TempDir()
		var calls sync.WaitGroup
		for range 20 {
			calls.Go(func() {
				if _, err := h.tryPut(order); !errors.Is(err, bucket.ErrUnreachable) {
					t.Errorf("Put: %v", err)
				}
			})
			calls.Go(func() {
				if err := h.Get(t.Context(), team, id, filepath.Join(dir, "got")); !errors.Is(err, bucket.ErrUnreachable) || errors.Is(err, ErrDamaged) {
					t.Errorf("Get: %v", err)
				}
			})
		}
		if calls.Wait(); time.Since(start) > 40*patience {
			t.Errorf("the calls took %s to fail", time.Since(start))
		}
		_, _ = h.tryPut(order) // so that the last request is surely one that failed
		if status := must(h.Status(t.Context()))(t); !strings.Contains(status.StatusMessage, "does not answer") || h.Stats().FailedRequests == 0 {
			t.Errorf("%+v, %+v", status, h.Stats())
		}
	}
	w.whole(id, "abcdefghijklmnopqrstuvwxyz")
	w.holds(26, 1)
}

func TestStatusRecovers(t *testing.T) {
	t.Parallel()
	h := newWorld(t).host()
	h.proxy.Set(buckettest.Refusal(403, "AccessDenied"))
	if _, err := h.tryPut(h.order("a", "")); err == nil || must(h.Status(t.Context()))(t).StatusMessage != err.Error() {
		t.Errorf("the status does not say: %v", err)
	}
	h.proxy.Set(nil)
	h.put("a", "")
	if message := must(h.Status(t.Context()))(t).StatusMessage; message != "" {
		t.Error(message)
	}
}

func TestStalledUploadDoesNotDelayAFetch(t *testing.T) {
	t.Parallel()
	w := newWorld(t)
	h := w.host()
	id := h.put("ab", "")
	finish := h.stallPut("PUT", "/chunks/", w.order("cdefghijklmnopqrstuv", ""))
	must(h.tryGet(team, id))(t)
	must(finish())(t)
}

func TestCache(t *testing.T) {
	t.Parallel()
	w := newWorld(t)
	h := w.host()
	id := h.put("abc", "")
	chunksFetched := func(h *host) int64 {
		before := h.Stats().FetchedBytes
		must(h.tryGet(team, id))(t)
		return (h.Stats().FetchedBytes - before) / 8192
	}
	if cold, warm := chunksFetched(h), chunksFetched(h); cold != 3 || warm != 0 {
		t.Errorf("fetched %d chunks, then %d", cold, warm)
	}
	check(t, os.WriteFile(filepath.Join(h.cache.dir, h.codec.of(team).addressOf(data("b"))), []byte("rot"), 0o600))
	restarted := w.host(func(c *Config) { c.Dir = h.Service.config.Dir })
	if n := chunksFetched(restarted); n != 1 || restarted.Stats().DamagedObjects != 0 {
		t.Errorf("with one bad copy, fetched %d chunks: %+v", n, restarted.Stats())
	}

	c := must(openCache(t.TempDir(), 3*4096))(t)
	for _, name := range []string{"a", "b", "c", "a", "d"} {
		if c.get(name) == nil {
			c.put(name, []byte(name))
		}
	}
	if files := must(os.ReadDir(c.dir))(t); len(files) != 3 || c.get("b") != nil || string(c.get("a")) != "a" {
		t.Errorf("the cache has %v", files)
	}
	if c = must(openCache(c.dir, 0))(t); len(must(os.ReadDir(c.dir))(t)) > 0 || c.size() != 0 {
		t.Error("a cache that was turned off kept its files")
	}
}
