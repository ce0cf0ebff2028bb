package store

import (
	"context"
	"database/sql"
	"embed"
	"fmt"
	"io/fs"
	"regexp"
	"strings"
	"time"
)

// A migration's version is its place in name order. Released ones never change.
// Each is valid in both databases, and unless its first line is noOlderHosts,
// the release before it must be able to run on beside it.
//
//go:embed migrations/*.sql
var migrations embed.FS

// noOlderHosts is the first line of a migration that older releases cannot run beside.
const noOlderHosts = "-- ingle: no older hosts"

// migrationPatience is how long a migration keeps trying for tables that are in use.
const migrationPatience = time.Minute

// textColumn finds the type in a column's definition, and in a cast.
var textColumn = regexp.MustCompile(`(\bAS\s+)?\bTEXT\b`)

// bytewise gives a script's columns SQLite's order, whatever the database's collation.
func bytewise(script string) string {
	return textColumn.ReplaceAllStringFunc(script, func(match string) string {
		if match != "TEXT" {
			return match
		}
		return `TEXT COLLATE "C"`
	})
}

// migrate applies what is missing, all or nothing.
func (s *Store) migrate(ctx context.Context, source fs.FS) error {
	for deadline := time.Now().Add(migrationPatience); ; {
		// The writer of a shared database needs a table that may not be there yet.
		err := transact(ctx, s.leases, func(tx *sql.Tx) error { return s.applyMigrations(ctx, tx, source) })
		if state := sqlState(err); state != lockTimeout && state != deadlock {
			return err
		}
		if time.Now().After(deadline) {
			return fmt.Errorf("a long transaction, such as a dump, holds a table that must be migrated; start again when it has ended: %w", err)
		}
		select {
		case <-ctx.Done():
			return ctx.Err()
		case <-time.After(500 * time.Millisecond):
		}
	}
}

func (s *Store) applyMigrations(ctx context.Context, tx *sql.Tx, source fs.FS) error {
	files, err := fs.Glob(source, "migrations/*.sql")
	if err != nil {
		return err
	}
	from, err := s.holdSchema(ctx, tx)
	if err != nil {
		return err
	}
	if from > len(files) {
		return fmt.Errorf("the database has schema version %d, and this release knows up to %d; run a newer release", from, len(files))
	}
	for i, file := range files[from:] {
		version := from + i + 1
		data, err := fs.ReadFile(source, file)
		if err != nil {
			return err
		}
		script := string(data)
		if s.shared {
			script = bytewise(script)
		}
		if s.shared && from > 0 && strings.HasPrefix(script, noOlderHosts) {
			if err := s.shutOutOlderHosts(ctx, tx, version); err != nil {
				return err
			}
		}
		if _, err := tx.ExecContext(ctx, script); err != nil {
			return fmt.Errorf("%s: %w", file, err)
		}
		if _, err := tx.ExecContext(ctx, `INSERT INTO migrations VALUES ($1, $2)`, version, Now().UnixMicro()); err != nil {
			return err
		}
	}
	return nil
}

// holdSchema returns the schema's version, which no other host can then change.
func (s *Store) holdSchema(ctx context.Context, tx *sql.Tx) (version int, err error) {
	script := `CREATE TABLE IF NOT EXISTS migrations (version BIGINT PRIMARY KEY, applied_at BIGINT NOT NULL)`
	if s.shared {
		// Every other host queues behind a wait for a table, so that is kept short.
		script = "SET LOCAL lock_timeout = 0; SELECT " + exclusively("schema").call() + "; SET LOCAL lock_timeout = '500ms'; " + commitsTable + "; " + script
	}
	if _, err := tx.ExecContext(ctx, script); err != nil {
		return 0, err
	}
	err = tx.QueryRowContext(ctx, `SELECT COALESCE(MAX(version), 0) FROM migrations`).Scan(&version)
	return version, err
}

// shutOutOlderHosts refuses while a host serves that does not know a version.
// One that is only cut off loses its lease, so that it cannot carry on when it returns.
func (s *Store) shutOutOlderHosts(ctx context.Context, tx *sql.Tx, version int) error {
	older, err := s.hosts(ctx, tx, new(clause).and("schema_known < ?", version), " ORDER BY name"+s.locking())
	if err != nil {
		return err
	}
	var serving []string
	for _, h := range older {
		if h.Serves() {
			serving = append(serving, h.Name)
		}
	}
	if len(serving) > 0 {
		return fmt.Errorf("older releases cannot run beside this one's schema version %d, and these hosts run one: %s; stop their appliances, then start this one again",
			version, strings.Join(serving, ", "))
	}
	_, err = tx.ExecContext(ctx, `UPDATE hosts SET token = token + 1 WHERE schema_known < $1`, version)
	return err
}
