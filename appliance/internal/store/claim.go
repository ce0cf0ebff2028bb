package store

import (
	"context"
	"database/sql"
	"errors"
	"time"

	"github.com/ingle-sh/ingle/appliance/api"
)

// claimLife is how long an idempotency key is remembered.
const claimLife = 24 * time.Hour

// Claim is an idempotency key and the digest of the request that carried it.
// The zero Claim claims nothing.
type Claim struct {
	Key, Digest string
}

func oldestClaim() int64 { return Now().Add(-claimLife).UnixMicro() }

// bind records that a claim has made an object. Of two with one key the second
// waits for the first and fails, and Claimed then has the first's object.
func (s *Store) bind(ctx context.Context, tx *sql.Tx, c Claim, o *Object) error {
	if c.Key == "" {
		return nil
	}
	oldest := oldestClaim()
	bound, err := touches(tx.ExecContext(ctx, `INSERT INTO idempotency_keys VALUES ($1, $2, $3, $4, $5) ON CONFLICT (team_id, name)
		DO UPDATE SET digest = excluded.digest, object_id = excluded.object_id, created_at = excluded.created_at WHERE idempotency_keys.created_at < $6`,
		o.TeamID, c.Key, c.Digest, o.ID, Now().UnixMicro(), oldest))
	if err != nil {
		return err
	}
	if !bound {
		return api.Errorf(api.CodeUnavailable, "another request with this %s has just succeeded; send this one again to get its result", api.HeaderIdempotencyKey)
	}
	return execAll(ctx, tx, oldest, `DELETE FROM idempotency_keys WHERE (team_id, name) IN
		(SELECT team_id, name FROM idempotency_keys WHERE created_at < $1`+s.ifShared(" FOR UPDATE SKIP LOCKED")+`)`)
}

// Claimed returns the ID of the object that a claim has made, or "" if none.
func (s *Store) Claimed(ctx context.Context, team string, claim Claim) (string, error) {
	var digest, id string
	err := s.reader.QueryRowContext(ctx,
		`SELECT digest, object_id FROM idempotency_keys WHERE team_id = $1 AND name = $2 AND created_at >= $3`,
		team, claim.Key, oldestClaim()).Scan(&digest, &id)
	if errors.Is(err, sql.ErrNoRows) {
		return "", nil
	}
	if err == nil && digest != claim.Digest {
		return "", &api.Error{Code: api.CodeConflict, Field: api.HeaderIdempotencyKey, Message: "was used for a different request; send a new key with each create"}
	}
	return id, err
}
