package daemon

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"

	"github.com/ingle-sh/ingle/appliance/internal/atomicfile"
	"github.com/ingle-sh/ingle/appliance/internal/keyring"
	"github.com/ingle-sh/ingle/appliance/internal/store"
)

// Moved is what InitFleet did.
type Moved struct{ InstallationID, KeptFile string }

// InitFleet moves a stopped single host's records into an empty PostgreSQL
// database. It touches no VM, and can be repeated from wherever it was stopped.
// keyFile is empty unless a flag names one.
func InitFleet(ctx context.Context, at Location, keyFile string) (*Moved, error) {
	if !at.Database.Shared() {
		return nil, errors.New("name an empty PostgreSQL database in --database-url or --database-url-file")
	}
	dir, err := installedDataDir(at.DataDir)
	if err != nil {
		return nil, fmt.Errorf("%w; with no records to move, start the appliance with the database", err)
	}
	unlock, err := dir.lockStopped()
	if err != nil {
		return nil, err
	}
	defer unlock()
	unlockKey, err := dir.lockMasterKey(ctx)
	if err != nil {
		return nil, err
	}
	defer unlockKey()
	if _, err := os.Stat(dir.restored()); err == nil {
		return nil, fmt.Errorf("a restore into %s is not finished; start the appliance once as a single host", dir)
	}
	to, err := at.Database.openForCommand(ctx)
	if err != nil {
		return nil, err
	}
	defer to.Close()
	id, err := dir.moveRecords(ctx, to, keyFile)
	if err != nil {
		return nil, err
	}
	if _, err := os.Stat(dir.movedDatabase()); err != nil && !dir.hasDatabase() {
		return nil, fmt.Errorf("%s is already a host of that fleet, and has no records to move; start its appliance", dir)
	}
	return &Moved{id.InstallationID, dir.movedDatabase()}, dir.retireDatabase()
}

// moveRecords leaves the records in to, and the directory with its identity.
func (d dataDir) moveRecords(ctx context.Context, to *store.Store, keyFile string) (identity, error) {
	id, err := d.readIdentity()
	if err != nil {
		return id, err
	}
	there, err := to.Installation(ctx)
	switch {
	case err != nil:
		return id, err
	case id.inFleet() && (there != nil || !d.hasDatabase()):
		return id, id.check(d, there)
	case there != nil:
		// Even if that is this installation, the records here may have changed since.
		return id, fmt.Errorf("the database already holds installation %s; name an empty one in --database-url, or join that fleet with an empty --data-dir", there.ID)
	}
	from, err := d.openForCommand(ctx)
	if err != nil {
		return id, err
	}
	defer from.Close()
	if id, err = d.prepareMove(ctx, from, keyFile); err != nil {
		return id, err
	}
	// From here on no single host starts in the directory, so the two databases cannot part ways.
	if err := d.writeIdentity(id.HostID, id.InstallationID); err != nil {
		return id, err
	}
	if _, err = store.Move(ctx, from, to); err == nil {
		return id, nil
	}
	if there, unread := to.Installation(ctx); unread == nil && id.check(d, there) != nil {
		return id, errors.Join(fmt.Errorf("move the records: %w; nothing has changed", err), os.Remove(d.identity()))
	}
	return id, fmt.Errorf("move the records: %w; run this again", err)
}

// prepareMove puts the API's CA among the records, so that clients go on trusting every host.
func (d dataDir) prepareMove(ctx context.Context, from *store.Store, keyFile string) (id identity, err error) {
	record, err := from.Installation(ctx)
	if err != nil {
		return id, err
	}
	if record == nil {
		return id, fmt.Errorf("%s has no records; remove it, and start the appliance with the database", d.database())
	}
	source, err := d.lastKeySource()
	if keyFile != "" {
		source, err = chooseKeySource(d, keyFile)
	}
	if err != nil {
		return id, err
	}
	keys, err := keyring.Load(source.Path)
	if err != nil {
		return id, fmt.Errorf("%w; name the file that has it in --master-key-file", err)
	}
	i, err := unseal(record, keyring.New(keys))
	if err != nil {
		return id, err
	}
	ca, err := ownCA(d)
	if err == nil {
		err = shareCA(ctx, from, i.keyring, ca)
	}
	if err != nil {
		return id, err
	}
	host, err := from.OnlyHost(ctx)
	return identity{identityVersion, host, record.ID}, err
}

// retireDatabase renames the SQLite database, itself last, since it marks a move that is not finished.
func (d dataDir) retireDatabase() error {
	for _, suffix := range []string{"-wal", "-shm", ""} {
		if err := atomicfile.Rename(d.database()+suffix, d.movedDatabase()+suffix); err != nil && !errors.Is(err, fs.ErrNotExist) {
			return err
		}
	}
	return nil
}
