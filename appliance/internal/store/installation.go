package store

import (
	"context"
	"database/sql"
	"encoding/base64"
	"errors"

	"github.com/google/uuid"
)

// Installation is what all of an installation's hosts share.
type Installation struct {
	ID          string
	CACert      string
	SealedCAKey []byte
}

// Installation returns the installation, or nil if it has not been created.
func (s *Store) Installation(ctx context.Context) (*Installation, error) {
	var i Installation
	var key string
	err := s.reader.QueryRowContext(ctx, `SELECT id, ca_cert, ca_key FROM installation`).Scan(&i.ID, &i.CACert, &key)
	if errors.Is(err, sql.ErrNoRows) {
		return nil, nil
	}
	if err == nil {
		i.SealedCAKey, err = base64.StdEncoding.DecodeString(key)
	}
	return &i, err
}

// ErrInstalled means that the database already has an installation.
var ErrInstalled = errors.New("the database already has an installation")

// checkNotInstalled holds off any other installation until the commit.
func (s *Store) checkNotInstalled(ctx context.Context, tx *sql.Tx) error {
	if err := s.take(ctx, tx, exclusively("installation")); err != nil {
		return err
	}
	var installed bool
	err := tx.QueryRowContext(ctx, `SELECT EXISTS (SELECT 1 FROM installation)`).Scan(&installed)
	if installed {
		return ErrInstalled
	}
	return err
}

// CreateInstallation records the installation and, unless the database is
// shared, its one host. It fails with ErrInstalled.
func (s *Store) CreateInstallation(ctx context.Context, i Installation) error {
	return s.write(ctx, func(tx *sql.Tx) error {
		if err := s.checkNotInstalled(ctx, tx); err != nil {
			return err
		}
		now, key := Now().UnixMicro(), base64.StdEncoding.EncodeToString(i.SealedCAKey)
		if _, err := tx.ExecContext(ctx, `INSERT INTO installation (id, ca_cert, ca_key, created_at) VALUES ($1, $2, $3, $4)`, i.ID, i.CACert, key, now); err != nil || s.shared {
			return err
		}
		_, err := tx.ExecContext(ctx, `INSERT INTO hosts (id, name, created_at) VALUES ($1, $1, $2)`, uuid.NewString(), now)
		return err
	})
}

// OnlyHost returns the ID of the host in a database that has one.
func (s *Store) OnlyHost(ctx context.Context) (id string, err error) {
	err = s.reader.QueryRowContext(ctx, `SELECT id FROM hosts`).Scan(&id)
	return id, err
}
