package parcel

import (
	"bytes"
	"context"
	"crypto/sha256"
	"fmt"
	"io"
	"log/slog"
	"math/rand/v2"
	"net/http"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/aws/aws-sdk-go-v2/service/s3"
	"github.com/google/uuid"

	"github.com/ingle-sh/ingle/appliance/api"
	"github.com/ingle-sh/ingle/appliance/internal/bucket/buckettest"
	"github.com/ingle-sh/ingle/appliance/internal/keyring"
	"github.com/ingle-sh/ingle/appliance/internal/store"
	"github.com/ingle-sh/ingle/appliance/internal/store/pgtest"
	"github.com/ingle-sh/ingle/appliance/internal/store/storetest"
)

const team = store.DefaultTeam

var server *buckettest.Server

func TestMain(m *testing.M) {
	buckettest.Setenv()
	var err error
	if server, err = buckettest.Start("127.0.0.1"); err != nil {
		fmt.Fprintln(os.Stderr, err)
		os.Exit(1)
	}
	defer server.Stop()
	m.Run()
}

func check(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func must[T any](v T, err error) func(testing.TB) T {
	return func(t testing.TB) T {
		t.Helper()
		check(t, err)
		return v
	}
}

// world is an installation: a database, a prefix of the bucket, and records that refer to parcels.
type world struct {
	t       testing.TB
	config  Config
	connect func() *store.Store

	mu      sync.Mutex
	records []string
}

func newWorld(t testing.TB) *world {
	path := filepath.Join(t.TempDir(), "db")
	db := must(store.Open(t.Context(), path))(t)
	t.Cleanup(func() { check(t, db.Close()) })
	return worldOf(t, func() *store.Store { return db })
}

func worldOf(t testing.TB, connect func() *store.Store) *world {
	return &world{t: t, connect: connect, config: Config{
		URL: buckettest.NewURL(), InstallationID: uuid.NewString(), CacheMiB: 16, Keyring: keyring.New(keyring.Generate()), Log: slog.New(slog.DiscardHandler),
	}}
}

// onBoth runs a test on each kind of database.
func onBoth(t *testing.T, test func(*testing.T, *world)) {
	t.Parallel()
	t.Run("SQLite", func(t *testing.T) { test(t, newWorld(t)) })
	t.Run("PostgreSQL", func(t *testing.T) {
		url := pgtest.URL(t)
		// Hosts take turns at three pools, which keeps within the server's connections.
		pools, turn := []*store.Store{storetest.Join(t, url), storetest.Join(t, url), storetest.Join(t, url)}, 0
		test(t, worldOf(t, func() *store.Store { turn++; return pools[turn%len(pools)] }))
	})
}

// host is a service with its own disk, and its own way to the bucket.
type host struct {
	*Service
	*world
	proxy *buckettest.Proxy
}

func (w *world) host(changes ...func(*Config)) *host {
	c, proxy := w.config, server.Proxy(w.t)
	c.Dir, c.Endpoint, c.Store = w.t.TempDir(), proxy.Endpoint, w.connect()
	for _, change := range changes {
		change(&c)
	}
	s := must(Open(w.t.Context(), c))(w.t)
	w.t.Cleanup(s.Close)
	return &host{s, w, proxy}
}

func (w *world) record(p store.Parcel) error {
	w.mu.Lock()
	defer w.mu.Unlock()
	w.records = append(w.records, p.ID)
	return nil
}

func (w *world) drop(id string) {
	w.mu.Lock()
	defer w.mu.Unlock()
	w.records = slices.DeleteFunc(w.records, func(other string) bool { return other == id })
}

func (w *world) live(context.Context) ([]string, error) {
	w.mu.Lock()
	defer w.mu.Unlock()
	return slices.Clone(w.records), nil
}

// data returns a chunk for each letter: zeros for a dot, and otherwise the same for the same letter.
// Only 8 KiB of each is random, which keeps the tests quick.
func data(letters string) []byte {
	content := make([]byte, len(letters)*chunkBytes)
	for i, letter := range []byte(letters) {
		if letter != '.' {
			_, _ = rand.NewChaCha8([32]byte{letter}).Read(content[i*chunkBytes:][:8192])
		}
	}
	return content
}

func digest(content []byte) string { return fmt.Sprintf("%x", sha256.Sum256(content)) }

func digests(content []byte) map[int64]string {
	found := map[int64]string{}
	for i, chunk := range slices.Collect(slices.Chunk(content, chunkBytes)) {
		if !bytes.Equal(chunk, zeros[:len(chunk)]) {
			found[int64(i)] = digest(chunk)
		}
	}
	return found
}

func (w *world) file(name string, content []byte) File {
	path := filepath.Join(w.t.TempDir(), "file")
	f := must(os.Create(path))(w.t)
	defer f.Close()
	check(w.t, f.Truncate(int64(len(content))))
	check(w.t, writePages(f, content, 0))
	return File{Name: name, Path: path}
}

func (w *world) order(letters, base string) Order {
	return Order{Team: team, Base: base, Files: []File{w.file("disk", data(letters))}}
}

func (h *host) tryPut(order Order) (made store.Parcel, err error) {
	err = h.Put(h.t.Context(), order, func(p store.Parcel) error {
		made = p
		return h.record(p)
	})
	return made, err
}

func (h *host) put(letters, base string) string {
	h.t.Helper()
	return must(h.tryPut(h.order(letters, base)))(h.t).ID
}

func (h *host) tryGet(team, id string) (dir string, err error) {
	h.t.Helper()
	dir = filepath.Join(h.t.TempDir(), "got")
	if err = h.Get(h.t.Context(), team, id, dir); err != nil {
		if left := append(must(os.ReadDir(filepath.Dir(dir)))(h.t), must(os.ReadDir(h.partialDir()))(h.t)...); len(left) > 0 {
			h.t.Errorf("a failed Get left %v", left)
		}
	}
	return dir, err
}

// whole checks that a host with nothing can fetch a parcel.
func (w *world) whole(id, letters string) {
	w.t.Helper()
	dir := must(w.host().tryGet(team, id))(w.t)
	if !bytes.Equal(must(os.ReadFile(filepath.Join(dir, "disk")))(w.t), data(letters)) {
		w.t.Errorf("the parcel does not hold %q", letters)
	}
}

func (h *host) collect() api.Collection {
	h.t.Helper()
	return must(h.Collect(h.t.Context(), h.live))(h.t)
}

// objects returns the keys that contain a text, and the size of their objects.
func (w *world) objects(text string) (keys []string, size int64) {
	prefix := strings.TrimPrefix(w.config.URL, "s3://"+buckettest.Bucket+"/") + "/"
	for pages := s3.NewListObjectsV2Paginator(server.S3, &s3.ListObjectsV2Input{Bucket: new(buckettest.Bucket), Prefix: &prefix}); pages.HasMorePages(); {
		for _, o := range must(pages.NextPage(w.t.Context()))(w.t).Contents {
			if strings.Contains(*o.Key, text) {
				keys, size = append(keys, *o.Key), size+*o.Size
			}
		}
	}
	return keys, size
}

func (w *world) holds(chunks, manifests int) {
	w.t.Helper()
	c, _ := w.objects("/chunks/")
	m, _ := w.objects("/parcels/")
	if len(c) != chunks || len(m) != manifests {
		w.t.Errorf("the bucket has %d chunks and %d manifests, want %d and %d", len(c), len(m), chunks, manifests)
	}
}

func (w *world) only(text string) string {
	w.t.Helper()
	keys, _ := w.objects(text)
	if len(keys) != 1 {
		w.t.Fatalf("the objects with %q are %q", text, keys)
	}
	return keys[0]
}

func (h *host) chunkOf(letter string) string { return h.only(h.codec.of(team).addressOf(data(letter))) }

func (w *world) read(key string) []byte {
	out := must(server.S3.GetObject(w.t.Context(), &s3.GetObjectInput{Bucket: new(buckettest.Bucket), Key: &key}))(w.t)
	defer out.Body.Close()
	return must(io.ReadAll(out.Body))(w.t)
}

func (w *world) write(key string, object []byte) {
	must(server.S3.PutObject(w.t.Context(), &s3.PutObjectInput{Bucket: new(buckettest.Bucket), Key: &key, Body: bytes.NewReader(object)}))(w.t)
}

func (w *world) lose(key string) {
	must(server.S3.DeleteObject(w.t.Context(), &s3.DeleteObjectInput{Bucket: new(buckettest.Bucket), Key: &key}))(w.t)
}

func (w *world) flip(key string) {
	object := w.read(key)
	object[len(object)/2] ^= 1
	w.write(key, object)
}

func is(r *http.Request, method, text string) bool {
	return r.Method == method && strings.Contains(r.URL.Path, text)
}

// stall starts work, and returns once its first request of some kind is held. resume lets that go, and waits for the work.
func (h *host) stall(method, text string, work func() error) (resume func() error) {
	h.t.Helper()
	arrived, released, done := make(chan struct{}), make(chan struct{}), make(chan error, 1)
	arrive, release := sync.OnceFunc(func() { close(arrived) }), sync.OnceFunc(func() { close(released) })
	h.t.Cleanup(release)
	h.proxy.Set(func(_ http.ResponseWriter, r *http.Request) bool {
		if is(r, method, text) {
			arrive()
			<-released
		}
		return false
	})
	go func() { done <- work() }()
	select {
	case <-arrived:
	case err := <-done:
		h.t.Fatalf("there was no %s of %s: %v", method, text, err)
	}
	return func() error { release(); return <-done }
}

// stallPut holds an upload at a request. finish returns the parcel's ID.
func (h *host) stallPut(method, text string, order Order) (finish func() (string, error)) {
	h.t.Helper()
	var made store.Parcel
	resume := h.stall(method, text, func() (err error) {
		made, err = h.tryPut(order)
		return err
	})
	return func() (string, error) {
		err := resume()
		return made.ID, err
	}
}

func (h *host) stallCollect(method, text string) (resume func() error) {
	h.t.Helper()
	return h.stall(method, text, func() error {
		_, err := h.Collect(h.t.Context(), h.live)
		return err
	})
}
