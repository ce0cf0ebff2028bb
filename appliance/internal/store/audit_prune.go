package store

import (
	"context"
	"database/sql"
	"errors"
	"maps"
	"math"
	"slices"
	"strconv"
	"strings"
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
	if where, _, err := planPrune(ctx, s.reader, limits); where == nil {
		return false, err
	}
	err = s.write(ctx, func(tx *sql.Tx) error {
		// Another host may be removing the same excess.
		if err := s.take(ctx, tx, exclusively("audit pool/"+limits.Pool)); err != nil {
			return err
		}
		where, excess, err := planPrune(ctx, tx, limits)
		if where == nil {
			return err
		}
		freed, err := s.removeAudit(ctx, tx, where, min(excess, pruneBytes))
		if pruned = len(freed) > 0; err != nil {
			return err
		}
		return refundAudit(ctx, tx, freed)
	})
	return pruned, err
}

// planPrune selects the entries to remove the oldest of, if any, and says how many bytes.
func planPrune(ctx context.Context, q querier, limits AuditLimits) (where *clause, excess int64, err error) {
	var expired bool
	err = q.QueryRowContext(ctx,
		`SELECT (SELECT CAST(COALESCE(SUM(bytes), 0) AS BIGINT) FROM audit_pools WHERE pool = $1) - $2, EXISTS (SELECT 1 FROM audit_events WHERE pool = $1 AND created_at < $3)`,
		limits.Pool, limits.Bytes, limits.Since.UnixMicro()).Scan(&excess, &expired)
	if err != nil || excess <= 0 && !expired {
		return nil, 0, err
	}
	where = new(clause).and("pool = ?", limits.Pool)
	if expired {
		return where.and("created_at < ?", limits.Since.UnixMicro()), math.MaxInt64, nil
	}
	var largest auditShare
	var bytes int64
	err = q.QueryRowContext(ctx, `SELECT team_id, sandbox_id, share, bytes FROM audit_shares WHERE pool = $1 ORDER BY bytes DESC LIMIT 1`, limits.Pool).
		Scan(&largest.team, &largest.sandbox, &largest.share, &bytes)
	if errors.Is(err, sql.ErrNoRows) {
		return nil, 0, nil // another host has just emptied the pool
	} else if err != nil {
		return nil, 0, err
	}
	if bytes > limits.FairBytes {
		where.and("team_id = ? AND sandbox_id = ? AND share = ?", largest.team, largest.sandbox, largest.share)
		excess = min(excess, bytes-limits.FairBytes)
	}
	return where, excess, nil
}

// removeAudit removes the oldest entries that match until enough bytes are
// freed, and returns those by share. It holds their teams' rows, as an append does.
func (s *Store) removeAudit(ctx context.Context, tx *sql.Tx, where *clause, enough int64) (map[auditShare]int64, error) {
	ids := map[string][]string{}
	freed := map[auditShare]int64{}
	err := each(ctx, tx, func(rows *sql.Rows) error {
		var key auditShare
		var id, bytes int64
		err := rows.Scan(&key.team, &key.sandbox, &key.pool, &key.share, &id, &bytes)
		if enough > 0 {
			ids[key.team], enough = append(ids[key.team], strconv.FormatInt(id, 10)), enough-bytes
			freed[key] += bytes
		}
		return err
	}, "SELECT team_id, sandbox_id, pool, share, id, bytes FROM audit_events"+where.String()+" ORDER BY created_at"+limitTo(pruneRows), where.args...)
	if err != nil {
		return nil, err
	}
	for _, team := range slices.Sorted(maps.Keys(ids)) {
		if err := s.holdRow(ctx, tx, "teams", team); err != nil {
			return nil, err
		}
		if err := s.deleteAudit(ctx, tx, team, ids[team]); err != nil {
			return nil, err
		}
	}
	return freed, nil
}

// deleteAudit sends the IDs as one value, so that there is one statement to prepare.
func (s *Store) deleteAudit(ctx context.Context, tx *sql.Tx, team string, ids []string) error {
	listed, list := "IN (SELECT value FROM json_each($2))", "["+strings.Join(ids, ",")+"]"
	if s.shared {
		listed, list = "= ANY (CAST($2 AS BIGINT[]))", "{"+strings.Join(ids, ",")+"}"
	}
	_, err := tx.ExecContext(ctx, "DELETE FROM audit_events WHERE team_id = $1 AND id "+listed, team, list)
	return err
}

func refundAudit(ctx context.Context, tx *sql.Tx, freed map[auditShare]int64) error {
	const share = " WHERE team_id = $1 AND sandbox_id = $2 AND pool = $3 AND share = $4"
	for key, bytes := range freed {
		_, err := tx.ExecContext(ctx, "UPDATE audit_shares SET bytes = bytes - $5"+share, key.team, key.sandbox, key.pool, key.share, bytes)
		if err == nil {
			_, err = tx.ExecContext(ctx, "DELETE FROM audit_shares"+share+" AND bytes <= 0", key.team, key.sandbox, key.pool, key.share)
		}
		if err == nil {
			err = chargePool(ctx, tx, key, -bytes)
		}
		if err != nil {
			return err
		}
	}
	return nil
}
