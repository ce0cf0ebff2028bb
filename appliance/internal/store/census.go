package store

import (
	"context"
	"database/sql"

	"github.com/ingle-sh/ingle/appliance/api"
)

// Ping fails unless the database can be read.
func (s *Store) Ping(ctx context.Context) error {
	return s.reader.QueryRowContext(ctx, `SELECT id FROM teams WHERE id = $1`, DefaultTeam).Scan(new(string))
}

// SandboxCensus counts all sandboxes, by their team's ID and their state.
func (s *Store) SandboxCensus(ctx context.Context) (map[string]map[api.SandboxState]int, error) {
	counts := map[string]map[api.SandboxState]int{}
	return counts, each(ctx, s.reader, func(rows *sql.Rows) error {
		var team, state string
		var count int
		err := rows.Scan(&team, &state, &count)
		if counts[team] == nil {
			counts[team] = map[api.SandboxState]int{}
		}
		counts[team][api.SandboxState(state)] = count
		return err
	}, `SELECT team_id, state, COUNT(*) FROM sandboxes GROUP BY team_id, state`)
}

// AuditBytes returns what the audit trails of all teams count against their limit.
func (s *Store) AuditBytes(ctx context.Context) (bytes int64, err error) {
	err = s.reader.QueryRowContext(ctx, `SELECT CAST(COALESCE(SUM(bytes), 0) AS BIGINT) FROM audit_pools`).Scan(&bytes)
	return bytes, err
}
