package daemon

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"log/slog"
	"slices"
	"strings"

	"github.com/google/uuid"

	"github.com/ingle-sh/ingle/appliance/internal/keyring"
	"github.com/ingle-sh/ingle/appliance/internal/store"
)

// joining is a host's start in a fleet, up to the point at which it takes its lease.
type joining struct {
	opts Options
	dir  dataDir
	db   *store.Store
	log  *slog.Logger

	name string
	keys *keyring.File
	// certificates is nil if no listener has TLS.
	certificates *certificateKeeper
}

// join opens the fleet's installation, and creates it if the database is empty.
// Hosts take turns, and each does what the last left undone.
func (j *joining) join(ctx context.Context) (i *installation, err error) {
	unlock, err := j.dir.lockMasterKey(ctx)
	if err != nil {
		return nil, err
	}
	defer unlock()
	source, err := chooseKeySource(j.dir, j.opts.MasterKeyFile)
	if err != nil {
		return nil, err
	}
	if j.keys, err = keyring.Load(source.Path); errors.Is(err, fs.ErrNotExist) {
		err = fmt.Errorf("the master key %s is missing, and the hosts of a fleet share one; name a copy of the fleet's in --master-key-file, "+
			"or for a new fleet make one with `ingle master-key generate`", source.Path)
	}
	if err != nil {
		return nil, err
	}
	err = j.db.InTurn(ctx, func() error {
		if i, err = j.identify(ctx); err != nil {
			return err
		}
		return j.agree(ctx, i)
	})
	if err != nil {
		return nil, err
	}
	j.log.Info("read the master key", "file", source.Path, "key", j.keys.Current())
	j.db.UseKeyring(i.keyring)
	return i, j.dir.noteKeySource(source)
}

// identify gives a new data directory its identity, once nothing is left to refuse it.
func (j *joining) identify(ctx context.Context) (*installation, error) {
	id, err := j.dir.readIdentity()
	if err != nil {
		return nil, err
	}
	record, err := j.db.Installation(ctx)
	if err == nil {
		err = id.check(j.dir, record)
	}
	ring := keyring.New(j.keys)
	if err == nil && record == nil {
		record, err = createInstallation(ctx, j.db, ring)
	}
	if err != nil {
		return nil, err
	}
	i, err := unseal(record, ring)
	if err != nil {
		return nil, err
	}
	if err := checkBucket(ctx, j.db, j.opts.Bucket); err != nil {
		return nil, err
	}
	if i.hostID = cmp.Or(id.HostID, uuid.NewString()); !id.inFleet() {
		err = j.dir.writeIdentity(i.hostID, i.id)
	}
	return i, err
}

// agree settles what the hosts have in common.
func (j *joining) agree(ctx context.Context, i *installation) error {
	ca, err := fleetCA(ctx, j.db, i.keyring)
	if err == nil && j.certificates != nil {
		err = j.certificates.issueUnder(ca)
	}
	if err == nil {
		err = j.dir.keepCA(ca)
	}
	if err == nil {
		err = writeFirstKey(ctx, j.db, j.dir, j.log)
	}
	if err == nil {
		err = j.db.NoteMasterKey(ctx, i.hostID, j.name, j.keys.Current())
	}
	if err != nil || len(j.keys.IDs()) == 1 {
		return err
	}
	return j.adoptCurrentKey(ctx)
}

// adoptCurrentKey moves the values under the key file's current key only once
// every host has started with that, so that none is left unable to read them.
func (j *joining) adoptCurrentKey(ctx context.Context) error {
	record, err := j.db.Installation(ctx)
	if err != nil {
		return err
	}
	if inUse, err := keyring.KeyID(record.SealedCAKey); err != nil || inUse == j.keys.Current() {
		return err
	}
	behind, err := j.db.HostsWithOtherKey(ctx, j.keys.Current())
	if len(behind) > 0 {
		j.log.Info("the change of master key waits for other hosts to start with it", "key", j.keys.Current(), "hosts", someOf(behind))
	} else if err == nil {
		adoptCurrentKey(ctx, j.db, j.keys, j.log)
	}
	return err
}

// someOf lists a few names, and counts the rest.
func someOf(names []string) string {
	const most = 10
	if len(names) > most {
		names = append(slices.Clone(names[:most]), fmt.Sprintf("and %d more", len(names)-most))
	}
	return strings.Join(names, ", ")
}
