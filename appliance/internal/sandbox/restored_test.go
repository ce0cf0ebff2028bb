package sandbox

import (
	"errors"
	"log/slog"
	"os"
	"path/filepath"
	"testing"

	"github.com/ingle-sh/ingle/appliance/api"
	"github.com/ingle-sh/ingle/appliance/internal/aside"
	"github.com/ingle-sh/ingle/appliance/internal/machine"
	"github.com/ingle-sh/ingle/appliance/internal/store"
	"github.com/ingle-sh/ingle/appliance/internal/vmm"
)

// noVMs is the driver of a host on which nothing runs.
type noVMs struct{ vmm.Driver }

func (noVMs) Remove(string) error { return nil }

// pausedOwner owns a paused sandbox that is on record and has a home.
func pausedOwner(t *testing.T) *owner {
	ctx, dir := t.Context(), t.TempDir()
	db, err := store.Open(ctx, filepath.Join(dir, "db"))
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = db.Close() })
	err = errors.Join(db.CreateInstallation(ctx, store.Installation{ID: "i"}), db.ReplaceFirstKey(ctx, "digest"))
	host, hostErr := db.OnlyHost(ctx)
	operator, keyErr := db.KeyHolder(ctx, "digest")
	s := &Service{Config: Config{Dir: dir, Store: db, Host: &machine.Host{Driver: noVMs{}}, Log: slog.New(slog.DiscardHandler)}}
	template := &store.Template{Object: store.NewObject(store.DefaultTeam, "base")}
	r := &store.Sandbox{Object: store.NewObject(store.DefaultTeam, "box"), HostID: host, TemplateID: template.ID, State: api.SandboxPaused, MemorySaved: true}
	r.OwnerID, r.Origin.RootSHA256, r.Controls.DeleteAfterPausedSeconds = operator.ID, "root", 60
	err = errors.Join(err, hostErr, keyErr, db.Templates.Insert(ctx, template, store.Claim{}), db.Sandboxes.Insert(ctx, r, store.Claim{}), os.Mkdir(string(s.home(r.ID)), 0o700))
	if err != nil {
		t.Fatal(err)
	}
	return &owner{Service: s, record: r, home: s.home(r.ID)}
}

func TestASandboxThatAStopPausedWakesAfterARestore(t *testing.T) {
	o := pausedOwner(t)
	backedUp := *o.record
	o.record.WakeAt, o.record.Unflushed = store.Now(), true
	o.keepNote()
	_, err := o.rejoin(t.Context(), &backedUp, aside.Shelf{DataDir: o.Dir, Name: "now"}, false)
	r, getErr := o.Store.Sandboxes.Get(t.Context(), backedUp.TeamID, backedUp.ID)
	if err := errors.Join(err, getErr); err != nil {
		t.Fatal(err)
	}
	if r.WakeAt.IsZero() || !deleteAt(r).IsZero() || !r.Unflushed {
		t.Errorf("it wakes at %v, is deleted at %v, and unflushed is %v", r.WakeAt, deleteAt(r), r.Unflushed)
	}
}

func TestANoteThatWasMissedIsWrittenWithTheNextSave(t *testing.T) {
	o := pausedOwner(t)
	o.keepNote()
	if o.readNote(o.record.ID) == nil {
		t.Fatal("a missing note was not written")
	}
	o.record.Controls.DeletionProtection = true // as after a crash between the record and the note
	o.keepNote()
	if !o.readNote(o.record.ID).DeletionProtection {
		t.Error("a stale note was left")
	}
}
