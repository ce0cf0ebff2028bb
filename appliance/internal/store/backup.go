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
		// A running guest ignores a receipt below the last that it has seen. The time
		// is above any count of batches, and above what an earlier restore gave.
		_, err := tx.ExecContext(ctx, `INSERT INTO audit_receipts SELECT id, $1 FROM sandboxes`, Now().UnixMicro())
		return err
	})
}

// KeepRevocations takes from the database that this one replaces what must not
// go back in time: access that has ended, and numbers that were given out.
func (s *Store) KeepRevocations(ctx context.Context, replaced string) (err error) {
	conn, err := s.writer.Conn(ctx)
	if err != nil {
		return err
	}
	defer conn.Close()
	if _, err := conn.ExecContext(ctx, `ATTACH $1 AS replaced`, sourceOf(replaced)); err != nil {
		return err
	}
	const revoked = `FROM replaced.key_digests WHERE key_id NOT IN (SELECT id FROM replaced.keys)`
	// Each statement is right without the others, so a damaged table spoils only its own.
	for _, statement := range []string{
		`DELETE FROM main.keys WHERE id IN (SELECT key_id ` + revoked + `)`,
		`UPDATE main.principals SET disabled = TRUE WHERE id IN (SELECT id FROM replaced.principals WHERE disabled)`,
		`DELETE FROM main.oidc_trusts WHERE id NOT IN (SELECT id FROM replaced.oidc_trusts)`,
		`DELETE FROM main.grants WHERE id NOT IN (SELECT id FROM replaced.grants)`,
		`INSERT INTO main.key_digests SELECT sha256, team_id, key_id ` + revoked + ` AND team_id IN (SELECT id FROM main.teams) ON CONFLICT DO NOTHING`,
		`UPDATE main.teams SET last_audit_id = r.last_audit_id FROM replaced.teams r WHERE r.id = teams.id AND r.last_audit_id > teams.last_audit_id`,
		`REPLACE INTO main.dns_names SELECT sandbox_id, address, name FROM replaced.dns_names WHERE sandbox_id IN (SELECT id FROM main.sandboxes)`,
		`DETACH replaced`,
	} {
		_, failure := conn.ExecContext(ctx, statement)
		err = errors.Join(err, failure)
	}
	return err
}
