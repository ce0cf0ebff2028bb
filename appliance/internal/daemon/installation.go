package daemon

import (
	"context"
	"errors"
	"fmt"
	"io/fs"

	"github.com/google/uuid"

	"github.com/ingle-sh/ingle/appliance/internal/broker"
	"github.com/ingle-sh/ingle/appliance/internal/keyring"
	"github.com/ingle-sh/ingle/appliance/internal/store"
)

const caKeyContext = "broker-ca"

// installation is an appliance's identity and keys.
type installation struct {
	id, hostID string
	keyring    *keyring.Keyring
	ca         *broker.CA
}

// openInstallation creates the installation at the first start. Later it
// refuses a master key that is missing or is another's.
func openInstallation(ctx context.Context, db *store.Store, keyFile string) (*installation, error) {
	record, err := db.Installation(ctx)
	if err != nil {
		return nil, err
	}
	ring, err := keyring.OpenKeyring(keyFile)
	if errors.Is(err, fs.ErrNotExist) {
		if record != nil {
			return nil, fmt.Errorf("the master key %s is missing, and the database's secrets cannot be read without it; restore it from a backup", keyFile)
		}
		ring, err = keyring.CreateKeyring(keyFile)
	}
	if err != nil {
		return nil, err
	}
	if record == nil {
		if record, err = createInstallation(ctx, db, ring); err != nil {
			return nil, err
		}
	}

	i := &installation{id: record.ID, keyring: ring}
	caKey, err := ring.Open(record.SealedCAKey, caKeyContext)
	if err != nil {
		return nil, fmt.Errorf("%s does not open this database: %w", keyFile, err)
	}
	if i.ca, err = broker.ParseCA([]byte(record.CACert), caKey); err != nil {
		return nil, err
	}
	i.hostID, err = db.OnlyHost(ctx)
	return i, err
}

func createInstallation(ctx context.Context, db *store.Store, ring *keyring.Keyring) (*store.Installation, error) {
	ca, err := broker.NewCA()
	if err != nil {
		return nil, err
	}
	record := store.Installation{ID: uuid.NewString(), CACert: string(ca.CertPEM())}
	if record.SealedCAKey, err = ring.Seal(ca.KeyPEM(), caKeyContext); err != nil {
		return nil, err
	}
	return &record, db.CreateInstallation(ctx, record)
}
