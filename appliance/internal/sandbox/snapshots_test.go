package sandbox

import (
	"errors"
	"fmt"
	"path/filepath"
	"testing"

	"github.com/ingle-sh/ingle/appliance/api"
	"github.com/ingle-sh/ingle/appliance/internal/store"
)

func TestCheckpointsReplaceEachOtherOnceTheQuotaIsUsedUp(t *testing.T) {
	ctx := t.Context()
	db, err := store.Open(ctx, filepath.Join(t.TempDir(), "db"))
	if err != nil {
		t.Fatal(err)
	}
	defer db.Close()
	err = errors.Join(db.CreateInstallation(ctx, store.Installation{ID: "i"}), db.ReplaceFirstKey(ctx, "digest"))
	host, hostErr := db.OnlyHost(ctx)
	operator, keyErr := db.KeyHolder(ctx, "digest")
	_, teamErr := db.UpdateTeam(ctx, store.DefaultTeam, func(t *store.Team) error { t.Quota.Snapshots = 2; return nil })
	if err := errors.Join(err, hostErr, keyErr, teamErr); err != nil {
		t.Fatal(err)
	}

	o := &owner{Service: &Service{Config: Config{Store: db}}, record: &store.Sandbox{Object: store.NewObject(store.DefaultTeam, "box")}}
	for i, want := range []int{api.DefaultCheckpointKeep, 2} {
		err := db.Snapshots.Insert(ctx, &store.Snapshot{
			Object: store.NewObject(store.DefaultTeam, fmt.Sprint("c", i)), Owned: store.Owned{OwnerID: operator.ID}, HostID: host, SandboxID: o.record.ID, Checkpoint: true,
		}, store.Claim{})
		has, keep, countErr := o.countCheckpoints(ctx)
		if err := errors.Join(err, countErr); err != nil || has != i+1 || keep != want {
			t.Errorf("with %d of 2: it has %d and keeps %d, %v", i+1, has, keep, err)
		}
	}
}
