package store

import (
	"context"
	"database/sql"
	"errors"
	"fmt"
)

// commonVersion is that of each value in the table "common".
const commonVersion = 1

// APICA is the CA of the certificates that a fleet's hosts issue themselves. Its
// JSON names are a stored format.
type APICA struct {
	Cert         []byte `json:"cert"`
	EncryptedKey []byte `json:"encrypted_key"`
}

// APICA returns the fleet's CA, which is zero until it is set.
func (s *Store) APICA(ctx context.Context) (ca APICA, err error) {
	err = s.common(ctx, "api_ca", &ca)
	return ca, err
}

// SetAPICA records the fleet's CA.
func (s *Store) SetAPICA(ctx context.Context, ca APICA) error { return s.setCommon(ctx, "api_ca", &ca) }

func (s *Store) common(ctx context.Context, name string, value any) error {
	var version int
	var encoded string
	err := s.reader.QueryRowContext(ctx, `SELECT version, body FROM common WHERE name = $1`, name).Scan(&version, &encoded)
	switch {
	case errors.Is(err, sql.ErrNoRows):
		return nil
	case err != nil:
		return err
	case version > commonVersion:
		return fmt.Errorf("the installation's %s has version %d, and this release knows up to %d; run a newer release", name, version, commonVersion)
	}
	return body{value}.Scan(encoded)
}

func (s *Store) setCommon(ctx context.Context, name string, value any) error {
	_, err := s.writer.ExecContext(ctx, `INSERT INTO common (name, version, body) VALUES ($1, $2, $3)
		ON CONFLICT (name) DO UPDATE SET version = excluded.version, body = excluded.body`, name, commonVersion, body{value})
	return err
}

// InTurn runs fn while no other host's is running. What fn writes is not one
// transaction. A turn ends after a minute, or when its host is cut off.
func (s *Store) InTurn(ctx context.Context, fn func() error) error {
	if !s.shared {
		return fn()
	}
	tx, err := s.writer.BeginTx(ctx, nil)
	if err != nil {
		return err
	}
	defer func() { _ = tx.Rollback() }() // does nothing after a commit
	if _, err := tx.ExecContext(ctx, `SET LOCAL idle_in_transaction_session_timeout = '1min'; SET LOCAL lock_timeout = 0`); err != nil {
		return err
	}
	if err := s.take(ctx, tx, exclusively("turn")); err != nil {
		return err
	}
	if err := fn(); err != nil {
		return err
	}
	return tx.Commit()
}

// NoteMasterKey records the current key of the key file that a host is starting with.
func (s *Store) NoteMasterKey(ctx context.Context, hostID, hostName, keyID string) error {
	_, err := s.writer.ExecContext(ctx, `INSERT INTO host_master_keys (host_id, host_name, key_id, noted_at) VALUES ($1, $2, $3, `+s.clock()+`)
		ON CONFLICT (host_id) DO UPDATE SET host_name = excluded.host_name, key_id = excluded.key_id, noted_at = excluded.noted_at`, hostID, hostName, keyID)
	return err
}

// HostsWithOtherKey names the hosts whose last start had another current key.
// One that is lost counts, since it may be running. So does, for ten minutes, one
// that has begun to start and is not on record yet.
func (s *Store) HostsWithOtherKey(ctx context.Context, keyID string) (names []string, err error) {
	err = each(ctx, s.reader, func(rows *sql.Rows) error {
		names = append(names, "")
		return rows.Scan(&names[len(names)-1])
	}, `SELECT name FROM hosts WHERE NOT removed AND id NOT IN (SELECT host_id FROM host_master_keys WHERE key_id = $1)
		UNION SELECT host_name FROM host_master_keys WHERE key_id <> $1 AND noted_at > `+s.clock()+` - 600000000
			AND NOT EXISTS (SELECT 1 FROM hosts WHERE id = host_id AND seen_at >= noted_at) ORDER BY 1`, keyID)
	return names, err
}
