// Package store keeps an installation's records, and holds all of its SQL. A
// write is on disk when it returns, and one that fails has not happened.
package store

import (
	"context"
	"database/sql"
	"errors"
	"fmt"
	"net/url"
	"os"
	"time"

	"golang.org/x/sys/unix"
)

// The teams that every installation has.
const (
	BuiltinTeam = "00000000-0000-4000-8000-000000000001"
	DefaultTeam = "00000000-0000-4000-8000-000000000002"
)

// Store is an open database.
type Store struct {
	Secrets   *Table[Secret, *Secret]
	Policies  *Table[Policy, *Policy]
	Templates *Table[Template, *Template]
	Sandboxes *Table[Sandbox, *Sandbox]
	Snapshots *Table[Snapshot, *Snapshot]

	Principals *Table[Principal, *Principal]
	Keys       *Table[Key, *Key]
	Trusts     *Table[Trust, *Trust]
	Grants     *Table[Grant, *Grant]

	// With SQLite, writers queue for the one connection of writer, and so never see
	// a busy database. A writer may wait for a reader, but no reader for a writer.
	writer, reader *sql.DB
	// leases is writer, or connections of their own, so that no other work delays a renewal.
	leases *sql.DB
	shared bool
	// end stops the waits for a shared database.
	end context.CancelFunc
}

// Open opens or creates a SQLite database, and brings its schema up to date.
func Open(ctx context.Context, path string) (*Store, error) {
	// SQLite gives its journal the mode of the database.
	f, err := os.OpenFile(path, os.O_RDWR|os.O_CREATE, 0o600)
	if err != nil {
		return nil, err
	}
	if err := f.Close(); err != nil {
		return nil, err
	}
	options := url.Values{
		"_txlock": {"immediate"},
		"_pragma": {"busy_timeout(30000)", "journal_mode(WAL)", "synchronous(FULL)", "foreign_keys(ON)", "secure_delete(ON)"},
	}
	source := (&url.URL{Scheme: "file", OmitHost: true, Path: path, RawQuery: options.Encode()}).String()
	s := &Store{}
	if s.writer, err = openSQLite(source); err != nil {
		return nil, err
	}
	if s.reader, err = openSQLite(source); err != nil {
		return nil, errors.Join(err, s.writer.Close())
	}
	s.leases = s.writer
	s.writer.SetMaxOpenConns(1)
	s.reader.SetMaxOpenConns(4)
	s.reader.SetMaxIdleConns(4)

	s.declareTables()
	if err := s.migrate(ctx, migrations); err != nil {
		return nil, errors.Join(fmt.Errorf("open %s: %w", path, err), s.Close())
	}
	reserveJournal(path + "-wal")
	return s, nil
}

func (s *Store) declareTables() {
	s.Secrets = &Table[Secret, *Secret]{store: s, name: "secrets", noun: "secret", reach: ownedOrGranted}
	s.Policies = &Table[Policy, *Policy]{store: s, name: "egress_policies", noun: "egress policy"}
	s.Templates = &Table[Template, *Template]{store: s, name: "templates", noun: "template", shared: true, reach: sharedOrReached, growth: (*Template).Growth}
	s.Sandboxes = &Table[Sandbox, *Sandbox]{store: s, name: "sandboxes", noun: "sandbox", reach: ownedOrGranted, growth: s.sandboxGrowth, afterWrite: s.followSandbox}
	s.Snapshots = &Table[Snapshot, *Snapshot]{store: s, name: "snapshots", noun: "snapshot", reach: ownedOrGranted, growth: (*Snapshot).Growth}
	s.Principals = &Table[Principal, *Principal]{store: s, name: "principals", noun: "principal", keepsDeleted: true, updateEndsAccess: true, afterWrite: s.followPrincipal}
	s.Keys = &Table[Key, *Key]{store: s, name: "keys", noun: "API key", reach: heldBy, deleteEndsAccess: true, afterWrite: indexKey}
	s.Trusts = &Table[Trust, *Trust]{store: s, name: "oidc_trusts", noun: "OIDC trust", deleteEndsAccess: true, afterWrite: indexTrust}
	s.Grants = &Table[Grant, *Grant]{store: s, name: "grants", noun: "grant", reach: heldOrGiven, afterWrite: checkGrant}
}

// reserveJournal gives the journal room that guests cannot fill, so that a
// sandbox can be deleted from a full disk. It does what the disk allows.
func reserveJournal(path string) {
	// SQLite holds no lock on this file, so closing it releases none.
	if journal, err := os.OpenFile(path, os.O_WRONLY, 0); err == nil {
		_ = unix.Fallocate(int(journal.Fd()), unix.FALLOC_FL_KEEP_SIZE, 0, 32<<20)
		_ = journal.Close()
	}
}

// Shared reports whether the database is PostgreSQL, which other hosts may be using.
func (s *Store) Shared() bool { return s.shared }

// clock returns SQL for the database's time in microseconds. Leases go by it,
// so that no two hosts' clocks are compared.
func (s *Store) clock() string {
	if s.shared {
		return "CAST(EXTRACT(EPOCH FROM clock_timestamp()) * 1000000 AS BIGINT)"
	}
	return "CAST(unixepoch('subsec') * 1000000 AS BIGINT)"
}

// Close closes the database.
func (s *Store) Close() error {
	if s.shared {
		s.end()
	}
	return errors.Join(s.reader.Close(), s.writer.Close(), s.leases.Close())
}

// write calls fn once, in a transaction. If it fails, nothing was written.
func (s *Store) write(ctx context.Context, fn func(*sql.Tx) error) error {
	return transact(ctx, s.writer, fn)
}

func transact(ctx context.Context, db *sql.DB, fn func(*sql.Tx) error) error {
	tx, err := db.BeginTx(ctx, nil)
	if err != nil {
		return err
	}
	defer func() { _ = tx.Rollback() }() // does nothing after a commit
	if err := fn(tx); err != nil {
		return err
	}
	return tx.Commit()
}

// execAll runs statements that each take one argument.
func execAll(ctx context.Context, tx *sql.Tx, arg any, statements ...string) error {
	for _, statement := range statements {
		if _, err := tx.ExecContext(ctx, statement, arg); err != nil {
			return err
		}
	}
	return nil
}

// querier is a database or a transaction.
type querier interface {
	QueryContext(ctx context.Context, query string, args ...any) (*sql.Rows, error)
	QueryRowContext(ctx context.Context, query string, args ...any) *sql.Row
}

// each runs a query and calls scan for each row.
func each(ctx context.Context, q querier, scan func(*sql.Rows) error, query string, args ...any) error {
	rows, err := q.QueryContext(ctx, query, args...)
	if err != nil {
		return err
	}
	defer rows.Close()
	for rows.Next() {
		if err := scan(rows); err != nil {
			return err
		}
	}
	return rows.Err()
}

// Now returns the time as the database keeps it.
func Now() time.Time { return time.Now().UTC().Truncate(time.Microsecond) }
