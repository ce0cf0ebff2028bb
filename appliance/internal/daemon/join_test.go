package daemon

import (
	"context"
	"crypto/x509"
	"errors"
	"log/slog"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/ingle-sh/ingle/appliance/internal/auth"
	"github.com/ingle-sh/ingle/appliance/internal/keyring"
	"github.com/ingle-sh/ingle/appliance/internal/store"
	"github.com/ingle-sh/ingle/appliance/internal/store/pgtest"
	"github.com/ingle-sh/ingle/appliance/internal/store/storetest"
	"github.com/ingle-sh/ingle/appliance/test/harness"
)

var quiet = slog.New(slog.DiscardHandler)

func refused(t *testing.T, err error, wants ...string) {
	t.Helper()
	if err == nil {
		t.Fatalf("no error, want %q", wants)
	}
	harness.Contains(t, "the error", err.Error(), wants...)
}

func contentOf(t *testing.T, path string) string {
	t.Helper()
	return string(harness.Must(os.ReadFile(path))(t))
}

// fleetHost is a host's start, as far as its lease.
type fleetHost struct {
	*installation
	opts   Options
	dir    dataDir
	db     *store.Store
	keeper *certificateKeeper
}

func newFleetHost(t *testing.T, name, url string, keys *keyring.File) *fleetHost {
	h := &fleetHost{dir: dataDir(t.TempDir()), db: storetest.Join(t, url)}
	h.opts = Options{
		Listen: "127.0.0.1:0", Database: DatabaseOptions{URL: url}, Bucket: BucketOptions{URL: "s3://ours"},
		Fleet: FleetOptions{HostName: name, Address: name + ":7071", Listen: ":7071"},
	}
	h.opts.DataDir = string(h.dir)
	harness.Check(t, h.dir.prepare())
	if keys != nil {
		h.giveKeys(t, keys)
	}
	return h
}

func (h *fleetHost) giveKeys(t *testing.T, keys *keyring.File) {
	h.opts.MasterKeyFile = filepath.Join(t.TempDir(), "key")
	harness.Check(t, keys.Create(h.opts.MasterKeyFile))
}

func (h *fleetHost) location() Location { return Location{string(h.dir), h.opts.Database} }

func (h *fleetHost) start(ctx context.Context) (err error) {
	if _, err := h.dir.checkSetUp(h.opts.Database); err != nil {
		return err
	}
	if h.keeper, err = newCertificateKeeper(h.opts, h.dir, "*.localhost"); err != nil {
		return err
	}
	if h.installation, err = openHost(ctx, h.db, h.opts, &sockets{certificates: h.keeper}, quiet); err == nil {
		_, err = h.db.TakeLease(ctx, h.hostID, h.hostName, store.HostReport{}, time.Hour)
	}
	return err
}

func (h *fleetHost) checkTrustedBy(t *testing.T, caPEM string) {
	t.Helper()
	roots := x509.NewCertPool()
	roots.AppendCertsFromPEM([]byte(caPEM))
	harness.Must(h.keeper.current.Load().api.Leaf.Verify(x509.VerifyOptions{Roots: roots}))(t)
	harness.Equal(t, "ca.pem", contentOf(t, h.dir.caCert()), caPEM)
}

func TestHostsThatStartAtOnceMakeOneInstallation(t *testing.T) {
	url, keys := pgtest.URL(t), keyring.Generate()
	hosts := []*fleetHost{newFleetHost(t, "a", url, keys), newFleetHost(t, "b", url, keys), newFleetHost(t, "c", url, keys)}
	errs := make([]error, len(hosts))
	var starting sync.WaitGroup
	for i, h := range hosts {
		starting.Go(func() { errs[i] = h.start(t.Context()) })
	}
	starting.Wait()
	harness.Check(t, errors.Join(errs...))
	ids, firstKeys := map[string]bool{}, 0
	for _, h := range hosts {
		harness.Equal(t, "the installation", h.id, hosts[0].id)
		h.checkTrustedBy(t, contentOf(t, hosts[0].dir.caCert()))
		if key, err := os.ReadFile(h.dir.apiKey()); err == nil {
			firstKeys++
			harness.Must(auth.Authenticate(t.Context(), h.db, strings.TrimSpace(string(key))))(t)
		}
		ids[h.hostID] = true
		harness.Check(t, h.start(t.Context()))
		ids[h.hostID] = true
	}
	harness.Equal(t, "first keys", firstKeys, 1)
	harness.Equal(t, "hosts' IDs, across a restart", len(ids), len(hosts))

	// Before it reaches the database, a host that has joined before is trusted already.
	hosts[1].keeper = harness.Must(newCertificateKeeper(hosts[1].opts, hosts[1].dir, "*.localhost"))(t)
	hosts[1].checkTrustedBy(t, contentOf(t, hosts[0].dir.caCert()))
	file := harness.Must(ResetKey(t.Context(), hosts[1].location()))(t)
	harness.Must(auth.Authenticate(t.Context(), hosts[2].db, strings.TrimSpace(contentOf(t, file))))(t)
}

func TestAHostThatDoesNotBelongIsRefused(t *testing.T) {
	ctx, url, keys := t.Context(), pgtest.URL(t), keyring.Generate()
	h := newFleetHost(t, "a", url, nil)
	refused(t, h.start(ctx), "master-key generate")
	h.giveKeys(t, keys)
	harness.Check(t, h.start(ctx))

	stranger := newFleetHost(t, "b", url, keyring.Generate())
	refused(t, stranger.start(ctx), "does not open this database")
	stranger.giveKeys(t, keys)
	stranger.opts.Bucket.URL = "s3://other"
	refused(t, stranger.start(ctx), "s3://ours", "ingle bucket moved")
	harness.Equal(t, "a refused host has an identity", harness.Must(stranger.dir.readIdentity())(t).inFleet(), false)
	harness.Check(t, os.Mkdir(filepath.Join(stranger.dir.sandboxes(), "one"), 0o700))
	refused(t, stranger.start(ctx), "no host.json")
	harness.Check(t, os.WriteFile(stranger.dir.database(), []byte("records"), 0o600))
	refused(t, stranger.start(ctx), "ingle fleet init")
	for content, want := range map[string]string{`{"version":2}`: "newer release", `{"version":1}`: "damaged", "": "damaged"} {
		harness.Check(t, os.WriteFile(stranger.dir.identity(), []byte(content), 0o600))
		refused(t, stranger.start(ctx), want)
	}

	_, err := h.dir.checkSetUp(DatabaseOptions{})
	refused(t, err, "set --database-url")
	_, err = BackupTo(ctx, BackupOptions{DataDir: string(h.dir)}, filepath.Join(t.TempDir(), "backup"))
	refused(t, err, "PostgreSQL's own backups")
	_, err = Restore(ctx, RestoreOptions{DataDir: string(h.dir)}, strings.NewReader(""))
	refused(t, err, "PostgreSQL's own backups")

	_, err = BucketMoved(ctx, h.location(), stranger.opts.Bucket)
	refused(t, err, "running on a")
	harness.Must(h.db.TakeLease(ctx, h.hostID, "a", store.HostReport{Stopped: true}, time.Hour))(t)
	harness.Must(BucketMoved(ctx, h.location(), stranger.opts.Bucket))(t)
	refused(t, h.start(ctx), "bucket is s3://other")

	other := newFleetHost(t, "c", pgtest.URL(t), keys)
	h.db, h.opts.Database = other.db, other.opts.Database
	refused(t, h.start(ctx), "the database is empty")
	harness.Check(t, other.start(ctx))
	refused(t, h.start(ctx), "the database to "+other.id)
	_, err = ResetKey(ctx, h.location())
	refused(t, err, "the database to "+other.id)
}

func TestASingleHostKeepsItsBucketOnceItHasUploaded(t *testing.T) {
	r := newKeyRig(t)
	r.ok(r.start())
	check := func(url string) error { return checkBucket(t.Context(), r.db, BucketOptions{URL: url}) }
	for _, url := range []string{"", "s3://typo", "", "s3://ours/"} {
		r.ok(check(url))
	}
	pin := harness.Must(r.db.PinParcel(t.Context(), store.DefaultTeam, store.DefaultTeam, "", time.Minute))(t)
	r.ok(r.db.CompleteParcel(t.Context(), pin, time.Minute))
	r.ok(check("s3://ours"))
	r.fails(check(""), "has files in s3://ours")
	r.fails(check("s3://new"), "ingle bucket moved")
	harness.Must(BucketMoved(t.Context(), Location{DataDir: string(r.dir)}, BucketOptions{URL: "s3://new"}))(t)
	harness.Equal(t, "the old bucket's index is kept", harness.Must(r.db.HasUploads(t.Context()))(t), false)
	r.ok(check("s3://new"))
}

func TestAStartWaitsForItsDatabase(t *testing.T) {
	s := serving(t, Options{}, nil)
	ctx, stop := context.WithCancel(t.Context())
	defer stop()
	var log strings.Builder
	ended := make(chan error)
	go func() {
		// No server has its socket in an empty directory.
		database := DatabaseOptions{URL: "postgres://me:hunter2@/ingle?host=" + t.TempDir()}
		_, err := awaitDatabase(ctx, database, s.door, func(string) {}, slog.New(slog.NewTextHandler(&log, nil)))
		ended <- err
	}()
	for _, path := range []string{"/v1/sandboxes", readyPath} {
		harness.Contains(t, path, answerTo(t, s.sockets.all[0], path), "503", "waiting for its database")
	}
	stop()
	refused(t, <-ended, "canceled")
	if !strings.Contains(log.String(), "waiting for the database") || strings.Contains(log.String(), "hunter2") {
		t.Errorf("logged %s", &log)
	}
	_, err := awaitDatabase(t.Context(), DatabaseOptions{URL: pgtest.URL(t) + "&dbname=none"}, s.door, func(string) {}, quiet)
	refused(t, err, "does not exist")
}
