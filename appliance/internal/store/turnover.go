package store

import "context"

// Turnover changes whenever a host starts, is removed or comes back from that.
type Turnover struct{ starts, removed int64 }

// HostTurnover is a cheap way to learn that AllHosts has more to say than new loads.
func (s *Store) HostTurnover(ctx context.Context) (t Turnover, err error) {
	err = s.reader.QueryRowContext(ctx, `SELECT CAST(COALESCE(SUM(token), 0) AS BIGINT), COUNT(*) FILTER (WHERE removed) FROM hosts`).Scan(&t.starts, &t.removed)
	return t, err
}
