package daemon

import (
	"io"
	"net/http"
	"net/http/httptest"
	"os"
	"strings"
	"testing"

	"github.com/ingle-sh/ingle/appliance/internal/auth"
	"github.com/ingle-sh/ingle/appliance/internal/bucket/buckettest"
	"github.com/ingle-sh/ingle/appliance/internal/doctor"
	"github.com/ingle-sh/ingle/appliance/internal/keyring"
	"github.com/ingle-sh/ingle/appliance/internal/store"
	"github.com/ingle-sh/ingle/appliance/internal/store/pgtest"
	"github.com/ingle-sh/ingle/appliance/test/harness"
)

func TestASingleHostBecomesAFleet(t *testing.T) {
	ctx, url := t.Context(), pgtest.URL(t)
	h := newFleetHost(t, "a", url, nil)
	_, err := InitFleet(ctx, h.location(), "")
	refused(t, err, "no records to move")
	single := harness.Must(store.Open(ctx, h.dir.database()))(t)
	before := harness.Must(openInstallation(ctx, single, h.dir, "", quiet))(t)
	harness.Check(t, writeFirstKey(ctx, single, h.dir, quiet))
	harness.Must(ownCA(h.dir))(t)
	harness.Check(t, single.Close())
	caPEM, apiKey, keys := contentOf(t, h.dir.caCert()), contentOf(t, h.dir.apiKey()), harness.Must(keyring.Load(h.dir.masterKey()))(t)

	unlock := harness.Must(h.dir.lock())(t)
	_, err = InitFleet(ctx, h.location(), "")
	refused(t, err, "stop it first")
	unlock()
	other := newFleetHost(t, "other", pgtest.URL(t), keyring.Generate())
	harness.Check(t, other.start(ctx))
	_, err = InitFleet(ctx, other.location(), "")
	refused(t, err, "already a host of that fleet")
	_, err = InitFleet(ctx, Location{string(h.dir), other.opts.Database}, "")
	refused(t, err, "already holds installation "+other.id)
	_, err = InitFleet(ctx, h.location(), other.opts.MasterKeyFile)
	refused(t, err, "does not open this database")
	harness.Must(h.dir.checkSetUp(DatabaseOptions{}))(t)

	// Killed before the commit, then after it, and then not at all.
	harness.Check(t, h.dir.writeIdentity(before.hostID, before.id))
	moved := harness.Must(InitFleet(ctx, h.location(), ""))(t)
	harness.Check(t, os.Rename(moved.KeptFile, h.dir.database()))
	for _, database := range []DatabaseOptions{{}, h.opts.Database} {
		_, err = h.dir.checkSetUp(database)
		refused(t, err, "run `ingle fleet init` again")
	}
	for range 2 {
		harness.Equal(t, "the result", *harness.Must(InitFleet(ctx, h.location(), ""))(t), *moved)
	}
	harness.Equal(t, "the kept file's installation", harness.Must(store.Inspect(ctx, moved.KeptFile))(t).InstallationID, before.id)

	for _, host := range []*fleetHost{newFleetHost(t, "b", url, keys), h} {
		harness.Check(t, host.start(ctx))
		host.checkTrustedBy(t, caPEM)
	}
	harness.Equal(t, "the host", h.id+h.hostID, before.id+before.hostID)
	harness.Must(auth.Authenticate(ctx, h.db, strings.TrimSpace(apiKey)))(t)
}

func TestAFleetsMasterKeyChangesWithItsLastHost(t *testing.T) {
	ctx, url, old := t.Context(), pgtest.URL(t), keyring.Generate()
	a, b, both := newFleetHost(t, "a", url, old), newFleetHost(t, "b", url, old), old.WithNewKey()
	restart := func(h *fleetHost, keys, wantInUse *keyring.File) {
		t.Helper()
		h.giveKeys(t, keys)
		harness.Check(t, h.start(ctx))
		record := harness.Must(h.db.Installation(ctx))(t)
		harness.Equal(t, "the key in use", harness.Must(keyring.KeyID(record.SealedCAKey))(t), wantInUse.Current())
	}
	restart(a, old, old)
	restart(b, old, old)
	restart(a, both, old)
	keys := harness.Must(OpenMasterKeys(ctx, a.location()))(t)
	defer keys.Close()
	_, err := keys.Rotate(ctx)
	refused(t, err, "restart every host")
	_, err = keys.Drop(ctx, both)
	refused(t, err, "these hosts: b")

	restart(b, both, both)
	restart(b, old.With(both), both) // a file in another order undoes nothing
	restart(b, harness.Must(keys.Drop(ctx, both))(t), both)
	b.checkTrustedBy(t, contentOf(t, a.dir.caCert()))
	b.giveKeys(t, old)
	refused(t, b.start(ctx), "does not open this database")
}

func TestTheDoctorReachesTheDatabaseAndTheBucket(t *testing.T) {
	buckettest.Setenv()
	// All that the doctor asks of a bucket is one list.
	s3 := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if !strings.HasPrefix(r.URL.Path, "/ours") {
			w.WriteHeader(http.StatusForbidden)
		}
		_, _ = io.WriteString(w, "<ListBucketResult/>")
	}))
	defer s3.Close()
	examine := func(at Location, bucket string) (all string) {
		Examine(t.Context(), at, BucketOptions{URL: bucket, Endpoint: s3.URL}, func(f doctor.Finding) { all += f.Status + " " + f.Check + " " + f.Detail + "\n" })
		return all
	}
	at := Location{t.TempDir(), DatabaseOptions{URL: pgtest.URL(t)}}
	harness.Contains(t, "an empty database", examine(at, "s3://ours"), "ok database", "none yet", "ok bucket")
	h := newFleetHost(t, "a", at.Database.URL, keyring.Generate())
	harness.Check(t, h.start(t.Context()))
	harness.Contains(t, "a fleet", examine(h.location(), "s3://theirs"), "ok database", h.id, "warning bucket")
	harness.Contains(t, "no setting", examine(Location{DataDir: string(h.dir)}, "s3://ours"), "missing records")
	at.Database.URL += "&dbname=none"
	harness.Contains(t, "no database", examine(at, "s3://ours"), "missing database", "does not exist")
}
