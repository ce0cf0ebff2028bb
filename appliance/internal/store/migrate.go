package store

import (
	"context"
	"database/sql"
	"embed"
	"fmt"
	"io/fs"
)

// A migration's version is its place in name order. Released ones never change.
//
//go:embed migrations/*.sql
var migrations embed.FS

// migrate applies what is missing, all or nothing.
func (s *Store) migrate(ctx context.Context, source fs.FS) error {
	files, err := fs.Glob(source, "migrations/*.sql")
	if err != nil {
		return err
	}
	return s.write(ctx, func(tx *sql.Tx) error {
		_, err := tx.ExecContext(ctx, `CREATE TABLE IF NOT EXISTS migrations (version BIGINT PRIMARY KEY, applied_at BIGINT NOT NULL)`)
		if err != nil {
			return err
		}
		var version int
		if err := tx.QueryRowContext(ctx, `SELECT COALESCE(MAX(version), 0) FROM migrations`).Scan(&version); err != nil {
			return err
		}
		if version > len(files) {
			return fmt.Errorf("the database has schema version %d, and this release knows up to %d; run a newer release", version, len(files))
		}
		for _, file := range files[version:] {
			version++
			script, err := fs.ReadFile(source, file)
			if err != nil {
				return err
			}
			if _, err := tx.ExecContext(ctx, string(script)); err != nil {
				return fmt.Errorf("%s: %w", file, err)
			}
			if _, err := tx.ExecContext(ctx, `INSERT INTO migrations VALUES ($1, $2)`, version, Now().UnixMicro()); err != nil {
				return err
			}
		}
		return nil
	})
}
