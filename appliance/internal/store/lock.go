package store

import (
	"context"
	"database/sql"
	"fmt"
	"hash/fnv"
	"slices"
	"strings"
)

// In a shared database transactions run side by side, and each statement sees
// what was committed when it began. So a transaction locks what it decides by,
// in a statement before the one that reads it. All lock in this order, and
// within a step by ID, so that none deadlock:
//
//  1. what one rare job has to itself, such as the pruning of an audit pool;
//  2. masterKeyLock;
//  3. teams, by inTeam or wholeTeam;
//  4. the row of a record, such as a sandbox;
//  5. a team's quota;
//  6. the rows that hang on the record, usage, and an idempotency key;
//  7. a team's own row, and then its audit trail.
//
// With SQLite, whose one writer has everything, the functions here do nothing.

// masterKeyLock is shared by those who write sealed values, so that no rotation comes between.
const masterKeyLock = "master key"

// lock is a name that a transaction holds until it ends.
type lock struct {
	name      string
	exclusive bool
}

func exclusively(name string) lock { return lock{name, true} }

func sharing(name string) lock { return lock{name, false} }

// inTeam is shared by all who write a team's records. While they hold it, the
// team and its quota stay as they are, and none of its principals loses access.
func inTeam(id string) lock { return sharing("team/" + id) }

// wholeTeam is for changing those. A transaction that has inTeam must not ask for it.
func wholeTeam(id string) lock { return exclusively("team/" + id) }

// locksOf puts teams in order, in which the default team, whose operators act in all, is ahead of those that are made.
func locksOf(kind func(string) lock, teams []string) (locks []lock) {
	for _, id := range slices.Compact(slices.Sorted(slices.Values(teams))) {
		locks = append(locks, kind(id))
	}
	return locks
}

// call returns SQL that takes the lock. Every release must hash a name alike.
func (l lock) call() string {
	hash := fnv.New64a()
	_, _ = hash.Write([]byte(l.name)) // it cannot fail
	function := "pg_advisory_xact_lock_shared"
	if l.exclusive {
		function = "pg_advisory_xact_lock"
	}
	return fmt.Sprintf("%s(%d)", function, hash.Sum64()>>1)
}

// take takes locks in the order given.
func (s *Store) take(ctx context.Context, tx *sql.Tx, locks ...lock) error {
	if !s.shared || len(locks) == 0 {
		return nil
	}
	var script strings.Builder
	for _, l := range locks {
		script.WriteString("SELECT " + l.call() + ";")
	}
	_, err := tx.ExecContext(ctx, script.String())
	return err
}

// toLock runs a query whose only use is for locking, and returns its one column.
func (s *Store) toLock(ctx context.Context, tx *sql.Tx, query string, args ...any) (ids []string, err error) {
	if !s.shared {
		return nil, nil
	}
	err = each(ctx, tx, func(rows *sql.Rows) error {
		ids = append(ids, "")
		return rows.Scan(&ids[len(ids)-1])
	}, query, args...)
	return ids, err
}

// holdRow holds the row of a table with an ID, if it is there.
func (s *Store) holdRow(ctx context.Context, tx *sql.Tx, table, id string) error {
	_, err := s.toLock(ctx, tx, "SELECT id FROM "+table+" WHERE id = $1"+s.locking(), id)
	return err
}

// holdSandbox comes before any write of a sandbox's previews or tokens. also are teams to enter beside its own.
func (s *Store) holdSandbox(ctx context.Context, tx *sql.Tx, id string, also ...string) error {
	teams, err := s.toLock(ctx, tx, `SELECT team_id FROM sandboxes WHERE id = $1`, id)
	if err == nil {
		err = s.take(ctx, tx, locksOf(inTeam, append(teams, also...))...)
	}
	if err != nil {
		return err
	}
	return s.holdRow(ctx, tx, "sandboxes", id)
}

// holdPreview is holdSandbox for the sandbox of a preview.
func (s *Store) holdPreview(ctx context.Context, tx *sql.Tx, id string, also ...string) error {
	sandboxes, err := s.toLock(ctx, tx, `SELECT sandbox_id FROM previews WHERE id = $1`, id)
	if err != nil || len(sandboxes) == 0 {
		return err
	}
	return s.holdSandbox(ctx, tx, sandboxes[0], also...)
}

// holdAccessOf takes a principal's whole team, and every other in which it has a sandbox, a preview or a token.
func (s *Store) holdAccessOf(ctx context.Context, tx *sql.Tx, principal string) error {
	for _, query := range []string{
		`SELECT team_id FROM principals WHERE id = $1`,
		`SELECT team_id FROM sandboxes WHERE owner_id = $1 UNION SELECT team_id FROM sandboxes WHERE id IN (
			SELECT sandbox_id FROM sandbox_tokens WHERE principal_id = $1 UNION SELECT sandbox_id FROM previews
			WHERE principal_id = $1 OR id IN (SELECT preview_id FROM preview_tokens WHERE principal_id = $1))`,
	} {
		teams, err := s.toLock(ctx, tx, query, principal)
		if err == nil {
			err = s.take(ctx, tx, locksOf(wholeTeam, teams)...)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

// locking returns the end of a SELECT that holds its rows until the commit.
func (s *Store) locking() string { return s.ifShared(" FOR NO KEY UPDATE") }

// pinning returns the end of a SELECT whose rows can be changed, but not deleted, until the commit.
func (s *Store) pinning() string { return s.ifShared(" FOR KEY SHARE") }

func (s *Store) ifShared(sql string) string {
	if s.shared {
		return sql
	}
	return ""
}
