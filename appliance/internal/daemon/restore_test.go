package daemon

import (
	"bytes"
	"database/sql"
	"log/slog"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"testing"

	"filippo.io/age"

	"github.com/ingle-sh/ingle/appliance/internal/auth"
	"github.com/ingle-sh/ingle/appliance/internal/keyring"
	"github.com/ingle-sh/ingle/appliance/test/harness"
)

func startedRig(t *testing.T) *keyRig {
	r := newKeyRig(t)
	r.ok(r.start())
	r.create(2)
	return r
}

func (r *keyRig) backUp(opts BackupOptions) []byte {
	r.Helper()
	var archive bytes.Buffer
	opts.DataDir = string(r.dir)
	harness.Must(Backup(r.Context(), opts, &archive))(r)
	return archive.Bytes()
}

func (r *keyRig) restore(archive []byte, opts RestoreOptions) (*Restored, error) {
	r.stop()
	opts.DataDir, opts.MasterKeyFile = string(r.dir), r.keyFile
	return Restore(r.Context(), opts, bytes.NewReader(archive))
}

// restored restores, starts, and checks every secret.
func (r *keyRig) restored(archive []byte, opts RestoreOptions) *Restored {
	r.Helper()
	done := harness.Must(r.restore(archive, opts))(r)
	r.ok(r.start())
	r.intact()
	return done
}

func (r *keyRig) emptyHost() *keyRig {
	host := newKeyRig(r.T)
	host.values = r.values
	return host
}

func (r *keyRig) rotateNow() (*keyring.File, error) {
	keys, err := OpenMasterKeys(r.Context(), Location{DataDir: string(r.dir)})
	if err != nil {
		return nil, err
	}
	defer keys.Close()
	return keys.Rotate(r.Context())
}

func TestABackupDuringRotationsHasItsKey(t *testing.T) {
	r := startedRig(t)
	harness.Must(ownCA(r.dir))(t)
	var rotating sync.WaitGroup
	rotating.Go(func() {
		for range 3 {
			if _, err := r.rotateNow(); err != nil {
				t.Error(err)
			}
		}
	})
	archives := [][]byte{r.backUp(BackupOptions{}), r.backUp(BackupOptions{})}
	rotating.Wait()
	for _, archive := range archives {
		host := r.emptyHost()
		host.restored(archive, RestoreOptions{})
		harness.Equal(t, "the CA", harness.Must(ownCA(host.dir))(t).Leaf.Subject.CommonName, harness.Must(ownCA(r.dir))(t).Leaf.Subject.CommonName)
	}
}

func TestARestoreUndoesNoRotationAndNoRevocation(t *testing.T) {
	r := startedRig(t)
	newKey := func() string {
		r.ok(auth.ResetKey(t.Context(), r.db, r.dir.apiKey()))
		return strings.TrimSpace(string(harness.Must(os.ReadFile(r.dir.apiKey()))(t)))
	}
	leaked, oldMaster := newKey(), filepath.Join(t.TempDir(), "old.key")
	archive := r.backUp(BackupOptions{WithoutMasterKey: true})
	r.ok(harness.Must(keyring.Load(r.dir.masterKey()))(t).Create(oldMaster))
	current, master := newKey(), harness.Must(r.rotateNow())(t).Current()

	_, err := r.restore(archive, RestoreOptions{})
	r.fails(err, "--old-master-key-file")
	done := r.restored(archive, RestoreOptions{OldMasterKeyFile: oldMaster})
	harness.Equal(t, "the master key", strings.Join(harness.Must(keyring.Load(r.dir.masterKey()))(t).IDs(), ","), master)
	_, err = auth.Authenticate(t.Context(), r.db, leaked)
	r.fails(err, "revoked")
	harness.Equal(t, "warnings", len(done.Warnings), 1)
	harness.Contains(t, "the warning", done.Warnings[0], "key reset")

	// What was replaced can be put back.
	r.restored((&keyRig{T: t, dir: dataDir(done.Aside)}).backUp(BackupOptions{WithoutMasterKey: true}), RestoreOptions{})
	harness.Must(auth.Authenticate(t.Context(), r.db, current))(t)
}

func TestAMasterKeyThatIsKeptApartIsOnlyInAnEncryptedBackup(t *testing.T) {
	r, identity := newKeyRig(t), harness.Must(age.GenerateX25519Identity())(t)
	r.keyFile = filepath.Join(t.TempDir(), "master.key")
	r.ok(keyring.Generate().Create(r.keyFile))
	r.ok(r.start())
	r.create(1)

	host := r.emptyHost()
	done := harness.Must(host.restore(r.backUp(BackupOptions{}), RestoreOptions{}))(t)
	harness.Contains(t, "the warnings", strings.Join(done.Warnings, "\n"), "only with master key "+done.MasterKeyID)
	host.fails(host.start(), "is missing")

	host.keyFile = filepath.Join(t.TempDir(), "master.key")
	host.restored(r.backUp(BackupOptions{Recipients: []age.Recipient{identity.Recipient()}}), RestoreOptions{Identities: []age.Identity{identity}})
	if _, err := os.Stat(host.dir.masterKey()); err == nil {
		t.Error("the master key was put beside the database")
	}
}

func (r *keyRig) exec(statement string) {
	db := harness.Must(sql.Open("sqlite", r.dir.database()))(r)
	defer db.Close()
	harness.Must(db.ExecContext(r.Context(), statement))(r)
}

func TestARefusedRestoreChangesNothing(t *testing.T) {
	r, other := startedRig(t), startedRig(t)
	ours := r.backUp(BackupOptions{})
	r.exec(`INSERT INTO migrations VALUES (999, 0)`)
	newer := r.backUp(BackupOptions{})
	r.exec(`DELETE FROM migrations WHERE version = 999`)
	r.create(1)
	for want, archive := range map[string][]byte{"belongs to installation": other.backUp(BackupOptions{}), "damaged": ours[:len(ours)-1], "newer release": newer} {
		_, err := r.restore(archive, RestoreOptions{})
		r.fails(err, want)
	}
	r.ok(r.start())
	r.intact()
	_, err := BackupTo(t.Context(), BackupOptions{DataDir: string(r.dir)}, r.dir.database())
	r.fails(err, "keep backups elsewhere")
}

func TestALostDatabaseIsRestoredAndNotBegunAgain(t *testing.T) {
	r := startedRig(t)
	r.dir.backUpBeforeUpgrade(t.Context(), "", slog.New(slog.DiscardHandler))
	harness.Equal(t, "the backup's mode", harness.Must(os.Stat(r.dir.upgradeBackup()))(t).Mode(), 0o600)
	r.stop()
	r.ok(os.Mkdir(filepath.Join(r.dir.sandboxes(), "work"), 0o700))
	r.ok(os.Remove(r.dir.database()))
	r.fails(r.dir.checkDatabase(), "run `ingle restore`")

	r.ok(os.WriteFile(r.dir.database(), []byte("wrecked"), 0o600))
	done := r.restored(harness.Must(os.ReadFile(r.dir.upgradeBackup()))(t), RestoreOptions{})
	harness.Contains(t, "the warning", done.Warnings[0], "may work again")
	harness.Equal(t, "what was replaced", string(harness.Must(os.ReadFile(dataDir(done.Aside).database()))(t)), "wrecked")

	harness.Must(r.rotateNow())(t)
	if _, err := os.Stat(r.dir.upgradeBackup()); err == nil {
		t.Error("a rotation left a copy of the database under the old key")
	}
}
