package store

import (
	"context"
	"database/sql"
	"errors"
	"slices"
)

// KeepRevocations takes from the databases that this one replaces what must not
// go back in time: access that has ended or been narrowed, snapshots that were
// kept, and numbers that were given out. last is the one in use until now, or
// empty. earlier are those that restores replaced before it, newest first, which
// may know of teams and principals that last does not.
func (s *Store) KeepRevocations(ctx context.Context, last string, earlier []string) error {
	conn, err := s.writer.Conn(ctx)
	if err != nil {
		return err
	}
	defer conn.Close()
	if _, err := conn.ExecContext(ctx, `CREATE TEMP TABLE decided (id TEXT PRIMARY KEY)`); err != nil {
		return err
	}
	if last != "" {
		err = learn(ctx, conn, last, slices.Concat(fromAny(), fromLast()))
	}
	for _, path := range earlier {
		err = errors.Join(err, learn(ctx, conn, path, fromAny()))
	}
	_, dropErr := conn.ExecContext(ctx, `DROP TABLE temp.decided`)
	return errors.Join(err, dropErr)
}

// learn goes on after a failure, so that a damaged table spoils only its own statements.
func learn(ctx context.Context, conn *sql.Conn, path string, statements []string) (err error) {
	if _, err := conn.ExecContext(ctx, `ATTACH $1 AS replaced`, sourceOf(path)); err != nil {
		return err
	}
	for _, statement := range append(statements, `DETACH replaced`) {
		_, failure := conn.ExecContext(ctx, statement)
		err = errors.Join(err, failure)
	}
	return err
}

// fromAny are right however old the replaced database is.
func fromAny() []string {
	const revoked = `FROM replaced.key_digests WHERE key_id NOT IN (SELECT id FROM replaced.keys)`
	later := func(table string) string {
		return `FROM replaced.` + table + ` r WHERE r.id = ` + table + `.id AND r.updated_at > ` + table + `.updated_at`
	}
	statements := []string{
		`DELETE FROM main.keys WHERE id IN (SELECT key_id ` + revoked + `)`,
		`INSERT INTO main.key_digests SELECT sha256, team_id, key_id ` + revoked + ` AND team_id IN (SELECT id FROM main.teams) ON CONFLICT DO NOTHING`,
		// A principal can be enabled again, so the newest database that has it decides.
		`UPDATE main.principals SET disabled = TRUE WHERE id IN (SELECT id FROM replaced.principals WHERE disabled) AND id NOT IN temp.decided`,
		`INSERT OR IGNORE INTO temp.decided SELECT id FROM replaced.principals`,
		`UPDATE main.snapshots SET body = json_remove(body, '$.checkpoint')
			WHERE id IN (SELECT id FROM replaced.snapshots WHERE json_extract(body, '$.checkpoint') IS NULL)`,
		`UPDATE main.teams SET last_audit_id = r.last_audit_id FROM replaced.teams r WHERE r.id = teams.id AND r.last_audit_id > teams.last_audit_id`,
		`UPDATE main.previews SET body = r.body, updated_at = r.updated_at,
			principal_id = COALESCE((SELECT id FROM main.principals WHERE id = r.principal_id), previews.principal_id) ` + later("previews"),
	}
	for _, table := range []string{"keys", "oidc_trusts"} {
		statements = append(statements,
			`UPDATE main.authorities SET role = a.role, expires_at = a.expires_at FROM replaced.authorities a
				WHERE a.id = authorities.id AND a.id IN (SELECT id FROM main.`+table+` WHERE EXISTS (SELECT 1 `+later(table)+`))`,
			`UPDATE main.`+table+` SET body = r.body, updated_at = r.updated_at `+later(table))
	}
	return statements
}

// fromLast take what the replaced database lacks to have been removed.
func fromLast() []string {
	return []string{
		`DELETE FROM main.oidc_trusts WHERE id NOT IN (SELECT id FROM replaced.oidc_trusts)`,
		`DELETE FROM main.grants WHERE id NOT IN (SELECT id FROM replaced.grants)`,
		`DELETE FROM main.previews WHERE id NOT IN (SELECT id FROM replaced.previews)`,
		`REPLACE INTO main.dns_names SELECT sandbox_id, address, name FROM replaced.dns_names WHERE sandbox_id IN (SELECT id FROM main.sandboxes)`,
	}
}
