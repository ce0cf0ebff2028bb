package daemon

import (
	"bytes"
	"context"
	"encoding/base64"
	"encoding/hex"
	"errors"
	"fmt"
	"log/slog"
	"os"
	"path/filepath"
	"reflect"
	"strings"
	"testing"
	"time"

	"github.com/ingle-sh/ingle/appliance/api"
	"github.com/ingle-sh/ingle/appliance/internal/keyring"
	"github.com/ingle-sh/ingle/appliance/internal/secret"
	"github.com/ingle-sh/ingle/appliance/internal/store"
)

// keyRig is the part of an appliance that seals, on a real data directory.
type keyRig struct {
	*testing.T
	dir     dataDir
	keyFile string
	db      *store.Store
	ring    *keyring.Keyring
	values  map[string]string // by the secret's ID
}

func newKeyRig(t *testing.T) *keyRig {
	r := &keyRig{T: t, dir: dataDir(t.TempDir()), values: map[string]string{}}
	r.ok(r.dir.prepare())
	t.Cleanup(r.stop)
	return r
}

func (r *keyRig) ok(err error) {
	r.Helper()
	if err != nil {
		r.Fatal(err)
	}
}

func (r *keyRig) fails(err error, want string) {
	r.Helper()
	if err == nil || !strings.Contains(err.Error(), want) {
		r.Fatalf("got %v, want %q", err, want)
	}
}

func (r *keyRig) stop() {
	if r.db != nil {
		r.ok(r.db.Close())
	}
}

func (r *keyRig) start() (err error) {
	r.stop()
	r.db, err = store.Open(r.Context(), r.dir.database())
	r.ok(err)
	install, err := openInstallation(r.Context(), r.db, r.dir, r.keyFile, slog.New(slog.DiscardHandler))
	if err == nil {
		r.ring = install.keyring
	}
	return err
}

// create goes through the service, so that its context for sealing is the one tested.
func (r *keyRig) create(n int) {
	r.Helper()
	for range n {
		i := len(r.values)
		value := strings.Repeat("v", 1+i*i*37%400)
		spec := api.SecretCreate{SecretSpec: api.SecretSpec{Name: fmt.Sprint("s", time.Now().UnixNano()), Hosts: []string{"a.test"}, Auth: &api.SecretAuth{Type: "bearer"}}, Value: api.SecretValue(value)}
		id, err := (&secret.Service{Store: r.db, Keyring: r.ring}).Create(r.Context(), store.Caller{TeamID: store.DefaultTeam}, spec, store.Claim{})
		r.ok(err)
		r.values[id] = value
	}
}

// intact checks every value, and returns the records without them.
func (r *keyRig) intact() map[string]*store.Secret {
	r.Helper()
	records := map[string]*store.Secret{}
	for id, want := range r.values {
		record, err := r.db.Secrets.Get(r.Context(), store.DefaultTeam, id)
		r.ok(err)
		if got, err := r.ring.Open(record.Sealed, "secret/"+id); err != nil || string(got) != want {
			r.Fatalf("%s is lost: %v", record.Name, err)
		}
		record.Sealed, records[id] = nil, record
	}
	return records
}

func (r *keyRig) with(do func(*MasterKeys) error) error {
	keys, err := OpenMasterKeys(r.Context(), Location{DataDir: string(r.dir)})
	if err != nil {
		return err
	}
	return errors.Join(do(keys), keys.Close())
}

func (r *keyRig) rotate() error {
	return r.with(func(keys *MasterKeys) error { _, err := keys.Rotate(r.Context()); return err })
}

func (r *keyRig) load(path string) *keyring.File {
	file, err := keyring.Load(path)
	r.ok(err)
	return file
}

// traces counts the values under a key in the bytes of the database's files.
func (r *keyRig) traces(keyID string) (n int) {
	header, err := hex.DecodeString("01" + keyID)
	r.ok(err)
	for _, suffix := range []string{"", "-wal"} {
		data, err := os.ReadFile(r.dir.database() + suffix)
		r.ok(err)
		n += bytes.Count(data, []byte(base64.StdEncoding.EncodeToString(header)))
	}
	return n
}

func TestARotationLeavesNothingUnderTheOldKeyAndChangesNoRecord(t *testing.T) {
	r := newKeyRig(t)
	r.ok(r.start())
	r.create(300)
	// Deletes make SQLite rearrange pages, which leaves copies of rows behind.
	for id := range r.values {
		if len(r.values) > 100 {
			r.ok(r.db.Secrets.Delete(r.Context(), id))
			delete(r.values, id)
		}
	}
	old, before, digest := r.load(r.dir.masterKey()), r.intact(), r.ring.MAC(nil)
	if n := r.traces(old.Current()); n < 100 {
		t.Fatalf("the search finds only %d values", n)
	}
	r.ok(r.rotate())
	if !reflect.DeepEqual(before, r.intact()) {
		t.Error("the rotation changed a record")
	}
	r.create(1)
	if n := r.traces(old.Current()); n > 0 {
		t.Errorf("the files hold %d values under the old key", n)
	}
	r.ok(r.start())
	r.intact()
	if !bytes.Equal(digest, r.ring.MAC(nil)) {
		t.Error("the rotation changed a digest")
	}

	r.ok(os.WriteFile(r.dir.masterKey(), old.Bytes(), 0o600))
	r.fails(r.start(), "does not open this database")
	r.fails(r.rotate(), "restore the key file")
}

func TestARotationThatStopsAfterAnyStepLosesNothing(t *testing.T) {
	for done, total := 0, 1; done <= total; done++ {
		for _, next := range []string{"restart", "rotate"} {
			t.Run(fmt.Sprint(next, " after ", done), func(t *testing.T) {
				r := newKeyRig(t)
				r.ok(r.start())
				r.create(2)
				old := r.load(r.dir.masterKey()).Current()
				r.ok(r.with(func(keys *MasterKeys) error {
					_, steps, err := keys.rotation(t.Context())
					r.ok(err)
					total = len(steps)
					for _, step := range steps[:done] {
						r.ok(step())
						r.create(1)
						r.intact()
					}
					return nil
				}))
				if next == "restart" {
					r.ok(r.start())
					r.intact()
				}
				r.ok(r.rotate())
				r.intact()
				r.ok(r.start())
				r.intact()
				if ids := r.load(r.dir.masterKey()).IDs(); len(ids) != 1 || r.traces(old) > 0 {
					t.Errorf("the file holds %v, and %d values are under the old key", ids, r.traces(old))
				}
			})
		}
	}
}

func TestAValueSealedBeforeARotationAndStoredAfterIt(t *testing.T) {
	r := newKeyRig(t)
	r.ok(r.start())
	old := r.load(r.dir.masterKey()).Current()
	record := &store.Secret{Object: store.NewObject(store.DefaultTeam, "late")}
	sealed, err := r.ring.Seal([]byte("value"), "secret/"+record.ID)
	r.ok(err)
	record.Sealed, r.values[record.ID] = sealed, "value"
	r.ok(r.rotate())
	r.ok(r.db.Secrets.Insert(t.Context(), record, store.Claim{}))
	if n := r.traces(old); n > 0 {
		t.Errorf("%d values are under the old key", n)
	}
	r.ok(r.start())
	r.intact()
}

func TestRotationsAmongWrites(t *testing.T) {
	r := newKeyRig(t)
	r.ok(r.start())
	done := make(chan error, 1)
	go func() { done <- errors.Join(r.rotate(), r.rotate(), r.rotate()) }()
	for len(done) == 0 {
		r.create(1)
		time.Sleep(time.Millisecond) // lets the rotation have the database too
	}
	r.ok(<-done)
	r.ok(r.start())
	r.intact()
}

func TestAStartWaitsForARotation(t *testing.T) {
	r := newKeyRig(t)
	r.ok(r.start())
	r.ok(r.with(func(*MasterKeys) error {
		ctx, cancel := context.WithTimeout(t.Context(), 100*time.Millisecond)
		defer cancel()
		_, err := openInstallation(ctx, r.db, r.dir, "", slog.New(slog.DiscardHandler))
		r.fails(err, "deadline")
		return nil
	}))
}

func TestChangingACredential(t *testing.T) {
	r, credentials := newKeyRig(t), t.TempDir()
	t.Setenv("CREDENTIALS_DIRECTORY", credentials)
	supply := func(file *keyring.File) {
		r.ok(os.WriteFile(filepath.Join(credentials, credentialName), file.Bytes(), 0o440))
	}
	drop := func(file *keyring.File) error {
		return r.with(func(keys *MasterKeys) error { _, err := keys.Drop(t.Context(), file); return err })
	}
	status := func(file *keyring.File, want ...KeyUse) {
		t.Helper()
		r.ok(r.with(func(keys *MasterKeys) error {
			got, err := keys.Status(t.Context(), file)
			if !reflect.DeepEqual(got, want) {
				t.Errorf("got %v, want %v", got, want)
			}
			return err
		}))
	}
	old := keyring.Generate()
	both := old.WithNewKey()
	supply(old)
	r.ok(r.start())
	r.create(2)
	r.fails(r.rotate(), "master-key add")
	r.fails(drop(both), "restart the appliance")
	status(both, KeyUse{both.Current(), "current", 0}, KeyUse{old.Current(), "old", 3})
	status(nil, KeyUse{old.Current(), "missing", 3})

	supply(both)
	r.ok(r.start())
	if n := r.traces(old.Current()); n > 0 {
		t.Errorf("%d values are under the old key", n)
	}
	r.ok(drop(both))
	supply(both.OnlyCurrent())
	r.ok(r.start())
	r.intact()

	t.Setenv("CREDENTIALS_DIRECTORY", "")
	r.fails(r.start(), "last read from "+credentials)
}

func TestTheFlagsFileComesFirstAndIsNeverCreated(t *testing.T) {
	r := newKeyRig(t)
	t.Setenv("CREDENTIALS_DIRECTORY", t.TempDir())
	r.ok(keyring.Generate().Create(filepath.Join(os.Getenv("CREDENTIALS_DIRECTORY"), credentialName)))
	r.keyFile = filepath.Join(t.TempDir(), "key")
	r.fails(r.start(), "master-key generate")
	r.ok(os.WriteFile(r.keyFile, []byte(strings.Repeat("5a", 32)+"\r\n"), 0o600))
	r.ok(r.start())
	r.create(1)
	old := r.load(r.keyFile).Current()
	r.ok(r.rotate())
	if _, err := os.Stat(r.dir.masterKey()); err == nil || r.load(r.keyFile).Current() == old {
		t.Error("the rotation was not of the flag's file")
	}
	r.ok(r.start())
	r.intact()
}
