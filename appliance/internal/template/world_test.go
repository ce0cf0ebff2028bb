package template

import (
	"context"
	"crypto/rand"
	"crypto/sha256"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/aws/aws-sdk-go-v2/service/s3"
	"github.com/google/uuid"

	"github.com/ingle-sh/ingle/appliance/api"
	"github.com/ingle-sh/ingle/appliance/internal/bucket/buckettest"
	"github.com/ingle-sh/ingle/appliance/internal/egress"
	"github.com/ingle-sh/ingle/appliance/internal/fleet"
	"github.com/ingle-sh/ingle/appliance/internal/keyring"
	"github.com/ingle-sh/ingle/appliance/internal/parcel"
	"github.com/ingle-sh/ingle/appliance/internal/peer"
	"github.com/ingle-sh/ingle/appliance/internal/secret"
	"github.com/ingle-sh/ingle/appliance/internal/store"
	"github.com/ingle-sh/ingle/appliance/internal/store/pgtest"
	"github.com/ingle-sh/ingle/appliance/internal/store/storetest"
	"github.com/ingle-sh/ingle/guest/bundle"
)

const team = store.DefaultTeam

var (
	objects *buckettest.Server
	quiet   = slog.New(slog.DiscardHandler)
	denial  = buckettest.Refusal(http.StatusForbidden, "AccessDenied")
)

func TestMain(m *testing.M) {
	buckettest.Setenv()
	var err error
	if objects, err = buckettest.Start("127.0.0.1"); err != nil {
		fmt.Fprintln(os.Stderr, err)
		os.Exit(1)
	}
	defer objects.Stop()
	m.Run()
}

func must[T any](v T, err error) func(*testing.T) T {
	return func(t *testing.T) T {
		t.Helper()
		check(t, err)
		return v
	}
}

func eventually(t *testing.T, what string, holds func() bool) {
	t.Helper()
	for deadline := time.Now().Add(time.Minute); !holds(); time.Sleep(20 * time.Millisecond) {
		if time.Now().After(deadline) {
			t.Fatalf("timed out until %s", what)
		}
	}
}

// world is an installation with a real database, bucket and peers. Its builds
// make small files in place of booting a machine.
type world struct {
	t       *testing.T
	connect func() *store.Store
	bucket  string
	keys    *keyring.Keyring
	// Builds wait while there is a gate, until it is closed.
	gate     atomic.Pointer[chan struct{}]
	attempts atomic.Int64
}

func worldOn(t *testing.T, connect func() *store.Store) *world {
	return &world{t: t, connect: connect, bucket: buckettest.NewURL(), keys: keyring.New(keyring.Generate())}
}

func postgres(t *testing.T) (connect func() *store.Store) {
	url := pgtest.URL(t)
	return func() *store.Store { return storetest.Join(t, url) }
}

func newFleet(t *testing.T) *world {
	t.Parallel()
	return worldOn(t, postgres(t))
}

func newSingle(t *testing.T) *world {
	t.Parallel()
	db := must(store.Open(t.Context(), filepath.Join(t.TempDir(), "db")))(t)
	t.Cleanup(func() { check(t, db.Close()) })
	return worldOn(t, func() *store.Store { return db })
}

func (w *world) holdBuilds() (letGo func()) {
	gate := make(chan struct{})
	w.gate.Store(&gate)
	return func() { close(gate) }
}

func (w *world) construct(ctx context.Context, b *builder) (err error) {
	w.attempts.Add(1)
	b.say("working")
	if gate := w.gate.Load(); gate != nil {
		select {
		case <-*gate:
		case <-ctx.Done():
			return ctx.Err()
		}
	}
	switch {
	case b.build.ParentID != "":
		return b.inherit(ctx)
	case b.build.Spec.FromImage == "broken":
		return errors.New("no such image")
	}
	root := b.dirs.root(b.build.ID)
	if err := errors.Join(os.WriteFile(root, []byte(rand.Text()), 0o444), os.WriteFile(b.dirs.layer(b.build.ID, 0), []byte(rand.Text()), 0o400)); err != nil {
		return err
	}
	b.say("done")
	b.build.Layers = 1
	b.build.RootSHA256, err = bundle.Digest(root)
	return err
}

type host struct {
	*Service
	t     *testing.T
	setup setup
	proxy *buckettest.Proxy
	stop  func()
}

type setup struct {
	id, dir  string
	lease    time.Duration
	noBucket bool
	fault    buckettest.Fault
	// before runs ahead of Recover.
	before func(*Service)
}

func (w *world) host() *host { return w.start(setup{}) }

func (w *world) start(c setup) *host {
	t, ctx, db := w.t, w.t.Context(), w.connect()
	if c.id == "" {
		c.id = uuid.NewString()
	}
	if c.dir == "" {
		c.dir = t.TempDir()
	}
	if c.lease == 0 {
		c.lease = time.Hour // and so never the steward
	}
	h := &host{t: t, setup: c, proxy: objects.Proxy(t)}
	h.proxy.Set(c.fault)
	config := Config{Dir: filepath.Join(c.dir, "templates"), Store: db, Policies: &egress.Service{Store: db}, Secrets: &secret.Service{Store: db}, Log: quiet}
	server, report := httptest.NewUnstartedServer(nil), store.HostReport{}
	if db.Shared() {
		config.Peers, report.Address = must(peer.New(w.keys.MAC([]byte("fleet TLS")), c.id))(t), server.Listener.Addr().String()
		server.Listener, server.Config.Handler = config.Peers.Listener(server.Listener), config.Peers.Accept(config.Peers.Mount(http.NotFoundHandler()))
	}
	server.Start()
	config.Fleet = must(fleet.Join(ctx, fleet.Config{ID: c.id, Name: "host-" + c.id[:8], Report: report, Lease: c.lease, Store: db, Log: quiet}))(t)
	if !c.noBucket {
		config.Parcels = must(parcel.Open(ctx, parcel.Config{
			URL: w.bucket, Endpoint: h.proxy.Endpoint, Dir: filepath.Join(c.dir, "parcels"), InstallationID: team, HostID: c.id, Store: db, Keyring: w.keys, Log: quiet,
		}))(t)
	}
	h.Service = New(config)
	h.construct = w.construct
	h.stop = sync.OnceFunc(func() {
		h.Close()
		server.CloseClientConnections()
		server.Close()
		if h.Peers != nil {
			h.Peers.Close()
		}
		h.Parcels.Close()
		h.Fleet.Leave()
	})
	t.Cleanup(h.stop)
	if c.before != nil {
		c.before(h.Service)
	}
	check(t, h.Recover(ctx))
	check(t, h.Fleet.ReportLoad(ctx, func() store.HostLoad { return store.HostLoad{} }))
	return h
}

// lapse ends the host's lease, and leaves it running.
func (h *host) lapse() {
	record := must(h.Store.Host(h.t.Context(), h.hostID))(h.t)
	must(h.Store.TakeLease(h.t.Context(), h.hostID, record.Name, record.HostReport, 0))(h.t)
}

func (h *host) lose() {
	h.stop()
	h.lapse()
}

func (h *host) create(spec api.TemplateSpec) string {
	h.t.Helper()
	if spec.Name = "t" + strings.ToLower(rand.Text()); spec.FromTemplate == "" && spec.FromImage == "" {
		spec.FromImage = "image"
	}
	return must(h.Create(h.t.Context(), store.Caller{TeamID: team}, spec, store.Claim{}))(h.t)
}

func (h *host) get(id string) api.Template {
	h.t.Helper()
	return must(h.Get(h.t.Context(), team, id))(h.t)
}

func (h *host) settled(id string, want api.BuildState) api.Template {
	h.t.Helper()
	ctx, cancel := context.WithTimeout(h.t.Context(), time.Minute)
	defer cancel()
	h.Wait(ctx, id)
	got := h.get(id)
	if got.LatestBuild.State != want {
		h.t.Fatalf("the build is %+v, want %s", got.LatestBuild, want)
	}
	return got
}

func (h *host) build(spec api.TemplateSpec) string {
	h.t.Helper()
	return h.settled(h.create(spec), api.BuildReady).ID
}

func (h *host) rebuild(id string) {
	h.t.Helper()
	h.settled(must(h.Rebuild(h.t.Context(), team, id, api.RebuildRequest{}))(h.t), api.BuildReady)
}

func (h *host) drained() {
	h.t.Helper()
	eventually(h.t, "the backlog is empty", func() bool { return must(h.Backlog(h.t.Context()))(h.t) == 0 })
}

func (h *host) record(id string) *store.Template {
	return must(h.Store.Templates.InAnyTeam(h.t.Context(), id))(h.t)
}

// use gets a version's root image as a sandbox does, and checks its content.
func (h *host) use(id string, version int) (store.Origin, error) {
	origin, path, release, err := h.Root(h.t.Context(), team, id, version)
	if err != nil {
		return origin, err
	}
	defer release()
	if sum, err := bundle.Digest(path); err != nil || sum != origin.RootSHA256 {
		return origin, fmt.Errorf("the root image has the digest %s: %w", sum, err)
	}
	return origin, nil
}

func (h *host) log(id string, version int) string {
	h.t.Helper()
	log := must(h.BuildLog(h.t.Context(), team, id, version))(h.t)
	defer log.Close()
	return string(must(io.ReadAll(log))(h.t))
}

func (h *host) put(content string) string {
	sum := fmt.Sprintf("%x", sha256.Sum256([]byte(content)))
	return must(h.PutArchive(h.t.Context(), team, sum, strings.NewReader(content)))(h.t).SHA256
}

func (h *host) read(sum string) string {
	h.t.Helper()
	return string(must(os.ReadFile(must(h.Upload(h.t.Context(), team, sum, "sha256"))(h.t)))(h.t))
}

func (h *host) sweepNow() {
	h.mu.Lock()
	defer h.mu.Unlock()
	check(h.t, h.sweepBuilds(h.t.Context()))
}

// damage overwrites all that the world has in the bucket.
func (w *world) damage() {
	name, prefix := buckettest.Bucket, strings.TrimPrefix(w.bucket, "s3://"+buckettest.Bucket+"/")
	for _, o := range must(objects.S3.ListObjectsV2(w.t.Context(), &s3.ListObjectsV2Input{Bucket: &name, Prefix: &prefix}))(w.t).Contents {
		object := must(objects.S3.GetObject(w.t.Context(), &s3.GetObjectInput{Bucket: &name, Key: o.Key}))(w.t).Body
		content := must(io.ReadAll(object))(w.t)
		check(w.t, object.Close())
		content[len(content)-1] ^= 1
		must(objects.S3.PutObject(w.t.Context(), &s3.PutObjectInput{Bucket: &name, Key: o.Key, Body: strings.NewReader(string(content))}))(w.t)
	}
}
