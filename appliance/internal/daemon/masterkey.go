package daemon

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"os"
	"slices"

	"github.com/ingle-sh/ingle/appliance/internal/keyring"
	"github.com/ingle-sh/ingle/appliance/internal/store"
)

// MasterKeys works on an installation's master keys from its host. The
// appliance may be running; one that is starting waits until Close.
type MasterKeys struct {
	dir    dataDir
	source keySource
	db     *store.Store
	unlock func()
}

// OpenMasterKeys opens an installation.
func OpenMasterKeys(ctx context.Context, at Location) (*MasterKeys, error) {
	dir, err := installedDataDir(at.DataDir)
	if err != nil {
		return nil, err
	}
	m := &MasterKeys{dir: dir}
	if m.unlock, err = dir.lockMasterKey(ctx); err != nil {
		return nil, err
	}
	if m.source, err = dir.lastKeySource(); err == nil {
		_, m.db, err = at.open(ctx)
	}
	if err != nil {
		m.unlock()
		return nil, err
	}
	return m, nil
}

// Close lets go of the installation.
func (m *MasterKeys) Close() error {
	defer m.unlock()
	return m.db.Close()
}

// Path returns the key file that the appliance last started with.
func (m *MasterKeys) Path() string { return m.source.Path }

// KeyUse says how many sealed values are under a master key.
type KeyUse struct {
	ID string `json:"id"`
	// State is "current", "old", or "missing" from the key file.
	State  string `json:"state"`
	Values int    `json:"values"`
}

// Status lists the keys that file holds, and those that the database needs.
// file is nil if it cannot be read.
func (m *MasterKeys) Status(ctx context.Context, file *keyring.File) ([]KeyUse, error) {
	counts, err := m.db.CountSealed(ctx)
	if err != nil {
		return nil, err
	}
	var uses []KeyUse
	if file != nil {
		for _, id := range file.IDs() {
			uses = append(uses, KeyUse{ID: id, State: "old", Values: counts[id]})
			delete(counts, id)
		}
		uses[0].State = "current"
	}
	for _, id := range slices.Sorted(maps.Keys(counts)) {
		uses = append(uses, KeyUse{ID: id, State: "missing", Values: counts[id]})
	}
	return uses, nil
}

// HostsBehind names the hosts of a fleet that last started with another current key than file's.
func (m *MasterKeys) HostsBehind(ctx context.Context, file *keyring.File) ([]string, error) {
	if file == nil || !m.db.Shared() {
		return nil, nil
	}
	return m.db.HostsWithOtherKey(ctx, file.Current())
}

// Rotate puts every value under a new key, and returns the key file, which
// then holds only that. After a failure or a kill the file still opens every
// value, and another Rotate does the whole job.
func (m *MasterKeys) Rotate(ctx context.Context) (*keyring.File, error) {
	next, steps, err := m.rotation(ctx)
	if err != nil {
		return nil, err
	}
	for _, step := range steps {
		if err := step(); err != nil {
			return nil, err
		}
	}
	return next, nil
}

// rotation returns steps that are each atomic, and durable before the next.
func (m *MasterKeys) rotation(ctx context.Context) (*keyring.File, []func() error, error) {
	if m.db.Shared() {
		return nil, nil, errors.New("each host of a fleet has a copy of the master key; run `ingle master-key add` on the original, " +
			"restart every host with it, then run `ingle master-key drop` on the original")
	}
	if m.source.Credential {
		return nil, nil, errors.New("the master key is a systemd credential, which is read-only; " +
			"run `ingle master-key add` on its original, restart the appliance, then run `ingle master-key drop` on the original")
	}
	file, err := keyring.Load(m.Path())
	if err != nil {
		return nil, nil, err
	}
	if err := m.onlyUnder(ctx, file.IDs(), "which "+m.Path()+" does not hold; restore the key file that belongs with this database"); err != nil {
		return nil, nil, err
	}
	both := file.WithNewKey()
	return both.OnlyCurrent(), []func() error{
		func() error { return file.Replace(both) },
		func() error { _, err := m.db.Rewrap(ctx, keyring.New(both), both.Current()); return err },
		func() error { return m.scrub(ctx) },
		func() error { return both.Replace(both.OnlyCurrent()) },
	}, nil
}

// Drop returns file without its older keys, unless the database needs one.
func (m *MasterKeys) Drop(ctx context.Context, file *keyring.File) (*keyring.File, error) {
	next := file.OnlyCurrent()
	advice := "restart the appliance with this file first"
	behind, err := m.HostsBehind(ctx, file)
	if err != nil {
		return nil, err
	}
	if len(behind) > 0 {
		advice = "first restart with this file, or remove, these hosts: " + someOf(behind)
	}
	if err := m.onlyUnder(ctx, next.IDs(), "which is not this file's current key; "+advice); err != nil {
		return nil, err
	}
	// The start that moved the values may have been killed before it did this.
	return next, m.scrub(ctx)
}

// scrub leaves nothing of the appliance's own under an old key.
func (m *MasterKeys) scrub(ctx context.Context) error {
	return errors.Join(m.db.Scrub(ctx), os.RemoveAll(m.dir.upgradeBackup()), os.RemoveAll(m.dir.backupCopy()))
}

func (m *MasterKeys) onlyUnder(ctx context.Context, ids []string, advice string) error {
	counts, err := m.db.CountSealed(ctx)
	if err != nil {
		return err
	}
	for id := range counts {
		if !slices.Contains(ids, id) {
			return fmt.Errorf("the database has values under master key %s, %s", id, advice)
		}
	}
	return nil
}
