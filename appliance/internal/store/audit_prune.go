package store

import (
	"context"
	"database/sql"
	"math"
	"time"
)

// One transaction removes at most this much, so that it neither holds up other
// writers nor swells the journal.
const (
	pruneRows  = 500
	pruneBytes = 1 << 20
)

// AuditLimits say what a pool keeps.
type AuditLimits struct {
	Pool  string
	Since time.Time
	Bytes int64
	// FairBytes is the size up to which a share is safe from larger ones.
	FairBytes int64
}

// PruneAudit removes some of the entries that are beyond a pool's limits, and
// reports whether it found any. A full pool loses the oldest entries of its
// largest share or, if no share is above FairBytes, the oldest of all.
func (s *Store) PruneAudit(ctx context.Context, limits AuditLimits) (pruned bool, err error) {
	var excess int64
	var expired bool
	err = s.reader.QueryRowContext(ctx,
		`SELECT (SELECT COALESCE(MAX(bytes), 0) FROM audit_pools WHERE pool = $1) - $2, EXISTS (SELECT 1 FROM audit_events WHERE pool = $1 AND created_at < $3)`,
		limits.Pool, limits.Bytes, limits.Since.UnixMicro()).Scan(&excess, &expired)
	if err != nil || excess <= 0 && !expired {
		return false, err
	}
	where := new(clause).and("pool = ?", limits.Pool)
	if expired {
		where.and("created_at < ?", limits.Since.UnixMicro())
		excess = math.MaxInt64
	} else {
		var largest auditShare
		var bytes int64
		err := s.reader.QueryRowContext(ctx, `SELECT team_id, sandbox_id, share, bytes FROM audit_shares WHERE pool = $1 ORDER BY bytes DESC LIMIT 1`, limits.Pool).
			Scan(&largest.team, &largest.sandbox, &largest.share, &bytes)
		if err != nil {
			return false, err
		}
		if bytes > limits.FairBytes {
			where.and("team_id = ? AND sandbox_id = ? AND share = ?", largest.team, largest.sandbox, largest.share)
			excess = min(excess, bytes-limits.FairBytes)
		}
	}
	err = s.write(ctx, func(tx *sql.Tx) error {
		freed, err := removeAudit(ctx, tx, where, min(excess, pruneBytes))
		if pruned = len(freed) > 0; err != nil {
			return err
		}
		return refundAudit(ctx, tx, freed)
	})
	return pruned, err
}

// removeAudit removes the oldest entries that match until enough bytes are
// freed, and returns those by share.
func removeAudit(ctx context.Context, tx *sql.Tx, where *clause, enough int64) (map[auditShare]int64, error) {
	var keys [][]any
	freed := map[auditShare]int64{}
	err := each(ctx, tx, func(rows *sql.Rows) error {
		var key auditShare
		var id, bytes int64
		err := rows.Scan(&key.team, &key.sandbox, &key.pool, &key.share, &id, &bytes)
		if enough > 0 {
			keys, enough = append(keys, []any{key.team, id}), enough-bytes
			freed[key] += bytes
		}
		return err
	}, "SELECT team_id, sandbox_id, pool, share, id, bytes FROM audit_events"+where.String()+" ORDER BY created_at"+limitTo(pruneRows), where.args...)
	if err != nil {
		return nil, err
	}
	remove, err := tx.PrepareContext(ctx, `DELETE FROM audit_events WHERE team_id = $1 AND id = $2`)
	if err != nil {
		return nil, err
	}
	defer remove.Close()
	for _, key := range keys {
		if _, err := remove.ExecContext(ctx, key...); err != nil {
			return nil, err
		}
	}
	return freed, nil
}

func refundAudit(ctx context.Context, tx *sql.Tx, freed map[auditShare]int64) error {
	const share = " WHERE team_id = $1 AND sandbox_id = $2 AND pool = $3 AND share = $4"
	for key, bytes := range freed {
		_, err := tx.ExecContext(ctx, "UPDATE audit_shares SET bytes = bytes - $5"+share, key.team, key.sandbox, key.pool, key.share, bytes)
		if err == nil {
			_, err = tx.ExecContext(ctx, "DELETE FROM audit_shares"+share+" AND bytes <= 0", key.team, key.sandbox, key.pool, key.share)
		}
		if err == nil {
			err = chargePool(ctx, tx, key.pool, -bytes)
		}
		if err != nil {
			return err
		}
	}
	return nil
}
