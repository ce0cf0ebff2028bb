package daemon

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"log/slog"
	"net/netip"

	"github.com/google/uuid"

	"github.com/ingle-sh/ingle/appliance/internal/broker"
	"github.com/ingle-sh/ingle/appliance/internal/keyring"
	"github.com/ingle-sh/ingle/appliance/internal/store"
)

// installation is an appliance's identity and keys.
type installation struct {
	id      string
	keyring *keyring.Keyring
	ca      *broker.CA
	// address is where other hosts reach this one. It is empty outside a fleet.
	hostID, hostName, address string
}

// openHost opens the installation, and finds what this host is in it.
func openHost(ctx context.Context, db *store.Store, opts Options, sockets *sockets, log *slog.Logger) (i *installation, err error) {
	name, err := opts.Fleet.name()
	if err != nil {
		return nil, err
	}
	address, err := opts.fleetAddress(ctx)
	if err != nil {
		return nil, err
	}
	if dir := dataDir(opts.DataDir); db.Shared() {
		i, err = (&joining{opts: opts, dir: dir, db: db, log: log, name: name, certificates: sockets.certificates}).join(ctx)
	} else if i, err = openInstallation(ctx, db, dir, opts.MasterKeyFile, log); err == nil {
		err = checkBucket(ctx, db, opts.Bucket)
	}
	if err != nil {
		return nil, err
	}
	if at, err := netip.ParseAddrPort(address); err == nil && at.Addr().IsLoopback() && opts.Fleet.Address == "" {
		log.Warn("no other machine can reach this host; set --fleet-address", "address", address)
	}
	i.hostName, i.address = name, address
	return i, nil
}

// openInstallation creates a single host's installation at the first start. Later it
// refuses a master key that is missing or is another's, and moves the sealed
// values under the key file's current key. keyFile is empty unless a flag names one.
func openInstallation(ctx context.Context, db *store.Store, dir dataDir, keyFile string, log *slog.Logger) (*installation, error) {
	unlock, err := dir.lockMasterKey(ctx)
	if err != nil {
		return nil, err
	}
	defer unlock()
	record, err := db.Installation(ctx)
	if err != nil {
		return nil, err
	}
	source, err := chooseKeySource(dir, keyFile)
	if err != nil {
		return nil, err
	}
	file, err := keyring.Load(source.Path)
	if errors.Is(err, fs.ErrNotExist) {
		file, err = missingKey(dir, source, record, keyFile)
	}
	if err != nil {
		return nil, err
	}
	ring := keyring.New(file)
	if record == nil {
		if record, err = createInstallation(ctx, db, ring); err != nil {
			return nil, err
		}
	}
	i, err := unseal(record, ring)
	if err != nil {
		return nil, err
	}
	if err := dir.noteKeySource(source); err != nil {
		return nil, err
	}
	log.Info("read the master key", "file", source.Path, "key", file.Current())
	adoptCurrentKey(ctx, db, file, log)
	db.UseKeyring(ring)
	i.hostID, err = db.OnlyHost(ctx)
	return i, err
}

// unseal opens an installation's keys, and gives ring its secret for digests.
func unseal(record *store.Installation, ring *keyring.Keyring) (*installation, error) {
	caKey, err := ring.Open(record.SealedCAKey, store.CAKeyContext)
	if err != nil {
		return nil, fmt.Errorf("the master key does not open this database: %w", err)
	}
	// The CA's key is secret, is common to all hosts, and outlasts rotations.
	ring.SetMACSecret(caKey)
	ca, err := broker.ParseCA([]byte(record.CACert), caKey)
	return &installation{id: record.ID, keyring: ring, ca: ca}, err
}

// missingKey creates the data directory's own key file for a new installation,
// and otherwise says what to do.
func missingKey(dir dataDir, source keySource, record *store.Installation, keyFile string) (*keyring.File, error) {
	if record != nil {
		hint := ""
		if last, err := dir.lastKeySource(); err == nil && last.Path != source.Path {
			hint = ", or give the appliance the key that it last read from " + last.Path
		}
		return nil, fmt.Errorf("the master key %s is missing, and the database's secrets cannot be read without it; restore it from a backup%s", source.Path, hint)
	}
	if keyFile != "" || source.Credential {
		return nil, fmt.Errorf("the master key %s is missing; make one with `ingle master-key generate %[1]s`", source.Path)
	}
	if err := keyring.Generate().Create(source.Path); err != nil {
		return nil, err
	}
	return keyring.Load(source.Path)
}

// adoptCurrentKey moves the values from a file's older keys to its current one.
// A failure, as on a full disk, does not stop the start: the file has both keys.
func adoptCurrentKey(ctx context.Context, db *store.Store, file *keyring.File, log *slog.Logger) {
	if len(file.IDs()) == 1 {
		return
	}
	moved, err := db.Rewrap(ctx, keyring.New(file), file.Current())
	if err == nil {
		err = db.Scrub(ctx)
	}
	if err != nil {
		log.Error("the change of master key is not finished; keep the older keys", "error", err)
		return
	}
	log.Info("every value is under the current master key; remove the older keys with `ingle master-key drop`", "rewrapped", moved)
}

func createInstallation(ctx context.Context, db *store.Store, ring *keyring.Keyring) (*store.Installation, error) {
	ca, err := broker.NewCA()
	if err != nil {
		return nil, err
	}
	record := store.Installation{ID: uuid.NewString(), CACert: string(ca.CertPEM())}
	if record.SealedCAKey, err = ring.Seal(ca.KeyPEM(), store.CAKeyContext); err != nil {
		return nil, err
	}
	return &record, db.CreateInstallation(ctx, record)
}
