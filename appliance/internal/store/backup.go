package store

import (
	"context"
	"database/sql"
	"encoding/base64"
	"errors"
	"fmt"
	"io/fs"
	"net/url"
	"os"

	"github.com/ingle-sh/ingle/appliance/internal/keyring"
)

// sourceOf names a database to be read as it is, of any schema.
func sourceOf(path string) string {
	return (&url.URL{Scheme: "file", OmitHost: true, Path: path, RawQuery: "mode=ro&_pragma=busy_timeout(30000)"}).String()
}

// Summary says whose a database is.
type Summary struct {
	InstallationID, MasterKeyID string
	// Schema is its version. Outdated says that Open would migrate it.
	Schema   int
	Outdated bool
}

// Inspect reads a database that has an installation.
func Inspect(ctx context.Context, path string) (s Summary, err error) {
	db, err := sql.Open("sqlite", sourceOf(path))
	if err != nil {
		return s, err
	}
	defer db.Close()
	var key string
	err = db.QueryRowContext(ctx, `SELECT id, ca_key, (SELECT MAX(version) FROM migrations) FROM installation`).Scan(&s.InstallationID, &key, &s.Schema)
	if err != nil {
		return Summary{}, fmt.Errorf("read %s: %w", path, err)
	}
	known, globErr := fs.Glob(migrations, "migrations/*.sql")
	sealed, decodeErr := base64.StdEncoding.DecodeString(key)
	s.MasterKeyID, err = keyring.KeyID(sealed)
	s.Outdated = s.Schema < len(known)
	return s, errors.Join(globErr, decodeErr, err)
}

// Copy writes a database as it is at one instant to a new file. Others may be
// writing to it, and do not wait.
func Copy(ctx context.Context, from, to string) error {
	if err := os.WriteFile(to, nil, 0o600); err != nil {
		return err
	}
	db, err := sql.Open("sqlite", sourceOf(from))
	if err != nil {
		return err
	}
	_, err = db.ExecContext(ctx, `VACUUM INTO $1`, to)
	return errors.Join(err, db.Close())
}

// Rejoin is for a database that has come out of a backup. It ends the sessions
// and tokens, any of which may have been revoked since.
func (s *Store) Rejoin(ctx context.Context) error {
	return s.write(ctx, func(tx *sql.Tx) error {
		if _, err := tx.ExecContext(ctx, `DELETE FROM sessions; DELETE FROM preview_tokens; DELETE FROM sandbox_tokens; DELETE FROM audit_receipts`); err != nil {
			return err
		}
		if _, err := tx.ExecContext(ctx, forgetIndex); err != nil {
			return err
		}
		// A running guest ignores a receipt below the last that it has seen. The time
		// is above any count of batches, and above what an earlier restore gave.
		_, err := tx.ExecContext(ctx, `INSERT INTO audit_receipts SELECT id, $1 FROM sandboxes`, Now().UnixMicro())
		return err
	})
}
