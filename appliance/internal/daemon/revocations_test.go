package daemon

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/ingle-sh/ingle/appliance/api"
	"github.com/ingle-sh/ingle/appliance/internal/aside"
	"github.com/ingle-sh/ingle/appliance/internal/auth"
	"github.com/ingle-sh/ingle/appliance/internal/store"
	"github.com/ingle-sh/ingle/appliance/test/harness"
)

func keyFor(name string) string {
	return api.KeyPrefix + name + strings.Repeat("x", api.MinKeyRandomLength)
}

// member adds a principal and its key.
func (r *keyRig) member(team, name string) *store.Key {
	p := &store.Principal{Object: store.NewObject(team, name), Kind: api.KindService}
	r.ok(r.db.Principals.Insert(r.Context(), p, store.Claim{}))
	k := &store.Key{Object: store.NewObject(team, name), Holder: store.Holder{PrincipalID: p.ID}, Role: api.RoleTeamAdmin, SHA256: auth.Digest(keyFor(name))}
	r.ok(r.db.Keys.Insert(r.Context(), k, store.Claim{}))
	return k
}

func (r *keyRig) setDisabled(k *store.Key, disabled bool) {
	harness.Must(r.db.Principals.Update(r.Context(), k.TeamID, k.PrincipalID, func(p *store.Principal) error { p.Disabled = disabled; return nil }))(r)
}

func (r *keyRig) works(k *store.Key) bool {
	_, err := auth.Authenticate(r.Context(), r.db, keyFor(k.Name))
	return err == nil
}

func TestASecondRestoreUndoesNoRevocationThatTheFirstDidNotKnow(t *testing.T) {
	r := startedRig(t)
	forgiven := r.member(store.DefaultTeam, "forgiven")
	monday := r.backUp(BackupOptions{})
	team := &store.Team{Object: store.NewObject("", "later")}
	r.ok(r.db.InsertTeam(t.Context(), team, store.DefaultTeam, store.Claim{}))
	revoked, disabled, kept := r.member(team.ID, "revoked"), r.member(store.DefaultTeam, "disabled"), r.member(team.ID, "kept")
	tuesday := r.backUp(BackupOptions{})
	r.ok(r.db.Keys.Delete(t.Context(), revoked.ID))
	r.setDisabled(disabled, true)
	r.setDisabled(forgiven, true)

	r.restored(monday, RestoreOptions{})
	r.setDisabled(forgiven, false)
	r.restored(tuesday, RestoreOptions{})
	for k, want := range map[*store.Key]bool{revoked: false, disabled: false, kept: true, forgiven: true} {
		harness.Equal(t, "the key "+k.Name+" works", r.works(k), want)
	}
}

func TestARestoreWidensNoAccessAndPrunesNoKeptCheckpoint(t *testing.T) {
	r, ctx, team := startedRig(t), t.Context(), store.DefaultTeam
	demoted, expired := r.member(team, "demoted"), r.member(team, "expired")
	owned, host := store.Owned{OwnerID: demoted.PrincipalID}, harness.Must(r.db.OnlyHost(ctx))(t)
	trust := &store.Trust{Object: store.NewObject(team, "ci"), Holder: demoted.Holder, Role: api.RoleTeamAdmin, Subject: "*"}
	template := &store.Template{Object: store.NewObject(team, "base")}
	box := &store.Sandbox{Object: store.NewObject(team, "box"), Owned: owned, HostID: host, TemplateID: template.ID}
	r.ok(r.db.Trusts.Insert(ctx, trust, store.Claim{}))
	r.ok(r.db.Templates.Insert(ctx, template, store.Claim{}))
	r.ok(r.db.Sandboxes.Insert(ctx, box, store.Claim{}))
	for _, name := range []string{"good", "routine"} {
		r.ok(r.db.Snapshots.Insert(ctx, &store.Snapshot{Object: store.NewObject(team, name), Owned: owned, HostID: host, Checkpoint: true}, store.Claim{}))
	}
	declare := func(port int, access string) {
		want := store.Preview{TeamID: team, SandboxID: box.ID, Port: port, Spec: api.PreviewSpec{Access: access}}
		harness.Must(r.db.PutPreview(ctx, owned.OwnerID, want, func(*store.Preview) error { return nil }))(t)
	}
	declare(80, api.PreviewPublic)
	declare(81, api.PreviewPublic)
	archive := r.backUp(BackupOptions{})

	harness.Must(r.db.Keys.Update(ctx, team, demoted.ID, func(k *store.Key) error { k.Role = api.RoleReadOnly; return nil }))(t)
	harness.Must(r.db.Keys.Update(ctx, team, expired.ID, func(k *store.Key) error { k.ExpiresAt = "2001-01-01T00:00:00Z"; return nil }))(t)
	harness.Must(r.db.Trusts.Update(ctx, team, trust.ID, func(t *store.Trust) error { t.Subject = "main"; return nil }))(t)
	harness.Must(r.db.Snapshots.Update(ctx, team, "good", func(s *store.Snapshot) error { s.Checkpoint = false; return nil }))(t)
	r.ok(r.db.DeletePreview(ctx, box.ID, 80))
	declare(81, api.PreviewPrivate)
	done := r.restored(archive, RestoreOptions{})

	harness.Equal(t, "it warns of access", strings.Contains(strings.Join(done.Warnings, ""), "may work again"), false)
	harness.Equal(t, "the demoted key's role", harness.Must(r.db.KeyHolder(ctx, demoted.SHA256))(t).Role, api.RoleReadOnly)
	harness.Equal(t, "the expired key works", r.works(expired), false)
	harness.Equal(t, "the trust's subject", harness.Must(r.db.Trusts.Get(ctx, team, trust.ID))(t).Subject, "main")
	for name, want := range map[string]bool{"good": false, "routine": true} {
		harness.Equal(t, name+" is a checkpoint", harness.Must(r.db.Snapshots.Get(ctx, team, name))(t).Checkpoint, want)
	}
	previews := harness.Must(r.db.Previews(ctx, box.ID, 0))(t)
	if len(previews) != 1 {
		t.Fatalf("there are %d previews, and one of the two was deleted", len(previews))
	}
	harness.Equal(t, "the preview's access", previews[0].Spec.Access, api.PreviewPrivate)
}

func TestAnInterruptedRestoreIsRunAgainWithNothingForgotten(t *testing.T) {
	r, other := startedRig(t), startedRig(t)
	revoked := r.member(store.DefaultTeam, "revoked")
	archive := r.backUp(BackupOptions{})
	r.ok(r.db.Keys.Delete(t.Context(), revoked.ID))
	// It is killed with the database on the shelf, and the revocation in a journal that is not.
	shelf, files := aside.Shelf{DataDir: string(r.dir), Name: "20300131T090000.000Z"}, map[string][]byte{}
	for from, to := range map[string]string{r.dir.database(): harness.Must(shelf.Place(r.dir.database()))(t), r.dir.database() + "-wal": r.dir.database() + "-wal"} {
		files[to] = harness.Must(os.ReadFile(from))(t)
	}
	r.stop()
	r.ok(os.Remove(r.dir.database()))
	r.ok(os.Mkdir(r.dir.restoreStage(), 0o700))
	files[r.dir.restored()], files[dataDir(r.dir.restoreStage()).masterKey()] = []byte(shelf.Name), []byte("key")
	for path, content := range files {
		r.ok(os.WriteFile(path, content, 0o600))
	}

	_, unlock, err := openDataDir(string(r.dir))
	r.ok(err)
	unlock()
	harness.Equal(t, "decrypted files after a start", len(harness.Must(filepath.Glob(r.dir.restoreStage()+"/*"))(t)), 0)
	_, err = r.restore(other.backUp(BackupOptions{}), RestoreOptions{})
	r.fails(err, "belongs to installation")
	harness.Equal(t, "the shelf", r.restored(archive, RestoreOptions{}).Aside, shelf.Dir())
	harness.Equal(t, "the revoked key works", r.works(revoked), false)
}

func TestARotationRemovesTheCopyThatAKilledBackupLeft(t *testing.T) {
	r := startedRig(t)
	r.ok(store.Copy(t.Context(), r.dir.database(), r.dir.backupCopy()))
	harness.Must(r.rotateNow())(t)
	if _, err := os.Stat(r.dir.backupCopy()); err == nil {
		t.Error("a rotation left a copy of the database under the old key")
	}
}
